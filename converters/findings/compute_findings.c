// Findings about the work that a program gives the GPU. Kernels are set side by side with their operators
// where both runs have those, and else with their stacks. Each hotspot among them is one finding.
#include "converters/findings/explanation.h"
#include "converters/knowledge/kinds.h"
#include "converters/query/savings.h"

// Of a hotspot's time, for a phase to be named.
#define LEAST_PHASE_SHARE 0.05

enum {
    MOST_HOTSPOTS = 3,
};

static struct tp_table operator_rows(const struct tp_explanation *explanation, enum tp_side side,
                                     uint64_t dimensions)
{
    return tp_scaled_rows(explanation->runs[side], explanation->processes[side], TP_OPERATOR_ROWS, dimensions,
                          TP_IN_ANY_STAGE, explanation->unit);
}

static struct tp_table kernel_rows(const struct tp_explanation *explanation, enum tp_side side)
{
    return tp_scaled_rows(explanation->runs[side], explanation->processes[side], TP_KERNEL_ROWS,
                          TP_BY(kernel) | TP_BY(stack), explanation->workload->phases, explanation->unit);
}

// Whether both runs have operators, from the same stage of the program.
static bool have_operators(const struct tp_explanation *explanation)
{
    bool warm_up[TP_SIDES] = {0};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        TP_SCOPED(tp_table) rows = operator_rows(explanation, side, 0);
        if (!(rows.steps > 0 && tp_table_total(&rows).count > 0))
            return false;
        TP_EACH(process, explanation->runs[side]->summary.processes)
            if (!explanation->processes[side] || explanation->processes[side] == *process)
                warm_up[side] |= (*process)->operators.warm_up;
    }
    return warm_up[TP_BEFORE] == warm_up[TP_AFTER];
}

// known remembers the answers, since each takes many patterns.
static enum tp_work_kind kind_of(struct tp_map *known, const struct tp_key *key)
{
    const char *names[] = {key->outer, key->op, key->kernel};
    int *kind = tp_map_value(known, (const void *)names, sizeof names, sizeof *kind);
    if (!*kind)
        *kind = 1 + tp_work_kind(key->outer, key->op, key->kernel);
    return *kind - 1;
}

// Without communication kernels.
static struct tp_cost_pair kernel_costs(const struct tp_explanation *explanation, bool with_operators)
{
    struct tp_cost_pair costs = {.names = explanation->runs[TP_AFTER]->summary.names};
    TP_SCOPED(tp_map) kinds = {0};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        TP_SCOPED(tp_map) kernels = {0};
        TP_EACH(kernel, explanation->runs[side]->kernels)
            if (!kernel->beside || !tp_map_get_text(&kernels, kernel->name))
                tp_map_put_text(&kernels, kernel->name)->value = kernel;
        TP_SCOPED(tp_table)
        rows = with_operators ? operator_rows(explanation, side, TP_BY_ALL) : kernel_rows(explanation, side);
        TP_EACH(row, rows.rows) {
            if (!row->key.kernel || tp_is_communication_kernel(row->key.kernel))
                continue;
            const struct tp_kernel_figures *kernel = tp_map_get_text(&kernels, row->key.kernel);
            row->key.track = kernel ? kernel->track + 1 : 0;
            row->key.work_kind = kind_of(&kinds, &row->key);
            tp_add_cost(&costs, side, row->key, row->sum);
        }
        if (!with_operators)
            TP_SORT_BY(row, costs.sides[side].rows, row->key.track);
    }
    return costs;
}

static double effect_of(const struct tp_cost_pair *costs)
{
    return tp_table_total(&costs->sides[TP_AFTER]).ns - tp_table_total(&costs->sides[TP_BEFORE]).ns;
}

// "forward, backward and optimizer".
static const char *phases_phrase(const struct tp_cost_pair *costs)
{
    struct tp_cost_group all = tp_sum_costs(costs);
    TP_FREED tp_cost_groups phases = tp_costs_by(costs, TP_BY(phase), 1);
    TP_SORT_BY(phase, phases, phase->key.phase);
    const char *others = "";
    const char *last = "";
    TP_EACH(phase, phases) {
        if (phase->sides[TP_BEFORE].ns > LEAST_PHASE_SHARE * all.sides[TP_BEFORE].ns ||
            phase->sides[TP_AFTER].ns > LEAST_PHASE_SHARE * all.sides[TP_AFTER].ns) {
            others = tp_concat(others, ", ", last);
            last = tp_phase_name(&phase->key);
        }
    }
    return tp_concat(others, " and ", last);
}

// "every Linear in layers.3 (Block)".
static const char *module_phrase(const struct tp_call *module, const char *class)
{
    const char *every =
        class && !(module && module->file == class) ? tp_text("every %s", tp_quoted(class)) : "";
    if (!module)
        return every;
    // The numbered parts of a model that is only a list.
    if (strcmp(module->function, "*") == 0 && module->file[0])
        return tp_concat(every, " in ", tp_text("every %s", tp_quoted(module->file)));
    const char *name = tp_quoted(module->function[0] ? module->function : module->file);
    if (module->function[0] && module->file[0] && module->function != module->file)
        name = tp_text("%s (%s)", name, tp_quoted(module->file));
    return tp_concat(every, " in ", name);
}

// Empty if the change is spread over everything.
static const char *hotspot_phrase(const struct tp_hotspot *hotspot)
{
    const char *phrase = module_phrase(hotspot->module, hotspot->module_class);
    if (hotspot->scope)
        phrase = tp_concat(phrase, ", ", tp_quoted(hotspot->scope));
    if (hotspot->operator_name)
        phrase = tp_concat(phrase, ", ", tp_quoted(hotspot->operator_name));
    if (hotspot->kind)
        phrase = tp_concat(phrase, ", ", tp_text("%s kernels", hotspot->kind));
    if (hotspot->frame)
        phrase =
            tp_concat(phrase, hotspot->whole_function ? " under " : " at ", tp_quoted_call(hotspot->frame));
    return phrase[0] || hotspot->phase ? tp_concat(phrase, ", ", phases_phrase(&hotspot->costs)) : "";
}

static struct tp_key by_asking_line(struct tp_names *names, const struct tp_row *row)
{
    return (struct tp_key){.stack = tp_line_identity(names, tp_asking_call(row->key.stack))};
}

// The stack of the line that moved most, if that stands out.
static const struct tp_call *stack_that_moved(const struct tp_cost_pair *costs, tp_grouping *line_of,
                                              double direction)
{
    TP_FREED tp_cost_groups lines = tp_group_costs(costs, line_of, direction);
    TP_EACH(line, lines)
        if (line->key.stack)
            return direction * tp_effect_ns(line) >= fabs(effect_of(costs)) / 3 ? tp_example(line)->key.stack
                                                                                : NULL;
    return NULL;
}

// The user's own line, after that of the library's model which asked for the work.
static void describe_lines(struct tp_finding *finding, const struct tp_cost_pair *costs, double direction)
{
    const struct tp_call *asking = tp_asking_call(stack_that_moved(costs, by_asking_line, direction));
    finding->stack = tp_user_call(asking ? asking : stack_that_moved(costs, tp_by_own_line, direction));
    if (!finding->stack)
        return;
    finding->place = tp_text("launched %s", tp_quoted_line(finding->stack));
    if (asking && asking != finding->stack && asking->line)
        finding->place = tp_concat(finding->place, ", in ", tp_quoted_call(asking));
}

// rest is what to call a hotspot that is spread over everything.
static void add_hotspot(struct tp_explanation *explanation, const struct tp_hotspot *hotspot,
                        const char *rest, double effect_ns)
{
    double before_ns = tp_table_total(&hotspot->costs.sides[TP_BEFORE]).ns;
    double after_ns = tp_table_total(&hotspot->costs.sides[TP_AFTER]).ns;
    const char *name = hotspot_phrase(hotspot);
    const char *title = tp_concat(name[0] ? name : rest, ": ", tp_durations_phrase(before_ns, after_ns));
    struct tp_finding *finding = tp_add_finding(explanation, TP_ENTRY_COMPUTE, title, before_ns, after_ns);
    // Operators are from a few steps. What they show of all kernels alike, the ledger knows better.
    double growth_ns = name[0] ? after_ns - before_ns : fmin(after_ns - before_ns, effect_ns);
    if (explanation->unit == TP_PER_STEP)
        tp_set_saving(finding,
                      tp_saving_of_compute(hotspot->costs.names, explanation->profiles[TP_AFTER], growth_ns));
    tp_describe_input_changes(finding, &hotspot->costs, explanation->direction);
    tp_describe_operator_changes(finding, &hotspot->costs, explanation->direction, TP_MEASURE_TIME);
    tp_describe_kernel_changes(finding, &hotspot->costs, explanation);
    describe_lines(finding, &hotspot->costs, explanation->direction);
}

double tp_find_compute_changes(struct tp_explanation *explanation, double effect_ns)
{
    double direction = explanation->direction;
    double overlap_ns =
        explanation->unit == TP_PER_STEP ? tp_find_lost_overlap(explanation, TP_ENTRY_COMPUTE) : 0;
    effect_ns -= overlap_ns;
    if (overlap_ns && direction * effect_ns <= explanation->least_ns)
        return effect_ns;
    TP_SCOPED(tp_cost_pair) costs = kernel_costs(explanation, have_operators(explanation));
    // Operators are sampled, and so can miss work that only some steps do.
    if (effect_of(&costs) / effect_ns < 0.5) {
        tp_cost_pair_release(&costs);
        costs = kernel_costs(explanation, false);
    }
    for (size_t i = 0; i < MOST_HOTSPOTS && direction * effect_of(&costs) > (i ? explanation->least_ns : 0);
         i++) {
        TP_SCOPED(tp_hotspot) hotspot = tp_take_hotspot(&costs, NULL, TP_MEASURE_TIME, direction);
        add_hotspot(explanation, &hotspot, i ? "All other kernels" : "All kernels", effect_ns);
    }
    return effect_of(&costs);
}

void tp_find_recomputation(struct tp_explanation *explanation)
{
    if (!have_operators(explanation))
        return;
    enum tp_side slow = tp_slower_side(explanation);
    TP_SCOPED(tp_cost_pair) costs = kernel_costs(explanation, true);
    TP_FREED tp_cost_groups phases = tp_costs_by(&costs, TP_BY(phase), 1);
    TP_EACH(phase, phases) {
        if (phase->key.phase != TP_PHASE_RECOMPUTATION || phase->top[!slow])
            continue;
        const char *title =
            tp_text("The backward pass %s recomputes forward work, as with gradient checkpointing: %s "
                    "kernels and %s a step",
                    slow == TP_AFTER ? "now" : "no longer", tp_count_phrase(round(phase->sides[slow].count)),
                    tp_duration_figure(phase->sides[slow].ns).text);
        tp_add_finding(explanation, TP_ENTRY_COMPUTE, title, NAN, NAN);
    }
}

void tp_describe_launch_changes(struct tp_finding *finding, const struct tp_explanation *explanation)
{
    TP_SCOPED(tp_cost_pair) costs = kernel_costs(explanation, have_operators(explanation));
    TP_SCOPED(tp_hotspot) hotspot = tp_take_hotspot(&costs, NULL, TP_MEASURE_RUNS, explanation->direction);
    struct tp_cost_group sum = tp_sum_costs(&hotspot.costs);
    const char *name = hotspot_phrase(&hotspot);
    if (name[0])
        tp_add_detail(finding, "%s: %s kernels a step", name,
                      tp_counts_phrase(sum.sides[TP_BEFORE].count, sum.sides[TP_AFTER].count));
    tp_describe_operator_changes(finding, &hotspot.costs, explanation->direction, TP_MEASURE_RUNS);
    describe_lines(finding, &hotspot.costs, explanation->direction);
}
