// Every call into CUPTI goes through this table. It is filled once, before the first.
#pragma once

#include "agent/core/base.h"
#include "agent/core/libraries.h"

#include <cupti.h>
#include <dlfcn.h>

#define TP_CUPTI_FUNCTIONS(X)                                                                                \
    X(cuptiGetVersion)                                                                                       \
    X(cuptiGetResultString)                                                                                  \
    X(cuptiGetCallbackName)                                                                                  \
    X(cuptiSubscribe)                                                                                        \
    X(cuptiUnsubscribe)                                                                                      \
    X(cuptiFinalize)                                                                                         \
    X(cuptiEnableCallback)                                                                                   \
    X(cuptiEnableDomain)                                                                                     \
    X(cuptiActivityRegisterCallbacks)                                                                        \
    X(cuptiActivityRegisterTimestampCallback)                                                                \
    X(cuptiActivityEnable)                                                                                   \
    X(cuptiActivityDisable)                                                                                  \
    X(cuptiActivityFlushAll)                                                                                 \
    X(cuptiActivityGetNextRecord)                                                                            \
    X(cuptiActivityGetNumDroppedRecords)                                                                     \
    X(cuptiGetGraphNodeId)

// NOLINTBEGIN(bugprone-macro-parentheses)
struct tp_cupti {
#define X(name) __typeof__(name) *name;
    TP_CUPTI_FUNCTIONS(X)
#undef X
    void *library;
    const char *path;
};
// NOLINTEND(bugprone-macro-parentheses)

extern struct tp_cupti tp_cupti;

// Calls a function that only a guest needs. The guest found it in its own CUPTI, which may be newer than
// ours.
#define TP_OPTIONAL_CUPTI(name, ...)                                                                         \
    (dlsym(tp_cupti.library, #name) ? ((__typeof__(name) *)dlsym(tp_cupti.library, #name))(__VA_ARGS__)      \
                                    : (tp_clear_loader_error(), CUPTI_ERROR_NOT_SUPPORTED))

// False, after an error message, when there is no usable CUPTI. From any thread; only the first call looks.
bool tp_cupti_load(void);

const char *tp_cupti_result_name(CUptiResult result);
// For the result of a call without which no kernel is timed. False, after an error message, if it failed.
bool tp_timing_is_granted(CUptiResult result);
