// A graph keeps the instrumentation of its last recorded replay. Replayed with the records off, it overwrites
// that replay's end times if CUPTI has not read them yet. So the records stay on until it has.
#include "agent/sources/cupti/kernel_records.h"

#include "agent/core/losses.h"
#include "agent/core/settings.h"
#include "agent/core/thread.h"
#include "agent/driver/launches.h"
#include "agent/sources/cupti/activity.h"
#include "agent/sources/cupti/kinds.h"

static struct {
    enum {
        OFF,
        ON,
        AWAITING_LAUNCHES,
        AWAITING_RECORDS,
    } phase;
    enum tp_mode mode_when_off;
} records;

// The control thread's own: the launch that a thread was in when recording ended.
TP_THREAD_PART(last_recorded_launch, uint32_t, NULL)

bool tp_kernel_records_start(void)
{
    if (records.phase == OFF) {
        tp_mode_set(TP_MODE_EDGE);
        if (!tp_kinds_enable_kernels())
            return false;
    }
    records.phase = ON;
    tp_mode_set(TP_MODE_RECORD);
    return true;
}

void tp_kernel_records_stop(enum tp_mode mode)
{
    records.mode_when_off = mode;
    if (records.phase == OFF)
        tp_mode_set(mode);
    if (records.phase != ON)
        return;
    tp_mode_set(TP_MODE_EDGE);
    for (struct tp_thread *thread = tp_threads(); thread; thread = thread->next)
        *last_recorded_launch(thread) = atomic_load(&thread->unpublished_launch);
    records.phase = AWAITING_LAUNCHES;
}

static bool recorded_launches_have_returned(void)
{
    for (struct tp_thread *thread = tp_threads(); thread; thread = thread->next)
        if (*last_recorded_launch(thread) &&
            *last_recorded_launch(thread) == tp_load_acquire(&thread->unpublished_launch))
            return false;
    return true;
}

bool tp_kernel_records_have_come(void)
{
    if (records.phase == AWAITING_LAUNCHES) {
        if (!recorded_launches_have_returned())
            return false;
        // A detach loses every record that CUPTI still holds.
        if (tp_take_recorded_replays() || tp_detaches())
            tp_activity_mark_buffers();
        records.phase = AWAITING_RECORDS;
    }
    if (tp_activity_marked_buffers_out())
        tp_activity_flush(false);
    return !tp_activity_marked_buffers_out();
}

bool tp_kernel_records_settle(uint64_t deadline_ns)
{
    if (records.phase == OFF || records.phase == ON)
        return true;
    if (!tp_kernel_records_have_come()) {
        if (tp_now() < deadline_ns)
            return false;
        atomic_store(&tp_lost.spoiled_replays_end_ns, tp_now());
    }
    tp_kinds_disable_kernels();
    records.phase = OFF;
    tp_mode_set(records.mode_when_off);
    return true;
}

void tp_kernel_records_are_gone(void)
{
    // The end of a launch that was under way will never be reported.
    for (struct tp_thread *thread = tp_threads(); thread; thread = thread->next)
        atomic_store(&thread->unpublished_launch, 0);
    records.phase = OFF;
    tp_mode_set(records.mode_when_off);
}

void tp_kernel_records_abandon(void)
{
    records.phase = OFF;
    tp_mode_set(TP_MODE_COUNT);
}
