#include "converters/collect/replay.h"

// Between two kernels that were both queued.
#define USUAL_GAP_NS 2500.0
// Work can start so long before the end of what it waits for, since the GPU's engines differ in their clocks,
// and a kernel may be allowed to begin early.
#define EARLY_START_NS 10000.0
// A wait for work that is done returns within this time.
#define PROMPT_RETURN_NS 20000.0

static double gpu_lead_ns(const struct tp_replay *replay)
{
    return replay->end_ns - replay->new_end_ns;
}

// If the GPU ran on beyond a wait, what it waited for ended with it. One that returned at once shows nothing.
static void wait(struct tp_replay *replay, const struct tp_move *move)
{
    if (replay->end_ns > move->end_ns + PROMPT_RETURN_NS && move->end_ns - move->start_ns < PROMPT_RETURN_NS)
        return;
    double done_ns = TP_MIN(replay->end_ns, move->end_ns);
    replay->host_lead_ns = TP_MAX(move->start_ns, done_ns) -
                           TP_MAX(move->start_ns - replay->host_lead_ns, done_ns - gpu_lead_ns(replay));
}

static void wait_for_room(struct tp_replay *replay, const struct tp_move *work)
{
    const struct tp_queue_mark *oldest =
        &replay->marks[(replay->launches / TP_LAUNCHES_PER_MARK + 1) % TP_QUEUE_MARKS];
    double most_ns = TP_MAX(work->launched_ns - oldest->start_ns, 0) + oldest->lead_ns;
    replay->host_lead_ns = TP_MIN(replay->host_lead_ns, most_ns);
}

static double new_start_ns(const struct tp_replay *replay, const struct tp_move *work, bool is_prompt)
{
    double handed_ns = work->launched_ns ? TP_MIN(work->launched_ns + work->call_ns, work->start_ns) : 0;
    double gap_ns = TP_MIN(work->start_ns - replay->end_ns, USUAL_GAP_NS);
    // Work that ran beside other work moves with it.
    if (gap_ns < -EARLY_START_NS)
        return TP_MAX(handed_ns - replay->host_lead_ns, work->start_ns - replay->start_lead_ns);
    if (is_prompt)
        return TP_MAX(handed_ns - replay->host_lead_ns, replay->new_end_ns);
    // Whatever else delayed it, such as another process, still does.
    double delay_ns = work->start_ns - TP_MAX(handed_ns, replay->end_ns + gap_ns);
    double free_ns = replay->new_end_ns + gap_ns - TP_MIN(work->own_gap_ns, TP_MAX(gap_ns, 0));
    return TP_MAX(handed_ns - replay->host_lead_ns, free_ns) + delay_ns;
}

static double run(struct tp_replay *replay, const struct tp_scenario *scenario, const struct tp_move *work,
                  bool is_removed)
{
    if (work->opens_call)
        wait_for_room(replay, work);
    double start_ns =
        new_start_ns(replay, work, work->launched_ns && (is_removed || scenario->without_latency));
    double lead_ns = TP_MAX(work->start_ns, replay->end_ns) - TP_MAX(start_ns, replay->new_end_ns);
    double kept = is_removed ? 0 : work->kind == TP_MOVE_KERNEL ? 1 - scenario->faster : 1;
    replay->host_lead_ns += work->own_after_ns;
    replay->start_lead_ns = work->start_ns - start_ns;
    replay->end_ns = TP_MAX(replay->end_ns, work->end_ns);
    replay->new_end_ns = TP_MAX(replay->new_end_ns, start_ns + kept * (work->end_ns - work->start_ns));
    if (work->opens_call && ++replay->launches % TP_LAUNCHES_PER_MARK == 0)
        replay->marks[replay->launches / TP_LAUNCHES_PER_MARK % TP_QUEUE_MARKS] =
            (struct tp_queue_mark){work->start_ns, replay->start_lead_ns};
    return lead_ns;
}

double tp_replay_move(struct tp_replay *replay, const struct tp_scenario *scenario,
                      const struct tp_move *move)
{
    if (move->kind == TP_MOVE_BOUNDARY)
        return TP_MAX(move->end_ns, replay->end_ns) -
               TP_MAX(move->end_ns - replay->host_lead_ns, replay->new_end_ns);
    replay->host_lead_ns += move->own_before_ns;
    bool is_removed = scenario->removed && scenario->removed[move->cause];
    if (move->kind == TP_MOVE_KERNEL || move->kind == TP_MOVE_TRANSFER)
        return run(replay, scenario, move, is_removed);
    if (is_removed)
        replay->host_lead_ns += move->end_ns - move->start_ns;
    else if (move->kind == TP_MOVE_WAIT)
        wait(replay, move);
    return 0;
}
