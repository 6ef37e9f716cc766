#include "converters/formats/context/describe.h"

#include "converters/util/json.h"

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
    write_range(&text, range);
    return tp_buffer_take(&text);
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

const char *tp_host_memory_name(Tpagent__HostMemory memory)
{
    return memory == TPAGENT__HOST_MEMORY__HOST_MEMORY_PINNED     ? "pinned"
           : memory == TPAGENT__HOST_MEMORY__HOST_MEMORY_PAGEABLE ? "pageable"
                                                                  : NULL;
}
