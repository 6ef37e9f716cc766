#include "agent/control/control.h"

#include "agent/control/budget.h"
#include "agent/control/exit.h"
#include "agent/core/channel/queue.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"
#include "agent/sources/cupti/activity.h"
#include "agent/sources/cupti/guest.h"
#include "agent/sources/cupti/kernel_records.h"
#include "agent/sources/cupti/subscriber.h"

#include <pthread.h>

#define RECORDING TPAGENT__STATE__STATE_RECORDING
#define PAUSED TPAGENT__STATE__STATE_PAUSED
#define BETWEEN_WINDOWS TPAGENT__STATE__STATE_BETWEEN_WINDOWS
#define HANDED_OVER TPAGENT__STATE__STATE_HANDED_OVER
#define FAILED TPAGENT__STATE__STATE_FAILED

#define FLUSH_PERIOD (200 * TP_MILLISECOND)
#define REQUEST_PATIENCE TP_SECOND
// How long running kernels get to finish before a forced flush takes their times.
#define KERNEL_PATIENCE (500 * TP_MILLISECOND)
// How long kernel records may stay on after a period, for the sake of its last replays.
#define REPLAY_PATIENCE (30 * TP_SECOND)
#define SETTLE_PERIOD (TP_MILLISECOND / 4)
// How long a guest that has stopped may keep its buffers before we flush them for it.
#define GUEST_PATIENCE (30 * TP_SECOND)

static struct tp_worker worker;
// The lowest bit says whether recording is paused. The rest is when that flips, or 0.
static _Atomic uint64_t pause_request;
static atomic_bool failed;
static atomic_bool flush_wanted;
static atomic_bool exiting;
static _Atomic uint64_t drain_deadline;

// Written by the control thread. Never held around a CUPTI call.
static pthread_mutex_t status_lock = PTHREAD_MUTEX_INITIALIZER;
static struct tp_control_status status = {.state = PAUSED};
static uint64_t status_since_ns;

// The control thread's own.
static uint64_t guest_last_active_ns;

static struct tp_control_status status_at(uint64_t time_ns)
{
    struct tp_control_status current = status;
    uint64_t passed = time_ns > status_since_ns && status_since_ns ? time_ns - status_since_ns : 0;
    current.elapsed_ns += passed;
    current.recording_ns += current.state == RECORDING ? passed : 0;
    return current;
}

struct tp_control_status tp_control_status(void)
{
    pthread_mutex_lock(&status_lock);
    struct tp_control_status current = status_at(tp_now());
    pthread_mutex_unlock(&status_lock);
    return current;
}

static void announce(Tpagent__State state, uint64_t time_ns)
{
    pthread_mutex_lock(&status_lock);
    status = status_at(time_ns);
    status.state = state;
    status.windows = tp_window_now().number;
    status_since_ns = time_ns;
    pthread_mutex_unlock(&status_lock);
    if (!tp_send(TP_MESSAGE_STATE, state, &time_ns, sizeof time_ns))
        tp_add_relaxed(&tp_lost.contexts, 1);
}

static void drain(uint64_t deadline_ns)
{
    tp_activity_flush(false);
    while (tp_activity_buffers_out() && !tp_load_relaxed(&tp_lost.device_fault) && tp_now() < deadline_ns) {
        tp_sleep(2 * TP_MILLISECOND);
        tp_activity_flush(false);
    }
    tp_activity_flush(true);
}

static bool is_paused(uint64_t now, uint64_t *wake_ns)
{
    uint64_t request = atomic_load(&pause_request);
    uint64_t flip_ns = request >> 1;
    if (flip_ns > now)
        *wake_ns = tp_min(*wake_ns, flip_ns);
    return (request & 1) != (flip_ns && flip_ns <= now);
}

static bool guest_has_buffers(void)
{
    return status.state == HANDED_OVER && tp_activity_guest_buffers_out();
}

static bool guest_has_records(uint64_t now)
{
    return tp_guest_wants_records() || (guest_has_buffers() && now - guest_last_active_ns < GUEST_PATIENCE);
}

// A guest may start again before it has taken its last buffers back, or never ask for them.
static void serve_guest(uint64_t now)
{
    if (tp_guest_wants_records()) {
        guest_last_active_ns = now;
        if (status.state == HANDED_OVER)
            tp_activity_lend_buffers(true);
    } else if (guest_has_buffers() && now - guest_last_active_ns >= GUEST_PATIENCE) {
        tp_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    }
}

static Tpagent__State wanted_state(uint64_t now, uint64_t *wake_ns)
{
    bool paused = is_paused(now, wake_ns);
    if (guest_has_records(now))
        return HANDED_OVER;
    if (tp_load_relaxed(&failed))
        return FAILED;
    if (paused || tp_settings.budget == 0)
        return paused ? PAUSED : RECORDING;
    if (status.state != RECORDING && status.state != BETWEEN_WINDOWS)
        tp_budget_restart(now);
    return tp_budget_is_open(now, wake_ns) ? RECORDING : BETWEEN_WINDOWS;
}

static void hand_over(void)
{
    uint64_t deadline_ns = tp_now() + KERNEL_PATIENCE;
    while (!tp_kernel_records_settle(deadline_ns))
        tp_sleep(SETTLE_PERIOD);
    tp_activity_lend_buffers(true);
    drain(deadline_ns);
    tp_activity_use_guest_clock();
}

static void enter(Tpagent__State state)
{
    Tpagent__State previous = status.state;
    if (previous == HANDED_OVER && state != FAILED && !tp_activity_claim())
        state = FAILED;
    if (state == RECORDING && !tp_kernel_records_start())
        state = FAILED;
    if (state == FAILED)
        tp_store_relaxed(&failed, true);
    if (tp_load_relaxed(&failed))
        tp_kernel_records_abandon();
    else if (state != RECORDING)
        tp_kernel_records_stop(state == BETWEEN_WINDOWS ? TP_MODE_IGNORE : TP_MODE_COUNT);

    uint64_t now = tp_now();
    announce(state, now);
    if (tp_settings.budget > 0 && (previous == RECORDING || state == RECORDING))
        tp_budget_switched(state == RECORDING, now);
    if (state == HANDED_OVER)
        hand_over();
}

static void update_state(uint64_t now, uint64_t *wake_ns)
{
    serve_guest(now);
    Tpagent__State state = wanted_state(now, wake_ns);
    if (state != status.state) {
        enter(state);
        *wake_ns = 0;
    }
    if (!tp_kernel_records_settle(status_since_ns + REPLAY_PATIENCE))
        *wake_ns = tp_min(*wake_ns, now + tp_max(SETTLE_PERIOD, (now - tp_min(now, status_since_ns)) / 4));
}

static bool agent_has_records(void)
{
    return status.state != HANDED_OVER && status.state != FAILED && !tp_load_relaxed(&failed);
}

static void drain_if_asked(void)
{
    uint64_t deadline_ns = atomic_exchange(&drain_deadline, 0);
    if (!deadline_ns || !agent_has_records())
        return;
    if (tp_activity_buffers_out())
        tp_check_for_device_fault();
    drain(deadline_ns);
}

static void flush(void)
{
    if (!agent_has_records() || tp_load_acquire(&exiting))
        return;
    // CUPTI keeps a faulted device's records until it is forced.
    if (status.state == RECORDING || tp_activity_buffers_out())
        tp_activity_flush(tp_load_relaxed(&tp_lost.device_fault) != NULL);
    tp_worker_wake(&tp_writer_worker);
}

static void *run(void *unused)
{
    (void)unused;
    uint64_t next_flush_ns = tp_now() + FLUSH_PERIOD;
    uint64_t wake_ns = 0;
    for (;;) {
        uint64_t ticket = tp_worker_sleep(&worker, wake_ns);
        uint64_t now = tp_now();
        bool is_due = now >= next_flush_ns;
        wake_ns = now + FLUSH_PERIOD;
        if (!tp_load_acquire(&exiting))
            update_state(now, &wake_ns);
        drain_if_asked();
        if (atomic_exchange(&flush_wanted, false) || is_due)
            flush();
        tp_worker_serve(&worker, ticket);
        if (is_due) {
            next_flush_ns = now + FLUSH_PERIOD;
            if (!tp_load_acquire(&exiting) && tp_guest_watch_libraries())
                tp_exit_precede_new_libraries();
        }
        wake_ns = tp_min(wake_ns, next_flush_ns);
    }
    return NULL;
}

static bool start(void)
{
    if (!tp_activity_claim())
        return false;
    tp_store_relaxed(&pause_request, tp_settings.start_paused);
    uint64_t wake_ns = 0;
    enter(wanted_state(tp_now(), &wake_ns));
    if (status.state == FAILED)
        return false;
    // Before the thread exists, since only one thread may do this.
    tp_guest_watch_libraries();
    bool started = tp_worker_start(&worker, "tpagent-control", run);
    if (!started)
        tp_error_once("not recording: cannot start a thread");
    return started;
}

bool tp_control_start(void)
{
    bool started = start();
    if (!started)
        tp_activity_release();
    return started;
}

void tp_control_reconsider(void)
{
    if (tp_mode_of(tp_mode_word()) != TP_MODE_OFF)
        tp_worker_ask_and_wait(&worker, tp_now() + REQUEST_PATIENCE);
}

void tp_control_set_paused(bool paused, uint64_t duration_ns)
{
    atomic_store(&pause_request, (duration_ns ? tp_now() + duration_ns : 0) << 1 | paused);
    tp_control_reconsider();
}

void tp_control_flush(void)
{
    atomic_store(&flush_wanted, true);
    tp_control_reconsider();
}

void tp_control_fail(void)
{
    atomic_store(&failed, true);
    tp_worker_wake(&worker);
}

void tp_control_go_quiet(void)
{
    // The round that is under way may be inside CUPTI.
    if (!atomic_exchange(&exiting, true))
        tp_worker_ask_and_wait(&worker, tp_now() + 100 * TP_MILLISECOND);
}

void tp_control_finish(uint64_t deadline_ns)
{
    tp_store_release(&exiting, true);
    uint64_t now = tp_now();
    atomic_store(&drain_deadline, now + tp_min(KERNEL_PATIENCE, (tp_max(deadline_ns, now) - now) / 2));
    tp_worker_ask_and_wait(&worker, deadline_ns);
}
