// Where the agent is and where it will write, for the commands that start it. Paths are temporary text.
#pragma once

#include "converters/util/base.h"

#define TP_AGENT_FILE "libtpagent.so"

// The value of an environment variable, or NULL if it is unset or empty.
const char *tp_variable(const char *name);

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
