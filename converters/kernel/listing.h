// A kernel's source or IR as numbered lines, each linked to the source line that it came from. Texts are from
// one tp_names. One thread at a time.
#pragma once

#include "converters/kernel/cubin.h"

struct tp_stall_count {
    // NVIDIA's name, such as "long_scoreboard". Equal names have one address.
    const char *reason;
    uint64_t samples;
};

// Program-counter samples by the reason that their warp was waiting.
struct tp_stalls {
    uint64_t samples;
    // By falling count.
    TP_ARRAY(struct tp_stall_count) reasons;
};

struct tp_listed_line {
    // In its file.
    uint32_t number;
    // NULL if the file was not recorded.
    const char *text;
    // A line of source is its own origin.
    struct tp_origin origin;
    // Empty until code.c places the samples.
    struct tp_stalls stalls;
};

// Source may hold lines of several files.
typedef TP_ARRAY(struct tp_listed_line) tp_listing;

// The caller frees the items of each. The text's first line has the number `first`.
tp_listing tp_list_source(struct tp_names *names, const char *text, const char *file, uint32_t first);
// These two leave out blank lines and debugging information. Of PTX, only that function is listed.
tp_listing tp_list_ttgir(struct tp_names *names, const char *text);
tp_listing tp_list_ptx(struct tp_names *names, const char *text, const char *symbol);
