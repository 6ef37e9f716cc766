// Code that is in Python's linecache and not on disk: a notebook's cells, and the input of a prompt.
#pragma once

#include "agent/core/base.h"

// For a frame of a new stack, from any thread. If the file is not on disk, has the line's text read, and
// returns the key for tp_cell_line_take. Otherwise 0. A file name can be used again for other code, which
// code_identity tells apart.
uint64_t tp_python_cell_line(const char *file, uint64_t line, uint64_t code_identity);
