#include "converters/pages/view/periods.h"

#include "converters/collect/timeline.h"
#include "converters/query/step_profile.h"

struct watching {
    const struct tp_process *process;
    struct tp_shown_steps steps;
};

static void note_step(void *state, const struct tp_step *step, uint32_t device,
                      const struct tp_step_ledger *ledger)
{
    struct watching *watching = state;
    struct tp_shown_step shown = {step, tp_time_step(&watching->process->steps, step, ledger), device,
                                  ledger ? watching->process->totals->first_run_ns + ledger->start_ns : 0};
    if (shown.time.known)
        TP_PUSH(watching->steps.list, shown);
}

struct tp_shown_steps tp_time_shown_steps(const struct tp_trace *trace, const struct tp_process *process)
{
    struct watching watching = {.process = process};
    if (!process || !process->steps.list.count)
        return watching.steps;
    struct tp_names *names = tp_names_new();
    struct tp_process_summary *summary = tp_alloc(1, sizeof *summary);
    tp_sweep_process(process, &trace->selection, (struct tp_step_watcher){note_step, &watching}, names,
                     summary);
    struct tp_gpu_ledger busiest = tp_busiest_ledger(summary);
    struct tp_shown_step *list = watching.steps.list.items;
    size_t count = watching.steps.list.count;
    uint32_t device = busiest.timed ? busiest.device : count ? list[0].device : 0;
    watching.steps.list.count = 0;
    for (size_t i = 0; i < count; i++)
        if (list[i].device == device)
            list[watching.steps.list.count++] = list[i];
    tp_process_summary_free(summary);
    tp_names_free(names);
    return watching.steps;
}

// Of equal steps the earliest comes last, as it leads the report's slowest.
static int by_duration(const void *left, const void *right)
{
    const struct tp_shown_step *a = *(const struct tp_shown_step *const *)left,
                               *b = *(const struct tp_shown_step *const *)right;
    return a->time.ns != b->time.ns ? TP_COMPARE(a->time.ns, b->time.ns) : TP_COMPARE(b, a);
}

static struct tp_shown_period period_of(const char *kind, const struct tp_process *process,
                                        const struct tp_shown_step *shown)
{
    return (struct tp_shown_period){
        kind,
        shown,
        {tp_wall_ns(process, shown->step->start_ns), tp_wall_ns(process, shown->step->end_ns)},
        {tp_wall_ns(process, shown->start_ns), tp_wall_ns(process, shown->start_ns + shown->time.ns)}};
}

static const struct tp_shown_step *median_of(const struct tp_shown_step *const *sorted, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += sorted[i]->step->weight;
    for (uint64_t reached = (*sorted)->step->weight; 2 * reached < total; reached += (*sorted)->step->weight)
        sorted++;
    return *sorted;
}

size_t tp_choose_shown_periods(const struct tp_shown_steps *steps, const struct tp_process *process,
                               struct tp_shown_period periods[TP_SHOWN_PERIODS])
{
    TP_ARRAY(const struct tp_shown_step *) sorted = {0};
    for (size_t i = 0; i < steps->list.count; i++)
        if (steps->list.items[i].time.in_ledger)
            TP_PUSH(sorted, &steps->list.items[i]);
    TP_SORT(sorted, by_duration);
    if (sorted.count) {
        periods[0] = period_of("typical", process, median_of(sorted.items, sorted.count));
        periods[1] = period_of("slowest", process, sorted.items[sorted.count - 1]);
    } else {
        struct tp_wall_period run = {process->run->start_ns, INT64_MAX};
        periods[0] = (struct tp_shown_period){"start", NULL, run, run};
    }
    free(sorted.items);
    return sorted.count > 1 ? 2 : 1;
}
