#include "converters/collect/host_log.h"

#include "converters/knowledge/activities.h"
#include "converters/knowledge/naming.h"
#include "converters/trace/stacks.h"

enum {
    // Captured launches that are further apart belong to different captures.
    CAPTURE_REACH_NS = 2000000,
};

struct tp_host_call tp_describe_call(struct tp_cause_index *causes, const struct tp_timed_call *call)
{
    const Tpagent__Site *site = call->site->facts;
    bool frees = site->api == TPAGENT__API__API_FREE || site->api == TPAGENT__API__API_FREE_HOST;
    bool allocates = site->api == TPAGENT__API__API_ALLOCATE || site->api == TPAGENT__API__API_ALLOCATE_HOST;
    struct tp_stack_facts stack =
        tp_cause_index_stack(causes, call->site->python_stack, call->site->native_stack);
    struct tp_key cause = {.cause = frees || allocates ? TP_CAUSE_ALLOCATOR : TP_CAUSE_WAIT,
                           .detail = site->call[0] ? site->call : NULL,
                           .stack = stack.path};
    bool creates = site->api == TPAGENT__API__API_CREATE_CONTEXT;
    if (creates)
        cause =
            (struct tp_key){.cause = TP_CAUSE_LOADING, .detail = TP_CREATING_CONTEXT, .stack = stack.path};
    // A compiler's benchmarks wait and allocate too.
    const char *search = tp_cause_index_stack(causes, NULL, call->site->native_stack).activity;
    if (stack.compiler || search)
        cause = (struct tp_key){
            .cause = TP_CAUSE_LOADING, .detail = search ? search : stack.compiler, .stack = stack.path};
    return (struct tp_host_call){.start_ns = call->start_ns,
                                 .end_ns = tp_end_ns(call->start_ns, call->duration_ns),
                                 .stack_hash = stack.hash,
                                 .thread = site->thread,
                                 .follows_compiling = search != NULL,
                                 .cause = tp_cause_number(causes, cause),
                                 .drains = !allocates && !creates && !tp_is_asynchronous_call(site->call),
                                 .drains_if_pageable = site->api == TPAGENT__API__API_COPY_ASYNC};
}

struct tp_host_call tp_describe_load(struct tp_cause_index *causes, const struct tp_module *module,
                                     const Tpagent__ModuleEvent *event)
{
    struct tp_stack_facts stack = tp_cause_index_stack(causes, module->python_stack, module->native_stack);
    struct tp_key cause = {.cause = TP_CAUSE_LOADING, .detail = tp_loader_of(module), .stack = stack.path};
    return (struct tp_host_call){.start_ns = event->time_ns,
                                 .end_ns = tp_end_ns(event->time_ns, event->duration_ns),
                                 .stack_hash = stack.hash,
                                 .cause = tp_cause_number(causes, cause),
                                 .follows_compiling = !module->facts->lazy};
}

struct tp_host_call tp_describe_blocking(struct tp_cause_index *causes, const struct tp_execution *run,
                                         uint32_t thread)
{
    struct tp_key cause = {.cause = TP_CAUSE_WAIT, .detail = TP_BLOCKING_LAUNCH};
    return (struct tp_host_call){.start_ns = run->start_ns,
                                 .end_ns = TP_MAX(tp_end_ns(run->start_ns, run->duration_ns),
                                                  run->launch->time_ns + run->launch->call_ns),
                                 .thread = thread,
                                 .cause = tp_cause_number(causes, cause),
                                 .drains = true};
}

void tp_log_capture(struct tp_host_log *log, struct tp_cause_index *causes, const struct tp_launch *launch)
{
    const struct tp_origin *origin = tp_origin_of(causes, launch->site);
    if (!origin)
        return;
    struct tp_host_call *last = log->calls.count ? &log->calls.items[log->calls.count - 1] : NULL;
    const char *detail = tp_names_text(causes->names, TP_CAPTURING);
    if (last && tp_cause_at(causes, last->cause)->detail == detail && last->thread == origin->thread &&
        launch->time_ns - last->end_ns < CAPTURE_REACH_NS) {
        last->end_ns = launch->time_ns;
        return;
    }
    struct tp_key cause = {.cause = TP_CAUSE_LOADING, .detail = detail, .stack = origin->path};
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an array with room has items.
    TP_PUSH(log->calls, (struct tp_host_call){.start_ns = launch->time_ns,
                                              .end_ns = launch->time_ns,
                                              .thread = origin->thread,
                                              .cause = tp_cause_number(causes, cause)});
}

struct tp_key tp_describe_sample(struct tp_cause_index *causes, const struct tp_host_sample *sample)
{
    struct tp_stack_facts stack = tp_cause_index_stack(causes, sample->stack, NULL);
    struct tp_key cause = {.cause = TP_CAUSE_HOST_CODE, .stack = stack.path};
    if (stack.compiler) {
        cause.cause = TP_CAUSE_LOADING;
        cause.detail = stack.compiler;
    } else if (sample->state == TPAGENT__THREAD_STATE__THREAD_STATE_COLLECTING_GARBAGE) {
        cause.cause = TP_CAUSE_GARBAGE_COLLECTION;
    } else if (sample->state == TPAGENT__THREAD_STATE__THREAD_STATE_WAITING_FOR_GIL) {
        // The holder is the cause. The waiter stops wherever it happens to be, which would split the row.
        TP_FREED char *holder =
            sample->holder_name ? tp_thread_family(sample->holder_name->facts->text) : NULL;
        cause.cause = TP_CAUSE_GIL;
        cause.detail = tp_names_text(causes->names, holder);
        cause.other = tp_cause_index_stack(causes, sample->holder_stack, NULL).path;
        cause.stack = cause.other ? NULL : cause.stack;
    } else {
        cause.activity = stack.activity;
    }
    return cause;
}

void tp_log_sample(struct tp_host_log *log, struct tp_cause_index *causes,
                   const struct tp_host_sample *sample, uint64_t period_ns)
{
    uint64_t hash = tp_cause_index_stack(causes, sample->stack, NULL).hash;
    TP_PUSH(log->samples,
            (struct tp_host_moment){sample->time_ns, hash, period_ns, sample->thread,
                                    tp_cause_number(causes, tp_describe_sample(causes, sample))});
}

static int by_end(const void *left, const void *right)
{
    const struct tp_host_call *a = left, *b = right;
    return a->end_ns != b->end_ns ? TP_COMPARE(a->end_ns, b->end_ns) : TP_COMPARE(a->cause, b->cause);
}

static int by_time(const void *left, const void *right)
{
    const struct tp_host_moment *a = left, *b = right;
    return a->time_ns != b->time_ns ? TP_COMPARE(a->time_ns, b->time_ns) : TP_COMPARE(a->thread, b->thread);
}

void tp_host_log_settle(struct tp_host_log *log)
{
    TP_SORT(log->calls, by_end);
    TP_SORT(log->samples, by_time);
}

size_t tp_first_sample(const struct tp_host_log *log, uint64_t time_ns)
{
    size_t at;
    TP_FIRST_WHERE(at, log->samples.count, log->samples.items[at].time_ns >= time_ns);
    return at;
}

void tp_host_log_trim(struct tp_host_log *log, uint64_t time_ns, size_t most)
{
    size_t calls, samples = tp_first_sample(log, time_ns);
    TP_FIRST_WHERE(calls, log->calls.count, log->calls.items[calls].end_ns >= time_ns);
    calls = log->calls.count - TP_MIN(most, log->calls.count - calls);
    samples = log->samples.count - TP_MIN(most, log->samples.count - samples);
    TP_DROP_FIRST(log->calls, calls);
    TP_DROP_FIRST(log->samples, samples);
}

void tp_host_log_release(struct tp_host_log *log)
{
    free(log->calls.items);
    free(log->samples.items);
}
