#include "converters/profile/query.h"

// The others are sums over the whole run.
static bool is_of_steps(enum tp_breakdown breakdown)
{
    return breakdown == TP_OPERATOR_ROWS || breakdown == TP_REGION_ROWS || breakdown == TP_HOST_CALL_ROWS;
}

static double sampled_steps(const struct tp_process_summary *process, const char *kind)
{
    TP_EACH_OF(sampled, &process->operators, kinds)
        if (kind && strcmp(sampled->name, kind) == 0)
            return sampled->steps;
    return kind ? 0 : process->operators.steps;
}

// Those of a ledger are for one GPU, so query/step_profile.c counts these.
double tp_steps_in_rows(const struct tp_process_summary *process, enum tp_breakdown breakdown,
                        const char *kind)
{
    if (breakdown == TP_OPERATOR_ROWS || breakdown == TP_REGION_ROWS)
        return sampled_steps(process, kind);
    if (breakdown == TP_HOST_CALL_ROWS && !kind)
        return (double)process->steps.call_steps;
    // Windows hold parts of steps too.
    bool has_runs = breakdown <= TP_REPLAY_ROWS && !tp_is_windowed(process->header);
    double steps = 0;
    TP_EACH_OF(own, &process->steps, kinds)
        if (kind ? strcmp(own->name, kind) == 0 : !own->beside)
            steps += (double)(breakdown == TP_HOST_CALL_ROWS ? own->call_steps
                              : has_runs                     ? own->run_steps
                                                             : 0);
    return steps;
}

// row is scratch memory.
static void add_row(struct tp_table *table, const struct tp_packed_table *packed,
                    const struct tp_packed_row *stored, uint64_t dimensions, struct tp_row *row)
{
    tp_unpack_row(packed, stored, row);
    struct tp_key key = tp_key_by(&row->key, dimensions);
    tp_table_add(table, &key, row);
}

void tp_add_kind_rows(struct tp_table *table, const struct tp_process_summary *process,
                      enum tp_breakdown breakdown, uint64_t dimensions, const char *kind)
{
    const struct tp_packed_table *packed = &process->tables[breakdown];
    struct tp_row row = {0};
    TP_EACH(stored, packed->rows)
        if (stored->key->stage == TP_STAGE_STEADY && tp_is_of_kind(stored->key, kind))
            add_row(table, packed, stored, dimensions & ~TP_BY_KIND, &row);
    tp_stats_release(&row.stats);
    table->steps += tp_steps_in_rows(process, breakdown, kind);
}

void tp_add_rows(struct tp_table *table, const struct tp_process_summary *process,
                 enum tp_breakdown breakdown, uint64_t dimensions, unsigned stages)
{
    if (is_of_steps(breakdown)) {
        tp_add_kind_rows(table, process, breakdown, dimensions, NULL);
        return;
    }
    const struct tp_packed_table *packed = &process->tables[breakdown];
    struct tp_row row = {0};
    TP_EACH(stored, packed->rows)
        if (stages >> stored->key->stage & 1)
            add_row(table, packed, stored, dimensions, &row);
    tp_stats_release(&row.stats);
}

struct tp_table tp_query_kind(const struct tp_summary *summary, enum tp_breakdown breakdown,
                              uint64_t dimensions, const char *kind)
{
    struct tp_table table = {0};
    TP_EACH(process, summary->processes)
        tp_add_kind_rows(&table, *process, breakdown, dimensions, kind);
    tp_table_sort_observed(&table);
    return table;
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
