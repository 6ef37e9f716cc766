#include "agent/context/python/main_thread.h"

#include "agent/context/python/objects.h"
#include "agent/context/python/threads.h"
#include "agent/core/mode.h"

static struct {
    _Atomic pthread_t handle;
    _Atomic(PyObject *) object;
    // NULL unless the reference is to the task that last used the GPU.
    _Atomic(PyObject *) task;

    // The rest is the main thread's own.
    PyObject *reference;
    // The coroutine that the pending call is for, which is only compared.
    const PyObject *wanted;
    bool call_is_due;
} main_thread;

void tp_main_thread_start(void)
{
    PyObject *threading = tp_py_loaded_module(TP_PY_NAME("threading"));
    PyObject *object =
        threading ? tp_py.PyDict_GetItemString(tp_py.PyModule_GetDict(threading), "_main_thread") : NULL;
    tp_py.Py_IncRef(object);
    tp_store_relaxed(&main_thread.object, object);
    tp_store_relaxed(&main_thread.handle, pthread_self());
}

static bool is_running(const PyObject *coroutine)
{
    const tp_py_frame *frame = tp_py_innermost_frame(tp_py.PyGILState_GetThisThreadState());
    while (frame && tp_py_generator_of(frame) != coroutine)
        frame = tp_py_pointer_at(frame, tp_py.layout.frame_previous);
    return frame != NULL;
}

// Python runs this with the GIL, before the program has made another call.
static int refer_to_task(void *unused)
{
    (void)unused;
    main_thread.call_is_due = false;
    if (tp_mode_of(tp_mode_word()) == TP_MODE_OFF || tp_py.is_finalizing() || !main_thread.wanted ||
        !is_running(main_thread.wanted))
        return 0;
    // A collection would run the program's finalisers.
    bool was_collecting = tp_py.PyGC_Disable();
    PyObject *before = main_thread.reference;
    main_thread.reference = tp_py_unless_failed(tp_py.PyWeakref_NewRef(main_thread.wanted, NULL));
    // Pairs with tp_main_thread_task.
    tp_store_release(&main_thread.task, main_thread.reference);
    tp_py.Py_DecRef(before);
    if (was_collecting)
        tp_py.PyGC_Enable();
    return 0;
}

static bool is_main(pthread_t thread)
{
    return pthread_equal(thread, tp_load_relaxed(&main_thread.handle));
}

void tp_main_thread_note_task(const PyObject *task)
{
    if (!is_main(pthread_self()))
        return;
    PyObject *reference = main_thread.reference;
    bool is_known = task && reference && tp_py_pointer_at(reference, TP_PY_WEAK_REFERENCE_OBJECT) == task;
    tp_store_release(&main_thread.task, is_known ? reference : NULL);
    main_thread.wanted = is_known ? NULL : task;
    if (main_thread.wanted && !main_thread.call_is_due)
        main_thread.call_is_due = tp_py.Py_AddPendingCall(refer_to_task, NULL) == 0;
}

const PyObject *tp_main_thread_task(pthread_t thread)
{
    return is_main(thread) ? tp_load_acquire(&main_thread.task) : NULL;
}

const PyObject *tp_main_thread_object(pthread_t thread)
{
    return is_main(thread) ? tp_load_relaxed(&main_thread.object) : NULL;
}
