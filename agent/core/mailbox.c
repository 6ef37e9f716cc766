#include "agent/core/mailbox.h"

#include "agent/core/mode.h"

struct tp_mailbox tp_mailbox;

void tp_post_change(void)
{
    if (tp_mode_of(tp_mode_word()) != TP_MODE_OFF)
        tp_worker_ask_and_wait(&tp_mailbox.worker, tp_now() + TP_SECOND);
}

void tp_post_pause(bool paused, uint64_t duration_ns)
{
    atomic_store(&tp_mailbox.pause, (duration_ns ? tp_now() + duration_ns : 0) << 1 | paused);
    tp_post_change();
}

void tp_post_window(uint64_t duration_ns)
{
    atomic_store(&tp_mailbox.requested_until_ns, tp_now() + duration_ns);
    tp_post_pause(false, 0);
}

void tp_post_flush(void)
{
    atomic_store(&tp_mailbox.flush_wanted, true);
    tp_post_change();
}

void tp_post_failure(void)
{
    atomic_store(&tp_mailbox.failed, true);
    tp_worker_wake(&tp_mailbox.worker);
}

void tp_post_load(struct tp_recorded_load load)
{
    tp_add_relaxed(&tp_mailbox.runs, load.runs);
    tp_add_relaxed(&tp_mailbox.awaited_launches, load.awaited_launches);
    tp_add_relaxed(&tp_mailbox.nodes_of_awaited_replays, load.nodes_of_awaited_replays);
    tp_add_relaxed(&tp_mailbox.replayed_runs, load.replayed_runs);
}

struct tp_recorded_load tp_take_load(void)
{
    return (struct tp_recorded_load){atomic_exchange(&tp_mailbox.runs, 0),
                                     atomic_exchange(&tp_mailbox.awaited_launches, 0),
                                     atomic_exchange(&tp_mailbox.nodes_of_awaited_replays, 0),
                                     atomic_exchange(&tp_mailbox.replayed_runs, 0)};
}
