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

void tp_recurrence_note(uint64_t handle, uint64_t time_ns, uint64_t runs)
{
    _Atomic uint64_t *launched_ns = &seen.launched_ns[tp_mix(handle, 0) % SLOTS];
    uint64_t before_ns = tp_max(tp_load_relaxed(launched_ns), tp_load_relaxed(&seen.start_ns));
    tp_store_relaxed(launched_ns, time_ns);
    tp_store_relaxed(&seen.last_ns, time_ns);
    tp_store_relaxed(&seen.runs, tp_load_relaxed(&seen.runs) + runs);
    if (time_ns > before_ns + tp_load_relaxed(&seen.longest_ns))
        tp_store_relaxed(&seen.longest_ns, time_ns - before_ns);
}
