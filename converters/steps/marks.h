// Lists the steps that the user or a framework marked. Zeroed but for memory, it has none. One thread at a
// time.
#pragma once

#include "converters/steps/step_list.h"

struct tp_marked_steps {
    // For the names of kinds.
    struct tp_arena *memory;
    // By TPAGENT_STEP, by tpagent.step(), and by a server's engine.
    struct tp_step_list named;
    struct tp_step_list blocks;
    struct tp_step_list batches;
    // That of the last listed step.
    uint32_t thread;
    // The batch that has begun. Without one, start_ns is 0.
    struct tp_step batch;
};

// Ignores the marks of replays and optimizers.
void tp_note_mark(struct tp_marked_steps *marked, const struct tp_step_mark *mark);
// The list that counts, with its source and its kinds settled, or NULL if nothing was marked.
struct tp_step_list *tp_chosen_marks(struct tp_marked_steps *marked, const struct tp_process *process);
void tp_marked_steps_release(struct tp_marked_steps *marked);

static inline bool tp_has_marks(const struct tp_marked_steps *marked)
{
    return marked->named.count || marked->blocks.count || marked->batches.count;
}
