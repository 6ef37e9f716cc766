#include "converters/collect/ranges.h"

enum {
    MAX_ROWS = 1024,
    // With the outer ranges, which need have no row.
    MAX_RANGES = 2 * MAX_ROWS,
    // A summary keeps the wall times of this many ranges, the longest.
    KEPT_SPANS = 256,
};

static void write_range(struct tp_buffer *out, const Tpagent__Range *range, bool folded)
{
    if (range->domain[0]) {
        tp_buffer_text(out, range->domain);
        tp_buffer_text(out, ": ");
    }
    for (const char *text = range->text; *text; text++) {
        if (!folded || !isdigit((unsigned char)*text))
            tp_buffer_char(out, *text);
        else if (!isdigit((unsigned char)text[1]))
            tp_buffer_char(out, '#');
    }
}

static const struct tp_call *range_call(struct tp_range_rows *rows, struct tp_names *names,
                                        const struct tp_call *parent, const Tpagent__Range *range,
                                        bool folded)
{
    rows->scratch.size = 0;
    write_range(&rows->scratch, range, folded);
    const char *text = tp_names_text(names, tp_buffer_string(&rows->scratch));
    return tp_names_call(names, (struct tp_call){.caller = parent, .function = text});
}

static struct tp_known_range *range_within(struct tp_range_rows *rows, struct tp_names *names,
                                           const struct tp_known_range *parent, const Tpagent__Range *range)
{
    rows->scratch.size = 0;
    tp_buffer_add(&rows->scratch, (const void *)&parent->call, sizeof(void *));
    write_range(&rows->scratch, range, rows->is_folded);
    struct tp_known_range *known = tp_map_get(&rows->known, rows->scratch.data, rows->scratch.size);
    if (known)
        return known;
    if (rows->is_folded && rows->known.entries.count >= MAX_RANGES)
        return &rows->overflow;
    known = tp_map_value(&rows->known, rows->scratch.data, rows->scratch.size, sizeof *known);
    known->call = range_call(rows, names, parent->call, range, rows->is_folded);
    known->folded = range_call(rows, names, parent->folded, range, true);
    return known;
}

static struct tp_known_range *find_range(struct tp_range_rows *rows, struct tp_names *names,
                                         const struct tp_range *range)
{
    if (!range)
        return &rows->outside;
    uint32_t id = range->facts->id;
    while (rows->by_id.count <= id)
        TP_PUSH(rows->by_id, NULL);
    if (!rows->by_id.items[id]) {
        struct tp_known_range *known =
            range_within(rows, names, find_range(rows, names, range->parent), range->facts);
        rows->by_id.items[id] = known;
    }
    return rows->by_id.items[id];
}

static void fold(struct tp_range_rows *rows, struct tp_names *names)
{
    TP_EACH(entry, rows->known.entries) {
        const struct tp_known_range *known = entry->value;
        for (size_t part = 0; part < TP_LOOP_PARTS; part++)
            if (known->rows[part])
                rows->table.rows.items[known->rows[part] - 1].key.stack = known->folded;
    }
    struct tp_table folded = tp_table_by(&rows->table, TP_BY_ALL);
    tp_table_release(&rows->table);
    tp_map_release(&rows->known);
    rows->table = folded;
    rows->is_folded = true;
    rows->outside = (struct tp_known_range){0};
    rows->overflow.call = tp_overflow_call(names);
    rows->by_id.count = 0;
}

static bool must_fold(const struct tp_range_rows *rows)
{
    return !rows->is_folded && (rows->table.rows.count > MAX_ROWS || rows->known.entries.count > MAX_RANGES);
}

struct tp_row *tp_range_row(struct tp_range_rows *rows, struct tp_names *names, const struct tp_range *range,
                            const struct tp_loop_part *part)
{
    if (must_fold(rows))
        fold(rows, names);
    struct tp_known_range *known = find_range(rows, names, range);
    if (!known->rows[part->index]) {
        struct tp_key key = tp_part_key(names, part);
        key.stack = known->call;
        known->is_named |=
            !rows->is_folded || rows->table.rows.count < MAX_ROWS || tp_table_find(&rows->table, &key);
        key.stack = known->is_named ? key.stack : rows->overflow.call;
        known->rows[part->index] = (uint32_t)tp_table_position(&rows->table, &key) + 1;
    }
    return &rows->table.rows.items[known->rows[part->index] - 1];
}

static struct tp_table take_table(struct tp_range_rows *rows)
{
    tp_map_release(&rows->known);
    free((void *)rows->by_id.items);
    tp_buffer_release(&rows->scratch);
    return rows->table;
}

void tp_finish_ranges(struct tp_range_rows *ranges, struct tp_range_rows *spans, struct tp_names *names,
                      struct tp_table tables[TP_BREAKDOWNS])
{
    if (must_fold(ranges))
        fold(ranges, names);
    // Spans are shown beside the ranges that have their names.
    if (must_fold(spans) || (ranges->is_folded && !spans->is_folded))
        fold(spans, names);
    tables[TP_RANGE_ROWS] = take_table(ranges);
    tables[TP_SPAN_ROWS] = take_table(spans);
    tp_table_sort_observed(&tables[TP_SPAN_ROWS]);
    tp_table_truncate(&tables[TP_SPAN_ROWS], KEPT_SPANS);
}
