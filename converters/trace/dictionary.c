#include "converters/trace/dictionary.h"

#include "converters/util/demangle.h"
#include "proto/format_limits.h"

#define MAX_DECODED_BYTES ((size_t)512 << 20)

struct kernel_name {
    const char *signature;
    bool selected;
};

// Gives a copy of entry its id. The first entry with an id stands.
static void define(struct tp_dictionary *dictionary, enum tp_entry_kind kind, uint32_t id, const void *entry,
                   size_t size)
{
    if (id > TP_MAX_DICTIONARY_ENTRIES) {
        dictionary->exceeded = "the number of dictionary entries";
        return;
    }
    while (dictionary->entries[kind].count <= id)
        TP_PUSH(dictionary->entries[kind], NULL);
    if (id && !dictionary->entries[kind].items[id])
        dictionary->entries[kind].items[id] = memcpy(tp_arena_alloc(&dictionary->memory, size), entry, size);
}

#define DEFINE(kind, entry) define(dictionary, kind, (entry).facts->id, &(entry), sizeof(entry))
#define FIND(kind, id) tp_dictionary_find(dictionary, kind, id)

static void add_location(struct tp_dictionary *dictionary, const Tpagent__Location *facts)
{
    struct tp_location location = {.facts = facts};
    DEFINE(TP_LOCATIONS, location);
}

static void add_stack(struct tp_dictionary *dictionary, const Tpagent__Stack *facts)
{
    struct tp_stack stack = {.facts = facts, .depth = facts->n_locations};
    stack.locations = tp_arena_alloc(&dictionary->memory, stack.depth * sizeof(struct tp_location *));
    // With a frame missing, it would be another stack.
    for (size_t i = 0; i < stack.depth; i++)
        if (!(stack.locations[i] = FIND(TP_LOCATIONS, facts->locations[i])))
            return;
    DEFINE(TP_STACKS, stack);
}

static void add_module(struct tp_dictionary *dictionary, const Tpagent__Module *facts)
{
    struct tp_module module = {
        .facts = facts,
        .python_stack = FIND(TP_STACKS, facts->python_stack),
        .native_stack = FIND(TP_STACKS, facts->native_stack),
    };
    DEFINE(TP_MODULES, module);
}

static void add_kernel(struct tp_dictionary *dictionary, const Tpagent__Kernel *facts)
{
    struct tp_kernel kernel = {.facts = facts, .module = FIND(TP_MODULES, facts->module)};
    DEFINE(TP_KERNELS, kernel);
}

static void add_range(struct tp_dictionary *dictionary, const Tpagent__Range *facts)
{
    struct tp_range *parent = FIND(TP_RANGES, facts->parent);
    if (facts->parent && !parent)
        return;
    struct tp_range range = {
        .facts = facts,
        .parent = parent,
        .depth = parent ? parent->depth + 1 : 1,
        .selected = (parent && parent->selected) || tp_selects_range(dictionary->selection, facts->text),
    };
    // A mark may lie within the deepest range.
    if (range.depth > TP_MAX_RANGE_DEPTH + 1)
        dictionary->exceeded = "the depth of NVTX ranges";
    else
        DEFINE(TP_RANGES, range);
}

static void add_arguments(struct tp_dictionary *dictionary, const Tpagent__Arguments *facts)
{
    struct tp_arguments arguments = {.facts = facts};
    DEFINE(TP_ARGUMENTS, arguments);
}

static void add_scope(struct tp_dictionary *dictionary, const Tpagent__Scope *facts)
{
    struct tp_scope scope = {
        .facts = facts,
        .parent = FIND(TP_SCOPES, facts->parent),
        .module = FIND(TP_SCOPES, facts->module),
        .inputs = FIND(TP_ARGUMENTS, facts->inputs),
        .forward = FIND(TP_SCOPES, facts->forward),
        .forward_stack = FIND(TP_STACKS, facts->forward_stack),
    };
    if (facts->parent && !scope.parent)
        return;
    size_t stacks = facts->fusion ? facts->fusion->n_stacks : 0;
    scope.fused_stacks = tp_arena_alloc(&dictionary->memory, stacks * sizeof(struct tp_stack *));
    for (size_t i = 0; i < stacks; i++)
        if ((scope.fused_stacks[scope.fused_stack_count] = FIND(TP_STACKS, facts->fusion->stacks[i])))
            scope.fused_stack_count++;
    scope.depth = scope.parent ? scope.parent->depth + 1 : 1;
    if (scope.depth > TP_MAX_SCOPE_DEPTH)
        dictionary->exceeded = "the depth of scopes";
    else
        DEFINE(TP_SCOPES, scope);
}

static void add_site(struct tp_dictionary *dictionary, const Tpagent__Site *facts)
{
    struct tp_site site = {
        .facts = facts,
        .kernel = FIND(TP_KERNELS, facts->kernel),
        .python_stack = FIND(TP_STACKS, facts->python_stack),
        .native_stack = FIND(TP_STACKS, facts->native_stack),
    };
    DEFINE(TP_SITES, site);
}

static void add_node(struct tp_dictionary *dictionary, const Tpagent__Node *facts)
{
    struct tp_node node = {
        .facts = facts,
        .site = FIND(TP_SITES, facts->site),
        .arguments = FIND(TP_ARGUMENTS, facts->arguments),
        .range = FIND(TP_RANGES, facts->range),
        .scope = FIND(TP_SCOPES, facts->scope),
    };
    DEFINE(TP_NODES, node);
}

static void add_geometry(struct tp_dictionary *dictionary, const Tpagent__Geometry *facts)
{
    struct tp_map_entry *known = tp_map_put_text(&dictionary->names, facts->name);
    if (!known->value) {
        struct kernel_name *fresh = known->value = tp_arena_alloc(&dictionary->memory, sizeof *fresh);
        char *signature = tp_demangle(facts->name);
        fresh->signature = tp_arena_strdup(&dictionary->memory, signature);
        fresh->selected = tp_selects_kernel(dictionary->selection, facts->name, signature);
        free(signature);
    }
    const struct kernel_name *name = known->value;
    struct tp_geometry geometry = {.facts = facts, .name = name->signature, .selected = name->selected};
    DEFINE(TP_GEOMETRIES, geometry);
}

static void add_window(struct tp_dictionary *dictionary, const Tpagent__Window *facts)
{
    struct tp_window window = {.facts = facts};
    DEFINE(TP_WINDOWS, window);
}

static bool has_room(struct tp_dictionary *dictionary)
{
    if (dictionary->memory.exceeded || dictionary->memory.used > MAX_DECODED_BYTES ||
        dictionary->encoded_bytes > TP_MAX_DICTIONARY_BYTES)
        dictionary->exceeded = "the size of a dictionary";
    return !dictionary->exceeded;
}

#define ADD_ALL(field, add)                                                                                  \
    for (size_t i = 0; i < copy->n_##field && has_room(dictionary); i++)                                     \
    add(dictionary, copy->field[i])

bool tp_dictionary_add(struct tp_dictionary *dictionary, const Tpagent__Dictionary *entries)
{
    dictionary->memory.limit = MAX_DECODED_BYTES;
    const Tpagent__Dictionary *copy =
        tp_arena_clone(&dictionary->memory, &entries->base, &dictionary->encoded_bytes);
    if (!copy)
        return has_room(dictionary);
    ADD_ALL(locations, add_location);
    ADD_ALL(stacks, add_stack);
    ADD_ALL(modules, add_module);
    ADD_ALL(kernels, add_kernel);
    ADD_ALL(ranges, add_range);
    ADD_ALL(arguments, add_arguments);
    ADD_ALL(scopes, add_scope);
    ADD_ALL(sites, add_site);
    ADD_ALL(nodes, add_node);
    ADD_ALL(geometries, add_geometry);
    ADD_ALL(windows, add_window);
    return has_room(dictionary);
}

void tp_dictionary_free(struct tp_dictionary *dictionary)
{
    for (int kind = 0; kind < TP_ENTRY_KINDS; kind++)
        free(dictionary->entries[kind].items);
    tp_map_free(&dictionary->names, NULL);
    tp_arena_free(&dictionary->memory);
}
