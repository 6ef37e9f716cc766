#include "agent/context/triton/arguments.h"

#include "agent/context/triton/bridge.h"
#include "agent/context/triton/tensors.h"
#include "agent/core/channel/values.h"
#include "agent/core/log.h"
#include "agent/core/settings.h"

enum {
    // In a step: the value is the one that the first launch had.
    CONSTANT = -1,
    NOT_IN_TUPLE = -1,
    NO_DRIVER_PARAMETER = -1,
    MAX_SEQUENCE_LENGTH = 255,
};

// read_arguments returns this, then its steps, then the arguments as they go into the record.
struct reply {
    uint32_t step_count;
    // The frame that holds the values, counted from the innermost.
    uint32_t depth;
    uint32_t tuple_length;
    uint32_t has_plan;
    uint64_t tensor_types[2];
};

struct step {
    int32_t local;
    int32_t element;
    // The parameter that must equal a tensor's pointer.
    int32_t driver_parameter;
    // Of the value in the first launch's arguments.
    uint32_t size;
    // _cdata, if that value was a plain tensor.
    uint64_t tensor_impl;
};

struct planned_step {
    struct step step;
    const uint8_t *first_value;
    struct tp_tensor_kind tensor_kind;
    // The bytes of first_value that hold the tag and the tensor's kind.
    uint32_t tensor_kind_size;
};

// Followed by the first launch's arguments.
struct plan {
    struct tp_cached cached;
    struct reply reply;
    uint64_t innermost_code;
    uint64_t holder_code;
    size_t impl_offset;
    struct planned_step steps[];
};

struct output {
    uint8_t *at;
    const uint8_t *end;
};

static _Atomic uint64_t verified;

static inline bool put(struct output *out, const void *data, size_t size)
{
    if (size > (size_t)(out->end - out->at))
        return false;
    memcpy(out->at, data, size);
    out->at += size;
    return true;
}

static inline bool put_byte(struct output *out, size_t byte)
{
    return put(out, &(uint8_t){(uint8_t)byte}, 1);
}

static bool put_words(struct output *out, const int64_t *words, int64_t count)
{
    bool fits = true;
    for (int64_t i = 0; i < count; i++)
        fits &= put(out, &words[i], sizeof *words);
    return fits;
}

static bool put_integer(struct output *out, const PyObject *value)
{
    int overflow;
    if (tp_py_type(value) != tp_py.PyLong_Type)
        return false;
    int64_t integer = tp_py.PyLong_AsLongLongAndOverflow(value, &overflow);
    return !overflow && put(out, &integer, sizeof integer);
}

static bool put_integers(struct output *out, const PyObject *tuple)
{
    size_t length = tp_py_length(tuple);
    bool done = length <= MAX_SEQUENCE_LENGTH && put_byte(out, TP_VALUE_INTEGERS) && put_byte(out, length);
    for (size_t i = 0; done && i < length; i++)
        done = put_integer(out, tp_py_tuple_item(tuple, i));
    return done;
}

static bool put_tensor(struct output *out, const struct plan *plan, const struct planned_step *planned,
                       const PyObject *value, const void *driver_value)
{
    struct tp_tensor tensor;
    return planned->tensor_kind_size && driver_value && tp_tensor_read(value, plan->impl_offset, &tensor) &&
           memcmp(&tensor.kind, &planned->tensor_kind, sizeof tensor.kind) == 0 &&
           memcmp((const void *)&tensor.data, driver_value, sizeof tensor.data) == 0 &&
           tensor.dimensions <= MAX_SEQUENCE_LENGTH &&
           put(out, planned->first_value, planned->tensor_kind_size) &&
           put_byte(out, (size_t)tensor.dimensions) &&
           put(out, (const void *)&tensor.data, sizeof tensor.data) &&
           put_words(out, &tensor.storage_offset, 1) && put_words(out, tensor.shape, tensor.dimensions) &&
           put_words(out, tensor.strides, tensor.dimensions);
}

// Only exact types: a subclass could run Python code, or be written differently.
static bool put_plain_value(struct output *out, const PyObject *value)
{
    const PyObject *type = tp_py_type(value);
    if (type == tp_py.PyLong_Type)
        return put_byte(out, TP_VALUE_INTEGER) && put_integer(out, value);
    if (type == tp_py.PyFloat_Type)
        return put_byte(out, TP_VALUE_REAL) &&
               put(out, &(double){tp_py.PyFloat_AsDouble(value)}, sizeof(double));
    if (type == tp_py.PyBool_Type)
        return put_byte(out, TP_VALUE_BOOLEAN) && put_byte(out, value == tp_py._Py_TrueStruct);
    if (value == tp_py._Py_NoneStruct)
        return put_byte(out, TP_VALUE_NONE);
    return type == tp_py.PyTuple_Type && put_integers(out, value);
}

static const tp_py_frame *holder_frame(const tp_py_frame *frame, uint32_t depth)
{
    for (; frame && depth > 0; depth--)
        frame = tp_python_caller(frame);
    return frame;
}

static const PyObject *value_of(const struct plan *plan, const struct step *step, const tp_py_frame *holder)
{
    const PyObject *local = tp_python_local(holder, (size_t)step->local);
    if (!local || step->element == NOT_IN_TUPLE)
        return local;
    bool same_length =
        tp_py_type(local) == tp_py.PyTuple_Type && tp_py_length(local) == plan->reply.tuple_length;
    return same_length ? tp_py_tuple_item(local, (size_t)step->element) : NULL;
}

static bool is_plain_tensor(const struct plan *plan, const PyObject *value)
{
    uintptr_t type = (uintptr_t)tp_py_type(value);
    return type == plan->reply.tensor_types[0] || type == plan->reply.tensor_types[1];
}

// The fast path. Returns 0 where the plan does not hold.
static size_t follow(const struct plan *plan, const struct tp_known_kernel *kernel,
                     struct tp_parameter_source source, const tp_py_frame *innermost, uint8_t *arguments)
{
    const tp_py_frame *holder = holder_frame(innermost, plan->reply.depth);
    if (!holder || tp_python_code_identity(innermost) != plan->innermost_code ||
        (holder != innermost && tp_python_code_identity(holder) != plan->holder_code))
        return 0;
    struct output out = {arguments, arguments + TP_MAX_ARGUMENT_BYTES};
    bool done = put_byte(&out, TP_ARGUMENTS_VALUES);
    for (uint32_t i = 0; done && i < plan->reply.step_count; i++) {
        const struct planned_step *planned = &plan->steps[i];
        const struct step *step = &planned->step;
        const PyObject *value = step->local == CONSTANT ? NULL : value_of(plan, step, holder);
        if (!value)
            done = step->local == CONSTANT && put(&out, planned->first_value, step->size);
        else if (!is_plain_tensor(plan, value))
            done = put_plain_value(&out, value);
        else
            done = step->driver_parameter != NO_DRIVER_PARAMETER &&
                   put_tensor(&out, plan, planned, value,
                              tp_parameter_value(kernel, source, (uint32_t)step->driver_parameter));
    }
    return done ? (size_t)(out.at - arguments) : 0;
}

static void plan_tensor(struct plan *plan, struct planned_step *planned, const tp_py_frame *holder)
{
    const PyObject *value = value_of(plan, &planned->step, holder);
    struct tp_tensor tensor;
    if (!value || !is_plain_tensor(plan, value))
        return;
    size_t offset = tp_tensor_find_impl(value, planned->step.tensor_impl);
    if (!offset || !tp_tensor_read(value, offset, &tensor))
        return;
    plan->impl_offset = offset;
    planned->tensor_kind = tensor.kind;
    const char *dtype = (const char *)planned->first_value + 1;
    const char *device = dtype + strlen(dtype) + 1;
    planned->tensor_kind_size = (uint32_t)(device + strlen(device) + 2 - (const char *)planned->first_value);
}

static struct plan *make_plan(struct tp_cache *cache, const struct reply *reply, const uint8_t *arguments,
                              size_t size, const tp_py_frame *innermost)
{
    const tp_py_frame *holder = holder_frame(innermost, reply->depth);
    struct plan *plan =
        holder ? tp_cached_new(cache, sizeof *plan + reply->step_count * sizeof *plan->steps + size) : NULL;
    if (!plan)
        return NULL;
    plan->reply = *reply;
    plan->innermost_code = tp_python_code_identity(innermost);
    plan->holder_code = tp_python_code_identity(holder);
    const uint8_t *value = (const uint8_t *)memcpy(plan->steps + reply->step_count, arguments, size) + 1;
    for (uint32_t i = 0; i < reply->step_count; i++) {
        struct planned_step *planned = &plan->steps[i];
        planned->step = ((const struct step *)(reply + 1))[i];
        planned->first_value = value;
        value += planned->step.size;
        if (planned->step.tensor_impl)
            plan_tensor(plan, planned, holder);
    }
    return plan;
}

// Each of the driver's parameters as a 64-bit word, for the script to check pointers against.
static void list_driver_parameters(const struct tp_known_kernel *kernel, struct tp_parameter_source source,
                                   struct tp_bytes *words)
{
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        uint64_t word = 0;
        const void *value = tp_parameter_value(kernel, source, i);
        if (value)
            memcpy(&word, value, tp_min(kernel->parameters[i].size, sizeof word));
        tp_bytes_append(words, &word, sizeof word);
    }
}

static bool is_same(const uint8_t *left, size_t left_size, const uint8_t *right, size_t right_size)
{
    return left_size == right_size && memcmp(left, right, left_size) == 0;
}

// The slow path. fast_size is that of what the fast path left in out, under TPAGENT_VERIFY.
__attribute__((noinline)) static size_t ask_python(struct tp_known_kernel *kernel,
                                                   struct tp_parameter_source source,
                                                   const tp_py_frame *innermost, uint8_t *out,
                                                   size_t fast_size)
{
    if (!tp_triton_is_launcher(innermost))
        return tp_write_arguments_note("the kernel was not launched by a known Triton or Inductor launcher",
                                       out);
    if (!kernel->has_layout)
        return tp_write_arguments_note("the driver is too old to check the arguments against (CUDA 12.4)",
                                       out);
    struct tp_bytes words = {0};
    struct tp_bytes result = {0};
    list_driver_parameters(kernel, source, &words);
    size_t size;
    if (words.failed ||
        !tp_triton_read_arguments(tp_kernel_signature(kernel), kernel->signature_size, &words, &result)) {
        size = tp_write_arguments_note("Python could not read the arguments", out);
        goto done;
    }
    const struct reply *reply = (const struct reply *)result.data;
    const uint8_t *arguments = (const uint8_t *)(reply + 1) + reply->step_count * sizeof(struct step);
    size = (size_t)(result.data + result.size - arguments);
    if (size > TP_MAX_ARGUMENT_BYTES) {
        size = tp_write_arguments_note("the arguments take more than 6 kB to describe", out);
        goto done;
    }
    if (fast_size) {
        tp_add_relaxed(&verified, 1);
        if (!is_same(out, fast_size, arguments, size))
            tp_warn_once("the fast path differs from the slow one for a Triton kernel's arguments");
    } else if (reply->has_plan) {
        // A plan is only kept if it gives, for this launch, exactly what Python gave.
        struct plan *plan = make_plan(kernel->cached.cache, reply, arguments, size, innermost);
        if (plan && is_same(out, follow(plan, kernel, source, innermost, out), arguments, size)) {
            tp_cached_free_chain(kernel->cached.next);
            kernel->cached.next = &plan->cached;
        } else if (plan) {
            tp_cached_free_chain(&plan->cached);
        }
    }
    memcpy(out, arguments, size);
done:
    tp_bytes_free(&words);
    tp_bytes_free(&result);
    return size;
}

size_t tp_write_triton_arguments(struct tp_known_kernel *kernel, struct tp_parameter_source source,
                                 const tp_py_frame *innermost, uint8_t *out)
{
    const struct plan *plan = (const struct plan *)kernel->cached.next;
    size_t size = plan && innermost ? follow(plan, kernel, source, innermost, out) : 0;
    if (size && !tp_settings.verify)
        return size;
    size = ask_python(kernel, source, innermost, out, size);
    if (out[0] == TP_ARGUMENTS_NOTE)
        tp_triton_warn_of_missing_fact("a Triton launch", (const char *)out + 1);
    return size;
}

uint64_t tp_triton_arguments_verified(void)
{
    return tp_load_relaxed(&verified);
}
