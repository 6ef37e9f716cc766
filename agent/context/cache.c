#include "agent/context/cache.h"

#include <stdlib.h>

enum {
    MAX_CACHED_BYTES = 12 << 20,
    // A cache with less is not the one to blame, and keeps its entries.
    SMALL_CACHE_BYTES = 16 << 10,
};

static struct {
    _Atomic uint32_t code_epoch;
    _Atomic size_t bytes;
} all_caches;

void *tp_cached_new(struct tp_cache *cache, size_t size)
{
    struct tp_cached *entry = calloc(1, size);
    if (entry) {
        *entry = (struct tp_cached){NULL, cache, size};
        cache->bytes += size;
        tp_add_relaxed(&all_caches.bytes, size);
    }
    return entry;
}

void tp_cached_free_chain(void *first)
{
    for (struct tp_cached *entry = first, *next; entry; entry = next) {
        next = entry->next;
        entry->cache->bytes -= entry->size;
        tp_add_relaxed(&all_caches.bytes, -entry->size);
        free(entry);
    }
}

void tp_cache_clear(void *cache)
{
    tp_hash_table_clear(&((struct tp_cache *)cache)->entries, tp_cached_free_chain);
}

void *tp_cache_get(struct tp_cache *cache, uint64_t key)
{
    // Pairs with tp_invalidate_caches, which runs before a handle can be given out again.
    uint32_t epoch = tp_load_acquire(&all_caches.code_epoch);
    if (epoch != cache->code_epoch ||
        (cache->bytes > SMALL_CACHE_BYTES && tp_load_relaxed(&all_caches.bytes) > MAX_CACHED_BYTES)) {
        tp_cache_clear(cache);
        cache->code_epoch = epoch;
    }
    return tp_hash_table_get(&cache->entries, key);
}

void tp_invalidate_caches(void)
{
    atomic_fetch_add(&all_caches.code_epoch, 1);
}
