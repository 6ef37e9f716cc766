#include "agent/context/python/hooks.h"

#include "agent/context/python/objects.h"
#include "agent/core/log.h"

enum {
    // A notebook makes a new function each time that a cell is run.
    MAX_HOOKS = 256,
    // Offsets in a type object, and flags, that all supported versions share.
    TYPE_VECTORCALL_OFFSET = 56,
    TYPE_FLAGS = 168,
    HAS_VECTORCALL = 1 << 11,
    CO_COROUTINE = 0x80,
    CO_ANY_GENERATOR = 0x20 | 0x200,
};

#define ARGUMENTS_OFFSET_FLAG ((size_t)1 << 63)

extern const char tp_relay_script[];

struct hook {
    // Only compared, so that the program can free it. A later one at its address takes over the entry.
    const PyObject *callable;
    tp_py_vectorcall *original;
    tp_py_handler *handler;
    const void *context;
};

struct relay {
    PyObject *code;
    bool is_hidden;
};

static struct {
    struct hook hooks[MAX_HOOKS];
    struct relay relays[MAX_HOOKS];
    size_t hook_count, relay_count;
} table;

PyObject *tp_py_proceed(const struct tp_py_call *call)
{
    return call->original(call->callable, call->arguments, call->count_and_flag, call->keywords);
}

PyObject *tp_py_argument(const struct tp_py_call *call, size_t position, const char *name)
{
    size_t count = call->count_and_flag & ~ARGUMENTS_OFFSET_FLAG;
    if (position < count)
        return call->arguments[position];
    for (size_t i = 0; call->keywords && i < tp_py_length(call->keywords); i++)
        if (tp_py.PyUnicode_CompareWithASCIIString(tp_py_tuple_item(call->keywords, i), name) == 0)
            return call->arguments[count + i];
    return NULL;
}

// The first free entry if it has none.
static struct hook *hook_of(const PyObject *callable)
{
    struct hook *hook = table.hooks;
    while (hook < table.hooks + table.hook_count && hook->callable != callable)
        hook++;
    return hook;
}

static PyObject *dispatch(PyObject *callable, PyObject *const *arguments, size_t count_and_flag,
                          PyObject *keywords)
{
    const struct hook *hook = hook_of(callable);
    return hook->handler(&(struct tp_py_call){callable, arguments, count_and_flag, keywords, hook->original},
                         hook->context);
}

static tp_py_vectorcall **vectorcall_of(PyObject *callable)
{
    const PyObject *type = tp_py_type(callable);
    // The interpreter has shorter ways to call these two.
    if (!(tp_py_u32_at(type, TYPE_FLAGS) & HAS_VECTORCALL) ||
        tp_py_is_instance(callable, tp_py.PyCFunction_Type) || tp_py_is_instance(callable, tp_py.PyType_Type))
        return NULL;
    return (tp_py_vectorcall **)((char *)callable + tp_py_u32_at(type, TYPE_VECTORCALL_OFFSET));
}

static bool has_room(void)
{
    if (table.hook_count == MAX_HOOKS || table.relay_count == MAX_HOOKS)
        tp_warn_once(
            "the function that marks steps has been defined too often: its new calls are not marked");
    return table.hook_count < MAX_HOOKS && table.relay_count < MAX_HOOKS;
}

bool tp_py_hook_indirect_calls(PyObject *callable, tp_py_handler *handler, const void *context)
{
    tp_py_vectorcall **vectorcall = vectorcall_of(callable);
    if (!vectorcall || !*vectorcall)
        return false;
    if (*vectorcall == dispatch)
        return true;
    if (!has_room())
        return false;
    struct hook *hook = hook_of(callable);
    table.hook_count += hook == table.hooks + table.hook_count;
    *hook = (struct hook){callable, *vectorcall, handler, context};
    // It also undoes the calls that the interpreter has specialised.
    if (tp_py.PyFunction_SetVectorcall && tp_py_type(callable) == tp_py.PyFunction_Type)
        tp_py.PyFunction_SetVectorcall(callable, dispatch);
    else
        *vectorcall = dispatch;
    return true;
}

static bool hook_through_relay(PyObject *function, tp_py_handler *handler, const void *context)
{
    TP_PY_OWNED PyObject *code = TP_PY_FIELD(function, "__code__");
    for (size_t i = 0; i < table.relay_count; i++)
        if (table.relays[i].code == code)
            return true;
    if (!code || !has_room())
        return false;
    TP_PY_OWNED PyObject *script = tp_py_run_script(tp_relay_script);
    TP_PY_OWNED PyObject *made =
        script ? tp_py.PyObject_CallFunctionObjArgs(tp_py.PyDict_GetItemString(script, "make_relay"),
                                                    function, NULL)
               : NULL;
    // What is left was raised by one of the program's signal handlers, and goes on to the program.
    tp_python_clear_own_exception();
    if (!tp_py_is_instance(made, tp_py.PyTuple_Type) ||
        !tp_py_hook_indirect_calls((PyObject *)tp_py_tuple_item(made, 1), handler, context))
        return false;
    PyObject *relay = (PyObject *)tp_py_tuple_item(made, 0);
    if (tp_py.PyObject_SetAttrString(function, "__code__", relay) != 0)
        return tp_py_unless_failed(NULL);
    tp_py.Py_IncRef(relay);
    table.relays[table.relay_count++] = (struct relay){relay, false};
    return true;
}

static bool has_code_flag(PyObject *callable, int flags)
{
    TP_PY_OWNED PyObject *code =
        tp_py_type(callable) == tp_py.PyFunction_Type ? TP_PY_FIELD(callable, "__code__") : NULL;
    TP_PY_OWNED PyObject *own = TP_PY_FIELD(code, "co_flags");
    return own && tp_py_count(own) & flags;
}

bool tp_py_is_coroutine_function(PyObject *callable)
{
    return has_code_flag(callable, CO_COROUTINE);
}

bool tp_py_hook(PyObject *callable, tp_py_handler *handler, const void *context)
{
    if (has_code_flag(callable, CO_COROUTINE | CO_ANY_GENERATOR))
        return false;
    if (tp_py.layout.minor == 11 && tp_py_type(callable) == tp_py.PyFunction_Type)
        return hook_through_relay(callable, handler, context);
    return tp_py_hook_indirect_calls(callable, handler, context);
}

bool tp_py_hook_coroutine(PyObject *function, tp_py_handler *handler, const void *context)
{
    return hook_through_relay(function, handler, context);
}

void tp_py_hide_relays_from_dynamo(void)
{
    PyObject *dynamo = table.relay_count ? tp_py_loaded_module(TP_PY_NAME("torch._dynamo.eval_frame")) : NULL;
    TP_PY_OWNED PyObject *skip_code = TP_PY_FIELD(dynamo, "skip_code");
    for (size_t i = 0; skip_code && i < table.relay_count && !tp_py.PyErr_Occurred(); i++) {
        if (!table.relays[i].is_hidden)
            tp_py.Py_DecRef(tp_py_unless_failed(
                tp_py.PyObject_CallFunctionObjArgs(skip_code, table.relays[i].code, NULL)));
        table.relays[i].is_hidden = true;
    }
}
