// Tells in which part of the program's loop a run was launched: in warm-up, in a step of some kind, or
// outside the steps. One thread at a time.
#pragma once

#include "converters/collect/step_time.h"

enum {
    // The stages come first. The steady one is for a process without steps.
    TP_PART_OUTSIDE_STEPS = TP_STAGES,
    TP_FIRST_KIND_PART,
    TP_LOOP_PARTS = TP_FIRST_KIND_PART + TP_MAX_STEP_KINDS,
};

struct tp_loop_part {
    unsigned index;
    enum tp_stage stage;
    const char *kind;
    bool beside;
};

struct tp_loop_parts {
    const struct tp_process *process;
    const struct tp_selection *selection;
    struct tp_loop_part all[TP_LOOP_PARTS];
    // The last answer, which holds for these times, and its listed step or NULL.
    const struct tp_loop_part *part;
    const struct tp_step *step;
    uint64_t start_ns;
    uint64_t end_ns;
    size_t hint;
};

void tp_loop_parts_init(struct tp_loop_parts *parts, const struct tp_process *process,
                        const struct tp_selection *selection);
void tp_loop_parts_seek(struct tp_loop_parts *parts, uint64_t time_ns);
// Whether the step's runs are filed under its kind. Of a sample of steps, only those drawn by chance are.
bool tp_files_runs_of(const struct tp_loop_parts *parts, const struct tp_step *step);

// Also sets parts->step.
static inline const struct tp_loop_part *tp_part_of_run(struct tp_loop_parts *parts,
                                                        const struct tp_execution *run)
{
    uint64_t time_ns = tp_launched_ns(run);
    if (time_ns < parts->start_ns || time_ns >= parts->end_ns)
        tp_loop_parts_seek(parts, time_ns);
    return run->autotuning ? &parts->all[TP_STAGE_AUTOTUNING] : parts->part;
}

// A key with only the part's dimensions.
static inline struct tp_key tp_part_key(struct tp_names *names, const struct tp_loop_part *part)
{
    return (struct tp_key){
        .stage = part->stage, .step_kind = tp_names_text(names, part->kind), .beside = part->beside};
}

static inline enum tp_stage tp_stage_at(const struct tp_process *process, uint64_t time_ns)
{
    return time_ns >= process->steps.steady_from_ns ? TP_STAGE_STEADY : TP_STAGE_WARM_UP;
}
