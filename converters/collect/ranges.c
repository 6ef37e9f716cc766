#include "converters/collect/ranges.h"

#include "converters/util/buffer.h"

#include <ctype.h>

enum {
    MAX_RANGES = 4 * TP_MAX_SMALL_TABLE_ROWS,
};

struct range_rows {
    const struct tp_call *exact;
    const struct tp_call *folded;
    struct tp_tally_row *exact_rows[TP_PHASES];
    struct tp_tally_row *folded_rows[TP_PHASES];
    // Added to both rows when the segment ends.
    struct tp_stats runs[TP_PHASES];
};

struct tp_range_counter {
    struct tp_part *part;
    struct tp_tally *exact;
    struct tp_folded_ranges *folded;
    // By the ids of the segment's ranges.
    TP_ARRAY(struct range_rows *) known;
    // From an outer range and a text to struct range_rows.
    struct tp_map ranges;
    struct range_rows no_range;
    struct range_rows overflow_range;
    struct tp_buffer scratch;
    struct tp_arena memory;
};

struct tp_range_counter *tp_range_counter_new(struct tp_part *part, enum tp_table table)
{
    struct tp_range_counter *counter = tp_alloc(1, sizeof *counter);
    counter->part = part;
    counter->exact = &part->tables[table];
    counter->folded = table == TP_TABLE_SPANS ? &part->folded_spans : &part->folded_ranges;
    counter->overflow_range.folded = tp_part_overflow_call(part);
    return counter;
}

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

static const struct tp_call *range_call(struct tp_range_counter *counter, const struct tp_call *parent,
                                        const Tpagent__Range *range, bool folded)
{
    counter->scratch.size = 0;
    write_range(&counter->scratch, range, folded);
    const char *text = tp_names_text(counter->part->names, tp_buffer_string(&counter->scratch));
    return tp_names_call(counter->part->names, (struct tp_call){.caller = parent, .function = text});
}

static struct range_rows *rows_within(struct tp_range_counter *counter, const struct range_rows *parent,
                                      const Tpagent__Range *range)
{
    bool folded = counter->folded->needed |= counter->ranges.entries.count >= MAX_RANGES / 2;
    const struct tp_call *outer = folded ? parent->folded : parent->exact;
    counter->scratch.size = 0;
    tp_buffer_add(&counter->scratch, (const void *)&outer, sizeof(void *));
    write_range(&counter->scratch, range, folded);
    struct range_rows *rows = tp_map_get(&counter->ranges, counter->scratch.data, counter->scratch.size);
    if (rows)
        return rows;
    if (counter->ranges.entries.count >= MAX_RANGES)
        return &counter->overflow_range;
    rows = tp_arena_alloc(&counter->memory, sizeof *rows);
    tp_map_put(&counter->ranges, counter->scratch.data, counter->scratch.size)->value = rows;
    rows->folded = range_call(counter, parent->folded, range, true);
    if (!folded)
        rows->exact = range_call(counter, parent->exact, range, false);
    return rows;
}

static struct range_rows *rows_of_range(struct tp_range_counter *counter, const struct tp_range *range)
{
    if (!range)
        return &counter->no_range;
    uint32_t id = range->facts->id;
    while (counter->known.count <= id)
        TP_PUSH(counter->known, NULL);
    if (!counter->known.items[id]) {
        struct range_rows *rows = rows_within(counter, rows_of_range(counter, range->parent), range->facts);
        counter->known.items[id] = rows;
    }
    return counter->known.items[id];
}

void tp_range_counter_add(struct tp_range_counter *counter, const struct tp_range *range,
                          uint64_t duration_ns, double weight, Tpagent__Phase phase)
{
    struct range_rows *rows = rows_of_range(counter, range);
    tp_stats_add(&rows->runs[phase], duration_ns, weight);
    if (rows->folded_rows[phase])
        return;
    rows->folded_rows[phase] =
        tp_part_row(counter->part, &counter->folded->table, (struct tp_key){.stack = rows->folded}, phase);
    if (!counter->folded->needed)
        rows->exact_rows[phase] =
            tp_part_row(counter->part, counter->exact, (struct tp_key){.stack = rows->exact}, phase);
}

static void settle_range(void *range)
{
    struct range_rows *rows = range;
    for (size_t phase = 0; rows && phase < TP_PHASES; phase++) {
        if (rows->folded_rows[phase])
            tp_stats_merge(&rows->folded_rows[phase]->stats, &rows->runs[phase]);
        if (rows->exact_rows[phase])
            tp_stats_merge(&rows->exact_rows[phase]->stats, &rows->runs[phase]);
        tp_stats_release(&rows->runs[phase]);
    }
}

void tp_range_counter_finish(struct tp_range_counter *counter)
{
    tp_map_free(&counter->ranges, settle_range);
    settle_range(&counter->no_range);
    settle_range(&counter->overflow_range);
    free((void *)counter->known.items);
    tp_buffer_free(&counter->scratch);
    tp_arena_free(&counter->memory);
    free(counter);
}
