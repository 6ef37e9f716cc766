// Keywords as people type them, and what a mistyped one was meant to be. Callable from any thread, in any
// locale.
#pragma once

#include <stdbool.h>
#include <string.h>

#define TP_BLANKS " \t\r\n"
#define TP_DIGITS "0123456789"
// A list for the functions below, which ends with NULL.
#define TP_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

// Cuts the blanks off both ends, in place.
char *tp_trim(char *text);

// Whether the length bytes at text are the word, in any letter case.
bool tp_is_word(const char *text, size_t length, const char *word);
// The position of those bytes among the words, ignoring case and surrounding blanks, or -1.
int tp_find_word(const char *text, size_t length, const char *const *words);

struct tp_distance {
    // The edits that turn the typed word into some part of the candidate.
    size_t edits;
    // Among equally good candidates, the one whose length is closest wins.
    size_t length_gap;
};

// Letter case and glob stars do not count.
struct tp_distance tp_distance_between(const char *typed, const char *candidate);
// Negative, zero or positive, as for qsort.
int tp_distance_order(struct tp_distance a, struct tp_distance b);
// Whether typed is close enough to be a slip of the hand.
bool tp_is_slip(const char *typed, struct tp_distance distance);
// The first of the nearest words.
const char *tp_nearest_word(const char *typed, const char *const *words);
