#include "agent/driver/filter.h"

#include "agent/core/settings.h"
#include "common/kernel_names.h"
#include "proto/hash.h"

#include <stdlib.h>

enum {
    SETS = 2048,
    WAYS = 4,
};

// Matching is slow, and every kernel run asks. Each holds a name's hash, with the verdict in its lowest bit.
static _Atomic uint64_t verdicts[SETS][WAYS];

bool tp_kernel_is_kept(const char *name)
{
    const struct tp_list *globs = &tp_settings.kernel_globs;
    if (!globs->count)
        return true;
    uint64_t hash = tp_mix(XXH3_64bits(name, strlen(name)), 0) >> 1;
    _Atomic uint64_t *set = verdicts[hash % SETS];
    unsigned way = 0;
    for (uint64_t verdict; way < WAYS && (verdict = tp_load_relaxed(&set[way])); way++)
        if (verdict >> 1 == hash)
            return verdict & 1;
    char *signature = tp_symbol_signature(name, TP_STACK_OF_ANY_SIZE);
    bool kept = tp_kernel_matches((const char *const *)globs->items, globs->count, name, signature);
    free(signature);
    tp_store_relaxed(&set[way < WAYS ? way : (hash >> 32) % WAYS], hash << 1 | kept);
    return kept;
}
