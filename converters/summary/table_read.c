// Reads Names and Table, as proto/summary.proto describes them. A later release may have more dimensions,
// choices and measures: those are left out, and rows that are then alike add up.
#include "converters/summary/reader.h"

#include "proto/format_limits.h"

enum {
    NUMBERS_PER_CALL = 5,
};

const void *tp_look_up(struct tp_summary_reader *reader, enum tp_dimension_type type, uint64_t id)
{
    reader->malformed |= id > reader->entries[type].count;
    return id && id <= reader->entries[type].count ? reader->entries[type].items[id - 1] : NULL;
}

static const char *text_within(struct tp_summary_reader *reader, enum tp_dimension_type list, uint32_t id)
{
    reader->malformed |= !id && reader->version == 1;
    id = id ? id : reader->highest_texts[list] + 1;
    reader->highest_texts[list] = TP_MAX(reader->highest_texts[list], id);
    const char *text = tp_look_up(reader, TP_TEXT, id);
    return text ? text : "";
}

static const struct tp_call *read_call(struct tp_summary_reader *reader, const Tpagent__Names *from,
                                       size_t index)
{
    const uint32_t *ids = &from->calls[index * NUMBERS_PER_CALL];
    uint64_t caller = reader->version == 1 || !ids[0] ? ids[0] : reader->entries[TP_CALL].count + 1 - ids[0];
    struct tp_call call = {.caller = tp_look_up(reader, TP_CALL, caller), .line = ids[4]};
    call.function = text_within(reader, TP_CALL, ids[1]);
    call.file = text_within(reader, TP_CALL, ids[2]);
    call.source = text_within(reader, TP_CALL, ids[3]);
    // Version 1 may have lines with their literals, and then has no digests.
    if (reader->version == 1)
        tp_set_source(reader->contents.names, &call, call.source);
    if (index < from->source_digests.len)
        call.source_digest = from->source_digests.data[index];
    return tp_names_call(reader->contents.names, call);
}

void tp_read_names(struct tp_summary_reader *reader, const Tpagent__Names *from)
{
    struct tp_names *names = reader->contents.names;
    TP_EACH_OF(text, from, texts)
        TP_PUSH(reader->entries[TP_TEXT], tp_names_text(names, tp_renew_text(text)));
    const char *texts = (const char *)from->joined_texts.data;
    reader->malformed |= from->joined_texts.len && texts[from->joined_texts.len - 1];
    for (size_t at = 0; at < from->joined_texts.len && !reader->malformed; at += strlen(texts + at) + 1)
        TP_PUSH(reader->entries[TP_TEXT], tp_names_text(names, texts + at));
    for (size_t i = 0; i < from->n_calls / NUMBERS_PER_CALL && !reader->malformed; i++) {
        const struct tp_call *call = read_call(reader, from, i);
        reader->malformed |= call->depth > TP_MAX_STACK_DEPTH;
        TP_PUSH(reader->entries[TP_CALL], call);
    }
    TP_FREED TP_ARRAY(struct tp_fact) facts = {0};
    for (size_t i = 0; i < from->n_facts && !reader->malformed;) {
        size_t count = from->facts[i++];
        reader->malformed |= count > (from->n_facts - i) / 2;
        for (facts.count = 0; facts.count < count && !reader->malformed; i += 2) {
            const char *name = text_within(reader, TP_FACTS, from->facts[i]);
            struct tp_fact fact = {name, text_within(reader, TP_FACTS, from->facts[i + 1])};
            TP_PUSH(facts, reader->version == 1 ? tp_renew_fact(names, fact) : fact);
        }
        TP_PUSH(reader->entries[TP_FACTS], tp_names_facts(names, facts.items, facts.count));
    }
}

void tp_add_read_row(struct tp_summary_reader *reader, enum tp_breakdown breakdown, const struct tp_row *row)
{
    const struct tp_row *all = tp_table_add(&reader->tables[breakdown], &row->key, row);
    union tp_measure_values sum = {all->sum};
    sum.named.covariance = 0;
    for (size_t i = 0; i < TP_STORED_MEASURES; i++)
        reader->malformed |= !(sum.values[i] >= 0 && sum.values[i] <= TP_LARGEST_MEASURE);
    bool has_runs = breakdown <= TP_SPAN_ROWS;
    bool has_kernel = breakdown == TP_OPERATOR_ROWS ||
                      (has_runs && breakdown != TP_RANGE_ROWS && breakdown != TP_SPAN_ROWS);
    reader->malformed |=
        all->stats.count > TP_MAX_RUNS || (has_runs && !all->stats.count) || (has_kernel && !all->key.kernel);
}

// A dimension's column as it is read. One that the table lacks is all 0.
struct cursor {
    const int64_t *differences;
    uint64_t value;
};

static struct cursor column_of(const Tpagent__Table *from, uint32_t tag)
{
    TP_EACH_OF(dimension, from, dimensions)
        if (dimension->tag == tag)
            return (struct cursor){dimension->values, 0};
    return (struct cursor){0};
}

static uint64_t next_value(struct cursor *column)
{
    return column->value += column->differences ? (uint64_t)*column->differences++ : 0;
}

// False for a row that this release cannot file.
static bool next_key(struct tp_summary_reader *reader, struct cursor columns[TP_DIMENSIONS], uint64_t entry,
                     struct tp_key *key)
{
    union tp_key_parts read = {0};
    bool is_known = entry <= TP_ENTRIES;
    for (size_t i = 0; i < TP_DIMENSIONS; i++) {
        const struct tp_dimension *dimension = &tp_dimensions[i];
        uint64_t value = next_value(&columns[i]);
        if (dimension->type <= TP_FACTS)
            read.parts[i].text = tp_look_up(reader, dimension->type, value);
        else if (dimension->type == TP_NUMBER || value < dimension->choices)
            read.parts[i].number = value;
        else
            is_known &= dimension->has_unknown;
    }
    *key = read.key;
    // A later release's cause need not be one of idle time.
    if (entry && is_known && key->cause == TP_CAUSE_UNKNOWN)
        key->cause = tp_cause_of((enum tp_entry)(entry - 1));
    return is_known;
}

static struct tp_measures measures_at(const Tpagent__Table *from, size_t row, const struct tp_stats *stats)
{
    union tp_measure_values sum = {tp_observed_measures(stats)};
    TP_EACH_OF(column, from, measures)
        if (column->tag < TP_STORED_MEASURES)
            sum.values[column->tag] += column->n_reals ? column->reals[row] : (double)column->values[row];
    return sum.named;
}

static bool has_whole_columns(const Tpagent__Table *from)
{
    // Rows differ in some dimension, unless there is only one.
    bool is_whole = from->rows <= (from->n_dimensions ? TP_MAX_ROWS : 1);
    for (size_t i = 0; i < from->n_dimensions; i++)
        is_whole &= from->dimensions[i]->n_values == from->rows;
    TP_EACH_OF(measure, from, measures)
        is_whole &= (measure->n_reals ? measure->n_reals : measure->n_values) == from->rows;
    return is_whole;
}

void tp_read_table(struct tp_summary_reader *reader, const Tpagent__Table *from)
{
    reader->malformed |= !has_whole_columns(from);
    struct cursor columns[TP_DIMENSIONS], entries = column_of(from, TP_ENTRY_TAG);
    for (size_t i = 0; i < TP_DIMENSIONS; i++)
        columns[i] = column_of(from, tp_dimensions[i].tag);
    const uint8_t *next = from->durations.data, *end = next ? next + from->durations.len : NULL;
    struct tp_row row = {0};
    for (size_t i = 0; i < from->rows && !reader->malformed; i++) {
        reader->malformed |= from->durations.len && !tp_stats_unpack(&row.stats, &next, end);
        row.sum = measures_at(from, i, &row.stats);
        if (next_key(reader, columns, next_value(&entries), &row.key))
            tp_add_read_row(reader, (enum tp_breakdown)from->breakdown, &row);
    }
    reader->malformed |= next != end;
    tp_stats_release(&row.stats);
}
