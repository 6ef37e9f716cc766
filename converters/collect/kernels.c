#include "converters/collect/kernels.h"

#include "converters/collect/facts.h"
#include "proto/hash.h"

enum {
    // Of one segment, beyond one for each build.
    MAX_SHAPES = 4096,
    // Beyond these many rows, new ones lose their shape, and then their stack.
    MAX_SHAPED_ROWS = 8 << 10,
    MAX_STACKED_ROWS = 24 << 10,
    // A summary keeps the shapes of this many rows, and of a few more for each kernel.
    KEPT_SHAPED_ROWS = 1024,
    KEPT_SHAPED_ROWS_PER_KERNEL = 2,
};

static const struct tp_facts *overflow_shape(struct tp_names *names)
{
    struct tp_fact fact = {tp_names_text(names, "shapes"), tp_names_text(names, TP_OVERFLOW_NAME)};
    return tp_names_facts(names, &fact, 1);
}

static const struct tp_call *stack_of(struct tp_names *names, const struct tp_site *site)
{
    if (!site)
        return NULL;
    struct tp_stack *stack =
        site->python_stack && site->python_stack->depth ? site->python_stack : site->native_stack;
    if (stack && !stack->slot)
        stack->slot = (void *)tp_describe_stack(names, site->python_stack, site->native_stack);
    return stack ? stack->slot : NULL;
}

// Its key tells builds apart, and its value is their facts.
static const struct tp_map_entry *build_of(struct tp_kernel_collector *collector,
                                           const struct tp_execution *run, const char *name)
{
    const Tpagent__Geometry *geometry = run->geometry->facts;
    uint64_t key[] = {(uintptr_t)name, (uintptr_t)run->kernel, geometry->registers,
                      (uint64_t)geometry->static_shared_bytes << 32 | geometry->local_bytes};
    size_t known = collector->builds.entries.count;
    struct tp_map_entry *entry = tp_map_put(&collector->builds, key, sizeof key);
    if (collector->builds.entries.count > known)
        entry->value = (void *)tp_describe_build(collector->names, collector->process, run->kernel, geometry,
                                                 &collector->ir_digests);
    return entry;
}

static const struct tp_facts *shape_of(struct tp_kernel_collector *collector, const struct tp_execution *run,
                                       const void *build, uint64_t layout)
{
    const Tpagent__Geometry *geometry = run->geometry->facts;
    struct {
        const void *build;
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
        return overflow_shape(collector->names);
    // A full table takes no new shapes, so their names must not pile up either.
    tp_names_seal(collector->names, collector->rows.rows.count >= MAX_SHAPED_ROWS);
    shape = tp_describe_shape(collector->names, run);
    tp_names_seal(collector->names, false);
    shape = shape && shape->count ? shape : overflow_shape(collector->names);
    tp_map_put(&collector->shapes, &key, sizeof key)->value = (void *)shape;
    return shape;
}

static uint64_t layout_of(struct tp_arguments *arguments)
{
    if (arguments && !arguments->slot)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the slot holds the hash itself.
        arguments->slot = (void *)tp_tensor_layout_hash(arguments->facts);
    return arguments ? (uintptr_t)arguments->slot : 1;
}

static size_t position_of(struct tp_kernel_collector *collector, struct tp_key key)
{
    struct tp_table *table = &collector->rows;
    if (table->rows.count >= MAX_SHAPED_ROWS && !tp_table_find(table, &key))
        key.shape = overflow_shape(collector->names);
    if (table->rows.count >= MAX_STACKED_ROWS && !tp_table_find(table, &key))
        key.stack = tp_overflow_call(collector->names);
    size_t position = tp_table_position(table, &key);
    if (position == collector->scalars.count)
        TP_PUSH(collector->scalars, (struct tp_scalar_watch){0});
    return position;
}

static const struct tp_cached_kernel_row *find_row(struct tp_kernel_collector *collector,
                                                   const struct tp_execution *run,
                                                   const struct tp_loop_part *part)
{
    uint64_t layout = layout_of(run->arguments);
    uint64_t mixed = (uintptr_t)run->geometry * 31 + (uintptr_t)run->site + layout + part->index;
    struct tp_cached_kernel_row *cached =
        &collector->cache[mixed * XXH_PRIME64_1 >> (64 - TP_ROW_CACHE_BITS)];
    if (cached->geometry == run->geometry && cached->site == run->site &&
        cached->layout_and_part == layout + part->index)
        return cached;
    const char *name = tp_names_text(collector->names, run->geometry->name);
    const struct tp_map_entry *build = build_of(collector, run, name);
    struct tp_key key = tp_part_key(collector->names, part);
    key.kernel = name;
    key.build = build->value;
    key.shape = shape_of(collector, run, build->key, layout);
    key.stack = stack_of(collector->names, run->site);
    *cached = (struct tp_cached_kernel_row){run->geometry, run->site, layout + part->index,
                                            .position = position_of(collector, key)};
    if (tp_is_windowed(collector->process->header) && name[0])
        cached->window_sums =
            tp_map_value(&collector->variances.kernels, name, strlen(name), sizeof *cached->window_sums);
    return cached;
}

static void watch_scalars(struct tp_scalar_watch *watch, const struct tp_execution *run)
{
    if (!watch->is_open)
        *watch = (struct tp_scalar_watch){watch->common, watch->has_earlier, true,
                                          run->kernel,   run->arguments,     .unvaried = UINT64_MAX};
    if (!run->arguments || !watch->kernel)
        watch->unvaried = 0;
    else if (watch->unvaried && watch->last != run->arguments)
        watch->unvaried =
            tp_equal_scalars(watch->kernel, watch->first->facts, run->arguments->facts, watch->unvaried);
    watch->last = run->arguments;
}

size_t tp_collect_run(struct tp_kernel_collector *collector, const struct tp_execution *run,
                      const struct tp_loop_part *part)
{
    const struct tp_cached_kernel_row *found = find_row(collector, run, part);
    tp_row_observe(&collector->rows.rows.items[found->position], run->duration_ns, run->weight);
    watch_scalars(&collector->scalars.items[found->position], run);
    const struct tp_launch *replay = run->node ? run->launch : NULL;
    // A replay's own range says what the program was doing; that of the capture is long over.
    const struct tp_range *range = replay && replay->range ? replay->range : run->range;
    tp_row_observe(tp_range_row(&collector->ranges, collector->names, range, part), run->duration_ns,
                   run->weight);
    if (run->node)
        tp_collect_graph_run(&collector->graphs, collector->names, run,
                             stack_of(collector->names, replay ? replay->site : NULL), part);
    if (run->window && found->window_sums)
        tp_variances_add(&collector->variances, found->window_sums, run->window->facts->number,
                         run->weight * (double)run->duration_ns);
    return found->position;
}

void tp_kernel_collector_end_segment(struct tp_kernel_collector *collector)
{
    for (size_t i = 0; i < collector->scalars.count; i++) {
        struct tp_scalar_watch *watch = &collector->scalars.items[i];
        if (!watch->is_open)
            continue;
        const struct tp_facts *scalars = NULL;
        if (watch->unvaried && (watch->common || !watch->has_earlier))
            scalars = tp_describe_scalars(collector->names, watch->kernel, watch->first->facts,
                                          watch->unvaried, collector->rows.rows.items[i].key.build);
        *watch = (struct tp_scalar_watch){
            .common = watch->has_earlier ? tp_names_common_facts(collector->names, watch->common, scalars)
                                         : scalars,
            .has_earlier = true};
    }
    collector->ranges.by_id.count = collector->spans.by_id.count = 0;
    tp_graph_rows_end_segment(&collector->graphs);
    tp_map_release(&collector->builds);
    tp_map_release(&collector->shapes);
    memset(collector->cache, 0, sizeof collector->cache);
}

// The rows that keep their shapes, whatever their kind of step.
static struct tp_table choose_shapes(const struct tp_table *table)
{
    TP_SCOPED(tp_table) ranking = tp_table_by(table, ~TP_BY_KIND);
    tp_table_sort_observed(&ranking);
    TP_SCOPED(tp_map) kernels = {0};
    struct tp_table kept = {0};
    TP_EACH(row, ranking.rows) {
        size_t *earlier = tp_map_value(&kernels, row->key.kernel, strlen(row->key.kernel), sizeof *earlier);
        if ((*earlier)++ < KEPT_SHAPED_ROWS_PER_KERNEL || kept.rows.count < KEPT_SHAPED_ROWS)
            tp_table_row(&kept, &row->key);
    }
    return kept;
}

// Rows that become one, or differ only in their kind of step, keep the scalars that they share: a kind with
// few runs would show any as constant. Their order stays that of first use, in which neighbours have most in
// common.
static struct tp_table trim_shapes(const struct tp_kernel_collector *collector)
{
    TP_SCOPED(tp_table) shaped = choose_shapes(&collector->rows), alike = {0};
    TP_FREED const struct tp_facts **scalars = tp_alloc(collector->rows.rows.count, sizeof(void *));
    struct tp_table trimmed = {0};
    for (size_t i = 0; i < collector->rows.rows.count; i++) {
        const struct tp_row *row = &collector->rows.rows.items[i];
        struct tp_key key = row->key, plain = tp_key_by(&key, ~TP_BY_KIND);
        if (!tp_table_find(&shaped, &plain))
            key.shape = plain.shape = overflow_shape(collector->names);
        size_t known = alike.rows.count, at = tp_table_position(&alike, &plain);
        const struct tp_facts *own = collector->scalars.items[i].common;
        scalars[at] = at < known ? tp_names_common_facts(collector->names, scalars[at], own) : own;
        tp_table_add(&trimmed, &key, row);
    }
    TP_EACH(row, trimmed.rows) {
        struct tp_key plain = tp_key_by(&row->key, ~TP_BY_KIND);
        row->key.scalars = scalars[tp_table_position(&alike, &plain)];
    }
    return trimmed;
}

void tp_kernel_collector_finish(struct tp_kernel_collector *collector, struct tp_table tables[TP_BREAKDOWNS])
{
    tables[TP_KERNEL_ROWS] = trim_shapes(collector);
    tp_finish_ranges(&collector->ranges, &collector->spans, collector->names, tables);
    // This counts the replays that never closed.
    tp_graph_rows_end_segment(&collector->graphs);
    tables[TP_GRAPH_ROWS] = collector->graphs.runs;
    tables[TP_REPLAY_ROWS] = collector->graphs.replays;
    tables[TP_VARIANCE_ROWS] =
        tp_variances_finish(&collector->variances, collector->names, collector->process->totals);
    tp_table_release(&collector->rows);
    free(collector->scalars.items);
    tp_map_free(&collector->ir_digests, free);
}
