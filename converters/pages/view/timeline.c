#include "converters/pages/view/timeline.h"

#include "converters/collect/facts.h"
#include "converters/collect/run_context.h"
#include "converters/collect/sample_pace.h"
#include "converters/findings/cause_text.h"
#include "converters/formats/context/describe.h"
#include "converters/knowledge/naming.h"
#include "converters/pages/shared/parts.h"
#include "converters/trace/join.h"
#include "converters/trace/trace.h"
#include "converters/util/units.h"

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
    uint32_t process;
    enum lane_kind kind;
    // A thread and the depth of its range, or a device and its stream.
    uint32_t owner;
    uint32_t part;
};

struct slice {
    struct lane lane;
    int64_t start_ns;
    uint64_t duration_ns;
    size_t event;
};

struct timeline {
    struct tp_shown_period period;
    TP_ARRAY(struct slice) slices;
    // Where the slices of the process being read begin.
    size_t own_from;
    // From here on, something found no room.
    int64_t cut_ns;
};

struct builder {
    const struct tp_subject *subject;
    const struct tp_map *tracks;
    struct tp_run_contexts *contexts;
    struct timeline timelines[TP_SHOWN_PERIODS];
    size_t count;
    size_t room;
    const struct tp_process *process;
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
    const struct tp_call *stack;
    const struct tp_known_context *context;
};

static void write_modules(struct tp_json *json, const struct tp_call *module)
{
    if (!module)
        return;
    write_modules(json, module->caller);
    tp_json_string(json, NULL, module->function);
}

static void write_context(struct tp_json *json, const struct tp_known_context *context)
{
    tp_json_array(json, "scopes");
    if (tp_phase_name(&context->key))
        tp_json_string(json, NULL, tp_phase_name(&context->key));
    write_modules(json, context->key.module);
    tp_json_end_array(json);
    tp_json_string(json, "operator", context->key.op);
    tp_json_bool(json, "inferred", context->inferred);
}

// Returns its position among the events, or SIZE_MAX if they have no more room.
static size_t intern_event(struct builder *builder, const struct event *event)
{
    struct tp_buffer text = {0};
    struct tp_json json = {.out = &text};
    uintptr_t track =
        strcmp(event->tone, "kernel") == 0 ? (uintptr_t)tp_map_get_text(builder->tracks, event->name) : 0;
    char *place = tp_place_text(event->stack, SHOWN_FRAMES);
    tp_json_object(&json, NULL);
    tp_json_string(&json, "tone", event->tone);
    if (track)
        tp_json_uint(&json, "track", track - 1);
    else
        tp_json_bytes(&json, "name", event->name, strnlen(event->name, 4 * (size_t)TP_SHORT_NAME_WIDTH));
    if (event->detail)
        tp_json_string(&json, "detail", event->detail);
    if (place[0])
        tp_json_string(&json, "place", place);
    if (event->context)
        write_context(&json, event->context);
    tp_json_end_object(&json);
    uintptr_t known = (uintptr_t)tp_map_get(&builder->events, text.data, text.size);
    if (!known && (builder->event_bytes += text.size) <= MAX_EVENT_BYTES) {
        known = builder->events.entries.count + 1;
        tp_map_put(&builder->events, text.data, text.size)->value = (void *)known;
    }
    free(place);
    tp_buffer_release(&text);
    return known - 1;
}

// When something began on the host, and when it ran. A kernel is shown in the step that launched it, too.
struct times {
    uint64_t asked_ns;
    uint64_t start_ns;
    uint64_t duration_ns;
};

static bool wants(const struct builder *builder, const struct timeline *timeline, struct times times)
{
    const struct tp_wall_period *host = &timeline->period.host, *gpu = &timeline->period.gpu;
    int64_t asked_ns = tp_wall_ns(builder->process, times.asked_ns);
    int64_t start_ns = tp_wall_ns(builder->process, times.start_ns);
    int64_t end_ns = tp_wall_ns(builder->process, tp_end_ns(times.start_ns, times.duration_ns));
    bool with_host =
        TP_MIN(asked_ns, start_ns) < host->end_ns && (asked_ns >= host->start_ns || end_ns > host->start_ns);
    return (with_host || (start_ns < gpu->end_ns && end_ns > gpu->start_ns)) && start_ns < timeline->cut_ns;
}

static bool is_wanted(const struct builder *builder, struct times times)
{
    return wants(builder, &builder->timelines[0], times) ||
           (builder->count > 1 && wants(builder, &builder->timelines[1], times));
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
    lane.process = builder->position;
    struct slice slice = {lane, tp_wall_ns(builder->process, times.start_ns), times.duration_ns,
                          intern_event(builder, &event)};
    for (struct timeline *timeline = builder->timelines; timeline < builder->timelines + builder->count;
         timeline++) {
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

static const struct tp_call *stack_of(const struct builder *builder, const struct tp_site *site)
{
    return tp_site_stack(builder->subject->summary.names, site);
}

static void add_execution(void *state, const struct tp_execution *run)
{
    struct builder *builder = state;
    const struct tp_known_context *context = tp_run_context_of(builder->contexts, run).context;
    struct times times = {tp_launched_ns(run), run->start_ns, run->duration_ns};
    struct times asking = {times.asked_ns, times.asked_ns, 0};
    if (!run->timed || (!is_wanted(builder, times) && !is_wanted(builder, asking)))
        return;
    const Tpagent__Geometry *geometry = run->geometry->facts;
    const struct tp_call *stack =
        context && context->key.stack ? context->key.stack : stack_of(builder, run->site);
    struct event event = {"kernel", run->geometry->name, .stack = stack, .context = context};
    add_slice(builder,
              (struct lane){.kind = LANE_STREAM, .owner = geometry->device, .part = geometry->stream}, times,
              event);

    const struct tp_launch *launch = run->launch;
    if (run->node && launch)
        event = (struct event){"launch", "graph replay", .stack = stack_of(builder, launch->site)};
    if (launch && launch->site && launch->runs == 1)
        add_slice(builder, (struct lane){.kind = LANE_LAUNCHES, .owner = launch->site->facts->thread}, asking,
                  event);
}

static void add_transfer(void *state, const struct tp_transfer *transfer)
{
    struct builder *builder = state;
    struct times times = {transfer->start_ns - TP_MIN(transfer->queued_ns, transfer->start_ns),
                          transfer->start_ns, transfer->duration_ns};
    if (!is_wanted(builder, times))
        return;
    const char *memory = tp_host_memory_name(transfer->host_memory);
    char *detail =
        tp_sprintf("%s%s%s", tp_bytes_figure(transfer->bytes).text, memory ? ", " : "", memory ? memory : "");
    add_slice(builder,
              (struct lane){.kind = LANE_STREAM, .owner = transfer->device, .part = transfer->stream}, times,
              (struct event){"copy", tp_transfer_titles[transfer->kind], detail,
                             .stack = stack_of(builder, transfer->site)});
    free(detail);
}

static void add_call(void *state, const struct tp_timed_call *call)
{
    struct builder *builder = state;
    struct times times = {call->start_ns, call->start_ns, call->duration_ns};
    if (is_wanted(builder, times))
        add_slice(builder, (struct lane){.kind = LANE_CALLS, .owner = call->site->facts->thread}, times,
                  (struct event){"idle", call->site->facts->call, .stack = stack_of(builder, call->site)});
}

static void add_load(void *state, struct tp_module *module, const Tpagent__ModuleEvent *load)
{
    struct builder *builder = state;
    struct times times = {load->time_ns, load->time_ns, load->duration_ns};
    if (!module || load->unload || !load->thread || !is_wanted(builder, times) ||
        !tp_selects_time(&builder->subject->trace->selection, builder->process, load->time_ns))
        return;
    const struct tp_call *stack =
        tp_describe_stack(builder->subject->summary.names, module->python_stack, module->native_stack);
    add_slice(builder, (struct lane){.kind = LANE_CALLS, .owner = load->thread}, times,
              (struct event){"idle", "module load",
                             module->facts->triton ? module->facts->triton->name : NULL, .stack = stack});
}

static void add_sample(void *state, const struct tp_host_sample *sample)
{
    static const char *const states[] = {NULL, "collecting garbage", "waiting for the GIL",
                                         "outside the GIL"};
    struct builder *builder = state;
    uint64_t period_ns = tp_pace_sample(&builder->pace, &builder->unseen, sample->time_ns);
    struct times times = {sample->time_ns, sample->time_ns - TP_MIN(period_ns / 2, sample->time_ns),
                          period_ns};
    if (!is_wanted(builder, times))
        return;
    const struct tp_call *stack = tp_describe_stack(builder->subject->summary.names, sample->stack, NULL);
    add_slice(builder, (struct lane){.kind = LANE_PYTHON, .owner = sample->thread}, times,
              (struct event){"user", stack ? tp_user_call(stack)->function : "Python", states[sample->state],
                             .stack = stack});
}

static void add_span(void *state, const struct tp_span *span)
{
    struct builder *builder = state;
    struct times times = {span->start_ns, span->start_ns, span->duration_ns};
    if (is_wanted(builder, times))
        add_slice(builder,
                  (struct lane){.kind = LANE_NVTX, .owner = span->thread, .part = span->range->depth}, times,
                  (struct event){.tone = "library", .name = span->range->facts->text});
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    tp_run_contexts_begin_segment(((struct builder *)state)->contexts, segment);
}

static void note_frame(void *state, const Tpagent__Frame *frame)
{
    tp_periods_note_unseen(&((struct builder *)state)->unseen, frame);
}

static int by_lane_and_start(const void *left, const void *right)
{
    const struct slice *a = left, *b = right;
    const uint32_t first[] = {a->lane.process, a->lane.kind == LANE_STREAM, a->lane.owner, a->lane.kind,
                              a->lane.part};
    const uint32_t second[] = {b->lane.process, b->lane.kind == LANE_STREAM, b->lane.owner, b->lane.kind,
                               b->lane.part};
    for (size_t i = 0; i < TP_COUNT(first); i++)
        if (first[i] != second[i])
            return TP_COMPARE(first[i], second[i]);
    return a->start_ns != b->start_ns ? by_start(a, b) : TP_COMPARE(a->event, b->event);
}

// Writes the lane of that slice, with three numbers for each of its slices. Returns the next lane's first.
static size_t write_lane(struct tp_json *json, const struct timeline *timeline, size_t first)
{
    static const char *const kinds[] = {"python", "nvtx", "calls", "launches", "stream"};
    const struct slice *slices = timeline->slices.items;
    struct lane lane = slices[first].lane;
    tp_json_object(json, NULL);
    tp_json_uint(json, "process", lane.process);
    tp_json_string(json, "kind", kinds[lane.kind]);
    tp_json_uint(json, "owner", lane.owner);
    tp_json_uint(json, "part", lane.part);
    tp_json_array(json, "slices");
    for (; first < timeline->slices.count && memcmp(&slices[first].lane, &lane, sizeof lane) == 0; first++) {
        if (slices[first].start_ns >= timeline->cut_ns)
            continue;
        tp_json_int(json, NULL,
                    (int64_t)((uint64_t)slices[first].start_ns - (uint64_t)timeline->period.host.start_ns));
        tp_json_uint(json, NULL, slices[first].duration_ns);
        tp_json_uint(json, NULL, slices[first].event);
    }
    tp_json_end_array(json);
    tp_json_end_object(json);
    return first;
}

static void write_timeline(struct tp_json *json, struct timeline *timeline)
{
    const struct tp_shown_period *period = &timeline->period;
    tp_json_object(json, NULL);
    tp_json_string(json, "kind", period->kind);
    if (period->step) {
        tp_json_uint(json, "step", period->step->step->number);
        tp_json_int(json, "begins", (int64_t)(period->step->start_ns - period->step->step->start_ns));
        tp_json_uint(json, "duration", period->step->time.ns);
    }
    if (timeline->cut_ns != INT64_MAX)
        tp_json_int(json, "cut", (int64_t)((uint64_t)timeline->cut_ns - (uint64_t)period->host.start_ns));
    TP_SORT(timeline->slices, by_lane_and_start);
    tp_json_array(json, "lanes");
    for (size_t next = 0; next < timeline->slices.count;)
        next = write_lane(json, timeline, next);
    tp_json_end_array(json);
    tp_json_end_object(json);
    free(timeline->slices.items);
}

static void read_processes(struct builder *builder, const struct tp_shown_processes *shown,
                           const struct tp_shown_steps *steps)
{
    static const struct tp_consumer consumer = {.begin_segment = begin_segment,
                                                .frame = note_frame,
                                                .execution = add_execution,
                                                .transfer = add_transfer,
                                                .timed_call = add_call,
                                                .module_event = add_load,
                                                .host_sample = add_sample,
                                                .span = add_span};
    struct tp_trace *trace = builder->subject->trace;
    struct tp_shown_period periods[TP_SHOWN_PERIODS] = {0};
    builder->contexts = tp_run_contexts_new(trace);
    builder->count = tp_choose_shown_periods(steps, shown->leader, periods);
    builder->room = MAX_SLICES / shown->count;
    for (size_t i = 0; i < TP_SHOWN_PERIODS; i++)
        builder->timelines[i] = (struct timeline){periods[i], .cut_ns = INT64_MAX};
    for (; builder->position < shown->count; builder->position++) {
        builder->process = shown->list[builder->position];
        builder->pace = (struct tp_sample_pace){.header = builder->process->header};
        builder->unseen.list.count = 0;
        tp_join_process(trace, shown->list[builder->position], &consumer, builder);
        for (size_t i = 0; i < builder->count; i++) {
            keep_earliest(&builder->timelines[i], builder->room);
            builder->timelines[i].own_from = builder->timelines[i].slices.count;
        }
    }
    tp_run_contexts_free(builder->contexts);
    free(builder->unseen.list.items);
}

void tp_write_timelines(struct tp_json *json, const struct tp_subject *subject,
                        const struct tp_shown_processes *shown, const struct tp_shown_steps *steps,
                        const struct tp_map *tracks)
{
    struct builder builder = {.subject = subject, .tracks = tracks};
    if (shown->count)
        read_processes(&builder, shown, steps);
    tp_json_array(json, "timelines");
    for (size_t i = 0; i < builder.count; i++)
        write_timeline(json, &builder.timelines[i]);
    tp_json_end_array(json);
    tp_json_array(json, "events");
    for (size_t i = 0; i < builder.events.entries.count; i++)
        tp_json_raw(json, NULL, builder.events.entries.items[i].key,
                    builder.events.entries.items[i].key_size);
    tp_json_end_array(json);
    tp_map_release(&builder.events);
}
