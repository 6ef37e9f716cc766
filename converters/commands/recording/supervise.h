#pragma once

#include "converters/util/base.h"

// Runs a command line with this process's environment, signal handling and open files, and passes on the
// signals that tpagent is sent. Returns what a shell would: its exit status, 128 plus the signal that killed
// it, or, with a message, 126 or 127 if it did not start. *started tells those two from a status of the
// command's own.
int tp_supervise(const char *const *arguments, bool *started);
