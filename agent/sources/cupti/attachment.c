#include "agent/sources/cupti/attachment.h"

#include "agent/context/torch/switch.h"
#include "agent/core/identity.h"
#include "agent/core/libcuda.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/progress.h"
#include "agent/core/settings.h"
#include "agent/core/step_clock.h"
#include "agent/driver/faults.h"
#include "agent/driver/graphs.h"
#include "agent/driver/modules.h"
#include "agent/sources/cupti/activity.h"
#include "agent/sources/cupti/api.h"
#include "agent/sources/cupti/detach_rule.h"
#include "agent/sources/cupti/finalizer.h"
#include "agent/sources/cupti/guest.h"
#include "agent/sources/cupti/kernel_records.h"
#include "agent/sources/cupti/kinds.h"
#include "agent/sources/cupti/subscriber.h"

// For the window's kernels to finish, and then for a place to detach at while the program goes on launching.
#define PATIENCE (10 * TP_SECOND)
#define POLL_PERIOD (TP_MILLISECOND / 4)

static struct {
    enum {
        DETACHED,
        PREPARED,
        ATTACHED,
        // The rest is leaving.
        AWAITING_RECORDS,
        AWAITING_IDLE_STEP,
        AWAITING_CALL,
    } phase;
    uint64_t since_ns;
    struct tp_detach_plan plan;
    // Those on which the plan rests.
    struct tp_habits habits;
    bool has_held_step;
} attachment;

static struct tp_detach_facts gather_facts(uint64_t now_ns)
{
    struct tp_step_count steps = tp_step_clock_read();
    return (struct tp_detach_facts){
        .now_ns = now_ns,
        .habits = tp_habits(),
        .cupti_version = tp_identity.cupti_version,
        .devices = (unsigned)__builtin_popcountll(tp_load_relaxed(&tp_program_progress.devices)),
        .has_guest = tp_guest_has_come(),
        .has_fault = atomic_load(&tp_lost.device_fault),
        .has_special_collector =
            tp_collects(TP_COLLECT_LINES | TP_COLLECT_TENSORS) || tp_settings.hardware_trace,
        .has_conditional_graphs = tp_graph_bodies() != TP_BODIES_NONE,
        .is_one_of_several_ranks = tp_identity.world_size > 1,
        .steps_go_on = tp_steps_go_on(steps, now_ns) || steps.has_no_work,
    };
}

static void note_listening(bool listens)
{
    tp_store_relaxed(&tp_program_progress.listening_since_ns, listens ? tp_now() : 0);
}

// CUPTI 13.0 misses a context whose creation ends while it subscribes, and crashes at the first launch there.
// Loading a library waits for any creation that is under way. One that begins later takes longer than CUPTI.
static void await_new_contexts(void)
{
    // Empty text, padded for the driver's look at its magic number. Any real image would load the compiler.
    static const char no_code[64];
    CUlibrary library;
    if (TP_DRIVER(cuLibraryLoadData, &library, no_code, NULL, NULL, 0, NULL, NULL, 0) == CUDA_SUCCESS)
        TP_DRIVER(cuLibraryUnload, library);
}

static bool subscribe(enum tp_attach_place place)
{
    if (attachment.phase != DETACHED)
        return true;
    uint64_t start_ns = tp_now();
    if (!tp_cupti_load())
        return false;
    // It waits for the GPU's queued work, for ever if that hangs, and no launch gets past it meanwhile.
    note_listening(true);
    if (place != TP_ATTACH_AT_START)
        await_new_contexts();
    bool has_subscribed = tp_subscribe();
    note_listening(false);
    if (!has_subscribed)
        return false;
    if (!tp_activity_register()) {
        tp_unsubscribe();
        return false;
    }
    attachment.phase = PREPARED;
    tp_log(TP_LOG_DEBUG, "subscribing took %.1f ms", (double)(tp_now() - start_ns) / TP_MILLISECOND);
    return true;
}

bool tp_attachment_prepare(void)
{
    struct tp_detach_facts facts = gather_facts(tp_now());
    // Subscribing holds launches back until the GPU has caught up. In the middle of a step, two ranks could
    // so each keep back the send that the other's queued receive waits for.
    return (tp_waits_for_other_ranks(&facts) && facts.steps_go_on) || subscribe(TP_ATTACH_ANYWHERE);
}

bool tp_attach(enum tp_attach_place place)
{
    if (!subscribe(place))
        return false;
    if (attachment.phase != PREPARED)
        return true;
    // Only now, as a held thread goes on if subscribing takes long.
    if (place == TP_ATTACH_ANYWHERE && !tp_step_clock_holds())
        tp_kinds_defer();
    if (!tp_enable_callbacks() || !tp_activity_claim()) {
        tp_attachment_release();
        return false;
    }
    TP_LOG_ONCE(TP_LOG_INFO, "using CUPTI %u at %s", tp_identity.cupti_version, tp_cupti.path);
    attachment.phase = ATTACHED;
    note_listening(true);
    return true;
}

void tp_attachment_release(void)
{
    if (attachment.phase == DETACHED)
        return;
    tp_kinds_are_gone();
    tp_kinds_disable_kernels();
    tp_kinds_disable_permanent();
    tp_unsubscribe();
    attachment.phase = DETACHED;
}

bool tp_attachment_is_usable(void)
{
    return attachment.phase >= ATTACHED && attachment.phase != AWAITING_CALL;
}

bool tp_attachment_is_leaving(void)
{
    return attachment.phase > ATTACHED;
}

static void forget_cupti(void)
{
    note_listening(false);
    tp_subscription_is_gone();
    tp_activity_is_gone();
    tp_kernel_records_are_gone();
    tp_forget_contexts();
    tp_operators_forget_captures();
    tp_modules_doubt();
    tp_graphs_doubt();
    atomic_store(&tp_lost.attached_because, NULL);
    atomic_fetch_add(&tp_lost.detaches, 1);
    atomic_store(&tp_lost.detached_ns, tp_now());
    attachment.phase = DETACHED;
}

bool tp_attachment_stay(uint64_t deadline_ns)
{
    if (attachment.phase == AWAITING_IDLE_STEP)
        tp_step_clock_hold(0, 0);
    enum tp_finalizer_phase met = tp_finalizer_withdraw(deadline_ns);
    if (met == TP_FINALIZER_DONE)
        forget_cupti();
    else if (met != TP_FINALIZER_AT_WORK && tp_attachment_is_leaving())
        attachment.phase = ATTACHED;
    return met != TP_FINALIZER_AT_WORK;
}

static void give_up(const char *obstacle)
{
    if (!tp_attachment_stay(0) || attachment.phase == DETACHED)
        return;
    atomic_store(&tp_lost.attached_because, obstacle);
    tp_warn_once("CUPTI stays attached while nothing is recorded, and slows launches a little: %s", obstacle);
}

// False if it has given up.
static bool make_plan(uint64_t now_ns)
{
    struct tp_detach_facts facts = gather_facts(now_ns);
    attachment.habits = facts.habits;
    attachment.plan = tp_plan_detach(&facts);
    if (attachment.plan.obstacle)
        give_up(attachment.plan.obstacle);
    return !attachment.plan.obstacle;
}

void tp_attachment_leave(uint64_t now_ns)
{
    if (attachment.phase != ATTACHED || !make_plan(now_ns))
        return;
    attachment.phase = AWAITING_RECORDS;
    attachment.since_ns = now_ns;
}

static void ask_for_call(uint64_t now_ns)
{
    tp_finalizer_ask(attachment.plan.thread, attachment.habits.launcher_changed_ns,
                     attachment.plan.point == TP_DETACH_AT_AN_IDLE_STEP);
    attachment.phase = AWAITING_CALL;
    attachment.since_ns = now_ns;
}

static void await_records(uint64_t now_ns)
{
    if (!tp_kernel_records_have_come()) {
        if (now_ns > attachment.since_ns + PATIENCE)
            give_up("a kernel of the window is still running");
        return;
    }
    if (!make_plan(now_ns))
        return;
    if (attachment.plan.point == TP_DETACH_AT_A_CALL) {
        ask_for_call(now_ns);
        return;
    }
    struct tp_step_count steps = tp_step_clock_read();
    tp_step_clock_hold(steps.count + 1, tp_step_patience(steps));
    attachment.phase = AWAITING_IDLE_STEP;
    attachment.since_ns = now_ns;
    attachment.has_held_step = false;
}

static void await_idle_step(uint64_t now_ns)
{
    if (!tp_step_clock_holds()) {
        if (attachment.has_held_step)
            give_up("the GPU does not fall idle at the end of a step");
        else
            make_plan(now_ns);
        return;
    }
    attachment.has_held_step = true;
    // CUPTI returns a buffer once all its work has ended.
    tp_activity_flush(false);
    if (tp_activity_buffers_out() || !make_plan(now_ns))
        return;
    ask_for_call(now_ns);
    tp_step_clock_hold(0, 0);
}

static void await_call(uint64_t now_ns)
{
    enum tp_finalizer_phase phase = atomic_load(&tp_finalizer_phase);
    struct tp_habits habits = tp_habits();
    bool is_outdated = habits.replayer != attachment.habits.replayer ||
                       habits.launcher_changed_ns != attachment.habits.launcher_changed_ns;
    // An idle program may wait for ever, at no cost.
    bool is_overdue = tp_load_relaxed(&tp_program_progress.launch_ns) > attachment.since_ns + PATIENCE;
    if (phase == TP_FINALIZER_DONE)
        tp_attachment_stay(now_ns + POLL_PERIOD);
    else if (phase == TP_FINALIZER_ASKED && is_overdue)
        give_up("a capture is open, or the thread that replays graphs has stopped");
    else if (phase == TP_FINALIZER_ASKED && is_outdated && tp_attachment_stay(0))
        tp_attachment_leave(now_ns);
}

uint64_t tp_attachment_go_on_leaving(uint64_t now_ns)
{
    if (attachment.phase == AWAITING_RECORDS)
        await_records(now_ns);
    else if (attachment.phase == AWAITING_IDLE_STEP)
        await_idle_step(now_ns);
    else if (attachment.phase == AWAITING_CALL)
        await_call(now_ns);
    if (attachment.phase == AWAITING_IDLE_STEP && attachment.has_held_step)
        return now_ns + POLL_PERIOD;
    return now_ns + tp_max(POLL_PERIOD, (now_ns - tp_min(now_ns, attachment.since_ns)) / 4);
}
