// Runs other programs. Callable from any thread.
#pragma once

#include "converters/util/base.h"

// The executable called name on PATH, for the caller to free, or NULL.
char *tp_find_program(const char *name);

// Runs arguments[0] with input, or nothing for -1, as its standard input, and adds what it prints on standard
// output and error to printed. It is killed after timeout_seconds. Returns its wait status, or -1 with errno
// set if it did not start.
int tp_capture_program(const char *const *arguments, int input, int timeout_seconds,
                       struct tp_buffer *printed);
