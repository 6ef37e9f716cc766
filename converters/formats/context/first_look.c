// A summary would tell the same at several times the cost. This counts runs by their stacks and no more.
#include "converters/formats/context/first_look.h"

#include "converters/collect/from_trace.h"
#include "converters/collect/loop_parts.h"
#include "converters/knowledge/ways_in.h"
#include "converters/steps/step_finder.h"
#include "converters/trace/stacks.h"

enum {
    // Later stacks count as one.
    MAX_STACKS = 24 << 10,
};

struct look {
    struct tp_map *kernels;
    const char *selection;
    // The rest is that of one process. From a stack to its struct counts.
    const struct tp_process *process;
    struct tp_names *names;
    struct tp_map stacks;
};

struct counts {
    const struct tp_call *stack;
    double runs[TP_STAGES];
    // Those in the graphs that it replayed.
    double replayed[TP_STAGES];
};

// NULL without a Python stack.
static struct counts *counts_of(struct look *look, const struct tp_site *site)
{
    struct tp_stack *python = site ? site->python_stack : NULL;
    if (python && !python->slot) {
        bool is_full = look->stacks.entries.count >= MAX_STACKS;
        const struct tp_call *stack = is_full ? NULL : tp_describe_stack(look->names, python, NULL);
        struct counts *counts =
            tp_map_value(&look->stacks, (const void *)&stack, sizeof(void *), sizeof *counts);
        counts->stack = stack;
        python->slot = counts;
    }
    return python ? python->slot : NULL;
}

static void count_run(void *state, const struct tp_execution *run)
{
    struct look *look = state;
    if (look->kernels && !run->geometry->slot)
        tp_map_put_text(look->kernels, run->geometry->name);
    run->geometry->slot = look;
    if (!run->timed)
        return;
    enum tp_stage stage =
        run->autotuning ? TP_STAGE_AUTOTUNING : tp_stage_at(look->process, tp_launched_ns(run));
    struct counts *own = counts_of(look, run->site);
    struct counts *replay = run->node && run->launch ? counts_of(look, run->launch->site) : NULL;
    if (own)
        own->runs[stage] += run->weight;
    if (replay)
        replay->replayed[stage] += run->weight;
}

static void end_process(struct look *look)
{
    if (!look->process)
        return;
    struct tp_table runs = {0}, replayed = {0};
    TP_EACH(entry, look->stacks.entries) {
        const struct counts *counts = entry->value;
        for (struct tp_key key = {.stack = counts->stack}; key.stage < TP_STAGES; key.stage++) {
            if (counts->runs[key.stage] > 0)
                tp_table_row(&runs, &key)->sum.count = counts->runs[key.stage];
            if (counts->replayed[key.stage] > 0)
                tp_table_row(&replayed, &key)->sum.count = counts->replayed[key.stage];
        }
    }
    struct tp_process_summary *summary = tp_process_summary_new(look->process->header, look->process->totals);
    summary->selection = look->selection;
    summary->sought_steps = true;
    summary->steps.steady = look->process->steps.steady_count;
    tp_pack_table(&summary->tables[TP_KERNEL_ROWS], look->names, &runs);
    tp_pack_table(&summary->tables[TP_GRAPH_ROWS], look->names, &replayed);
    tp_find_ways_in(summary);
    tp_process_summary_free(summary);
    tp_map_release(&look->stacks);
    tp_names_free(look->names);
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    struct look *look = state;
    if (segment->process == look->process)
        return;
    end_process(look);
    look->process = segment->process;
    look->names = tp_names_new();
}

void tp_take_first_look(struct tp_trace *trace, struct tp_map *kernels)
{
    tp_find_all_steps(trace);
    TP_FREED char *selection = tp_selection_text(&trace->selection);
    struct look look = {.kernels = kernels, .selection = selection};
    tp_join(trace, &(const struct tp_consumer){.begin_segment = begin_segment, .execution = count_run},
            &look);
    end_process(&look);
}
