// What the interpreter as a whole is doing: who has the GIL, who waits for it, and whether garbage is being
// collected. Nothing here takes the GIL or can fault.
#pragma once

#include "agent/core/base.h"

#include <pthread.h>

struct tp_interpreter {
    const struct tp_gil *gil;
    const int *collecting;
    // From tp_find_cancellation_handlers. Only tp_interpreter_blocks needs it.
    size_t cancellation_handlers;
};

struct tp_gil_view {
    // Counts the times that the GIL went to another thread than the one that had it last.
    uint64_t switches;
    // A thread state.
    const char *last_holder;
    bool is_held;
};

// Needs an initialised Python. False if its structures are not where the layout says.
bool tp_interpreter_find(struct tp_interpreter *interpreter);

struct tp_gil_view tp_interpreter_gil(const struct tp_interpreter *interpreter);
bool tp_interpreter_is_collecting(const struct tp_interpreter *interpreter);
// Whether the thread waits for the GIL. Costs up to three reads of memory.h.
bool tp_interpreter_blocks(const struct tp_interpreter *interpreter, pthread_t thread);
