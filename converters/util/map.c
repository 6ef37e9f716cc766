#include "converters/util/map.h"

#include "proto/hash.h"

// The bucket that holds the key, or the empty one where it belongs.
static uint32_t *find_bucket(const struct tp_map *map, const void *key, size_t size, uint64_t hash)
{
    size_t mask = map->bucket_count - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        uint32_t *bucket = &map->buckets[at];
        if (!*bucket)
            return bucket;
        const struct tp_map_entry *entry = &map->entries.items[*bucket - 1];
        if (entry->hash == hash && entry->key_size == size && (!size || memcmp(entry->key, key, size) == 0))
            return bucket;
    }
}

static void double_buckets(struct tp_map *map)
{
    if (map->bucket_count > UINT32_MAX / 2)
        tp_out_of_memory();
    free(map->buckets);
    map->bucket_count = map->bucket_count ? 2 * map->bucket_count : 8;
    map->buckets = tp_alloc(map->bucket_count, sizeof *map->buckets);
    uint32_t number = 0;
    TP_EACH(entry, map->entries)
        *find_bucket(map, entry->key, entry->key_size, entry->hash) = ++number;
}

void *tp_map_get(const struct tp_map *map, const void *key, size_t size)
{
    if (!map->entries.count)
        return NULL;
    uint32_t bucket = *find_bucket(map, key, size, XXH3_64bits(key, size));
    return bucket ? map->entries.items[bucket - 1].value : NULL;
}

struct tp_map_entry *tp_map_put(struct tp_map *map, const void *key, size_t size)
{
    if (map->entries.count >= map->bucket_count / 2)
        double_buckets(map);
    uint64_t hash = XXH3_64bits(key, size);
    uint32_t *bucket = find_bucket(map, key, size, hash);
    if (!*bucket) {
        TP_PUSH(map->entries, (struct tp_map_entry){tp_arena_copy(&map->keys, key, size), size, hash, NULL});
        *bucket = (uint32_t)map->entries.count;
    }
    return &map->entries.items[*bucket - 1];
}

bool tp_map_add(struct tp_map *map, const void *key, size_t size)
{
    size_t before = map->entries.count;
    tp_map_put(map, key, size);
    return map->entries.count > before;
}

void *tp_map_value(struct tp_map *map, const void *key, size_t size, size_t value_size)
{
    struct tp_map_entry *entry = tp_map_put(map, key, size);
    if (!entry->value)
        entry->value = tp_arena_alloc(&map->keys, value_size);
    return entry->value;
}

void tp_map_free(struct tp_map *map, void (*free_value)(void *))
{
    TP_EACH(entry, map->entries)
        free_value(entry->value);
    tp_map_release(map);
}

void tp_map_release(struct tp_map *map)
{
    free(map->entries.items);
    free(map->buckets);
    tp_arena_release(&map->keys);
    *map = (struct tp_map){0};
}
