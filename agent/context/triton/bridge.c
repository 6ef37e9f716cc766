#include "agent/context/triton/bridge.h"

#include "agent/core/channel/fields.h"
#include "agent/core/log.h"
#include "agent/core/settings.h"
#include "proto/hash.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    // A signal handler's exception interrupts our code without being its fault, so it gets another try.
    ATTEMPTS = 3,
    MAX_WARNINGS = 16,
};

extern const char tp_triton_script[];

struct known_function {
    const char *name;
    const char *file_suffix;
};

static const struct known_function loaders[] = {
    {"_init_handles", "triton/compiler/compiler.py"},
    {"load_kernel", "_inductor/runtime/static_triton_launcher.py"},
    {"load_kernel", "_inductor/runtime/static_cuda_launcher.py"},
};

static const struct known_function launchers[] = {
    {"__call__", "backends/nvidia/driver.py"},
    // With a TensorDescriptor among the arguments.
    {"inner", "backends/nvidia/driver.py"},
    {"inner", "triton/backends/driver.py"},
    {"run", "_inductor/runtime/static_triton_launcher.py"},
    {"run", "_inductor/runtime/static_cuda_launcher.py"},
    // Inductor's generated function, when it calls its fast launcher.
    {"launcher", "<string>"},
};

struct exception {
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
};

// The script's globals. Guarded by the GIL.
static PyObject *script;

static bool is_one_of(const tp_py_frame *frame, const struct known_function *functions, size_t count)
{
    for (size_t i = 0; frame && i < count; i++)
        if (tp_python_frame_is(frame, functions[i].name, functions[i].file_suffix))
            return true;
    return false;
}

bool tp_triton_is_launcher(const tp_py_frame *innermost)
{
    return is_one_of(innermost, launchers, TP_COUNT(launchers));
}

static bool load_script(void)
{
    PyObject *globals = tp_py_run_script(tp_triton_script);
    // Another thread may have got there first while the script ran.
    if (!script)
        script = globals;
    else
        tp_py.Py_DecRef(globals);
    return globals != NULL;
}

static bool call_script(const char *name, const struct tp_bytes *first, const struct tp_bytes *second,
                        struct tp_bytes *out)
{
    if (!script && !load_script())
        return false;
    PyObject *function = tp_py.PyDict_GetItemString(script, name);
    PyObject *a = tp_py.PyBytes_FromStringAndSize((const char *)first->data, (ssize_t)first->size);
    PyObject *b =
        a ? tp_py.PyBytes_FromStringAndSize((const char *)second->data, (ssize_t)second->size) : NULL;
    PyObject *result = function && b ? tp_py.PyObject_CallFunctionObjArgs(function, a, b, NULL) : NULL;
    char *data;
    ssize_t size;
    bool returned = result && tp_py.PyBytes_AsStringAndSize(result, &data, &size) == 0;
    if (returned)
        tp_bytes_append(out, data, (size_t)size);
    tp_py.Py_DecRef(result);
    tp_py.Py_DecRef(b);
    tp_py.Py_DecRef(a);
    return returned;
}

static int raise_in_program(void *argument)
{
    struct exception *exception = argument;
    tp_py.PyErr_Restore(exception->type, exception->value, exception->traceback);
    free(exception);
    return -1;
}

// Signal handlers run on the main thread, between any two instructions, ours too. What they raise, such as
// KeyboardInterrupt, is raised again at the program's next instruction.
static void pass_on(struct exception exception)
{
    struct exception *pending = gettid() == getpid() ? malloc(sizeof *pending) : NULL;
    if (pending) {
        *pending = exception;
        if (tp_py.Py_AddPendingCall(raise_in_program, pending) == 0)
            return;
        free(pending);
    }
    tp_py.PyThreadState_SetAsyncExc((unsigned long)pthread_self(), exception.type);
    tp_py.Py_DecRef(exception.type);
    tp_py.Py_DecRef(exception.value);
    tp_py.Py_DecRef(exception.traceback);
}

static bool run(const char *name, const struct tp_bytes *first, const struct tp_bytes *second,
                struct tp_bytes *out)
{
    int gil = tp_py.PyGILState_Ensure();
    const char *state = tp_py.PyGILState_GetThisThreadState();
    // A collection would run the program's finalisers, and debuggers and profilers should not see our frames.
    bool collecting = tp_py.PyGC_Disable();
    if (tp_py.PyThreadState_EnterTracing)
        tp_py.PyThreadState_EnterTracing(state);

    struct exception foreign[ATTEMPTS];
    unsigned foreign_count = 0;
    bool returned = false;
    while (!returned && foreign_count < ATTEMPTS && !tp_py.PyErr_Occurred()) {
        returned = call_script(name, first, second, out);
        if (!tp_python_clear_own_exception())
            break;
        struct exception *exception = &foreign[foreign_count++];
        tp_py.PyErr_Fetch(&exception->type, &exception->value, &exception->traceback);
    }
    for (unsigned i = 0; i < foreign_count; i++)
        pass_on(foreign[i]);

    if (tp_py.PyThreadState_EnterTracing)
        tp_py.PyThreadState_LeaveTracing(state);
    if (collecting)
        tp_py.PyGC_Enable();
    tp_py.PyGILState_Release(gil);
    return returned && !out->failed;
}

void tp_triton_warn_of_missing_fact(const char *kernel, const char *note)
{
    static _Atomic uint64_t said[MAX_WARNINGS];
    // What follows the parenthesis differs from kernel to kernel.
    uint64_t fact = XXH3_64bits(note, strcspn(note, "(")) | 1;
    for (size_t i = 0; i < MAX_WARNINGS; i++) {
        uint64_t earlier = 0;
        if (atomic_compare_exchange_strong(&said[i], &earlier, fact))
            tp_log(TP_LOG_WARN, "a fact about %.200s is missing: %.300s", kernel, note);
        if (!earlier || earlier == fact)
            return;
    }
}

static void warn_of_notes(uint8_t *at, const uint8_t *end)
{
    const char *kernel = "";
    for (struct tp_field field; tp_field_next(&at, end, &field);) {
        if (field.tag == TP_FIELD_NAME)
            kernel = field.data;
        if (field.tag == TP_FIELD_NOTE || field.tag == TP_FIELD_FILE_NOTE)
            tp_triton_warn_of_missing_fact(kernel, field.data);
    }
}

bool tp_triton_describe_module(struct tp_thread *thread, const char *path, struct tp_bytes *fields)
{
    if (!tp_collects(TP_COLLECT_IR) && !tp_collects(TP_COLLECT_ARGS))
        return false;
    const tp_py_frame *frame = tp_python_frames_begin(thread);
    bool is_loader = is_one_of(frame, loaders, TP_COUNT(loaders));
    bool may_be_new_loader = frame && (tp_python_frame_is_under(frame, "triton/compiler/") ||
                                       tp_python_frame_is_under(frame, "_inductor/runtime/static_"));
    tp_python_frames_end(thread);
    if (!is_loader && !may_be_new_loader)
        return false;
    size_t size_before = fields->size;
    struct tp_bytes cubin_path = {.data = (uint8_t *)path, .size = path ? strlen(path) : 0};
    struct tp_bytes wants_ir = {.data = (uint8_t *)"1", .size = tp_collects(TP_COLLECT_IR)};
    if (!is_loader || !run("describe_module", &cubin_path, &wants_ir, fields) ||
        fields->size == size_before) {
        tp_warn_once("cannot read a Triton kernel's facts from this version of Triton or PyTorch");
        return false;
    }
    warn_of_notes(fields->data + size_before, fields->data + fields->size);
    return true;
}

bool tp_triton_describe_launched(struct tp_thread *thread, const void *function, bool wants_all,
                                 struct tp_bytes *fields)
{
    if (!tp_collects(TP_COLLECT_IR) && !tp_collects(TP_COLLECT_ARGS))
        return false;
    bool is_launcher = tp_triton_is_launcher(tp_python_frames_begin(thread));
    tp_python_frames_end(thread);
    size_t size_before = fields->size;
    struct tp_bytes handle = {.data = (uint8_t *)&function, .size = sizeof function};
    struct tp_bytes wants_ir = {.data = (uint8_t *)"1", .size = tp_collects(TP_COLLECT_IR)};
    if (!is_launcher)
        return false;
    if (!run(wants_all ? "describe_launched" : "identify_launched", &handle, &wants_ir, fields) ||
        fields->size == size_before) {
        tp_warn_once("cannot find the facts of a Triton kernel that was loaded while CUPTI was detached");
        return false;
    }
    warn_of_notes(fields->data + size_before, fields->data + fields->size);
    return true;
}

bool tp_triton_read_arguments(const void *signature, size_t signature_size, const struct tp_bytes *parameters,
                              struct tp_bytes *result)
{
    return run("read_arguments", &(struct tp_bytes){.data = (uint8_t *)signature, .size = signature_size},
               parameters, result);
}

bool tp_triton_describe_generated(const PyObject *code, struct tp_bytes *description)
{
    uintptr_t address = (uintptr_t)code;
    return run("describe_generated", &(struct tp_bytes){.data = (uint8_t *)&address, .size = sizeof address},
               &(struct tp_bytes){0}, description);
}

bool tp_triton_list_inputs(const void *signature, size_t signature_size, struct tp_bytes *tensors)
{
    return run("list_inputs", &(struct tp_bytes){.data = (uint8_t *)signature, .size = signature_size},
               &(struct tp_bytes){0}, tensors);
}

bool tp_triton_find_autotuner(struct tp_bytes *layout)
{
    return run("find_autotuner", &(struct tp_bytes){0}, &(struct tp_bytes){0}, layout);
}

bool tp_triton_describe_choice(struct tp_bytes *json)
{
    return run("describe_choice", &(struct tp_bytes){0}, &(struct tp_bytes){0}, json);
}
