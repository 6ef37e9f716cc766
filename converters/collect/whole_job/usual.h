// Finds the steps that are slow for their kind and size.
//
// Each is set against its neighbours of that kind and size, before it and after it. So a step time that
// drifts, or moves to another level, makes no slow steps.
#pragma once

#include "converters/util/base.h"

struct tp_length {
    uint64_t ns;
    // Set by tp_find_slow.
    uint64_t usual_ns;
    // The caller's, and rising with time.
    uint32_t position;
    // 0 where it is not known.
    uint32_t size;
    // Only lengths of one series are compared.
    uint16_t series;
};

typedef TP_ARRAY(struct tp_length) tp_lengths;

// Keeps the lengths that exceed the usual by least_ns and by that many standard deviations, by position.
void tp_find_slow(tp_lengths *lengths, uint64_t least_ns, double deviations);
