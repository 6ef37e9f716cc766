// What a thread remembers about code, under one cap for all threads. Unloading any code empties every cache,
// since its addresses and handles get reused.
#pragma once

#include "agent/core/hash_table.h"

// Owned by one thread. A zeroed one is empty.
struct tp_cache {
    struct tp_hash_table entries;
    size_t bytes;
    uint32_t code_epoch;
};

// An entry starts with this. Entries with one key form a chain.
struct tp_cached {
    struct tp_cached *next;
    struct tp_cache *cache;
    size_t size;
};

// Zeroed, and not in the table yet. NULL when memory ran out.
void *tp_cached_new(struct tp_cache *cache, size_t size);
void tp_cached_free_chain(void *first);

// The key's chain, or NULL. It empties a cache that is stale or too large, so hold no entry across a call.
void *tp_cache_get(struct tp_cache *cache, uint64_t key);
void tp_cache_clear(void *cache);
// From any thread: device or host code was unloaded.
void tp_invalidate_caches(void);
