// One build of a kernel as source, TTGIR and PTX. Each is a listing: numbered lines that know the line of
// source that they came from, and their program-counter samples. Texts are from one tp_names, and the caller
// frees the items of each array. One thread at a time.
#pragma once

#include "converters/kernel/cubin.h"
#include "converters/kernel/input.h"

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

enum tp_language {
    TP_LANGUAGE_SOURCE,
    TP_LANGUAGE_TTGIR,
    TP_LANGUAGE_PTX,
    TP_LANGUAGES,
};

struct tp_kernel_code {
    // Mangled. NULL without a trace.
    const char *symbol;
    // A listing is empty if it was not recorded. A sampled line of source is listed even so.
    tp_listing listings[TP_LANGUAGES];
    // All its samples.
    struct tp_stalls stalls;
    // Why they give no lines or cannot be trusted, or NULL.
    const char *remark;
};

struct tp_changed_line {
    // '-', '+', or ' ' for an equal line near those.
    char mark;
    const struct tp_listed_line *line;
    // Equal lines were left out before it.
    bool follows_gap;
};

typedef TP_ARRAY(struct tp_changed_line) tp_changed_lines;

// By the key's kernel and build. Source that the trace lacks is looked for in the input's source_folder.
struct tp_kernel_code tp_read_kernel_code(const struct tp_kernel_input *input, const struct tp_key *key);
void tp_kernel_code_release(struct tp_kernel_code *code);

// listing.c. The text's first line has the number `first`.
tp_listing tp_list_source(struct tp_names *names, const char *text, const char *file, uint32_t first);
// These two leave out blank lines and debugging information. Of PTX, only that function is listed.
tp_listing tp_list_ttgir(struct tp_names *names, const char *text);
tp_listing tp_list_ptx(struct tp_names *names, const char *text, const char *symbol);

// changes.c. Sets changes, unless a run lacks the listing's text.
bool tp_compare_listings(const tp_listing *before, const tp_listing *after, tp_changed_lines *changes);
