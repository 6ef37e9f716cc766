#include "converters/formats/context/kernel_names.h"

#include "converters/knowledge/short_names.h"
#include "converters/trace/join.h"
#include "converters/util/map.h"

enum {
    WIDTH = 64,
};

struct tp_kernel_names {
    struct tp_kernel_set *set;
    // From each name to its short one, or to NULL until that is asked for.
    struct tp_map shortened;
};

static struct tp_map_entry *entry_of(struct tp_kernel_names *names, const char *name)
{
    size_t known = names->shortened.entries.count;
    struct tp_map_entry *entry = tp_map_put_text(&names->shortened, name);
    if (names->shortened.entries.count > known)
        tp_kernel_set_add(names->set, entry->key);
    return entry;
}

static void add_kernel(void *names, const struct tp_execution *run)
{
    if (!run->geometry->slot)
        entry_of(names, run->geometry->name);
    run->geometry->slot = names;
}

struct tp_kernel_names *tp_kernel_names_new(struct tp_trace *trace)
{
    struct tp_kernel_names *names = tp_alloc(1, sizeof *names);
    names->set = tp_kernel_set_new();
    tp_join(trace, &(const struct tp_consumer){.execution = add_kernel}, names);
    return names;
}

void tp_kernel_names_free(struct tp_kernel_names *names)
{
    tp_kernel_set_free(names->set);
    tp_map_free(&names->shortened, free);
    free(names);
}

const char *tp_short_kernel_name(struct tp_kernel_names *names, const char *name)
{
    struct tp_map_entry *entry = entry_of(names, name);
    if (!entry->value)
        entry->value = tp_unique_kernel_name(names->set, entry->key, WIDTH);
    return entry->value;
}
