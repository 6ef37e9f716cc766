#include "agent/core/step_clock.h"

#include "agent/core/mailbox.h"
#include "agent/core/pieces.h"

#define POLL_PERIOD (TP_MILLISECOND / 20)

static struct {
    // A thread that finds it taken skips its tick.
    atomic_bool is_ticking;
    struct tp_step_counter counter;
    struct tp_pieces pieces;

    // Its count, for other threads.
    _Atomic uint64_t count, last_ns, period_ns, no_work_ns;
    atomic_bool has_no_work, is_in_batch;
    _Atomic uint32_t pieces_in_step;

    // Each hold has a number, from 1, so that a thread which wakes late cannot be taken for the next one's.
    _Atomic uint64_t hold, held;
    // 0 once a thread has taken it.
    _Atomic uint64_t wanted_step;
    _Atomic uint64_t patience_ns;
} steps;

struct tp_step_count tp_step_clock_read(void)
{
    // Pairs with count_step: the rest is at least as new as the count.
    uint64_t count = tp_load_acquire(&steps.count);
    return (struct tp_step_count){count, tp_load_relaxed(&steps.last_ns), tp_load_relaxed(&steps.period_ns),
                                  tp_load_relaxed(&steps.has_no_work), tp_load_relaxed(&steps.no_work_ns)};
}

bool tp_step_clock_is_in_batch(void)
{
    return tp_load_relaxed(&steps.is_in_batch);
}

uint32_t tp_step_clock_pieces(void)
{
    return (uint32_t)tp_max(tp_load_relaxed(&steps.pieces_in_step), 1);
}

// Returns the number of the step that the mark counts, or 0.
static uint64_t count_step(Tpagent__StepMarkKind kind, uint64_t key, uint64_t time_ns)
{
    bool counts = tp_step_counter_see(&steps.counter, kind, key, time_ns);
    struct tp_step_count counted = steps.counter.steps;
    tp_store_relaxed(&steps.pieces_in_step, steps.counter.rank == TP_RANK_REPLAY
                                                ? tp_pieces_see(&steps.pieces, key, counted.count)
                                                : 1);
    tp_store_relaxed(&steps.period_ns, counted.period_ns);
    tp_store_relaxed(&steps.last_ns, counted.last_ns);
    tp_store_relaxed(&steps.has_no_work, counted.has_no_work);
    tp_store_relaxed(&steps.is_in_batch, steps.counter.rank == TP_RANK_SERVER && !counted.has_no_work);
    tp_store_relaxed(&steps.no_work_ns, counted.no_work_ns);
    tp_store_release(&steps.count, counted.count);
    return counts ? counted.count : 0;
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

struct tp_step_tick tp_step_clock_tick(Tpagent__StepMarkKind kind, uint64_t key, uint64_t time_ns)
{
    if (atomic_exchange(&steps.is_ticking, true))
        return (struct tp_step_tick){0};
    bool is_heeded = tp_step_counter_heeds(&steps.counter, tp_step_mark_rank(kind, key), time_ns);
    uint64_t step = is_heeded ? count_step(kind, key, time_ns) : 0;
    atomic_store(&steps.is_ticking, false);
    return (struct tp_step_tick){is_heeded, wait_if_wanted(step)};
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
