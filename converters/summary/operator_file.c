#include "converters/summary/operator_file.h"

#include "proto/format_limits.h"

#include <math.h>

// The parts of a key that are names, each with its kind of entry.
// clang-format off
#define NAMED_COLUMNS(COLUMN) \
    COLUMN(module, call, calls) COLUMN(scope, text, texts) COLUMN(outer, text, texts) \
    COLUMN(name, text, texts) COLUMN(inputs, facts, facts) COLUMN(lines, facts, facts) \
    COLUMN(stack, call, calls) COLUMN(kernel, text, texts)
// clang-format on
#define FIGURES(FIGURE)                                                                                      \
    FIGURE(calls) FIGURE(runs) FIGURE(total_ns) FIGURE(flops) FIGURE(masked_flops) FIGURE(bytes)

// Far beyond any real figure, and within what converts to an integer.
#define LARGEST_COUNT 0x1p63
#define LARGEST_WORK 1e30

static Tpagent__OperatorRows *encode_table(struct tp_summary_writer *writer,
                                           const struct tp_operator_table *table)
{
    const struct tp_operator_row *rows = table->rows.items;
    size_t count = table->rows.count;
    if (!count)
        return NULL;
    Tpagent__OperatorRows *to = tp_new_message(writer, &tpagent__operator_rows__descriptor);
#define ALLOCATE(field, ...) to->field = tp_new_array(writer, to->n_##field = count, sizeof *to->field);
#define NUMBER(field, kind, entries) to->field[i] = (int32_t)tp_##kind##_id(writer, rows[i].key.field);
#define SUBTRACT(field, ...) to->n_##field = tp_take_differences(to->field, count);
    NAMED_COLUMNS(ALLOCATE)
    FIGURES(ALLOCATE)
    ALLOCATE(phase)
    for (size_t i = 0; i < count; i++) {
        NAMED_COLUMNS(NUMBER)
        to->phase[i] = (int32_t)rows[i].key.phase;
        to->calls[i] = (uint64_t)fmin(rows[i].figures.calls, LARGEST_COUNT);
        to->runs[i] = (uint64_t)fmin(rows[i].figures.runs, LARGEST_COUNT);
        to->total_ns[i] = (uint64_t)fmin(rows[i].figures.total_ns, LARGEST_COUNT);
        to->flops[i] = fmin(rows[i].figures.flops, LARGEST_WORK);
        to->masked_flops[i] = fmin(rows[i].figures.masked_flops, LARGEST_WORK);
        to->bytes[i] = fmin(rows[i].figures.bytes, LARGEST_WORK);
    }
    NAMED_COLUMNS(SUBTRACT)
    SUBTRACT(phase)
    return to;
}

Tpagent__Operators *tp_operators_encode(struct tp_summary_writer *writer,
                                        const struct tp_operators *operators)
{
    if (!operators->kernels.rows.count)
        return NULL;
    Tpagent__Operators *to = tp_new_message(writer, &tpagent__operators__descriptor);
    to->kernels = encode_table(writer, &operators->kernels);
    to->regions = encode_table(writer, &operators->regions);
    to->steps = operators->steps;
    to->warm_up = operators->warm_up;
    to->step_numbers = (uint32_t *)operators->step_numbers;
    to->n_step_numbers = operators->listed_steps;
    return to;
}

static bool is_amount(double value)
{
    return value >= 0 && value <= LARGEST_WORK;
}

static void decode_table(struct tp_summary_reader *reader, const Tpagent__OperatorRows *from,
                         struct tp_operator_table *table)
{
    if (!from)
        return;
#define OPEN(field, ...) struct tp_read_column field = {from->field, from->n_##field, 0};
#define CHECK(field) reader->malformed |= from->n_##field != from->n_runs;
#define LOOK_UP(field, kind, entries)                                                                        \
    row->key.field = tp_look_up(reader, &reader->entries, tp_next_value(reader, &(field), i));
#define COPY(field) row->figures.field = (double)from->field[i];
    NAMED_COLUMNS(OPEN)
    OPEN(phase)
    FIGURES(CHECK)
    reader->malformed |= from->n_runs > TP_MAX_ROWS;
    for (size_t i = 0; i < from->n_runs && !reader->malformed; i++) {
        struct tp_operator_row *row = TP_APPEND(table->rows);
        NAMED_COLUMNS(LOOK_UP)
        FIGURES(COPY)
        row->key.lines = tp_current_lines(reader, row->key.lines);
        row->key.phase = tp_next_value(reader, &phase, i);
        reader->malformed |= row->key.phase >= TP_MODEL_PHASES || !is_amount(row->figures.flops) ||
                             !is_amount(row->figures.masked_flops) || !is_amount(row->figures.bytes);
    }
}

void tp_operators_decode(struct tp_summary_reader *reader, const Tpagent__Operators *from,
                         struct tp_operators *operators)
{
    if (!from)
        return;
    decode_table(reader, from->kernels, &operators->kernels);
    decode_table(reader, from->regions, &operators->regions);
    operators->steps = from->steps;
    operators->warm_up = from->warm_up;
    for (; operators->listed_steps < TP_MIN(from->n_step_numbers, (size_t)TP_LISTED_STEPS);
         operators->listed_steps++)
        operators->step_numbers[operators->listed_steps] = from->step_numbers[operators->listed_steps];
    reader->malformed |= !is_amount(from->steps) || (from->steps > 0 && from->steps < 1);
    for (size_t i = 0; i < operators->kernels.rows.count; i++)
        reader->malformed |= !operators->kernels.rows.items[i].key.kernel;
}
