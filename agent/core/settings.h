// The TPAGENT_* variables. They are read once, before any callback or thread exists, and never change.
#pragma once

#include "agent/core/base.h"
#include "common/collectors.h"

#include <sys/types.h>

struct tp_list {
    char **items;
    size_t count;
};

// From tritonparse's variables.
struct tp_tensor_settings {
    // Each asks for the tensors collector.
    bool keeps_statistics;
    bool keeps_contents;
    // Of each kernel: the launches that are passed over, and the ones after them that are kept.
    uint64_t skipped_launches;
    uint64_t launches;
    // Of one tensor, and of all contents.
    uint64_t max_bytes;
    uint64_t quota;
};

struct tp_settings {
    bool off;
    unsigned collectors;
    // Those that TPAGENT_COLLECT took away.
    unsigned refused_collectors;
    struct tp_tensor_settings tensors;
    struct tp_list kernel_globs;
    // NULL without TPAGENT_STEP.
    char *step_glob;
    // It has the form package.module:Class.method. Ranges of that name are steps all the same.
    bool step_is_function;
    // Each is "key", a NUL, "value".
    struct tp_list labels;
    // A fraction, or 0.
    double budget;
    // TPAGENT_EVERY, or 0. It excludes a budget.
    uint64_t every_ns;
    bool start_paused;
    bool start_dormant;
    bool hardware_trace;
    uint64_t hang_after_ns;
    uint64_t max_disk;
    // CUPTI keeps a copy of each module that it announces: 80 MB for a small PyTorch model.
    uint64_t max_module_memory;
    mode_t umask;
    bool verify;
};

extern struct tp_settings tp_settings;

// A wrong value gets a warning, and in its place one that records little. An unknown name gets a warning.
void tp_settings_read(struct tp_settings *settings);
void tp_settings_free(struct tp_settings *settings);

// Reads TPAGENT_COLLECT alone, in silence: NVTX starts in processes that never use CUDA.
bool tp_settings_want_nvtx(void);

// The variable's value, or NULL when it is unset or empty.
const char *tp_getenv(const char *name);

static inline bool tp_collects(enum tp_collect collector)
{
    return tp_settings.collectors & collector;
}

static inline bool tp_records_in_windows(void)
{
    return tp_settings.budget > 0 || tp_settings.every_ns;
}

// Whether CUPTI is to be detached while nothing is recorded.
static inline bool tp_detaches(void)
{
    return tp_settings.every_ns || tp_settings.start_dormant;
}
