// A kernel's source or IR as numbered lines, each linked to the source line that it came from. Texts are from
// one tp_names. One thread at a time.
#pragma once

#include "converters/kernel/addresses.h"
#include "converters/kernel/stalls.h"

enum tp_language {
    TP_LANGUAGE_SOURCE,
    TP_LANGUAGE_TTGIR,
    TP_LANGUAGE_PTX,
};

enum {
    TP_LANGUAGES = TP_LANGUAGE_PTX + 1,
};

// Such as "ttgir".
extern const char *const tp_language_names[TP_LANGUAGES];

struct tp_listed_line {
    // In its file.
    uint32_t number;
    // NULL if the file was not recorded.
    const char *text;
    // A line of source is its own origin.
    struct tp_origin origin;
    struct tp_stall_counts stalls;
};

// Source may hold lines of several files.
struct tp_listing {
    TP_ARRAY(struct tp_listed_line) lines;
};

// Appends a text whose first line has that number.
void tp_list_source(struct tp_listing *listing, struct tp_names *names, const char *file, uint32_t first,
                    const char *text);
// These two leave out blank lines and debugging information. Of PTX, only that function is listed.
struct tp_listing tp_list_ttgir(struct tp_names *names, const char *text);
struct tp_listing tp_list_ptx(struct tp_names *names, const char *text, const char *symbol);

// For IR. NULL if that line is not listed.
struct tp_listed_line *tp_line_numbered(const struct tp_listing *listing, uint32_t number);
void tp_listing_release(struct tp_listing *listing);
