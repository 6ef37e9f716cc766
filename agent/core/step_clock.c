#include "agent/core/step_clock.h"

#include "agent/core/mailbox.h"

#define POLL_PERIOD (TP_MILLISECOND / 20)

static struct {
    // A thread that finds it taken skips its tick.
    atomic_bool is_ticking;
    struct tp_step_counter counter;

    // Its count, for other threads.
    _Atomic uint64_t count, last_ns, period_ns;

    // Each hold has a number, from 1, so that a thread which wakes late cannot be taken for the next one's.
    _Atomic uint64_t hold, held;
    // 0 once a thread has taken it.
    _Atomic uint64_t wanted_step;
    _Atomic uint64_t patience_ns;
} steps;

struct tp_step_count tp_step_clock_read(void)
{
    return (struct tp_step_count){atomic_load(&steps.count), atomic_load(&steps.last_ns),
                                  atomic_load(&steps.period_ns)};
}

// Returns the number of the step that has ended, or 0.
static uint64_t count_step(Tpagent__StepMarkKind kind, uint64_t key, uint64_t time_ns)
{
    if (!tp_step_counter_see(&steps.counter, kind, key, time_ns))
        return 0;
    struct tp_step_count counted = steps.counter.steps;
    atomic_store(&steps.period_ns, counted.period_ns);
    atomic_store(&steps.last_ns, counted.last_ns);
    atomic_store(&steps.count, counted.count);
    return counted.count;
}

static bool wait_if_wanted(uint64_t step)
{
    uint64_t wanted = atomic_load(&steps.wanted_step);
    // After the step, which tp_step_clock_hold stores last.
    uint64_t hold = atomic_load(&steps.hold);
    if (!wanted || step < wanted || !atomic_compare_exchange_strong(&steps.wanted_step, &wanted, 0))
        return false;
    atomic_store(&steps.held, hold);
    tp_worker_wake(&tp_mailbox.worker);
    uint64_t deadline_ns = tp_now() + atomic_load(&steps.patience_ns);
    while (atomic_load(&steps.hold) == hold && tp_now() < deadline_ns)
        tp_sleep(POLL_PERIOD);
    atomic_compare_exchange_strong(&steps.held, &hold, 0);
    return true;
}

bool tp_step_clock_tick(Tpagent__StepMarkKind kind, uint64_t key, uint64_t time_ns)
{
    if (atomic_exchange(&steps.is_ticking, true))
        return false;
    uint64_t step = count_step(kind, key, time_ns);
    atomic_store(&steps.is_ticking, false);
    return wait_if_wanted(step);
}

void tp_step_clock_hold(uint64_t step, uint64_t patience_ns)
{
    atomic_store(&steps.wanted_step, 0);
    atomic_store(&steps.patience_ns, patience_ns);
    atomic_fetch_add(&steps.hold, 1);
    atomic_store(&steps.wanted_step, step);
}

bool tp_step_clock_holds(void)
{
    uint64_t held = atomic_load(&steps.held);
    return held && held == atomic_load(&steps.hold);
}
