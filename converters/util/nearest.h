// Finds what a mistyped word was probably meant to be. One thread at a time.
#pragma once

#include "common/words.h"

// Starts zeroed. The caller frees text, which is NULL until something has been offered.
struct tp_nearest {
    char *text;
    struct tp_distance distance;
};

// Keeps a copy of the candidate if it is the nearest so far. Letter case and glob stars do not count.
void tp_nearest_offer(struct tp_nearest *nearest, const char *typed, const char *candidate);
