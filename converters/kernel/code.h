// One build of a kernel as source, TTGIR and PTX, with its program-counter samples on their lines. One thread
// at a time.
#pragma once

#include "converters/kernel/holdings.h"
#include "converters/kernel/listing.h"

enum {
    // With fewer, a line's share is uncertain by more than ten points.
    TP_ENOUGH_SAMPLES = 100,
};

struct tp_kernel_code {
    // Mangled. NULL without a trace.
    const char *symbol;
    // A listing is empty if it was not recorded. A sampled line of source is listed even so.
    struct tp_listing listings[TP_LANGUAGES];
    // All its samples, and how many of them have a line of source.
    struct tp_stall_counts stalls;
    uint64_t placed_samples;
};

// Source that the trace lacks is looked for under source_folder, unless that is NULL.
struct tp_kernel_code tp_read_kernel_code(const struct tp_holdings *holdings, const char *name,
                                          const char *hash, const char *source_folder);
void tp_kernel_code_release(struct tp_kernel_code *code);

// Why its samples give no lines or cannot be trusted, for the caller to free. NULL if they can.
char *tp_samples_remark(const struct tp_holdings *holdings, const struct tp_kernel_code *code);
