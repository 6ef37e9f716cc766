#include "converters/summary/ranges.h"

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
    // From an outer range and a text to struct range_rows.
    struct tp_map ranges;
    struct range_rows no_range;
    struct range_rows overflow_range;
    struct tp_buffer scratch;
    struct tp_arena memory;
};

struct tp_range_counter *tp_range_counter_new(struct tp_part *part)
{
    struct tp_range_counter *counter = tp_alloc(1, sizeof *counter);
    counter->part = part;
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

static struct range_rows *rows_of_range(struct tp_range_counter *counter, struct tp_range *range)
{
    if (!range)
        return &counter->no_range;
    if (range->slot)
        return range->slot;
    struct tp_part *part = counter->part;
    const struct range_rows *parent = rows_of_range(counter, range->parent);
    part->too_many_ranges |= counter->ranges.entries.count >= MAX_RANGES / 2;
    const struct tp_call *outer = part->too_many_ranges ? parent->folded : parent->exact;
    counter->scratch.size = 0;
    tp_buffer_add(&counter->scratch, (const void *)&outer, sizeof(void *));
    write_range(&counter->scratch, range->facts, part->too_many_ranges);
    range->slot = tp_map_get(&counter->ranges, counter->scratch.data, counter->scratch.size);
    if (range->slot)
        return range->slot;
    if (counter->ranges.entries.count >= MAX_RANGES)
        return range->slot = &counter->overflow_range;
    struct range_rows *rows = range->slot = tp_arena_alloc(&counter->memory, sizeof *rows);
    tp_map_put(&counter->ranges, counter->scratch.data, counter->scratch.size)->value = rows;
    rows->folded = range_call(counter, parent->folded, range->facts, true);
    if (!part->too_many_ranges)
        rows->exact = range_call(counter, parent->exact, range->facts, false);
    return rows;
}

void tp_range_counter_add(struct tp_range_counter *counter, const struct tp_execution *execution,
                          Tpagent__Phase phase)
{
    // A replay's own range says what the program was doing; that of the capture is long over.
    bool replayed_in_range = execution->node && execution->launch && execution->launch->range;
    struct range_rows *rows =
        rows_of_range(counter, replayed_in_range ? execution->launch->range : execution->range);
    struct tp_part *part = counter->part;
    tp_stats_add(&rows->runs[phase], execution->duration_ns, execution->weight);
    if (rows->folded_rows[phase])
        return;
    rows->folded_rows[phase] =
        tp_part_row(part, &part->folded_ranges, (struct tp_key){.stack = rows->folded}, phase);
    if (!part->too_many_ranges)
        rows->exact_rows[phase] =
            tp_part_row(part, &part->tables[TP_TABLE_RANGES], (struct tp_key){.stack = rows->exact}, phase);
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
    tp_buffer_free(&counter->scratch);
    tp_arena_free(&counter->memory);
    free(counter);
}
