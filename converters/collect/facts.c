#include "converters/collect/facts.h"

#include "converters/knowledge/triton.h"
#include "converters/trace/blob.h"
#include "proto/hash.h"

#include <endian.h>
#include <jansson.h>

enum {
    MASK_BITS = 64,
    MAX_VALUE_BYTES = 200,
};

struct fact_list {
    struct tp_names *names;
    TP_ARRAY(struct tp_fact) facts;
    // The value of the next fact.
    struct tp_buffer value;
};

static void end_fact(struct fact_list *list, const char *name)
{
    // The digest keeps long values that begin alike apart.
    if (list->value.size > MAX_VALUE_BYTES) {
        uint32_t digest = (uint32_t)XXH3_64bits(list->value.data, list->value.size);
        list->value.size = MAX_VALUE_BYTES;
        tp_buffer_printf(&list->value, "... (%08x)", digest);
    }
    TP_PUSH(list->facts, (struct tp_fact){tp_names_text(list->names, name),
                                          tp_names_text(list->names, tp_buffer_string(&list->value))});
    list->value.size = 0;
}

static void add_text(struct fact_list *list, const char *name, const char *value)
{
    if (!value || !value[0])
        return;
    tp_buffer_text(&list->value, value);
    end_fact(list, name);
}

static void add_number(struct fact_list *list, const char *name, int64_t value)
{
    tp_buffer_int(&list->value, value);
    end_fact(list, name);
}

static void add_json(struct fact_list *list, const char *name, const json_t *value)
{
    if (!value)
        return;
    TP_FREED char *dumped = json_is_string(value)
                                ? NULL
                                : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
    add_text(list, name, json_is_null(value) ? "none" : dumped ? dumped : json_string_value(value));
}

static const struct tp_facts *finish(struct fact_list *list)
{
    const struct tp_facts *facts = tp_names_facts(list->names, list->facts.items, list->facts.count);
    free(list->facts.items);
    tp_buffer_release(&list->value);
    return facts;
}

// The caller frees it.
static char *digest_of(const char *text)
{
    return tp_sprintf("%08x", (uint32_t)XXH3_64bits(text, strlen(text)));
}

// From the parameters on: Inductor's decorators hold paths and size hints, and its names are numbered.
static char *source_digest(const char *source)
{
    const char *line = source + strspn(source, " \t\n");
    while (*line && !tp_starts_with(line, "def ")) {
        line += strcspn(line, "\n");
        line += strspn(line, " \t\n");
    }
    const char *parameters = strchr(line, '(');
    return digest_of(parameters ? parameters : source);
}

static const char *skip_parentheses(const char *text)
{
    int depth = 0;
    for (bool quoted = false; *text && *text != '\n'; text++) {
        quoted ^= *text == '"';
        depth += quoted ? 0 : (*text == '(') - (*text == ')');
        if (!depth && *text == ')')
            return text + 1;
    }
    return text;
}

static char *ir_digest(const char *ir)
{
    TP_SCOPED(tp_buffer) text = {0};
    while (*ir) {
        if (*ir == ' ' && tp_starts_with(ir, " loc("))
            ir = skip_parentheses(ir);
        else if (*ir == '#' && tp_starts_with(ir, "#loc"))
            ir += strcspn(ir, "\n");
        else if (*ir == '@')
            ir += strcspn(ir, "(\n");
        else if (isspace((unsigned char)*ir))
            ir++;
        else
            tp_buffer_char(&text, *ir++);
    }
    return digest_of(tp_buffer_string(&text));
}

static void add_ir(struct fact_list *list, const struct tp_process *process, const Tpagent__Module *module,
                   struct tp_map *digests)
{
    const Tpagent__File *file = tp_module_file(module, TP_TRITON_GPU_IR);
    if (!file)
        return;
    struct tp_map_entry *entry = tp_map_put_text(digests, file->blob);
    if (!entry->value) {
        TP_FREED char *ir = tp_blob_read(process, file, NULL);
        entry->value = ir ? ir_digest(ir) : tp_strdup("");
    }
    add_text(list, TP_FACT_IR, entry->value);
}

// Triton keys these objects by position, and older versions by name.
static const json_t *of_parameter(const json_t *object, const Tpagent__TritonFacts *triton, size_t index)
{
    char position[32];
    snprintf(position, sizeof position, "(%zu,)", index);
    const json_t *value = json_object_get(object, position);
    return value ? value : json_object_get(object, triton->parameters[index]);
}

static void add_specialisations(struct fact_list *list, const Tpagent__TritonFacts *triton)
{
    json_auto_t *source_facts = json_loads(triton->source_facts_json, 0, NULL);
    const json_t *constants = json_object_get(source_facts, TP_TRITON_CONSTANTS);
    for (size_t i = 0; constants && i < triton->n_parameters; i++) {
        TP_FREED char *name = tp_sprintf(TP_FACT_CONSTEXPR_PREFIX "%s", triton->parameters[i]);
        const json_t *value = of_parameter(constants, triton, i);
        size_t at = list->facts.count;
        add_json(list, name, value);
        if (at < list->facts.count)
            list->facts.items[at].value =
                tp_names_constant(list->names, list->facts.items[at].value, json_is_string(value));
    }
    const json_t *attributes = json_object_get(source_facts, TP_TRITON_ATTRIBUTES);
    for (size_t i = 0; attributes && i < triton->n_parameters; i++)
        if (json_array_size(of_parameter(attributes, triton, i)))
            tp_buffer_printf(&list->value, "%s%s", list->value.size ? "+" : "", triton->parameters[i]);
    if (list->value.size)
        end_fact(list, TP_FACT_ALIGNED);
    else if (attributes)
        add_text(list, TP_FACT_ALIGNED, "none");
}

static void add_triton_facts(struct fact_list *list, const Tpagent__TritonFacts *triton)
{
    json_auto_t *metadata = json_loads(triton->metadata_json, 0, NULL);
    for (const char *const *option = TP_TRITON_OPTIONS; *option; option++)
        add_json(list, *option, json_object_get(metadata, *option));
    add_specialisations(list, triton);
    TP_FREED char *digest = triton->source[0] ? source_digest(triton->source) : NULL;
    add_text(list, TP_FACT_SOURCE, digest);
    add_json(list, TP_FACT_TRITON, json_object_get(metadata, TP_TRITON_VERSION));
}

const struct tp_facts *tp_describe_build(struct tp_names *names, const struct tp_process *process,
                                         const struct tp_kernel *kernel, const Tpagent__Geometry *geometry,
                                         struct tp_map *ir_digests)
{
    struct fact_list list = {.names = names};
    const Tpagent__TritonFacts *triton = tp_triton_facts(kernel);
    if (triton)
        add_triton_facts(&list, triton);
    add_number(&list, TP_FACT_REGISTERS, geometry->registers);
    // CUPTI's own figure is 0 even for kernels that spill.
    if (geometry->local_bytes || (kernel && kernel->facts->local_bytes >= 0))
        add_number(&list, TP_FACT_SPILLS,
                   TP_MAX((int64_t)geometry->local_bytes, kernel ? kernel->facts->local_bytes : 0));
    add_number(&list, TP_FACT_STATIC_SHARED, geometry->static_shared_bytes);
    if (kernel && kernel->module) {
        add_ir(&list, process, kernel->module->facts, ir_digests);
        add_text(&list, TP_FACT_HASH, triton && triton->hash[0] ? triton->hash : kernel->module->facts->hash);
    }
    return finish(&list);
}

uint64_t tp_tensor_layout_hash(const Tpagent__Arguments *arguments)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < arguments->n_values; i++) {
        if (arguments->values[i]->kind_case != TPAGENT__VALUE__KIND_TENSOR)
            continue;
        const Tpagent__Tensor *tensor = arguments->values[i]->tensor;
        hash = tp_hash_text(hash + i, tensor->dtype);
        hash = XXH3_64bits_withSeed(tensor->shape, tensor->n_shape * sizeof *tensor->shape, hash);
        hash = XXH3_64bits_withSeed(tensor->stride, tensor->n_stride * sizeof *tensor->stride, hash);
    }
    return hash | 1;
}

static void add_dimensions(struct fact_list *list, const char *name, const uint32_t *sizes, size_t count)
{
    while (count > 1 && sizes[count - 1] == 1)
        count--;
    for (size_t i = 0; i < count; i++)
        tp_buffer_printf(&list->value, "%s%u", i ? "x" : "", sizes[i]);
    if (count)
        end_fact(list, name);
}

static void write_sizes(struct tp_buffer *out, const char *before, const int64_t *sizes, size_t count)
{
    tp_buffer_printf(out, "%s[", before);
    for (size_t i = 0; i < count; i++)
        tp_buffer_printf(out, "%s%" PRId64, i ? "," : "", sizes[i]);
    tp_buffer_char(out, ']');
}

static bool has_dense_strides(const Tpagent__Tensor *tensor)
{
    uint64_t expected = 1;
    for (size_t i = TP_MIN(tensor->n_shape, tensor->n_stride); i-- > 0;
         expected *= (uint64_t)tensor->shape[i])
        if (tensor->shape[i] > 1 && (uint64_t)tensor->stride[i] != expected)
            return false;
    return true;
}

void tp_write_tensor_text(struct tp_buffer *out, const Tpagent__Tensor *tensor)
{
    const char *dot = strrchr(tensor->dtype, '.');
    write_sizes(out, dot ? dot + 1 : tensor->dtype, tensor->shape, tensor->n_shape);
    if (!has_dense_strides(tensor))
        write_sizes(out, ":stride", tensor->stride, tensor->n_stride);
}

static char *parameter_name(const struct tp_kernel *kernel, size_t index)
{
    const Tpagent__TritonFacts *triton = tp_triton_facts(kernel);
    if (!triton || index >= triton->n_parameters)
        return tp_sprintf("#%zu", index);
    return tp_sprintf(tp_is_tensor_fact(triton->parameters[index]) ? "%s" : "%s (argument)",
                      triton->parameters[index]);
}

bool tp_is_tensor_fact(const char *name)
{
    return !tp_equals_any(name,
                          TP_WORDS(TP_FACT_GRID, TP_FACT_BLOCK, TP_FACT_CLUSTER, TP_FACT_DYNAMIC_SHARED));
}

const struct tp_facts *tp_describe_shape(struct tp_names *names, const struct tp_execution *execution)
{
    struct fact_list list = {.names = names};
    for (size_t i = 0; execution->arguments && i < execution->arguments->facts->n_values; i++) {
        const Tpagent__Value *value = execution->arguments->facts->values[i];
        if (value->kind_case != TPAGENT__VALUE__KIND_TENSOR)
            continue;
        tp_write_tensor_text(&list.value, value->tensor);
        TP_FREED char *name = parameter_name(execution->kernel, i);
        end_fact(&list, name);
    }
    const Tpagent__Geometry *geometry = execution->geometry->facts;
    add_dimensions(&list, TP_FACT_GRID, geometry->grid, geometry->n_grid);
    add_dimensions(&list, TP_FACT_BLOCK, geometry->block, geometry->n_block);
    add_dimensions(&list, TP_FACT_CLUSTER, geometry->cluster, geometry->n_cluster);
    if (geometry->dynamic_shared_bytes)
        add_number(&list, TP_FACT_DYNAMIC_SHARED, geometry->dynamic_shared_bytes);
    return finish(&list);
}

static bool are_equal_scalars(const Tpagent__Value *a, const Tpagent__Value *b)
{
    if (a->kind_case != b->kind_case)
        return false;
    if (a->kind_case == TPAGENT__VALUE__KIND_BOOLEAN)
        return a->boolean == b->boolean;
    // The two share a union, so reals compare by their bits, and a NaN equals itself.
    bool is_number =
        a->kind_case == TPAGENT__VALUE__KIND_INTEGER || a->kind_case == TPAGENT__VALUE__KIND_REAL;
    return is_number && a->integer == b->integer;
}

// The driver gives no types. Four bytes are a number, and so are eight that are too small for an address.
static bool raw_scalar_bits(const Tpagent__Parameter *parameter, const ProtobufCBinaryData *raw,
                            size_t offset, uint64_t *bits)
{
    if ((parameter->size != 4 && parameter->size != 8) || parameter->kept != parameter->size ||
        offset + parameter->size > raw->len)
        return false;
    *bits = 0;
    memcpy(bits, raw->data + offset, parameter->size);
    *bits = le64toh(*bits);
    return *bits <= UINT32_MAX;
}

uint64_t tp_equal_scalars(const struct tp_kernel *kernel, const Tpagent__Arguments *a,
                          const Tpagent__Arguments *b, uint64_t mask)
{
    uint64_t equal = 0;
    for (size_t i = 0; i < TP_MIN(a->n_values, b->n_values) && i < MASK_BITS; i++)
        if ((mask >> i & 1) && are_equal_scalars(a->values[i], b->values[i]))
            equal |= UINT64_C(1) << i;
    for (size_t i = 0, offset = 0; !a->n_values && i < kernel->facts->n_parameters && i < MASK_BITS; i++) {
        const Tpagent__Parameter *parameter = kernel->facts->parameters[i];
        uint64_t x, y;
        if ((mask >> i & 1) && raw_scalar_bits(parameter, &a->raw, offset, &x) &&
            raw_scalar_bits(parameter, &b->raw, offset, &y) && x == y)
            equal |= UINT64_C(1) << i;
        offset += parameter->kept;
    }
    return equal;
}

static void write_scalar(struct tp_buffer *out, const Tpagent__Value *value)
{
    if (value->kind_case == TPAGENT__VALUE__KIND_REAL)
        tp_buffer_printf(out, "%.9g", value->real);
    else if (value->kind_case == TPAGENT__VALUE__KIND_BOOLEAN)
        tp_buffer_text(out, value->boolean ? "true" : "false");
    else
        tp_buffer_int(out, value->integer);
}

const struct tp_facts *tp_describe_scalars(struct tp_names *names, const struct tp_kernel *kernel,
                                           const Tpagent__Arguments *arguments, uint64_t mask,
                                           const struct tp_facts *build)
{
    struct fact_list list = {.names = names};
    for (size_t i = 0, offset = 0; i < MASK_BITS && mask >> i; i++) {
        const Tpagent__Parameter *parameter = arguments->n_values ? NULL : kernel->facts->parameters[i];
        TP_FREED char *name = parameter_name(parameter ? NULL : kernel, i);
        TP_FREED char *as_constexpr = tp_sprintf(TP_FACT_CONSTEXPR_PREFIX "%s", name);
        if ((mask >> i & 1) && !tp_facts_get(build, as_constexpr)) {
            uint64_t bits = 0;
            if (parameter && raw_scalar_bits(parameter, &arguments->raw, offset, &bits))
                tp_buffer_uint(&list.value, bits);
            else if (!parameter)
                write_scalar(&list.value, arguments->values[i]);
            end_fact(&list, name);
        }
        offset += parameter ? parameter->kept : 0;
    }
    return finish(&list);
}
