// A graph keeps the instrumentation of its last recorded replay. Replayed with the records off, it overwrites
// that replay's end times if CUPTI has not read them yet. So the records stay on until it has.
#include "agent/sources/cupti/kernel_records.h"

#include "agent/core/losses.h"
#include "agent/driver/launches.h"
#include "agent/sources/cupti/activity.h"

static enum {
    OFF,
    ON,
    AWAITING_LAUNCHES,
    AWAITING_RECORDS,
} phase;
static enum tp_mode mode_when_off;

bool tp_kernel_records_start(void)
{
    if (phase == OFF) {
        tp_mode_set(TP_MODE_EDGE);
        if (!tp_activity_enable())
            return false;
    }
    phase = ON;
    tp_mode_set(TP_MODE_RECORD);
    return true;
}

void tp_kernel_records_stop(enum tp_mode mode)
{
    mode_when_off = mode;
    if (phase == OFF)
        tp_mode_set(mode);
    if (phase != ON)
        return;
    tp_mode_set(TP_MODE_EDGE);
    for (struct tp_thread *thread = tp_threads(); thread; thread = thread->next)
        thread->last_recorded_launch = atomic_load(&thread->unpublished_launch);
    phase = AWAITING_LAUNCHES;
}

static bool recorded_launches_have_returned(void)
{
    for (struct tp_thread *thread = tp_threads(); thread; thread = thread->next)
        if (thread->last_recorded_launch &&
            thread->last_recorded_launch == tp_load_acquire(&thread->unpublished_launch))
            return false;
    return true;
}

static bool wanted_records_are_safe(void)
{
    if (phase == AWAITING_LAUNCHES) {
        if (!recorded_launches_have_returned())
            return false;
        if (tp_take_recorded_replays())
            tp_activity_mark_buffers();
        phase = AWAITING_RECORDS;
    }
    if (tp_activity_marked_buffers_out())
        tp_activity_flush(false);
    return !tp_activity_marked_buffers_out();
}

bool tp_kernel_records_settle(uint64_t deadline_ns)
{
    if (phase == OFF || phase == ON)
        return true;
    if (!wanted_records_are_safe()) {
        if (tp_now() < deadline_ns)
            return false;
        tp_store_release(&tp_lost.spoiled_replays_end_ns, tp_now());
    }
    tp_activity_disable();
    phase = OFF;
    tp_mode_set(mode_when_off);
    return true;
}

void tp_kernel_records_abandon(void)
{
    phase = OFF;
    tp_mode_set(TP_MODE_COUNT);
}
