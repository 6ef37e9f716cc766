#include "agent/context/torch/inputs.h"

#include "agent/core/channel/records.h"
#include "agent/core/channel/values.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    // Only a compiled graph or the like has more, and its inputs are the whole model.
    MAX_INPUTS = 32,
    // Of a shape or a list of integers.
    MAX_NUMBERS = 32,
};

// By c10::ScalarType, whose numbers are fixed because saved models hold them.
static const struct type {
    const char *name;
    uint8_t size;
} types[] = {
    [0] = {"torch.uint8", 1},
    [1] = {"torch.int8", 1},
    [2] = {"torch.int16", 2},
    [3] = {"torch.int32", 4},
    [4] = {"torch.int64", 8},
    [5] = {"torch.float16", 2},
    [6] = {"torch.float32", 4},
    [7] = {"torch.float64", 8},
    [8] = {"torch.complex32", 4},
    [9] = {"torch.complex64", 8},
    [10] = {"torch.complex128", 16},
    [11] = {"torch.bool", 1},
    [12] = {"torch.qint8", 1},
    [13] = {"torch.quint8", 1},
    [14] = {"torch.qint32", 4},
    [15] = {"torch.bfloat16", 2},
    [23] = {"torch.float8_e5m2", 1},
    [24] = {"torch.float8_e4m3fn", 1},
    [25] = {"torch.float8_e5m2fnuz", 1},
    [26] = {"torch.float8_e4m3fnuz", 1},
    [27] = {"torch.uint16", 2},
    [28] = {"torch.uint32", 4},
    [29] = {"torch.uint64", 8},
    [44] = {"torch.float8_e8m0fnu", 1},
    [45] = {"torch.float4_e2m1fn_x2", 1},
};

static void append_byte(struct tp_bytes *out, size_t byte)
{
    tp_bytes_append(out, &(uint8_t){(uint8_t)byte}, 1);
}

static void append_json(struct tp_bytes *out, const char *json)
{
    append_byte(out, TP_VALUE_JSON);
    tp_bytes_append_text(out, json);
}

// NULL for a tensor that cannot be described.
static const struct type *read_tensor(const struct tp_torch_value *value, struct tp_torch_tensor *tensor)
{
    bool is_known = tp_torch_value_kind(value) == TP_TORCH_TENSOR && tp_torch_tensor_of(value, tensor) &&
                    tensor->dimensions <= MAX_NUMBERS && tensor->type < TP_COUNT(types) &&
                    types[tensor->type].name;
    return is_known ? &types[tensor->type] : NULL;
}

static void append_tensor(struct tp_bytes *out, const struct tp_torch_value *value)
{
    struct tp_torch_tensor tensor;
    const struct type *type = read_tensor(value, &tensor);
    if (!type) {
        append_json(out, "{\"type\":\"tensor\"}");
        return;
    }
    append_byte(out, TP_VALUE_TENSOR);
    tp_bytes_append_text(out, type->name);
    // The device, the pointer and the offset are left out, so that equal calls share one entry.
    tp_bytes_append_text(out, "");
    append_byte(out, type->size);
    append_byte(out, tensor.dimensions);
    tp_bytes_append(out, (const uint64_t[2]){0}, 2 * sizeof(uint64_t));
    tp_bytes_append(out, tensor.shape, tensor.dimensions * sizeof *tensor.shape);
    tp_bytes_append(out, tensor.strides, tensor.dimensions * sizeof *tensor.strides);
}

static bool append_integers(struct tp_bytes *out, struct tp_torch_values list)
{
    int64_t numbers[MAX_NUMBERS];
    for (size_t i = 0; i < list.count; i++) {
        enum tp_torch_value_kind kind = tp_torch_value_kind(&list.items[i]);
        if (i == MAX_NUMBERS || (kind != TP_TORCH_INTEGER && kind != TP_TORCH_BOOLEAN))
            return false;
        numbers[i] = kind == TP_TORCH_INTEGER ? list.items[i].integer : list.items[i].boolean;
    }
    append_byte(out, TP_VALUE_INTEGERS);
    append_byte(out, list.count);
    tp_bytes_append(out, numbers, list.count * sizeof *numbers);
    return true;
}

static bool append_tensors(struct tp_bytes *out, struct tp_torch_values list)
{
    uint64_t elements = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < list.count; i++) {
        struct tp_torch_tensor tensor;
        const struct type *type = read_tensor(&list.items[i], &tensor);
        if (!type)
            return false;
        elements += (uint64_t)tensor.elements;
        bytes += (uint64_t)tensor.elements * type->size;
    }
    char json[128];
    snprintf(json, sizeof json,
             "{\"type\":\"tensors\",\"length\":%zu,\"numel\":%" PRIu64 ",\"bytes\":%" PRIu64 "}", list.count,
             elements, bytes);
    append_json(out, json);
    return true;
}

static void append_value(struct tp_bytes *out, const struct tp_torch_value *value)
{
    switch (tp_torch_value_kind(value)) {
    case TP_TORCH_NONE:
        append_byte(out, TP_VALUE_NONE);
        return;
    case TP_TORCH_TENSOR:
        append_tensor(out, value);
        return;
    case TP_TORCH_INTEGER:
        append_byte(out, TP_VALUE_INTEGER);
        tp_bytes_append(out, &value->integer, sizeof value->integer);
        return;
    case TP_TORCH_BOOLEAN:
        append_byte(out, TP_VALUE_BOOLEAN);
        append_byte(out, value->boolean);
        return;
    case TP_TORCH_LIST:
        if (append_integers(out, tp_torch_list_of(value)) || append_tensors(out, tp_torch_list_of(value)))
            return;
        break;
    case TP_TORCH_OTHER:
        // A real number too: a learning rate would make each step's scopes new ones.
        break;
    }
    append_json(out, "{\"type\":\"other\"}");
}

void tp_torch_append_inputs(struct tp_bytes *out, struct tp_torch_values inputs)
{
    if (!inputs.count || inputs.count > MAX_INPUTS)
        return;
    append_byte(out, TP_ARGUMENTS_VALUES);
    for (size_t i = 0; i < inputs.count; i++)
        append_value(out, &inputs.items[i]);
}
