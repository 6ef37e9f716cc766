#include "converters/trace/entry_json.h"

#include "converters/util/message_json.h"

enum {
    // Where tritonparse cuts a repr.
    LONGEST_REPR = 200,
};

static void write_hex(struct tp_json *json, const char *key, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, value);
    tp_json_string(json, key, text);
}

void tp_json_stack(struct tp_json *json, const char *key, const struct tp_stack *stack)
{
    TP_JSON_ARRAY(json, key)
        for (size_t i = 0; stack && i < stack->depth; i++) {
            const Tpagent__Location *frame = stack->locations[i]->facts;
            bool is_native = frame->offset && !frame->line;
            TP_FREED char *name = is_native ? tp_demangle(frame->function) : NULL;
            TP_JSON_OBJECT(json, NULL) {
                tp_json_uint(json, "line", frame->line);
                tp_json_string(json, "name", name ? name : frame->function);
                tp_json_string(json, "filename", frame->file);
                if (is_native)
                    write_hex(json, "loc", frame->offset);
                else
                    tp_json_string(json, "loc", frame->source);
            }
        }
}

static void write_range_texts(struct tp_json *json, const struct tp_range *range)
{
    if (!range)
        return;
    write_range_texts(json, range->parent);
    tp_json_string(json, NULL, range->facts->text);
}

void tp_json_ranges(struct tp_json *json, const char *key, const struct tp_range *range)
{
    TP_JSON_ARRAY(json, key)
        write_range_texts(json, range);
}

json_t *tp_parse_json_object(const char *text)
{
    json_auto_t *value = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    return json_is_object(value) ? json_incref(value) : NULL;
}

void tp_json_members(struct tp_json *json, const char *text)
{
    const char *first = strchr(text, '{') + 1;
    first += strspn(first, " \t\r\n");
    TP_SCOPED(tp_buffer) members = {0};
    for (const char *at = first, *end = strrchr(text, '}'); at < end;) {
        uint32_t character;
        // The parser has refused malformed bytes.
        size_t length = tp_utf8_decode(at, (size_t)(end - at), &character);
        // In valid JSON, C0 can only stand between tokens, and any other control only within a string.
        if (character < ' ')
            tp_buffer_char(&members, ' ');
        else if (tp_is_control(character))
            tp_buffer_printf(&members, "\\u%04x", character);
        else
            tp_buffer_add(&members, at, length);
        at += length;
    }
    tp_json_raw(json, NULL, members.data, members.size);
}

// As PyTorch has it: a dimension of one element may have any stride, and so may an empty tensor.
static bool is_contiguous(const Tpagent__Tensor *tensor, uint64_t count)
{
    uint64_t expected = 1;
    for (size_t i = tensor->n_shape; count && i--;) {
        if (tensor->shape[i] != 1 && (uint64_t)tensor->stride[i] != expected)
            return false;
        expected *= (uint64_t)tensor->shape[i];
    }
    return true;
}

void tp_json_tensor_members(struct tp_json *json, const Tpagent__Tensor *tensor)
{
    uint64_t count = 1;
    TP_EACH_OF(size, tensor, shape)
        count *= (uint64_t)size;
    // An operator's inputs have no device, offset or address.
    bool placed = tensor->device[0];
    tp_json_string(json, "type", "tensor");
    tp_json_int64s(json, "shape", tensor->shape, tensor->n_shape);
    tp_json_string(json, "dtype", tensor->dtype);
    if (placed)
        tp_json_string(json, "device", tensor->device);
    tp_json_int64s(json, "stride", tensor->stride, tensor->n_stride);
    tp_json_uint(json, "numel", count);
    tp_json_bool(json, "is_contiguous", is_contiguous(tensor, count));
    tp_json_uint(json, "element_size", tensor->element_size);
    if (placed)
        tp_json_int(json, "storage_offset", tensor->storage_offset);
    tp_json_uint(json, "memory_usage", count * tensor->element_size);
    if (placed)
        write_hex(json, "data_ptr", tensor->data_ptr);
}

static void write_tuple(struct tp_json *json, const Tpagent__Integers *tuple)
{
    TP_SCOPED(tp_buffer) repr = {0};
    tp_buffer_char(&repr, '(');
    for (size_t i = 0; i < tuple->n_values; i++)
        tp_buffer_printf(&repr, "%s%" PRId64, i ? ", " : "", tuple->values[i]);
    tp_buffer_text(&repr, tuple->n_values == 1 ? ",)" : ")");
    if (repr.size > LONGEST_REPR) {
        repr.size = LONGEST_REPR;
        tp_buffer_text(&repr, "...");
    }
    tp_json_string(json, "type", "tuple");
    tp_json_bytes(json, "repr", repr.data, repr.size);
}

static void write_text(struct tp_json *json, const char *text)
{
    TP_FREED char *valid = tp_valid_utf8(text);
    size_t characters = 0;
    for (const char *at = valid; *at; at++)
        characters += (*at & 0xc0) != 0x80;
    tp_json_string(json, "type", "str");
    tp_json_string(json, "value", valid);
    tp_json_uint(json, "length", characters);
}

static void write_real(struct tp_json *json, double value)
{
    tp_json_string(json, "type", "float");
    if (isfinite(value))
        tp_json_double(json, "value", value);
    else
        tp_json_string(json, "value", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
}

static bool write_described(struct tp_json *json, const char *text)
{
    json_auto_t *object = tp_parse_json_object(text);
    bool valid = json_is_string(json_object_get(object, "type"));
    if (valid)
        tp_json_members(json, text);
    return valid;
}

// Writes nothing and returns false for a malformed value.
static bool write_value(struct tp_json *json, const Tpagent__Value *value)
{
    switch (value->kind_case) {
    case TPAGENT__VALUE__KIND_NONE:
        tp_json_string(json, "type", "NoneType");
        tp_json_string(json, "repr", "None");
        return true;
    case TPAGENT__VALUE__KIND_BOOLEAN:
        tp_json_string(json, "type", "bool");
        tp_json_bool(json, "value", value->boolean);
        return true;
    case TPAGENT__VALUE__KIND_INTEGER:
        tp_json_string(json, "type", "int");
        tp_json_int(json, "value", value->integer);
        return true;
    case TPAGENT__VALUE__KIND_LARGE_INTEGER:
        tp_json_string(json, "type", "int");
        tp_json_uint(json, "value", value->large_integer);
        return true;
    case TPAGENT__VALUE__KIND_REAL:
        write_real(json, value->real);
        return true;
    case TPAGENT__VALUE__KIND_TEXT:
        write_text(json, value->text);
        return true;
    case TPAGENT__VALUE__KIND_TENSOR:
        if (value->tensor->n_shape != value->tensor->n_stride)
            return false;
        tp_json_tensor_members(json, value->tensor);
        return true;
    case TPAGENT__VALUE__KIND_INTEGERS:
        write_tuple(json, value->integers);
        return true;
    case TPAGENT__VALUE__KIND_JSON:
        return write_described(json, value->json);
    default:
        return false;
    }
}

static void write_scopes(struct tp_json *json, const struct tp_scope *scope)
{
    if (!scope)
        return;
    write_scopes(json, scope->parent);
    const Tpagent__Scope *facts = scope->facts;
    TP_JSON_OBJECT(json, NULL) {
        tp_json_fields(json, &facts->base, TP_WORDS("kind", "name", "phase"));
        if (facts->class_name[0])
            tp_json_string(json, "class", facts->class_name);
        if (scope->module)
            tp_json_string(json, "module", scope->module->facts->name);
        if (scope->inputs)
            TP_JSON_ARRAY(json, "inputs")
                TP_EACH_OF(value, scope->inputs->facts, values)
                    TP_JSON_OBJECT(json, NULL)
                        write_value(json, value);
        if (scope->forward)
            tp_json_string(json, "forward", scope->forward->facts->name);
        if (scope->forward_stack)
            tp_json_stack(json, "forward_stack", scope->forward_stack);
        if (facts->fusion) {
            tp_json_fields(json, &facts->fusion->base, TP_WORDS("modules"));
            TP_JSON_ARRAY(json, "stacks")
                for (size_t i = 0; i < scope->fused_stack_count; i++)
                    tp_json_stack(json, NULL, scope->fused_stacks[i]);
        }
    }
}

void tp_json_scopes(struct tp_json *json, const char *key, const struct tp_scope *scope)
{
    if (!scope)
        return;
    TP_JSON_ARRAY(json, key)
        write_scopes(json, scope);
}

void tp_json_named_arguments(struct tp_json *json, const char *key, const struct tp_kernel *kernel,
                             const struct tp_arguments *arguments)
{
    const Tpagent__TritonFacts *triton = tp_triton_facts(kernel);
    TP_JSON_OBJECT(json, key)
        for (size_t i = 0; i < triton->n_parameters; i++)
            TP_JSON_OBJECT(json, triton->parameters[i]) {
                if (!write_value(json, arguments->facts->values[i])) {
                    tp_json_string(json, "type", "unknown");
                    tp_json_string(json, "repr", "<the trace holds no valid value>");
                }
            }
}
