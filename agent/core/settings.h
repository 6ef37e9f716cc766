// The TPAGENT_* variables. They are read once, before any callback or thread exists, and never change.
#pragma once

#include "agent/core/base.h"

#include <sys/types.h>

enum tp_collect {
    TP_COLLECT_PYTHON = 1 << 0,
    TP_COLLECT_NATIVE = 1 << 1,
    TP_COLLECT_ARGS = 1 << 2,
    TP_COLLECT_NVTX = 1 << 3,
    TP_COLLECT_IR = 1 << 4,
    TP_COLLECT_HOST = 1 << 5,
    TP_COLLECT_OPS = 1 << 6,
    TP_COLLECT_NCCL = 1 << 7,
    TP_COLLECT_GPU = 1 << 8,
    TP_COLLECT_LINES = 1 << 9,
    TP_COLLECT_TENSORS = 1 << 10,
};

enum {
    TP_COLLECTOR_COUNT = 11,
};

// By bit number.
extern const char *const tp_collector_names[TP_COLLECTOR_COUNT];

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
    // Those that -NAME or none took away.
    unsigned refused_collectors;
    struct tp_tensor_settings tensors;
    struct tp_list kernel_globs;
    // NULL without TPAGENT_STEP.
    char *step_glob;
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

// A wrong value gets a warning and its default.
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
