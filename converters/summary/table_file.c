#include "converters/summary/table_file.h"

#include "proto/format_limits.h"

// Far beyond any real figure.
#define LARGEST_MEASURE 0x1p128
// Whole numbers below this are stored as integers.
#define LARGEST_INTEGER 0x1p62
#define MEASURE(member) (offsetof(struct tp_measures, member) / sizeof(double))

enum {
    ENTRY_TAG = 1,
};

// A measure's tag is its position here, so new ones go last. The others are derived.
static const size_t stored_measures[] = {
    MEASURE(count), MEASURE(ns),           MEASURE(steps),     MEASURE(calls),    MEASURE(bytes),
    MEASURE(flops), MEASURE(masked_flops), MEASURE(hidden_ns), MEASURE(variance), MEASURE(covariance)};

// Takes values from the frame's memory.
static void add_dimension(struct tp_summary_writer *writer, Tpagent__Table *to, uint32_t tag,
                          uint64_t *values)
{
    bool is_used = false;
    for (size_t i = to->rows; i-- > 0;) {
        is_used |= values[i] != 0;
        values[i] -= i ? values[i - 1] : 0;
    }
    if (!is_used)
        return;
    Tpagent__Column *column = to->dimensions[to->n_dimensions++] = TP_NEW_MESSAGE(writer, column);
    column->tag = tag;
    column->values = (int64_t *)values;
    column->n_values = to->rows;
}

static void add_dimensions(struct tp_summary_writer *writer, Tpagent__Table *to, const struct tp_table *table,
                           bool with_entries)
{
    size_t rows = table->rows.count;
    to->dimensions = tp_new_array(writer, TP_DIMENSIONS + 1, sizeof(void *));
    uint64_t *values = tp_new_array(writer, (TP_DIMENSIONS + 1) * rows, sizeof *values);
    for (size_t dimension = 0; dimension < TP_DIMENSIONS; dimension++, values += rows) {
        enum tp_dimension_type type = tp_dimensions[dimension].type;
        for (size_t i = 0; i < rows; i++) {
            union tp_key_part part;
            memcpy(&part, (const char *)&table->rows.items[i].key + dimension * sizeof part, sizeof part);
            values[i] = type <= TP_FACTS ? tp_name_id(writer, type, part.text) : part.number;
        }
        add_dimension(writer, to, tp_dimensions[dimension].tag, values);
    }
    for (size_t i = 0; with_entries && i < rows; i++)
        values[i] = 1 + tp_entry_of(table->rows.items[i].key.cause);
    add_dimension(writer, to, ENTRY_TAG, values);
}

static void add_measure(struct tp_summary_writer *writer, Tpagent__Table *to, const struct tp_table *table,
                        uint32_t tag)
{
    size_t measure = stored_measures[tag];
    double *reals = tp_new_array(writer, to->rows, sizeof *reals);
    bool is_used = false, is_whole = true;
    for (size_t i = 0; i < to->rows; i++) {
        const struct tp_row *row = &table->rows.items[i];
        union tp_measure_values sum = {row->sum}, observed = {tp_observed_measures(&row->stats)};
        reals[i] = TP_MIN(LARGEST_MEASURE, sum.values[measure]) - observed.values[measure];
        is_used |= reals[i] != 0;
        is_whole &= reals[i] == round(reals[i]) && fabs(reals[i]) < LARGEST_INTEGER;
    }
    if (!is_used)
        return;
    Tpagent__Column *column = to->measures[to->n_measures++] = TP_NEW_MESSAGE(writer, column);
    column->tag = tag;
    column->reals = reals;
    column->n_reals = is_whole ? 0 : to->rows;
    column->values = tp_new_array(writer, to->rows, sizeof *column->values);
    for (; is_whole && column->n_values < to->rows; column->n_values++)
        column->values[column->n_values] = (int64_t)reals[column->n_values];
}

Tpagent__Table *tp_table_encode(struct tp_summary_writer *writer, enum tp_breakdown breakdown,
                                const struct tp_packed_table *packed)
{
    TP_SCOPED(tp_table) table = tp_unpack_table(packed);
    Tpagent__Table *to = TP_NEW_MESSAGE(writer, table);
    to->breakdown = breakdown;
    to->rows = (uint32_t)table.rows.count;
    add_dimensions(writer, to, &table,
                   breakdown == TP_LEDGER_ROWS || breakdown == TP_SLOW_STEP_ROWS ||
                       breakdown == TP_EXCESS_ROWS);
    to->measures = tp_new_array(writer, TP_MEASURES, sizeof(void *));
    for (uint32_t tag = 0; tag < TP_COUNT(stored_measures); tag++)
        add_measure(writer, to, &table, tag);
    TP_SCOPED(tp_buffer) durations = {0};
    TP_EACH(row, table.rows)
        tp_stats_pack(&row->stats, &durations);
    // A row without any takes one byte.
    if (durations.size > to->rows)
        to->durations = (ProtobufCBinaryData){durations.size,
                                              tp_arena_copy(&writer->frame, durations.data, durations.size)};
    return to;
}

// Sets the column's dimension in each row, if it is a known one. Marks the rows that this reader cannot file.
static void read_dimension(struct tp_summary_reader *reader, const Tpagent__Column *column,
                           struct tp_row *rows, bool *is_foreign)
{
    size_t at = 0;
    while (at < TP_DIMENSIONS && tp_dimensions[at].tag != column->tag)
        at++;
    uint64_t value = 0;
    for (size_t i = 0; at < TP_DIMENSIONS && i < column->n_values; i++) {
        const struct tp_dimension *dimension = &tp_dimensions[at];
        union tp_key_part part = {.number = value += (uint64_t)column->values[i]};
        if (dimension->type <= TP_FACTS) {
            part.text = tp_look_up(reader, dimension->type, value);
        } else if (dimension->type == TP_CHOICE && value >= dimension->choices) {
            part.number = 0;
            is_foreign[i] |= !dimension->has_unknown;
        }
        memcpy((char *)&rows[i].key + at * sizeof part, &part, sizeof part);
    }
}

// Call once the causes are read.
static void read_entries(const Tpagent__Column *column, struct tp_row *rows, bool *is_foreign)
{
    uint64_t entry = 0;
    for (size_t i = 0; i < column->n_values; i++) {
        entry += (uint64_t)column->values[i];
        is_foreign[i] |= entry > TP_ENTRIES;
        // A later release's cause need not be one of idle time.
        if (entry && !is_foreign[i] && rows[i].key.cause == TP_CAUSE_UNKNOWN)
            rows[i].key.cause = tp_cause_of((enum tp_entry)(entry - 1));
    }
}

static void read_measure(const Tpagent__Column *column, struct tp_row *rows, size_t count)
{
    for (size_t i = 0; column->tag < TP_COUNT(stored_measures) && i < count; i++) {
        union tp_measure_values sum = {rows[i].sum};
        sum.values[stored_measures[column->tag]] +=
            column->n_reals ? column->reals[i] : (double)column->values[i];
        rows[i].sum = sum.named;
    }
}

static bool has_whole_columns(const Tpagent__Table *from)
{
    // Rows differ in some dimension, unless there is only one.
    bool is_whole = from->rows <= (from->n_dimensions ? TP_MAX_ROWS : 1);
    for (size_t i = 0; i < from->n_dimensions; i++)
        is_whole &= from->dimensions[i]->n_values == from->rows;
    for (size_t i = 0; i < from->n_measures; i++)
        is_whole &= (from->measures[i]->n_reals ? from->measures[i]->n_reals : from->measures[i]->n_values) ==
                    from->rows;
    return is_whole;
}

void tp_table_decode(struct tp_summary_reader *reader, const Tpagent__Table *from)
{
    if (from->breakdown >= TP_BREAKDOWNS)
        return;
    struct tp_table *table = &reader->tables[from->breakdown];
    reader->malformed |= table->rows.count || !has_whole_columns(from);
    if (reader->malformed)
        return;
    TP_FREED struct tp_row *rows = tp_alloc(from->rows, sizeof *rows);
    TP_FREED bool *is_foreign = tp_alloc(from->rows, sizeof *is_foreign);
    const uint8_t *next = from->durations.data, *end = next ? next + from->durations.len : NULL;
    for (size_t i = 0; from->durations.len && i < from->rows; i++) {
        reader->malformed |= !tp_stats_unpack(&rows[i].stats, &next, end);
        rows[i].sum = tp_observed_measures(&rows[i].stats);
    }
    reader->malformed |= next != end;
    for (size_t i = 0; i < from->n_dimensions; i++)
        read_dimension(reader, from->dimensions[i], rows, is_foreign);
    for (size_t i = 0; i < from->n_dimensions; i++)
        if (from->dimensions[i]->tag == ENTRY_TAG)
            read_entries(from->dimensions[i], rows, is_foreign);
    for (size_t i = 0; i < from->n_measures; i++)
        read_measure(from->measures[i], rows, from->rows);
    for (size_t i = 0; i < from->rows; i++) {
        if (!is_foreign[i])
            tp_table_add(table, &rows[i].key, &rows[i]);
        tp_stats_release(&rows[i].stats);
    }
}

bool tp_row_is_valid(enum tp_breakdown breakdown, const struct tp_row *row)
{
    union tp_measure_values sum = {row->sum};
    sum.named.covariance = 0;
    for (size_t i = 0; i < TP_MEASURES; i++)
        if (!(sum.values[i] >= 0 && sum.values[i] <= LARGEST_MEASURE))
            return false;
    bool has_runs = breakdown <= TP_SPAN_ROWS;
    bool has_kernel = breakdown == TP_OPERATOR_ROWS ||
                      (has_runs && breakdown != TP_RANGE_ROWS && breakdown != TP_SPAN_ROWS);
    return (!has_runs || row->stats.count) && (!has_kernel || row->key.kernel);
}
