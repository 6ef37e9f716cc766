#include "converters/collect/between.h"

#include "converters/knowledge/step_kinds.h"
#include "converters/steps/waits.h"

bool tp_counts_time_before(const struct tp_steps *steps, const struct tp_step *step)
{
    if (step == steps->list.items)
        return false;
    const struct tp_step *last = step - 1;
    return last->number + 1 == step->number && !last->warm_up && !last->slowed && !step->slowed &&
           !step->load.requests && !tp_is_serving_kind(steps->kinds.items[step->kind].name) &&
           !tp_periods_meeting(&steps->no_work, last->end_ns, step->start_ns);
}

void tp_store_between(struct tp_between *between, const struct tp_cause_index *causes, uint32_t device,
                      struct tp_table tables[TP_BREAKDOWNS])
{
    struct tp_key key = {.device = device};
    for (size_t blocked = 0; blocked < TP_COUNT(between->stretches); blocked++) {
        struct tp_stretches *own = &between->stretches[blocked];
        bool is_work = !blocked || tp_waits_are_steady(own->ns.items, own->ns.count);
        TP_EACH(ns, own->ns)
            tp_row_observe(tp_table_row(&tables[TP_BETWEEN_ROWS], &key), is_work ? *ns : 0, 1);
        if (!is_work || !own->ns.count)
            continue;
        tp_table_row(&tables[TP_BETWEEN_ROWS], &key)->sum.long_host_ns += (double)own->idle_ns;
        tp_costs_to_rows(&own->costs, causes, &key, &tables[TP_BETWEEN_LEDGER_ROWS]);
    }
    key.beside = true;
    tp_row_observe(tp_table_row(&tables[TP_BETWEEN_ROWS], &key), between->after_ns, 1);
}

void tp_between_release(struct tp_between *between)
{
    TP_EACH_IN(own, between->stretches, TP_COUNT(between->stretches)) {
        free(own->ns.items);
        tp_kept_costs_release(&own->costs);
    }
}
