// Follows the frames of a Python thread that may be running meanwhile, in a snapshot of its memory.
#pragma once

#include "agent/context/python/frame.h"
#include "agent/sources/host/memory.h"

#include <pthread.h>

struct tp_seen_frame {
    // Addresses in the program, which only memory.h may follow.
    const void *address;
    const void *previous;
    const PyObject *code;
    int offset;
    bool in_generator;
};

// Innermost first, without entry frames.
struct tp_frame_chain {
    size_t depth;
    bool truncated;
    // That many of the innermost frames are a suspended task's. tp_frames_follow finds none.
    uint16_t suspended;
    // How many of the snapshot's used pages lead through the first few frames. The others cannot move unless
    // these do.
    size_t inner_pages;
    // Where the thread kept the address of its innermost frame.
    const void *head;
    struct tp_seen_frame frames[TP_PY_MAX_DEPTH];
};

// False if a link leads nowhere. The chain is empty if the thread state no longer belongs to owner, which
// may be 0 for any thread. A chain is only a guess until tp_frames_confirm.
bool tp_frames_follow(struct tp_snapshot *snapshot, const char *state, pthread_t owner,
                      struct tp_frame_chain *chain);

// Compares a chain with a later one. Returns the index of its innermost frame that was under way both times,
// with callers that had not moved, or chain->depth if there is none. The frames inside that one belong to
// calls that began or ended in between, and may be leftovers of different calls.
size_t tp_frames_confirm(const struct tp_frame_chain *chain, const struct tp_frame_chain *later);

// Looks several times in quick succession at one of the chain's frames and its caller. True if that call was
// under way each time.
bool tp_frames_call_lasts(const struct tp_frame_chain *chain, size_t callee);
