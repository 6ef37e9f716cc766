#include "agent/writer/arguments.h"

#include "agent/core/channel/values.h"
#include "agent/writer/batch.h"

// The messages that one entry is made of. It is sized for the worst case, so nothing moves while it is
// filled.
static struct tp_bytes scratch;

static void *take(size_t size)
{
    return tp_bytes_extend(&scratch, (size + 7) & ~(size_t)7);
}

static void read_bytes(uint8_t **at, void *to, size_t size)
{
    memcpy(to, *at, size);
    *at += size;
}

static char *read_text(uint8_t **at)
{
    char *text = (char *)*at;
    *at += strlen(text) + 1;
    return text;
}

static int64_t *read_integers(uint8_t **at, size_t count)
{
    int64_t *integers = take(count * sizeof *integers);
    read_bytes(at, integers, count * sizeof *integers);
    return integers;
}

static Tpagent__Tensor *read_tensor(uint8_t **at)
{
    Tpagent__Tensor *tensor = take(sizeof *tensor);
    tpagent__tensor__init(tensor);
    tensor->dtype = read_text(at);
    tensor->device = read_text(at);
    tensor->element_size = *(*at)++;
    tensor->n_shape = tensor->n_stride = *(*at)++;
    read_bytes(at, &tensor->data_ptr, sizeof tensor->data_ptr);
    read_bytes(at, &tensor->storage_offset, sizeof tensor->storage_offset);
    tensor->shape = read_integers(at, tensor->n_shape);
    tensor->stride = read_integers(at, tensor->n_stride);
    return tensor;
}

static Tpagent__Value *read_value(uint8_t **at)
{
    Tpagent__Value *value = take(sizeof *value);
    tpagent__value__init(value);
    switch ((enum tp_value_tag) * (*at)++) {
    case TP_VALUE_NONE:
        value->kind_case = TPAGENT__VALUE__KIND_NONE;
        value->none = true;
        break;
    case TP_VALUE_BOOLEAN:
        value->kind_case = TPAGENT__VALUE__KIND_BOOLEAN;
        value->boolean = *(*at)++;
        break;
    case TP_VALUE_INTEGER:
        value->kind_case = TPAGENT__VALUE__KIND_INTEGER;
        read_bytes(at, &value->integer, sizeof value->integer);
        break;
    case TP_VALUE_LARGE_INTEGER:
        value->kind_case = TPAGENT__VALUE__KIND_LARGE_INTEGER;
        read_bytes(at, &value->large_integer, sizeof value->large_integer);
        break;
    case TP_VALUE_REAL:
        value->kind_case = TPAGENT__VALUE__KIND_REAL;
        read_bytes(at, &value->real, sizeof value->real);
        break;
    case TP_VALUE_TEXT:
        value->kind_case = TPAGENT__VALUE__KIND_TEXT;
        value->text = read_text(at);
        break;
    case TP_VALUE_JSON:
        value->kind_case = TPAGENT__VALUE__KIND_JSON;
        value->json = read_text(at);
        break;
    case TP_VALUE_INTEGERS:
        value->kind_case = TPAGENT__VALUE__KIND_INTEGERS;
        value->integers = take(sizeof *value->integers);
        tpagent__integers__init(value->integers);
        value->integers->n_values = *(*at)++;
        value->integers->values = read_integers(at, value->integers->n_values);
        break;
    case TP_VALUE_TENSOR:
        value->kind_case = TPAGENT__VALUE__KIND_TENSOR;
        value->tensor = read_tensor(at);
        break;
    }
    return value;
}

static void read_values(Tpagent__Arguments *arguments, uint8_t *at, size_t size)
{
    tp_bytes_clear(&scratch);
    if (!tp_bytes_reserve(&scratch,
                          size * (sizeof(void *) + sizeof(Tpagent__Value) + sizeof(Tpagent__Integers)))) {
        tp_batch_spoil();
        return;
    }
    arguments->values = take(size * sizeof(void *));
    for (const uint8_t *end = at + size; at < end;)
        arguments->values[arguments->n_values++] = read_value(&at);
}

void tp_arguments_write(const struct tp_definition *definition)
{
    uint8_t *payload = tp_payload(definition);
    Tpagent__Arguments arguments = TPAGENT__ARGUMENTS__INIT;
    arguments.id = definition->entry.id;
    if (payload[0] == TP_ARGUMENTS_RAW)
        arguments.raw = (ProtobufCBinaryData){definition->size - 1, payload + 1};
    else if (payload[0] == TP_ARGUMENTS_NOTE)
        arguments.note = (char *)payload + 1;
    else
        read_values(&arguments, payload + 1, definition->size - 1);
    TP_BATCH_DEFINE(arguments, &arguments);
}
