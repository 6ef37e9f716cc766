// The calling thread's Python frames. They cannot change while it is inside a CUDA call, so no GIL is needed.
#pragma once

#include "agent/context/python/frame.h"
#include "agent/core/bytes.h"
#include "agent/core/thread.h"

// Called once, at the agent's start, if Python has been found. A thread calls the function as it first
// launches from a stack.
void tp_python_stacks_start(void (*note_new_stack)(void));

// Whether the layout has proved right, and the interpreter is not about to exit. For any thread.
bool tp_python_frames_are_readable(void);

// The innermost frame, or NULL. It and its callers may be read until tp_python_frames_end.
const tp_py_frame *tp_python_frames_begin(struct tp_thread *thread);
void tp_python_frames_end(struct tp_thread *thread);

const tp_py_frame *tp_python_caller(const tp_py_frame *frame);
// Tells the frame's code from all other code, even from code that had the same address before.
uint64_t tp_python_code_identity(const tp_py_frame *frame);
bool tp_python_frame_is(const tp_py_frame *frame, const char *function, const char *file_suffix);
bool tp_python_frame_is_under(const tp_py_frame *frame, const char *path_part);
bool tp_python_frame_is_relay(const tp_py_frame *frame);
// Whether the test holds for the frame or for one of its callers.
bool tp_python_any_frame(const tp_py_frame *frame, bool (*test)(const char *function, const char *file));
// A borrowed reference, or NULL if the local is unbound. index must be below the code's co_nlocals.
const PyObject *tp_python_local(const tp_py_frame *frame, size_t index);
// The same, but the content of a cell in its place. index may also be that of a cell or a free variable.
const PyObject *tp_python_variable(const tp_py_frame *frame, size_t index);
const PyObject *tp_python_first_argument(const tp_py_frame *frame);

// Knows which of the model's lines Inductor's generated code came from.
struct tp_origin_finder {
    // Appends those of a generated frame as in a tp_stack_message, and adds their number to depth. False if
    // they may yet become known.
    bool (*append)(const tp_py_frame *innermost, const tp_py_frame *generated, struct tp_bytes *frames,
                   uint32_t *depth);
    // Changes whenever more has become known.
    uint32_t (*version)(void);
};

// Returns the stack's key, defined for the writer, or 0. origins may be NULL.
uint64_t tp_python_stack(const tp_py_frame *innermost, const struct tp_origin_finder *origins);
