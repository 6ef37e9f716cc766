// The contents that a trace stores under blobs/. Callable from any thread.
#pragma once

#include "converters/trace/trace.h"

// The content of a file that the process recorded, checked against its hash and followed by a NUL, for the
// caller to free. NULL if it was not kept, or with a warning if it is missing or damaged.
char *tp_blob_read(const struct tp_process *process, const Tpagent__File *file, size_t *size);

// The first of a module's files whose name ends in suffix, such as ".ttgir", or NULL.
const Tpagent__File *tp_module_file(const Tpagent__Module *module, const char *suffix);
