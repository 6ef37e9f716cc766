// The fields of one CPython frame. Nothing here follows a pointer, so each function but
// tp_py_generator_of works on a copy too.
#pragma once

#include "agent/context/python/api.h"

typedef struct tp_py_frame tp_py_frame;

enum {
    // A deeper stack keeps its inner frames.
    TP_PY_MAX_DEPTH = 512,
    TP_PY_INSTRUCTION_BYTES = 2,
    TP_PY_GENERATOR_OWNER = 1,
    TP_PY_FIRST_ENTRY_OWNER = 3,
};

// From 3.14, the low bits of a reference in a frame are flags.
static inline const PyObject *tp_py_untagged(const void *reference)
{
    return (const PyObject *)((uintptr_t)reference & ~(uintptr_t)3);
}

static inline const PyObject *tp_py_frame_code(const tp_py_frame *frame)
{
    return tp_py_untagged(tp_py_pointer_at(frame, tp_py.layout.frame_code));
}

static inline unsigned tp_py_frame_owner(const tp_py_frame *frame)
{
    return tp_py.layout.frame_owner ? ((const uint8_t *)frame)[tp_py.layout.frame_owner] : 0;
}

// Such a frame runs no code. It only marks where C called into Python.
static inline bool tp_py_is_entry_frame(const tp_py_frame *frame)
{
    return tp_py_frame_owner(frame) >= TP_PY_FIRST_ENTRY_OWNER;
}

static inline bool tp_py_is_generator_frame(const tp_py_frame *frame)
{
    return tp_py_frame_owner(frame) == TP_PY_GENERATOR_OWNER;
}

// The generator or coroutine that the frame at that address belongs to, or NULL.
static inline const PyObject *tp_py_generator_of(const tp_py_frame *frame)
{
    if (tp_py.layout.frame_generator)
        return tp_py_pointer_at(frame, tp_py.layout.frame_generator);
    return tp_py_is_generator_frame(frame)
               ? (const PyObject *)((const char *)frame - tp_py.layout.generator_frame)
               : NULL;
}

// The running instruction, in bytes from the start of the code.
static inline int tp_py_instruction_offset(const tp_py_frame *frame)
{
    if (!tp_py.layout.code_instructions)
        return (int)(tp_py_u32_at(frame, tp_py.layout.frame_instruction) * TP_PY_INSTRUCTION_BYTES);
    uintptr_t instruction = (uintptr_t)tp_py_pointer_at(frame, tp_py.layout.frame_instruction);
    return (int)(instruction - (uintptr_t)tp_py_frame_code(frame) - tp_py.layout.code_instructions);
}

// Python hides a frame that has not reached this offset, unless it is a generator's.
static inline int tp_py_first_visible_offset(const PyObject *code)
{
    return tp_py.layout.code_first_traceable
               ? (int)(tp_py_u32_at(code, tp_py.layout.code_first_traceable) * TP_PY_INSTRUCTION_BYTES)
               : INT32_MIN;
}

// Whether a line table is one that relay.py made. Such frames are the agent's, and in no stack. The compiler
// never gives each instruction an entry of its own.
static inline bool tp_py_lines_are_a_relays(const uint8_t *table, size_t size)
{
    const uint8_t entry[] = {tp_py.layout.minor > 10 ? 0xe8 : TP_PY_INSTRUCTION_BYTES, 0};
    size_t at = 0;
    while (at + sizeof entry <= size && memcmp(table + at, entry, sizeof entry) == 0)
        at += sizeof entry;
    return at == size && size > 4 * sizeof entry;
}
