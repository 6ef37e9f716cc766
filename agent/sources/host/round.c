#include "agent/sources/host/round.h"

#include "agent/context/python/threads.h"
#include "agent/core/losses.h"
#include "agent/core/step_clock.h"
#include "agent/sources/host/thread_names.h"

#define THREAD_STATE(name) TPAGENT__THREAD_STATE__THREAD_STATE_##name

static Tpagent__ThreadState state_of(const struct tp_interpreter *interpreter, struct tp_gil_view gil,
                                     struct tp_python_thread thread)
{
    bool holds = gil.last_holder == thread.state;
    if (!gil.is_held || (!holds && !tp_interpreter_blocks(interpreter, thread.handle)))
        return THREAD_STATE(OUTSIDE_GIL);
    if (tp_interpreter_is_collecting(interpreter))
        return THREAD_STATE(COLLECTING_GARBAGE);
    return holds ? THREAD_STATE(RUNNING) : THREAD_STATE(WAITING_FOR_GIL);
}

// False if there is nothing to record.
static bool take_sample(struct tp_stack_reader *reader, const struct tp_interpreter *interpreter,
                        struct tp_python_thread thread, struct tp_sample_record *sample)
{
    *sample = (struct tp_sample_record){{sizeof *sample, TP_RECORD_SAMPLE}, thread.id, .time_ns = tp_now()};
    if (!tp_read_stack(reader, interpreter, thread.state, thread.handle, &sample->stack)) {
        tp_add_relaxed(&tp_lost.torn_samples, 1);
        return false;
    }
    if (!sample->stack)
        return false;
    struct tp_gil_view gil = tp_interpreter_gil(interpreter);
    sample->state = state_of(interpreter, gil, thread);
    bool waits = sample->state != THREAD_STATE(OUTSIDE_GIL) && gil.last_holder != thread.state;
    if (waits && !tp_read_stack(reader, interpreter, gil.last_holder, 0, &sample->holder_stack))
        sample->holder_stack = 0;
    uint64_t name = sample->holder_stack ? tp_read_thread_name(reader, gil.last_holder) : 0;
    // A thread that has had the GIL all along has not ended, and left its memory to another.
    sample->holder_name = tp_interpreter_gil(interpreter).switches == gil.switches ? name : 0;
    return true;
}

void tp_sample_threads(struct tp_thread *own, struct tp_stack_reader *reader,
                       const struct tp_interpreter *interpreter, uint64_t flight_ns)
{
    uint64_t step = tp_step_clock_read().count;
    for (struct tp_thread *other = tp_threads(); other; other = other->next) {
        struct tp_python_thread thread = tp_python_thread_of(other);
        struct tp_sample_record sample;
        if (!thread.state || !take_sample(reader, interpreter, thread, &sample))
            continue;
        sample.record.kind = flight_ns ? TP_RECORD_FLIGHT_SAMPLE : TP_RECORD_SAMPLE;
        sample.period_us = (uint32_t)tp_min(flight_ns / 1000, INT32_MAX);
        sample.step = step;
        // If the thread has ended meanwhile, these may be the frames of one that took its place.
        struct tp_python_thread after = tp_python_thread_of(other);
        if (after.state != thread.state || after.id != thread.id)
            tp_add_relaxed(&tp_lost.torn_samples, 1);
        else if (!tp_chunks_append(&own->cursor, &sample.record))
            tp_add_relaxed(&tp_lost.samples, 1);
    }
}
