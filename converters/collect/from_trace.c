#include "converters/collect/from_trace.h"

#include "converters/collect/accountant.h"
#include "converters/collect/collector.h"
#include "converters/collect/facts.h"
#include "converters/collect/job_collector.h"
#include "converters/collect/replays.h"
#include "converters/steps/step_finder.h"
#include "converters/summary/file.h"
#include "converters/trace/segment_reader.h"
#include "converters/trace/weighing.h"
#include "converters/util/buffer.h"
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

// Reads one process. A ledger follows the GPU through time, so its segments are read in order.
struct worker {
    struct tp_collector *collector;
    struct tp_part *part;
    struct tp_job_collector *job;
    // NULL unless it shares the collector's pass.
    struct tp_accountant *accountant;
};

static void begin_segment(void *state, struct tp_segment *segment)
{
    tp_collector_begin(((struct worker *)state)->collector, segment->process);
}

static void end_segment(void *state, struct tp_segment *segment)
{
    struct worker *worker = state;
    struct tp_part *part = tp_collector_end(worker->collector);
    if (worker->part) {
        tp_part_merge(worker->part, part);
        tp_replays_merge(worker->part, part);
        tp_part_free(part);
    } else {
        worker->part = part;
    }
    tp_job_collector_end_segment(worker->job);
    if (worker->accountant)
        tp_accounting.end_segment(worker->accountant, segment);
}

static void on_frame(void *state, const Tpagent__Frame *frame)
{
    struct worker *worker = state;
    tp_collector_frame(worker->collector, frame);
    tp_job_collector_frame(worker->job, frame);
    if (worker->accountant)
        tp_accounting.frame(worker->accountant, frame);
}

static void on_execution(void *state, const struct tp_execution *execution)
{
    struct worker *worker = state;
    tp_collector_execution(worker->collector, execution);
    if (worker->accountant)
        tp_accounting.execution(worker->accountant, execution);
}

static void on_close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    struct worker *worker = state;
    if (launch->slot)
        tp_collector_close_launch(worker->collector, launch, outcome);
    if (worker->accountant)
        tp_accounting.close_launch(worker->accountant, launch, outcome);
}

static void on_transfer(void *state, const struct tp_transfer *transfer)
{
    struct worker *worker = state;
    tp_collector_transfer(worker->collector, transfer);
    if (worker->accountant)
        tp_accounting.transfer(worker->accountant, transfer);
}

static void on_span(void *state, const struct tp_span *span)
{
    tp_collector_span(((struct worker *)state)->collector, span);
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

static void on_module_event(void *state, struct tp_module *module, const Tpagent__ModuleEvent *event)
{
    struct worker *worker = state;
    if (worker->accountant)
        tp_accounting.module_event(worker->accountant, module, event);
}

static void on_timed_call(void *state, const struct tp_timed_call *call)
{
    struct worker *worker = state;
    if (worker->accountant)
        tp_accounting.timed_call(worker->accountant, call);
}

static void on_host_sample(void *state, const struct tp_host_sample *sample)
{
    struct worker *worker = state;
    if (worker->accountant)
        tp_accounting.host_sample(worker->accountant, sample);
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

// Other kernels may have run between the selected ones.
static bool has_ledgers(const struct tp_selection *selection)
{
    return !selection->kernels.texts.count && !selection->ranges.texts.count;
}

// The accountant must see the work that the selection leaves out, so it then needs a pass of its own.
static bool accounts_apart(const struct tp_selection *selection)
{
    return has_ledgers(selection) && tp_selection_is_partial(selection);
}

static void read_process(void *context, size_t job, size_t thread)
{
    (void)thread;
    static const struct tp_consumer consumer = {.begin_segment = begin_segment,
                                                .frame = on_frame,
                                                .module_event = on_module_event,
                                                .execution = on_execution,
                                                .close_launch = on_close_launch,
                                                .transfer = on_transfer,
                                                .span = on_span,
                                                .collective = on_collective,
                                                .stall = on_stall,
                                                .timed_call = on_timed_call,
                                                .host_sample = on_host_sample,
                                                .end_segment = end_segment};
    struct reading *reading = context;
    const struct tp_selection *selection = &reading->trace->selection;
    struct tp_process *process = reading->trace->processes.items[job];
    tp_find_steps(reading->trace, process);
    struct tp_accountant *accountant = has_ledgers(selection) ? tp_accountant_new(process, selection) : NULL;
    for (size_t i = 0; accounts_apart(selection) && i < process->segments.count; i++)
        tp_peek_at_segment(&process->segments.items[i], &tp_accounting, accountant);
    struct worker worker = {.collector = tp_collector_new(),
                            .job = tp_job_collector_new(process),
                            .accountant = accounts_apart(selection) ? NULL : accountant};
    tp_join_process(reading->trace, process, &consumer, &worker);
    tp_collector_free(worker.collector);
    struct tp_part *part = worker.part ? worker.part : tp_part_new();
    tp_replays_settle(part);
    if (accountant)
        tp_accountant_drain(accountant);

    struct tp_process_summary *result = reading->results[job];
    result->job = tp_job_collector_finish(worker.job);
    pthread_mutex_lock(&reading->lock);
    tp_part_finish(part, reading->names, result);
    if (accountant)
        tp_accountant_finish(accountant, reading->names, &result->steps);
    end_process(reading->names, process, result);
    pthread_mutex_unlock(&reading->lock);
    tp_part_free(part);
}

void tp_summary_add_trace(struct tp_summary *summary, struct tp_trace *trace)
{
    size_t count = trace->processes.count;
    struct reading reading = {.trace = trace,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .names = summary->names,
                              .results = tp_alloc(count, sizeof(void *))};
    char *selection = tp_selection_text(&trace->selection);
    for (size_t i = 0; i < count; i++)
        reading.results[i] =
            begin_process(trace->processes.items[i], tp_names_text(summary->names, selection));
    tp_weigh_all_windows(trace);
    tp_progress_begin("Reading the trace",
                      (accounts_apart(&trace->selection) ? 3 : 2) * tp_trace_bytes(trace));
    tp_parallel_for(count, tp_core_count(), read_process, &reading);
    tp_progress_end();
    for (size_t i = 0; i < count; i++)
        tp_summary_add_process(summary, reading.results[i]);
    free(selection);
    free(reading.results);
}
