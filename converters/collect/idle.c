#include "converters/collect/idle.h"

#include "converters/knowledge/naming.h"

enum {
    // How far the GPU's times and the host's may disagree.
    SKEW_NS = 10000,
    // What it takes a program to use a result and launch again. So much always belongs to the wait before it.
    RESTART_NS = 1000000,
    MAX_SAMPLED_BETWEEN = 16 << 10,
};

struct gap {
    uint64_t start_ns;
    uint64_t end_ns;
    // From here on, the work that ends the gap had been handed over.
    uint64_t queued_ns;
    const struct tp_work *next;
    // What is still to be explained, before and after queued_ns.
    uint64_t host_ns;
    uint64_t late_ns;
    // The log's calls that end in it.
    size_t first_call;
    size_t end_call;
    // The blame of the last wait that ends in it, and its last load of code that was just compiled.
    uint32_t wait;
    const struct tp_host_call *load;
};

static void charge(struct tp_idle *idle, uint32_t blame, uint64_t ns)
{
    if (ns)
        tp_book_charge(idle->book, blame, ns);
}

static void charge_blame(struct tp_idle *idle, struct tp_blame blame, uint64_t ns)
{
    if (ns)
        tp_book_charge(idle->book, tp_blame_number(idle->blames, blame), ns);
}

static const struct tp_call *path_of(const struct tp_work *work)
{
    return work->origin ? work->origin->path : NULL;
}

static const struct tp_call *stack_at(const struct tp_idle *idle, uint32_t blame)
{
    return tp_blame_at(idle->blames, blame)->stack;
}

static uint64_t take(uint64_t *left_ns, uint64_t wanted_ns)
{
    uint64_t ns = TP_MIN(*left_ns, wanted_ns);
    *left_ns -= ns;
    return ns;
}

static uint64_t overlap_ns(const struct tp_host_call *call, uint64_t start_ns, uint64_t end_ns)
{
    uint64_t from_ns = TP_MAX(call->start_ns, start_ns), to_ns = TP_MIN(call->end_ns, end_ns);
    return to_ns > from_ns ? to_ns - from_ns : 0;
}

// A thread without Python, such as that of the backward pass, launches when a Python thread tells it to.
static uint32_t commanding_thread(const struct tp_idle *idle, const struct tp_origin *origin)
{
    if (origin && (origin->python || !idle->header->sample_period_ns))
        return origin->thread;
    return idle->python_thread ? idle->python_thread : idle->header->pid;
}

static bool holds_up(const struct tp_idle *idle, const struct gap *gap, const struct tp_host_call *call)
{
    const struct tp_origin *origin = gap->next->origin;
    if (!call->thread)
        return true;
    return call->start_ns < gap->next->launched_ns &&
           ((origin && call->thread == origin->thread) || call->thread == commanding_thread(idle, origin));
}

static void note_wait(struct tp_idle *idle, struct gap *gap, uint32_t blame, uint64_t start_ns,
                      uint64_t end_ns)
{
    // Only while the GPU was busy did the host have a lead to lose.
    uint64_t lost_ns = gap->start_ns - TP_MIN(start_ns, gap->start_ns);
    bool lapsed = idle->lead.until_ns <= gap->start_ns;
    gap->wait = blame;
    if (lapsed || lost_ns >= idle->lead.left_ns) {
        idle->lead.left_ns = lost_ns;
        idle->lead.until_ns = end_ns + lost_ns;
        idle->lead.blame = blame;
    } else if (stack_at(idle, blame) == stack_at(idle, idle->lead.blame)) {
        idle->lead.blame = blame;
    }
}

// One line may wait in several calls, as in a copy and then a synchronisation. The last stands for all.
static uint32_t blame_of_call(const struct tp_idle *idle, const struct gap *gap,
                              const struct tp_host_call *call)
{
    const struct tp_blame *own = tp_blame_at(idle->blames, call->blame);
    const struct tp_blame *last = tp_blame_at(idle->blames, gap->wait);
    return own->cause == TPAGENT__CAUSE__CAUSE_WAIT && own->cause == last->cause && own->stack == last->stack
               ? gap->wait
               : call->blame;
}

static void charge_calls(struct tp_idle *idle, struct gap *gap)
{
    const struct tp_host_call *calls = idle->log->calls.items;
    for (size_t i = gap->first_call; i < gap->end_call; i++)
        if ((calls[i].drains || (calls[i].drains_if_pageable && idle->last.pageable)) &&
            holds_up(idle, gap, &calls[i]))
            note_wait(idle, gap, calls[i].blame, calls[i].start_ns, calls[i].end_ns);
    for (size_t i = gap->first_call; i < gap->end_call; i++) {
        const struct tp_host_call *call = &calls[i];
        if (!holds_up(idle, gap, call))
            continue;
        uint64_t ns = take(&gap->host_ns, overlap_ns(call, gap->start_ns, gap->queued_ns));
        // A launch loads its own kernel, which may take long.
        if (!call->thread)
            ns += take(&gap->late_ns, overlap_ns(call, gap->queued_ns, gap->end_ns));
        charge(idle, blame_of_call(idle, gap, call), ns);
        gap->load = call->follows_compiling ? call : gap->load;
    }
}

// Without timed calls, a copy to the host that ends before the next launch is taken for a wait.
static void infer_wait(struct tp_idle *idle, struct gap *gap)
{
    const struct tp_work *copy = &idle->last;
    if (!copy->guessed || copy->kind != TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_HOST ||
        copy->end_ns != gap->start_ns || gap->next->launched_ns < copy->end_ns || !copy->launched_ns)
        return;
    struct tp_blame blame = {.cause = TPAGENT__CAUSE__CAUSE_WAIT, .inferred = true, .stack = path_of(copy)};
    note_wait(idle, gap, tp_blame_number(idle->blames, blame), copy->launched_ns, copy->end_ns);
}

static uint64_t take_lead(struct tp_idle *idle, const struct gap *gap, uint64_t wanted_ns)
{
    return gap->start_ns < idle->lead.until_ns ? take(&idle->lead.left_ns, wanted_ns) : 0;
}

// code is a blame for host code. The wait before it gets as much as the lead would have hidden.
static void charge_host_code(struct tp_idle *idle, const struct gap *gap, struct tp_blame code, uint64_t ns)
{
    uint64_t hidden_ns = take_lead(idle, gap, ns);
    struct tp_blame wait = *tp_blame_at(idle->blames, idle->lead.blame);
    if (wait.cause == TPAGENT__CAUSE__CAUSE_WAIT) {
        wait.other = code.stack;
        wait.other_is_launch = code.inferred;
    }
    charge_blame(idle, wait, hidden_ns);
    if (gap->wait && !code.inferred)
        code.other = stack_at(idle, gap->wait);
    charge_blame(idle, code, ns - hidden_ns);
}

static void charge_sampled(struct tp_idle *idle, const struct gap *gap, uint32_t blame, uint64_t ns)
{
    if (tp_blame_at(idle->blames, blame)->cause == TPAGENT__CAUSE__CAUSE_HOST_CODE)
        charge_host_code(idle, gap, *tp_blame_at(idle->blames, blame), ns);
    else
        charge(idle, blame, ns);
}

// Walks the samples that stand for the gap's time outside calls.
struct sample_walk {
    size_t sample;
    size_t call;
};

static const struct tp_host_moment *next_sample(const struct tp_idle *idle, const struct gap *gap,
                                                struct sample_walk *walk)
{
    const struct tp_host_log *log = idle->log;
    uint32_t thread = commanding_thread(idle, gap->next->origin);
    while (walk->sample < log->samples.count && log->samples.items[walk->sample].time_ns < gap->queued_ns) {
        const struct tp_host_moment *sample = &log->samples.items[walk->sample++];
        if (sample->thread != thread)
            continue;
        const struct tp_host_call *calls = log->calls.items;
        while (walk->call < gap->end_call &&
               (calls[walk->call].end_ns <= sample->time_ns || !holds_up(idle, gap, &calls[walk->call])))
            walk->call++;
        if (walk->call == gap->end_call || calls[walk->call].start_ns > sample->time_ns)
            return sample;
    }
    return NULL;
}

// A library that compiles in native code is sampled at the very stack at which it then loads.
static uint32_t blame_of_sample(const struct gap *gap, const struct tp_host_moment *sample)
{
    const struct tp_host_call *load = gap->load;
    return load && load->stack_hash == sample->stack_hash && sample->time_ns < load->end_ns ? load->blame
                                                                                            : sample->blame;
}

static uint64_t sample_period_at(const struct tp_idle *idle, uint64_t time_ns)
{
    const struct tp_host_log *log = idle->log;
    return log->samples.count
               ? log->samples.items[TP_MIN(tp_first_sample(log, time_ns), log->samples.count - 1)].period_ns
               : idle->header->sample_period_ns;
}

// Gaps that are shorter than the time between samples often have none. Each takes the last sample of a gap
// between the same two launches, so over many steps every cause gets its share.
static uint32_t *sampled_between(struct tp_idle *idle, const struct gap *gap)
{
    const struct tp_call *key[] = {path_of(&idle->last), path_of(gap->next)};
    if (gap->queued_ns - gap->start_ns > 2 * sample_period_at(idle, gap->start_ns))
        return NULL;
    uint32_t *blame = tp_map_get(&idle->sampled_between, (const void *)key, sizeof key);
    if (!blame && idle->sampled_between.entries.count < MAX_SAMPLED_BETWEEN)
        blame = tp_map_put(&idle->sampled_between, (const void *)key, sizeof key)->value =
            tp_alloc(1, sizeof *blame);
    return blame;
}

static void explain_unsampled(struct tp_idle *idle, struct gap *gap, const uint32_t *remembered)
{
    if (gap->load && gap->load->start_ns > gap->start_ns) {
        struct tp_blame compiling = *tp_blame_at(idle->blames, gap->load->blame);
        compiling.inferred = true;
        uint64_t after_ns = gap->queued_ns - TP_MIN(gap->queued_ns, gap->load->end_ns);
        charge_blame(idle, compiling, take(&gap->host_ns, gap->host_ns - TP_MIN(gap->host_ns, after_ns)));
    }
    if (remembered && *remembered)
        charge_sampled(idle, gap, *remembered, gap->host_ns);
    else
        charge_host_code(idle, gap,
                         (struct tp_blame){.cause = TPAGENT__CAUSE__CAUSE_HOST_CODE,
                                           .inferred = true,
                                           .stack = path_of(gap->next),
                                           .other = path_of(&idle->last)},
                         gap->host_ns);
}

static void explain_long(struct tp_idle *idle, struct gap *gap)
{
    struct sample_walk first = {tp_first_sample(idle->log, gap->start_ns), gap->first_call}, walk = first;
    uint64_t count = 0;
    while (next_sample(idle, gap, &walk))
        count++;
    uint32_t *remembered = sampled_between(idle, gap);
    if (!count)
        explain_unsampled(idle, gap, remembered);
    for (walk = first; count; count--) {
        const struct tp_host_moment *sample = next_sample(idle, gap, &walk);
        charge_sampled(idle, gap, blame_of_sample(gap, sample), take(&gap->host_ns, gap->host_ns / count));
        if (remembered && !gap->load)
            *remembered = sample->blame;
    }
}

// The wait answers for all of such a gap. The code is noted too, since a server's step may have no other.
static void explain_restart(struct tp_idle *idle, const struct gap *gap)
{
    struct sample_walk walk = {tp_first_sample(idle->log, gap->start_ns), gap->first_call};
    const struct tp_host_moment *sample = next_sample(idle, gap, &walk);
    uint32_t *remembered = sampled_between(idle, gap);
    if (sample && remembered)
        *remembered = sample->blame;
    const struct tp_blame *code = remembered && *remembered ? tp_blame_at(idle->blames, *remembered) : NULL;
    struct tp_blame wait = *tp_blame_at(idle->blames, gap->wait);
    const struct tp_call *after = code ? code->stack : path_of(gap->next);
    if (wait.cause == TPAGENT__CAUSE__CAUSE_WAIT &&
        (!code || code->cause == TPAGENT__CAUSE__CAUSE_HOST_CODE) && after &&
        tp_user_call(after) != tp_user_call(wait.stack)) {
        wait.other = after;
        wait.other_is_launch = !code;
        wait.brief = true;
    }
    take_lead(idle, gap, gap->host_ns);
    charge_blame(idle, wait, gap->host_ns);
}

static void explain_host(struct tp_idle *idle, struct gap *gap)
{
    if (gap->wait && gap->host_ns < RESTART_NS) {
        explain_restart(idle, gap);
    } else if (gap->host_ns < TP_SHORT_GAP_NS) {
        uint64_t hidden_ns = take_lead(idle, gap, gap->host_ns);
        const struct tp_origin *origin = gap->next->origin;
        charge(idle, idle->lead.blame, hidden_ns);
        charge(idle, origin ? origin->launch_rate : TP_UNKNOWN_BLAME, gap->host_ns - hidden_ns);
    } else {
        explain_long(idle, gap);
    }
}

static void explain_lateness(struct tp_idle *idle, const struct gap *gap)
{
    struct tp_blame blame = {.cause = TPAGENT__CAUSE__CAUSE_LAUNCH_LATENCY};
    if (gap->late_ns < TP_LAUNCH_NS) {
        idle->usual_gap = idle->usual_gap ? idle->usual_gap : tp_blame_number(idle->blames, blame);
        charge(idle, idle->usual_gap, gap->late_ns);
        return;
    }
    blame.stack = path_of(gap->next);
    // The driver first moves such memory into a buffer of its own.
    if (gap->next->pageable) {
        blame.cause = TPAGENT__CAUSE__CAUSE_WAIT;
        blame.detail = "a copy of pageable memory";
    }
    charge_blame(idle, blame, gap->late_ns);
}

static void find_calls(struct tp_idle *idle, struct gap *gap)
{
    const struct tp_host_log *log = idle->log;
    while (idle->next_call < log->calls.count &&
           log->calls.items[idle->next_call].end_ns + SKEW_NS < gap->start_ns)
        idle->next_call++;
    gap->first_call = gap->end_call = idle->next_call;
    while (gap->end_call < log->calls.count && log->calls.items[gap->end_call].end_ns <= gap->end_ns)
        gap->end_call++;
}

void tp_idle_explain(struct tp_idle *idle, uint64_t start_ns, uint64_t end_ns, const struct tp_work *next)
{
    idle->book->event++;
    if (!next->launched_ns) {
        charge(idle, TP_UNKNOWN_BLAME, end_ns - start_ns);
        return;
    }
    uint64_t queued_ns = TP_MAX(start_ns, TP_MIN(end_ns, next->launched_ns + TP_LAUNCH_NS));
    struct gap gap = {.start_ns = start_ns,
                      .end_ns = end_ns,
                      .queued_ns = queued_ns,
                      .next = next,
                      .host_ns = queued_ns - start_ns,
                      .late_ns = end_ns - queued_ns};
    find_calls(idle, &gap);
    if (gap.first_call < gap.end_call)
        charge_calls(idle, &gap);
    if (gap.host_ns) {
        infer_wait(idle, &gap);
        explain_host(idle, &gap);
    }
    if (gap.late_ns)
        explain_lateness(idle, &gap);
}

void tp_idle_release(struct tp_idle *idle)
{
    tp_map_free(&idle->sampled_between, free);
}
