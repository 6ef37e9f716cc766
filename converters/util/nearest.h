// Finds what a mistyped word was probably meant to be. One thread at a time.
#pragma once

#include <stddef.h>

// Starts zeroed. The caller frees text, which is NULL until something has been offered.
struct tp_nearest {
    char *text;
    // The edits that turn the typed word into some part of the candidate.
    size_t edits;
    // Among equally good candidates, the one whose length is closest wins.
    size_t length_gap;
};

// Keeps a copy of the candidate if it is the nearest so far. Letter case and glob stars do not count.
void tp_nearest_offer(struct tp_nearest *nearest, const char *typed, const char *candidate);
// Its text, if that is close enough to be a slip of the hand, or NULL.
const char *tp_nearest_slip(const struct tp_nearest *nearest, const char *typed);
