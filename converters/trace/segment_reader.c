// A frame holds tables of launches, of kernel runs and of other events, whose rows name the entries of the
// segment's dictionary. A run is written later than its launch, and has the same correlation id. So each
// launch stays open until its run comes, or until a frame closes it, as it must for a graph replay with its
// many runs. Those still open at the end of a segment are carried into the next one, which can thus be read
// by itself.
//
// A frame that is damaged or malformed is skipped. One that exceeds a limit ends the segment.
#include "converters/trace/segment_reader.h"

#include "converters/trace/decode.h"
#include "converters/trace/dictionary.h"
#include "converters/trace/join.h"
#include "converters/trace/open_launches.h"
#include "converters/trace/trace.h"
#include "converters/util/frame_file.h"
#include "converters/util/parallel.h"
#include "converters/util/progress.h"
#include "proto/format_limits.h"
#include "proto/frame.h"

enum {
    MAX_WARNINGS_PER_SEGMENT = 3,
};

struct reader {
    struct tp_trace *trace;
    struct tp_segment *segment;
    // For this frame, which is new unless all of it lies before segment->resume_at.
    const struct tp_consumer *consumer;
    bool is_new;
    void *state;
    bool selects_runs;
    bool peeks;
    bool lists_last_launches;

    struct tp_frame_file file;
    struct tp_dictionary dictionary;
    struct tp_open_launches open;
    // Of the frame before.
    uint64_t runs;
    uint64_t monotonic_ns;
    unsigned faults;
};

#define FIND(kind, id) tp_dictionary_find(&reader->dictionary, kind, id)

static void report(struct reader *reader, const char *problem, const char *consequence)
{
    if (reader->consumer->damage)
        reader->consumer->damage(reader->state);
    if (reader->segment->joined)
        return;
    reader->trace->damaged++;
    if (++reader->faults <= MAX_WARNINGS_PER_SEGMENT)
        tp_warn("%s: %s at byte %" PRIu64 "; %s", reader->segment->path, problem, reader->file.frame_offset,
                consequence);
}

// Returns false, to stop the reading.
static bool refuse_rest(struct reader *reader, const char *problem)
{
    report(reader, problem, "refused the rest of the segment");
    return false;
}

static inline void announce_closed(struct reader *reader, struct tp_open_launch *open,
                                   enum tp_launch_outcome outcome)
{
    if (reader->lists_last_launches && outcome != TP_LAUNCH_FAILED && outcome != TP_LAUNCH_CAPTURED)
        tp_last_launches_offer(reader->segment->process, &open->launch, open->has_timed_run);
    if (reader->consumer->close_launch)
        reader->consumer->close_launch(reader->state, &open->launch, outcome);
}

// Closes the launch that the link points to, if there is one.
static inline void close_launch(struct reader *reader, struct tp_open_launch **link,
                                enum tp_launch_outcome outcome)
{
    if (!*link)
        return;
    announce_closed(reader, *link, outcome);
    tp_open_launches_remove(&reader->open, link);
}

static enum tp_launch_kind kind_of(const struct tp_site *site)
{
    if (!site)
        return TP_LAUNCH_OF_UNKNOWN;
    return site->facts->api == TPAGENT__API__API_GRAPH_LAUNCH ? TP_LAUNCH_OF_GRAPH : TP_LAUNCH_OF_KERNEL;
}

static bool joins(const struct reader *reader)
{
    return !reader->peeks || reader->consumer->execution || reader->consumer->close_launch || !reader->is_new;
}

static void read_launches(struct reader *reader, const Tpagent__Launches *table, bool carried)
{
    struct tp_launch_row row = {0};
    struct tp_open_launch unjoined;
    bool joined = joins(reader);
    for (size_t index = 0, count = tp_launch_rows(table); index < count; index++) {
        tp_next_launch(table, index, &row);
        struct tp_open_launch *open = joined ? tp_open_launches_take(&reader->open) : &unjoined;
        // Member by member, which is cheaper than clearing it first.
        struct tp_launch *launch = &open->launch;
        launch->slot = NULL;
        launch->tag = launch->runs = 0;
        launch->correlation = row.correlation;
        launch->time_ns = row.time_ns;
        launch->call_ns = (uint64_t)(uint32_t)row.call_ticks * TP_TICK_NS;
        launch->own_ns = (uint64_t)(uint32_t)row.own_ticks * TP_TICK_NS;
        launch->site = FIND(TP_SITES, row.site);
        launch->arguments = FIND(TP_ARGUMENTS, row.arguments);
        launch->range = FIND(TP_RANGES, row.range);
        launch->scope = FIND(TP_SCOPES, row.scope);
        launch->scopes_entered = (uint32_t)row.scopes_entered;
        launch->kind = kind_of(launch->site);
        launch->carried = carried;
        open->has_timed_run = false;
        if (reader->consumer->launch && !carried)
            reader->consumer->launch(reader->state, launch);
        if (!joined)
            continue;
        struct tp_open_launch **link = tp_open_launches_find(&reader->open, row.correlation);
        close_launch(reader, link, TP_LAUNCH_ABANDONED);
        tp_open_launches_insert(&reader->open, link, open);
    }
}

static void read_closures(struct reader *reader, const int64_t *deltas, size_t count,
                          enum tp_launch_outcome outcome)
{
    uint64_t correlation = 0;
    for (size_t i = 0; i < count; i++) {
        correlation += (uint64_t)deltas[i];
        close_launch(reader, tp_open_launches_find(&reader->open, correlation), outcome);
    }
}

static bool selects_execution(const struct reader *reader, const struct tp_execution *run)
{
    const struct tp_selection *selection = &reader->trace->selection;
    const struct tp_process *process = reader->segment->process;
    const struct tp_launch *launch = run->launch;
    if (!run->geometry->selected)
        return false;
    if (selection->ranges.texts.count && !(run->range && run->range->selected) &&
        !(launch && launch->range && launch->range->selected))
        return false;
    if (selection->steady && (run->autotuning || tp_launched_ns(run) < process->steps.steady_from_ns))
        return false;
    if (!run->timed && !launch)
        return !selection->steady && selection->from < 0 && selection->to < 0;
    return tp_selects_time(selection, process, run->timed ? run->start_ns : launch->time_ns);
}

static void set_context(struct tp_execution *run, bool in_graph)
{
    if (run->node) {
        run->site = run->node->site;
        run->arguments = run->node->arguments;
        run->range = run->node->range;
        run->scope = run->node->scope;
        run->scopes_entered = run->node->facts->scopes_entered;
    } else {
        static const struct tp_launch unknown;
        const struct tp_launch *launch = run->launch && !in_graph ? run->launch : &unknown;
        run->site = launch->site;
        run->arguments = launch->arguments;
        run->range = launch->range;
        run->scope = launch->scope;
        run->scopes_entered = launch->scopes_entered;
    }
    run->kernel = run->site ? run->site->kernel : NULL;
    run->autotuning = run->site && run->site->python_stack && run->site->python_stack->facts->autotuning;
}

static void deliver_execution(struct reader *reader, const struct tp_execution *run)
{
    // A run whose geometry was lost has no name, and counts as dropped.
    if (!run->geometry || !reader->is_new)
        return;
    reader->segment->rows++;
    reader->segment->untimed_rows += !run->timed;
    if (reader->selects_runs && !selects_execution(reader, run))
        return;
    reader->segment->selected_rows++;
    if (run->launch)
        run->launch->runs++;
    if (reader->consumer->execution)
        reader->consumer->execution(reader->state, run);
}

static double weight_of(const struct tp_weights *weights, const struct tp_execution *run)
{
    if (!weights->are_known)
        return run->window->facts->weight;
    const struct tp_window_weight *list = weights->list.items;
    uint32_t window = run->window->facts->number;
    size_t at;
    TP_FIRST_WHERE(at, weights->list.count, list[at].window >= window);
    bool is_listed = at < weights->list.count && list[at].window == window;
    return is_listed && tp_launched_ns(run) >= list[at].from_ns ? list[at].weight : 1;
}

static void read_executions(struct reader *reader, const Tpagent__Executions *table)
{
    struct tp_execution_row row = {0};
    uint64_t end_ns = 0;
    size_t untimed = 0;
    // Each row sets every field, which is cheaper than clearing it first.
    struct tp_execution run = {0};
    for (size_t index = 0, count = tp_execution_rows(table); index < count; index++) {
        tp_next_execution(table, index, &row);
        uint64_t start_ns = end_ns + row.gap_ns;
        end_ns = start_ns + row.duration_ns;
        bool timed = untimed == table->n_untimed || table->untimed[untimed] != index;
        untimed += !timed;

        struct tp_open_launch **link = tp_open_launches_find(&reader->open, row.correlation), *open = *link;
        run.timed = timed;
        run.start_ns = timed ? start_ns : 0;
        run.duration_ns = timed ? end_ns - start_ns : 0;
        run.correlation = row.correlation;
        run.geometry = FIND(TP_GEOMETRIES, row.geometry);
        run.launch = open ? &open->launch : NULL;
        run.node = FIND(TP_NODES, row.node);
        run.window = FIND(TP_WINDOWS, row.window);
        run.weight = run.window ? weight_of(&reader->segment->process->weights, &run) : 1;
        bool in_graph = row.node || (open && open->launch.kind == TP_LAUNCH_OF_GRAPH);
        set_context(&run, in_graph);
        // Without its window's weight, a run would bias every estimate.
        if (run.window || !row.window)
            deliver_execution(reader, &run);
        if (open)
            open->has_timed_run |= timed;
        if (!in_graph)
            close_launch(reader, link, TP_LAUNCH_FINISHED);
    }
}

// For an event that has no kernel.
static bool selects_other(const struct reader *reader, uint64_t start_ns, uint64_t duration_ns)
{
    const struct tp_selection *selection = &reader->trace->selection;
    return !selection->kernels.texts.count && !selection->ranges.texts.count &&
           tp_selects_period(selection, reader->segment->process, start_ns, start_ns + duration_ns);
}

// Each selects_KIND also deals with the enum values of a newer format.
static bool selects_transfer(const struct reader *reader, struct tp_transfer *transfer)
{
    if (transfer->kind > TPAGENT__TRANSFER_KIND__TRANSFER_KIND_MEMSET)
        transfer->kind = TPAGENT__TRANSFER_KIND__TRANSFER_KIND_OTHER_COPY;
    if (transfer->host_memory > TPAGENT__HOST_MEMORY__HOST_MEMORY_PINNED)
        transfer->host_memory = TPAGENT__HOST_MEMORY__HOST_MEMORY_UNKNOWN;
    return selects_other(reader, transfer->start_ns, 0);
}

static bool selects_timed_call(const struct reader *reader, const struct tp_timed_call *call)
{
    return call->site && selects_other(reader, call->start_ns, call->duration_ns);
}

static bool selects_host_sample(const struct reader *reader, const struct tp_host_sample *sample)
{
    return sample->stack && sample->state <= TPAGENT__THREAD_STATE__THREAD_STATE_OUTSIDE_GIL &&
           selects_other(reader, sample->time_ns, 0);
}

static bool selects_flight_sample(const struct reader *reader, const struct tp_flight_sample *sample)
{
    return selects_host_sample(
        reader,
        &(struct tp_host_sample){.time_ns = sample->time_ns, .stack = sample->stack, .state = sample->state});
}

static bool selects_step_mark(const struct reader *reader, const struct tp_step_mark *mark)
{
    return mark->kind <= TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_OMITTED &&
           selects_other(reader, mark->start_ns, mark->duration_ns);
}

static bool selects_collective(const struct reader *reader, struct tp_collective *collective)
{
    if (collective->function > TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_RECV)
        collective->function = TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_UNKNOWN;
    if (collective->data_type > TPAGENT__NCCL_TYPE__NCCL_TYPE_FLOAT8E5M2)
        collective->data_type = TPAGENT__NCCL_TYPE__NCCL_TYPE_UNKNOWN;
    return collective->group_rank < collective->group_size && selects_other(reader, collective->start_ns, 0);
}

static bool selects_span(const struct reader *reader, const struct tp_span *span)
{
    return span->range && span->range->selected && span->kind <= TPAGENT__SPAN_KIND__SPAN_KIND_MARK &&
           tp_selects_period(&reader->trace->selection, reader->segment->process, span->start_ns,
                             span->start_ns + span->duration_ns);
}

// What a stored number becomes, for each type of column in proto/tables.h.
#define READ_u64(number) (number)
#define READ_u32(number) (uint32_t)(number)
#define READ_range(id) FIND(TP_RANGES, id)
#define READ_label READ_range
#define READ_scope(id) FIND(TP_SCOPES, id)
#define READ_site(id) FIND(TP_SITES, id)
#define READ_stack(id) FIND(TP_STACKS, id)
#define READ_enum(number) TP_MIN(number, INT32_MAX)
#define READ_transfer_kind READ_enum
#define READ_nccl_function READ_enum
#define READ_nccl_type READ_enum
#define READ_span_kind READ_enum
#define READ_host_memory READ_enum
#define READ_thread_state READ_enum
#define READ_step_mark_kind READ_enum

#define READ_COLUMN(table, name, type, flags) .name = READ_##type(row.name),
#define TABLE_READER(field, kind, Message)                                                                   \
    static void read_##field(struct reader *reader, const Tpagent__##Message *table)                         \
    {                                                                                                        \
        struct tp_##kind##_row row = {0};                                                                    \
        for (size_t i = 0, count = reader->consumer->kind ? tp_##kind##_rows(table) : 0; i < count; i++) {   \
            tp_next_##kind(table, i, &row);                                                                  \
            struct tp_##kind event = {TP_COLUMNS_##kind(READ_COLUMN, field)};                                \
            if (selects_##kind(reader, &event))                                                              \
                reader->consumer->kind(reader->state, &event);                                               \
        }                                                                                                    \
    }
TP_PLAIN_TABLES(TABLE_READER)
#define READ_TABLE(field, kind, Message) read_##field(reader, frame->field);

static void read_module_events(struct reader *reader, const Tpagent__Frame *frame)
{
    for (size_t i = 0; reader->consumer->module_event && i < frame->n_module_events; i++) {
        const Tpagent__ModuleEvent *event = frame->module_events[i];
        struct tp_module *module = FIND(TP_MODULES, event->module);
        if (module)
            reader->consumer->module_event(reader->state, module, event);
    }
}

static void read_stall(struct reader *reader, const Tpagent__Stall *stall)
{
    TP_FREED struct tp_stack **stacks = tp_alloc(stall->n_threads, sizeof(void *));
    TP_FREED struct tp_site **sites = tp_alloc(stall->n_open_sites, sizeof(void *));
    for (size_t i = 0; i < stall->n_threads; i++)
        stacks[i] = FIND(TP_STACKS, stall->threads[i]->stack);
    for (size_t i = 0; i < stall->n_open_sites; i++)
        sites[i] = FIND(TP_SITES, stall->open_sites[i]);
    reader->consumer->stall(reader->state, stall, stacks, sites);
}

// A frame that was copied or moved within the file would add runs that never happened.
static bool follows_on(const struct reader *reader, const Tpagent__Frame *frame)
{
    uint64_t rows = tp_execution_rows(frame->executions);
    return frame->monotonic_ns >= reader->monotonic_ns && frame->totals->runs >= rows &&
           frame->totals->runs - rows >= reader->runs;
}

static bool read_frame(struct reader *reader, const Tpagent__Frame *frame)
{
    if (!follows_on(reader, frame)) {
        report(reader, "a frame is repeated or out of order", "skipped it");
        return true;
    }
    reader->runs = frame->totals->runs;
    reader->monotonic_ns = frame->monotonic_ns;
    if (frame->dictionary && !tp_dictionary_add(&reader->dictionary, frame->dictionary))
        return refuse_rest(reader, reader->dictionary.exceeded);
    if (reader->consumer->frame)
        reader->consumer->frame(reader->state, frame);
    read_module_events(reader, frame);
    read_launches(reader, frame->carried, true);
    read_launches(reader, frame->launches, false);
    if (joins(reader))
        read_executions(reader, frame->executions);
    const Tpagent__Closures *closures = frame->closures;
    if (closures) {
        read_closures(reader, closures->failed, closures->n_failed, TP_LAUNCH_FAILED);
        read_closures(reader, closures->captured, closures->n_captured, TP_LAUNCH_CAPTURED);
        read_closures(reader, closures->finished, closures->n_finished, TP_LAUNCH_FINISHED);
        read_closures(reader, closures->abandoned, closures->n_abandoned, TP_LAUNCH_ABANDONED);
    }
    TP_PLAIN_TABLES(READ_TABLE)
    for (size_t i = 0; reader->consumer->stall && i < frame->n_stalls; i++)
        read_stall(reader, frame->stalls[i]);
    if (reader->open.count > TP_MAX_OPEN_LAUNCHES)
        return refuse_rest(reader, "the segment exceeds the limit on open launches");
    return true;
}

static bool decode_and_read(struct reader *reader, struct tp_arena *memory)
{
    if (reader->segment->excess && reader->file.frame_offset == reader->segment->excess_at)
        return refuse_rest(reader, reader->segment->excess);
    struct tp_frame_fault fault;
    const Tpagent__Frame *frame = tp_decode_frame(memory, &reader->file.message, &fault);
    if (frame)
        return read_frame(reader, frame);
    if (fault.beyond_limit)
        return refuse_rest(reader, fault.text);
    report(reader, fault.text, "skipped it");
    return true;
}

static void read_frames(struct reader *reader)
{
    struct tp_segment *segment = reader->segment;
    struct tp_frame_file *file = &reader->file;
    const struct tp_consumer *consumer = reader->consumer;
    // A pass that peeks must know the state that is in force, so it sees the earlier frames, but not their
    // events.
    const struct tp_consumer earlier = {.frame = reader->peeks ? consumer->frame : NULL};
    TP_SCOPED(tp_arena) memory = {0};
    file->size = TP_MIN(file->size, segment->size);
    enum tp_read_status status;
    for (bool goes_on = true; goes_on && (status = tp_frame_file_next(file)) != TP_READ_END;) {
        reader->is_new = file->frame_offset >= segment->resume_at || file->offset > segment->resume_at;
        reader->consumer = reader->is_new ? consumer : &earlier;
        tp_progress_advance(file->offset - file->frame_offset);
        if (status == TP_READ_FRAME) {
            segment->read_until = TP_MAX(segment->read_until, file->offset);
            goes_on = decode_and_read(reader, &memory);
        } else if (reader->is_new) {
            report(reader, file->problem,
                   status == TP_READ_TORN ? "it is still being written, or the rest is lost" : "skipped it");
        }
    }
    reader->consumer = consumer;
}

static void close_remaining_launches(struct reader *reader)
{
    TP_FREED TP_ARRAY(struct tp_open_launch *) remaining = {0};
    for (size_t i = 0; i < reader->open.bucket_count; i++)
        for (struct tp_open_launch *open = reader->open.buckets[i]; open; open = open->next)
            TP_PUSH(remaining, open);
    TP_SORT_BY(open, remaining, (*open)->launch.correlation);
    TP_EACH(open, remaining)
        announce_closed(reader, *open, TP_LAUNCH_OPEN);
    reader->segment->open_launches = reader->open.count;
}

static void warn_of_remaining_faults(struct reader *reader)
{
    const struct tp_segment *segment = reader->segment;
    if (reader->faults > MAX_WARNINGS_PER_SEGMENT)
        tp_warn("%s: skipped %u more damaged parts", segment->path,
                reader->faults - MAX_WARNINGS_PER_SEGMENT);
    if (reader->dictionary.dangling && !segment->joined) {
        reader->trace->damaged++;
        tp_warn("%s: dictionary entries are missing, so some runs are lost or lack their context",
                segment->path);
    }
}

static bool needs_last_launches(const struct tp_segment *segment)
{
    const struct tp_process *process = segment->process;
    // The last segment may have only just begun.
    bool is_late = (size_t)(segment - process->segments.items) + 2 >= process->segments.count;
    return is_late && !segment->joined && (!process->end || *process->totals->device_fault);
}

static void read_segment(struct tp_trace *trace, struct tp_segment *segment,
                         const struct tp_consumer *consumer, void *state, bool peeks)
{
    segment->rows = segment->untimed_rows = segment->selected_rows = 0;
    segment->read_until = segment->resume_at;
    if (segment->resume_at >= segment->size)
        return;
    struct reader reader = {
        .trace = trace,
        .segment = segment,
        .consumer = consumer,
        .state = state,
        .selects_runs = tp_selection_is_partial(&trace->selection),
        .peeks = peeks,
        .dictionary = {.selection = &trace->selection,
                       .has_standalone_origins = segment->process->header->has_standalone_origins},
        .lists_last_launches = !peeks && needs_last_launches(segment),
    };
    tp_open_launches_grow(&reader.open);
    if (consumer->begin_segment)
        consumer->begin_segment(state, segment);
    if (tp_frame_file_open(&reader.file, segment->path, TP_SEGMENT_MAGIC) == TP_FILE_OK)
        read_frames(&reader);
    else
        report(&reader, reader.file.problem, "skipped the segment");
    tp_frame_file_close(&reader.file);
    close_remaining_launches(&reader);
    if (reader.lists_last_launches)
        tp_last_launches_keep(segment->process);
    warn_of_remaining_faults(&reader);
    segment->joined = true;
    if (consumer->end_segment)
        consumer->end_segment(state, segment);
    free(reader.open.buckets);
    tp_arena_release(&reader.open.memory);
    tp_dictionary_free(&reader.dictionary);
}

void tp_peek_at_segment(const struct tp_segment *segment, const struct tp_consumer *consumer, void *state)
{
    struct tp_trace unselected = {.selection = TP_SELECT_DEFAULT};
    struct tp_segment copy = *segment;
    // Only a segment's first join warns.
    copy.joined = true;
    read_segment(&unselected, &copy, consumer, state, true);
}

void tp_join_process(struct tp_trace *trace, struct tp_process *process, const struct tp_consumer *consumer,
                     void *state)
{
    tp_weigh_windows(process);
    uint64_t rows = 0, untimed = 0;
    TP_EACH(segment, process->segments) {
        read_segment(trace, segment, consumer, state, false);
        rows += segment->rows;
        untimed += segment->untimed_rows;
    }
    const Tpagent__Totals *totals = process->totals;
    uint64_t missing = totals->runs > rows ? totals->runs - rows : 0;
    process->losses = (struct tp_losses){
        .executions = rows - untimed,
        .untimed = untimed,
        .dropped = missing + totals->cupti_dropped + totals->overflow_runs + totals->unreported_runs,
        .skipped = totals->skipped_runs,
        .unfinished = process->end ? 0 : process->segments.items[process->segments.count - 1].open_launches,
    };
}

static void weigh_one(void *context, size_t job)
{
    tp_weigh_windows(((struct tp_trace *)context)->processes.items[job]);
}

void tp_join(struct tp_trace *trace, const struct tp_consumer *consumer, void *state)
{
    tp_parallel_for(trace->processes.count, weigh_one, trace);
    tp_progress_begin("Reading the trace", tp_trace_bytes(trace));
    TP_EACH(process, trace->processes)
        tp_join_process(trace, *process, consumer, state);
    tp_progress_end();
}
