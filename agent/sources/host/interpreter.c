#include "agent/sources/host/interpreter.h"

#include "agent/context/python/api.h"
#include "agent/sources/host/conditions.h"
#include "agent/sources/host/memory.h"

#include <dlfcn.h>

// CPython's _gil_runtime_state, which is the same in all supported versions.
struct tp_gil {
    unsigned long interval_us;
    _Atomic(const char *) last_holder;
    _Atomic int locked;
    _Atomic unsigned long switch_number;
    pthread_cond_t released;
    pthread_mutex_t mutex;
    pthread_cond_t switched;
    pthread_mutex_t switch_mutex;
};

// The main interpreter's GIL is a static variable, so reading it in place is safe for good.
static const struct tp_gil *find_gil(const char *main)
{
    const struct tp_python_layout *layout = &tp_py.layout;
    const void *gil = layout->runtime_gil ? (const char *)tp_py._PyRuntime + layout->runtime_gil
                                          : tp_memory_pointer_at(main, layout->interpreter_gil);
    Dl_info library;
    struct tp_gil copy;
    bool is_plausible = dladdr(gil, &library) && tp_memory_read(&copy, gil, sizeof copy) &&
                        (copy.locked == 0 || copy.locked == 1) && copy.last_holder && copy.switch_number &&
                        copy.interval_us < UINT32_MAX;
    return is_plausible ? gil : NULL;
}

static bool is_list(const char *object)
{
    return (const PyObject *)tp_memory_pointer_at(object, sizeof(size_t)) == tp_py.PyList_Type;
}

static const int *find_collecting(const char *main)
{
    const struct tp_python_layout *layout = &tp_py.layout;
    size_t offset = layout->interpreter_collecting;
    if (!offset)
        offset = (size_t)tp_memory_pointer_at(tp_py._PyRuntime, layout->debug_collector) +
                 (size_t)tp_memory_pointer_at(tp_py._PyRuntime, layout->debug_collecting);
    // gc.garbage and gc.callbacks follow the flag.
    const char *lists = main + offset + layout->collecting_to_lists;
    bool is_plausible =
        is_list(tp_memory_pointer_at(lists, 0)) && is_list(tp_memory_pointer_at(lists, sizeof(void *)));
    return is_plausible ? (const int *)(main + offset) : NULL;
}

bool tp_interpreter_find(struct tp_interpreter *interpreter)
{
    const char *main = tp_py.PyInterpreterState_Main();
    interpreter->gil = find_gil(main);
    interpreter->collecting = find_collecting(main);
    return interpreter->gil && interpreter->collecting;
}

struct tp_gil_view tp_interpreter_gil(const struct tp_interpreter *interpreter)
{
    // CPython's take_gil sets the holder and then counts the switch, so the holder is never older than the
    // count.
    struct tp_gil_view view = {.switches = tp_load_acquire(&interpreter->gil->switch_number)};
    view.last_holder = tp_load_acquire(&interpreter->gil->last_holder);
    view.is_held = tp_load_acquire(&interpreter->gil->locked) == 1;
    return view;
}

bool tp_interpreter_is_collecting(const struct tp_interpreter *interpreter)
{
    // CPython 3.10 frees this memory when it finalises.
    int collecting;
    return tp_memory_read(&collecting, interpreter->collecting, sizeof collecting) && collecting == 1;
}

bool tp_interpreter_blocks(const struct tp_interpreter *interpreter, pthread_t thread)
{
    return tp_waits_within(interpreter->cancellation_handlers, thread, interpreter->gil,
                           sizeof *interpreter->gil);
}
