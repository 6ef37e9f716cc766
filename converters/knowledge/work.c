#include "converters/knowledge/work.h"

#include <jansson.h>

#define ATEN "aten::"

enum {
    MAX_DIMENSIONS = 16,
    // Of aten::convolution, counted from its input. Its backward operator has them one place later.
    STRIDE = 3,
    PADDING = 4,
    DILATION = 5,
    TRANSPOSED = 6,
    GROUPS = 8,
    BACKWARD_OUTPUT_MASK = 10,
};

static const Tpagent__Value *value_at(const Tpagent__Arguments *inputs, size_t index,
                                      Tpagent__Value__KindCase kind)
{
    return index < inputs->n_values && inputs->values[index]->kind_case == kind ? inputs->values[index]
                                                                                : NULL;
}

// NULL unless it has at least that many dimensions.
static const Tpagent__Tensor *tensor_at(const Tpagent__Arguments *inputs, size_t index, size_t dimensions)
{
    const Tpagent__Value *value = value_at(inputs, index, TPAGENT__VALUE__KIND_TENSOR);
    return value && value->tensor->n_shape >= dimensions ? value->tensor : NULL;
}

static bool is_true(const Tpagent__Arguments *inputs, size_t index)
{
    const Tpagent__Value *value = value_at(inputs, index, TPAGENT__VALUE__KIND_BOOLEAN);
    return value && value->boolean;
}

// A list of one number stands for all axes. NAN if there is no such list.
static double list_item(const Tpagent__Arguments *inputs, size_t index, size_t axis)
{
    const Tpagent__Value *value = value_at(inputs, index, TPAGENT__VALUE__KIND_INTEGERS);
    size_t count = value ? value->integers->n_values : 0;
    return count == 1 || axis < count ? (double)value->integers->values[count == 1 ? 0 : axis] : NAN;
}

static double elements_of(const Tpagent__Tensor *tensor)
{
    double elements = 1;
    TP_EACH_OF(size, tensor, shape)
        elements *= (double)size;
    return elements;
}

// The size of the last axis for 1, of the one before it for 2.
static double size_from_end(const Tpagent__Tensor *tensor, size_t place)
{
    return (double)tensor->shape[tensor->n_shape - place];
}

// Elements that share their memory, as along a broadcast axis or in overlapping windows, are read once.
static double stored_bytes(const Tpagent__Tensor *tensor)
{
    double elements = 1, span = 1;
    for (size_t axis = 0; axis < TP_MIN(tensor->n_shape, tensor->n_stride); axis++) {
        elements *= tensor->stride[axis] || !tensor->shape[axis] ? (double)tensor->shape[axis] : 1;
        span += fmax((double)tensor->shape[axis] - 1, 0) * fabs((double)tensor->stride[axis]);
    }
    return tensor->element_size * fmin(elements, span);
}

struct formula {
    const char *name;
    struct tp_derived_work (*work)(const Tpagent__Arguments *inputs, const struct formula *formula);
    // Where the first operand stands, and for attention is_causal.
    size_t first;
    size_t causal;
};

static struct tp_derived_work product(const Tpagent__Arguments *inputs, const struct formula *formula)
{
    const Tpagent__Tensor *bias = formula->first ? tensor_at(inputs, 0, 1) : NULL;
    const Tpagent__Tensor *left = tensor_at(inputs, formula->first, 2);
    const Tpagent__Tensor *right = tensor_at(inputs, formula->first + 1, 1);
    bool is_vector = right && right->n_shape == 1;
    // Some operators can be told to contract other axes.
    if (!left || !right || size_from_end(left, 1) != size_from_end(right, is_vector ? 1 : 2))
        return (struct tp_derived_work){0};
    double terms = elements_of(left) * (is_vector ? 1 : size_from_end(right, 1));
    // Products of integers are int32. Those of 8-bit floats may be wider than is counted here.
    double result_size = tp_ends_with(left->dtype, "int8") ? sizeof(int32_t) : left->element_size;
    // An element of float4_e2m1fn_x2 holds two numbers.
    return (struct tp_derived_work){.flops = 2 * terms * (tp_ends_with(left->dtype, "_x2") ? 2 : 1),
                                    .bytes = stored_bytes(left) + stored_bytes(right) +
                                             (bias ? stored_bytes(bias) : 0) +
                                             result_size * terms / size_from_end(left, 1)};
}

// An operand of two dimensions is cut into groups at offsets that only the GPU knows, and what lies beyond
// the last is skipped.
static struct tp_derived_work grouped_product(const Tpagent__Arguments *inputs, const struct formula *formula)
{
    bool has_whole_groups = tensor_at(inputs, formula->first, 3) && tensor_at(inputs, formula->first + 1, 3);
    return has_whole_groups ? product(inputs, formula) : (struct tp_derived_work){0};
}

// The weight is applied once at each place of the output, or if transposed at each place of the input.
static struct tp_derived_work convolution(const Tpagent__Arguments *inputs, const struct formula *formula)
{
    const Tpagent__Tensor *input = tensor_at(inputs, formula->first, 3);
    const Tpagent__Tensor *weight = tensor_at(inputs, formula->first + 1, 3);
    if (!input || !weight || input->n_shape != weight->n_shape)
        return (struct tp_derived_work){0};
    bool transposed = is_true(inputs, formula->first + TRANSPOSED);
    double places = (double)input->shape[0];
    // Of the output's places, and of the input's share that a stride does not skip.
    double outputs = places, read = 1;
    for (size_t axis = 0; axis + 2 < input->n_shape; axis++) {
        double size = (double)input->shape[axis + 2], taps = (double)weight->shape[axis + 2];
        double reach = list_item(inputs, formula->first + DILATION, axis) * (taps - 1) + 1;
        double padding = 2 * list_item(inputs, formula->first + PADDING, axis);
        double stride = list_item(inputs, formula->first + STRIDE, axis);
        double output =
            transposed ? (size - 1) * stride + reach - padding : floor((size + padding - reach) / stride) + 1;
        places *= transposed ? size : output;
        outputs *= output;
        read *= transposed ? 1 : fmin(1, output * taps / size);
    }
    const Tpagent__Value *groups = value_at(inputs, formula->first + GROUPS, TPAGENT__VALUE__KIND_INTEGER);
    double channels = transposed ? (double)weight->shape[1] * (groups ? (double)groups->integer : 1)
                                 : (double)weight->shape[0];
    // The gradients of the input and of the weight each take as much as the forward pass.
    double passes = formula->first ? list_item(inputs, BACKWARD_OUTPUT_MASK, 0) +
                                         list_item(inputs, BACKWARD_OUTPUT_MASK, 1)
                                   : 1;
    return (struct tp_derived_work){.flops = 2 * passes * places * elements_of(weight),
                                    .bytes = passes * (read * stored_bytes(input) + stored_bytes(weight)) +
                                             outputs * channels * input->element_size};
}

static struct tp_derived_work attention(const Tpagent__Arguments *inputs, const struct formula *formula)
{
    const Tpagent__Tensor *query = tensor_at(inputs, formula->first, 3);
    const Tpagent__Tensor *key = tensor_at(inputs, formula->first + 1, 3);
    const Tpagent__Tensor *value = tensor_at(inputs, formula->first + 2, 3);
    if (!query || !key || !value)
        return (struct tp_derived_work){0};
    double queries = size_from_end(query, 2), keys = size_from_end(key, 2);
    double scores = 2 * elements_of(query) * keys;
    double mixing = scores / size_from_end(query, 1) * size_from_end(value, 1);
    // The backward pass computes the scores again, and then both gradients of both products.
    double flops = formula->first ? 3 * scores + 2 * mixing : scores + mixing;
    double pairs = queries * keys, keys_read = keys;
    if (is_true(inputs, formula->causal)) {
        // The mask's diagonal ends at the last key for flash attention, and otherwise begins at the first.
        bool ends_at_last = strstr(formula->name, "flash");
        double side = fmin(queries, keys);
        pairs = side * (side + 1) / 2 + side * ((ends_at_last ? keys : queries) - side);
        keys_read = ends_at_last ? keys : side;
    }
    double result = mixing / (2 * keys) * query->element_size;
    double bytes =
        stored_bytes(query) + (stored_bytes(key) + stored_bytes(value)) * keys_read / keys + result;
    // In the backward pass, each of the four tensors has a gradient.
    return (struct tp_derived_work){flops, flops * (1 - pairs / (queries * keys)),
                                    formula->first ? 2 * bytes : bytes};
}

static const struct formula formulas[] = {
    {"mm", product, 0, 0},
    {"bmm", product, 0, 0},
    {"mv", product, 0, 0},
    {"_scaled_mm", product, 0, 0},
    {"_scaled_mm_v2", product, 0, 0},
    {"_int_mm", product, 0, 0},
    {"_grouped_mm", grouped_product, 0, 0},
    {"_scaled_grouped_mm", grouped_product, 0, 0},
    {"_scaled_grouped_mm_v2", grouped_product, 0, 0},
    {"addmm", product, 1, 0},
    {"addmm_", product, 1, 0},
    {"addmv", product, 1, 0},
    {"addmv_", product, 1, 0},
    {"baddbmm", product, 1, 0},
    {"baddbmm_", product, 1, 0},
    {"_addmm_activation", product, 1, 0},
    {"convolution", convolution, 0, 0},
    {"_convolution", convolution, 0, 0},
    {"convolution_backward", convolution, 1, 0},
    {"_scaled_dot_product_flash_attention", attention, 0, 4},
    {"_scaled_dot_product_efficient_attention", attention, 0, 6},
    {"_scaled_dot_product_cudnn_attention", attention, 0, 6},
    {"_scaled_dot_product_flash_attention_backward", attention, 1, 11},
    {"_scaled_dot_product_efficient_attention_backward", attention, 1, 11},
    {"_scaled_dot_product_cudnn_attention_backward", attention, 1, 14},
};

// By how many leading inputs may be tensors that they read. The result has the widest of their types.
static const char *const pointwise[] = {
    " abs clamp clamp_max clamp_min cos elu erf exp gelu hardswish hardtanh leaky_relu log log1p mish neg "
    "reciprocal relu rsqrt sigmoid silu sin softplus sqrt tanh ",
    " add div gelu_backward hardswish_backward hardtanh_backward leaky_relu_backward masked_fill maximum "
    "minimum "
    "mul pow sigmoid_backward silu_backward sub tanh_backward threshold_backward ",
    " addcdiv addcmul lerp where ",
};

static double pointwise_bytes(const Tpagent__Arguments *inputs, size_t operands, bool in_place)
{
    double sizes[MAX_DIMENSIONS];
    size_t dimensions = 0;
    double read = 0;
    double element_size = 0;
    for (size_t i = 0; i < operands; i++) {
        // A tensor without dimensions acts as a number.
        const Tpagent__Tensor *tensor = tensor_at(inputs, i, 1);
        if (!tensor)
            continue;
        if (tensor->n_shape > MAX_DIMENSIONS)
            return 0;
        for (size_t place = 0; place < tensor->n_shape; place++)
            sizes[place] = fmax(place < dimensions ? sizes[place] : 0, size_from_end(tensor, place + 1));
        dimensions = TP_MAX(dimensions, tensor->n_shape);
        read += stored_bytes(tensor);
        element_size = in_place && i ? element_size : fmax(element_size, tensor->element_size);
    }
    double written = element_size;
    for (size_t place = 0; place < dimensions; place++)
        written *= sizes[place];
    return read + written;
}

static double moved_bytes(const char *name, const Tpagent__Arguments *inputs)
{
    const Tpagent__Tensor *target = tensor_at(inputs, 0, 1);
    const Tpagent__Tensor *source = tensor_at(inputs, 1, 0);
    if (strcmp(name, "copy_") == 0)
        return target && source ? stored_bytes(target) + stored_bytes(source) : 0;
    if (strcmp(name, "fill_") == 0)
        return target ? stored_bytes(target) : 0;
    if (strcmp(name, "cat") == 0)
        return inputs->n_values ? 2 * tp_tensor_list_of(inputs->values[0]).bytes : 0;
    bool in_place = tp_ends_with(name, "_");
    TP_FREED char *word = tp_sprintf(" %.*s ", (int)strlen(name) - in_place, name);
    for (size_t i = 0; i < TP_COUNT(pointwise); i++)
        if (strstr(pointwise[i], word))
            return pointwise_bytes(inputs, i + 1, in_place);
    return 0;
}

// A malformed trace can have any sizes.
static double plausible(double amount)
{
    return amount > 0 && amount < 0x1p70 ? amount : 0;
}

struct tp_derived_work tp_operator_work(const char *name, const Tpagent__Arguments *inputs)
{
    if (!tp_starts_with(name, ATEN))
        return (struct tp_derived_work){0};
    name += strlen(ATEN);
    TP_EACH_IN(formula, formulas, TP_COUNT(formulas)) {
        if (strcmp(name, formula->name) != 0)
            continue;
        struct tp_derived_work work = formula->work(inputs, formula);
        return plausible(work.flops) > 0
                   ? (struct tp_derived_work){work.flops, plausible(work.masked_flops), plausible(work.bytes)}
                   : (struct tp_derived_work){0};
    }
    return (struct tp_derived_work){.bytes = plausible(moved_bytes(name, inputs))};
}

// How Inductor's pointwise and reducing kernels are named, and how they name tensors and computed values.
#define GENERATED_KERNELS TP_WORDS("triton_poi_", "triton_red_", "triton_per_")
#define READ_AND_WRITTEN "in_out_ptr"
#define POINTER "_ptr"
#define COMPUTED_VALUE "tmp"

// Inductor writes an address as in "in_ptr1 + (x0 + 128*tmp4), mask". Only its code can be told to have none
// that depends on data.
static bool has_fixed_addresses(const Tpagent__TritonFacts *triton)
{
    if (!tp_contains_any(triton->name, GENERATED_KERNELS))
        return false;
    bool has_address = false;
    for (const char *at = triton->source; (at = strstr(at, POINTER));) {
        at += strlen(POINTER);
        at += strspn(at, "0123456789");
        if (!tp_starts_with(at, " + ("))
            continue;
        has_address = true;
        for (int depth = 0; *at && (*at != ')' || --depth); at++) {
            depth += *at == '(';
            if (tp_starts_with(at, COMPUTED_VALUE))
                return false;
        }
    }
    return has_address;
}

bool tp_may_hold_indices(const char *type)
{
    type += tp_starts_with(type, "torch.") ? strlen("torch.") : 0;
    return tp_starts_with_any(type, TP_WORDS("int32", "int64", "uint32", "uint64"));
}

double tp_triton_tensor_bytes(const Tpagent__TritonFacts *triton, const Tpagent__Arguments *arguments)
{
    double bytes = 0;
    bool may_have_indices = false;
    for (size_t i = 0; i < triton->n_parameters; i++) {
        const Tpagent__Tensor *tensor = tensor_at(arguments, i, 0);
        if (!tensor)
            continue;
        may_have_indices |= tp_may_hold_indices(tensor->dtype);
        bytes += stored_bytes(tensor) * (tp_starts_with(triton->parameters[i], READ_AND_WRITTEN) ? 2 : 1);
    }
    return may_have_indices && !has_fixed_addresses(triton) ? 0 : plausible(bytes);
}

struct tp_tensor_list tp_tensor_list_of(const Tpagent__Value *value)
{
    if (value->kind_case != TPAGENT__VALUE__KIND_JSON)
        return (struct tp_tensor_list){0};
    json_auto_t *list = json_loads(value->json, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    return (struct tp_tensor_list){json_number_value(json_object_get(list, "length")),
                                   json_number_value(json_object_get(list, "numel")),
                                   json_number_value(json_object_get(list, "bytes"))};
}
