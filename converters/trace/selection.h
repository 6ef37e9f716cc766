// The selection options, which every command that reads a trace takes.
#pragma once

#include "converters/util/memory.h"

#include <stdbool.h>
#include <stdint.h>

struct tp_text_list {
    TP_ARRAY(const char *) texts;
};

struct tp_selection {
    // An id, "all", or NULL for each folder's newest run.
    const char *run;
    // A glob, or NULL.
    const char *host;
    // Negative for any.
    int64_t rank;
    // Globs, of which one must match unless there are none.
    struct tp_text_list kernels;
    struct tp_text_list ranges;
    // Seconds since the run's first kernel, or negative for no bound.
    double from;
    double to;
    bool steady;
};

#define TP_SELECT_DEFAULT ((struct tp_selection){.rank = -1, .from = -1, .to = -1})

bool tp_selects_all_runs(const struct tp_selection *selection);
bool tp_selects_process(const struct tp_selection *selection, const char *host, int32_t rank);
// Tries the symbol, the demangled signature, and its function name with and without namespaces.
bool tp_selects_kernel(const struct tp_selection *selection, const char *symbol, const char *signature);
// Looks at this text alone, not at the enclosing ranges.
bool tp_selects_range(const struct tp_selection *selection, const char *text);
// Whether it leaves out some runs of a process that it keeps.
bool tp_selection_is_partial(const struct tp_selection *selection);
