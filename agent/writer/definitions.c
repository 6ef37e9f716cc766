#include "agent/writer/definitions.h"

#include "agent/core/autotuners.h"
#include "agent/core/hash_table.h"
#include "agent/core/losses.h"
#include "proto/hash.h"

#include <stdlib.h>

enum {
    SWEEP_STEP_BYTES = 4 << 20,
    // Beyond this, new argument sets are replaced by a note.
    MAX_BYTES = 48 << 20,
    // What the allocator and the table add to each.
    OVERHEAD_BYTES = 48,
};

static struct {
    struct tp_hash_table table;
    size_t bytes;
    size_t bytes_after_sweep;
} known;

static size_t bytes_of(const struct tp_definition *definition)
{
    return sizeof *definition + definition->link_count * sizeof(void *) + definition->size + OVERHEAD_BYTES;
}

struct tp_definition *tp_definition(uint64_t key)
{
    return key ? tp_hash_table_get(&known.table, key) : NULL;
}

struct tp_definition *tp_definition_new(enum tp_definition_kind kind, uint64_t key, size_t link_count,
                                        const void *data, size_t size)
{
    struct tp_definition *definition = malloc(sizeof *definition + link_count * sizeof(void *) + size);
    if (!definition || !tp_hash_table_put(&known.table, key, definition)) {
        free(definition);
        tp_add_relaxed(&tp_lost.contexts, 1);
        return NULL;
    }
    *definition = (struct tp_definition){
        .key = key, .size = (uint32_t)size, .link_count = (uint16_t)link_count, .kind = (uint8_t)kind};
    memset((void *)definition->links, 0, link_count * sizeof(void *));
    memcpy(tp_payload(definition), data, size);
    known.bytes += bytes_of(definition);
    return definition;
}

static uint64_t content_key(enum tp_definition_kind kind, const void *data, size_t size)
{
    return tp_mix(XXH3_64bits(data, size), TP_DEFINITION_KINDS * 8 + kind);
}

struct tp_definition *tp_definition_intern(enum tp_definition_kind kind, const void *data, size_t size)
{
    uint64_t key = content_key(kind, data, size);
    struct tp_definition *found = tp_definition(key);
    return found ? found : tp_definition_new(kind, key, 0, data, size);
}

static struct tp_definition *read_stack(const struct tp_message *message)
{
    const struct tp_stack_message *header = (const struct tp_stack_message *)message->data;
    struct tp_definition *stack = tp_definition_new(
        TP_DEFINITION_STACK, message->key, header->depth,
        &(struct tp_stack_fields){header->truncated, header->suspended}, sizeof(struct tp_stack_fields));
    struct tp_bytes location = {0};
    const char *at = (const char *)(header + 1);
    for (uint32_t i = header->depth; stack && i-- > 0;) {
        struct tp_location_fields fixed;
        // Padding too, since it is hashed.
        memset(&fixed, 0, sizeof fixed);
        memcpy(&fixed.frame, at, sizeof fixed.frame);
        fixed.native = message->kind == TP_MESSAGE_NATIVE_STACK;
        const char *function = at + sizeof fixed.frame;
        const char *file = function + strlen(function) + 1;
        at = file + strlen(file) + 1;
        stack->autotuning |= tp_is_autotuner_frame(function, file);

        tp_bytes_clear(&location);
        tp_bytes_append(&location, &fixed, sizeof fixed);
        tp_bytes_append(&location, function, (size_t)(at - function));
        if (!location.failed)
            stack->links[i] = tp_definition_intern(TP_DEFINITION_LOCATION, location.data, location.size);
    }
    tp_bytes_free(&location);
    return stack;
}

// Both a range and a kernel start with the key of their one link.
static struct tp_definition *read_linked(enum tp_definition_kind kind, const struct tp_message *message)
{
    uint64_t link_key = *(const uint64_t *)message->data;
    struct tp_definition *link = tp_definition(link_key);
    // A range without its parent would claim to be outermost.
    if (link_key && !link && kind == TP_DEFINITION_RANGE)
        return NULL;
    struct tp_definition *definition = tp_definition_new(kind, message->key, 1, message->data, message->size);
    if (definition)
        definition->links[0] = link;
    return definition;
}

static struct tp_definition *with_name_hash(struct tp_definition *definition)
{
    if (!definition)
        return NULL;
    const struct tp_geometry_message *geometry = tp_payload(definition);
    const char *name = definition->kind == TP_DEFINITION_KERNEL ? tp_kernel_name(definition) : geometry->name;
    definition->name_hash = *name ? XXH3_64bits(name, strlen(name)) : 0;
    return definition;
}

static struct tp_definition *read_new(enum tp_definition_kind kind, const struct tp_message *message)
{
    if (kind == TP_DEFINITION_STACK)
        return read_stack(message);
    if (kind == TP_DEFINITION_RANGE)
        return read_linked(kind, message);
    return with_name_hash(kind == TP_DEFINITION_KERNEL
                              ? read_linked(kind, message)
                              : tp_definition_new(kind, message->key, 0, message->data, message->size));
}

void tp_definitions_read(enum tp_definition_kind kind, const struct tp_message *message)
{
    struct tp_definition *definition = tp_definition(message->key);
    definition = definition ? definition : read_new(kind, message);
    if (definition)
        definition->recently_sent = true;
}

static struct tp_definition *expected(uint64_t key)
{
    struct tp_definition *definition = tp_definition(key);
    if (key && !definition)
        tp_add_relaxed(&tp_lost.contexts, 1);
    return definition;
}

static struct tp_definition *site_of(const struct tp_site_fields *fields)
{
    uint64_t key = content_key(TP_DEFINITION_SITE, fields, sizeof *fields);
    struct tp_definition *site = tp_definition(key);
    if (site || !(site = tp_definition_new(TP_DEFINITION_SITE, key, TP_SITE_LINKS, fields, sizeof *fields)))
        return site;
    site->links[TP_SITE_KERNEL] = expected(fields->kernel);
    site->links[TP_SITE_PYTHON_STACK] = expected(fields->python_stack);
    site->links[TP_SITE_NATIVE_STACK] = expected(fields->native_stack);
    site->autotuning = site->links[TP_SITE_PYTHON_STACK] && site->links[TP_SITE_PYTHON_STACK]->autotuning;
    return site;
}

static struct tp_definition *arguments_of(const uint8_t *arguments, size_t size)
{
    static const char no_room[] = "\3the agent's memory for distinct arguments was full";
    _Static_assert(TP_ARGUMENTS_NOTE == 3, "the first byte of the note");
    if (known.bytes < MAX_BYTES || tp_definition(content_key(TP_DEFINITION_ARGUMENTS, arguments, size)))
        return tp_definition_intern(TP_DEFINITION_ARGUMENTS, arguments, size);
    tp_add_relaxed(&tp_lost.contexts, 1);
    return tp_definition_intern(TP_DEFINITION_ARGUMENTS, no_room, sizeof no_room);
}

struct tp_context tp_context_of(const struct tp_launch_record *launch)
{
    return (struct tp_context){
        .site = site_of(&launch->site),
        .arguments = launch->arguments_size ? arguments_of(launch->arguments, launch->arguments_size) : NULL,
        .range = expected(launch->range),
        .scope = expected(launch->scope),
        .scopes_entered = launch->scopes_entered,
    };
}

struct tp_context tp_context_of_call(const struct tp_call_record *call)
{
    return (struct tp_context){.site = site_of(&call->site), .range = expected(call->range)};
}

// After a module is unloaded, CUPTI can report a new function under the name of the one that had its place.
struct tp_definition *tp_geometry_named_by(struct tp_definition *geometry, const struct tp_definition *site)
{
    const struct tp_definition *kernel = site ? site->links[TP_SITE_KERNEL] : NULL;
    if (!geometry || !kernel || !kernel->name_hash || kernel->name_hash == geometry->name_hash)
        return geometry;
    struct tp_bytes renamed = {0};
    tp_bytes_append(&renamed, tp_payload(geometry), sizeof(struct tp_geometry_message));
    tp_bytes_append_text(&renamed, tp_kernel_name(kernel));
    geometry = renamed.failed
                   ? NULL
                   : with_name_hash(tp_definition_intern(TP_DEFINITION_GEOMETRY, renamed.data, renamed.size));
    tp_bytes_free(&renamed);
    return geometry;
}

const char *tp_kernel_name(const struct tp_definition *kernel)
{
    const struct tp_kernel_message *message = tp_payload(kernel);
    return (const char *)(message->parameters + message->parameter_count);
}

bool tp_definitions_want_sweep(void)
{
    return known.bytes > known.bytes_after_sweep + SWEEP_STEP_BYTES;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than NVTX ranges and scopes nest.
void tp_definition_mark(struct tp_definition *definition)
{
    if (!definition || definition->marked)
        return;
    definition->marked = true;
    for (unsigned i = 0; i < definition->link_count; i++)
        tp_definition_mark(definition->links[i]);
}

void tp_context_mark(const struct tp_context *context)
{
    tp_definition_mark(context->site);
    tp_definition_mark(context->arguments);
    tp_definition_mark(context->range);
    tp_definition_mark(context->scope);
}

static bool mark_if_root(void *value, void *unused)
{
    (void)unused;
    struct tp_definition *definition = value;
    if (definition->recently_sent || definition->pinned)
        tp_definition_mark(definition);
    return true;
}

static bool keep_if_marked(void *value, void *unused)
{
    (void)unused;
    struct tp_definition *definition = value;
    if (definition->marked) {
        definition->marked = definition->recently_sent = false;
        return true;
    }
    if (definition->kind == TP_DEFINITION_LOCATION)
        free(((struct tp_location_fields *)tp_payload(definition))->detail);
    known.bytes -= bytes_of(definition);
    free(definition);
    return false;
}

void tp_definitions_sweep(void (*mark_roots)(void))
{
    tp_forget_definitions();
    mark_roots();
    tp_hash_table_filter(&known.table, mark_if_root, NULL);
    tp_hash_table_filter(&known.table, keep_if_marked, NULL);
    known.bytes_after_sweep = known.bytes;
}
