// One-line messages on standard error. Callable from any thread; errno and signal state are preserved.
#pragma once

#include "agent/core/base.h"

enum tp_log_level {
    TP_LOG_ERROR,
    TP_LOG_WARN,
    TP_LOG_INFO,
    TP_LOG_DEBUG,
};

// Call before any other thread logs.
void tp_log_set_level(enum tp_log_level level);

__attribute__((format(printf, 2, 3))) void tp_log(enum tp_log_level level, const char *format, ...);

// Errors and warnings are also kept for the trace, whatever the level. NULL past the last one.
const char *tp_log_kept(unsigned index);

// Each place in the code speaks once, so a lasting fault cannot flood a job's log.
#define TP_LOG_ONCE(level, ...)                                                                              \
    do {                                                                                                     \
        static atomic_bool said;                                                                             \
        if (!tp_load_relaxed(&said) && !atomic_exchange(&said, true))                                        \
            tp_log(level, __VA_ARGS__);                                                                      \
    } while (0)

// Nothing more will be recorded.
#define tp_error_once(...) TP_LOG_ONCE(TP_LOG_ERROR, __VA_ARGS__)
// Something is lost or ignored.
#define tp_warn_once(...) TP_LOG_ONCE(TP_LOG_WARN, __VA_ARGS__)
