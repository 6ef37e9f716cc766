// How long each stretch of a process's life lasted. These times are exact, and add up to that life. Evidence
// only says what was done in them.
#pragma once

#include "converters/collect/whole_job/evidence.h"

struct tp_life_lengths {
    // Their sum, which lacks the time before CUDA started.
    double all_ns;
    // The gaps before and between the steps of warm-up, and those steps.
    double start_up_ns;
    double warm_up_ns;
    // By part, with all that slow steps took beyond the usual.
    double steps_ns[TP_PARTS];
    double between_ns;
    double no_work_ns;
    // Between windows, where no step is marked. By part, as in the steps that were seen.
    double estimated_ns[TP_PARTS];
    double unrecorded_ns;
    // After the last step: while the GPU still had work, and from last_from_ns on.
    double after_ns;
    double last_ns;
    uint64_t last_from_ns;
};

struct tp_life_lengths tp_measure_life(const struct tp_evidence *evidence);
