#include "agent/core/recurrence.h"

enum {
    // Handles that share a slot seem to recur sooner. One of the rarest is enough, so few need be alone.
    SLOTS = 4096,
};

static struct {
    _Atomic uint64_t start_ns, last_ns, longest_ns, runs;
    _Atomic uint64_t launched_ns[SLOTS];
} seen;

void tp_recurrence_restart(uint64_t now_ns)
{
    tp_store_relaxed(&seen.start_ns, now_ns);
    tp_store_relaxed(&seen.last_ns, now_ns);
    tp_store_relaxed(&seen.longest_ns, 0);
    tp_store_relaxed(&seen.runs, 0);
}

struct tp_recurrence tp_recurrence_read(void)
{
    return (struct tp_recurrence){tp_load_relaxed(&seen.start_ns), tp_load_relaxed(&seen.last_ns),
                                  tp_load_relaxed(&seen.longest_ns), tp_load_relaxed(&seen.runs)};
}

static _Atomic uint64_t *slot_of(uint64_t handle)
{
    return &seen.launched_ns[tp_mix(handle, 0) % SLOTS];
}

void tp_recurrence_note_launch(uint64_t handle, uint64_t time_ns)
{
    uint64_t before_ns = tp_max(tp_load_relaxed(slot_of(handle)), tp_load_relaxed(&seen.start_ns));
    tp_store_relaxed(slot_of(handle), time_ns);
    tp_store_relaxed(&seen.last_ns, time_ns);
    if (time_ns > before_ns + tp_load_relaxed(&seen.longest_ns))
        tp_store_relaxed(&seen.longest_ns, time_ns - before_ns);
}

void tp_recurrence_note_new(uint64_t handle, uint64_t time_ns)
{
    tp_store_relaxed(slot_of(handle), time_ns);
}

void tp_recurrence_note_runs(uint64_t count)
{
    tp_add_relaxed(&seen.runs, count);
}
