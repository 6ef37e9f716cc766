// Of several things that a program does in turn, such as its optimizers or graphs, picks one that recurs once
// in every round. It is Brent's search for a cycle, and a function of the keys given to it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A zeroed one has seen nothing.
struct tp_step_leader {
    uint64_t key;
    // It takes over if it comes twice before the leader does.
    uint64_t rival;
    // Since the leader last came.
    uint32_t others;
};

// key is not 0. Returns 0, or if it ends a round, how many keys that round had.
static inline uint32_t tp_step_leader_see(struct tp_step_leader *leader, uint64_t key)
{
    uint32_t count = leader->others + 1;
    if (!leader->key || key == leader->key || key == leader->rival) {
        *leader = (struct tp_step_leader){.key = key};
        return count;
    }
    leader->others = count;
    if ((count & (count - 1)) == 0)
        leader->rival = key;
    return 0;
}
