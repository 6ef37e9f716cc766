// Sums the time of each cause: for the open step, and over the steps that were kept. Both are empty when
// zeroed. One thread at a time.
#pragma once

#include "converters/collect/cause_index.h"

struct tp_amount {
    uint64_t ns;
    uint64_t events;
    uint64_t bytes;
    // Of compute kernels, whose ns is all their time: the part beside an earlier one. Of other work, whose ns
    // is what the ledger gives it: all its time.
    uint64_t overlap_ns;
};

struct tp_cause_sums {
    struct tp_amount open;
    // The last event that it counted.
    uint64_t event;
    bool touched;
    // Of a wait, in tp_step_costs.waits. NULL until it is first kept.
    uint32_t *longest;
};

struct tp_cause_amount {
    uint32_t cause;
    struct tp_amount amount;
};

struct tp_kept_step {
    struct tp_step_ledger ledger;
    TP_ARRAY(struct tp_cause_amount) amounts;
};

struct tp_step_costs {
    // By the causes' numbers, and those of them that the open step has.
    TP_ARRAY(struct tp_cause_sums) sums;
    TP_ARRAY(uint32_t) touched;
    // From a wait's call to the cause that has most of its time in the open step.
    struct tp_map waits;
    // The caller raises it for each gap, copy, run or call.
    uint64_t event;
};

// Those of one kind of step.
struct tp_kept_costs {
    // By the causes' numbers.
    TP_ARRAY(struct tp_kept_cause {
        struct tp_amount amount;
        uint64_t steps;
        // Of a wait: those in which it had the most time of its call's causes.
        uint64_t leading_steps;
    })
    sums;
    // The slowest first.
    struct tp_kept_step slowest[TP_KEPT_SLOW_STEPS];
    size_t slow_count;
    uint64_t steps;
};

void tp_costs_touch(struct tp_step_costs *costs, uint32_t cause);

// Adds time to an event that was counted before.
static inline struct tp_cause_sums *tp_costs_extend(struct tp_step_costs *costs, uint32_t cause, uint64_t ns)
{
    if (cause >= costs->sums.count || !costs->sums.items[cause].touched)
        tp_costs_touch(costs, cause);
    costs->sums.items[cause].open.ns += ns;
    return &costs->sums.items[cause];
}

// Adds time, and counts the current event unless the cause has it.
static inline struct tp_cause_sums *tp_costs_add(struct tp_step_costs *costs, uint32_t cause, uint64_t ns)
{
    struct tp_cause_sums *sums = tp_costs_extend(costs, cause, ns);
    sums->open.events += sums->event != costs->event;
    sums->event = costs->event;
    return sums;
}

// Both end the open step, which counts `weight` times. step may be NULL, and is otherwise a candidate for the
// slowest.
void tp_costs_keep(struct tp_step_costs *costs, const struct tp_cause_index *causes,
                   struct tp_kept_costs *kept, const struct tp_step_ledger *step, uint32_t weight);
void tp_costs_discard(struct tp_step_costs *costs);
// For assertions: whether the open step's causes add up to each of its entries but compute.
bool tp_costs_add_up(const struct tp_step_costs *costs, const struct tp_cause_index *causes,
                     const struct tp_step_ledger *step);

void tp_costs_release(struct tp_step_costs *costs);

// Adds the causes but compute to table, by falling time. The least lose their stacks. owner has the device
// and the kind.
void tp_costs_to_rows(const struct tp_kept_costs *kept, const struct tp_cause_index *causes,
                      const struct tp_key *owner, struct tp_table *table);
// Adds TP_OVERLAP_ROWS.
void tp_overlaps_to_rows(const struct tp_kept_costs *kept, const struct tp_cause_index *causes,
                         const struct tp_key *owner, struct tp_table *table);
// Adds the slowest steps and their excesses.
void tp_slowest_to_rows(const struct tp_kept_costs *kept, const struct tp_cause_index *causes,
                        const struct tp_key *owner, struct tp_table tables[TP_BREAKDOWNS]);
void tp_kept_costs_release(struct tp_kept_costs *kept);
