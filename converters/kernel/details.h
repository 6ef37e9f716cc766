// One kernel in depth. The details point into their input, and their texts are temporary.
#pragma once

#include "converters/kernel/code.h"

struct tp_occupancy {
    // On one SM, and their share of its warps. NAN for a GPU whose limits are not known.
    double blocks;
    double share;
    // "registers", "shared memory", "block size" or "blocks on an SM". NULL if every warp slot is used.
    const char *limit;
    // NULL where nothing is known.
    const char *text;
};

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

struct tp_kernel_details {
    const struct tp_kernel_input *input;
    const struct tp_row *kernel;
    // Without an autotuner's trials, unless it ran in nothing else. The stacks of places have only the user's
    // frames.
    struct tp_table places;
    struct tp_table shapes;
    // By tensors, the fastest first.
    TP_ARRAY(struct tp_trial) trials;
    // For a shell. It profiles one launch after the warm-up.
    const char *ncu_command;
    // The build and shape that took the most time, which the next three describe.
    struct tp_key main;
    // NULL if its work is not known.
    const char *rate;
    struct tp_occupancy occupancy;
    struct tp_kernel_code code;
    // The same kernel in the base run, or NULL.
    struct tp_kernel_details *base;
    // Between the two main keys' shapes and builds. A value is NULL where that run lacks the fact.
    TP_ARRAY(struct tp_difference) differences;
};

// kernel is one of the input's report.kernels.
struct tp_kernel_details tp_query_kernel(const struct tp_kernel_input *input, const struct tp_row *kernel);
void tp_kernel_details_release(struct tp_kernel_details *details);

// For the key's build and shape. gpu may be NULL. It assumes that the driver gives the kernel as much shared
// memory as an SM can.
struct tp_occupancy tp_occupancy_of(const Tpagent__Device *gpu, const struct tp_key *key);

// The two forms of the details, from output.c. top is the most rows of each table.
void tp_kernel_text(const struct tp_kernel_details *details, size_t top, struct tp_page *page);
// A whole object, as docs/view.md describes it. Without with_code, it lists only the sampled lines of source.
void tp_kernel_json(const struct tp_kernel_details *details, size_t top, bool with_code,
                    struct tp_json *json);
// As tp_sheet_end. The text has a blank line before the table, and says how many rows it left out.
void tp_end_kernel_table(struct tp_sheet *sheet);
