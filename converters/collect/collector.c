#include "converters/collect/collector.h"

#include "converters/collect/facts.h"
#include "converters/collect/operator_collector.h"
#include "converters/collect/ranges.h"
#include "converters/collect/replays.h"
#include "converters/knowledge/naming.h"
#include "proto/hash.h"

#include <stdio.h>

enum {
    CACHE_BITS = 12,
    MAX_SHAPES = 4096,
};

// Which of a row's scalar arguments have not varied yet.
struct scalar_watch {
    const struct tp_kernel *kernel;
    const struct tp_arguments *first;
    const struct tp_arguments *last;
    uint64_t unvaried;
};

// What a kernel's runs share, whatever their shape and stack.
struct build {
    const char *name;
    const struct tp_facts *facts;
    bool communication;
    struct tp_window_sums *window_sums;
};

struct cached_row {
    const struct tp_geometry *geometry;
    const struct tp_site *site;
    uint64_t layout_and_phase;
    struct tp_tally_row *row;
    const struct build *build;
    struct tp_device_part *device;
};

// All but the first two fields are for the current segment.
struct tp_collector {
    struct tp_map ir_digests;
    struct tp_arena memory;

    const struct tp_process *process;
    struct tp_part *part;
    TP_ARRAY(uint64_t) resumes;
    struct tp_map builds;
    struct tp_map shapes;
    const struct tp_facts *overflow_shape;
    struct tp_range_counter *ranges;
    struct tp_range_counter *spans;
    struct tp_operator_collector *operators;
    struct {
        uint32_t graph;
        const struct tp_site *site;
        struct tp_tally_row *row;
    } last_graph;
    struct cached_row cache[1 << CACHE_BITS];
};

struct tp_collector *tp_collector_new(void)
{
    return tp_alloc(1, sizeof(struct tp_collector));
}

void tp_collector_free(struct tp_collector *collector)
{
    tp_map_free(&collector->ir_digests, free);
    tp_arena_free(&collector->memory);
    free(collector);
}

void tp_collector_begin(struct tp_collector *collector, const struct tp_process *process)
{
    memset(&collector->process, 0, sizeof *collector - offsetof(struct tp_collector, process));
    collector->process = process;
    collector->part = tp_part_new();
    collector->overflow_shape = tp_part_overflow_shape(collector->part);
    collector->ranges = tp_range_counter_new(collector->part, TP_TABLE_RANGES);
    collector->spans = tp_range_counter_new(collector->part, TP_TABLE_SPANS);
}

static void tell_resumes(struct tp_collector *collector, struct tp_device_part *device, size_t from)
{
    for (size_t i = from; i < collector->resumes.count; i++) {
        tp_timeline_resume(&device->timelines[false], collector->resumes.items[i]);
        tp_timeline_resume(&device->timelines[true], collector->resumes.items[i]);
    }
}

void tp_collector_frame(struct tp_collector *collector, const Tpagent__Frame *frame)
{
    tp_operator_collector_frame(&collector->operators, collector->process, frame);
    size_t known = collector->resumes.count;
    for (size_t i = 0; i < frame->n_state_changes; i++)
        if (frame->state_changes[i]->state == TPAGENT__STATE__STATE_RECORDING)
            TP_PUSH(collector->resumes, frame->state_changes[i]->time_ns);
    for (size_t i = 0; i < collector->part->devices.count; i++)
        tell_resumes(collector, collector->part->devices.items[i], known);
}

static struct tp_device_part *device_of(struct tp_collector *collector, uint32_t index)
{
    size_t known = collector->part->devices.count;
    struct tp_device_part *device = tp_part_device(collector->part, index);
    if (collector->part->devices.count > known)
        tell_resumes(collector, device, 0);
    return device;
}

static const struct tp_call *stack_of(struct tp_collector *collector, const struct tp_site *site)
{
    if (!site)
        return NULL;
    struct tp_stack *stack =
        site->python_stack && site->python_stack->depth ? site->python_stack : site->native_stack;
    if (stack && !stack->slot)
        stack->slot =
            (void *)tp_describe_stack(collector->part->names, site->python_stack, site->native_stack);
    return stack ? stack->slot : NULL;
}

static const struct build *build_of(struct tp_collector *collector, const struct tp_execution *execution)
{
    struct tp_geometry *geometry = execution->geometry;
    if (!geometry->slot)
        geometry->slot = (void *)tp_names_text(collector->part->names, geometry->name);
    uint64_t key[] = {(uintptr_t)geometry->slot, (uintptr_t)execution->kernel, geometry->facts->registers,
                      (uint64_t)geometry->facts->static_shared_bytes << 32 | geometry->facts->local_bytes};
    struct tp_map_entry *entry = tp_map_put(&collector->builds, key, sizeof key);
    if (entry->value)
        return entry->value;
    struct build *build = entry->value = tp_arena_alloc(&collector->memory, sizeof *build);
    build->name = geometry->slot;
    build->facts = tp_describe_build(collector->part->names, collector->process, execution->kernel,
                                     geometry->facts, &collector->ir_digests);
    build->communication = tp_is_communication_kernel(build->name);
    if (tp_has_windows(collector->process->header) && build->name[0])
        build->window_sums = tp_windows_kernel(&collector->part->windows, build->name);
    return build;
}

static const struct tp_facts *shape_of(struct tp_collector *collector, const struct tp_execution *execution,
                                       const struct build *build, uint64_t layout)
{
    const Tpagent__Geometry *geometry = execution->geometry->facts;
    struct {
        const struct build *build;
        uint64_t layout;
        uint32_t sizes[3][3];
        uint32_t shared_bytes;
    } key = {build, layout, {{0}}, geometry->dynamic_shared_bytes};
    for (size_t i = 0; i < 3; i++) {
        key.sizes[0][i] = geometry->grid[i];
        key.sizes[1][i] = geometry->block[i];
        key.sizes[2][i] = geometry->n_cluster ? geometry->cluster[i] : 0;
    }
    const struct tp_facts *shape = tp_map_get(&collector->shapes, &key, sizeof key);
    if (shape)
        return shape;
    if (collector->shapes.entries.count >= MAX_SHAPES + collector->builds.entries.count)
        return collector->overflow_shape;
    shape = tp_describe_shape(collector->part->names, execution);
    tp_map_put(&collector->shapes, &key, sizeof key)->value = (void *)shape;
    return shape;
}

static uint64_t layout_of(struct tp_arguments *arguments)
{
    _Static_assert(sizeof arguments->slot == sizeof(uint64_t), "the slot holds the hash itself");
    uint64_t layout = 1;
    if (!arguments)
        return layout;
    memcpy(&layout, (const void *)&arguments->slot, sizeof layout);
    if (!layout) {
        layout = tp_tensor_layout_hash(arguments->facts);
        memcpy((void *)&arguments->slot, &layout, sizeof layout);
    }
    return layout;
}

static const struct cached_row *find_row(struct tp_collector *collector, const struct tp_execution *execution,
                                         Tpagent__Phase phase)
{
    uint64_t layout = layout_of(execution->arguments);
    uint64_t mixed = (uintptr_t)execution->geometry * 31 + (uintptr_t)execution->site + layout + phase;
    struct cached_row *cached = &collector->cache[mixed * XXH_PRIME64_1 >> (64 - CACHE_BITS)];
    if (cached->geometry == execution->geometry && cached->site == execution->site &&
        cached->layout_and_phase == layout + phase)
        return cached;
    const struct build *build = build_of(collector, execution);
    struct tp_key key = {.name = build->name,
                         .build = build->facts,
                         .shape = shape_of(collector, execution, build, layout),
                         .stack = stack_of(collector, execution->site)};
    *cached = (struct cached_row){
        .geometry = execution->geometry,
        .site = execution->site,
        .layout_and_phase = layout + phase,
        .row = tp_part_row(collector->part, &collector->part->tables[TP_TABLE_KERNELS], key, phase),
        .build = build,
        .device = device_of(collector, execution->geometry->facts->device)};
    return cached;
}

static void watch_scalars(struct tp_collector *collector, struct tp_tally_row *row,
                          const struct tp_execution *execution)
{
    struct scalar_watch *watch = row->slot;
    if (!watch) {
        watch = row->slot = tp_arena_alloc(&collector->memory, sizeof *watch);
        *watch = (struct scalar_watch){execution->kernel, execution->arguments, NULL, UINT64_MAX};
    }
    if (!execution->arguments || !watch->kernel)
        watch->unvaried = 0;
    else if (watch->unvaried && watch->last != execution->arguments)
        watch->unvaried = tp_equal_scalars(watch->kernel, watch->first->facts, execution->arguments->facts,
                                           watch->unvaried);
    watch->last = execution->arguments;
}

static void count_in_graph(struct tp_collector *collector, const struct tp_execution *execution,
                           Tpagent__Phase phase)
{
    uint32_t graph = execution->node->facts->graph;
    const struct tp_site *site = execution->launch ? execution->launch->site : NULL;
    struct tp_tally_row *row = collector->last_graph.row;
    if (!row || row->phase != phase || collector->last_graph.graph != graph ||
        collector->last_graph.site != site) {
        char name[32];
        snprintf(name, sizeof name, "graph %u", graph);
        struct tp_key key = {.name = tp_names_text(collector->part->names, name),
                             .stack = stack_of(collector, site)};
        row = tp_part_row(collector->part, &collector->part->tables[TP_TABLE_GRAPHS], key, phase);
        collector->last_graph.graph = graph;
        collector->last_graph.site = site;
        collector->last_graph.row = row;
    }
    tp_stats_add(&row->stats, execution->duration_ns, execution->weight);
    struct tp_launch *launch = execution->launch;
    if (!launch)
        return;
    if (!launch->slot)
        launch->slot =
            tp_memdup(&(struct tp_replay){row, UINT64_MAX, 0, execution->weight}, sizeof(struct tp_replay));
    tp_replay_widen(launch->slot, execution->start_ns, execution->start_ns + execution->duration_ns);
}

void tp_collector_close_launch(struct tp_collector *collector, struct tp_launch *launch,
                               enum tp_launch_outcome outcome)
{
    if (launch->carried || outcome == TP_LAUNCH_OPEN)
        tp_replays_hold(collector->part, launch->correlation, launch->slot);
    else
        tp_replays_count(collector->part, launch->slot);
    free(launch->slot);
}

static struct tp_stretch stretch_of(uint64_t start_ns, uint64_t duration_ns, const struct tp_tally_row *row)
{
    return (struct tp_stretch){
        .start_ns = start_ns, .end_ns = tp_end_ns(start_ns, duration_ns), .first = row};
}

static Tpagent__Phase phase_at(const struct tp_collector *collector, uint64_t time_ns)
{
    return time_ns >= collector->process->steps.steady_from_ns ? TPAGENT__PHASE__PHASE_STEADY
                                                               : TPAGENT__PHASE__PHASE_WARM_UP;
}

void tp_collector_execution(struct tp_collector *collector, const struct tp_execution *execution)
{
    if (collector->operators)
        tp_operator_collector_execution(collector->operators, execution);
    if (!execution->timed) {
        collector->part->untimed++;
        return;
    }
    Tpagent__Phase phase =
        phase_at(collector, execution->launch ? execution->launch->time_ns : execution->start_ns);
    if (execution->autotuning)
        phase = TPAGENT__PHASE__PHASE_AUTOTUNING;
    const struct cached_row *found = find_row(collector, execution, phase);
    tp_stats_add(&found->row->stats, execution->duration_ns, execution->weight);
    watch_scalars(collector, found->row, execution);
    // A replay's own range says what the program was doing; that of the capture is long over.
    bool replayed_in_range = execution->node && execution->launch && execution->launch->range;
    tp_range_counter_add(collector->ranges, replayed_in_range ? execution->launch->range : execution->range,
                         execution->duration_ns, execution->weight, phase);
    if (execution->node)
        count_in_graph(collector, execution, phase);

    bool steady = phase == TPAGENT__PHASE__PHASE_STEADY;
    struct tp_activity *activity = &found->device->activities[steady];
    activity->runs++;
    activity->kernel_ns += execution->duration_ns;
    activity->communication_ns += found->build->communication ? execution->duration_ns : 0;
    tp_timeline_add(&found->device->timelines[steady],
                    stretch_of(execution->start_ns, execution->duration_ns, found->row));
    if (execution->window && found->build->window_sums)
        tp_windows_add(&collector->part->windows, found->build->window_sums, execution->window->facts->number,
                       execution->weight * (double)execution->duration_ns);
}

void tp_collector_transfer(struct tp_collector *collector, const struct tp_transfer *transfer)
{
    if (collector->operators)
        tp_operator_collector_transfer(collector->operators, transfer);
    bool steady = phase_at(collector, transfer->start_ns) == TPAGENT__PHASE__PHASE_STEADY;
    struct tp_device_part *device = device_of(collector, transfer->device);
    struct tp_transfer_totals *totals = &device->activities[steady].transfers[transfer->kind];
    totals->count += 1 + transfer->further_copies;
    totals->bytes += transfer->bytes;
    totals->total_ns += transfer->duration_ns;
    tp_timeline_add(&device->timelines[steady], stretch_of(transfer->start_ns, transfer->duration_ns, NULL));
}

void tp_collector_span(struct tp_collector *collector, const struct tp_span *span)
{
    if (span->kind != TPAGENT__SPAN_KIND__SPAN_KIND_MARK)
        tp_range_counter_add(collector->spans, span->range, span->duration_ns, 1,
                             phase_at(collector, tp_end_ns(span->start_ns, span->duration_ns)));
}

struct tp_part *tp_collector_end(struct tp_collector *collector)
{
    struct tp_part *part = collector->part;
    for (size_t i = 0; i < part->tables[TP_TABLE_KERNELS].count; i++) {
        struct tp_tally_row *row = part->tables[TP_TABLE_KERNELS].rows[i];
        const struct scalar_watch *watch = row->slot;
        if (watch->unvaried)
            row->key.scalars = tp_describe_scalars(part->names, watch->kernel, watch->first->facts,
                                                   watch->unvaried, row->key.build);
    }
    free(collector->resumes.items);
    tp_map_free(&collector->builds, NULL);
    tp_map_free(&collector->shapes, NULL);
    tp_range_counter_finish(collector->ranges);
    tp_range_counter_finish(collector->spans);
    part->operators = tp_operator_collector_end(collector->operators);
    tp_arena_reset(&collector->memory);
    return part;
}
