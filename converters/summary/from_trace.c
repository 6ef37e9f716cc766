#include "converters/summary/from_trace.h"

#include "converters/summary/collector.h"
#include "converters/summary/facts.h"
#include "converters/summary/file.h"
#include "converters/summary/replays.h"
#include "converters/util/buffer.h"

#include <pthread.h>

struct job {
    struct tp_segment *segment;
    bool running;
    // Set from the segment's end until it is merged.
    struct tp_part *part;
};

// Full tables keep the rows that came first, so parts are merged in the order of their segments.
struct merger {
    pthread_mutex_t lock;
    pthread_cond_t merged;
    struct tp_names *names;
    struct job *jobs;
    size_t job_count;
    size_t next_job;
    // Of the process that next_job belongs to.
    struct tp_part *part;
    struct tp_process_summary **results;
};

struct worker {
    struct merger *merger;
    struct tp_collector *collector;
};

static struct job *job_of(const struct tp_segment *segment)
{
    return (struct job *)segment->process->slot + (segment - segment->process->segments.items);
}

static void merge_next(struct merger *merger)
{
    struct job *job = &merger->jobs[merger->next_job++];
    if (!merger->part) {
        merger->part = job->part ? job->part : tp_part_new();
    } else if (job->part) {
        tp_part_merge(merger->part, job->part);
        tp_replays_merge(merger->part, job->part);
        tp_part_free(job->part);
    }
    const struct tp_process *process = job->segment->process;
    if (job->segment != &process->segments.items[process->segments.count - 1])
        return;
    tp_replays_settle(merger->part);
    tp_part_finish(merger->part, merger->names, merger->results[process->index]);
    tp_part_free(merger->part);
    merger->part = NULL;
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    struct worker *worker = state;
    pthread_mutex_lock(&worker->merger->lock);
    job_of(segment)->running = true;
    pthread_mutex_unlock(&worker->merger->lock);
    tp_collector_begin(worker->collector, segment->process);
}

static void end_segment(void *state, struct tp_segment *segment)
{
    struct worker *worker = state;
    struct merger *merger = worker->merger;
    struct tp_part *part = tp_collector_end(worker->collector);
    struct job *job = job_of(segment);
    pthread_mutex_lock(&merger->lock);
    job->part = part;
    job->running = false;
    while (merger->next_job < merger->job_count && merger->jobs[merger->next_job].part)
        merge_next(merger);
    pthread_cond_broadcast(&merger->merged);
    // Running ahead of a slow segment would pile up parts.
    while (&merger->jobs[merger->next_job] < job && merger->jobs[merger->next_job].running)
        pthread_cond_wait(&merger->merged, &merger->lock);
    pthread_mutex_unlock(&merger->lock);
}

static void on_frame(void *state, const Tpagent__Frame *frame)
{
    tp_collector_frame(((struct worker *)state)->collector, frame);
}

static void on_execution(void *state, const struct tp_execution *execution)
{
    tp_collector_execution(((struct worker *)state)->collector, execution);
}

static void on_close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    if (launch->slot)
        tp_collector_close_launch(((struct worker *)state)->collector, launch, outcome);
}

static void on_transfer(void *state, const struct tp_transfer *transfer)
{
    tp_collector_transfer(((struct worker *)state)->collector, transfer);
}

char *tp_selection_text(const struct tp_selection *selection)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; i < selection->kernels.texts.count; i++)
        tp_buffer_printf(&text, " --kernel %s", selection->kernels.texts.items[i]);
    for (size_t i = 0; i < selection->ranges.texts.count; i++)
        tp_buffer_printf(&text, " --nvtx %s", selection->ranges.texts.items[i]);
    if (selection->from >= 0)
        tp_buffer_printf(&text, " --from %g", selection->from);
    if (selection->to >= 0)
        tp_buffer_printf(&text, " --to %g", selection->to);
    if (selection->steady)
        tp_buffer_text(&text, " --steady");
    char *result = tp_strdup(tp_buffer_string(&text) + (text.size > 0));
    tp_buffer_free(&text);
    return result;
}

static struct tp_process_summary *begin_process(const struct tp_process *process, const char *selection)
{
    Tpagent__Header header = *process->header;
    header.sequence = 0;
    header.n_environment = 0;
    struct tp_process_summary *result = tp_alloc(1, sizeof *result);
    result->header = tp_message_copy(&header.base);
    result->totals = tp_message_copy(&process->totals->base);
    result->ended = process->end != NULL;
    result->exit_status = process->end ? process->end->exit_status : 0;
    result->wall_ns = (uint64_t)tp_wall_ns(process, header.start_ns);
    result->first_segment = process->segments.items[0].sequence;
    result->last_segment = process->segments.items[process->segments.count - 1].sequence;
    result->segments = (uint32_t)process->segments.count;
    result->selection = selection;
    return result;
}

// For what the join sets only once it has read every segment.
static void end_process(struct tp_names *names, const struct tp_process *process,
                        struct tp_process_summary *result)
{
    const Tpagent__Totals *totals = process->totals;
    uint64_t never_rows = totals->cupti_dropped + totals->overflow_runs + totals->unreported_runs;
    result->missing = process->losses.dropped - TP_MIN(never_rows, process->losses.dropped);
    result->unfinished = process->losses.unfinished;
    result->last_launch_count = TP_MIN(process->last_launch_count, (size_t)TP_KEPT_LAUNCHES);
    for (size_t i = 0; i < result->last_launch_count; i++) {
        const struct tp_last_launch *launch =
            &process->last_launches[process->last_launch_count - result->last_launch_count + i];
        result->last_launches[i] = (struct tp_kept_launch){
            .kernel = tp_names_text(names, launch->name),
            .stack = tp_describe_stack(names, launch->python_stack, launch->native_stack),
            .time_ns = launch->time_ns - TP_MIN(launch->time_ns, process->header->start_ns),
            .finished = launch->finished};
    }
}

static void join_all(struct tp_trace *trace, struct merger *merger)
{
    static const struct tp_consumer consumer = {.begin_segment = begin_segment,
                                                .frame = on_frame,
                                                .execution = on_execution,
                                                .close_launch = on_close_launch,
                                                .transfer = on_transfer,
                                                .end_segment = end_segment};
    size_t count = tp_join_thread_count(trace);
    struct worker *workers = tp_alloc(count, sizeof *workers);
    void **states = tp_alloc(count, sizeof *states);
    for (size_t i = 0; i < count; i++) {
        workers[i] = (struct worker){merger, tp_collector_new()};
        states[i] = &workers[i];
    }
    tp_join_parallel(trace, &consumer, states, count);
    while (merger->next_job < merger->job_count)
        merge_next(merger);
    for (size_t i = 0; i < count; i++)
        tp_collector_free(workers[i].collector);
    free(states);
    free(workers);
}

void tp_summary_add_trace(struct tp_summary *summary, struct tp_trace *trace)
{
    struct merger merger = {
        .lock = PTHREAD_MUTEX_INITIALIZER, .merged = PTHREAD_COND_INITIALIZER, .names = summary->names};
    for (size_t i = 0; i < trace->processes.count; i++)
        merger.job_count += trace->processes.items[i]->segments.count;
    merger.jobs = tp_alloc(merger.job_count, sizeof *merger.jobs);
    merger.results = tp_alloc(trace->processes.count, sizeof(void *));
    char *selection = tp_selection_text(&trace->selection);
    struct job *job = merger.jobs;
    for (size_t i = 0; i < trace->processes.count; i++) {
        struct tp_process *process = trace->processes.items[i];
        process->slot = job;
        for (size_t k = 0; k < process->segments.count; k++)
            job++->segment = &process->segments.items[k];
        merger.results[i] = begin_process(process, tp_names_text(summary->names, selection));
    }
    if (merger.job_count)
        join_all(trace, &merger);
    for (size_t i = 0; i < trace->processes.count; i++) {
        end_process(summary->names, trace->processes.items[i], merger.results[i]);
        tp_summary_add_process(summary, merger.results[i]);
    }
    free(selection);
    free(merger.results);
    free(merger.jobs);
}
