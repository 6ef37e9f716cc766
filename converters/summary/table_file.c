#include "converters/summary/table_file.h"

#include "proto/format_limits.h"

// Far beyond any real figure.
#define LARGEST_MEASURE 0x1p128
// Whole numbers below this are stored as integers.
#define LARGEST_INTEGER 0x1p62
#define MEASURE(member) [offsetof(struct tp_measures, member) / sizeof(double)] = #member
#define ENTRY_COLUMN "entry"

// Summaries store these names, so they never change.
static const char *const breakdown_names[TP_BREAKDOWNS + 1] = {
    [TP_KERNEL_ROWS] = "kernels",       [TP_RANGE_ROWS] = "ranges",    [TP_GRAPH_ROWS] = "graphs",
    [TP_REPLAY_ROWS] = "replays",       [TP_SPAN_ROWS] = "spans",      [TP_OPERATOR_ROWS] = "operators",
    [TP_REGION_ROWS] = "regions",       [TP_STEP_ROWS] = "steps",      [TP_LEDGER_ROWS] = "ledger",
    [TP_SLOW_STEP_ROWS] = "slow_steps", [TP_EXCESS_ROWS] = "excesses", [TP_HOST_CALL_ROWS] = "host_calls",
    [TP_VARIANCE_ROWS] = "variances"};

// The others are derived.
static const char *const measure_names[TP_MEASURES] = {
    MEASURE(count), MEASURE(ns),           MEASURE(steps),     MEASURE(calls),    MEASURE(bytes),
    MEASURE(flops), MEASURE(masked_flops), MEASURE(hidden_ns), MEASURE(variance), MEASURE(covariance)};

static uint32_t name_id(struct tp_summary_writer *writer, const char *name)
{
    return tp_text_id(writer, tp_names_text(writer->names, name));
}

static uint64_t stored_part(struct tp_summary_writer *writer, const struct tp_key *key, size_t dimension)
{
    union tp_key_part part = (union tp_key_parts){*key}.parts[dimension];
    switch (tp_dimensions[dimension].type) {
    case TP_TEXT:
        return tp_text_id(writer, part.text);
    case TP_CALL:
        return tp_call_id(writer, part.call);
    case TP_FACTS:
        return tp_facts_id(writer, part.facts);
    case TP_CHOICE:
        return part.number ? name_id(writer, tp_dimensions[dimension].choices[part.number]) : 0;
    case TP_NUMBER:
        break;
    }
    return part.number;
}

// Takes values from the frame's memory.
static void add_dimension(struct tp_summary_writer *writer, Tpagent__Table *to, const char *name,
                          uint64_t *values)
{
    bool is_used = false;
    for (size_t i = to->rows; i-- > 0;) {
        is_used |= values[i] != 0;
        values[i] -= i ? values[i - 1] : 0;
    }
    if (!is_used)
        return;
    Tpagent__Column *column = to->dimensions[to->n_dimensions++] =
        tp_new_message(writer, &tpagent__column__descriptor);
    column->name = name_id(writer, name);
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
        for (size_t i = 0; i < rows; i++)
            values[i] = stored_part(writer, &table->rows.items[i].key, dimension);
        add_dimension(writer, to, tp_dimensions[dimension].name, values);
    }
    for (size_t i = 0; with_entries && i < rows; i++)
        values[i] = name_id(writer, tp_entry_names[tp_entry_of(table->rows.items[i].key.cause)]);
    add_dimension(writer, to, ENTRY_COLUMN, values);
}

static void add_measure(struct tp_summary_writer *writer, Tpagent__Table *to, const struct tp_table *table,
                        size_t measure)
{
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
    Tpagent__Column *column = to->measures[to->n_measures++] =
        tp_new_message(writer, &tpagent__column__descriptor);
    column->name = name_id(writer, measure_names[measure]);
    column->reals = reals;
    column->n_reals = is_whole ? 0 : to->rows;
    column->values = tp_new_array(writer, to->rows, sizeof *column->values);
    for (; is_whole && column->n_values < to->rows; column->n_values++)
        column->values[column->n_values] = (int64_t)reals[column->n_values];
}

Tpagent__Table *tp_table_encode(struct tp_summary_writer *writer, enum tp_breakdown breakdown,
                                const struct tp_packed_table *packed)
{
    struct tp_table table = tp_unpack_table(packed);
    Tpagent__Table *to = tp_new_message(writer, &tpagent__table__descriptor);
    to->breakdown = name_id(writer, breakdown_names[breakdown]);
    to->rows = (uint32_t)table.rows.count;
    add_dimensions(writer, to, &table,
                   breakdown == TP_LEDGER_ROWS || breakdown == TP_SLOW_STEP_ROWS ||
                       breakdown == TP_EXCESS_ROWS);
    to->measures = tp_new_array(writer, TP_MEASURES, sizeof(void *));
    for (size_t measure = 0; measure < TP_MEASURES; measure++)
        if (measure_names[measure])
            add_measure(writer, to, &table, measure);
    struct tp_buffer durations = {0};
    TP_EACH(row, table.rows)
        tp_stats_pack(&row->stats, &durations);
    // A row without any takes one byte.
    if (durations.size > to->rows)
        to->durations = (ProtobufCBinaryData){durations.size,
                                              tp_arena_copy(&writer->frame, durations.data, durations.size)};
    tp_buffer_release(&durations);
    tp_table_release(&table);
    return to;
}

// names ends with NULL. SIZE_MAX if name is not among them.
static size_t position_of(const char *const *names, const char *name)
{
    for (size_t i = 0; names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return SIZE_MAX;
}

// The columns of a table that this reader knows. Those that it lacks are NULL.
struct columns {
    // The last is the entry.
    const Tpagent__Column *dimensions[TP_DIMENSIONS + 1];
    const Tpagent__Column *measures[TP_MEASURES];
    // Each dimension's value in the row that was read last.
    uint64_t values[TP_DIMENSIONS + 1];
};

static const Tpagent__Column *find_column(struct tp_summary_reader *reader, Tpagent__Column **columns,
                                          size_t count, const char *name)
{
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(tp_required_text(reader, columns[i]->name), name) == 0)
            return columns[i];
    return NULL;
}

static struct columns find_columns(struct tp_summary_reader *reader, const Tpagent__Table *from)
{
    struct columns found = {0};
    for (size_t i = 0; i <= TP_DIMENSIONS; i++) {
        const char *name = i < TP_DIMENSIONS ? tp_dimensions[i].name : ENTRY_COLUMN;
        found.dimensions[i] = find_column(reader, from->dimensions, from->n_dimensions, name);
        reader->malformed |= found.dimensions[i] && found.dimensions[i]->n_values != from->rows;
    }
    for (size_t i = 0; i < TP_MEASURES; i++) {
        const Tpagent__Column *column = found.measures[i] =
            find_column(reader, from->measures, from->n_measures, measure_names[i]);
        reader->malformed |= column && (column->n_reals ? column->n_reals : column->n_values) != from->rows;
    }
    return found;
}

// False if the row has a value that this reader cannot file.
static bool read_key(struct tp_summary_reader *reader, struct columns *columns, size_t row,
                     struct tp_key *key)
{
    union tp_key_parts read = {0};
    bool is_known = true;
    for (size_t i = 0; i <= TP_DIMENSIONS; i++)
        columns->values[i] += columns->dimensions[i] ? (uint64_t)columns->dimensions[i]->values[row] : 0;
    for (size_t i = 0; i < TP_DIMENSIONS; i++) {
        const struct tp_dimension *dimension = &tp_dimensions[i];
        uint64_t value = columns->values[i];
        if (!value || dimension->type == TP_NUMBER) {
            read.parts[i].number = value;
        } else if (dimension->type == TP_CHOICE) {
            size_t choice = position_of(dimension->choices, tp_required_text(reader, (uint32_t)value));
            read.parts[i].number = choice == SIZE_MAX ? 0 : choice;
            is_known &= choice != SIZE_MAX || strcmp(dimension->choices[0], "unknown") == 0;
        } else {
            read.parts[i].text = tp_look_up(reader, dimension->type, value);
        }
    }
    *key = read.key;
    if (!columns->values[TP_DIMENSIONS])
        return is_known;
    size_t entry =
        position_of(tp_entry_names, tp_required_text(reader, (uint32_t)columns->values[TP_DIMENSIONS]));
    // A newer cause need not be one of idle time.
    if (entry != SIZE_MAX && key->cause == TP_CAUSE_UNKNOWN)
        key->cause = tp_cause_of((enum tp_entry)entry);
    return is_known && entry != SIZE_MAX;
}

static struct tp_measures read_measures(const struct columns *columns, size_t row,
                                        const struct tp_stats *stats)
{
    union tp_measure_values sum = {tp_observed_measures(stats)};
    for (size_t i = 0; i < TP_MEASURES; i++) {
        const Tpagent__Column *column = columns->measures[i];
        if (column)
            sum.values[i] += column->n_reals ? column->reals[row] : (double)column->values[row];
    }
    return sum.named;
}

void tp_table_decode(struct tp_summary_reader *reader, const Tpagent__Table *from)
{
    size_t breakdown = position_of(breakdown_names, tp_required_text(reader, from->breakdown));
    if (breakdown == SIZE_MAX)
        return;
    struct columns columns = find_columns(reader, from);
    // Without a column, nothing in the file would bound the time that its rows take.
    reader->malformed |=
        from->rows > (from->n_dimensions && from->dimensions[0]->n_values == from->rows ? TP_MAX_ROWS : 1);
    const uint8_t *next = from->durations.data, *end = next ? next + from->durations.len : NULL;
    struct tp_row row = {0};
    for (size_t i = 0; i < from->rows && !reader->malformed; i++) {
        reader->malformed |= from->durations.len && !tp_stats_unpack(&row.stats, &next, end);
        row.sum = read_measures(&columns, i, &row.stats);
        if (read_key(reader, &columns, i, &row.key))
            tp_table_add(&reader->tables[breakdown], &row.key, &row);
    }
    reader->malformed |= next != end;
    tp_stats_release(&row.stats);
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
