#include "converters/query/savings.h"

static const struct tp_row *row_of_fix(struct tp_names *names, const struct tp_table *rows,
                                       const struct tp_key *fix)
{
    TP_EACH(row, rows->rows) {
        struct tp_key own = row->key.cause == fix->cause ? tp_by_fix(names, row) : (struct tp_key){0};
        if (row->key.cause == fix->cause && memcmp(&own, fix, sizeof own) == 0)
            return row;
    }
    return NULL;
}

const struct tp_row *tp_saving_row(struct tp_names *names, const struct tp_step_profile *profile,
                                   struct tp_key cause)
{
    struct tp_key fix = tp_by_fix(names, &(struct tp_row){.key = cause});
    return row_of_fix(names, &profile->savings, &fix);
}

static struct tp_key by_fix_of_code(struct tp_names *names, const struct tp_row *row)
{
    bool has_code = row->key.cause == TP_CAUSE_WAIT && row->key.other;
    return tp_by_fix(names, &(struct tp_row){.key = has_code ? tp_code_after_wait(row->key) : row->key});
}

static double saving_by(struct tp_names *names, const struct tp_step_profile *profile,
                        const struct tp_table *costs, tp_grouping *fix_of)
{
    TP_SCOPED(tp_table) parts = tp_table_group(costs, names, fix_of);
    TP_SCOPED(tp_table) wholes = tp_table_group(&profile->costs, names, fix_of);
    double saves_ns = 0, known_ns = 0;
    TP_EACH(part, parts.rows) {
        const struct tp_row *saving = row_of_fix(names, &profile->savings, &part->key);
        double whole_ns = tp_table_row(&wholes, &part->key)->sum.ns;
        saves_ns += saving ? saving->sum.ns * (part->sum.ns < whole_ns ? part->sum.ns / whole_ns : 1) : 0;
        known_ns += saving ? part->sum.ns : 0;
    }
    return 2 * known_ns >= tp_table_total(&parts).ns ? fmin(saves_ns, profile->total_ns) : NAN;
}

// The idle time after a wait goes with the wait, or with the code that follows it.
double tp_saving_of_costs(struct tp_names *names, const struct tp_step_profile *profile,
                          const struct tp_table *costs)
{
    double of_code_ns = saving_by(names, profile, costs, by_fix_of_code);
    bool are_waits = costs->rows.count && costs->rows.items->key.cause == TP_CAUSE_WAIT;
    return are_waits ? fmax(saving_by(names, profile, costs, tp_by_fix), of_code_ns) : of_code_ns;
}

// The first part of the compute gains most, and the gain ends where the host sets the pace.
double tp_saving_of_compute(struct tp_names *names, const struct tp_step_profile *profile, double ns)
{
    const struct tp_row *some = tp_saving_row(names, profile, TP_FIX_OF_SOME_COMPUTE);
    const struct tp_row *all = tp_saving_row(names, profile, TP_FIX_OF_ALL_COMPUTE);
    double some_ns = TP_SOME_COMPUTE * profile->ns[TP_ENTRY_COMPUTE];
    return some && all && ns >= 0 ? fmin(ns * fmin(some->sum.ns / some_ns, 1), all->sum.ns) : NAN;
}
