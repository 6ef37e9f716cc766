// The files of an export to a folder. None of them changes until all are written. One thread at a time.
#pragma once

#include "converters/util/base.h"
#include "converters/util/output.h"

// Start from {path}.
struct tp_folder {
    const char *path;
    TP_ARRAY(struct tp_output *) outputs;
    bool failed;
};

// A file at that path within the folder, which owns it. NULL, with the cause printed once, after a failure.
struct tp_output *tp_folder_add(struct tp_folder *folder, const char *name, bool gzip);
// Puts all files in place, unless one failed, and frees them.
bool tp_folder_commit(struct tp_folder *folder);
