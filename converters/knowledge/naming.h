// What can be told from the names of kernels and frames. The caller frees each char *.
#pragma once

#include "common/communication_kernels.h"
#include "converters/knowledge/places.h"

// "FILE:LINE in FUNCTION", or "FUNCTION in LIBRARY" for a native frame. Without whole_path, the file's base
// name and the function's bare name.
char *tp_call_text(const struct tp_call *call, bool whole_path);
// A file's base name, with its folder if it is an __init__.py. It points into path.
const char *tp_short_file(const char *path);
// At most that many frames, but always the library's function: "score (train.py:16) > sort (ranking.py:80),
// from step (train.py:20)". Empty without a line.
char *tp_text_of_place(struct tp_place place, size_t frames);

static inline char *tp_place_text(const struct tp_call *stack, size_t frames)
{
    return tp_text_of_place(tp_place_of(stack), frames);
}

// The frame's line of source, after the path at which to find it if that is in a package. Temporary text, and
// "" if nothing is known.
const char *tp_source_text(const struct tp_call *call);
// "OUTER > INNER".
char *tp_range_text(const struct tp_call *range);

// By the name of a driver call. Such a call is timed only if it happened to take long, so their number says
// little about the program.
bool tp_is_asynchronous_call(const char *name);

// A thread's name with "*" for each number, which only counts the threads of a pool.
char *tp_thread_family(const char *name);

// How much of a name survives a recompilation: all but the number that Inductor appends.
size_t tp_kernel_family_length(const char *name);
