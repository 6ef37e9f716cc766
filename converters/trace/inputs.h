// Finds the segments and summaries among a command's inputs. Links within a folder are never followed.
#pragma once

#include "converters/trace/contents.h"

struct tp_input_file {
    char *path;
    // Files in one folder share a number from 1. A file that was named by itself has 0.
    size_t folder;

    // From its first frame, or NULL, in which case problem says why.
    const Tpagent__Header *header;
    char *problem;
    uint64_t size;
    struct tp_arena memory;
    struct tp_process *process;
};

struct tp_inputs {
    TP_ARRAY(struct tp_input_file) segments;
    TP_ARRAY(char *) summaries;
    // What was passed over. These become warnings, or the error if nothing else is found.
    TP_ARRAY(char *) problems;
    // Files that are no part of a trace.
    size_t strays;
    char *first_stray;
    size_t folder_count;
    // Inputs that TP_TRACE_KEEP_GOING passed over.
    size_t skipped;
};

// Prints the cause and returns false if a path is missing or foreign. Free inputs whatever the result.
bool tp_find_inputs(struct tp_inputs *inputs, const char *const *paths, size_t count, unsigned flags);
void tp_inputs_free(struct tp_inputs *inputs);
