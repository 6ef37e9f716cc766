#include "converters/pages/view/shown.h"

static bool is_same(const struct tp_process *process, const struct tp_process_summary *summary)
{
    return summary && strcmp(process->header->process, summary->header->process) == 0;
}

static int by_index(const void *left, const void *right)
{
    return TP_COMPARE((*(struct tp_process *const *)left)->index,
                      (*(struct tp_process *const *)right)->index);
}

struct tp_shown_processes tp_choose_shown_processes(const struct tp_subject *subject)
{
    const struct tp_report *report = &subject->report;
    struct tp_map late = {0};
    for (size_t i = 0; i < report->ranks.count; i++)
        if (report->ranks.items[i].straggler)
            tp_map_put_text(&late, report->ranks.items[i].process->header->process)->value = &late;

    struct tp_shown_processes shown = {0};
    for (int wanted = 2; wanted >= 0; wanted--) {
        for (size_t i = 0; i < subject->trace->processes.count; i++) {
            struct tp_process *process = subject->trace->processes.items[i];
            int priority = is_same(process, report->steps.leader)
                               ? 2
                               : tp_map_get_text(&late, process->header->process) != NULL;
            if (priority != wanted || !process->totals->runs)
                continue;
            if (shown.count < TP_SHOWN_PROCESSES && (!shown.count || process->run == shown.list[0]->run))
                shown.list[shown.count++] = process;
            else
                shown.others++;
        }
    }
    shown.leader = shown.list[0];
    qsort((void *)shown.list, shown.count, sizeof(void *), by_index);
    tp_map_release(&late);
    return shown;
}

char *tp_process_label(const struct tp_process *process)
{
    const Tpagent__Header *header = process->header;
    return header->rank >= 0 ? tp_sprintf("rank %d on %s", header->rank, header->host)
                             : tp_sprintf("pid %u on %s", header->pid, header->host);
}
