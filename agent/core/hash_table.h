// A hash table from 64-bit keys to non-NULL pointers, which it does not own. A zeroed one is empty.
// The caller provides any locking.
#pragma once

#include "agent/core/base.h"

struct tp_hash_table_slot {
    uint64_t key;
    void *value;
};

struct tp_hash_table {
    struct tp_hash_table_slot *slots;
    uint32_t mask;
    uint32_t count;
};

static inline uint32_t tp_hash_table_home(const struct tp_hash_table *table, uint64_t key)
{
    return (uint32_t)((key * 0x9e3779b97f4a7c15) >> 32) & table->mask;
}

static inline struct tp_hash_table_slot *tp_hash_table_probe(const struct tp_hash_table *table, uint64_t key)
{
    uint32_t at = tp_hash_table_home(table, key);
    while (table->slots[at].value && table->slots[at].key != key)
        at = (at + 1) & table->mask;
    return &table->slots[at];
}

static inline void *tp_hash_table_get(const struct tp_hash_table *table, uint64_t key)
{
    return table->count ? tp_hash_table_probe(table, key)->value : NULL;
}

// False when memory ran out. Replacing a key's value never fails.
bool tp_hash_table_put(struct tp_hash_table *table, uint64_t key, void *value);

// Returns the value that the key had, or NULL.
void *tp_hash_table_remove(struct tp_hash_table *table, uint64_t key);

// Calls keep once for each value, and removes those for which it returns false. keep must not change the
// table.
void tp_hash_table_filter(struct tp_hash_table *table, bool (*keep)(void *value, void *context),
                          void *context);

// Empties the table and frees its memory. release, if given, is called for each value.
void tp_hash_table_clear(struct tp_hash_table *table, void (*release)(void *value));
