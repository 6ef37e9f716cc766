// One build of a kernel as source, TTGIR and PTX, with its program-counter samples on their lines. One thread
// at a time.
#pragma once

#include "converters/kernel/code_index.h"
#include "converters/kernel/listing.h"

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

// By the key's kernel and build. Source that the trace lacks is looked for under source_folder, if given.
struct tp_kernel_code tp_read_kernel_code(const struct tp_code_index *index, const struct tp_key *key,
                                          const char *source_folder);
void tp_kernel_code_release(struct tp_kernel_code *code);
