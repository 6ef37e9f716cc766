#include "converters/analysis/step_finder.h"

void tp_find_steps(struct tp_trace *trace, struct tp_process *process)
{
    (void)trace;
    process->steps.steady_from_ns = process->totals->warm_up_end_ns + 1;
}

void tp_find_all_steps(struct tp_trace *trace)
{
    for (size_t i = 0; i < trace->processes.count; i++)
        tp_find_steps(trace, trace->processes.items[i]);
}
