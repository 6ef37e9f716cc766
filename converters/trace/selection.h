// The selection options, which every command that reads a trace takes.
#pragma once

#include "converters/util/base.h"

struct tp_text_list {
    TP_ARRAY(const char *) texts;
};

struct tp_rank_range {
    // The option's value, which may hold several ranges.
    const char *typed;
    int64_t first;
    int64_t last;
};

typedef TP_ARRAY(struct tp_rank_range) tp_rank_list;

struct tp_selection {
    // Ids or "all". With none, each folder's newest run is read.
    struct tp_text_list runs;
    // Globs and ranks, of which one must match unless there are none.
    struct tp_text_list hosts;
    tp_rank_list ranks;
    // Globs, of which one must match unless there are none.
    struct tp_text_list kernels;
    struct tp_text_list ranges;
    // Seconds since the run's first kernel, or negative for no bound.
    double from;
    double to;
    bool steady;
    // The glob of the NVTX ranges that are steps, or NULL.
    const char *step;
    // Globs of the files that count as the user's own code. It selects nothing.
    struct tp_text_list own;
    // May be NULL. Otherwise it gathers which terms match nothing, and what comes nearest. Any thread may
    // select.
    struct tp_map *unmatched;
};

#define TP_SELECT_DEFAULT ((struct tp_selection){.from = -1, .to = -1})

// Whether --run names it. True for any id without that option.
bool tp_selects_run(const struct tp_selection *selection, const char *id);
bool tp_selects_process(const struct tp_selection *selection, const char *host, int32_t rank);
// Tries the symbol, the demangled signature, and its function name with and without namespaces.
bool tp_selects_kernel(const struct tp_selection *selection, const char *symbol, const char *signature);
// Looks at this text alone, not at the enclosing ranges.
bool tp_selects_range(const struct tp_selection *selection, const char *text);
// Whether it may leave out some processes of a run.
bool tp_selection_picks_processes(const struct tp_selection *selection);
// Whether it leaves out some runs of a process that it keeps.
bool tp_selection_is_partial(const struct tp_selection *selection);

// The error for a selection that keeps no process, with the terms that matched none.
void tp_unmatched_error(struct tp_map *unmatched);
// Warns of the terms that never matched, and that no error has named.
void tp_unmatched_warn(struct tp_map *unmatched);
void tp_unmatched_release(struct tp_map *unmatched);
