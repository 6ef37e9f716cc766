// One pass over the shown processes fills both timelines. Whatever overlaps a timeline's period becomes a
// slice in a lane: three numbers, of which the last names an event. Events hold the words, and equal ones are
// written once. Where slices or events find no more room, the timeline is cut, so that it has no holes.
#include "converters/collect/sample_pace.h"
#include "converters/formats/context/describe.h"
#include "converters/pages/view/view.h"

enum {
    // In one timeline, shared equally by its processes.
    MAX_SLICES = 40000,
    MAX_EVENT_BYTES = 1 << 20,
    SHOWN_FRAMES = 3,
};

// In the order in which they are drawn.
enum lane_kind {
    LANE_PYTHON,
    LANE_NVTX,
    LANE_CALLS,
    LANE_LAUNCHES,
    LANE_STREAM,
};

// Without padding, so that its bytes can be compared.
struct lane {
    enum lane_kind kind;
    // A thread and the depth of its range, or a device and its stream.
    uint32_t owner;
    uint32_t part;
    uint32_t process;
};

struct slice {
    struct lane lane;
    int64_t start_ns;
    uint64_t duration_ns;
    size_t event;
};

struct wall_period {
    int64_t start_ns;
    int64_t end_ns;
};

struct timeline {
    // "typical", "slowest", or "start", which has no step.
    const char *kind;
    const struct tp_shown_step *step;
    // The host launches a step before the GPU runs it.
    struct wall_period host;
    struct wall_period gpu;
    TP_ARRAY(struct slice) slices;
    // Where the slices of the process being read begin.
    size_t own_from;
    // From here on, something found no room.
    int64_t cut_ns;
};

struct builder {
    struct tp_describer segment;
    const struct tp_selection *selection;
    const struct tp_map *tracks;
    TP_ARRAY(struct timeline) timelines;
    // The most slices of one process in a timeline.
    size_t room;
    // Of the process being read, among the shown ones.
    uint32_t position;
    struct tp_sample_pace pace;
    struct tp_periods unseen;
    // Each distinct event, as its JSON.
    struct tp_map events;
    size_t event_bytes;
};

// Every member may be NULL, but for tone and name.
struct event {
    const char *tone;
    const char *name;
    const char *detail;
    // Without a stack, that of the site is shown.
    const struct tp_call *stack;
    const struct tp_site *site;
    const struct tp_known_context *context;
};

// When something began on the host, and when it ran. A kernel is shown in the step that launched it, too.
struct times {
    uint64_t asked_ns;
    uint64_t start_ns;
    uint64_t duration_ns;
};

static void write_modules(struct tp_json *json, const struct tp_call *module)
{
    if (!module)
        return;
    write_modules(json, module->caller);
    tp_json_string(json, NULL, module->function);
}

// Returns its position among the events, or SIZE_MAX if they have no more room.
static size_t intern_event(struct builder *builder, const struct event *event)
{
    TP_SCOPED(tp_buffer) text = {0};
    struct tp_json json = {.out = &text};
    const size_t *track =
        strcmp(event->tone, "kernel") == 0 ? tp_map_get_text(builder->tracks, event->name) : NULL;
    const struct tp_call *stack =
        event->stack ? event->stack : tp_site_stack(builder->segment.names, event->site);
    TP_FREED char *place = tp_place_text(stack, SHOWN_FRAMES);
    TP_JSON_OBJECT(&json, NULL) {
        tp_json_string(&json, "tone", event->tone);
        if (track)
            tp_json_uint(&json, "track", *track);
        else
            tp_json_bytes(&json, "name", event->name, strnlen(event->name, 4 * (size_t)TP_SHORT_NAME_WIDTH));
        if (event->detail)
            tp_json_string(&json, "detail", event->detail);
        if (place[0])
            tp_json_string(&json, "place", place);
        if (event->context) {
            const struct tp_key *key = &event->context->key;
            TP_JSON_ARRAY(&json, "scopes") {
                if (tp_phase_name(key))
                    tp_json_string(&json, NULL, tp_phase_name(key));
                write_modules(&json, key->module);
            }
            tp_json_string(&json, "operator", key->op);
            tp_json_bool(&json, "inferred", event->context->key.inferred);
        }
    }
    size_t *position = tp_map_get(&builder->events, text.data, text.size);
    if (!position && (builder->event_bytes += text.size) <= MAX_EVENT_BYTES) {
        position = tp_map_value(&builder->events, text.data, text.size, sizeof *position);
        *position = builder->events.entries.count - 1;
    }
    return position ? *position : SIZE_MAX;
}

static bool wants(const struct builder *builder, const struct timeline *timeline, struct times times)
{
    const struct wall_period *host = &timeline->host, *gpu = &timeline->gpu;
    int64_t asked_ns = tp_wall_ns(builder->segment.process, times.asked_ns);
    int64_t start_ns = tp_wall_ns(builder->segment.process, times.start_ns);
    int64_t end_ns = tp_wall_ns(builder->segment.process, tp_end_ns(times.start_ns, times.duration_ns));
    bool with_host =
        TP_MIN(asked_ns, start_ns) < host->end_ns && (asked_ns >= host->start_ns || end_ns > host->start_ns);
    return (with_host || (start_ns < gpu->end_ns && end_ns > gpu->start_ns)) && start_ns < timeline->cut_ns;
}

// Most is not, so this is asked before anything is described.
static bool is_wanted(const struct builder *builder, struct times times)
{
    TP_EACH(timeline, builder->timelines)
        if (wants(builder, timeline, times))
            return true;
    return false;
}

static int by_start(const void *left, const void *right)
{
    return TP_COMPARE(((const struct slice *)left)->start_ns, ((const struct slice *)right)->start_ns);
}

// Events come only roughly in order, so the earliest are known once there are more than fit.
static void keep_earliest(struct timeline *timeline, size_t room)
{
    size_t count = timeline->slices.count - timeline->own_from;
    if (count <= room)
        return;
    struct slice *own = timeline->slices.items + timeline->own_from;
    qsort(own, count, sizeof *own, by_start);
    timeline->cut_ns = TP_MIN(timeline->cut_ns, own[room].start_ns);
    timeline->slices.count = timeline->own_from + room;
}

static void add_slice(struct builder *builder, struct lane lane, struct times times, struct event event)
{
    if (!is_wanted(builder, times))
        return;
    lane.process = builder->position;
    struct slice slice = {lane, tp_wall_ns(builder->segment.process, times.start_ns), times.duration_ns,
                          intern_event(builder, &event)};
    TP_EACH(timeline, builder->timelines) {
        if (!wants(builder, timeline, times))
            continue;
        if (slice.event == SIZE_MAX)
            timeline->cut_ns = slice.start_ns;
        else
            TP_PUSH(timeline->slices, slice);
        if (timeline->slices.count - timeline->own_from >= 2 * builder->room)
            keep_earliest(timeline, builder->room);
    }
}

static void add_execution(void *state, const struct tp_execution *run)
{
    struct builder *builder = state;
    const struct tp_known_context *context = tp_run_context_of(builder->segment.contexts, run).context;
    if (!run->timed)
        return;
    struct times times = {tp_launched_ns(run), run->start_ns, run->duration_ns};
    const Tpagent__Geometry *geometry = run->geometry->facts;
    struct event event = {"kernel", run->geometry->name, NULL, context ? context->key.stack : NULL, run->site,
                          context};
    add_slice(builder, (struct lane){LANE_STREAM, geometry->device, .part = geometry->stream}, times, event);

    const struct tp_launch *launch = run->launch;
    if (!launch || !launch->site || launch->runs != 1)
        return;
    if (run->node)
        event = (struct event){"launch", "graph replay", .site = launch->site};
    times = (struct times){launch->time_ns, launch->time_ns, 0};
    add_slice(builder, (struct lane){LANE_LAUNCHES, .owner = launch->site->facts->thread}, times, event);
}

static void add_transfer(void *builder, const struct tp_transfer *copy)
{
    struct times times = {copy->start_ns - TP_MIN(copy->queued_ns, copy->start_ns), copy->start_ns,
                          copy->duration_ns};
    if (!is_wanted(builder, times))
        return;
    const char *memory = tp_host_memory_names[copy->host_memory];
    TP_FREED char *detail =
        tp_sprintf("%s%s%s", tp_bytes_figure(copy->bytes).text, memory ? ", " : "", memory ? memory : "");
    add_slice(builder, (struct lane){LANE_STREAM, copy->device, .part = copy->stream}, times,
              (struct event){"copy", tp_transfer_titles[copy->kind], detail, .site = copy->site});
}

static void add_call(void *builder, const struct tp_timed_call *call)
{
    add_slice(builder, (struct lane){LANE_CALLS, .owner = call->site->facts->thread},
              (struct times){call->start_ns, call->start_ns, call->duration_ns},
              (struct event){"idle", call->site->facts->call, .site = call->site});
}

static void add_load(void *state, struct tp_module *module, const Tpagent__ModuleEvent *load)
{
    struct builder *builder = state;
    struct times times = {load->time_ns, load->time_ns, load->duration_ns};
    if (!module || load->unload || !load->thread || !is_wanted(builder, times) ||
        !tp_selects_time(builder->selection, builder->segment.process, load->time_ns))
        return;
    struct event event = {
        "idle", "module load", module->facts->triton ? module->facts->triton->name : NULL,
        .stack = tp_describe_stack(builder->segment.names, module->python_stack, module->native_stack)};
    add_slice(builder, (struct lane){LANE_CALLS, .owner = load->thread}, times, event);
}

static void add_sample(void *state, const struct tp_host_sample *sample)
{
    static const char *const states[] = {NULL, "collecting garbage", "waiting for the GIL",
                                         "outside the GIL"};
    struct builder *builder = state;
    uint64_t now_ns = sample->time_ns, period_ns = tp_pace_sample(&builder->pace, &builder->unseen, now_ns);
    struct times times = {now_ns, now_ns - TP_MIN(period_ns / 2, now_ns), period_ns};
    if (!is_wanted(builder, times))
        return;
    const struct tp_call *stack = tp_describe_stack(builder->segment.names, sample->stack, NULL);
    const char *name = stack ? tp_user_call(stack)->function : "Python";
    add_slice(builder, (struct lane){LANE_PYTHON, .owner = sample->thread}, times,
              (struct event){"user", name, states[sample->state], .stack = stack});
}

static void add_span(void *builder, const struct tp_span *span)
{
    add_slice(builder, (struct lane){LANE_NVTX, span->thread, .part = span->range->depth},
              (struct times){span->start_ns, span->start_ns, span->duration_ns},
              (struct event){.tone = "library", .name = span->range->facts->text});
}

static void note_frame(void *state, const Tpagent__Frame *frame)
{
    tp_periods_note_unseen(&((struct builder *)state)->unseen, frame);
}

static struct timeline timeline_of(const char *kind, const struct tp_process *process,
                                   const struct tp_shown_step *shown)
{
    struct wall_period host = {tp_wall_ns(process, shown->step->start_ns),
                               tp_wall_ns(process, shown->step->end_ns)};
    struct wall_period gpu = {tp_wall_ns(process, shown->start_ns),
                              tp_wall_ns(process, shown->start_ns + shown->time.ns)};
    return (struct timeline){kind, shown, host, gpu, .cut_ns = INT64_MAX};
}

// They are steps of the main loop. Only one that has a ledger can be shown.
static void choose_timelines(struct builder *builder, const struct tp_shown *shown)
{
    TP_FREED TP_ARRAY(const struct tp_shown_step *) sorted = {0};
    uint64_t total = 0;
    // Of equal steps the earliest comes last, as it leads the report's slowest.
    for (size_t i = shown->steps.count; i-- > 0;) {
        if (shown->steps.items[i].time.in_ledger &&
            !tp_step_is_beside(&shown->leader->steps, shown->steps.items[i].step)) {
            TP_PUSH(sorted, &shown->steps.items[i]);
            total += shown->steps.items[i].step->weight;
        }
    }
    if (!sorted.count) {
        struct wall_period run = {shown->leader->run->start_ns, INT64_MAX};
        TP_PUSH(builder->timelines, (struct timeline){"start", NULL, run, run, .cut_ns = INT64_MAX});
        return;
    }
    TP_SORT_BY(step, sorted, (*step)->time.ns);
    const struct tp_shown_step **median = sorted.items;
    for (uint64_t reached = (*median)->step->weight; 2 * reached < total; reached += (*median)->step->weight)
        median++;
    TP_PUSH(builder->timelines, timeline_of("typical", shown->leader, *median));
    if (sorted.count > 1)
        TP_PUSH(builder->timelines, timeline_of("slowest", shown->leader, sorted.items[sorted.count - 1]));
}

static void read_processes(struct builder *builder, struct tp_trace *trace, const struct tp_shown *shown)
{
    static const struct tp_consumer consumer = {.begin_segment = tp_describer_begin_segment,
                                                .frame = note_frame,
                                                .execution = add_execution,
                                                .transfer = add_transfer,
                                                .timed_call = add_call,
                                                .module_event = add_load,
                                                .host_sample = add_sample,
                                                .span = add_span};
    builder->segment.contexts = tp_run_contexts_new(trace);
    builder->room = MAX_SLICES / shown->processes.count;
    choose_timelines(builder, shown);
    TP_EACH(process, shown->processes) {
        builder->pace = (struct tp_sample_pace){.header = (*process)->header};
        builder->unseen.list.count = 0;
        tp_join_process(trace, *process, &consumer, builder);
        TP_EACH(timeline, builder->timelines) {
            keep_earliest(timeline, builder->room);
            timeline->own_from = timeline->slices.count;
        }
        builder->position++;
    }
    tp_describer_release(&builder->segment);
    free(builder->unseen.list.items);
}

static int by_lane_and_start(const void *left, const void *right)
{
    const struct slice *a = left, *b = right;
    const struct lane *x = &a->lane, *y = &b->lane;
    const uint32_t first[] = {x->process, x->kind == LANE_STREAM, x->owner, x->kind, x->part};
    const uint32_t second[] = {y->process, y->kind == LANE_STREAM, y->owner, y->kind, y->part};
    for (size_t i = 0; i < TP_COUNT(first); i++)
        if (first[i] != second[i])
            return TP_COMPARE(first[i], second[i]);
    return a->start_ns != b->start_ns ? by_start(a, b) : TP_COMPARE(a->event, b->event);
}

static int64_t since_start(const struct timeline *timeline, int64_t wall_ns)
{
    return (int64_t)((uint64_t)wall_ns - (uint64_t)timeline->host.start_ns);
}

// Writes the lane of that slice, with three numbers for each of its slices. Returns the next lane's first.
static size_t write_lane(struct tp_json *json, const struct timeline *timeline, size_t first)
{
    static const char *const kinds[] = {"python", "nvtx", "calls", "launches", "stream"};
    const struct slice *slices = timeline->slices.items;
    struct lane lane = slices[first].lane;
    TP_JSON_OBJECT(json, NULL) {
        tp_json_uint(json, "process", lane.process);
        tp_json_string(json, "kind", kinds[lane.kind]);
        tp_json_uint(json, "owner", lane.owner);
        tp_json_uint(json, "part", lane.part);
        TP_JSON_ARRAY(json, "slices")
            for (; first < timeline->slices.count && memcmp(&slices[first].lane, &lane, sizeof lane) == 0;
                 first++) {
                if (slices[first].start_ns >= timeline->cut_ns)
                    continue;
                tp_json_int(json, NULL, since_start(timeline, slices[first].start_ns));
                tp_json_uint(json, NULL, slices[first].duration_ns);
                tp_json_uint(json, NULL, slices[first].event);
            }
    }
    return first;
}

static void write_timeline(struct tp_json *json, const struct tp_process *leader, struct timeline *timeline)
{
    const struct tp_shown_step *shown = timeline->step;
    TP_JSON_OBJECT(json, NULL) {
        tp_json_string(json, "kind", timeline->kind);
        if (shown) {
            tp_json_uint(json, "step", shown->step->number);
            tp_json_string(json, "step_kind", leader->steps.kinds.items[shown->step->kind].name);
            struct tp_load_parts load = tp_parts_of_load(shown->step->load);
            TP_EACH(part, load)
                tp_json_uint(json, part->name, part->amount);
            tp_json_int(json, "begins", since_start(timeline, timeline->gpu.start_ns));
            tp_json_uint(json, "duration", shown->time.ns);
        }
        if (timeline->cut_ns != INT64_MAX)
            tp_json_int(json, "cut", since_start(timeline, timeline->cut_ns));
        TP_SORT(timeline->slices, by_lane_and_start);
        TP_JSON_ARRAY(json, "lanes")
            for (size_t next = 0; next < timeline->slices.count;)
                next = write_lane(json, timeline, next);
    }
    free(timeline->slices.items);
}

void tp_write_timelines(struct tp_json *json, const struct tp_kernel_input *input,
                        const struct tp_shown *shown, const struct tp_map *tracks)
{
    struct builder builder = {.selection = &input->trace->selection, .tracks = tracks};
    if (shown->processes.count)
        read_processes(&builder, input->trace, shown);
    TP_JSON_ARRAY(json, "timelines")
        TP_EACH(timeline, builder.timelines)
            write_timeline(json, shown->leader, timeline);
    TP_JSON_ARRAY(json, "events")
        TP_EACH(event, builder.events.entries)
            tp_json_raw(json, NULL, event->key, event->key_size);
    tp_map_release(&builder.events);
    free(builder.timelines.items);
}
