// Classes of a step's size. They are the same in every summary, so that steps of two runs can be matched.
#pragma once

#include "converters/profile/table.h"

// Stands for the graphs of rows that found no room.
#define TP_SEVERAL_GRAPHS (UINT64_C(1) << 33)
// A long step takes more than this many times the median.
#define TP_LONG_FACTOR 1.5
// Neighbouring classes are at least this near, so equal sizes can look so different.
#define TP_CLASS_RATIO 0.8

enum {
    // The host's speed is measured at the places between two launches. The mean of a place with fewer pauses
    // says more about chance than about the host, and a commit could well change each of fewer places.
    TP_FEWEST_TIMES = 10,
    TP_FEWEST_PLACES = 8,
};

// A class is known by the largest size in it. Sizes up to 8 have their own, and each doubling above has four.
uint64_t tp_size_class(uint64_t size);
// The same with one class for each doubling.
uint64_t tp_coarse_size_class(uint64_t size);

// Only the most telling thing that the key has of its size: the coarse class of tokens, samples or requests,
// else its graph, else its blocks.
struct tp_key tp_leading_size(const struct tp_key *key);

// Steps of one size, with the long ones clipped. Those are rare, so what they add has a skewed error.
struct tp_step_spread {
    double limit_ns;
    // The mean of the clipped steps, and the sum of their squared distances from it.
    double usual_ns;
    double squares;
    // The sums of what was clipped off, and of its squares.
    double excess_ns;
    double excess_squares;
};

struct tp_step_spread tp_step_spread_of(const struct tp_stats *steps);

// Keeps that many of the longest rows as they are. The others join coarser classes, in about as many rows.
void tp_trim_loads(struct tp_table *loads, size_t kept);
