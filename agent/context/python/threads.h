// Which of the program's threads run Python, for a thread that wants to read their frames.
#pragma once

#include "agent/context/python/frame.h"
#include "agent/core/thread.h"

#include <pthread.h>

struct tp_python_thread {
    // Its PyThreadState, or NULL. Python may have freed it since, or given the address to another thread.
    const char *state;
    pthread_t handle;
    uint32_t id;
    // Counts its calls into the driver, and wraps.
    uint32_t driver_calls;
};

// For the thread whose state it is. It may be an entry frame, or NULL.
static inline const tp_py_frame *tp_py_innermost_frame(const char *state)
{
    const void *frame = tp_py_pointer_at(state, tp_py.layout.state_frame);
    return frame && tp_py.layout.has_cframe ? tp_py_pointer_at(frame, tp_py.layout.cframe_frame) : frame;
}

// For the thread itself. state may be NULL.
void tp_python_thread_note(struct tp_thread *thread, const char *state, bool is_in_driver);

// For any thread.
struct tp_python_thread tp_python_thread_of(struct tp_thread *thread);
