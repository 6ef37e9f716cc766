#include "agent/context/torch/recompiles.h"

#include "agent/context/python/objects.h"
#include "agent/core/program_settings.h"

#include <stdio.h>
#include <stdlib.h>

static atomic_bool is_due;
// The most times that a region was seen to be compiled again.
static atomic_ulong most_recompiles;

// A guard goes on with the values that it compares, which are the program's data.
static void send_guard(const char *guard)
{
    static const struct {
        const char *end;
        const char *ending;
    } cuts[] = {{". expected", ""},
                {" == ", " has another value"},
                {" != ", " has another value"},
                {", ", ", ...)"},
                {" #", ""},
                {"\n", ""}};
    guard += strspn(guard, "0123456789/: ");
    size_t length = strnlen(guard, 160);
    const char *ending = "";
    for (size_t i = 0; i < TP_COUNT(cuts); i++) {
        const char *end = memmem(guard, length, cuts[i].end, strlen(cuts[i].end));
        length = end ? (size_t)(end - guard) : length;
        ending = end ? cuts[i].ending : ending;
    }
    static char sent[200];
    char text[sizeof sent];
    snprintf(text, sizeof text, "%.*s%s", (int)length, guard, ending);
    if (strcmp(text, sent) != 0 && tp_send_setting(tp_now(), "torch.compile.failed_guard", text))
        memcpy(sent, text, sizeof sent);
}

// Dynamo keeps a list of failed guards for each function. The longest is that of the one which it compiles
// most.
static int read_failed_guards(void *unused)
{
    (void)unused;
    atomic_store(&is_due, false);
    PyObject *module = tp_py_loaded_module(TP_PY_NAME("torch._dynamo.utils"));
    PyObject *names = module ? tp_py.PyModule_GetDict(module) : NULL;
    PyObject *failures = names ? tp_py.PyDict_GetItemString(names, "guard_failures") : NULL;
    PyObject *function, *guards, *latest = NULL;
    size_t most = 0;
    for (ssize_t at = 0; failures && tp_py.PyDict_Next(failures, &at, &function, &guards);) {
        size_t count = 0;
        PyObject *const *items = tp_py_list_items(guards, &count);
        latest = count > most ? items[count - 1] : latest;
        most = tp_max(most, count);
    }
    const char *guard = tp_py_utf8(latest);
    if (guard)
        send_guard(guard);
    return tp_py.PyErr_Occurred() ? -1 : 0;
}

void tp_note_compiled_region(const char *id)
{
    const char *slash = strchr(id, '/');
    unsigned long recompiles = slash ? strtoul(slash + 1, NULL, 10) : 0;
    if (recompiles <= tp_load_relaxed(&most_recompiles) || !tp_py.Py_IsInitialized ||
        !tp_py.Py_IsInitialized() || tp_py.is_finalizing())
        return;
    tp_store_relaxed(&most_recompiles, recompiles);
    if (!atomic_exchange(&is_due, true) && tp_py.Py_AddPendingCall(read_failed_guards, NULL) != 0)
        atomic_store(&is_due, false);
}
