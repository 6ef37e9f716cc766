#include "converters/formats/context/describe.h"

#include "converters/formats/context/first_look.h"
#include "converters/knowledge/naming.h"
#include "converters/knowledge/short_names.h"
#include "converters/util/json.h"

enum {
    SHORT_NAME_WIDTH = 64,
};

static struct tp_map_entry *kernel_entry(struct tp_describer *describer, const char *name)
{
    struct tp_map_entry *entry = tp_map_put_text(&describer->short_names, name);
    tp_kernel_set_add(describer->kernels, entry->key);
    return entry;
}

struct tp_describer tp_describer_of_runs(struct tp_trace *trace)
{
    struct tp_describer describer = {.contexts = tp_run_contexts_new(trace), .kernels = tp_kernel_set_new()};
    tp_take_first_look(trace, &describer.short_names);
    TP_EACH(entry, describer.short_names.entries)
        tp_kernel_set_add(describer.kernels, entry->key);
    return describer;
}

void tp_describer_begin_segment(void *state, struct tp_segment *segment)
{
    struct tp_describer *describer = state;
    describer->process = segment->process;
    tp_names_free(describer->names);
    describer->names = tp_names_new();
    tp_arena_reset(&describer->kept);
    if (describer->contexts)
        tp_run_contexts_begin_segment(describer->contexts, segment);
}

void tp_describer_release(struct tp_describer *describer)
{
    if (describer->contexts)
        tp_run_contexts_free(describer->contexts);
    tp_kernel_set_free(describer->kernels);
    tp_map_free(&describer->short_names, free);
    tp_names_free(describer->names);
    tp_arena_release(&describer->kept);
}

const char *tp_short_kernel_name(struct tp_describer *describer, const char *name)
{
    struct tp_map_entry *entry = kernel_entry(describer, name);
    if (!entry->value)
        entry->value = tp_unique_kernel_name(describer->kernels, entry->key, SHORT_NAME_WIDTH);
    return entry->value;
}

void **tp_arguments_slot(struct tp_describer *describer, const struct tp_execution *run)
{
    if (!run->arguments)
        return NULL;
    struct {
        const struct tp_kernel *kernel;
        void *slot;
    } *first = run->arguments->slot;
    if (!first) {
        first = run->arguments->slot = tp_arena_alloc(&describer->kept, sizeof *first);
        first->kernel = run->kernel;
    }
    return first->kernel == run->kernel ? &first->slot : NULL;
}

char *tp_describe_process(const Tpagent__Header *header, const char *part)
{
    TP_FREED char *rank = header->rank >= 0 ? tp_sprintf("rank %d: ", header->rank) : NULL;
    return tp_sprintf("%s%s%s on %s, pid %u", rank ? rank : "", part, header->command, header->host,
                      header->pid);
}

char *tp_describe_line(const struct tp_call *stack)
{
    return stack ? tp_call_text(tp_user_call(stack), true) : NULL;
}

const struct tp_call *tp_site_stack(struct tp_names *names, const struct tp_site *site)
{
    return site ? tp_describe_stack(names, site->python_stack, site->native_stack) : NULL;
}

static void write_range(struct tp_buffer *out, const struct tp_range *range)
{
    if (range->parent) {
        write_range(out, range->parent);
        tp_buffer_text(out, " > ");
    }
    tp_buffer_text(out, range->facts->text);
}

char *tp_describe_range(const struct tp_range *range)
{
    struct tp_buffer text = {0};
    if (range)
        write_range(&text, range);
    return range ? tp_buffer_take(&text) : NULL;
}

const char *tp_kept_range(struct tp_names *names, struct tp_range *range)
{
    if (range && !range->slot) {
        TP_FREED char *text = tp_describe_range(range);
        range->slot = (void *)tp_names_text(names, text);
    }
    return range ? range->slot : NULL;
}

static void write_plain_value(struct tp_buffer *out, const Tpagent__Value *value)
{
    struct tp_json json = {.out = out};
    switch (value->kind_case) {
    case TPAGENT__VALUE__KIND_NONE:
        tp_buffer_text(out, "None");
        break;
    case TPAGENT__VALUE__KIND_BOOLEAN:
        tp_buffer_text(out, value->boolean ? "True" : "False");
        break;
    case TPAGENT__VALUE__KIND_INTEGER:
        tp_buffer_int(out, value->integer);
        break;
    case TPAGENT__VALUE__KIND_LARGE_INTEGER:
        tp_buffer_uint(out, value->large_integer);
        break;
    case TPAGENT__VALUE__KIND_REAL:
        tp_json_double(&json, NULL, value->real);
        break;
    case TPAGENT__VALUE__KIND_TEXT:
        tp_json_string(&json, NULL, value->text);
        break;
    case TPAGENT__VALUE__KIND_INTEGERS:
        tp_json_int64s(&json, NULL, value->integers->values, value->integers->n_values);
        break;
    case TPAGENT__VALUE__KIND_JSON:
        tp_buffer_text(out, value->json);
        break;
    default:
        tp_buffer_char(out, '?');
    }
}

char *tp_describe_arguments(struct tp_names *names, const struct tp_execution *execution)
{
    const Tpagent__TritonFacts *triton = tp_triton_facts(execution->kernel);
    const Tpagent__Arguments *arguments = execution->arguments ? execution->arguments->facts : NULL;
    if (!triton || !arguments || !arguments->n_values || arguments->n_values != triton->n_parameters)
        return NULL;
    // Tensors read as they do in report and diff.
    const struct tp_facts *shape = tp_describe_shape(names, execution);
    struct tp_buffer text = {0};
    for (size_t i = 0; i < arguments->n_values; i++) {
        const char *name = triton->parameters[i];
        tp_buffer_printf(&text, "%s%s=", i ? ", " : "", name);
        if (arguments->values[i]->kind_case == TPAGENT__VALUE__KIND_TENSOR) {
            const char *tensor = tp_is_tensor_fact(name) ? tp_facts_get(shape, name) : NULL;
            tp_buffer_text(&text, tensor ? tensor : "tensor");
        } else {
            write_plain_value(&text, arguments->values[i]);
        }
    }
    return tp_buffer_take(&text);
}

const char *const tp_transfer_titles[] = {
    [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_OTHER_COPY] = "copy",
    [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_HOST_TO_DEVICE] = "copy host to device",
    [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_HOST] = "copy device to host",
    [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_DEVICE] = "copy device to device",
    [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_PEER_TO_PEER] = "copy peer to peer",
    [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_MEMSET] = "memset",
};

const char *const tp_host_memory_names[] = {
    [TPAGENT__HOST_MEMORY__HOST_MEMORY_PINNED] = "pinned",
    [TPAGENT__HOST_MEMORY__HOST_MEMORY_PAGEABLE] = "pageable",
};

struct tp_load_parts tp_parts_of_load(struct tp_load load)
{
    struct tp_load_parts parts = {.items = {{"requests", load.requests},
                                            {"tokens", load.tokens},
                                            {"samples", load.samples},
                                            {"padded_tokens", load.padded_tokens}}};
    parts.count = TP_COUNT(parts.items);
    return parts;
}
