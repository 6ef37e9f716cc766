// Notices when the program stops making progress, and reads its threads' Python stacks. It has its own
// thread, since a hung GPU can hold up those that call CUPTI or NVML.
#include "agent/sources/source.h"

#include "agent/context/python/stack.h"
#include "agent/context/python/threads.h"
#include "agent/core/channel/queue.h"
#include "agent/core/mailbox.h"
#include "agent/core/progress.h"
#include "agent/core/settings.h"
#include "agent/sources/host/stacks.h"
#include "agent/sources/host/stall_rule.h"

#include <stdlib.h>

#define LONGEST_SILENCE (600 * TP_SECOND)

static struct {
    struct tp_worker worker;
    // The control thread's own.
    bool has_thread;
    // From when on steps and launches could be seen, or 0 while they cannot.
    _Atomic uint64_t watched_since_ns;

    // The rest is the watching thread's own.
    uint64_t reported_since_ns;
    uint64_t next_report_ns;
    struct tp_interpreter interpreter;
    struct tp_stack_reader *reader;
} watch;

static struct tp_stall_facts gather_facts(void)
{
    const struct tp_program_progress *progress = &tp_program_progress;
    // With every launch recorded and none of them open, whatever the GPU does is another process's.
    bool may_have_gpu_work = tp_records_in_windows() || tp_load_relaxed(&progress->has_open_launches);
    return (struct tp_stall_facts){
        .now_ns = tp_now(),
        .hang_after_ns = tp_settings.hang_after_ns,
        .watched_since_ns = tp_load_relaxed(&watch.watched_since_ns),
        .step_ns = tp_load_relaxed(&progress->step_ns),
        .step_period_ns = tp_load_relaxed(&progress->step_period_ns),
        .has_no_work =
            tp_load_relaxed(&progress->has_no_work) && !tp_load_relaxed(&progress->has_open_launches),
        .collective_ns = tp_load_relaxed(&progress->collective_ns),
        .launch_ns = tp_load_relaxed(&progress->launch_ns),
        .listening_since_ns = tp_load_relaxed(&progress->listening_since_ns),
        .gpu_activity = tp_load_relaxed(&progress->gpu_activity),
        .gpu_worked_ns = may_have_gpu_work ? tp_load_relaxed(&progress->gpu_worked_ns) : 0,
    };
}

static void read_threads(struct tp_stall_message *stall)
{
    if (!tp_collects(TP_COLLECT_PYTHON) || !tp_python_frames_are_readable() ||
        (!watch.interpreter.gil && !tp_interpreter_find(&watch.interpreter)) ||
        (!watch.reader && !(watch.reader = calloc(1, sizeof *watch.reader))))
        return;
    for (struct tp_thread *other = tp_threads(); other && stall->thread_count < TP_COUNT(stall->threads);
         other = other->next) {
        struct tp_python_thread thread = tp_python_thread_of(other);
        uint64_t stack = 0;
        if (thread.state &&
            tp_read_stack(watch.reader, &watch.interpreter, thread.state, thread.handle, &stack) && stack)
            stall->threads[stall->thread_count++] = (struct tp_stalled_thread){thread.id, stack};
    }
}

static void look(void)
{
    struct tp_stall_facts facts = gather_facts();
    struct tp_stall_verdict verdict =
        facts.watched_since_ns ? tp_judge_stall(&facts) : (struct tp_stall_verdict){0};
    if (verdict.wants_window) {
        atomic_store(&tp_mailbox.suspects_stall, true);
        tp_worker_wake(&tp_mailbox.worker);
    }
    struct tp_stall_message stall = {
        .time_ns = facts.now_ns,
        .since_ns = verdict.since_ns,
        .last_step_ns = facts.step_ns,
        .last_collective_ns = facts.collective_ns,
        .last_launch_ns = facts.launch_ns,
    };
    if (stall.since_ns == watch.reported_since_ns &&
        (!stall.since_ns || stall.time_ns < watch.next_report_ns))
        return;
    if (stall.since_ns)
        read_threads(&stall);
    if (!tp_send(TP_MESSAGE_STALL, 0, &stall, sizeof stall))
        return;
    watch.reported_since_ns = stall.since_ns;
    watch.next_report_ns = stall.time_ns + tp_min(LONGEST_SILENCE, (stall.time_ns - stall.since_ns) / 2);
}

static void *run(void *unused)
{
    (void)unused;
    for (;;) {
        tp_sleep(tp_min(TP_SECOND, tp_settings.hang_after_ns / 4));
        if (atomic_load(&tp_mailbox.exiting))
            return NULL;
        look();
    }
}

static bool start(void)
{
    return true;
}

static bool set_level(Tpagent__State state)
{
    bool is_watched = (tp_collects(TP_COLLECT_HOST) || tp_collects(TP_COLLECT_NCCL)) &&
                      (state == TP_STATE(RECORDING) || state == TP_STATE(BETWEEN_WINDOWS));
    if (!is_watched || !tp_load_relaxed(&watch.watched_since_ns))
        tp_store_relaxed(&watch.watched_since_ns, is_watched ? tp_now() : 0);
    if (!is_watched || watch.has_thread)
        return true;
    watch.has_thread = true;
    return tp_worker_start(&watch.worker, "tpagent-stalls", run);
}

static void stop(void)
{
    tp_store_relaxed(&watch.watched_since_ns, 0);
}

const struct tp_source tp_stall_source = {.start = start, .set_level = set_level, .stop = stop};
