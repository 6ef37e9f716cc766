// File access that neither blocks on a pipe or device nor leaves a descriptor open. Callable from any thread.
#pragma once

#include "agent/core/bytes.h"

#include <sys/stat.h>

// Opens a regular file for reading, or returns -1. flags adds to open's; status may be NULL.
int tp_open_regular(int folder, const char *path, int flags, struct stat *status);

// Replaces content with the file's bytes, followed by a NUL that size does not count.
// False if the file is unreadable or longer than max_size.
bool tp_read_file(int folder, const char *path, int flags, size_t max_size, struct tp_bytes *content);

bool tp_write_all(int file, const void *data, size_t size);
