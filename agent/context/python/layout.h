// Where each supported CPython keeps what the agent reads without the GIL.
#pragma once

#include "agent/core/base.h"

// Offsets in bytes. 0 marks a field that the version lacks, except in frame_code and cframe_frame.
struct tp_python_layout {
    unsigned minor;
    // In a thread state: its pthread_t.
    uint16_t state_thread;
    // In a thread state: the current frame, or with has_cframe a C frame that holds it.
    uint16_t state_frame;
    bool has_cframe;
    uint16_t cframe_frame;
    uint16_t frame_previous;
    uint16_t frame_code;
    // An index in 3.10, a pointer later.
    uint16_t frame_instruction;
    uint16_t frame_owner;
    // A byte that is 0 while the frame executes.
    uint16_t frame_state;
    // Also the size of all that precedes the locals.
    uint16_t frame_locals;
    uint16_t frame_globals;
    // The stack of values: a pointer to its start in 3.10, its end as an index into the locals up to 3.13,
    // and then a pointer to its end.
    uint16_t frame_stack;
    // In 3.10 a frame points to its generator or coroutine. Later it lies within that object.
    uint16_t frame_generator;
    uint16_t generator_frame;
    // A byte, which 3.10 keeps in frame_state, and its value during an await.
    uint16_t generator_state;
    int8_t awaiting_state;
    // How far below the end of the stack of values the awaited object lies.
    uint8_t awaited_slot;
    uint16_t code_argument_count;
    uint16_t code_file;
    uint16_t code_name;
    uint16_t code_first_line;
    uint16_t code_line_table;
    uint16_t code_version;
    uint16_t code_first_traceable;
    uint16_t code_instructions;
    // The characters of a str.
    uint16_t ascii_data;
    uint16_t unicode_data;
    uint16_t tuple_items;
    // In a class: the names of its instances' attributes.
    uint16_t type_shared_keys;
    // The GIL lies in _PyRuntime up to 3.11. Later, the interpreter points to it.
    uint16_t runtime_gil;
    uint16_t interpreter_gil;
    // The garbage collector's `collecting` flag, in the interpreter.
    uint16_t interpreter_collecting;
    // From 3.13 the flag moves between patch releases. These two numbers of _PyRuntime's table for debuggers
    // add up to its offset.
    uint16_t debug_collector;
    uint16_t debug_collecting;
    // From that flag to the collector's two lists.
    uint16_t collecting_to_lists;
};

// For CPython 3.minor. NULL for a version that is not supported.
const struct tp_python_layout *tp_python_layout_of(unsigned long minor);
