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
                           .phase = row->key.phase,
                           .op = row->key.op ? tp_names_text(names, TP_OVERFLOW_NAME) : NULL};
}

static int by_falling_size(const void *left, const void *right)
{
    return TP_COMPARE(*(const double *)right, *(const double *)left);
}

// For each row, the size of its operator's call, for the caller to free. The rows of a call are folded
// together or not at all, since one of them has its work. Regions have no time, and go by their calls.
static double *sizes_of(const struct tp_table *table)
{
    TP_SCOPED(tp_table) calls = tp_table_by(table, ~TP_BY(kernel));
    double *sizes = tp_alloc(table->rows.count, sizeof *sizes);
    for (size_t i = 0; i < table->rows.count; i++) {
        const struct tp_key *own = &table->rows.items[i].key;
        struct tp_key key = tp_key_by(own, ~TP_BY(kernel));
        const struct tp_row *call = tp_table_row(&calls, &key);
        sizes[i] = own->kernel ? call->sum.ns : call->sum.calls;
    }
    return sizes;
}

// Rows stay in the order of their first use, in which neighbours have most in common.
void tp_trim_operators(struct tp_table *table, struct tp_names *names, size_t kept, size_t room)
{
    static tp_grouping *const foldings[] = {with_layers_folded, without_inputs, without_places, phase_alone};
    size_t count = table->rows.count;
    if (count <= kept + room)
        return;
    TP_FREED double *sizes = sizes_of(table);
    TP_FREED double *falling = tp_memdup(sizes, count * sizeof *sizes);
    qsort(falling, count, sizeof *falling, by_falling_size);
    struct tp_table whole = {0};
    TP_SCOPED(tp_table) folded = {0};
    for (size_t i = 0; i < count; i++)
        tp_table_add(sizes[i] > falling[kept] ? &whole : &folded, &table->rows.items[i].key,
                     &table->rows.items[i]);
    tp_table_release(table);
    for (size_t i = 0; i < TP_COUNT(foldings) && whole.rows.count + folded.rows.count > kept + room; i++)
        tp_table_regroup(&folded, names, foldings[i]);
    tp_table_merge(&whole, &folded);
    *table = whole;
}
