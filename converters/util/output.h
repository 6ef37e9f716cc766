// A file that appears whole, by rename, or not at all. Write to its buffer, then commit or discard it.
// Each output belongs to one thread at a time.
#pragma once

#include "converters/util/base.h"

struct tp_output;

enum tp_output_flags {
    // Readable as the umask allows. Otherwise the file is private to its user, as traces are, unless
    // TPAGENT_UMASK is set, which then replaces the umask.
    TP_OUTPUT_PUBLIC = 1,
    TP_OUTPUT_GZIP = 2,
    // For a name that the user did not type: a link there is replaced, and not followed.
    TP_OUTPUT_REPLACES_LINK = 4,
};

// A NULL path or "-" is standard output; a device, pipe or /dev/fd/N is written in place. Makes missing
// folders. Prints the cause and returns NULL on failure.
struct tp_output *tp_output_open(const char *path, unsigned flags);

// Whether output to this path would reach a terminal, which would act on the bytes of a binary file.
bool tp_is_terminal(const char *path);

struct tp_buffer *tp_output_buffer(struct tp_output *output);

// Whether a write has failed, so that long work can stop early. Commit reports the cause.
bool tp_output_failed(const struct tp_output *output);

// Writes and closes the file without renaming it, for callers that commit several files or none.
// Prints the cause and returns false on failure. Commit or discard must follow.
bool tp_output_finish(struct tp_output *output);

// Both free the output. Commit prints the cause and returns false on failure. Discard accepts NULL.
bool tp_output_commit(struct tp_output *output);
void tp_output_discard(struct tp_output *output);

// Makes a folder and its parents, with the privacy of flags. Prints the cause and returns false on failure.
bool tp_make_folders(const char *path, unsigned flags);

// Unlinks the temporary files of all open outputs, for a command that is about to die. Safe in a signal
// handler.
void tp_output_remove_unfinished(void);
