#include "agent/writer/states.h"

#include "agent/writer/batch.h"

enum {
    // Records arrive within a second or so, and a window lasts milliseconds at least.
    KEPT_CHANGES = 1024,
};

static struct {
    struct tp_state_message changes[KEPT_CHANGES];
    size_t count;
} history;

static const struct tp_state_message *change_before_last(size_t age)
{
    return &history.changes[(history.count - 1 - age) % KEPT_CHANGES];
}

void tp_states_add_current(void)
{
    Tpagent__StateChange change = TPAGENT__STATE_CHANGE__INIT;
    change.time_ns = change_before_last(0)->time_ns;
    change.state = change_before_last(0)->state;
    change.window_cause = change_before_last(0)->window_cause;
    TP_BATCH_ADD(state_changes, &change);
}

void tp_states_read(const struct tp_message *message)
{
    history.changes[history.count++ % KEPT_CHANGES] = *(const struct tp_state_message *)message->data;
    tp_states_add_current();
}

bool tp_has_rested_since(uint64_t time_ns)
{
    return history.count && change_before_last(0)->state == TPAGENT__STATE__STATE_BETWEEN_WINDOWS &&
           change_before_last(0)->time_ns <= time_ns;
}

bool tp_has_paused_since(uint64_t time_ns)
{
    for (size_t age = 0; age < tp_min(history.count, KEPT_CHANGES); age++) {
        const struct tp_state_message *change = change_before_last(age);
        if (change->state != TPAGENT__STATE__STATE_RECORDING &&
            change->state != TPAGENT__STATE__STATE_BETWEEN_WINDOWS)
            return true;
        if (change->time_ns <= time_ns)
            break;
    }
    return false;
}

bool tp_was_recording_at(uint64_t time_ns)
{
    // Around a hand-over, a copy can be timed by the guest's clock, which is anywhere.
    bool has_had_others = history.count > 1;
    if (has_had_others && time_ns > tp_now() + TP_SECOND)
        return false;
    for (size_t age = 0; age < tp_min(history.count, KEPT_CHANGES); age++)
        if (change_before_last(age)->time_ns <= time_ns || !has_had_others)
            return change_before_last(age)->state == TPAGENT__STATE__STATE_RECORDING;
    return false;
}
