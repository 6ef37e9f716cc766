// Takes a program's string literals, which may be secrets, out of its source lines.
#pragma once

#include "converters/util/base.h"

// A line of Python without its comment, with "..." for each literal and f"...{code}..." for a formatted one.
// It is empty if part of it may lie in a string that began on an earlier line, or if it is cut off in one.
// A second pass changes nothing. The caller frees it.
char *tp_without_literals(const char *line);

// Whether a frame's file can be taken for Python, by its name.
bool tp_is_python_file(const char *path);
