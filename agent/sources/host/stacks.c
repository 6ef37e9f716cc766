#include "agent/sources/host/stacks.h"

#include "agent/context/python/main_thread.h"
#include "agent/core/channel/queue.h"
#include "agent/sources/host/awaits.h"

#include <stdlib.h>

enum {
    ATTEMPTS = 3,
    MAX_READINGS = 1024,
    // Launches key their stacks by other facts.
    KEY_SEED = 2,
};

struct reading {
    struct tp_page_list pages;
    pthread_t owner;
    uint64_t key;
    // Of the chain, if all of it was confirmed.
    uint64_t chain_hash;
    // The GIL's count, if another thread had it last. The stack cannot change until the count does.
    uint64_t still_at_switches;
};

static struct reading *last_reading(struct tp_stack_reader *reader, const char *state)
{
    struct reading *reading = tp_hash_table_get(&reader->readings, (uintptr_t)state);
    if (reading)
        return reading;
    if (reader->readings.count == MAX_READINGS)
        tp_hash_table_clear(&reader->readings, free);
    reading = calloc(1, sizeof *reading);
    if (reading && tp_hash_table_put(&reader->readings, (uintptr_t)state, reading))
        return reading;
    free(reading);
    return NULL;
}

static uint64_t hash_chain(const struct tp_frame_chain *chain)
{
    uint64_t hash = 1;
    for (const struct tp_seen_frame *frame = chain->frames; frame < chain->frames + chain->depth; frame++)
        hash = tp_mix(hash + (uintptr_t)frame->address, (uintptr_t)frame->code + (uint64_t)frame->offset);
    return hash;
}

static bool is_visible(const struct tp_stack_reader *reader, size_t index)
{
    const struct tp_seen_frame *frame = &reader->chain.frames[index];
    const struct tp_code *code = reader->found[index];
    return !code->is_relay && (frame->in_generator || frame->offset >= code->first_visible_offset);
}

static uint32_t line_of(struct tp_stack_reader *reader, size_t index)
{
    return tp_code_line(reader->found[index], reader->chain.frames[index].offset);
}

// Of the chain's frames from innermost outwards.
static uint64_t stack_key(struct tp_stack_reader *reader, size_t innermost, struct tp_stack_message *header)
{
    *header =
        (struct tp_stack_message){.truncated = reader->chain.truncated, .suspended = reader->chain.suspended};
    uint64_t key = KEY_SEED + header->truncated + 2 * (uint64_t)header->suspended;
    for (size_t i = innermost; i < reader->chain.depth; i++) {
        if (is_visible(reader, i)) {
            key = tp_mix(key, reader->found[i]->names_hash + line_of(reader, i));
            header->depth++;
        }
    }
    return key;
}

static uint64_t define_stack(struct tp_stack_reader *reader, size_t innermost)
{
    struct tp_stack_message header;
    uint64_t key = stack_key(reader, innermost, &header);
    if (!header.depth || tp_is_defined(key))
        return header.depth ? key : 0;
    tp_bytes_clear(&reader->message);
    tp_bytes_append(&reader->message, &header, sizeof header);
    for (size_t i = innermost; i < reader->chain.depth; i++) {
        if (is_visible(reader, i)) {
            struct tp_frame_message position = {.position = line_of(reader, i)};
            tp_bytes_append(&reader->message, &position, sizeof position);
            tp_bytes_append(&reader->message, reader->found[i]->names, reader->found[i]->names_size);
        }
    }
    return tp_define_once(TP_MESSAGE_PYTHON_STACK, key, &reader->message);
}

// The index of the chain's innermost frame that a reading of that many pages bears out, or its depth.
static size_t read_again(struct tp_stack_reader *reader, const char *state, pthread_t owner, size_t pages)
{
    tp_snapshot_refresh(&reader->snapshot, pages);
    return tp_frames_follow(&reader->snapshot, state, owner, &reader->later)
               ? tp_frames_confirm(&reader->chain, &reader->later)
               : reader->chain.depth;
}

// Moves innermost outwards to the first frame that can be believed, or to the chain's depth.
static size_t confirm(struct tp_stack_reader *reader, const char *state, pthread_t owner, size_t innermost)
{
    const struct tp_frame_chain *chain = &reader->chain;
    innermost = tp_max(innermost, read_again(reader, state, owner, chain->inner_pages));
    // A frame that is being set up can have its own code, and the instruction of the one that was there.
    if (innermost < chain->depth && !line_of(reader, innermost))
        innermost++;
    // A loop that turns between two readings can tear both alike, and put a call on another line of its
    // caller. So a new stack is read once more within its last call, while no frame further out can move.
    struct tp_stack_message header;
    while (innermost + 1 < chain->depth && !tp_is_defined(stack_key(reader, innermost, &header))) {
        if (!tp_frames_call_lasts(chain, innermost)) {
            innermost++;
            continue;
        }
        size_t borne_out = read_again(reader, state, owner, TP_SNAPSHOT_PAGES);
        if (borne_out <= innermost && tp_frames_call_lasts(chain, innermost))
            break;
        innermost = tp_max(innermost + 1, borne_out);
    }
    return innermost;
}

static bool runs_python(const struct tp_interpreter *interpreter, const char *state)
{
    struct tp_gil_view gil = tp_interpreter_gil(interpreter);
    return gil.is_held && gil.last_holder == state;
}

// An idle event loop says nothing of what the GPU waits for, so the frames of the task that last used it are
// put inside the loop's. False if the task has moved meanwhile.
static bool add_awaits(struct tp_stack_reader *reader, const struct tp_interpreter *interpreter,
                       const char *state, pthread_t owner)
{
    struct tp_frame_chain *chain = &reader->chain;
    const PyObject *task = tp_main_thread_task(owner);
    if (!task || !tp_loop_is_idle(reader->found, chain->depth) || runs_python(interpreter, state))
        return true;
    struct tp_awaits awaits, again;
    tp_awaits_follow(task, &awaits);
    if (!awaits.depth || chain->depth + awaits.depth > TP_PY_MAX_DEPTH)
        return true;
    memmove(chain->frames + awaits.depth, chain->frames, chain->depth * sizeof *chain->frames);
    for (size_t i = 0; i < awaits.depth; i++)
        chain->frames[i] = awaits.frames[awaits.depth - 1 - i];
    chain->depth += awaits.depth;
    chain->suspended = (uint16_t)awaits.depth;
    // Before the second reading, which shows that the frames have kept their code alive.
    bool has_code = tp_codes_find(&reader->codes, chain, tp_now(), reader->found) == 0;
    tp_awaits_follow(task, &again);
    return has_code && tp_awaits_are_same(&awaits, &again) && task == tp_main_thread_task(owner) &&
           !runs_python(interpreter, state);
}

static bool attempt_reading(struct tp_stack_reader *reader, const struct tp_interpreter *interpreter,
                            const char *state, struct reading *reading)
{
    struct tp_frame_chain *chain = &reader->chain;
    struct tp_gil_view before = tp_interpreter_gil(interpreter);
    tp_snapshot_take(&reader->snapshot, &reading->pages);
    if (!tp_frames_follow(&reader->snapshot, state, reading->owner, chain))
        return false;
    reading->pages = reader->snapshot.used;
    uint64_t copies = reader->codes.copies;
    // Before the confirmation, since a frame that is still there then has kept its code alive.
    size_t innermost = tp_codes_find(&reader->codes, chain, tp_now(), reader->found);
    bool has_new_code = copies != reader->codes.copies;

    struct tp_gil_view after = tp_interpreter_gil(interpreter);
    bool stood_still = before.last_holder != state && after.switches == before.switches;
    uint64_t chain_hash = hash_chain(chain);
    bool is_blocked = !before.is_held && !after.is_held && chain_hash == reading->chain_hash && !has_new_code;
    if (!stood_still && !is_blocked)
        innermost = confirm(reader, state, reading->owner, innermost);
    // If the sampler was held up, the frame may have given way to one just like it, with other code.
    if (!stood_still && has_new_code) {
        copies = reader->codes.copies;
        innermost = tp_max(innermost, tp_codes_find(&reader->codes, chain, tp_now(), reader->found));
        if (copies != reader->codes.copies)
            return false;
    }
    if ((chain->depth && innermost == chain->depth) ||
        (!innermost && !add_awaits(reader, interpreter, state, reading->owner)))
        return false;
    reading->key = define_stack(reader, innermost);
    reading->chain_hash = innermost ? 0 : chain_hash;
    reading->still_at_switches = stood_still && !chain->suspended ? before.switches : 0;
    return true;
}

bool tp_read_stack(struct tp_stack_reader *reader, const struct tp_interpreter *interpreter,
                   const char *state, pthread_t owner, uint64_t *key)
{
    reader->chain.depth = 0;
    struct reading *reading = last_reading(reader, state);
    if (!reading)
        return false;
    bool is_known = reading->owner == owner && (!reading->key || tp_is_defined(reading->key)) &&
                    reading->still_at_switches == tp_interpreter_gil(interpreter).switches;
    if (!is_known) {
        reading->owner = owner;
        reading->still_at_switches = 0;
    }
    for (unsigned i = 0; i < ATTEMPTS && !is_known; i++)
        is_known = attempt_reading(reader, interpreter, state, reading);
    *key = reading->key;
    return is_known;
}

const void *tp_outermost_frame(const struct tp_stack_reader *reader, const char *function,
                               const char *file_suffix)
{
    size_t depth = reader->chain.depth;
    return depth && tp_code_is(reader->found[depth - 1], function, file_suffix)
               ? reader->chain.frames[depth - 1].address
               : NULL;
}
