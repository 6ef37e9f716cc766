// One pass over a process's events fills all of its tables. The pass before it, in steps/, has found its
// steps.
#include "converters/collect/from_trace.h"

#include "common/label_list.h"
#include "converters/collect/job_collector.h"
#include "converters/collect/kernels.h"
#include "converters/collect/operators.h"
#include "converters/collect/settings.h"
#include "converters/collect/timeline.h"
#include "converters/collect/whole_job/parts.h"
#include "converters/knowledge/ways_in.h"
#include "converters/steps/step_finder.h"
#include "converters/trace/stacks.h"
#include "converters/util/parallel.h"
#include "converters/util/progress.h"

#include <pthread.h>

struct reading {
    struct tp_trace *trace;
    // Guards names.
    pthread_mutex_t lock;
    struct tp_names *names;
    const char *selection;
    struct tp_process_summary **results;
};

// What shares the timeline's pass, and is found through its slot.
struct collectors {
    struct tp_kernel_collector kernels;
    struct tp_operator_collector *operators;
    bool has_operators;
    struct tp_job_collector *job;
    struct tp_setting_collector *settings;
    // NULL under a selection, which leaves out some of what the job did.
    struct tp_evidence *evidence;
    uint64_t untimed;
};

static struct collectors *collectors_of(void *timeline)
{
    return ((struct tp_timeline *)timeline)->slot;
}

// Hands an event to the whole job's evidence, if that is gathered.
#define GATHER(state, event, ...)                                                                            \
    (collectors_of(state)->evidence                                                                          \
         ? tp_evidence_consumer.event(collectors_of(state)->evidence, __VA_ARGS__)                           \
         : (void)0)

static void on_frame(void *state, const Tpagent__Frame *frame)
{
    struct collectors *collectors = collectors_of(state);
    collectors->has_operators = tp_collect_operator_frame(collectors->operators, frame);
    tp_job_collector_frame(collectors->job, frame);
    tp_setting_collector_frame(collectors->settings, frame);
    GATHER(state, frame, frame);
    tp_timeline_consumer.frame(state, frame);
}

static void on_execution(void *state, const struct tp_execution *run)
{
    struct collectors *collectors = collectors_of(state);
    if (collectors->has_operators)
        tp_collect_operator_run(collectors->operators, run);
    collectors->untimed += !run->timed;
    if (!run->timed)
        return;
    GATHER(state, execution, run);
    const struct tp_loop_part *part = tp_part_of_run(&((struct tp_timeline *)state)->parts, run);
    tp_timeline_add_run(state, run, part->stage, tp_collect_run(&collectors->kernels, run, part));
}

static void on_close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    if (launch->slot || launch->carried)
        tp_collect_replay(&collectors_of(state)->kernels.graphs, launch, outcome);
    GATHER(state, close_launch, launch, outcome);
    tp_timeline_consumer.close_launch(state, launch, outcome);
}

static void on_launch(void *state, struct tp_launch *launch)
{
    GATHER(state, launch, launch);
}

static void on_module_event(void *state, struct tp_module *module, const Tpagent__ModuleEvent *event)
{
    GATHER(state, module_event, module, event);
    tp_timeline_consumer.module_event(state, module, event);
}

static void on_timed_call(void *state, const struct tp_timed_call *call)
{
    GATHER(state, timed_call, call);
    tp_timeline_consumer.timed_call(state, call);
}

static void on_host_sample(void *state, const struct tp_host_sample *sample)
{
    GATHER(state, host_sample, sample);
    tp_timeline_consumer.host_sample(state, sample);
}

static void on_flight_sample(void *state, const struct tp_flight_sample *sample)
{
    GATHER(state, flight_sample, sample);
}

static void on_transfer(void *state, const struct tp_transfer *transfer)
{
    struct collectors *collectors = collectors_of(state);
    if (collectors->has_operators)
        tp_collect_operator_transfer(collectors->operators, transfer);
    tp_timeline_consumer.transfer(state, transfer);
}

static void on_span(void *state, const struct tp_span *span)
{
    struct tp_kernel_collector *kernels = &collectors_of(state)->kernels;
    enum tp_stage stage = tp_stage_at(kernels->process, tp_end_ns(span->start_ns, span->duration_ns));
    const struct tp_loop_part *part = &((struct tp_timeline *)state)->parts.all[stage];
    if (span->kind != TPAGENT__SPAN_KIND__SPAN_KIND_MARK)
        tp_row_observe(tp_range_row(&kernels->spans, kernels->names, span->range, part), span->duration_ns,
                       1);
}

static void on_collective(void *state, const struct tp_collective *collective)
{
    tp_job_collector_collective(collectors_of(state)->job, collective);
}

static void on_stall(void *state, const Tpagent__Stall *stall, struct tp_stack *const *stacks,
                     struct tp_site *const *sites)
{
    tp_job_collector_stall(collectors_of(state)->job, stall, stacks, sites);
}

static void end_segment(void *state, struct tp_segment *segment)
{
    struct collectors *collectors = collectors_of(state);
    tp_kernel_collector_end_segment(&collectors->kernels);
    tp_operator_collector_end_segment(collectors->operators);
    tp_job_collector_end_segment(collectors->job);
    GATHER(state, end_segment, segment);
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

// Call after the join, which finds the losses.
static struct tp_process_summary *describe_process(const struct tp_process *process)
{
    Tpagent__Header header = *process->header;
    header.sequence = 0;
    header.n_environment = 0;
    const Tpagent__Totals *totals = process->totals;
    struct tp_process_summary *result = tp_process_summary_new(&header, totals);
    // A trace may have keys as they were typed.
    TP_EACH_OF(label, result->header, labels)
        tp_respell_label_key(label->key);
    result->ended = process->end != NULL;
    result->exit_status = process->end ? process->end->exit_status : 0;
    result->wall_ns = (uint64_t)tp_wall_ns(process, header.start_ns);
    result->first_segment = process->segments.items[0].sequence;
    result->last_segment = process->segments.items[process->segments.count - 1].sequence;
    result->segments = (uint32_t)process->segments.count;
    uint64_t never_rows = totals->cupti_dropped + totals->overflow_runs + totals->unreported_runs;
    result->missing = process->losses.dropped - TP_MIN(never_rows, process->losses.dropped);
    result->unfinished = process->losses.unfinished;
    return result;
}

static void store_last_launches(const struct tp_process *process, struct tp_names *names,
                                struct tp_process_summary *result)
{
    struct tp_table launches = {0};
    TP_EACH_IN(launch, process->last_launches, process->last_launch_count) {
        struct tp_key key = {.kernel = tp_names_text(names, launch->name),
                             .stack = tp_describe_stack(names, launch->python_stack, launch->native_stack),
                             .start_ns =
                                 launch->time_ns - TP_MIN(launch->time_ns, process->header->start_ns)};
        tp_table_row(&launches, &key)->sum.count = launch->finished;
    }
    tp_pack_table(&result->tables[TP_LAST_LAUNCH_ROWS], names, &launches);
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

// Releases the collectors.
static void store_runs(struct collectors *collectors, struct tp_names *names,
                       struct tp_process_summary *result)
{
    struct tp_table tables[TP_BREAKDOWNS] = {0};
    tp_kernel_collector_finish(&collectors->kernels, tables);
    assert(adds_up(tables, result));
    for (size_t i = 0; i < TP_BREAKDOWNS; i++) {
        // Estimates are whole numbers, which store in fewer bytes.
        TP_EACH(row, tables[i].rows) {
            row->sum.count = (double)tp_whole(row->sum.count);
            row->sum.ns = (double)tp_whole(row->sum.ns);
        }
        tp_pack_foreign_table(&result->tables[i], names, &tables[i]);
    }
    tp_operator_collector_finish(collectors->operators, names, result);
    tp_names_free(collectors->kernels.names);
    result->job = tp_job_collector_finish(collectors->job, &result->memory);
    result->settings = tp_setting_collector_finish(collectors->settings, names);
    result->untimed = collectors->untimed;
}

static void join_process(struct tp_trace *trace, struct tp_process *process, struct tp_timeline *timeline,
                         struct collectors *collectors)
{
    struct tp_consumer consumer = tp_timeline_consumer;
    consumer.frame = on_frame;
    consumer.launch = on_launch;
    consumer.module_event = on_module_event;
    consumer.timed_call = on_timed_call;
    consumer.host_sample = on_host_sample;
    consumer.flight_sample = on_flight_sample;
    consumer.execution = on_execution;
    consumer.close_launch = on_close_launch;
    consumer.transfer = on_transfer;
    consumer.span = on_span;
    consumer.collective = on_collective;
    consumer.stall = on_stall;
    consumer.end_segment = end_segment;
    // The join has applied the selection already.
    timeline->selects_work = false;
    timeline->slot = collectors;
    timeline->inputs.busy.kernels = &collectors->kernels.rows;
    collectors->kernels.process = process;
    collectors->kernels.names = tp_names_new();
    collectors->operators = tp_operator_collector_new(process);
    collectors->job = tp_job_collector_new(process);
    collectors->settings = tp_setting_collector_new(process, &trace->selection);
    tp_join_process(trace, process, &consumer, timeline);
    tp_timeline_drain(timeline);
}

static void read_process(void *context, size_t job)
{
    struct reading *reading = context;
    const struct tp_selection *selection = &reading->trace->selection;
    struct tp_process *process = reading->trace->processes.items[job];
    tp_find_steps_and_weights(reading->trace, process);
    TP_FREED struct collectors *collectors = tp_alloc(1, sizeof *collectors);
    TP_SCOPED(tp_timeline) selected = {0}, whole = {0};
    tp_timeline_init(&selected, process, selection);
    selected.inputs.wants_savings = has_ledgers(selection) && !sweeps_apart(selection);
    TP_SCOPED(tp_evidence) evidence = {0};
    if (!tp_selection_is_partial(selection))
        tp_evidence_init(collectors->evidence = &evidence, process);
    join_process(reading->trace, process, &selected, collectors);
    if (sweeps_apart(selection)) {
        tp_timeline_init(&whole, process, selection);
        whole.inputs.wants_savings = true;
        tp_timeline_read(&whole);
    }

    pthread_mutex_lock(&reading->lock);
    struct tp_process_summary *result = reading->results[job] = describe_process(process);
    result->selection = reading->selection;
    tp_store_devices(&selected, reading->names, result);
    store_runs(collectors, reading->names, result);
    store_last_launches(process, reading->names, result);
    if (has_ledgers(selection))
        tp_store_ledgers(sweeps_apart(selection) ? &whole : &selected, reading->names, result);
    if (collectors->evidence)
        tp_store_whole_job(&evidence, reading->names, result);
    pthread_mutex_unlock(&reading->lock);
}

void tp_summary_add_trace(struct tp_summary *summary, struct tp_trace *trace)
{
    size_t count = trace->processes.count;
    TP_FREED char *selection = tp_selection_text(&trace->selection);
    TP_FREED struct tp_process_summary **results = tp_alloc(count, sizeof(void *));
    struct reading reading = {trace, PTHREAD_MUTEX_INITIALIZER, summary->names,
                              tp_names_text(summary->names, selection), results};
    tp_progress_begin("Reading the trace", (sweeps_apart(&trace->selection) ? 3 : 2) * tp_trace_bytes(trace));
    tp_parallel_for(count, read_process, &reading);
    tp_progress_end();
    for (size_t i = 0; i < count; i++) {
        tp_find_ways_in(results[i]);
        TP_PUSH(summary->processes, results[i]);
    }
}
