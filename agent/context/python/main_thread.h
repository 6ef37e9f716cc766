// The objects of Python's main thread that its frames do not lead to: its Thread, and the asynchronous task
// that last used the GPU. Only that thread runs pending calls, and so lends the agent the GIL.
#pragma once

#include "agent/context/python/api.h"

#include <pthread.h>

// On the main thread, with the GIL.
void tp_main_thread_start(void);

// For a thread that uses the GPU from those frames. task is the outermost coroutine among them, or NULL.
void tp_main_thread_note_task(const PyObject *task);

// These two are for any thread, and give NULL for another one than the main thread.
// A weak reference to the task's coroutine, which tells it from a later one at its address. The reference
// itself is freed when another takes its place.
const PyObject *tp_main_thread_task(pthread_t thread);
// threading.main_thread(), which lives on.
const PyObject *tp_main_thread_object(pthread_t thread);
