#include "agent/sources/host/frames.h"

#include <stdalign.h>

enum {
    MAX_FRAME_BYTES = 128,
    INNER_FRAMES = 8,
    // Each frame can have an entry frame. Anything longer is a circle.
    MAX_LINKS = 4 * TP_PY_MAX_DEPTH,
};

// A multiple of 8 that covers every field that is read here.
static size_t frame_bytes(void)
{
    size_t last =
        tp_max(tp_py.layout.frame_instruction, tp_max(tp_py.layout.frame_owner, tp_py.layout.frame_state));
    return last - last % sizeof(void *) + sizeof(void *);
}

static bool read_pointer(struct tp_snapshot *snapshot, const char **out, const void *address)
{
    return tp_snapshot_read(snapshot, (void *)out, address, sizeof *out);
}

static bool read_innermost(struct tp_snapshot *snapshot, const char *state, pthread_t owner,
                           const void **head, const char **innermost)
{
    const char *thread;
    *head = state + tp_py.layout.state_frame;
    if (!read_pointer(snapshot, innermost, *head) ||
        !read_pointer(snapshot, &thread, state + tp_py.layout.state_thread))
        return false;
    // Python frees the state of a native thread each time that the thread leaves Python.
    if (owner && (pthread_t)thread != owner)
        *innermost = NULL;
    if (!*innermost || !tp_py.layout.has_cframe)
        return true;
    *head = (const void *)((uintptr_t)*innermost + tp_py.layout.cframe_frame);
    return read_pointer(snapshot, innermost, *head);
}

// Only frames of 3.10 tell.
static bool has_stopped(const tp_py_frame *frame)
{
    return tp_py.layout.frame_state && ((const uint8_t *)frame)[tp_py.layout.frame_state];
}

// A generator that yields loses its link to its caller, and so does any frame of 3.10 that returns.
static bool can_be_outermost(const tp_py_frame *frame)
{
    return !has_stopped(frame) && !tp_py_is_generator_frame(frame);
}

bool tp_frames_follow(struct tp_snapshot *snapshot, const char *state, pthread_t owner,
                      struct tp_frame_chain *chain)
{
    alignas(void *) uint8_t bytes[MAX_FRAME_BYTES];
    const tp_py_frame *copy = (const tp_py_frame *)bytes;
    size_t size = frame_bytes();
    const char *address;
    if (!read_innermost(snapshot, state, owner, &chain->head, &address))
        return false;
    chain->depth = chain->suspended = 0;
    for (unsigned links = 0; address && chain->depth < TP_PY_MAX_DEPTH; links++) {
        if (links == MAX_LINKS || (uintptr_t)address % alignof(void *) ||
            !tp_snapshot_read(snapshot, bytes, address, size))
            return false;
        if (chain->depth < INNER_FRAMES)
            chain->inner_pages = snapshot->used.count;
        const void *previous = tp_py_pointer_at(copy, tp_py.layout.frame_previous);
        if (!tp_py_is_entry_frame(copy))
            chain->frames[chain->depth++] =
                (struct tp_seen_frame){address, previous, tp_py_frame_code(copy),
                                       tp_py_instruction_offset(copy), tp_py_is_generator_frame(copy)};
        address = previous;
        if (!address && !can_be_outermost(copy))
            return false;
    }
    chain->truncated = address != NULL;
    return true;
}

// How many frames of a chain are left when those outside of frame are taken off. 0 if it lacks the frame.
static size_t depth_through(const struct tp_frame_chain *chain, const void *frame)
{
    size_t depth = chain->depth;
    while (depth && chain->frames[depth - 1].address != frame)
        depth--;
    return depth;
}

size_t tp_frames_confirm(const struct tp_frame_chain *chain, const struct tp_frame_chain *later)
{
    size_t here = chain->depth;
    size_t there = later->depth;
    // Truncated chains end at different frames if the depth has changed.
    if (here && there && (chain->truncated || later->truncated)) {
        there = depth_through(later, chain->frames[here - 1].address);
        if (!there) {
            there = later->depth;
            here = depth_through(chain, later->frames[there - 1].address);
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

// Whether a copy of the chain's head, of the callee or of its caller fits a call that is under way.
static bool shows_call(const struct tp_frame_chain *chain, size_t callee, const void *address,
                       const void *copy)
{
    // A frame that has returned or raised can keep all its fields, but the head then names one further out.
    if (address == chain->head)
        return depth_through(chain, tp_py_pointer_at(copy, 0)) <= callee + 1;
    bool is_caller = address != chain->frames[callee].address;
    const struct tp_seen_frame *frame = &chain->frames[callee + is_caller];
    return tp_py_pointer_at(copy, tp_py.layout.frame_previous) == frame->previous &&
           tp_py_frame_code(copy) == frame->code && !has_stopped(copy) &&
           (!is_caller || tp_py_instruction_offset(copy) == frame->offset);
}

bool tp_frames_call_lasts(const struct tp_frame_chain *chain, size_t callee)
{
    const struct tp_seen_frame *frame = &chain->frames[callee];
    const struct tp_seen_frame *caller = frame + 1;
    struct iovec at_head = {(void *)chain->head, sizeof(void *)};
    struct iovec at_frame = {(void *)frame->address, frame_bytes()};
    struct iovec at_caller = {(void *)caller->address, frame_bytes()};
    // Each sign that the callee runs lies between two looks at its caller, so a loop would have to turn in
    // that time to deceive them. A call must outlast all the looks, so more would lose short calls.
    const struct iovec looks[] = {at_caller, at_head,   at_caller, at_frame, at_caller,
                                  at_head,   at_caller, at_frame,  at_caller};
    alignas(void *) uint8_t copies[TP_COUNT(looks) * MAX_FRAME_BYTES];
    size_t copied = tp_memory_gather(copies, sizeof copies, looks, TP_COUNT(looks));
    for (size_t i = 0, at = 0; i < TP_COUNT(looks); at += looks[i++].iov_len)
        if (at + looks[i].iov_len > copied || !shows_call(chain, callee, looks[i].iov_base, copies + at))
            return false;
    return true;
}
