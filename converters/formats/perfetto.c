// A Perfetto trace: steps, launches, waits and NVTX ranges by thread, kernels, modules and copies by stream,
// and an arrow from each launch to its kernels. Times are wall-clock times, so the ranks of all hosts align.
#include "converters/formats/context/describe.h"
#include "converters/formats/format.h"
#include "converters/formats/tracks/host_tracks.h"
#include "converters/formats/tracks/module_track.h"
#include "converters/knowledge/naming.h"
#include "converters/util/map.h"
#include "converters/util/output.h"
#include "proto/hash.h"

// In a geometry's slot.
struct kernel_texts {
    struct tp_track_group *track;
    struct tp_module_track *modules;
    uint32_t name;
    uint32_t signature;
    uint32_t grid;
    uint32_t block;
};

// In a context's slot, in the order of context_keys. 0 where there is nothing to show.
static const char *const context_keys[] = {"line",   "phase",       "module", "operator",
                                           "inputs", "fused_lines", "scope"};
struct context_texts {
    uint32_t values[TP_COUNT(context_keys)];
};

// In an argument set's slot, for the kernel that used it last. text is 0 if there is nothing to show.
struct argument_texts {
    const struct tp_kernel *kernel;
    uint32_t text;
};

static struct tp_track_group *stream_track(struct tp_exporter *exporter, uint32_t device, uint32_t stream)
{
    return tp_take_track(exporter, tp_sprintf("GPU %u stream %u", device, stream), false);
}

static uint32_t dimensions_text(struct tp_exporter *exporter, const uint32_t *sizes)
{
    return tp_take_text(exporter, TP_TRACKS_VALUE, tp_sprintf("%u, %u, %u", sizes[0], sizes[1], sizes[2]));
}

static const struct kernel_texts *kernel_texts(struct tp_exporter *exporter, struct tp_geometry *geometry)
{
    if (!geometry->slot) {
        struct kernel_texts *texts = geometry->slot = tp_arena_alloc(&exporter->kept, sizeof *texts);
        texts->track = stream_track(exporter, geometry->facts->device, geometry->facts->stream);
        texts->modules = tp_module_track_of(exporter, geometry->facts->device, geometry->facts->stream);
        texts->name = tp_tracks_text(exporter->writer, TP_TRACKS_NAME,
                                     tp_short_kernel_name(exporter->kernel_names, geometry->name));
        texts->signature = tp_tracks_text(exporter->writer, TP_TRACKS_VALUE, geometry->name);
        texts->grid = dimensions_text(exporter, geometry->facts->grid);
        texts->block = dimensions_text(exporter, geometry->facts->block);
    }
    return geometry->slot;
}

static uint32_t range_text(struct tp_exporter *exporter, struct tp_range *range)
{
    if (range && !range->slot)
        range->slot = (void *)(uintptr_t)tp_take_text(exporter, TP_TRACKS_VALUE, tp_describe_range(range));
    return range ? (uint32_t)(uintptr_t)range->slot : 0;
}

static uint32_t arguments_text(struct tp_exporter *exporter, const struct tp_execution *execution)
{
    if (!execution->arguments)
        return 0;
    if (!execution->arguments->slot)
        execution->arguments->slot = tp_arena_alloc(&exporter->kept, sizeof(struct argument_texts));
    struct argument_texts *texts = execution->arguments->slot;
    if (texts->kernel != execution->kernel) {
        texts->kernel = execution->kernel;
        texts->text =
            tp_take_text(exporter, TP_TRACKS_VALUE, tp_describe_arguments(exporter->names, execution));
    }
    return texts->text;
}

static void annotate_context(struct tp_exporter *exporter, struct tp_tracks_event *event,
                             struct tp_known_context *context)
{
    const struct tp_key *key = &context->key;
    if (!context->slot) {
        char *line = key->stack ? tp_call_text(tp_user_call(key->stack), true) : NULL;
        char *inputs = tp_inputs_text(key->inputs, true), *lines = tp_lines_text(key->lines);
        const char *values[] = {line,  tp_phase_name(key), tp_module_name(key), key->op, inputs,
                                lines, key->scope};
        struct context_texts *texts = context->slot = tp_arena_alloc(&exporter->kept, sizeof *texts);
        for (size_t i = 0; i < TP_COUNT(context_keys); i++)
            texts->values[i] =
                values[i] && values[i][0] ? tp_tracks_text(exporter->writer, TP_TRACKS_VALUE, values[i]) : 0;
        free(lines);
        free(inputs);
        free(line);
    }
    for (size_t i = 0; i < TP_COUNT(context_keys); i++)
        tp_annotate_text(exporter, event, context_keys[i],
                         ((struct context_texts *)context->slot)->values[i]);
    if (context->inferred)
        tp_annotate_number(exporter, event, "inferred", 1);
}

// A launch's slot is NULL until a selected run of it is seen, and then 1 more than its number of arrows.
static uintptr_t launch_mark(const struct tp_exporter *exporter, const struct tp_launch *launch)
{
    if (launch->slot || !launch->carried)
        return (uintptr_t)launch->slot;
    return (uintptr_t)tp_map_get(&exporter->carried_in, &launch->correlation, sizeof launch->correlation);
}

// Arrow ids are global, and a replay needs one for each kernel. Spreading the first ids keeps them apart.
static uint64_t first_arrow(const struct tp_exporter *exporter, const struct tp_launch *launch)
{
    return XXH3_64bits_withSeed(&launch->correlation, sizeof launch->correlation, exporter->process->index);
}

static void add_execution(void *state, const struct tp_execution *execution)
{
    struct tp_exporter *exporter = state;
    struct tp_launch *launch = execution->launch;
    struct tp_run_context context = tp_run_context_of(exporter->contexts, execution);
    uintptr_t arrows = 0;
    if (launch) {
        uintptr_t mark = launch_mark(exporter, launch);
        arrows = mark ? mark - 1 : 0;
        launch->slot = (void *)(arrows + execution->timed + 1);
    }
    if (!execution->timed)
        return;

    const struct kernel_texts *texts = kernel_texts(exporter, execution->geometry);
    const Tpagent__Geometry *facts = execution->geometry->facts;
    struct tp_tracks_event event =
        tp_new_event(exporter, "kernel", execution->start_ns, execution->duration_ns);
    event.track = texts->track;
    event.name = texts->name;
    if (launch && launch->site) {
        event.first_arrow = first_arrow(exporter, launch) + arrows;
        event.arrow_count = 1;
    }
    tp_annotate_text(exporter, &event, "kernel", texts->signature);
    if (context.step)
        tp_annotate_number(exporter, &event, "step", context.step->number);
    if (context.context)
        annotate_context(exporter, &event, context.context);
    else if (execution->site)
        tp_annotate_text(exporter, &event, "line", tp_site_texts_of(exporter, execution->site)->line);
    tp_annotate_text(exporter, &event, "nvtx", range_text(exporter, execution->range));
    tp_annotate_text(exporter, &event, "arguments", arguments_text(exporter, execution));
    tp_annotate_text(exporter, &event, "grid", texts->grid);
    tp_annotate_text(exporter, &event, "block", texts->block);
    tp_annotate_number(exporter, &event, "registers", facts->registers);
    tp_annotate_number(exporter, &event, "shared_bytes",
                       (uint64_t)facts->static_shared_bytes + facts->dynamic_shared_bytes);
    tp_annotate_number(exporter, &event, "correlation", execution->correlation);
    if (execution->node)
        tp_annotate_number(exporter, &event, "graph", execution->node->facts->graph);
    if (execution->autotuning)
        tp_annotate_number(exporter, &event, "autotuning", 1);
    tp_tracks_add(exporter->writer, &event);
    tp_module_track_add(exporter, texts->modules, execution, context);
}

static void close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    static const char *const troubles[] = {
        [TP_LAUNCH_FAILED] = "the driver returned an error",
        [TP_LAUNCH_ABANDONED] = "its run was never reported",
        [TP_LAUNCH_OPEN] = "unfinished where the trace stops",
    };
    struct tp_exporter *exporter = state;
    uintptr_t mark = launch_mark(exporter, launch);
    if (outcome == TP_LAUNCH_OPEN && !exporter->last_segment) {
        if (mark)
            tp_map_put(&exporter->carried_out, &launch->correlation, sizeof launch->correlation)->value =
                (void *)mark;
        return;
    }
    // Only its runs tell whether a selection keeps a launch.
    bool shown = mark || (troubles[outcome] && !tp_selection_is_partial(&exporter->trace->selection));
    if (!shown || !launch->site)
        return;

    const struct tp_site_texts *texts = tp_site_texts_of(exporter, launch->site);
    struct tp_tracks_event event = tp_new_event(exporter, "launch", launch->time_ns, 0);
    event.instant = true;
    event.track = texts->track;
    event.name = texts->name;
    event.first_arrow = first_arrow(exporter, launch);
    event.arrow_count = mark ? (uint32_t)(mark - 1) : 0;
    tp_annotate_text(exporter, &event, "line", texts->line);
    tp_annotate_text(exporter, &event, "stack", texts->stack);
    tp_annotate_number(exporter, &event, "correlation", launch->correlation);
    if (troubles[outcome])
        tp_annotate_text(exporter, &event, "outcome",
                         tp_tracks_text(exporter->writer, TP_TRACKS_VALUE, troubles[outcome]));
    tp_tracks_add(exporter->writer, &event);
}

static void add_transfer(void *state, const struct tp_transfer *transfer)
{
    struct tp_exporter *exporter = state;
    struct tp_tracks_event event =
        tp_new_event(exporter, "transfer", transfer->start_ns, transfer->duration_ns);
    event.track = stream_track(exporter, transfer->device, transfer->stream);
    event.name = tp_tracks_text(exporter->writer, TP_TRACKS_NAME, tp_transfer_titles[transfer->kind]);
    tp_annotate_number(exporter, &event, "bytes", transfer->bytes);
    if (transfer->host_memory != TPAGENT__HOST_MEMORY__HOST_MEMORY_UNKNOWN)
        tp_annotate_text(
            exporter, &event, "host_memory",
            tp_tracks_text(exporter->writer, TP_TRACKS_VALUE, tp_host_memory_name(transfer->host_memory)));
    if (transfer->site)
        tp_annotate_text(exporter, &event, "line", tp_site_texts_of(exporter, transfer->site)->line);
    if (transfer->graph)
        tp_annotate_number(exporter, &event, "graph", transfer->graph);
    tp_tracks_add(exporter->writer, &event);
}

static void read_frame(void *state, const Tpagent__Frame *frame)
{
    for (size_t i = 0; i < frame->n_state_changes; i++)
        tp_export_state(state, frame->state_changes[i]->state, frame->state_changes[i]->time_ns);
}

static void begin_process(struct tp_exporter *exporter, const struct tp_process *process)
{
    const Tpagent__Header *header = process->header;
    struct tp_buffer name = {0};
    if (header->rank >= 0)
        tp_buffer_printf(&name, "rank %d: ", header->rank);
    tp_buffer_printf(&name, "%s on %s, pid %u", header->command, header->host, header->pid);
    char *owner =
        header->rank >= 0 ? tp_sprintf(", rank %d", header->rank) : tp_sprintf(", pid %u", header->pid);
    tp_tracks_begin_process(exporter->writer, header->pid, tp_buffer_string(&name),
                            exporter->trace->processes.count > 1 ? owner : "");
    free(owner);
    tp_buffer_release(&name);
    tp_map_release(&exporter->carried_in);
    exporter->process = process;
    exporter->state = TPAGENT__STATE__STATE_RECORDING;
    tp_export_steps(exporter);
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    struct tp_exporter *exporter = state;
    const struct tp_process *process = segment->process;
    tp_tracks_forget_texts(exporter->writer);
    if (process != exporter->process)
        begin_process(exporter, process);
    exporter->last_segment = segment == &process->segments.items[process->segments.count - 1];
    exporter->names = tp_names_new();
    tp_run_contexts_begin_segment(exporter->contexts, segment);
}

static void end_segment(void *state, struct tp_segment *segment)
{
    struct tp_exporter *exporter = state;
    tp_close_module_tracks(exporter);
    if (exporter->last_segment)
        tp_export_state(exporter, TPAGENT__STATE__STATE_RECORDING, segment->process->last_frame_ns);
    tp_map_release(&exporter->carried_in);
    exporter->carried_in = exporter->carried_out;
    exporter->carried_out = (struct tp_map){0};
    tp_names_free(exporter->names);
    tp_arena_reset(&exporter->kept);
}

static int export_perfetto(struct tp_trace *trace, const struct tp_export_options *options)
{
    static const struct tp_consumer consumer = {
        .begin_segment = begin_segment,
        .frame = read_frame,
        .execution = add_execution,
        .close_launch = close_launch,
        .transfer = add_transfer,
        .span = tp_export_span,
        .timed_call = tp_export_wait,
        .module_event = tp_export_load,
        .end_segment = end_segment,
    };
    struct tp_output *output = tp_output_open(options->output, options->gzip ? TP_OUTPUT_GZIP : 0);
    if (!output)
        return TP_EXIT_FAILED;
    struct tp_exporter exporter = {.trace = trace,
                                   .contexts = tp_run_contexts_new(trace),
                                   .writer = tp_tracks_new(tp_output_buffer(output))};
    exporter.kernel_names = tp_kernel_names_new(trace);
    tp_join(trace, &consumer, &exporter);
    tp_tracks_free(exporter.writer);
    tp_kernel_names_free(exporter.kernel_names);
    tp_run_contexts_free(exporter.contexts);
    tp_map_release(&exporter.carried_in);
    tp_arena_release(&exporter.kept);
    return tp_output_commit(output) ? TP_EXIT_OK : TP_EXIT_FAILED;
}

const struct tp_format tp_format_perfetto = {export_perfetto};
