#include "converters/trace/dictionary.h"

#include "converters/knowledge/owners.h"
#include "proto/format_limits.h"

#define MAX_DECODED_BYTES ((size_t)512 << 20)
#define INDUCTOR_FILES "/torch/_inductor/"

// Gives a copy of entry its id. The first entry with an id stands.
static void define(struct tp_dictionary *dictionary, enum tp_entry_kind kind, uint32_t id, const void *entry,
                   size_t size)
{
    if (id > TP_MAX_DICTIONARY_ENTRIES) {
        dictionary->exceeded = "the segment exceeds the limit on the number of dictionary entries";
        return;
    }
    while (dictionary->entries[kind].count <= id)
        TP_PUSH(dictionary->entries[kind], NULL);
    if (id && !dictionary->entries[kind].items[id])
        dictionary->entries[kind].items[id] = memcpy(tp_arena_alloc(&dictionary->memory, size), entry, size);
}

// The further arguments are the members of the entry other than its facts.
#define DEFINE(kind, type, ...)                                                                              \
    define(dictionary, kind, facts->id, &(struct type){.facts = facts, __VA_ARGS__}, sizeof(struct type))
#define FIND(kind, id) tp_dictionary_find(dictionary, kind, id)

// The model's lines lie between Inductor's own frames and the generated one. Returns the depth without them.
static size_t drop_standalone_origins(struct tp_location **locations, size_t depth)
{
    bool is_standalone = false;
    for (size_t i = 0, first = 0; i < depth; i++) {
        const Tpagent__Location *frame = locations[i]->facts;
        if (strstr(frame->file, INDUCTOR_FILES)) {
            is_standalone |= tp_ends_with(frame->file, "/standalone_compile.py");
            first = i + 1;
        } else if (is_standalone && tp_is_generated_file(frame->file) &&
                   strcmp(frame->function, "call") == 0) {
            memmove((void *)&locations[first], (void *)&locations[i], (depth - i) * sizeof(void *));
            return depth - (i - first);
        }
    }
    return depth;
}

static void add_stack(struct tp_dictionary *dictionary, const Tpagent__Stack *facts)
{
    struct tp_location **locations = tp_arena_alloc(&dictionary->memory, facts->n_locations * sizeof(void *));
    // With a frame missing, it would be another stack.
    for (size_t i = 0; i < facts->n_locations; i++)
        if (!(locations[i] = FIND(TP_LOCATIONS, facts->locations[i])))
            return;
    size_t depth = dictionary->has_standalone_origins
                       ? facts->n_locations
                       : drop_standalone_origins(locations, facts->n_locations);
    DEFINE(TP_STACKS, tp_stack, .locations = locations, .depth = depth,
           .lost_origins = depth < facts->n_locations);
}

static void add_range(struct tp_dictionary *dictionary, const Tpagent__Range *facts)
{
    struct tp_range *parent = FIND(TP_RANGES, facts->parent);
    if (facts->parent && !parent)
        return;
    uint32_t depth = parent ? parent->depth + 1 : 1;
    bool selected = (parent && parent->selected) || tp_selects_range(dictionary->selection, facts->text);
    // A mark may lie within the deepest range.
    if (depth > TP_MAX_RANGE_DEPTH + 1)
        dictionary->exceeded = "the segment exceeds the limit on the depth of NVTX ranges";
    else
        DEFINE(TP_RANGES, tp_range, .parent = parent, .depth = depth, .selected = selected);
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
        dictionary->exceeded = "the segment exceeds the limit on the depth of scopes";
    else
        define(dictionary, TP_SCOPES, facts->id, &scope, sizeof scope);
}

static void add_geometry(struct tp_dictionary *dictionary, const Tpagent__Geometry *facts)
{
    struct tp_geometry *named =
        tp_map_value(&dictionary->names, facts->name, strlen(facts->name), sizeof *named);
    if (!named->name) {
        TP_FREED char *signature = tp_demangle(facts->name);
        named->name = tp_arena_strdup(&dictionary->memory, signature);
        named->selected = tp_selects_kernel(dictionary->selection, facts->name, signature);
    }
    DEFINE(TP_GEOMETRIES, tp_geometry, .name = named->name, .selected = named->selected);
}

static bool has_room(struct tp_dictionary *dictionary)
{
    if (dictionary->memory.exceeded || dictionary->memory.used > MAX_DECODED_BYTES ||
        dictionary->encoded_bytes > TP_MAX_DICTIONARY_BYTES)
        dictionary->exceeded = "the segment exceeds the limit on the size of a dictionary";
    return !dictionary->exceeded;
}

// Runs the statement for each entry of that kind, with its facts.
#define ADD_ALL(field, statement)                                                                            \
    for (size_t i = 0; i < copy->n_##field && has_room(dictionary); i++) {                                   \
        const __typeof__(**copy->field) *facts = copy->field[i];                                             \
        statement;                                                                                           \
    }

bool tp_dictionary_add(struct tp_dictionary *dictionary, const Tpagent__Dictionary *entries)
{
    dictionary->memory.limit = MAX_DECODED_BYTES;
    const Tpagent__Dictionary *copy =
        tp_arena_clone(&dictionary->memory, &entries->base, &dictionary->encoded_bytes);
    if (!copy)
        return has_room(dictionary);
    // In this order, as an entry refers to those of the kinds above it.
    ADD_ALL(locations, DEFINE(TP_LOCATIONS, tp_location));
    ADD_ALL(stacks, add_stack(dictionary, facts));
    ADD_ALL(modules, DEFINE(TP_MODULES, tp_module, .python_stack = FIND(TP_STACKS, facts->python_stack),
                            .native_stack = FIND(TP_STACKS, facts->native_stack)));
    ADD_ALL(kernels, DEFINE(TP_KERNELS, tp_kernel, .module = FIND(TP_MODULES, facts->module)));
    ADD_ALL(ranges, add_range(dictionary, facts));
    ADD_ALL(arguments, DEFINE(TP_ARGUMENTS, tp_arguments));
    ADD_ALL(scopes, add_scope(dictionary, facts));
    ADD_ALL(sites, DEFINE(TP_SITES, tp_site, .kernel = FIND(TP_KERNELS, facts->kernel),
                          .python_stack = FIND(TP_STACKS, facts->python_stack),
                          .native_stack = FIND(TP_STACKS, facts->native_stack)));
    ADD_ALL(nodes, DEFINE(TP_NODES, tp_node, .site = FIND(TP_SITES, facts->site),
                          .arguments = FIND(TP_ARGUMENTS, facts->arguments),
                          .range = FIND(TP_RANGES, facts->range), .scope = FIND(TP_SCOPES, facts->scope)));
    ADD_ALL(geometries, add_geometry(dictionary, facts));
    ADD_ALL(windows, DEFINE(TP_WINDOWS, tp_window));
    return has_room(dictionary);
}

void tp_dictionary_free(struct tp_dictionary *dictionary)
{
    for (int kind = 0; kind < TP_ENTRY_KINDS; kind++)
        free(dictionary->entries[kind].items);
    tp_map_release(&dictionary->names);
    tp_arena_release(&dictionary->memory);
}
