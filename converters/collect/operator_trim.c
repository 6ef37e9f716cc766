#include "converters/collect/operator_trim.h"

#include "converters/profile/operators.h"

// Each gives up what the one before it does, and more.
static struct tp_key with_layers_folded(struct tp_names *names, const struct tp_row *row)
{
    struct tp_key key = row->key;
    key.module = tp_fold_layers(names, key.module);
    return key;
}

static struct tp_key without_inputs(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return tp_key_by(&row->key, ~TP_BY(inputs));
}

static struct tp_key without_places(struct tp_names *names, const struct tp_row *row)
{
    struct tp_key key = tp_key_by(&row->key, ~(TP_BY(stack) | TP_BY(lines)));
    // A copy must not come to pass for a kernel.
    if (key.kernel && !tp_is_transfer(&key))
        key.kernel = tp_names_text(names, TP_OVERFLOW_NAME);
    return key;
}

static struct tp_key phase_alone(struct tp_names *names, const struct tp_row *row)
{
    return (struct tp_key){.kernel = row->key.kernel,
                           .step_kind = row->key.step_kind,
                           .beside = row->key.beside,
                           .phase = row->key.phase,
                           .op = row->key.op ? tp_names_text(names, TP_OVERFLOW_NAME) : NULL};
}

// The rows of an operator's call are folded together or not at all, since one of them has its work. Regions
// have no time, and go by their calls.
static double size_of(struct tp_table *calls, const struct tp_row *row)
{
    struct tp_key key = tp_key_by(&row->key, ~TP_BY(kernel));
    const struct tp_row *call = tp_table_row(calls, &key);
    return row->key.kernel ? call->sum.ns : call->sum.calls;
}

// Rows stay in the order of their first use, in which neighbours have most in common.
void tp_trim_operators(struct tp_table *table, struct tp_names *names, size_t kept, size_t room)
{
    static tp_grouping *const foldings[] = {with_layers_folded, without_inputs, without_places, phase_alone};
    if (table->rows.count <= kept + room)
        return;
    TP_SCOPED(tp_table) calls = tp_table_by(table, ~TP_BY(kernel));
    TP_FREED TP_ARRAY(double) sizes = {0};
    TP_EACH(row, table->rows)
        TP_PUSH(sizes, size_of(&calls, row));
    TP_SORT_BY(size, sizes, -*size);
    double largest_folded = kept < sizes.count ? sizes.items[kept] : 0;
    struct tp_table whole = {0};
    TP_SCOPED(tp_table) folded = {0};
    TP_EACH(row, table->rows)
        tp_table_add(size_of(&calls, row) > largest_folded ? &whole : &folded, &row->key, row);
    tp_table_release(table);
    for (size_t i = 0; i < TP_COUNT(foldings) && whole.rows.count + folded.rows.count > kept + room; i++)
        tp_table_regroup(&folded, names, foldings[i]);
    tp_table_merge(&whole, &folded);
    *table = whole;
}
