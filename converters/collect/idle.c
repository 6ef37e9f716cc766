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
    // The cause of the last wait that ends in it, and its last load of code that was just compiled.
    uint32_t wait;
    const struct tp_host_call *load;
};

static void attribute(struct tp_idle *idle, uint32_t cause, uint64_t ns)
{
    if (ns)
        tp_costs_add(idle->costs, cause, ns);
}

static void attribute_key(struct tp_idle *idle, struct tp_key cause, uint64_t ns)
{
    if (ns)
        tp_costs_add(idle->costs, tp_cause_number(idle->causes, cause), ns);
}

static const struct tp_call *path_of(const struct tp_work *work)
{
    return work->origin ? work->origin->path : NULL;
}

static const struct tp_call *stack_at(const struct tp_idle *idle, uint32_t cause)
{
    return tp_cause_at(idle->causes, cause)->stack;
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
uint32_t tp_commanding_thread(const struct tp_idle *idle, const struct tp_origin *origin)
{
    if (origin && (origin->python || !idle->header->sample_period_ns))
        return origin->thread;
    return idle->python_thread ? idle->python_thread : idle->header->pid;
}

bool tp_holds_up(const struct tp_idle *idle, const struct tp_host_call *call, const struct tp_work *next)
{
    const struct tp_origin *origin = next->origin;
    if (!call->thread)
        return true;
    return call->start_ns < next->launched_ns &&
           ((origin && call->thread == origin->thread) || call->thread == tp_commanding_thread(idle, origin));
}

static void note_wait(struct tp_idle *idle, struct gap *gap, uint32_t cause, uint64_t start_ns,
                      uint64_t end_ns)
{
    // Only while the GPU was busy did the host have a lead to lose.
    uint64_t lost_ns = gap->start_ns - TP_MIN(start_ns, gap->start_ns);
    bool lapsed = idle->lead.until_ns <= gap->start_ns;
    gap->wait = cause;
    if (lapsed || lost_ns >= idle->lead.left_ns) {
        idle->lead.left_ns = lost_ns;
        idle->lead.until_ns = end_ns + lost_ns;
        idle->lead.cause = cause;
    } else if (stack_at(idle, cause) == stack_at(idle, idle->lead.cause)) {
        idle->lead.cause = cause;
    }
}

// One line may wait in several calls, as in a copy and then a synchronisation. The last stands for all.
static uint32_t cause_of_call(const struct tp_idle *idle, const struct gap *gap,
                              const struct tp_host_call *call)
{
    const struct tp_key *own = tp_cause_at(idle->causes, call->cause);
    const struct tp_key *last = tp_cause_at(idle->causes, gap->wait);
    return own->cause == TP_CAUSE_WAIT && own->cause == last->cause && own->stack == last->stack
               ? gap->wait
               : call->cause;
}

static void attribute_calls(struct tp_idle *idle, struct gap *gap)
{
    const struct tp_host_call *calls = idle->log->calls.items;
    for (size_t i = gap->first_call; i < gap->end_call; i++)
        if (tp_drains(idle, &calls[i]) && tp_holds_up(idle, &calls[i], gap->next))
            note_wait(idle, gap, calls[i].cause, calls[i].start_ns, calls[i].end_ns);
    for (size_t i = gap->first_call; i < gap->end_call; i++) {
        const struct tp_host_call *call = &calls[i];
        if (!tp_holds_up(idle, call, gap->next))
            continue;
        uint64_t ns = take(&gap->host_ns, overlap_ns(call, gap->start_ns, gap->queued_ns));
        // A launch loads its own kernel, which may take long.
        if (!call->thread)
            ns += take(&gap->late_ns, overlap_ns(call, gap->queued_ns, gap->end_ns));
        attribute(idle, cause_of_call(idle, gap, call), ns);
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
    struct tp_key cause = {.cause = TP_CAUSE_WAIT, .inferred = true, .stack = path_of(copy)};
    note_wait(idle, gap, tp_cause_number(idle->causes, cause), copy->launched_ns, copy->end_ns);
}

static uint64_t take_lead(struct tp_idle *idle, const struct gap *gap, uint64_t wanted_ns)
{
    return gap->start_ns < idle->lead.until_ns ? take(&idle->lead.left_ns, wanted_ns) : 0;
}

// code is a cause for host code. The wait before it gets as much as the lead would have hidden.
static void attribute_host_code(struct tp_idle *idle, const struct gap *gap, struct tp_key code, uint64_t ns)
{
    uint64_t hidden_ns = take_lead(idle, gap, ns);
    struct tp_key wait = *tp_cause_at(idle->causes, idle->lead.cause);
    if (wait.cause == TP_CAUSE_WAIT) {
        wait.other = code.stack;
        wait.activity = code.activity;
        wait.other_is_launch = code.inferred;
    }
    attribute_key(idle, wait, hidden_ns);
    if (gap->wait && !code.inferred)
        code.other = stack_at(idle, gap->wait);
    attribute_key(idle, code, ns - hidden_ns);
}

static void attribute_sampled(struct tp_idle *idle, const struct gap *gap, uint32_t cause, uint64_t ns)
{
    if (tp_cause_at(idle->causes, cause)->cause == TP_CAUSE_HOST_CODE)
        attribute_host_code(idle, gap, *tp_cause_at(idle->causes, cause), ns);
    else
        attribute(idle, cause, ns);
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
    uint32_t thread = tp_commanding_thread(idle, gap->next->origin);
    while (walk->sample < log->samples.count && log->samples.items[walk->sample].time_ns < gap->queued_ns) {
        const struct tp_host_moment *sample = &log->samples.items[walk->sample++];
        if (sample->thread != thread)
            continue;
        const struct tp_host_call *calls = log->calls.items;
        while (walk->call < gap->end_call && (calls[walk->call].end_ns <= sample->time_ns ||
                                              !tp_holds_up(idle, &calls[walk->call], gap->next)))
            walk->call++;
        if (walk->call == gap->end_call || calls[walk->call].start_ns > sample->time_ns)
            return sample;
    }
    return NULL;
}

static uint64_t sample_period_at(const struct tp_idle *idle, uint64_t time_ns)
{
    const struct tp_host_log *log = idle->log;
    return log->samples.count
               ? log->samples.items[TP_MIN(tp_first_sample(log, time_ns), log->samples.count - 1)].period_ns
               : idle->header->sample_period_ns;
}

uint32_t *tp_sampled_between(struct tp_map *known, const struct tp_work *last, const struct tp_work *next)
{
    const struct tp_call *key[] = {path_of(last), path_of(next)};
    if (known->entries.count >= MAX_SAMPLED_BETWEEN)
        return tp_map_get(known, (const void *)key, sizeof key);
    return tp_map_value(known, (const void *)key, sizeof key, sizeof(uint32_t));
}

// Gaps that are shorter than the time between samples often have none. Each takes the last sample of a gap
// between the same two launches, so over many steps every cause gets its share.
static uint32_t *sampled_between(struct tp_idle *idle, const struct gap *gap)
{
    if (gap->queued_ns - gap->start_ns > 2 * sample_period_at(idle, gap->start_ns))
        return NULL;
    return tp_sampled_between(&idle->sampled_between, &idle->last, gap->next);
}

struct tp_key tp_code_between(const struct tp_work *last, const struct tp_work *next)
{
    return (struct tp_key){
        .cause = TP_CAUSE_HOST_CODE, .inferred = true, .stack = path_of(next), .other = path_of(last)};
}

static void explain_unsampled(struct tp_idle *idle, struct gap *gap, const uint32_t *remembered)
{
    if (gap->load && gap->load->start_ns > gap->start_ns) {
        struct tp_key compiling = *tp_cause_at(idle->causes, gap->load->cause);
        compiling.inferred = true;
        uint64_t after_ns = gap->queued_ns - TP_MIN(gap->queued_ns, gap->load->end_ns);
        attribute_key(idle, compiling, take(&gap->host_ns, gap->host_ns - TP_MIN(gap->host_ns, after_ns)));
    }
    if (remembered && *remembered)
        attribute_sampled(idle, gap, *remembered, gap->host_ns);
    else
        attribute_host_code(idle, gap, tp_code_between(&idle->last, gap->next), gap->host_ns);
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
        attribute_sampled(idle, gap, tp_cause_of_sample(sample, gap->load),
                          take(&gap->host_ns, gap->host_ns / count));
        if (remembered && !gap->load)
            *remembered = sample->cause;
    }
}

// The wait answers for all of such a gap. The code is noted too, since a server's step may have no other.
static void explain_restart(struct tp_idle *idle, const struct gap *gap)
{
    struct sample_walk walk = {tp_first_sample(idle->log, gap->start_ns), gap->first_call};
    const struct tp_host_moment *sample = next_sample(idle, gap, &walk);
    uint32_t *remembered = sampled_between(idle, gap);
    if (sample && remembered)
        *remembered = sample->cause;
    const struct tp_key *code = remembered && *remembered ? tp_cause_at(idle->causes, *remembered) : NULL;
    struct tp_key wait = *tp_cause_at(idle->causes, gap->wait);
    const struct tp_call *after = code ? code->stack : path_of(gap->next);
    if (wait.cause == TP_CAUSE_WAIT && (!code || code->cause == TP_CAUSE_HOST_CODE) && after &&
        !tp_is_one_line(after, wait.stack)) {
        wait.other = after;
        wait.activity = code ? code->activity : NULL;
        wait.other_is_launch = !code;
        wait.brief = true;
    }
    take_lead(idle, gap, gap->host_ns);
    attribute_key(idle, wait, gap->host_ns);
}

static void explain_host(struct tp_idle *idle, struct gap *gap)
{
    if (gap->wait && gap->host_ns < RESTART_NS) {
        explain_restart(idle, gap);
    } else if (gap->host_ns < TP_SHORT_GAP_NS) {
        uint64_t hidden_ns = take_lead(idle, gap, gap->host_ns);
        const struct tp_origin *origin = gap->next->origin;
        attribute(idle, idle->lead.cause, hidden_ns);
        attribute(idle, origin ? origin->launch_rate : TP_NO_CAUSE_NUMBER, gap->host_ns - hidden_ns);
    } else {
        explain_long(idle, gap);
    }
}

static void explain_lateness(struct tp_idle *idle, const struct gap *gap)
{
    struct tp_key cause = {.cause = TP_CAUSE_LAUNCH_LATENCY};
    if (gap->late_ns < TP_LAUNCH_NS) {
        idle->usual_gap = idle->usual_gap ? idle->usual_gap : tp_cause_number(idle->causes, cause);
        attribute(idle, idle->usual_gap, gap->late_ns);
        return;
    }
    cause.stack = path_of(gap->next);
    // The driver first moves such memory into a buffer of its own.
    if (gap->next->pageable) {
        cause.cause = TP_CAUSE_WAIT;
        cause.detail = "a copy of pageable memory";
    }
    attribute_key(idle, cause, gap->late_ns);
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

// A graph's launch call outlasts the usual time of a launch, so the agent's cost in it looks like latency.
static uint64_t attribute_own(struct tp_idle *idle, struct gap *gap, uint64_t own_ns)
{
    uint64_t left_ns = own_ns;
    if (gap->next->in_graph)
        left_ns -= take(&gap->late_ns, TP_MIN(left_ns, tp_call_ns(gap->next)));
    left_ns -= take(&gap->host_ns, left_ns);
    left_ns -= take(&gap->late_ns, left_ns);
    if (!idle->own_cause)
        idle->own_cause = tp_cause_number(idle->causes, (struct tp_key){.cause = TP_CAUSE_OWN});
    attribute(idle, idle->own_cause, own_ns - left_ns);
    return own_ns - left_ns;
}

uint64_t tp_idle_explain(struct tp_idle *idle, uint64_t start_ns, uint64_t end_ns, const struct tp_work *next,
                         uint64_t own_ns)
{
    idle->costs->event++;
    if (!next->launched_ns) {
        attribute(idle, TP_NO_CAUSE_NUMBER, end_ns - start_ns);
        return 0;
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
        attribute_calls(idle, &gap);
    own_ns = own_ns ? attribute_own(idle, &gap, own_ns) : 0;
    if (gap.host_ns) {
        infer_wait(idle, &gap);
        explain_host(idle, &gap);
    }
    if (gap.late_ns)
        explain_lateness(idle, &gap);
    return own_ns;
}
