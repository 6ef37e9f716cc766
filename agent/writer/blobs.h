// Large contents, stored once for a whole trace under the hash of their bytes.
#pragma once

#include "proto/hash.h"

// Returns NULL, or why the content was not stored.
const char *tp_blob_store(const void *content, size_t size, char name[TP_CONTENT_HASH_DIGITS + 1]);
