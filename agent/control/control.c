#include "agent/control/control.h"

#include "agent/context/steps/batches.h"
#include "agent/context/steps/function.h"
#include "agent/context/steps/search.h"
#include "agent/context/torch/operators.h"
#include "agent/context/torch/replays.h"
#include "agent/context/torch/switch.h"
#include "agent/control/exit.h"
#include "agent/control/guests.h"
#include "agent/control/sources.h"
#include "agent/core/identity.h"
#include "agent/core/libcuda.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/program_settings.h"
#include "agent/core/progress.h"
#include "agent/core/recurrence.h"
#include "agent/core/settings.h"
#include "proto/hash.h"

#define FLUSH_PERIOD (200 * TP_MILLISECOND)
// How long a step is held for a window to open or close.
#define SWITCH_PATIENCE (250 * TP_MILLISECOND)

// A long job should not learn only at its end that TPAGENT_STEP is wrong.
#define STEP_FUNCTION_PATIENCE (600 * TP_SECOND)

// The control thread's own, once it exists.
static struct tp_policy policy;

static struct tp_schedule_inputs observe_program(uint64_t now_ns)
{
    return (struct tp_schedule_inputs){
        .now_ns = now_ns,
        .wall_ns = (uint64_t)tp_clock_ns(CLOCK_REALTIME),
        .holds_step = tp_step_clock_holds(),
        .steps = tp_step_clock_read(),
        .pieces = tp_step_clock_pieces(),
        .recurrence = tp_recurrence_read(),
        .launch_ns = tp_load_relaxed(&tp_program_progress.launch_ns),
        .new_code_ns = tp_load_relaxed(&tp_program_progress.new_code_ns),
        .server_is_starting = tp_server_is_starting(),
        .requested_until_ns = atomic_load(&tp_mailbox.requested_until_ns),
        .suspects_stall = atomic_exchange(&tp_mailbox.suspects_stall, false),
        .detaches = tp_load_relaxed(&tp_lost.detaches),
    };
}

static void decide(uint64_t now_ns)
{
    uint64_t pause = atomic_load(&tp_mailbox.pause);
    struct tp_policy_inputs inputs = {now_ns,
                                      pause & 1,
                                      pause >> 1,
                                      atomic_load(&tp_mailbox.failed),
                                      .new_load = tp_take_load(),
                                      .program = observe_program(now_ns)};
    tp_guests_observe(&inputs);
    policy = tp_policy_decide(policy, &inputs);
    tp_guests_serve(policy.guest_action);
    tp_window_set(tp_settings.every_ns ? policy.schedule.window : policy.budget.window);
    if (policy.budget.is_unmet)
        tp_warn_once(
            "TPAGENT_BUDGET=%g%% cannot be met: the GPU waits for this program's launches, and CUPTI slows "
            "those by more than that even between windows. Recording goes on at a low rate. "
            "TPAGENT_EVERY=10m costs "
            "nothing between its windows",
            policy.budget.share * 100);
}

static void enter(Tpagent__State state)
{
    if (!tp_sources_set_level(state)) {
        tp_post_failure();
        tp_sources_set_level(state = TP_STATE(FAILED));
    }
    uint64_t now_ns = tp_now();
    tp_recurrence_restart(now_ns);
    tp_state_announce(state, now_ns);
    policy = tp_policy_entered(policy, state, now_ns);
}

static void prepare_window(void)
{
    // CUPTI allocates on this thread as it attaches, which must not spoil another thread's capture.
    TP_DRIVER(cuThreadExchangeStreamCaptureMode, &(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED});
    if (!tp_sources_prepare(policy.schedule.cause == TPAGENT__WINDOW_CAUSE__WINDOW_CAUSE_REQUEST))
        return;
    struct tp_schedule_inputs program = observe_program(tp_now());
    tp_schedule_prepared(&policy.schedule, &program);
    policy.wake_ns = 0;
}

// Returns when to do so again at the latest.
static uint64_t update_state(uint64_t now_ns)
{
    uint64_t held_step = policy.schedule.held_step;
    decide(now_ns);
    if (policy.schedule.phase == TP_SCHEDULE_PREPARING)
        prepare_window();
    if (policy.wanted != policy.state) {
        enter(policy.wanted);
        if (policy.schedule.steps)
            tp_operators_sample_step(policy.schedule.steps);
    }
    if (policy.schedule.held_step != held_step)
        tp_step_clock_hold(policy.schedule.held_step, SWITCH_PATIENCE);
    return tp_min(policy.wake_ns, tp_sources_settle(now_ns));
}

static bool watch_libraries(void)
{
    bool has_new = tp_guests_watch_libraries();
    if (has_new)
        tp_send_nvidia_libraries();
    if (has_new && tp_detaches())
        tp_torch_replays_intercept();
    return has_new;
}

static void watch_step_function(uint64_t age_ns)
{
    if (!atomic_load(&tp_mailbox.exiting))
        tp_step_search_soon();
    if (age_ns > STEP_FUNCTION_PATIENCE)
        tp_step_function_warn_if_unseen();
}

static void *run(void *unused)
{
    (void)unused;
    uint64_t start_ns = tp_now(), next_flush_ns = start_ns + FLUSH_PERIOD;
    for (uint64_t wake_ns = 0;; wake_ns = tp_min(wake_ns, next_flush_ns)) {
        uint64_t ticket = tp_worker_sleep(&tp_mailbox.worker, wake_ns);
        uint64_t now_ns = tp_now();
        bool is_due = now_ns >= next_flush_ns;
        wake_ns = atomic_load(&tp_mailbox.exiting) ? UINT64_MAX : update_state(now_ns);
        tp_sources_flush(is_due);
        tp_worker_serve(&tp_mailbox.worker, ticket);
        if (is_due) {
            next_flush_ns = now_ns + FLUSH_PERIOD;
            watch_step_function(now_ns - start_ns);
            tp_send_cpu_count();
            if (!atomic_load(&tp_mailbox.exiting) && watch_libraries()) {
                tp_exit_precede_new_libraries();
                // No module load is seen that would lead to this.
                if (tp_detaches())
                    tp_operators_attach();
            }
        }
    }
    return NULL;
}

// The same on all ranks of a job.
static uint64_t seed_of_job(void)
{
    const char *name = *tp_identity.run ? tp_identity.run : tp_identity.job;
    return *name || tp_identity.rank >= 0 ? XXH3_64bits(name, strlen(name)) : tp_identity.random;
}

bool tp_control_start(void)
{
    policy =
        (struct tp_policy){TP_STATE(PAUSED), .budget = tp_budget_new(tp_settings.budget, tp_identity.random)};
    policy.has_schedule = tp_detaches();
    policy.schedule = tp_schedule_new(tp_settings.every_ns, seed_of_job(),
                                      tp_settings.every_ns && !tp_settings.start_dormant);
    tp_store_relaxed(&tp_mailbox.pause,
                     tp_settings.start_paused || (tp_settings.start_dormant && !tp_settings.every_ns));
    decide(tp_now());
    enter(policy.wanted);
    if (policy.state == TP_STATE(FAILED))
        return false;
    // Before the thread exists, since only one thread may redirect imports.
    watch_libraries();
    tp_exit_intercept();
    return tp_worker_start(&tp_mailbox.worker, "tpagent-control", run);
}
