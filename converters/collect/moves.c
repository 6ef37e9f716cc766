#include "converters/collect/moves.h"

#include "converters/knowledge/activities.h"

// The agent times its own part of a launch, and a graph's launch is nearly all CUPTI's. These stand for what
// cannot be timed from within, and docs/findings.md says how they were fitted: CUPTI's share of a kernel's
// launch call, and its cost on the GPU before a kernel and a graph's node.
#define CUPTI_SHARE_OF_CALL 0.26
#define CUPTI_KERNEL_GAP_NS 1000.0F
#define CUPTI_NODE_GAP_NS 160.0F
// A Python framework makes many other CUDA calls on its way to a launch, and each passes through CUPTI. This
// is their share of that way, which is at most so long.
#define CUPTI_SHARE_OF_DISPATCH 0.11
#define LONGEST_DISPATCH_NS 100000.0

// Of each new launch, in the running means.
#define LATEST_WEIGHT (1.0 / 64)

enum {
    // For a launch whose call was not timed.
    ASSUMED_CALL_NS = 5000,
};

static inline void make(struct tp_moves *moves, const struct tp_move *move)
{
    if (moves->is_taping)
        tp_tape_add(&moves->tape, move);
    double lead_ns = tp_replay_move(&moves->without_agent, &(struct tp_scenario){0}, move);
    if (move->kind < TP_MOVE_KERNEL)
        return;
    moves->own_ns += lead_ns - moves->lead_ns;
    moves->lead_ns = lead_ns;
}

static inline void spend(struct tp_moves *moves, enum tp_move_kind kind, uint32_t cause, uint64_t until_ns)
{
    if (until_ns <= moves->host_ns)
        return;
    struct tp_move move = {(double)moves->host_ns, (double)until_ns, .cause = cause, .kind = kind};
    if (kind == TP_MOVE_CODE) {
        double dispatch_ns = TP_MIN(move.end_ns - move.start_ns, moves->dispatch_ns);
        moves->dispatch_ns -= dispatch_ns;
        move.own_before_ns = (float)(CUPTI_SHARE_OF_DISPATCH * dispatch_ns);
        move.start_ns += move.own_before_ns;
    }
    make(moves, &move);
    moves->host_ns = until_ns;
}

static bool is_hidden_wait(const struct tp_moves *moves, uint32_t cause)
{
    const char *activity = tp_cause_at(moves->idle->causes, cause)->activity;
    return activity && strcmp(activity, TP_JAX_WAITING) == 0;
}

static void spend_sampled(struct tp_moves *moves, uint32_t cause, uint64_t until_ns)
{
    spend(moves, is_hidden_wait(moves, cause) ? TP_MOVE_WAIT : TP_MOVE_CODE, cause, until_ns);
}

// A pause is divided among its samples, as idle.c divides a gap. One without any takes the last that fell
// between the same two launches. load is as tp_cause_of_sample takes it.
static void run_sampled_code(struct tp_moves *moves, uint64_t until_ns, const struct tp_work *next,
                             const struct tp_host_call *load)
{
    const struct tp_host_log *log = moves->idle->log;
    uint32_t thread = tp_commanding_thread(moves->idle, next->origin);
    uint32_t *last = tp_sampled_between(&moves->sampled_between, &moves->idle->last, next);
    size_t first = tp_first_sample(log, moves->host_ns), end = tp_first_sample(log, until_ns), count = 0;
    for (size_t i = first; i < end; i++)
        count += log->samples.items[i].thread == thread;
    TP_EACH_IN(sample, log->samples.items + first, end - first) {
        if (sample->thread != thread || !count)
            continue;
        spend_sampled(moves, tp_cause_of_sample(sample, load),
                      moves->host_ns + (until_ns - moves->host_ns) / count--);
        // A wait that was seen there once is there every time.
        if (last && !is_hidden_wait(moves, *last))
            *last = sample->cause;
    }
    if (moves->host_ns == until_ns)
        return;
    if (load && until_ns <= load->start_ns)
        spend(moves, TP_MOVE_CODE, load->cause, until_ns);
    else if (last && *last)
        spend_sampled(moves, *last, until_ns);
    else
        spend(moves, TP_MOVE_CODE,
              tp_cause_number(moves->idle->causes, tp_code_between(&moves->idle->last, next)), until_ns);
}

// A short pause is the launch's own, unless it follows a wait.
static inline void run_code(struct tp_moves *moves, uint64_t until_ns, const struct tp_work *next,
                            const struct tp_host_call *load)
{
    if (until_ns <= moves->host_ns)
        return;
    if (until_ns - moves->host_ns < TP_SHORT_GAP_NS && !moves->has_waited)
        spend(moves, TP_MOVE_CODE, next->origin ? next->origin->launch_rate : TP_NO_CAUSE_NUMBER, until_ns);
    else if (moves->sees_waits)
        run_sampled_code(moves, until_ns, next, load);
    else
        spend(moves, TP_MOVE_WAIT, TP_NO_CAUSE_NUMBER, until_ns);
}

// Goes through the calls that end by then.
static void run_calls(struct tp_moves *moves, uint64_t until_ns, const struct tp_work *next)
{
    const struct tp_host_log *log = moves->idle->log;
    spend(moves, TP_MOVE_WAIT, TP_NO_CAUSE_NUMBER, TP_MIN(moves->blocked_ns, until_ns));
    const struct tp_host_call *calls = log->calls.items, *load = NULL;
    size_t first = moves->next_call;
    for (; moves->next_call < log->calls.count && calls[moves->next_call].end_ns <= until_ns;
         moves->next_call++)
        if (calls[moves->next_call].follows_compiling &&
            tp_holds_up(moves->idle, &calls[moves->next_call], next))
            load = &calls[moves->next_call];
    for (size_t i = first; i < moves->next_call; i++) {
        if (calls[i].end_ns <= moves->host_ns || !tp_holds_up(moves->idle, &calls[i], next))
            continue;
        run_code(moves, calls[i].start_ns, next, load);
        moves->has_waited |= tp_drains(moves->idle, &calls[i]);
        spend(moves, tp_drains(moves->idle, &calls[i]) ? TP_MOVE_WAIT : TP_MOVE_CODE, calls[i].cause,
              calls[i].end_ns);
    }
}

void tp_move_to_boundary(struct tp_moves *moves, uint64_t time_ns, const struct tp_work *next)
{
    moves->host_ns = moves->host_ns ? moves->host_ns : time_ns;
    run_calls(moves, time_ns, next);
    run_code(moves, time_ns, next, NULL);
    make(moves, &(struct tp_move){.end_ns = (double)time_ns, .kind = TP_MOVE_BOUNDARY});
}

static void follow(double *usual_ns, double ns)
{
    *usual_ns +=
        *usual_ns > 0 ? LATEST_WEIGHT * (TP_MIN(ns, 2 * *usual_ns) - *usual_ns) : TP_MIN(ns, TP_LAUNCH_NS);
}

// A copy's call is not timed, and is taken to cost what a launch does.
static void add_own_cost(struct tp_moves *moves, const struct tp_work *work, struct tp_move *move)
{
    if (work->call_ticks && !work->in_graph) {
        follow(&moves->usual_call_ns, tp_call_ns(work));
        follow(&moves->usual_own_ns, work->own_ticks * TP_TICK_NS);
    }
    double cupti_ns = CUPTI_SHARE_OF_CALL * moves->usual_call_ns;
    double plain_call_ns = moves->usual_call_ns > 0 ? moves->usual_call_ns - cupti_ns : ASSUMED_CALL_NS;
    move->own_before_ns = (float)(work->in_graph ? TP_MAX(tp_call_ns(work) - plain_call_ns, 0) : cupti_ns);
    move->own_after_ns = (float)(work->call_ticks ? work->own_ticks * TP_TICK_NS : moves->usual_own_ns);
}

static void launch(struct tp_moves *moves, const struct tp_work *work, struct tp_move *move)
{
    moves->launched_ns = work->launched_ns;
    move->opens_call = true;
    add_own_cost(moves, work, move);
    // A copy beside running kernels fetches ahead, so the launches before it may be still to come.
    bool is_ahead = work->entry == TP_ENTRY_COPY && move->start_ns < moves->without_agent.end_ns;
    if (is_ahead || work->launched_ns < moves->host_ns)
        return;
    moves->host_ns = moves->host_ns ? moves->host_ns : work->launched_ns;
    run_calls(moves, work->launched_ns, work);
    run_code(moves, work->launched_ns, work, NULL);
    // A launch loads its own kernel.
    uint64_t returned_ns = work->launched_ns + tp_call_ns(work);
    run_calls(moves, TP_MIN(returned_ns, work->start_ns), work);
    moves->has_waited = false;
    moves->dispatch_ns =
        moves->usual_call_ns > 0 && moves->idle->header->python_version[0] ? LONGEST_DISPATCH_NS : 0;
    move->launched_ns = (double)moves->host_ns;
    move->call_ns -= (float)(moves->host_ns - work->launched_ns);
    moves->host_ns += (uint64_t)(move->own_before_ns + move->own_after_ns);
    if (!work->in_graph && tp_call_ns(work) > TP_LAUNCH_NS && returned_ns < work->start_ns)
        moves->blocked_ns = returned_ns;
}

void tp_move_work(struct tp_moves *moves, const struct tp_work *work)
{
    struct tp_move move = {(double)work->start_ns,
                           (double)work->end_ns,
                           (double)work->launched_ns,
                           work->call_ticks ? (float)tp_call_ns(work) : ASSUMED_CALL_NS,
                           .cause = work->cause,
                           .kind = work->entry == TP_ENTRY_COMPUTE ? TP_MOVE_KERNEL : TP_MOVE_TRANSFER};
    moves->tape.has_calls |= work->call_ticks > 0;
    if (work->call_ticks)
        move.own_gap_ns = work->in_graph ? CUPTI_NODE_GAP_NS : CUPTI_KERNEL_GAP_NS;
    if (work->launched_ns && work->launched_ns != moves->launched_ns)
        launch(moves, work, &move);
    else if (work->in_graph)
        move.launched_ns = 0;
    make(moves, &move);
}

void tp_moves_release(struct tp_moves *moves)
{
    tp_tape_release(&moves->tape);
    tp_map_release(&moves->sampled_between);
}
