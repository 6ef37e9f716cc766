// A Perfetto trace: launches and NVTX ranges by thread, kernels and copies by stream, and an arrow from each
// launch to its kernels. Times are wall-clock times, so the ranks of all hosts align.
#include "converters/formats/context/describe.h"
#include "converters/formats/format.h"
#include "converters/formats/tracks/tracks.h"
#include "converters/summary/naming.h"
#include "converters/util/demangle.h"
#include "converters/util/map.h"
#include "converters/util/output.h"
#include "proto/hash.h"

struct exporter {
    const struct tp_selection *selection;
    struct tp_tracks *writer;
    const struct tp_process *process;
    bool last_segment;
    // The period without recording that is in force, if state is not STATE_RECORDING.
    Tpagent__State state;
    uint64_t state_since_ns;
    // The arrows so far of launches that were open when the previous segment, and this one, ended. By
    // correlation.
    struct tp_map carried_in;
    struct tp_map carried_out;
    // These last for a segment, as do the texts that slots hold.
    struct tp_names *names;
    struct tp_arena kept;
};

// In a geometry's slot.
struct kernel_texts {
    struct tp_track_group *track;
    uint32_t name;
    uint32_t grid;
    uint32_t block;
};

// In a site's slot. line and stack are 0 without a stack.
struct site_texts {
    struct tp_track_group *track;
    uint32_t name;
    uint32_t line;
    uint32_t stack;
};

// In an argument set's slot, for the kernel that used it last. text is 0 if there is nothing to show.
struct argument_texts {
    const struct tp_kernel *kernel;
    uint32_t text;
};

// Both free their text.
static uint32_t take_text(struct exporter *exporter, enum tp_tracks_text kind, char *text)
{
    uint32_t id = text ? tp_tracks_text(exporter->writer, kind, text) : 0;
    free(text);
    return id;
}

static struct tp_track_group *take_track(struct exporter *exporter, char *name, bool nesting)
{
    struct tp_track_group *track = tp_tracks_find(exporter->writer, name, nesting);
    free(name);
    return track;
}

static struct tp_track_group *stream_track(struct exporter *exporter, uint32_t device, uint32_t stream)
{
    return take_track(exporter, tp_sprintf("GPU %u stream %u", device, stream), false);
}

static struct tp_tracks_event new_event(struct exporter *exporter, const char *category, uint64_t start_ns,
                                        uint64_t duration_ns)
{
    return (struct tp_tracks_event){
        .category = tp_tracks_text(exporter->writer, TP_TRACKS_CATEGORY, category),
        .start_ns = (uint64_t)tp_wall_ns(exporter->process, start_ns),
        .duration_ns = duration_ns,
    };
}

static void annotate(struct exporter *exporter, struct tp_tracks_event *event, const char *key,
                     bool is_number, uint64_t value)
{
    event->annotations[event->annotation_count++] =
        (struct tp_tracks_annotation){tp_tracks_text(exporter->writer, TP_TRACKS_KEY, key), is_number, value};
}

static void add_number(struct exporter *exporter, struct tp_tracks_event *event, const char *key,
                       uint64_t value)
{
    annotate(exporter, event, key, true, value);
}

static void add_text(struct exporter *exporter, struct tp_tracks_event *event, const char *key, uint32_t text)
{
    if (text)
        annotate(exporter, event, key, false, text);
}

static uint32_t dimensions_text(struct exporter *exporter, const uint32_t *sizes)
{
    return take_text(exporter, TP_TRACKS_VALUE, tp_sprintf("%u, %u, %u", sizes[0], sizes[1], sizes[2]));
}

static const struct kernel_texts *kernel_texts(struct exporter *exporter, struct tp_geometry *geometry)
{
    if (!geometry->slot) {
        struct kernel_texts *texts = geometry->slot = tp_arena_alloc(&exporter->kept, sizeof *texts);
        texts->track = stream_track(exporter, geometry->facts->device, geometry->facts->stream);
        texts->name = tp_tracks_text(exporter->writer, TP_TRACKS_NAME, geometry->name);
        texts->grid = dimensions_text(exporter, geometry->facts->grid);
        texts->block = dimensions_text(exporter, geometry->facts->block);
    }
    return geometry->slot;
}

// Innermost first, a frame to a line.
static char *stack_text(const struct tp_call *stack)
{
    struct tp_buffer text = {0};
    for (const struct tp_call *call = stack; call; call = call->caller) {
        char *frame = tp_call_text(call, true);
        tp_buffer_printf(&text, "%s%s", frame, call->caller ? "\n" : "");
        free(frame);
    }
    return tp_buffer_take(&text);
}

static char *launch_name(const struct tp_site *site)
{
    if (site->facts->api == TPAGENT__API__API_GRAPH_LAUNCH)
        return tp_strdup("graph replay");
    return site->kernel ? tp_demangle(site->kernel->facts->name) : tp_strdup("launch");
}

static const struct site_texts *site_texts(struct exporter *exporter, struct tp_site *site)
{
    if (!site->slot) {
        struct site_texts *texts = site->slot = tp_arena_alloc(&exporter->kept, sizeof *texts);
        const struct tp_call *stack = tp_site_stack(exporter->names, site);
        texts->track = take_track(exporter, tp_sprintf("Thread %u launches", site->facts->thread), false);
        texts->name = take_text(exporter, TP_TRACKS_NAME, launch_name(site));
        if (stack) {
            texts->line = take_text(exporter, TP_TRACKS_VALUE, tp_call_text(tp_user_call(stack), true));
            texts->stack = take_text(exporter, TP_TRACKS_VALUE, stack_text(stack));
        }
    }
    return site->slot;
}

static uint32_t range_text(struct exporter *exporter, struct tp_range *range)
{
    if (range && !range->slot)
        range->slot = (void *)(uintptr_t)take_text(exporter, TP_TRACKS_VALUE, tp_describe_range(range));
    return range ? (uint32_t)(uintptr_t)range->slot : 0;
}

static uint32_t arguments_text(struct exporter *exporter, const struct tp_execution *execution)
{
    if (!execution->arguments)
        return 0;
    if (!execution->arguments->slot)
        execution->arguments->slot = tp_arena_alloc(&exporter->kept, sizeof(struct argument_texts));
    struct argument_texts *texts = execution->arguments->slot;
    if (texts->kernel != execution->kernel) {
        texts->kernel = execution->kernel;
        texts->text = take_text(exporter, TP_TRACKS_VALUE, tp_describe_arguments(exporter->names, execution));
    }
    return texts->text;
}

// A launch's slot is NULL until a selected run of it is seen, and then 1 more than its number of arrows.
static uintptr_t launch_mark(const struct exporter *exporter, const struct tp_launch *launch)
{
    if (launch->slot || !launch->carried)
        return (uintptr_t)launch->slot;
    return (uintptr_t)tp_map_get(&exporter->carried_in, &launch->correlation, sizeof launch->correlation);
}

// Arrow ids are global, and a replay needs one for each kernel. Spreading the first ids keeps them apart.
static uint64_t first_arrow(const struct exporter *exporter, const struct tp_launch *launch)
{
    return XXH3_64bits_withSeed(&launch->correlation, sizeof launch->correlation, exporter->process->index);
}

static void add_execution(void *state, const struct tp_execution *execution)
{
    struct exporter *exporter = state;
    struct tp_launch *launch = execution->launch;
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
    struct tp_tracks_event event = new_event(exporter, "kernel", execution->start_ns, execution->duration_ns);
    event.track = texts->track;
    event.name = texts->name;
    if (launch && launch->site) {
        event.first_arrow = first_arrow(exporter, launch) + arrows;
        event.arrow_count = 1;
    }
    add_text(exporter, &event, "line", execution->site ? site_texts(exporter, execution->site)->line : 0);
    add_text(exporter, &event, "nvtx", range_text(exporter, execution->range));
    add_text(exporter, &event, "arguments", arguments_text(exporter, execution));
    add_text(exporter, &event, "grid", texts->grid);
    add_text(exporter, &event, "block", texts->block);
    add_number(exporter, &event, "registers", facts->registers);
    add_number(exporter, &event, "shared_bytes",
               (uint64_t)facts->static_shared_bytes + facts->dynamic_shared_bytes);
    add_number(exporter, &event, "correlation", execution->correlation);
    if (execution->node)
        add_number(exporter, &event, "graph", execution->node->facts->graph);
    if (execution->autotuning)
        add_number(exporter, &event, "autotuning", 1);
    tp_tracks_add(exporter->writer, &event);
}

static void close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    static const char *const troubles[] = {
        [TP_LAUNCH_FAILED] = "the driver returned an error",
        [TP_LAUNCH_ABANDONED] = "its run was never reported",
        [TP_LAUNCH_OPEN] = "unfinished where the trace stops",
    };
    struct exporter *exporter = state;
    uintptr_t mark = launch_mark(exporter, launch);
    if (outcome == TP_LAUNCH_OPEN && !exporter->last_segment) {
        if (mark)
            tp_map_put(&exporter->carried_out, &launch->correlation, sizeof launch->correlation)->value =
                (void *)mark;
        return;
    }
    // Only its runs tell whether a selection keeps a launch.
    bool shown = mark || (troubles[outcome] && !tp_selection_is_partial(exporter->selection));
    if (!shown || !launch->site)
        return;

    const struct site_texts *texts = site_texts(exporter, launch->site);
    struct tp_tracks_event event = new_event(exporter, "launch", launch->time_ns, 0);
    event.instant = true;
    event.track = texts->track;
    event.name = texts->name;
    event.first_arrow = first_arrow(exporter, launch);
    event.arrow_count = mark ? (uint32_t)(mark - 1) : 0;
    add_text(exporter, &event, "line", texts->line);
    add_text(exporter, &event, "stack", texts->stack);
    add_number(exporter, &event, "correlation", launch->correlation);
    if (troubles[outcome])
        add_text(exporter, &event, "outcome",
                 tp_tracks_text(exporter->writer, TP_TRACKS_VALUE, troubles[outcome]));
    tp_tracks_add(exporter->writer, &event);
}

static void add_transfer(void *state, const struct tp_transfer *transfer)
{
    static const char *const names[] = {
        [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_OTHER_COPY] = "copy",
        [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_HOST_TO_DEVICE] = "copy host to device",
        [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_HOST] = "copy device to host",
        [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_DEVICE] = "copy device to device",
        [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_PEER_TO_PEER] = "copy peer to peer",
        [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_MEMSET] = "memset",
    };
    struct exporter *exporter = state;
    struct tp_tracks_event event = new_event(exporter, "transfer", transfer->start_ns, transfer->duration_ns);
    event.track = stream_track(exporter, transfer->device, transfer->stream);
    event.name = tp_tracks_text(exporter->writer, TP_TRACKS_NAME, names[transfer->kind]);
    add_number(exporter, &event, "bytes", transfer->bytes);
    if (transfer->graph)
        add_number(exporter, &event, "graph", transfer->graph);
    tp_tracks_add(exporter->writer, &event);
}

static void add_span(void *state, const struct tp_span *span)
{
    struct exporter *exporter = state;
    const Tpagent__Range *facts = span->range->facts;
    bool free_standing = span->kind == TPAGENT__SPAN_KIND__SPAN_KIND_START_END;
    char *track = tp_sprintf("Thread %u NVTX%s%s%s", span->thread, facts->domain[0] ? " " : "", facts->domain,
                             free_standing ? " (start/end)" : "");
    struct tp_tracks_event event = new_event(exporter, "nvtx", span->start_ns, span->duration_ns);
    event.instant = span->kind == TPAGENT__SPAN_KIND__SPAN_KIND_MARK;
    event.track = take_track(exporter, track, !free_standing);
    event.name = tp_tracks_text(exporter->writer, TP_TRACKS_NAME, facts->text);
    tp_tracks_add(exporter->writer, &event);
}

// A stretch without kernels must not pass for an idle GPU when nothing was being recorded.
static void change_state(struct exporter *exporter, Tpagent__State state, uint64_t time_ns)
{
    static const char *const names[] = {
        [TPAGENT__STATE__STATE_PAUSED] = "paused",
        [TPAGENT__STATE__STATE_BETWEEN_WINDOWS] = "between windows",
        [TPAGENT__STATE__STATE_HANDED_OVER] = "handed to another profiler",
        [TPAGENT__STATE__STATE_FAILED] = "CUPTI failed",
    };
    if (state == exporter->state)
        return;
    const char *name = (size_t)exporter->state < TP_COUNT(names) ? names[exporter->state] : "unknown state";
    uint64_t since_ns = exporter->state_since_ns;
    if (name && time_ns > since_ns) {
        struct tp_tracks_event event = new_event(exporter, "state", since_ns, time_ns - since_ns);
        event.track = tp_tracks_find(exporter->writer, "Not recording", false);
        event.name = tp_tracks_text(exporter->writer, TP_TRACKS_NAME, name);
        tp_tracks_add(exporter->writer, &event);
    }
    exporter->state = state;
    exporter->state_since_ns = time_ns;
}

static void read_frame(void *state, const Tpagent__Frame *frame)
{
    for (size_t i = 0; i < frame->n_state_changes; i++)
        change_state(state, frame->state_changes[i]->state, frame->state_changes[i]->time_ns);
}

static void begin_process(struct exporter *exporter, const struct tp_process *process)
{
    const Tpagent__Header *header = process->header;
    struct tp_buffer name = {0};
    if (header->rank >= 0)
        tp_buffer_printf(&name, "rank %d: ", header->rank);
    tp_buffer_printf(&name, "%s on %s, pid %u", header->command, header->host, header->pid);
    tp_tracks_begin_process(exporter->writer, header->pid, tp_buffer_string(&name));
    tp_buffer_free(&name);
    tp_map_free(&exporter->carried_in, NULL);
    exporter->process = process;
    exporter->state = TPAGENT__STATE__STATE_RECORDING;
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    struct exporter *exporter = state;
    const struct tp_process *process = segment->process;
    tp_tracks_forget_texts(exporter->writer);
    if (process != exporter->process)
        begin_process(exporter, process);
    exporter->last_segment = segment == &process->segments.items[process->segments.count - 1];
    exporter->names = tp_names_new();
}

static void end_segment(void *state, struct tp_segment *segment)
{
    struct exporter *exporter = state;
    if (exporter->last_segment)
        change_state(exporter, TPAGENT__STATE__STATE_RECORDING, segment->process->last_frame_ns);
    tp_map_free(&exporter->carried_in, NULL);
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
        .span = add_span,
        .end_segment = end_segment,
    };
    struct tp_output *output = tp_output_open(options->output, options->gzip ? TP_OUTPUT_GZIP : 0);
    if (!output)
        return TP_EXIT_FAILED;
    struct exporter exporter = {.selection = &trace->selection,
                                .writer = tp_tracks_new(tp_output_buffer(output))};
    tp_join(trace, &consumer, &exporter);
    tp_tracks_free(exporter.writer);
    tp_map_free(&exporter.carried_in, NULL);
    tp_arena_free(&exporter.kept);
    return tp_output_commit(output) ? TP_EXIT_OK : TP_EXIT_FAILED;
}

const struct tp_format tp_format_perfetto = {export_perfetto};
