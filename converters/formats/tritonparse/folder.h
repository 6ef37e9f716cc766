// The folder of an export. No file in it changes until all are written. Any thread may add files.
#pragma once

#include "converters/trace/trace.h"
#include "converters/util/output.h"

// A compilation's "exporter" begins with this, which tells an earlier export from tritonparse's own logs.
#define TP_EXPORTER "tpagent"

struct tp_export_folder;

// Prints the cause and returns NULL on failure.
struct tp_export_folder *tp_export_folder_open(const char *path);

// The log of the process's rank, which the folder owns. Prints the cause and returns NULL on failure.
struct tp_output *tp_export_folder_add_log(struct tp_export_folder *folder, const struct tp_process *process,
                                           bool gzip);

// Copies a source file to below sources/. Returns its path within the folder, for the caller to free, or NULL
// if the trace lacks the content.
char *tp_export_folder_add_source(struct tp_export_folder *folder, const struct tp_process *process,
                                  const Tpagent__File *file);

// Stores a tensor's file under its hash, once. Returns its absolute path, for the caller to free, or NULL.
char *tp_export_folder_add_tensor(struct tp_export_folder *folder, const char *hash,
                                  const struct tp_buffer *file);

// Puts all files in place of an earlier export of the same ranks, unless one failed. Frees the folder.
bool tp_export_folder_commit(struct tp_export_folder *folder);
