#include "converters/profile/query.h"

// The steady steps of a process that recorded in windows are not all known, and those of a ledger are for one
// GPU, so query/step_profile.c counts these.
static double covered_steps(const struct tp_process_summary *process, enum tp_breakdown breakdown)
{
    if (breakdown == TP_OPERATOR_ROWS || breakdown == TP_REGION_ROWS)
        return process->operators.steps;
    return breakdown == TP_HOST_CALL_ROWS ? (double)process->steps.call_steps : 0;
}

void tp_add_rows(struct tp_table *table, const struct tp_process_summary *process,
                 enum tp_breakdown breakdown, uint64_t dimensions, unsigned stages)
{
    const struct tp_packed_table *packed = &process->tables[breakdown];
    struct tp_row row = {0};
    TP_EACH(stored, packed->rows) {
        if (!(stages >> stored->key->stage & 1))
            continue;
        tp_unpack_row(packed, stored, &row);
        struct tp_key key = tp_key_by(&row.key, dimensions);
        tp_table_add(table, &key, &row);
    }
    tp_stats_release(&row.stats);
    table->steps += covered_steps(process, breakdown);
}

struct tp_table tp_query(const struct tp_summary *summary, enum tp_breakdown breakdown, uint64_t dimensions,
                         unsigned stages)
{
    struct tp_table table = {0};
    TP_EACH(process, summary->processes)
        tp_add_rows(&table, *process, breakdown, dimensions, stages);
    tp_table_sort_observed(&table);
    return table;
}

struct tp_measures tp_kernel_total(const struct tp_summary *summary, unsigned stages)
{
    TP_SCOPED(tp_table) table = tp_query(summary, TP_KERNEL_ROWS, 0, stages);
    return tp_table_total(&table);
}
