// The growing operator rows of a segment, or of the segments of a process so far. Memory is bounded: the
// least rows give up parts of their keys. One thread at a time.
#pragma once

#include "converters/profile/operators.h"

// Which runs the rows hold, from the worst choice to the best. A part keeps only the best that it has seen.
enum tp_operator_basis {
    TP_BASIS_NONE,
    // All that were launched while operators were on, or have one.
    TP_BASIS_RUNS,
    TP_BASIS_WARM_UP_STEPS,
    // Steady steps that were not sampled. Their graphs have the operators of their capture.
    TP_BASIS_REPLAYED_STEPS,
    TP_BASIS_STEADY_STEPS,
};

struct tp_operator_part {
    struct tp_names *names;
    enum tp_operator_basis basis;
    struct tp_operator_table kernels;
    struct tp_operator_table regions;
    // The numbers of the steps, as keys of type uint32_t.
    struct tp_map steps;
};

struct tp_operator_part *tp_operator_part_new(void);
// Accepts NULL.
void tp_operator_part_free(struct tp_operator_part *part);
// Empties it for rows of another basis. Its names stay.
void tp_operator_part_restart(struct tp_operator_part *part, enum tp_operator_basis basis);
// Both accept NULL for a part without rows. Merging takes *next.
void tp_operator_part_merge(struct tp_operator_part **part, struct tp_operator_part **next);
void tp_operator_part_finish(struct tp_operator_part *part, struct tp_names *names,
                             struct tp_operators *result);
