// A trace is opened in three stages. inputs.c finds the segments and summaries among a command's inputs, and
// never follows a link within a folder. processes.c gathers the segments into processes, from their first and
// last frames. runs.c groups those into runs, and picks the ones to read.
#pragma once

#include "converters/trace/contents.h"

struct tp_input_file {
    // Its process is NULL until one is found.
    struct tp_segment segment;
    // Files in one folder share a number from 1. A file that was named by itself has 0.
    size_t folder;
    // While processes are gathered: from its first frame, or NULL, in which case problem says why.
    const Tpagent__Header *header;
    const char *problem;
    struct tp_arena memory;
};

struct tp_opening {
    struct tp_trace *trace;
    // TP_TRACE_*.
    unsigned flags;
    TP_ARRAY(struct tp_input_file) files;
    // What was passed over. These become warnings, or the error if nothing else is found.
    TP_ARRAY(const char *) problems;
    // Files that are no part of a trace.
    size_t strays;
    const char *first_stray;
    size_t folder_count;
};

// Prints the cause and returns false if a path is missing or foreign.
bool tp_find_inputs(struct tp_opening *opening, const char *const *paths, size_t count);
// Adds every process to the trace, without its run.
void tp_gather_processes(struct tp_opening *opening);
// Adds the chosen runs to the trace, and says which it skipped. The processes of those keep a NULL run.
void tp_choose_runs(const struct tp_opening *opening);
