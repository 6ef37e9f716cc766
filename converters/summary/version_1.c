// Version 1, which releases 1666306 and 07db630 wrote, had a message of its own for each way to divide time.
// This turns them into rows, so that no other code knows a summary's age.
#include "converters/summary/reader.h"

#include "common/kernel_names.h"
#include "common/label_list.h"
#include "converters/knowledge/step_kinds.h"
#include "converters/knowledge/triton.h"
#include "converters/knowledge/work.h"
#include "converters/profile/fact_names.h"
#include "converters/profile/ledger.h"
#include "proto/format_limits.h"
#include "proto/varint.h"

char *tp_renew_text(char *text)
{
    if (strstr(text, "[abi:"))
        tp_drop_abi_tags(text);
    return text;
}

struct tp_fact tp_renew_fact(struct tp_names *names, struct tp_fact fact)
{
    // Large raw arguments were in hex.
    if (fact.name[0] == '#' && tp_starts_with(fact.value, "0x")) {
        TP_FREED char *decimal = tp_sprintf("%" PRIu64, (uint64_t)strtoull(fact.value, NULL, 16));
        fact.value = tp_names_text(names, decimal);
    }
    if (tp_starts_with(fact.name, TP_FACT_CONSTEXPR_PREFIX))
        fact.value = tp_names_constant(names, fact.value, false);
    return fact;
}

static const struct tp_facts *renew_lines(struct tp_names *names, const struct tp_facts *stored)
{
    if (!stored)
        return NULL;
    TP_FREED struct tp_fact *lines = tp_memdup(stored->items, stored->count * sizeof *lines);
    for (size_t i = 0; i < stored->count; i++)
        lines[i].value = tp_names_source(names, lines[i].value);
    return tp_names_facts(names, lines, stored->count);
}

struct key_column {
    size_t dimension;
    const int32_t *differences;
    size_t count;
    uint32_t value;
};

#define COLUMN(member, field)                                                                                \
    {                                                                                                        \
        TP_DIMENSION(member), from->field, from->n_##field, 0                                                \
    }

// Call once for each row, in order. Choices had the numbers that they have now.
static struct tp_key next_key(struct tp_summary_reader *reader, struct key_column *columns, size_t count,
                              size_t row)
{
    union tp_key_parts key = {0};
    TP_EACH_IN(column, columns, count) {
        enum tp_dimension_type type = tp_dimensions[column->dimension].type;
        reader->malformed |= column->count && row >= column->count;
        column->value += row < column->count ? (uint32_t)column->differences[row] : 0;
        if (type == TP_CHOICE)
            key.parts[column->dimension].number = column->value;
        else
            key.parts[column->dimension].text = tp_look_up(reader, type, column->value);
    }
    reader->malformed |= key.key.stage >= TP_STAGES || key.key.phase >= TP_MODEL_PHASES;
    return key.key;
}

static void read_runs(struct tp_summary_reader *reader, const Tpagent__Rows *from,
                      enum tp_breakdown breakdown, bool has_estimates)
{
    if (!from || !from->figures.len)
        return;
    struct key_column columns[] = {COLUMN(kernel, name),     COLUMN(build, build), COLUMN(shape, shape),
                                   COLUMN(scalars, scalars), COLUMN(stack, stack), COLUMN(stage, phase)};
    const uint8_t *next = from->figures.data, *end = next + from->figures.len;
    // Rows differ in at least one column, unless there is only one.
    size_t count = TP_MAX(TP_MAX(from->n_name, from->n_stack), TP_MAX(from->n_phase, 1));
    reader->malformed |= count > TP_MAX_ROWS;
    struct tp_row row = {0};
    for (size_t i = 0; i < count && !reader->malformed; i++) {
        row.key = next_key(reader, columns, TP_COUNT(columns), i);
        reader->malformed |= !tp_stats_unpack(&row.stats, &next, end);
        uint64_t runs = row.stats.count, ns = row.stats.total_ns;
        reader->malformed |=
            has_estimates && !(tp_varint_get(&next, end, &runs) && tp_varint_get(&next, end, &ns));
        row.sum = (struct tp_measures){.count = (double)runs, .ns = (double)ns};
        tp_add_read_row(reader, breakdown, &row);
    }
    reader->malformed |= next != end;
    tp_stats_release(&row.stats);
}

static void read_operators(struct tp_summary_reader *reader, const Tpagent__OperatorRows *from,
                           enum tp_breakdown breakdown)
{
    if (!from)
        return;
    struct key_column columns[] = {COLUMN(module, module), COLUMN(scope, scope),   COLUMN(outer, outer),
                                   COLUMN(op, name),       COLUMN(inputs, inputs), COLUMN(lines, lines),
                                   COLUMN(stack, stack),   COLUMN(kernel, kernel), COLUMN(phase, phase)};
    size_t count = from->n_runs;
    reader->malformed |= count > TP_MAX_ROWS || from->n_calls != count || from->n_total_ns != count ||
                         from->n_flops != count || from->n_masked_flops != count || from->n_bytes != count;
    for (size_t i = 0; i < count && !reader->malformed; i++) {
        struct tp_row row = {.key = next_key(reader, columns, TP_COUNT(columns), i),
                             .sum = {.count = (double)from->runs[i],
                                     .ns = (double)from->total_ns[i],
                                     .calls = (double)from->calls[i],
                                     .bytes = from->bytes[i],
                                     .flops = from->flops[i],
                                     .masked_flops = from->masked_flops[i]}};
        row.key.lines = renew_lines(reader->contents.names, row.key.lines);
        tp_add_read_row(reader, breakdown, &row);
    }
}

// A Triton kernel's bytes were the sizes of its tensors, even where indices choose what it touches of them.
static void drop_overstated_bytes(struct tp_table tables[TP_BREAKDOWNS])
{
    TP_SCOPED(tp_map) indexing = {0};
    TP_EACH(row, tables[TP_KERNEL_ROWS].rows)
        for (size_t i = 0; row->key.shape && i < row->key.shape->count; i++)
            if (tp_may_hold_indices(row->key.shape->items[i].value))
                tp_map_put(&indexing, (const void *)&row->key.kernel, sizeof(void *))->value = row;
    TP_EACH(row, tables[TP_OPERATOR_ROWS].rows)
        if (tp_map_get(&indexing, (const void *)&row->key.kernel, sizeof(void *)))
            row->sum.bytes = 0;
}

// key has the device, the kind and the step, if any.
static void read_causes(struct tp_summary_reader *reader, Tpagent__Charge **list, size_t count,
                        enum tp_breakdown breakdown, struct tp_key key)
{
    for (size_t i = 0; i < count; i++) {
        const Tpagent__Charge *from = list[i];
        key.cause = (unsigned)from->cause <= TP_CAUSE_GIL ? (unsigned)from->cause : TP_CAUSE_UNKNOWN;
        key.inferred = from->inferred != 0;
        key.brief = from->brief != 0;
        key.other_is_launch = from->other_is_launch != 0;
        key.detail = tp_look_up(reader, TP_TEXT, from->detail);
        key.stack = tp_look_up(reader, TP_CALL, from->stack);
        key.other = tp_look_up(reader, TP_CALL, from->other);
        struct tp_row row = {key, .sum = {.count = (double)from->events,
                                          .ns = (double)from->ns,
                                          .steps = (double)from->steps,
                                          .bytes = (double)from->bytes}};
        tp_add_read_row(reader, breakdown, &row);
    }
}

static void read_entries(struct tp_summary_reader *reader, const uint64_t *from, size_t count, uint64_t *ns)
{
    reader->malformed |= count <= TP_ENTRY_IDLE;
    for (size_t i = 0; i < count && i <= TP_ENTRY_IDLE; i++)
        ns[i] = from[i];
}

static struct tp_stats read_durations(struct tp_summary_reader *reader, ProtobufCBinaryData packed)
{
    struct tp_stats durations = {0};
    const uint8_t *next = packed.data, *end = next ? next + packed.len : NULL;
    reader->malformed |= packed.len && !(tp_stats_unpack(&durations, &next, end) && next == end);
    return durations;
}

// key has the kind of its usual steps, if it has steps.
static void read_ledger(struct tp_summary_reader *reader, const Tpagent__Ledger *from, struct tp_key key)
{
    struct tp_gpu_ledger ledger = {.accounted = from->accounted, from->runs, .hidden_ns = from->hidden_ns};
    TP_SCOPED(tp_stats) usual = read_durations(reader, from->durations);
    TP_SCOPED(tp_stats) others = read_durations(reader, from->interludes);
    key.device = from->device;
    reader->malformed |= tp_table_find(&reader->tables[TP_STEP_ROWS], &key) != NULL;
    // The other entries are the sums of their causes.
    read_entries(reader, from->ns, from->n_ns, ledger.ns);
    if (reader->malformed)
        return;
    tp_add_gpu_ledger(reader->tables, key, &ledger, &usual);
    struct tp_key beside = {.step_kind = tp_names_text(reader->contents.names, "step with other work"),
                            .beside = true,
                            .device = from->device};
    if (others.count)
        tp_add_gpu_ledger(reader->tables, beside, &(struct tp_gpu_ledger){0}, &others);
    read_causes(reader, from->charges, from->n_charges, TP_LEDGER_ROWS, key);
    TP_EACH_OF(slow, from, slowest) {
        struct tp_step_ledger step = {.number = slow->number, .start_ns = slow->start_ns, .runs = slow->runs};
        read_entries(reader, slow->ns, slow->n_ns, step.ns);
        tp_add_slow_step(reader->tables, key, &step);
        struct tp_key own = key;
        own.step = slow->number;
        read_causes(reader, slow->excesses, slow->n_excesses, TP_EXCESS_ROWS, own);
    }
}

static void read_steps(struct tp_summary_reader *reader, Tpagent__Steps *from, const Tpagent__Header *header)
{
    reader->malformed |= from->n_ledgers > TP_MAX_SUMMARY_DEVICES + 1;
    const char *kind =
        from->source == TPAGENT__STEP_SOURCE__STEP_SOURCE_OPTIMIZER ? TP_KIND_TRAIN : TP_KIND_STEP;
    struct tp_key key = {.step_kind = from->steady ? tp_names_text(reader->contents.names, kind) : NULL};
    for (size_t i = 0; i < from->n_ledgers && !reader->malformed; i++)
        read_ledger(reader, from->ledgers[i], key);
    read_causes(reader, from->calls, from->n_calls, TP_HOST_CALL_ROWS, (struct tp_key){0});
    from->glob = (char *)tp_look_up(reader, TP_TEXT, from->opener);
    // It was not measured, and the header has the shortest.
    from->sample_period_ns = TP_MAX(from->sample_period_ns, header->sample_period_ns);
    from->n_ledgers = from->n_calls = from->opener = from->stack = 0;
}

void tp_read_version_1(struct tp_summary_reader *reader, Tpagent__ProcessSummary *from)
{
    const Tpagent__Rows *runs[] = {[TP_KERNEL_ROWS] = from->kernels,
                                   [TP_RANGE_ROWS] = from->ranges,
                                   [TP_GRAPH_ROWS] = from->graphs,
                                   [TP_REPLAY_ROWS] = from->replays,
                                   [TP_SPAN_ROWS] = from->spans};
    for (size_t i = 0; i < TP_COUNT(runs); i++)
        read_runs(reader, runs[i], (enum tp_breakdown)i, tp_is_windowed(from->header));
    if (from->operators) {
        read_operators(reader, from->operators->kernels, TP_OPERATOR_ROWS);
        read_operators(reader, from->operators->regions, TP_REGION_ROWS);
        drop_overstated_bytes(reader->tables);
        from->operators->kernels = from->operators->regions = NULL;
    }
    if (from->steps)
        read_steps(reader, from->steps, from->header);
    TP_EACH_OF(error, from, errors) {
        struct tp_key key = {.kernel = tp_look_up(reader, TP_TEXT, error->kernel)};
        tp_table_row(&reader->tables[TP_VARIANCE_ROWS], &key)->sum = (struct tp_measures){
            .variance = pow((double)error->error_ns, 2),
            .covariance = error->error_ns && error->covariance == 0 ? NAN : error->covariance};
    }
    TP_EACH_OF(launch, from, last_launches) {
        struct tp_key key = {.kernel = tp_look_up(reader, TP_TEXT, launch->kernel),
                             .stack = tp_look_up(reader, TP_CALL, launch->stack),
                             .start_ns = launch->time_ns};
        tp_table_row(&reader->tables[TP_LAST_LAUNCH_ROWS], &key)->sum.count = launch->finished != 0;
    }
    // Keys were stored as they were typed.
    TP_EACH_OF(label, from->header, labels)
        tp_respell_label_key(label->key);
}
