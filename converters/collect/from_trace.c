// One pass over a process's events fills all of its tables. The pass before it, in steps/, has found its
// steps.
#include "converters/collect/from_trace.h"

#include "common/label_list.h"
#include "converters/collect/job_collector.h"
#include "converters/collect/kernels.h"
#include "converters/collect/operators.h"
#include "converters/collect/timeline.h"
#include "converters/steps/step_finder.h"
#include "converters/trace/segment_reader.h"
#include "converters/trace/stacks.h"
#include "converters/util/parallel.h"
#include "converters/util/progress.h"

#include <pthread.h>

struct reading {
    struct tp_trace *trace;
    // Guards names.
    pthread_mutex_t lock;
    struct tp_names *names;
    struct tp_process_summary **results;
};

struct worker {
    // It comes first, so that the timeline's own callbacks take a worker as their state.
    struct tp_timeline timeline;
    struct tp_kernel_collector kernels;
    struct tp_operator_collector *operators;
    bool has_operators;
    struct tp_job_collector *job;
    uint64_t untimed;
};

static void on_frame(void *state, const Tpagent__Frame *frame)
{
    struct worker *worker = state;
    worker->has_operators = tp_collect_operator_frame(worker->operators, frame);
    tp_job_collector_frame(worker->job, frame);
    tp_timeline_consumer.frame(state, frame);
}

static void on_execution(void *state, const struct tp_execution *run)
{
    struct worker *worker = state;
    if (worker->has_operators)
        tp_collect_operator_run(worker->operators, run);
    worker->untimed += !run->timed;
    if (!run->timed)
        return;
    enum tp_stage stage =
        run->autotuning ? TP_STAGE_AUTOTUNING : tp_stage_at(worker->kernels.process, tp_launched_ns(run));
    tp_timeline_add_run(&worker->timeline, run, stage, tp_collect_run(&worker->kernels, run, stage));
}

static void on_close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    if (launch->slot)
        tp_collect_replay(&((struct worker *)state)->kernels.graphs, launch, outcome);
    tp_timeline_consumer.close_launch(state, launch, outcome);
}

static void on_transfer(void *state, const struct tp_transfer *transfer)
{
    struct worker *worker = state;
    if (worker->has_operators)
        tp_collect_operator_transfer(worker->operators, transfer);
    tp_timeline_consumer.transfer(state, transfer);
}

static void on_span(void *state, const struct tp_span *span)
{
    struct tp_kernel_collector *kernels = &((struct worker *)state)->kernels;
    enum tp_stage stage = tp_stage_at(kernels->process, tp_end_ns(span->start_ns, span->duration_ns));
    if (span->kind != TPAGENT__SPAN_KIND__SPAN_KIND_MARK)
        tp_row_observe(tp_range_row(&kernels->spans, kernels->names, span->range, stage), span->duration_ns,
                       1);
}

static void on_collective(void *state, const struct tp_collective *collective)
{
    tp_job_collector_collective(((struct worker *)state)->job, collective);
}

static void on_stall(void *state, const Tpagent__Stall *stall, struct tp_stack *const *stacks,
                     struct tp_site *const *sites)
{
    tp_job_collector_stall(((struct worker *)state)->job, stall, stacks, sites);
}

static void end_segment(void *state, struct tp_segment *segment)
{
    struct worker *worker = state;
    tp_kernel_collector_end_segment(&worker->kernels);
    tp_operator_collector_end_segment(worker->operators);
    tp_job_collector_end_segment(worker->job);
    tp_timeline_consumer.end_segment(state, segment);
}

char *tp_selection_text(const struct tp_selection *selection)
{
    TP_SCOPED(tp_buffer) text = {0};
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
    return tp_strdup(tp_buffer_string(&text) + (text.size > 0));
}

static struct tp_process_summary *begin_process(const struct tp_process *process, const char *selection)
{
    Tpagent__Header header = *process->header;
    header.sequence = 0;
    header.n_environment = 0;
    struct tp_process_summary *result = tp_alloc(1, sizeof *result);
    result->header = tp_message_copy(&header.base);
    result->totals = tp_message_copy(&process->totals->base);
    // A trace may have keys as they were typed.
    for (size_t i = 0; i < result->header->n_labels; i++)
        tp_respell_label_key(result->header->labels[i]->key);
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

// Other kernels may have run between the selected ones.
static bool has_ledgers(const struct tp_selection *selection)
{
    return !selection->kernels.texts.count && !selection->ranges.texts.count;
}

// A ledger must see the work that the selection leaves out, so it then needs a pass of its own.
static bool sweeps_apart(const struct tp_selection *selection)
{
    return has_ledgers(selection) && tp_selection_is_partial(selection);
}

// Whether each way to divide the kernel runs holds all of them.
__attribute__((unused)) static bool adds_up(const struct tp_table tables[TP_BREAKDOWNS],
                                            const struct tp_process_summary *process)
{
    struct tp_activity activity = tp_process_activity(process);
    struct tp_measures kernels = tp_table_observed(&tables[TP_KERNEL_ROWS]);
    struct tp_measures ranges = tp_table_observed(&tables[TP_RANGE_ROWS]);
    return kernels.count == (double)activity.runs && kernels.ns == (double)activity.kernel_ns &&
           ranges.count == kernels.count && ranges.ns == kernels.ns &&
           tp_table_observed(&tables[TP_GRAPH_ROWS]).count <= kernels.count;
}

static void store_runs(struct worker *worker, struct tp_names *names, struct tp_process_summary *result)
{
    struct tp_table tables[TP_BREAKDOWNS] = {0};
    tp_store_devices(&worker->timeline, names, result);
    tp_kernel_collector_finish(&worker->kernels, tables);
    assert(adds_up(tables, result));
    for (size_t i = 0; i < TP_BREAKDOWNS; i++) {
        // Estimates are whole numbers, which store in fewer bytes.
        TP_EACH(row, tables[i].rows) {
            row->sum.count = (double)tp_whole(row->sum.count);
            row->sum.ns = (double)tp_whole(row->sum.ns);
        }
        tp_pack_foreign_table(&result->tables[i], names, &tables[i]);
    }
    tp_operator_collector_finish(worker->operators, names, result);
    result->untimed = worker->untimed;
}

static void join_process(struct tp_trace *trace, struct tp_process *process, struct worker *worker)
{
    struct tp_consumer consumer = tp_timeline_consumer;
    consumer.frame = on_frame;
    consumer.execution = on_execution;
    consumer.close_launch = on_close_launch;
    consumer.transfer = on_transfer;
    consumer.span = on_span;
    consumer.collective = on_collective;
    consumer.stall = on_stall;
    consumer.end_segment = end_segment;
    worker->timeline.inputs.busy.kernels = &worker->kernels.rows;
    worker->kernels.process = process;
    worker->kernels.names = tp_names_new();
    worker->operators = tp_operator_collector_new(process);
    worker->job = tp_job_collector_new(process);
    tp_join_process(trace, process, &consumer, worker);
    tp_timeline_drain(&worker->timeline);
}

static void read_process(void *context, size_t job)
{
    struct reading *reading = context;
    const struct tp_selection *selection = &reading->trace->selection;
    struct tp_process *process = reading->trace->processes.items[job];
    struct tp_process_summary *result = reading->results[job];
    tp_find_steps_and_weights(reading->trace, process);
    struct worker *worker = tp_alloc(1, sizeof *worker);
    tp_timeline_init(&worker->timeline, process, selection);
    // The join has applied the selection already.
    worker->timeline.selects_work = false;
    join_process(reading->trace, process, worker);
    result->job = tp_job_collector_finish(worker->job);
    struct tp_timeline whole;
    tp_timeline_init(&whole, process, selection);
    if (sweeps_apart(selection))
        tp_timeline_read(&whole);

    pthread_mutex_lock(&reading->lock);
    store_runs(worker, reading->names, result);
    if (has_ledgers(selection))
        tp_store_ledgers(sweeps_apart(selection) ? &whole : &worker->timeline, reading->names, result);
    end_process(reading->names, process, result);
    pthread_mutex_unlock(&reading->lock);
    tp_timeline_release(&whole);
    tp_timeline_release(&worker->timeline);
    tp_names_free(worker->kernels.names);
    free(worker);
}

void tp_summary_add_trace(struct tp_summary *summary, struct tp_trace *trace)
{
    size_t count = trace->processes.count;
    struct reading reading = {.trace = trace,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .names = summary->names,
                              .results = tp_alloc(count, sizeof(void *))};
    TP_FREED char *selection = tp_selection_text(&trace->selection);
    for (size_t i = 0; i < count; i++)
        reading.results[i] =
            begin_process(trace->processes.items[i], tp_names_text(summary->names, selection));
    tp_progress_begin("Reading the trace", (sweeps_apart(&trace->selection) ? 3 : 2) * tp_trace_bytes(trace));
    tp_parallel_for(count, read_process, &reading);
    tp_progress_end();
    for (size_t i = 0; i < count; i++)
        TP_PUSH(summary->processes, reading.results[i]);
    free(reading.results);
}
