#include "agent/context/steps/function.h"

#include "agent/context/python/objects.h"
#include "agent/context/steps/blocks.h"
#include "agent/context/steps/marks.h"
#include "agent/core/log.h"
#include "agent/core/progress.h"
#include "agent/core/settings.h"

enum progress {
    NO_MODULE,
    NO_FUNCTION,
    UNSUITABLE,
    NO_CALL,
    CALLED,
};

static const char *const explanations[] = {
    [NO_MODULE] = "Python has imported no such module",
    [NO_FUNCTION] = "its module has no such function",
    [UNSUITABLE] =
        "it is a generator, a class or a built-in. Name a function that does one step's work, or use "
        "tpagent.step()",
    [NO_CALL] = "the function has not been called, except perhaps from code that torch.compile has compiled",
};

static struct {
    _Atomic enum progress progress;
    // For a method that other classes share: the one whose objects count. Under the GIL.
    PyObject *receiver;
} function;

TP_THREAD_PART(is_in_call, bool, NULL)

static void reach(enum progress progress)
{
    if (tp_load_relaxed(&function.progress) < progress)
        tp_store_relaxed(&function.progress, progress);
}

static bool is_yet_to_run(const PyObject *result)
{
    const PyObject *type = result ? tp_py_type(result) : NULL;
    return type == tp_py.PyGen_Type || type == tp_py.PyCoro_Type || type == tp_py.PyAsyncGen_Type;
}

static PyObject *mark_call(const struct tp_py_call *call, const void *is_shared)
{
    struct tp_thread *thread = tp_marking_thread();
    if (!thread || *is_in_call(thread) ||
        (is_shared && !tp_py_is_instance(tp_py_argument(call, 0, "self"), function.receiver)))
        return tp_py_proceed(call);
    struct tp_step_record mark = {
        .kind = TP_MARK_KIND(CALL), .key = TP_MARKER(FUNCTION), .start_ns = tp_now()};
    tp_store_relaxed(&function.progress, CALLED);
    *is_in_call(thread) = true;
    PyObject *result = tp_py_proceed(call);
    *is_in_call(thread) = false;
    mark.end_ns = tp_now();
    if (is_yet_to_run(result))
        tp_store_relaxed(&function.progress, UNSUITABLE);
    // The call may have forked.
    else if (tp_marking_thread())
        tp_mark_step(thread, mark);
    return result;
}

static PyObject *enclose_coroutine(const struct tp_py_call *call, const void *unused)
{
    (void)unused;
    reach(CALLED);
    return tp_make_step_block(call, (void *)TP_MARKER(FUNCTION));
}

// receiver is the class of the method's first argument, or NULL.
static void hook(PyObject *callable, PyObject *receiver)
{
    if (receiver) {
        TP_PY_OWNED PyObject *earlier = function.receiver;
        tp_py.Py_IncRef(function.receiver = receiver);
    }
    bool is_hooked = tp_py_is_coroutine_function(callable)
                         ? tp_py_hook_coroutine(callable, enclose_coroutine, NULL)
                         : tp_py_hook(callable, mark_call, receiver);
    // One that has proved unsuitable stays so.
    if (tp_load_relaxed(&function.progress) < UNSUITABLE)
        reach(is_hooked ? NO_CALL : UNSUITABLE);
}

// Whether the function's first parameter is self. That of a decorator's wrapper cannot be told.
static bool takes_self(PyObject *callable)
{
    TP_PY_OWNED PyObject *code = TP_PY_FIELD(callable, "__code__");
    TP_PY_OWNED PyObject *names = TP_PY_FIELD(code, "co_varnames");
    return tp_py_is_instance(names, tp_py.PyTuple_Type) && tp_py_length(names) &&
           tp_py.PyUnicode_CompareWithASCIIString(tp_py_tuple_item(names, 0), "self") == 0;
}

void tp_step_function_hook(PyObject *callable, PyObject *holder)
{
    PyObject *type = (PyObject *)tp_py_type(callable);
    if (type == tp_py.PyMethod_Type) {
        TP_PY_OWNED PyObject *unbound = TP_PY_FIELD(callable, "__func__");
        TP_PY_OWNED PyObject *self = TP_PY_FIELD(callable, "__self__");
        if (unbound && self)
            hook(unbound, tp_py_is_instance(self, tp_py.PyType_Type) ? NULL : (PyObject *)tp_py_type(self));
        return;
    }
    // It has no pointer of its own to hook, or drops it when it is first called.
    if (strcmp(tp_py_type_name(callable), "functools.partial") == 0) {
        TP_PY_OWNED PyObject *inner = TP_PY_FIELD(callable, "func");
        if (inner && tp_py_type(inner) != type)
            tp_step_function_hook(inner, NULL);
        return;
    }
    TP_PY_OWNED PyObject *method = TP_PY_FIELD(type, "__call__");
    if (method && tp_py_type(method) == tp_py.PyFunction_Type)
        hook(method, type);
    else if (method && !tp_py.PyErr_Occurred())
        hook(callable, tp_py_is_instance(holder, tp_py.PyType_Type) && takes_self(callable) ? holder : NULL);
}

void tp_step_function_note_module(void)
{
    reach(NO_FUNCTION);
}

void tp_step_function_warn_if_unseen(void)
{
    enum progress progress = tp_load_relaxed(&function.progress);
    if (tp_settings.step_is_function && progress != CALLED && !tp_has_marked_range() &&
        tp_load_relaxed(&tp_program_progress.launch_ns))
        tp_warn_once("TPAGENT_STEP=%.200s has marked no step: %s", tp_settings.step_glob,
                     explanations[progress]);
}
