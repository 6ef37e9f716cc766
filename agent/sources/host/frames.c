#include "agent/sources/host/frames.h"

#include <stdalign.h>

enum {
    MAX_FRAME_BYTES = 128,
    INNER_FRAMES = 8,
    // Each frame can have an entry frame. Anything longer is a circle.
    MAX_LINKS = 4 * TP_PY_MAX_DEPTH,
};

static bool read_pointer(struct tp_snapshot *snapshot, const char **out, const char *base, size_t offset)
{
    return tp_snapshot_read(snapshot, (void *)out, (const void *)((uintptr_t)base + offset), sizeof *out);
}

static bool read_innermost(struct tp_snapshot *snapshot, const char *state, pthread_t owner,
                           const char **innermost)
{
    const char *thread;
    if (!read_pointer(snapshot, innermost, state, tp_py.layout.state_frame) ||
        !read_pointer(snapshot, &thread, state, tp_py.layout.state_thread))
        return false;
    // Python frees the state of a native thread each time that the thread leaves Python.
    if (owner && (pthread_t)thread != owner)
        *innermost = NULL;
    return !*innermost || !tp_py.layout.has_cframe ||
           read_pointer(snapshot, innermost, *innermost, tp_py.layout.cframe_frame);
}

// A generator that yields loses its link to its caller, and so does any frame of 3.10 that returns.
static bool can_be_outermost(const tp_py_frame *frame)
{
    return tp_py.layout.frame_state ? !((const uint8_t *)frame)[tp_py.layout.frame_state]
                                    : !tp_py_is_generator_frame(frame);
}

bool tp_frames_follow(struct tp_snapshot *snapshot, const char *state, pthread_t owner,
                      struct tp_frame_chain *chain)
{
    alignas(void *) uint8_t bytes[MAX_FRAME_BYTES];
    const tp_py_frame *copy = (const tp_py_frame *)bytes;
    size_t size = tp_max(tp_py.layout.frame_instruction + sizeof(void *),
                         tp_max(tp_py.layout.frame_owner, tp_py.layout.frame_state) + 1);
    const char *address;
    if (!read_innermost(snapshot, state, owner, &address))
        return false;
    chain->depth = 0;
    for (unsigned links = 0; address && chain->depth < TP_PY_MAX_DEPTH; links++) {
        if (links == MAX_LINKS || (uintptr_t)address % alignof(void *) ||
            !tp_snapshot_read(snapshot, bytes, address, size))
            return false;
        if (chain->depth < INNER_FRAMES)
            chain->inner_pages = snapshot->used.count;
        if (!tp_py_is_entry_frame(copy))
            chain->frames[chain->depth++] =
                (struct tp_seen_frame){address, tp_py_frame_code(copy), tp_py_instruction_offset(copy),
                                       tp_py_is_generator_frame(copy)};
        address = tp_py_pointer_at(copy, tp_py.layout.frame_previous);
        if (!address && !can_be_outermost(copy))
            return false;
    }
    chain->truncated = address != NULL;
    return true;
}

// How many frames of a chain are left when those outside of frame are taken off. 0 if it lacks the frame.
static size_t depth_through(const struct tp_frame_chain *chain, const struct tp_seen_frame *frame)
{
    size_t depth = chain->depth;
    while (depth && chain->frames[depth - 1].address != frame->address)
        depth--;
    return depth;
}

size_t tp_frames_confirm(const struct tp_frame_chain *chain, const struct tp_frame_chain *later)
{
    size_t here = chain->depth;
    size_t there = later->depth;
    // Truncated chains end at different frames if the depth has changed.
    if (here && there && (chain->truncated || later->truncated)) {
        there = depth_through(later, &chain->frames[here - 1]);
        if (!there) {
            there = later->depth;
            here = depth_through(chain, &later->frames[there - 1]);
        }
    }
    size_t confirmed = chain->depth;
    while (here && there) {
        const struct tp_seen_frame *frame = &chain->frames[--here];
        const struct tp_seen_frame *again = &later->frames[--there];
        if (frame->address != again->address || frame->code != again->code)
            break;
        confirmed = here;
        if (frame->offset != again->offset)
            break;
    }
    return confirmed;
}
