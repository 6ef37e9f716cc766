#include "converters/view/periods.h"

#include "converters/trace/trace.h"

static int by_duration(const void *left, const void *right)
{
    const struct tp_step *a = *(const struct tp_step *const *)left,
                         *b = *(const struct tp_step *const *)right;
    int order = TP_COMPARE(a->end_ns - a->start_ns, b->end_ns - b->start_ns);
    return order ? order : TP_COMPARE(a, b);
}

static struct tp_shown_period period_of(const char *kind, const struct tp_process *process,
                                        const struct tp_step *step)
{
    return (struct tp_shown_period){kind, step, tp_wall_ns(process, step->start_ns),
                                    tp_wall_ns(process, step->end_ns)};
}

static const struct tp_step *median_of(const struct tp_step *const *sorted, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += sorted[i]->weight;
    for (uint64_t reached = (*sorted)->weight; 2 * reached < total; reached += (*sorted)->weight)
        sorted++;
    return *sorted;
}

size_t tp_choose_shown_periods(const struct tp_trace *trace, const struct tp_process *process,
                               struct tp_shown_period periods[TP_SHOWN_PERIODS])
{
    TP_ARRAY(const struct tp_step *) steps = {0};
    for (size_t i = 0; i < process->steps.list.count; i++) {
        const struct tp_step *step = &process->steps.list.items[i];
        if (step->observed && tp_step_is_timed(&process->steps, step) &&
            tp_selects_time(&trace->selection, process, step->start_ns))
            TP_PUSH(steps, step);
    }
    TP_SORT(steps, by_duration);
    if (steps.count) {
        periods[0] = period_of("typical", process, median_of(steps.items, steps.count));
        periods[1] = period_of("slowest", process, steps.items[steps.count - 1]);
    } else {
        periods[0] = (struct tp_shown_period){"start", NULL, process->run->start_ns, INT64_MAX};
    }
    free(steps.items);
    return steps.count > 1 ? 2 : 1;
}
