#include "converters/collect/part.h"

enum {
    // Beyond these many rows, new ones lose their shape, and then their stack.
    MAX_SHAPED_ROWS = 8 << 10,
    MAX_STACKED_ROWS = 24 << 10,
    // A summary keeps the shapes of this many rows, and of a few more for each kernel.
    KEPT_SHAPED_ROWS = 1024,
    KEPT_SHAPED_ROWS_PER_KERNEL = 2,
    // And the wall times of this many ranges, the longest.
    KEPT_SPAN_ROWS = 256,
};

struct tp_part *tp_part_new(void)
{
    struct tp_part *part = tp_alloc(1, sizeof *part);
    part->names = tp_names_new();
    return part;
}

void tp_part_free(struct tp_part *part)
{
    if (!part)
        return;
    for (size_t table = 0; table < TP_TABLES; table++)
        tp_tally_release(&part->tables[table]);
    tp_tally_release(&part->folded_ranges.table);
    tp_tally_release(&part->folded_spans.table);
    for (size_t i = 0; i < part->devices.count; i++) {
        tp_timeline_release(&part->devices.items[i]->timelines[false]);
        tp_timeline_release(&part->devices.items[i]->timelines[true]);
        free(part->devices.items[i]);
    }
    free(part->devices.items);
    tp_windows_release(&part->windows);
    tp_operator_part_free(part->operators);
    tp_map_free(&part->held_replays, free);
    tp_names_free(part->names);
    free(part);
}

const struct tp_facts *tp_part_overflow_shape(struct tp_part *part)
{
    struct tp_fact fact = {tp_names_text(part->names, "shapes"),
                           tp_names_text(part->names, TP_OVERFLOW_NAME)};
    return tp_names_facts(part->names, &fact, 1);
}

const struct tp_call *tp_part_overflow_call(struct tp_part *part)
{
    return tp_names_call(part->names,
                         (struct tp_call){.function = tp_names_text(part->names, TP_OVERFLOW_NAME)});
}

static bool is_full(const struct tp_part *part, const struct tp_tally *table)
{
    return table->count >=
           (table == &part->tables[TP_TABLE_KERNELS] ? MAX_SHAPED_ROWS : TP_MAX_SMALL_TABLE_ROWS);
}

struct tp_tally_row *tp_part_row(struct tp_part *part, struct tp_tally *table, struct tp_key key,
                                 Tpagent__Phase phase)
{
    if (!is_full(part, table) || tp_tally_find(table, &key, phase))
        return tp_tally_row(table, &key, phase);
    if (table == &part->tables[TP_TABLE_KERNELS]) {
        key.shape = tp_part_overflow_shape(part);
        if (table->count >= MAX_STACKED_ROWS && !tp_tally_find(table, &key, phase))
            key.stack = tp_part_overflow_call(part);
    } else if (table == &part->tables[TP_TABLE_GRAPHS] || table == &part->tables[TP_TABLE_REPLAYS]) {
        key = (struct tp_key){.name = tp_names_text(part->names, TP_OVERFLOW_NAME)};
    } else {
        key.stack = tp_part_overflow_call(part);
        bool spans = table == &part->tables[TP_TABLE_SPANS] || table == &part->folded_spans.table;
        (spans ? &part->folded_spans : &part->folded_ranges)->needed = true;
    }
    return tp_tally_row(table, &key, phase);
}

struct tp_device_part *tp_part_device(struct tp_part *part, uint32_t index)
{
    index = index < TP_MAX_SUMMARY_DEVICES ? index : UINT32_MAX;
    for (size_t i = 0; i < part->devices.count; i++)
        if (part->devices.items[i]->index == index)
            return part->devices.items[i];
    struct tp_device_part *device = tp_alloc(1, sizeof *device);
    device->index = index;
    TP_PUSH(part->devices, device);
    return device;
}

static struct tp_key copy_key(struct tp_names *names, const struct tp_key *key)
{
    return (struct tp_key){.name = tp_names_text(names, key->name),
                           .build = tp_names_copy_facts(names, key->build),
                           .shape = tp_names_copy_facts(names, key->shape),
                           .scalars = tp_names_copy_facts(names, key->scalars),
                           .stack = tp_names_copy_call(names, key->stack)};
}

static void merge_table(struct tp_part *part, struct tp_tally *table, const struct tp_tally *other)
{
    bool kernels = table == &part->tables[TP_TABLE_KERNELS];
    for (size_t i = 0; i < other->count; i++) {
        struct tp_tally_row *row = other->rows[i];
        // A full table takes no new shapes or ranges, so their names must not pile up either.
        struct tp_key lasting = {.name = row->key.name, .build = row->key.build, .stack = row->key.stack};
        if (kernels)
            lasting = copy_key(part->names, &lasting);
        tp_names_seal(part->names, is_full(part, table));
        struct tp_key key = kernels ? lasting : copy_key(part->names, &row->key);
        key.shape = tp_names_copy_facts(part->names, row->key.shape);
        tp_names_seal(part->names, false);

        row->merged = tp_part_row(part, table, key, row->phase);
        bool first = !row->merged->stats.count;
        tp_stats_merge(&row->merged->stats, &row->stats);
        if (!first && !row->merged->key.scalars)
            continue;
        const struct tp_facts *scalars = tp_names_copy_facts(part->names, row->key.scalars);
        row->merged->key.scalars =
            first ? scalars : tp_names_common_facts(part->names, row->merged->key.scalars, scalars);
    }
}

void tp_part_merge(struct tp_part *part, struct tp_part *next)
{
    part->untimed += next->untimed;
    part->folded_ranges.needed |= next->folded_ranges.needed;
    part->folded_spans.needed |= next->folded_spans.needed;
    for (size_t table = 0; table < TP_TABLES; table++)
        merge_table(part, &part->tables[table], &next->tables[table]);
    merge_table(part, &part->folded_ranges.table, &next->folded_ranges.table);
    merge_table(part, &part->folded_spans.table, &next->folded_spans.table);
    for (size_t i = 0; i < next->devices.count; i++) {
        struct tp_device_part *from = next->devices.items[i];
        struct tp_device_part *to = tp_part_device(part, from->index);
        for (size_t steady = 0; steady < 2; steady++) {
            tp_activity_add(&to->activities[steady], &from->activities[steady]);
            tp_timeline_merge(&to->timelines[steady], &from->timelines[steady]);
        }
    }
    tp_windows_merge(&part->windows, &next->windows);
    tp_operator_part_merge(&part->operators, &next->operators);
}

static void pack_rows(struct tp_tally *table, struct tp_names *names, bool sampled, struct tp_rows *rows)
{
    size_t limit = 0;
    for (size_t i = 0; i < table->count; i++)
        limit += tp_stats_packed_limit(&table->rows[i]->stats);
    uint8_t *figures = tp_alloc(limit, 1);
    uint8_t *end = figures;
    rows->items = tp_alloc(table->count, sizeof *rows->items);
    for (size_t i = 0; i < table->count; i++) {
        const struct tp_tally_row *row = table->rows[i];
        if (!row->stats.count)
            continue;
        rows->items[rows->count++] = (struct tp_row){tp_names_key(names, copy_key(names, &row->key)),
                                                     (uint32_t)(end - figures), row->phase};
        end = tp_stats_pack(&row->stats, sampled, end);
    }
    rows->figures_size = (size_t)(end - figures);
    rows->figures = tp_memdup(figures, rows->figures_size);
    free(figures);
}

static void pack_spans(struct tp_part *part, struct tp_names *names, bool sampled, struct tp_rows *rows)
{
    bool folded = part->folded_ranges.needed || part->folded_spans.needed;
    struct tp_tally *table = folded ? &part->folded_spans.table : &part->tables[TP_TABLE_SPANS];
    tp_tally_sort(table);
    struct tp_tally longest = {.rows = table->rows, .count = TP_MIN(table->count, (size_t)KEPT_SPAN_ROWS)};
    pack_rows(&longest, names, sampled, rows);
}

// Returns the kernels' rows, with the shapes of the least of them given up. Their order stays that of first
// use, in which neighbours have most in common.
static struct tp_tally trim_shapes(struct tp_part *part)
{
    struct tp_tally *table = &part->tables[TP_TABLE_KERNELS];
    struct tp_tally ranking = {.rows = tp_memdup(table->rows, table->count * sizeof(void *)),
                               .count = table->count};
    tp_tally_sort(&ranking);
    struct tp_map rows_of_kernel = {0};
    for (size_t i = 0; i < ranking.count; i++) {
        struct tp_tally_row *row = ranking.rows[i];
        bool among_its_first = false;
        for (uintptr_t place = 0; !among_its_first && place < KEPT_SHAPED_ROWS_PER_KERNEL; place++)
            among_its_first = tp_map_add(&rows_of_kernel, (uintptr_t[]){(uintptr_t)row->key.name, place},
                                         sizeof(uintptr_t[2]));
        if (i >= KEPT_SHAPED_ROWS && !among_its_first)
            row->key.shape = tp_part_overflow_shape(part);
    }
    tp_map_free(&rows_of_kernel, NULL);
    free(ranking.rows);

    struct tp_tally trimmed = {0};
    for (size_t i = 0; i < table->count; i++) {
        struct tp_key key = table->rows[i]->key;
        const struct tp_facts *scalars = key.scalars;
        key.scalars = NULL;
        struct tp_tally_row *row = tp_tally_row(&trimmed, &key, table->rows[i]->phase);
        row->key.scalars =
            row->stats.count ? tp_names_common_facts(part->names, row->key.scalars, scalars) : scalars;
        tp_stats_merge(&row->stats, &table->rows[i]->stats);
    }
    return trimmed;
}

static void measure(struct tp_timeline *timeline, struct tp_names *names, uint64_t origin_ns,
                    struct tp_activity *activity)
{
    tp_timeline_measure(timeline, origin_ns, activity);
    for (struct tp_gap *gap = activity->gaps; gap < activity->gaps + activity->gap_count; gap++) {
        gap->kernel = tp_names_text(names, gap->kernel);
        gap->stack = tp_names_copy_call(names, gap->stack);
    }
}

static int by_index(const void *left, const void *right)
{
    return TP_COMPARE((*(struct tp_device_part *const *)left)->index,
                      (*(struct tp_device_part *const *)right)->index);
}

static void finish_devices(struct tp_part *part, struct tp_names *names, struct tp_process_summary *result)
{
    TP_SORT(part->devices, by_index);
    result->devices = tp_alloc(part->devices.count, sizeof *result->devices);
    for (size_t i = 0; i < part->devices.count; i++) {
        struct tp_device_part *from = part->devices.items[i];
        struct tp_device_summary *device = &result->devices[result->device_count++];
        *device = (struct tp_device_summary){from->index, from->activities[false], from->activities[true]};
        tp_activity_add(&device->all, &device->steady);
        tp_timeline_merge(&from->timelines[false], &from->timelines[true]);
        measure(&from->timelines[false], names, result->totals->first_run_ns, &device->all);
        measure(&from->timelines[true], names, result->totals->first_run_ns, &device->steady);
    }
}

void tp_part_finish(struct tp_part *part, struct tp_names *names, struct tp_process_summary *result)
{
    bool sampled = tp_process_is_sampled(result);
    struct tp_tally kernels = trim_shapes(part);
    pack_rows(&kernels, names, sampled, &result->tables[TP_TABLE_KERNELS]);
    tp_tally_release(&kernels);
    pack_rows(part->folded_ranges.needed ? &part->folded_ranges.table : &part->tables[TP_TABLE_RANGES], names,
              sampled, &result->tables[TP_TABLE_RANGES]);
    pack_spans(part, names, sampled, &result->tables[TP_TABLE_SPANS]);
    pack_rows(&part->tables[TP_TABLE_GRAPHS], names, sampled, &result->tables[TP_TABLE_GRAPHS]);
    pack_rows(&part->tables[TP_TABLE_REPLAYS], names, sampled, &result->tables[TP_TABLE_REPLAYS]);
    finish_devices(part, names, result);
    tp_windows_finish(&part->windows, names, result);
    tp_operator_part_finish(part->operators, names, &result->operators);
    result->untimed = part->untimed;
}
