// The entries of the segment that a thread is reading, by kind and id.
#pragma once

#include "converters/trace/entries.h"
#include "converters/trace/selection.h"

enum tp_entry_kind {
    TP_LOCATIONS,
    TP_STACKS,
    TP_MODULES,
    TP_KERNELS,
    TP_RANGES,
    TP_ARGUMENTS,
    TP_SCOPES,
    TP_SITES,
    TP_NODES,
    TP_GEOMETRIES,
    TP_WINDOWS,
    TP_ENTRY_KINDS,
};

// Empty when all but the first two are zeroed.
struct tp_dictionary {
    const struct tp_selection *selection;
    // As in the segment's Header.
    bool has_standalone_origins;
    TP_ARRAY(void *) entries[TP_ENTRY_KINDS];
    struct tp_arena memory;
    // From a symbol, which many geometries share, to a geometry that has only its name and selected.
    struct tp_map names;
    size_t encoded_bytes;
    // References to ids that no entry has.
    uint64_t dangling;
    // Says which limit the segment exceeds, once tp_dictionary_add has failed.
    const char *exceeded;
};

// Copies a frame's entries.
bool tp_dictionary_add(struct tp_dictionary *dictionary, const Tpagent__Dictionary *entries);
void tp_dictionary_free(struct tp_dictionary *dictionary);

// NULL for id 0 and for an unknown id.
static inline void *tp_dictionary_find(struct tp_dictionary *dictionary, enum tp_entry_kind kind, uint64_t id)
{
    void *entry = id < dictionary->entries[kind].count ? dictionary->entries[kind].items[id] : NULL;
    if (!entry && id)
        dictionary->dangling++;
    return entry;
}
