// For the commands that start the agent: where it is and where it will write, and how a program is run under
// it. Results are temporary text.
#pragma once

#include "converters/util/base.h"

#define TP_AGENT_FILE "libtpagent.so"

// The value of an environment variable, or NULL if it is unset or empty.
const char *tp_variable(const char *name);
// For the programs that this one starts. A NULL value leaves it as it is.
void tp_set_variable(const char *name, const char *value);

// The absolute path of the agent beside this command or in ../lib, or NULL.
const char *tp_find_own_agent(void);

// The trace folder, absolute and with its placeholders. given may be NULL, for the
// environment's or the default. Prints the cause and returns NULL if the working directory is gone.
const char *tp_trace_pattern(const char *given);

// The folder that a pattern names before its first placeholder.
const char *tp_fixed_folder(const char *pattern);

// 0 if the folder exists or can be made, and takes new files. Otherwise the errno. Leaves nothing behind.
int tp_check_writable(const char *folder);

// Whether TPAGENT_COLLECT turns the agent off.
bool tp_collection_is_off(void);

// Runs a command line with this process's environment, signal handling and open files, and passes on the
// signals that tpagent is sent. Returns what a shell would: its exit status, 128 plus the signal that killed
// it, or, with a message, 126 or 127 if it did not start. *started tells those two from a status of the
// command's own.
int tp_supervise(const char *const *arguments, bool *started);
