#include "converters/collect/loop_parts.h"

void tp_loop_parts_init(struct tp_loop_parts *parts, const struct tp_process *process,
                        const struct tp_selection *selection)
{
    *parts = (struct tp_loop_parts){.process = process, .selection = selection};
    for (unsigned i = 0; i < TP_LOOP_PARTS; i++)
        parts->all[i] = (struct tp_loop_part){i, i < TP_STAGES ? (enum tp_stage)i : TP_STAGE_STEADY,
                                              .beside = i == TP_PART_OUTSIDE_STEPS};
    for (size_t i = 0; i < process->steps.kinds.count; i++) {
        parts->all[TP_FIRST_KIND_PART + i].kind = process->steps.kinds.items[i].name;
        parts->all[TP_FIRST_KIND_PART + i].beside = process->steps.kinds.items[i].beside;
    }
}

bool tp_files_runs_of(const struct tp_loop_parts *parts, const struct tp_step *step)
{
    return !step->warm_up && !step->favoured && tp_selects_step(parts->selection, parts->process, step);
}

// The last to begin before that time, or NULL.
static const struct tp_step *last_overlapping(const struct tp_steps *steps, uint64_t time_ns)
{
    size_t next;
    TP_FIRST_WHERE(next, steps->overlapping.count, steps->overlapping.items[next].start_ns > time_ns);
    return next ? &steps->overlapping.items[next - 1] : NULL;
}

void tp_loop_parts_seek(struct tp_loop_parts *parts, uint64_t time_ns)
{
    const struct tp_steps *steps = &parts->process->steps;
    const struct tp_step *step = parts->step = tp_step_at(steps, time_ns, &parts->hint);
    size_t next = parts->hint;
    parts->start_ns = step ? step->start_ns : next ? steps->list.items[next - 1].end_ns : 0;
    parts->end_ns = step                       ? step->end_ns
                    : next < steps->list.count ? steps->list.items[next].start_ns
                                               : UINT64_MAX;
    if (tp_stage_at(parts->process, time_ns) == TP_STAGE_WARM_UP) {
        parts->end_ns = TP_MIN(parts->end_ns, steps->steady_from_ns);
        parts->part = &parts->all[TP_STAGE_WARM_UP];
        return;
    }
    parts->start_ns = TP_MAX(parts->start_ns, steps->steady_from_ns);
    const struct tp_step *other = step ? NULL : last_overlapping(steps, time_ns);
    if (step && tp_files_runs_of(parts, step))
        parts->part = &parts->all[TP_FIRST_KIND_PART + step->kind];
    // An overlapping step goes on after the listed one.
    else if (other && tp_files_runs_of(parts, other))
        parts->part = &parts->all[TP_FIRST_KIND_PART + other->kind];
    else
        parts->part = &parts->all[steps->list.count ? TP_PART_OUTSIDE_STEPS : TP_STAGE_STEADY];
}
