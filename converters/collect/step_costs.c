#include "converters/collect/step_costs.h"

#include "converters/knowledge/places.h"

enum {
    // A framework's loop spreads over more lines than a script's.
    CAUSES_WITH_LIBRARIES = 160,
    CAUSES_WITH_STACKS = 224,
    OVERLAPS_WITH_STACKS = 4,
};

void tp_costs_touch(struct tp_step_costs *costs, uint32_t cause)
{
    while (costs->sums.count <= cause)
        TP_PUSH(costs->sums, (struct tp_cause_sums){0});
    costs->sums.items[cause].touched = true;
    TP_PUSH(costs->touched, cause);
}

static void keep_if_slow(const struct tp_step_costs *costs, struct tp_kept_costs *kept,
                         const struct tp_step_ledger *step)
{
    size_t at = kept->slow_count;
    while (at && tp_entries_sum(kept->slowest[at - 1].ledger.ns) < tp_entries_sum(step->ns))
        at--;
    if (at == TP_KEPT_SLOW_STEPS)
        return;
    kept->slow_count += kept->slow_count < TP_KEPT_SLOW_STEPS;
    struct tp_kept_step slow = {*step, kept->slowest[kept->slow_count - 1].amounts};
    memmove(kept->slowest + at + 1, kept->slowest + at, (kept->slow_count - at - 1) * sizeof slow);
    slow.amounts.count = 0;
    TP_EACH(cause, costs->touched)
        TP_PUSH(slow.amounts, (struct tp_cause_amount){*cause, costs->sums.items[*cause].open});
    kept->slowest[at] = slow;
}

// One wait has a cause for each piece of code that followed it, and may have several of them in one step.
static void find_longest_waits(struct tp_step_costs *costs, const struct tp_cause_index *causes)
{
    TP_EACH(cause, costs->touched) {
        struct tp_cause_sums *sums = &costs->sums.items[*cause];
        const struct tp_key *key = tp_cause_at(causes, *cause);
        if (key->cause != TP_CAUSE_WAIT)
            continue;
        const void *call[] = {key->stack, key->detail};
        if (!sums->longest)
            sums->longest =
                tp_map_value(&costs->waits, (const void *)call, sizeof call, sizeof *sums->longest);
        const struct tp_cause_sums *rival = &costs->sums.items[*sums->longest];
        if (*sums->longest == TP_NO_CAUSE_NUMBER || !rival->touched || sums->open.ns > rival->open.ns)
            *sums->longest = *cause;
    }
}

void tp_costs_keep(struct tp_step_costs *costs, const struct tp_cause_index *causes,
                   struct tp_kept_costs *kept, const struct tp_step_ledger *step, uint32_t weight)
{
    if (step)
        keep_if_slow(costs, kept, step);
    find_longest_waits(costs, causes);
    while (kept->sums.count < costs->sums.count)
        TP_PUSH(kept->sums, (struct tp_kept_cause){0});
    TP_EACH(cause, costs->touched) {
        const struct tp_amount *open = &costs->sums.items[*cause].open;
        struct tp_kept_cause *sums = &kept->sums.items[*cause];
        sums->amount.ns += weight * open->ns;
        sums->amount.events += weight * open->events;
        sums->amount.bytes += weight * open->bytes;
        sums->amount.overlap_ns += weight * open->overlap_ns;
        const uint32_t *longest = costs->sums.items[*cause].longest;
        sums->steps += weight;
        sums->leading_steps += longest && *longest == *cause ? weight : 0;
    }
    kept->steps += weight;
    tp_costs_discard(costs);
}

void tp_costs_discard(struct tp_step_costs *costs)
{
    TP_EACH(cause, costs->touched) {
        costs->sums.items[*cause].open = (struct tp_amount){0};
        costs->sums.items[*cause].touched = false;
    }
    costs->touched.count = 0;
}

bool tp_costs_add_up(const struct tp_step_costs *costs, const struct tp_cause_index *causes,
                     const struct tp_step_ledger *step)
{
    // Compute kernels that run side by side each have their whole time here.
    uint64_t ns[TP_ENTRIES] = {[TP_ENTRY_COMPUTE] = step->ns[TP_ENTRY_COMPUTE]};
    TP_EACH(cause, costs->touched)
        if (tp_cause_at(causes, *cause)->cause != TP_CAUSE_COMPUTE)
            ns[tp_entry_of(tp_cause_at(causes, *cause)->cause)] += costs->sums.items[*cause].open.ns;
    return memcmp(ns, step->ns, sizeof ns) == 0;
}

void tp_costs_release(struct tp_step_costs *costs)
{
    free(costs->sums.items);
    free(costs->touched.items);
    tp_map_release(&costs->waits);
}

static struct tp_row *add_row(struct tp_table *table, const struct tp_key *cause, const struct tp_key *owner,
                              struct tp_amount amount, uint64_t steps)
{
    struct tp_row *row = TP_APPEND(table->rows);
    row->key = *cause;
    row->key.device = owner->device;
    row->key.step_kind = owner->step_kind;
    row->key.beside = owner->beside;
    row->sum = (struct tp_measures){(double)amount.events, (double)amount.ns, (double)steps,
                                    .bytes = (double)amount.bytes};
    return row;
}

static struct tp_key without_libraries(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    struct tp_key key = row->key;
    key.stack = tp_own_call(key.stack);
    key.other = tp_own_call(key.other);
    return key;
}

static struct tp_key without_stacks(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return tp_key_by(&row->key, ~(TP_BY(stack) | TP_BY(other) | TP_BY(activity)));
}

void tp_costs_to_rows(const struct tp_kept_costs *kept, const struct tp_cause_index *causes,
                      const struct tp_key *owner, struct tp_table *table)
{
    TP_SCOPED(tp_table) own = {0};
    for (uint32_t cause = 0; cause < kept->sums.count; cause++) {
        const struct tp_kept_cause *sums = &kept->sums.items[cause];
        if (sums->steps && tp_cause_at(causes, cause)->cause != TP_CAUSE_COMPUTE)
            add_row(&own, tp_cause_at(causes, cause), owner, sums->amount, sums->steps)->sum.calls =
                (double)sums->leading_steps;
    }
    tp_table_sort(&own);
    tp_table_trim(&own, CAUSES_WITH_LIBRARIES, NULL, without_libraries);
    tp_table_sort(&own);
    tp_table_trim(&own, CAUSES_WITH_STACKS, NULL, without_stacks);
    tp_table_sort(&own);
    tp_table_merge(table, &own);
}

static struct tp_key by_entry_and_owner(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return tp_key_by(&row->key, TP_BY(cause) | TP_BY(device) | TP_BY_KIND);
}

void tp_overlaps_to_rows(const struct tp_kept_costs *kept, const struct tp_cause_index *causes,
                         const struct tp_key *owner, struct tp_table *table)
{
    TP_SCOPED(tp_table) own = {0};
    size_t overlapping = 0;
    for (uint32_t cause = 0; cause < kept->sums.count; cause++) {
        const struct tp_key *key = tp_cause_at(causes, cause);
        struct tp_amount amount = kept->sums.items[cause].amount;
        if (tp_entry_of(key->cause) >= TP_ENTRY_IDLE || !amount.events)
            continue;
        bool computes = key->cause == TP_CAUSE_COMPUTE;
        uint64_t hidden_ns = amount.overlap_ns - (computes ? 0 : TP_MIN(amount.ns, amount.overlap_ns));
        struct tp_row *row =
            add_row(&own, key, owner, (struct tp_amount){.ns = computes ? amount.ns : amount.overlap_ns}, 0);
        row->sum.hidden_ns = (double)hidden_ns;
        overlapping += hidden_ns > 0;
    }
    TP_SORT_BY(row, own.rows, -row->sum.hidden_ns);
    tp_table_trim(&own, TP_MIN(overlapping, (size_t)OVERLAPS_WITH_STACKS), NULL, by_entry_and_owner);
    tp_table_merge(table, &own);
}

static void add_excesses(const struct tp_kept_costs *kept, const struct tp_cause_index *causes,
                         const struct tp_key *owner, const struct tp_kept_step *step, struct tp_table *table)
{
    TP_SCOPED(tp_table) excesses = {0};
    TP_EACH(own, step->amounts) {
        struct tp_amount amount = own->amount;
        uint64_t usual_ns = (kept->sums.items[own->cause].amount.ns - amount.ns) / (kept->steps - 1);
        if (amount.ns <= usual_ns)
            continue;
        amount.ns -= usual_ns;
        add_row(&excesses, tp_cause_at(causes, own->cause), owner, amount, 1)->key.step = step->ledger.number;
    }
    tp_table_sort(&excesses);
    tp_table_truncate(&excesses, TP_KEPT_EXCESSES);
    tp_table_merge(table, &excesses);
}

void tp_slowest_to_rows(const struct tp_kept_costs *kept, const struct tp_cause_index *causes,
                        const struct tp_key *owner, struct tp_table tables[TP_BREAKDOWNS])
{
    TP_EACH_IN(step, kept->slowest, kept->slow_count) {
        tp_add_slow_step(tables, *owner, &step->ledger);
        if (kept->steps > 1)
            add_excesses(kept, causes, owner, step, &tables[TP_EXCESS_ROWS]);
    }
}

void tp_kept_costs_release(struct tp_kept_costs *kept)
{
    free(kept->sums.items);
    for (size_t i = 0; i < TP_KEPT_SLOW_STEPS; i++)
        free(kept->slowest[i].amounts.items);
}
