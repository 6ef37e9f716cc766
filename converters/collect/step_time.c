#include "converters/collect/step_time.h"

struct tp_step_time tp_time_step(const struct tp_steps *steps, const struct tp_step *step,
                                 const struct tp_step_ledger *ledger)
{
    bool known = ledger || !step->observed, timed = known && tp_step_is_timed(steps, step);
    return (struct tp_step_time){.known = known,
                                 .ns = ledger ? tp_entries_sum(ledger->ns) : step->end_ns - step->start_ns,
                                 .in_step_time = timed && !step->slowed,
                                 .in_ledger = timed && ledger};
}

struct tp_key tp_kind_key(struct tp_names *names, const struct tp_steps *steps, size_t kind)
{
    const struct tp_step_kind *own = &steps->kinds.items[kind];
    return steps->list.count
               ? (struct tp_key){.step_kind = tp_names_text(names, own->name), .beside = own->beside}
               : (struct tp_key){0};
}

bool tp_selects_step(const struct tp_selection *selection, const struct tp_process *process,
                     const struct tp_step *step)
{
    return tp_selects_time(selection, process, step->start_ns) &&
           tp_selects_time(selection, process, step->end_ns - 1);
}
