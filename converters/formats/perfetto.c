// A Perfetto trace: steps, launches, waits and NVTX ranges by thread, kernels, modules and copies by stream,
// and an arrow from each launch to its kernels. Times are wall-clock times, so the ranks of all hosts align.
//
// Events refer to their texts by id. Each segment is a sequence with ids of its own, which the slots of its
// dictionary entries remember.
#include "converters/formats/context/describe.h"
#include "converters/formats/format.h"
#include "converters/formats/tracks/tracks.h"
#include "converters/knowledge/naming.h"
#include "proto/hash.h"

struct exporter {
    const struct tp_trace *trace;
    struct tp_describer describer;
    struct tp_tracks tracks;
    // For one segment, by device and stream.
    struct tp_map module_tracks;
    bool is_last_segment;
    // The period without recording that is in force, if state is not STATE_RECORDING.
    Tpagent__State state;
    uint64_t state_since_ns;
    // The marks of the launches that were open when the previous segment, and this one, ended. By
    // correlation.
    struct tp_map carried_in;
    struct tp_map carried_out;
};

struct kernel_texts {
    struct tp_track *track;
    struct tp_module_track *modules;
    uint32_t name;
    uint32_t signature;
    uint32_t grid;
    uint32_t block;
};

struct site_texts {
    struct tp_track *track;
    uint32_t name;
    // 0 without a stack.
    uint32_t line;
    uint32_t stack;
};

// The id of a value, which it frees.
static uint32_t take_value(struct tp_tracks *tracks, char *text)
{
    uint32_t id = tp_tracks_value(tracks, text);
    free(text);
    return id;
}

static struct tp_track *stream_track(struct tp_tracks *tracks, uint32_t device, uint32_t stream)
{
    return tp_tracks_find(tracks, false, "GPU %u stream %u", device, stream);
}

static const struct kernel_texts *kernel_texts(struct exporter *exporter, struct tp_geometry *geometry)
{
    if (geometry->slot)
        return geometry->slot;
    struct tp_tracks *tracks = &exporter->tracks;
    const Tpagent__Geometry *facts = geometry->facts;
    const uint32_t *grid = facts->grid, *block = facts->block, stream[] = {facts->device, facts->stream};
    struct kernel_texts *texts = tp_arena_alloc(&exporter->describer.kept, sizeof *texts);
    texts->track = stream_track(tracks, facts->device, facts->stream);
    texts->modules = tp_map_value(&exporter->module_tracks, stream, sizeof stream, sizeof *texts->modules);
    texts->modules->tracks = tracks;
    texts->modules->track =
        tp_tracks_find(tracks, true, "GPU %u stream %u modules", facts->device, facts->stream);
    texts->name = tp_tracks_name(tracks, tp_short_kernel_name(&exporter->describer, geometry->name));
    texts->signature = tp_tracks_value(tracks, geometry->name);
    texts->grid = take_value(tracks, tp_sprintf("%u, %u, %u", grid[0], grid[1], grid[2]));
    texts->block = take_value(tracks, tp_sprintf("%u, %u, %u", block[0], block[1], block[2]));
    return geometry->slot = texts;
}

// Innermost first, a frame to a line. NULL without a stack.
static char *stack_text(const struct tp_call *stack)
{
    struct tp_buffer text = {0};
    for (const struct tp_call *call = stack; call; call = call->caller) {
        TP_FREED char *frame = tp_call_text(call, true);
        tp_buffer_printf(&text, "%s%s", frame, call->caller ? "\n" : "");
    }
    return stack ? tp_buffer_take(&text) : NULL;
}

static const char *call_name(struct exporter *exporter, const struct tp_site *site)
{
    if (site->facts->api == TPAGENT__API__API_GRAPH_LAUNCH)
        return "graph replay";
    if (!site->kernel)
        return site->facts->call[0] ? site->facts->call : "launch";
    TP_FREED char *kernel = tp_demangle(site->kernel->facts->name);
    return tp_short_kernel_name(&exporter->describer, kernel);
}

static const struct site_texts *site_texts(struct exporter *exporter, struct tp_site *site)
{
    if (site->slot)
        return site->slot;
    struct tp_tracks *tracks = &exporter->tracks;
    const struct tp_call *stack = tp_site_stack(exporter->describer.names, site);
    struct site_texts *texts = tp_arena_alloc(&exporter->describer.kept, sizeof *texts);
    texts->track = tp_tracks_find(tracks, false, "Thread %u %s", site->facts->thread,
                                  site->facts->call[0] ? "waits" : "launches");
    texts->name = tp_tracks_name(tracks, call_name(exporter, site));
    texts->line = take_value(tracks, tp_describe_line(stack));
    texts->stack = take_value(tracks, stack_text(stack));
    return site->slot = texts;
}

static uint32_t range_text(struct tp_tracks *tracks, struct tp_range *range)
{
    if (!range->slot)
        range->slot = (void *)(uintptr_t)take_value(tracks, tp_describe_range(range));
    return (uint32_t)(uintptr_t)range->slot;
}

static uint32_t arguments_text(struct exporter *exporter, const struct tp_execution *run)
{
    void **slot = tp_arguments_slot(&exporter->describer, run);
    if (slot && *slot)
        return (uint32_t)(uintptr_t)*slot;
    uint32_t id = take_value(&exporter->tracks, tp_describe_arguments(exporter->describer.names, run));
    if (slot)
        *slot = (void *)(uintptr_t)id;
    return id;
}

static void annotate_context(struct exporter *exporter, struct tp_known_context *context)
{
    static const char *const keys[] = {"line",   "phase",       "module", "operator",
                                       "inputs", "fused_lines", "scope"};
    struct tp_tracks *tracks = &exporter->tracks;
    const struct tp_key *key = &context->key;
    uint32_t *ids = context->slot;
    if (!ids) {
        TP_FREED char *line = tp_describe_line(key->stack);
        TP_FREED char *inputs = tp_inputs_text(key->inputs);
        TP_FREED char *lines = tp_lines_text(key->lines);
        const char *values[] = {line,  tp_phase_name(key), tp_module_name(key), key->op, inputs,
                                lines, key->scope};
        ids = context->slot = tp_arena_alloc(&exporter->describer.kept, TP_COUNT(keys) * sizeof *ids);
        for (size_t i = 0; i < TP_COUNT(keys); i++)
            ids[i] = values[i] && values[i][0] ? tp_tracks_value(tracks, values[i]) : 0;
    }
    for (size_t i = 0; i < TP_COUNT(keys); i++)
        tp_tracks_label(tracks, keys[i], ids[i]);
    if (context->key.inferred)
        tp_tracks_number(tracks, "inferred", 1);
}

// A launch's mark is 0 until a selected run of it is seen, and then 1 more than its number of arrows.
static uintptr_t launch_mark(const struct exporter *exporter, const struct tp_launch *launch)
{
    if (launch->slot || !launch->carried)
        return (uintptr_t)launch->slot;
    return (uintptr_t)tp_map_get(&exporter->carried_in, &launch->correlation, sizeof launch->correlation);
}

// Arrow ids are global, and a replay needs one for each kernel. Spreading the first ids keeps them apart.
static uint64_t first_arrow(const struct tp_tracks *tracks, const struct tp_launch *launch)
{
    return XXH3_64bits_withSeed(&launch->correlation, sizeof launch->correlation, tracks->process->index);
}

static void add_run(void *state, const struct tp_execution *run)
{
    struct exporter *exporter = state;
    struct tp_tracks *tracks = &exporter->tracks;
    struct tp_run_context context = tp_run_context_of(exporter->describer.contexts, run);
    uintptr_t mark = run->launch ? launch_mark(exporter, run->launch) : 0;
    uintptr_t arrows = mark ? mark - 1 : 0;
    if (run->launch)
        run->launch->slot = (void *)(arrows + run->timed + 1);
    if (!run->timed)
        return;

    const struct kernel_texts *texts = kernel_texts(exporter, run->geometry);
    const Tpagent__Geometry *facts = run->geometry->facts;
    struct tp_tracks_event *event =
        tp_tracks_add(tracks, texts->track, "kernel", NULL, run->start_ns, run->duration_ns);
    event->name = texts->name;
    if (run->launch && run->launch->site) {
        event->first_arrow = first_arrow(tracks, run->launch) + arrows;
        event->arrow_count = 1;
    }
    tp_tracks_label(tracks, "kernel", texts->signature);
    if (context.step)
        tp_tracks_number(tracks, "step", context.step->number);
    if (context.context)
        annotate_context(exporter, context.context);
    else if (run->site)
        tp_tracks_label(tracks, "line", site_texts(exporter, run->site)->line);
    tp_tracks_label(tracks, "nvtx", run->range ? range_text(tracks, run->range) : 0);
    tp_tracks_label(tracks, "arguments", arguments_text(exporter, run));
    tp_tracks_label(tracks, "grid", texts->grid);
    tp_tracks_label(tracks, "block", texts->block);
    tp_tracks_number(tracks, "registers", facts->registers);
    tp_tracks_number(tracks, "shared_bytes",
                     (uint64_t)facts->static_shared_bytes + facts->dynamic_shared_bytes);
    tp_tracks_number(tracks, "correlation", run->correlation);
    if (run->node)
        tp_tracks_number(tracks, "graph", run->node->facts->graph);
    if (run->autotuning)
        tp_tracks_number(tracks, "autotuning", 1);
    tp_module_track_add(texts->modules, run, context);
}

static struct tp_tracks_event *add_call(struct exporter *exporter, struct tp_site *site, const char *category,
                                        uint64_t start_ns, uint64_t duration_ns)
{
    struct tp_tracks *tracks = &exporter->tracks;
    const struct site_texts *texts = site_texts(exporter, site);
    struct tp_tracks_event *event =
        tp_tracks_add(tracks, texts->track, category, NULL, start_ns, duration_ns);
    event->name = texts->name;
    tp_tracks_label(tracks, "line", texts->line);
    tp_tracks_label(tracks, "stack", texts->stack);
    return event;
}

static void add_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    static const char *const troubles[] = {
        [TP_LAUNCH_FAILED] = "the driver returned an error",
        [TP_LAUNCH_ABANDONED] = "its run was never reported",
        [TP_LAUNCH_OPEN] = "unfinished where the trace stops",
    };
    struct exporter *exporter = state;
    struct tp_tracks *tracks = &exporter->tracks;
    uintptr_t mark = launch_mark(exporter, launch);
    if (outcome == TP_LAUNCH_OPEN && !exporter->is_last_segment) {
        if (mark)
            tp_map_put(&exporter->carried_out, &launch->correlation, sizeof launch->correlation)->value =
                (void *)mark;
        return;
    }
    // Only its runs tell whether a selection keeps a launch.
    bool shown = mark || (troubles[outcome] && !tp_selection_is_partial(&exporter->trace->selection));
    if (!shown || !launch->site)
        return;

    struct tp_tracks_event *event = add_call(exporter, launch->site, "launch", launch->time_ns, 0);
    event->instant = true;
    event->first_arrow = first_arrow(tracks, launch);
    event->arrow_count = mark ? (uint32_t)(mark - 1) : 0;
    tp_tracks_number(tracks, "correlation", launch->correlation);
    tp_tracks_label(tracks, "outcome", tp_tracks_value(tracks, troubles[outcome]));
}

static void add_wait(void *exporter, const struct tp_timed_call *call)
{
    add_call(exporter, call->site, "wait", call->start_ns, call->duration_ns);
}

static void add_transfer(void *state, const struct tp_transfer *transfer)
{
    struct exporter *exporter = state;
    struct tp_tracks *tracks = &exporter->tracks;
    struct tp_track *track = stream_track(tracks, transfer->device, transfer->stream);
    tp_tracks_add(tracks, track, "transfer", tp_transfer_titles[transfer->kind], transfer->start_ns,
                  transfer->duration_ns);
    tp_tracks_number(tracks, "bytes", transfer->bytes);
    tp_tracks_label(tracks, "host_memory",
                    tp_tracks_value(tracks, tp_host_memory_names[transfer->host_memory]));
    if (transfer->site)
        tp_tracks_label(tracks, "line", site_texts(exporter, transfer->site)->line);
    if (transfer->graph)
        tp_tracks_number(tracks, "graph", transfer->graph);
}

static void add_load(void *state, struct tp_module *module, const Tpagent__ModuleEvent *load)
{
    struct exporter *exporter = state;
    struct tp_tracks *tracks = &exporter->tracks;
    const struct tp_selection *selection = &exporter->trace->selection;
    if (!module || load->unload || selection->kernels.texts.count || selection->ranges.texts.count ||
        !tp_selects_time(selection, tracks->process, load->time_ns))
        return;
    const Tpagent__Module *facts = module->facts;
    const struct tp_call *stack =
        tp_describe_stack(exporter->describer.names, module->python_stack, module->native_stack);
    const char *kind = facts->library ? "library" : "module";
    TP_FREED char *name = tp_sprintf("load %s", facts->triton ? facts->triton->name : kind);
    struct tp_track *track = load->thread ? tp_tracks_find(tracks, true, "Thread %u loads", load->thread)
                                          : tp_tracks_find(tracks, true, "Loads");
    struct tp_tracks_event *event =
        tp_tracks_add(tracks, track, "load", name, load->time_ns, load->duration_ns);
    event->instant = !load->duration_ns;
    tp_tracks_label(tracks, "line", take_value(tracks, tp_describe_line(stack)));
    if (facts->size)
        tp_tracks_number(tracks, "bytes", facts->size);
}

static void add_span(void *state, const struct tp_span *span)
{
    struct tp_tracks *tracks = &((struct exporter *)state)->tracks;
    const Tpagent__Range *facts = span->range->facts;
    bool nests = span->kind != TPAGENT__SPAN_KIND__SPAN_KIND_START_END;
    struct tp_track *track =
        tp_tracks_find(tracks, nests, "Thread %u NVTX%s%s%s", span->thread, facts->domain[0] ? " " : "",
                       facts->domain, nests ? "" : " (start/end)");
    struct tp_tracks_event *event =
        tp_tracks_add(tracks, track, "nvtx", facts->text, span->start_ns, span->duration_ns);
    event->instant = span->kind == TPAGENT__SPAN_KIND__SPAN_KIND_MARK;
}

static void add_steps(struct tp_tracks *tracks, const struct tp_selection *selection)
{
    struct tp_track *track = tp_tracks_find(tracks, false, "Steps");
    const struct tp_steps *steps = &tracks->process->steps;
    TP_EACH(step, steps->list) {
        if (!tp_selects_period(selection, tracks->process, step->start_ns, step->end_ns - 1))
            continue;
        const char *kind = steps->kinds.items[step->kind].name;
        // Perfetto colours a slice by its name without the digits.
        TP_FREED char *suffix = steps->kinds.count > 1 ? tp_sprintf(": %s", kind) : NULL;
        TP_FREED char *name =
            tp_sprintf("step %u%s%s", step->number, suffix ? suffix : "", step->warm_up ? " (warm-up)" : "");
        tp_tracks_add(tracks, track, "step", name, step->start_ns, step->end_ns - step->start_ns);
        tp_tracks_number(tracks, "step", step->number);
        if (step->probed)
            tp_tracks_number(tracks, "sampled_for_operators", 1);
        tp_tracks_label(tracks, "step_kind", tp_tracks_value(tracks, kind));
        struct tp_load_parts load = tp_parts_of_load(step->load);
        TP_EACH(part, load)
            if (part->amount)
                tp_tracks_number(tracks, part->name, part->amount);
    }
}

static void add_time_without_work(struct tp_tracks *tracks, const struct tp_selection *selection)
{
    TP_EACH(period, tracks->process->steps.no_work.list)
        if (tp_selects_period(selection, tracks->process, period->start_ns, period->end_ns - 1))
            tp_tracks_add(tracks, tp_tracks_find(tracks, false, "No work"), "no_work", "no work",
                          period->start_ns, period->end_ns - period->start_ns);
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
        struct tp_track *track = tp_tracks_find(&exporter->tracks, false, "Not recording");
        tp_tracks_add(&exporter->tracks, track, "state", name, since_ns, time_ns - since_ns);
    }
    exporter->state = state;
    exporter->state_since_ns = time_ns;
}

static void read_frame(void *exporter, const Tpagent__Frame *frame)
{
    TP_EACH_OF(change, frame, state_changes)
        change_state(exporter, change->state, change->time_ns);
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    struct exporter *exporter = state;
    const struct tp_process *process = segment->process;
    exporter->is_last_segment = segment == &process->segments.items[process->segments.count - 1];
    tp_describer_begin_segment(&exporter->describer, segment);
    tp_tracks_begin_sequence(&exporter->tracks);
    if (process != exporter->tracks.process) {
        tp_tracks_begin_process(&exporter->tracks, process, exporter->trace->processes.count == 1);
        add_steps(&exporter->tracks, &exporter->trace->selection);
        add_time_without_work(&exporter->tracks, &exporter->trace->selection);
        exporter->state = TPAGENT__STATE__STATE_RECORDING;
        tp_map_release(&exporter->carried_in);
    }
}

static void end_segment(void *state, struct tp_segment *segment)
{
    struct exporter *exporter = state;
    TP_EACH(entry, exporter->module_tracks.entries)
        tp_module_track_close(entry->value);
    tp_map_release(&exporter->module_tracks);
    if (exporter->is_last_segment)
        change_state(exporter, TPAGENT__STATE__STATE_RECORDING, segment->process->last_frame_ns);
    tp_map_release(&exporter->carried_in);
    exporter->carried_in = exporter->carried_out;
    exporter->carried_out = (struct tp_map){0};
}

static void write_perfetto(const struct tp_export *request)
{
    static const struct tp_consumer consumer = {
        .begin_segment = begin_segment,
        .frame = read_frame,
        .execution = add_run,
        .close_launch = add_launch,
        .transfer = add_transfer,
        .span = add_span,
        .timed_call = add_wait,
        .module_event = add_load,
        .end_segment = end_segment,
    };
    struct exporter exporter = {request->trace, tp_describer_of_runs(request->trace),
                                .tracks = {.out = tp_output_buffer(request->file)}};
    tp_join(request->trace, &consumer, &exporter);
    tp_tracks_release(&exporter.tracks);
    tp_describer_release(&exporter.describer);
    tp_map_release(&exporter.carried_in);
}

const struct tp_format tp_format_perfetto = {.write = write_perfetto, .is_binary = true};
