// Kernels worth a look: those that spill registers and take notable time, and those compiled more than once.
// An autotuner's trials are neither.
#pragma once

#include "converters/profile/summary.h"
#include "converters/util/memory.h"

struct tp_spill {
    const char *kernel;
    // Local memory per thread, in the kernel's build that took the most time among those that spill.
    uint64_t bytes;
    uint64_t registers;
    uint64_t total_ns;
};

struct tp_build_difference {
    const char *fact;
    // Each once, by falling time.
    TP_ARRAY(const char *) values;
};

struct tp_recompilation {
    const char *kernel;
    size_t compilations;
    TP_ARRAY(struct tp_build_difference) differences;
};

// Both by falling time. The texts belong to the summary's names.
struct tp_findings {
    TP_ARRAY(struct tp_spill) spills;
    TP_ARRAY(struct tp_recompilation) recompilations;
};

struct tp_findings tp_find_findings(const struct tp_summary *summary);
void tp_findings_release(struct tp_findings *findings);
