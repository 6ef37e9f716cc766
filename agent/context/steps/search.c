#include "agent/context/steps/search.h"

#include "agent/context/python/objects.h"
#include "agent/context/python/versions.h"
#include "agent/context/steps/batches.h"
#include "agent/context/steps/blocks.h"
#include "agent/context/steps/function.h"
#include "agent/context/steps/marks.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"
#include "agent/core/worker.h"

#include <unistd.h>

#define FIRST_SEARCH_PATIENCE (200 * TP_MILLISECOND)

// "package.module:Class.method", as a str and a list of them.
struct path {
    PyObject *module;
    PyObject *attributes;
};

static struct {
    atomic_bool has_started;
    atomic_bool is_due;
    // For a start away from the main thread.
    struct tp_worker worker;
    _Atomic enum {
        UNBORN,
        WANTS_GIL,
        DONE
    } worker_phase;

    // The rest is under the GIL.
    bool is_searching;
    bool is_set_up;
    struct path function, block, servers[TP_SERVER_FUNCTIONS];
    // Of the dicts that may get TPAGENT_STEP's function, or -1.
    int watcher;
} search = {.watcher = -1};

static struct path path_of(const char *name)
{
    const char *colon = strchr(name, ':');
    TP_PY_OWNED PyObject *rest = tp_py_unless_failed(tp_py.PyUnicode_InternFromString(colon + 1));
    return (struct path){tp_py_unless_failed(tp_py.PyUnicode_FromStringAndSize(name, colon - name)),
                         rest ? tp_py_unless_failed(tp_py.PyObject_CallMethod(rest, "split", "s", "."))
                              : NULL};
}

// A module's __getattr__ is not asked, as it may import.
static PyObject *member_of(PyObject *holder, PyObject *name)
{
    if (!tp_py_is_instance(holder, tp_py.PyModule_Type))
        return tp_py_attribute(holder, name);
    PyObject *member = name ? tp_py.PyDict_GetItem(tp_py.PyModule_GetDict(holder), name) : NULL;
    tp_py.Py_IncRef(member);
    return member;
}

// Returns a new reference, and another to the object that has it.
static PyObject *follow(PyObject *module, const struct path *path, PyObject **holder)
{
    size_t count;
    PyObject *const *names = tp_py_list_items(path->attributes, &count);
    PyObject *found = count ? module : NULL;
    tp_py.Py_IncRef(found);
    for (size_t i = 0; found && i < count; i++) {
        tp_py.Py_DecRef(*holder);
        *holder = found;
        found = member_of(*holder, names[i]);
    }
    return found;
}

static PyObject *find(const struct path *path)
{
    TP_PY_OWNED PyObject *holder = NULL;
    return follow(tp_py_loaded_module(path->module), path, &holder);
}

// The script may be called by the name under which it could be imported.
static bool script_is_named(PyObject *script, const char *name)
{
    TP_PY_OWNED PyObject *file = script ? member_of(script, TP_PY_NAME("__file__")) : NULL;
    const char *path = tp_py_utf8(file);
    if (!path || !name || !tp_ends_with(path, ".py") || strlen(path) < strlen(name) + strlen(".py"))
        return false;
    const char *tail = path + strlen(path) - strlen(".py") - strlen(name);
    for (size_t i = 0; name[i]; i++)
        if (tail[i] != (name[i] == '.' ? '/' : name[i]))
            return false;
    return tail == path || tail[-1] == '/';
}

static void search_module_for_function(PyObject *module)
{
    if (!module || tp_py.PyErr_Occurred())
        return;
    tp_step_function_note_module();
    if (search.watcher >= 0 && tp_py.PyDict_Watch(search.watcher, tp_py.PyModule_GetDict(module)) != 0)
        tp_py_unless_failed(NULL);
    TP_PY_OWNED PyObject *holder = NULL;
    TP_PY_OWNED PyObject *callable = follow(module, &search.function, &holder);
    if (callable)
        tp_step_function_hook(callable, holder);
}

// The user's function comes first, since a callable keeps its first hook.
static void search_modules(void)
{
    if (search.function.module) {
        search_module_for_function(tp_py_loaded_module(search.function.module));
        PyObject *script = tp_py_loaded_module(TP_PY_NAME("__main__"));
        if (script_is_named(script, tp_py_utf8(search.function.module)))
            search_module_for_function(script);
    }
    TP_PY_OWNED PyObject *block = find(&search.block);
    if (block)
        tp_py_hook_indirect_calls(block, tp_make_step_block, (void *)TP_MARKER(BLOCK));
    for (size_t i = 0; i < TP_SERVER_FUNCTIONS; i++) {
        TP_PY_OWNED PyObject *callable = find(&search.servers[i]);
        if (callable)
            tp_server_function_hook(callable, &tp_server_functions[i]);
    }
    tp_py_hide_relays_from_dynamo();
}

static int on_assignment(int event, PyObject *names, PyObject *name, PyObject *value)
{
    (void)event;
    (void)names;
    size_t count;
    PyObject *const *path = tp_py_list_items(search.function.attributes, &count);
    if (count && value && name && tp_py_type(name) == tp_py.PyUnicode_Type &&
        tp_py.PyUnicode_Compare(name, path[0]) == 0)
        tp_step_search_soon();
    return 0;
}

static tp_py_handler import_and_search;

static void set_up(void)
{
    search.is_set_up = true;
    search.block = path_of("tpagent._step:block");
    for (size_t i = 0; i < TP_SERVER_FUNCTIONS; i++)
        search.servers[i] = path_of(tp_server_functions[i].name);
    if (tp_settings.step_is_function)
        search.function = path_of(tp_settings.step_glob);
    if (tp_settings.step_is_function && tp_py.PyDict_AddWatcher &&
        (search.watcher = tp_py.PyDict_AddWatcher(on_assignment)) < 0)
        tp_py_unless_failed(NULL);
    TP_PY_OWNED PyObject *importer =
        TP_PY_FIELD(tp_py_loaded_module(TP_PY_NAME("_frozen_importlib")), "_find_and_load");
    if (importer)
        tp_py_hook_indirect_calls(importer, import_and_search, NULL);
}

// False if the program was interrupted meanwhile, and has that exception to come.
static bool search_now(void)
{
    // A search can run Python code, which may import, or let another thread run.
    if (search.is_searching || tp_mode_of(tp_mode_word()) == TP_MODE_OFF || tp_py.is_finalizing())
        return true;
    search.is_searching = true;
    if (!search.is_set_up)
        set_up();
    search_modules();
    tp_send_package_versions();
    search.is_searching = false;
    return !tp_py.PyErr_Occurred();
}

static PyObject *import_and_search(const struct tp_py_call *call, const void *unused)
{
    (void)unused;
    PyObject *module = tp_py_proceed(call);
    if (!module || search_now())
        return module;
    tp_py.Py_DecRef(module);
    return NULL;
}

// Python's main thread runs this with the GIL, between two instructions of the program.
static int search_on_main_thread(void *unused)
{
    (void)unused;
    atomic_store(&search.is_due, false);
    return search_now() ? 0 : -1;
}

static void ask_main_thread(void)
{
    if (tp_py.Py_IsInitialized() && !tp_py.is_finalizing() && !atomic_exchange(&search.is_due, true) &&
        tp_py.Py_AddPendingCall(search_on_main_thread, NULL) != 0)
        atomic_store(&search.is_due, false);
}

void tp_step_search_soon(void)
{
    if (tp_load_acquire(&search.has_started) && tp_settings.step_is_function)
        ask_main_thread();
}

static void *search_on_own_thread(void *unused)
{
    (void)unused;
    const char *state = tp_py.PyThreadState_New(tp_py.PyInterpreterState_Main());
    atomic_store(&search.worker_phase, WANTS_GIL);
    if (state) {
        tp_py.PyEval_RestoreThread(state);
        search_now();
        tp_py.PyThreadState_Clear(state);
        tp_py.PyThreadState_DeleteCurrent();
    }
    atomic_store(&search.worker_phase, DONE);
    return NULL;
}

// The main thread may be waiting for this one, and then runs no pending call. Nor may this one take the GIL:
// whoever holds it may be waiting for CUDA to start.
static void search_beside_main_thread(void)
{
    if (!tp_worker_start(&search.worker, "tpagent-search", search_on_own_thread))
        return;
    // Python must not end before the new thread has its state.
    unsigned awaited = tp_py.PyGILState_Check() ? WANTS_GIL : DONE;
    uint64_t deadline_ns = tp_now() + FIRST_SEARCH_PATIENCE;
    while (atomic_load(&search.worker_phase) < awaited && tp_now() < deadline_ns)
        tp_sleep(TP_MILLISECOND / 10);
}

void tp_step_search_start(void)
{
    // Pairs with tp_step_search_soon, which then sees Python's functions.
    tp_store_release(&search.has_started, true);
    ask_main_thread();
    if (gettid() != getpid() && tp_py.Py_IsInitialized() && !tp_py.is_finalizing())
        search_beside_main_thread();
}
