// XXH3, compiled into each user so that short inputs hash without a call. Callable from any thread.
#pragma once

#define XXH_INLINE_ALL
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

enum {
    TP_CONTENT_HASH_DIGITS = 32,
};

static inline uint64_t tp_hash_text(uint64_t seed, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

// The name of a blob, and a module's content hash.
static inline void tp_content_hash(const void *data, size_t size, char hex[TP_CONTENT_HASH_DIGITS + 1])
{
    XXH128_hash_t hash = XXH3_128bits(data, size);
    snprintf(hex, TP_CONTENT_HASH_DIGITS + 1, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}
