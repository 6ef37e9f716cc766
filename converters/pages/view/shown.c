#include "converters/collect/timeline.h"
#include "converters/pages/view/view.h"

enum {
    SHOWN_PROCESSES = 8,
};

static void note_step(void *state, const struct tp_step *step, uint32_t device,
                      const struct tp_step_ledger *ledger)
{
    struct tp_shown *shown = state;
    struct tp_step_time time = tp_time_step(&shown->leader->steps, step, ledger);
    uint64_t start_ns = ledger ? shown->leader->totals->first_run_ns + ledger->start_ns : 0;
    if (time.known)
        TP_PUSH(shown->steps, (struct tp_shown_step){step, time, device, start_ns});
}

static void time_steps(struct tp_shown *shown, const struct tp_kernel_input *input)
{
    struct tp_process_summary *summary = tp_alloc(1, sizeof *summary);
    tp_sweep_process(shown->leader, &input->trace->selection, (struct tp_step_watcher){note_step, shown},
                     input->summary.names, summary);
    struct tp_gpu_ledger busiest = tp_busiest_ledger(summary);
    tp_process_summary_free(summary);
    uint32_t device = busiest.timed || !shown->steps.count ? busiest.device : shown->steps.items[0].device;
    size_t kept = 0;
    TP_EACH(step, shown->steps)
        if (step->device == device)
            shown->steps.items[kept++] = *step;
    shown->steps.count = kept;
}

struct tp_shown tp_choose_shown(const struct tp_kernel_input *input)
{
    const struct tp_report *report = &input->report;
    // The leader comes first, and then late ranks.
    TP_SCOPED(tp_map) priorities = {0};
    TP_EACH(rank, report->ranks)
        if (rank->straggler)
            tp_map_put_text(&priorities, rank->process->header->process)->value = (void *)1;
    if (report->steps.leader)
        tp_map_put_text(&priorities, report->steps.leader->header->process)->value = (void *)2;
    TP_FREED TP_ARRAY(struct tp_process *) active = {0};
    TP_EACH(process, input->trace->processes)
        if ((*process)->totals->runs)
            TP_PUSH(active, *process);
    TP_SORT_BY(process, active, -(intptr_t)tp_map_get_text(&priorities, (*process)->header->process));

    struct tp_shown shown = {.leader = active.count ? active.items[0] : NULL};
    TP_EACH(process, active)
        if (shown.processes.count < SHOWN_PROCESSES && (*process)->run == active.items[0]->run)
            TP_PUSH(shown.processes, *process);
    shown.others = active.count - shown.processes.count;
    TP_SORT_BY(process, shown.processes, (*process)->index);
    if (shown.leader && shown.leader->steps.list.count)
        time_steps(&shown, input);
    return shown;
}

void tp_shown_release(struct tp_shown *shown)
{
    free(shown->processes.items);
    free(shown->steps.items);
}
