// The version of one of NVIDIA's libraries, from the names of its files. Asking the library could start it.
#pragma once

#include "agent/core/base.h"

enum {
    TP_VERSION_BYTES = 40,
};

// name is as in its wheel, such as "cudnn". Gives three numbers, as in "9.19.0". False if they are not known.
bool tp_library_version(const char *name, const char *path, char version[TP_VERSION_BYTES]);
