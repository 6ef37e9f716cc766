// Kernels worth a look: those that spill registers and take notable time, and those compiled more than once.
// An autotuner's trials are neither.
#pragma once

#include "converters/profile/summary.h"

struct tp_spill {
    const char *kernel;
    // Local memory per thread, in the kernel's build that took the most time among those that spill.
    uint64_t bytes;
    uint64_t registers;
    uint64_t total_ns;
};

struct tp_recompilation {
    const char *kernel;
    size_t compilations;
    // Each repeats one fact with all its values, by falling time.
    TP_ARRAY(const struct tp_facts *) differences;
};

// Both by falling time. The texts belong to the summary's names.
struct tp_build_findings {
    TP_ARRAY(struct tp_spill) spills;
    TP_ARRAY(struct tp_recompilation) recompilations;
};

struct tp_build_findings tp_find_build_findings(const struct tp_summary *summary);
void tp_build_findings_release(struct tp_build_findings *findings);
