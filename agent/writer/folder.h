// The trace folder. It is opened anew for each use: the program may close descriptors that it does not know,
// and the folder may be removed and come back. No link inside it is followed. Failures set errno.
#pragma once

#include "agent/core/base.h"

// Each returns a descriptor that the caller closes, or -1.
int tp_folder_open(bool create);
int tp_folder_open_inside(int folder, const char *name, bool create);
// Fails if the name exists.
int tp_folder_create_file(int folder, const char *name);

// The file appears whole, by rename, or not at all.
bool tp_folder_put_file(int folder, const char *name, const void *data, size_t size);

// Leaves errno alone, and accepts -1.
void tp_close(int descriptor);
