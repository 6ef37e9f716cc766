// A hash map from byte strings to pointers. A zeroed map is empty. It copies its keys and never removes one;
// iterate over entries.items, which are in the order of insertion. One thread at a time, or many that get.
#pragma once

#include "converters/util/arena.h"
#include "converters/util/memory.h"

#include <stdint.h>

struct tp_map_entry {
    // Followed by a NUL, aligned to 8 bytes, and at the same address for the map's life.
    const char *key;
    size_t key_size;
    uint64_t hash;
    void *value;
};

struct tp_map {
    TP_ARRAY(struct tp_map_entry) entries;
    // Each holds an entry's index plus 1, or 0.
    uint32_t *buckets;
    size_t bucket_count;
    struct tp_arena keys;
};

// The key's value, or NULL.
void *tp_map_get(const struct tp_map *map, const void *key, size_t size);
// The key's entry, added with a NULL value if it is new. The address holds until the next insertion.
struct tp_map_entry *tp_map_put(struct tp_map *map, const void *key, size_t size);
// The key's value: a zeroed one of value_size bytes if it is new. The map owns it, and it keeps its address.
void *tp_map_value(struct tp_map *map, const void *key, size_t size, size_t value_size);
// Both leave the map empty. The second first calls free_value on each value.
void tp_map_release(struct tp_map *map);
void tp_map_free(struct tp_map *map, void (*free_value)(void *));

static inline void *tp_map_get_text(const struct tp_map *map, const char *key)
{
    return tp_map_get(map, key, strlen(key));
}

static inline struct tp_map_entry *tp_map_put_text(struct tp_map *map, const char *key)
{
    return tp_map_put(map, key, strlen(key));
}

// For a map used as a set: true if the key is new.
bool tp_map_add(struct tp_map *map, const void *key, size_t size);
