// One kernel in depth. A study points into its subject. One thread at a time.
#pragma once

#include "converters/kernel/code.h"
#include "converters/kernel/occupancy.h"
#include "converters/kernel/subject.h"

// One configuration that an autotuner timed, for one set of tensors.
struct tp_trial {
    const struct tp_facts *tensors;
    // The options and constants in which the kernel's trials differ.
    const struct tp_facts *options;
    uint64_t runs;
    uint64_t median_ns;
    // The program went on to use it for these tensors.
    bool won;
};

struct tp_study {
    const struct tp_subject *subject;
    const struct tp_row *kernel;
    // Without an autotuner's trials, unless it ran in nothing else. The stacks of places have only the user's
    // frames.
    struct tp_table places;
    struct tp_table shapes;
    // By phase, module, operator and inputs, in the steps that have operators.
    struct tp_operator_groups operators;
    struct tp_measures effort;
    // The build and shape that took the most time, which the rest describes.
    struct tp_key main;
    const Tpagent__Device *gpu;
    struct tp_block_needs needs;
    struct tp_occupancy occupancy;
    uint64_t grid_blocks;
    // By tensors, the fastest first.
    TP_ARRAY(struct tp_trial) trials;
    struct tp_kernel_code code;
};

// kernel is one of the subject's report.kernels. source_folder may be NULL.
struct tp_study tp_study_kernel(const struct tp_subject *subject, const struct tp_row *kernel,
                                const char *source_folder);
void tp_study_release(struct tp_study *study);

// The caller frees each sentence. The first two are NULL where nothing is known.
char *tp_rate_sentence(const struct tp_study *study);
char *tp_occupancy_sentence(const struct tp_study *study);
// For a shell. It profiles one launch after the warm-up.
char *tp_ncu_command(const struct tp_study *study);
