#include "agent/writer/dictionary.h"

#include "agent/core/timed_functions.h"
#include "agent/writer/arguments.h"
#include "agent/writer/batch.h"
#include "agent/writer/locations.h"
#include "agent/writer/module_entries.h"
#include "agent/writer/scopes.h"
#include "proto/format_limits.h"

// NOLINTBEGIN(misc-no-recursion): entries refer to entries, no deeper than NVTX ranges nest.

enum {
    // Far enough below the format's limits for one more frame and the launches that it carries.
    MAX_ENTRIES = TP_MAX_DICTIONARY_ENTRIES / 4,
    MAX_BYTES = TP_MAX_DICTIONARY_BYTES / 4,
};

uint32_t tp_segment_stamp = 1;
static struct {
    uint32_t last_ids[TP_DEFINITION_KINDS];
    uint32_t last_node_id;
    size_t entry_count;
    size_t entry_bytes;
} segment;

static size_t dimensions(const uint32_t values[3])
{
    return values[0] || values[1] || values[2] ? 3 : 0;
}

#define SET_DIMENSIONS(message, from, name)                                                                  \
    ((message).name = (from)->name, (message).n_##name = dimensions((from)->name))

static void write_stack(const struct tp_definition *definition)
{
    uint32_t locations[TP_MAX_STACK_DEPTH];
    Tpagent__Stack stack = TPAGENT__STACK__INIT;
    stack.id = definition->entry.id;
    const struct tp_stack_fields *fields = tp_payload(definition);
    stack.truncated = fields->truncated;
    stack.suspended = fields->suspended;
    stack.autotuning = definition->autotuning;
    stack.locations = locations;
    for (unsigned i = 0; i < definition->link_count; i++) {
        // What lies outside a missing frame would seem to have called what lies inside.
        stack.truncated |= !definition->links[i];
        if (definition->links[i])
            locations[stack.n_locations++] = definition->links[i]->entry.id;
        else
            stack.n_locations = 0;
    }
    TP_BATCH_DEFINE(stacks, &stack);
}

static void write_kernel(const struct tp_definition *definition)
{
    const struct tp_kernel_message *message = tp_payload(definition);
    Tpagent__Kernel kernel = TPAGENT__KERNEL__INIT;
    kernel.id = definition->entry.id;
    kernel.name = (char *)tp_kernel_name(definition);
    kernel.module = tp_dictionary_id(definition->links[0]);
    kernel.local_bytes = message->local_bytes;
    struct tp_bytes storage = {0};
    size_t count = message->parameter_count;
    Tpagent__Parameter *parameters = tp_bytes_extend(&storage, count * (sizeof *parameters + sizeof(void *)));
    if (storage.failed)
        tp_batch_spoil();
    kernel.parameters = parameters ? (Tpagent__Parameter **)(parameters + count) : NULL;
    for (size_t i = 0; parameters && i < count; i++) {
        tpagent__parameter__init(&parameters[i]);
        parameters[i].offset = message->parameters[i].offset;
        parameters[i].size = message->parameters[i].size;
        parameters[i].kept = message->parameters[i].kept;
        kernel.parameters[kernel.n_parameters++] = &parameters[i];
    }
    TP_BATCH_DEFINE(kernels, &kernel);
    tp_bytes_free(&storage);
}

static void write_range(const struct tp_definition *definition)
{
    struct tp_range_message *message = tp_payload(definition);
    Tpagent__Range range = TPAGENT__RANGE__INIT;
    range.id = definition->entry.id;
    range.parent = tp_dictionary_id(definition->links[0]);
    range.domain = message->texts;
    range.text = range.domain + strlen(range.domain) + 1;
    TP_BATCH_DEFINE(ranges, &range);
}

static void write_site(const struct tp_definition *definition)
{
    struct tp_site_fields *fields = tp_payload(definition);
    Tpagent__Site site = TPAGENT__SITE__INIT;
    site.id = definition->entry.id;
    site.api = (Tpagent__Api)fields->api;
    site.kernel = tp_dictionary_id(definition->links[TP_SITE_KERNEL]);
    site.python_stack = tp_dictionary_id(definition->links[TP_SITE_PYTHON_STACK]);
    site.native_stack = tp_dictionary_id(definition->links[TP_SITE_NATIVE_STACK]);
    site.thread = fields->thread;
    site.function = fields->function;
    site.stream = fields->stream;
    site.per_thread_stream = fields->per_thread_stream;
    SET_DIMENSIONS(site, fields, grid);
    SET_DIMENSIONS(site, fields, block);
    SET_DIMENSIONS(site, fields, cluster);
    site.dynamic_shared_bytes = fields->shared_bytes;
    if (fields->call)
        site.call = (char *)tp_timed_function(fields->call)->name;
    TP_BATCH_DEFINE(sites, &site);
}

static void write_geometry(const struct tp_definition *definition)
{
    struct tp_geometry_message *message = tp_payload(definition);
    Tpagent__Geometry geometry = TPAGENT__GEOMETRY__INIT;
    geometry.id = definition->entry.id;
    geometry.name = message->name;
    geometry.device = message->device;
    geometry.stream = message->stream;
    SET_DIMENSIONS(geometry, message, grid);
    SET_DIMENSIONS(geometry, message, block);
    SET_DIMENSIONS(geometry, message, cluster);
    geometry.static_shared_bytes = message->static_shared_bytes;
    geometry.dynamic_shared_bytes = message->dynamic_shared_bytes;
    geometry.registers = message->registers;
    geometry.local_bytes = message->local_bytes;
    TP_BATCH_DEFINE(geometries, &geometry);
}

static void write_window(const struct tp_definition *definition)
{
    const struct tp_budget_window *fields = tp_payload(definition);
    Tpagent__Window window = TPAGENT__WINDOW__INIT;
    window.id = definition->entry.id;
    window.number = fields->number;
    window.weight = fields->weight;
    window.cause = (Tpagent__WindowCause)fields->cause;
    TP_BATCH_DEFINE(windows, &window);
}

static void (*const writers[TP_DEFINITION_KINDS])(const struct tp_definition *) = {
    [TP_DEFINITION_LOCATION] = tp_locations_write_later,
    [TP_DEFINITION_STACK] = write_stack,
    [TP_DEFINITION_MODULE] = tp_module_entry_write,
    [TP_DEFINITION_KERNEL] = write_kernel,
    [TP_DEFINITION_RANGE] = write_range,
    [TP_DEFINITION_ARGUMENTS] = tp_arguments_write,
    [TP_DEFINITION_SCOPE] = tp_scopes_write,
    [TP_DEFINITION_SITE] = write_site,
    [TP_DEFINITION_GEOMETRY] = write_geometry,
    [TP_DEFINITION_WINDOW] = write_window,
};

uint32_t tp_dictionary_assign_id(struct tp_definition *definition)
{
    for (unsigned i = 0; i < definition->link_count; i++)
        tp_dictionary_id(definition->links[i]);
    definition->entry = (struct tp_entry_id){tp_segment_stamp, ++segment.last_ids[definition->kind]};
    size_t before = tp_batch_dictionary_size();
    writers[definition->kind](definition);
    segment.entry_count++;
    // A location is written later, with its symbol or source line.
    segment.entry_bytes +=
        tp_batch_dictionary_size() - before + (definition->kind == TP_DEFINITION_LOCATION ? 256 : 0);
    return definition->entry.id;
}

// NOLINTEND(misc-no-recursion)

struct tp_entry_id tp_dictionary_add_node(Tpagent__Node *node, const struct tp_context *context)
{
    node->site = tp_dictionary_id(context->site);
    node->arguments = tp_dictionary_id(context->arguments);
    node->range = tp_dictionary_id(context->range);
    node->scope = tp_dictionary_id(context->scope);
    node->scopes_entered = context->scope ? context->scopes_entered : 0;
    node->id = ++segment.last_node_id;
    TP_BATCH_DEFINE(nodes, node);
    segment.entry_count++;
    segment.entry_bytes += tpagent__node__get_packed_size(node);
    return (struct tp_entry_id){tp_segment_stamp, node->id};
}

bool tp_dictionary_is_full(void)
{
    return segment.entry_count >= MAX_ENTRIES || segment.entry_bytes >= MAX_BYTES;
}

void tp_dictionary_restart(void)
{
    tp_segment_stamp++;
    tp_locations_drop_pending();
    segment = (__typeof__(segment)){0};
}
