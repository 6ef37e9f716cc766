#include "agent/core/hash_table.h"

#include <stdlib.h>

static bool grow(struct tp_hash_table *table)
{
    size_t capacity = table->slots ? 2 * ((size_t)table->mask + 1) : 16;
    struct tp_hash_table grown = {calloc(capacity, sizeof *grown.slots), (uint32_t)(capacity - 1),
                                  table->count};
    if (!grown.slots)
        return false;
    for (size_t i = 0; table->slots && i <= table->mask; i++)
        if (table->slots[i].value)
            *tp_hash_table_probe(&grown, table->slots[i].key) = table->slots[i];
    free(table->slots);
    *table = grown;
    return true;
}

bool tp_hash_table_put(struct tp_hash_table *table, uint64_t key, void *value)
{
    if (!table->slots && !grow(table))
        return false;
    struct tp_hash_table_slot *slot = tp_hash_table_probe(table, key);
    if (!slot->value) {
        if (table->count > table->mask / 2) {
            if (!grow(table))
                return false;
            slot = tp_hash_table_probe(table, key);
        }
        table->count++;
    }
    *slot = (struct tp_hash_table_slot){key, value};
    return true;
}

// Moves later entries of the same cluster back, so that no probe stops early at the hole.
static void vacate(struct tp_hash_table *table, uint32_t hole)
{
    for (uint32_t at = (hole + 1) & table->mask; table->slots[at].value; at = (at + 1) & table->mask) {
        uint32_t displacement = (at - tp_hash_table_home(table, table->slots[at].key)) & table->mask;
        if (displacement >= ((at - hole) & table->mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole].value = NULL;
    table->count--;
}

void *tp_hash_table_remove(struct tp_hash_table *table, uint64_t key)
{
    if (!table->count)
        return NULL;
    struct tp_hash_table_slot *slot = tp_hash_table_probe(table, key);
    void *value = slot->value;
    if (value)
        vacate(table, (uint32_t)(slot - table->slots));
    return value;
}

void tp_hash_table_filter(struct tp_hash_table *table, bool (*keep)(void *value, void *context),
                          void *context)
{
    if (!table->count)
        return;
    // Starting at an empty slot, vacate() only ever moves entries that have not been visited yet.
    uint32_t start = 0;
    while (table->slots[start].value)
        start++;
    for (uint32_t step = 1; step <= table->mask; step++) {
        uint32_t at = (start + step) & table->mask;
        while (table->slots[at].value && !keep(table->slots[at].value, context))
            vacate(table, at);
    }
}

void tp_hash_table_clear(struct tp_hash_table *table, void (*release)(void *value))
{
    for (size_t i = 0; release && table->count && i <= table->mask; i++)
        if (table->slots[i].value)
            release(table->slots[i].value);
    free(table->slots);
    *table = (struct tp_hash_table){0};
}
