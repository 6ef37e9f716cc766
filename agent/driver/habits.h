// What the program has been seen to do that bears on detaching CUPTI. The notes come from the program's
// threads, and take no lock.
#pragma once

#include "agent/core/thread.h"

enum tp_habit {
    TP_HABIT_COLLECTIVES = 1 << 0,
    // Graphs that may be changed in place: those that PyTorch did not launch, and any after a call that edits
    // one.
    TP_HABIT_MUTABLE_GRAPHS = 1 << 1,
    TP_HABIT_UNRECORDED_REPLAYS = 1 << 2,
};

#define TP_SEVERAL_THREADS UINT32_MAX

struct tp_habits {
    unsigned seen;
    // The thread that replays graphs, or has a backward pass replay them: its id, 0 or TP_SEVERAL_THREADS.
    uint32_t replayer;
    // When a launch last came from another thread than the one before it, or 0. Autograd's threads do not
    // count.
    uint64_t launcher_changed_ns;
};

void tp_note_habit(enum tp_habit habit);
void tp_note_launcher(struct tp_thread *thread, bool replays);
// Whether it made the latest launch that was seen, or none has been.
bool tp_may_be_the_launcher(const struct tp_thread *thread);
// From any thread.
struct tp_habits tp_habits(void);
