#include "agent/control/control.h"

#include "agent/control/exit.h"
#include "agent/control/guests.h"
#include "agent/control/sources.h"
#include "agent/core/identity.h"
#include "agent/core/log.h"
#include "agent/core/settings.h"

#define FLUSH_PERIOD (200 * TP_MILLISECOND)

// The control thread's own, once it exists.
static struct tp_policy policy;

static void decide(uint64_t now_ns)
{
    uint64_t pause = atomic_load(&tp_mailbox.pause);
    struct tp_policy_inputs inputs = {now_ns, pause & 1, pause >> 1, atomic_load(&tp_mailbox.failed),
                                      .new_load = tp_take_load()};
    tp_guests_observe(&inputs);
    policy = tp_policy_decide(policy, &inputs);
    tp_guests_serve(policy.guest_action);
    tp_window_set(policy.budget.window);
    if (policy.budget.is_unmet)
        tp_warn_once(
            "TPAGENT_BUDGET=%g%% cannot be met: the GPU waits for this program's launches, and CUPTI slows "
            "those by more than that even between windows. Recording goes on at a low rate",
            policy.budget.share * 100);
}

static void enter(Tpagent__State state)
{
    if (!tp_sources_set_level(state)) {
        tp_post_failure();
        tp_sources_set_level(state = TP_STATE(FAILED));
    }
    uint64_t now_ns = tp_now();
    tp_state_announce(state, now_ns);
    policy = tp_policy_entered(policy, state, now_ns);
}

// Returns when to do so again at the latest.
static uint64_t update_state(uint64_t now_ns)
{
    decide(now_ns);
    if (policy.wanted != policy.state)
        enter(policy.wanted);
    return tp_min(policy.wake_ns, tp_sources_settle(now_ns));
}

static void *run(void *unused)
{
    (void)unused;
    uint64_t next_flush_ns = tp_now() + FLUSH_PERIOD;
    for (uint64_t wake_ns = 0;; wake_ns = tp_min(wake_ns, next_flush_ns)) {
        uint64_t ticket = tp_worker_sleep(&tp_mailbox.worker, wake_ns);
        uint64_t now_ns = tp_now();
        bool is_due = now_ns >= next_flush_ns;
        wake_ns = atomic_load(&tp_mailbox.exiting) ? UINT64_MAX : update_state(now_ns);
        tp_sources_flush(is_due);
        tp_worker_serve(&tp_mailbox.worker, ticket);
        if (is_due) {
            next_flush_ns = now_ns + FLUSH_PERIOD;
            if (!atomic_load(&tp_mailbox.exiting) && tp_guests_watch_libraries())
                tp_exit_precede_new_libraries();
        }
    }
    return NULL;
}

bool tp_control_start(void)
{
    policy =
        (struct tp_policy){TP_STATE(PAUSED), .budget = tp_budget_new(tp_settings.budget, tp_identity.random)};
    tp_store_relaxed(&tp_mailbox.pause, tp_settings.start_paused);
    decide(tp_now());
    enter(policy.wanted);
    if (policy.state == TP_STATE(FAILED))
        return false;
    // Before the thread exists, since only one thread may redirect imports.
    tp_guests_watch_libraries();
    tp_exit_intercept();
    return tp_worker_start(&tp_mailbox.worker, "tpagent-control", run);
}
