// The frames of a task that is suspended, from its outermost coroutine to what that awaits in the end.
#pragma once

#include "agent/sources/host/codes.h"

enum {
    TP_MAX_AWAITS = 32,
};

// Outermost first. A longer chain keeps its outer frames.
struct tp_awaits {
    size_t depth;
    struct tp_seen_frame frames[TP_MAX_AWAITS];
};

// Whether those frames, innermost first, are those of an event loop that waits for its next event.
bool tp_loop_is_idle(struct tp_code *const *codes, size_t depth);

// reference is a weak one to the task's coroutine. The chain is empty unless that is alive and in an await.
// It is only a guess until a second reading is the same.
void tp_awaits_follow(const PyObject *reference, struct tp_awaits *awaits);
bool tp_awaits_are_same(const struct tp_awaits *a, const struct tp_awaits *b);
