#include "converters/findings/compute_findings.h"

#include "converters/compare/hotspot.h"
#include "converters/compare/line_key.h"
#include "converters/findings/input_changes.h"
#include "converters/findings/kernel_changes.h"
#include "converters/findings/kernel_costs.h"
#include "converters/findings/operator_changes.h"
#include "converters/knowledge/naming.h"
#include "converters/util/units.h"

#include <math.h>

// Of a hotspot's time, for a phase to be named.
#define LEAST_PHASE_SHARE 0.05

enum {
    MOST_HOTSPOTS = 3,
};

static struct tp_cost_key phase_key(const struct tp_cost *cost)
{
    return (struct tp_cost_key){{cost->key.phase}};
}

static struct tp_cost_key line_key(const struct tp_cost *cost)
{
    const struct tp_call *call = tp_asking_call(cost->key.stack);
    struct tp_line_key line = call ? tp_line_key_of(call) : (struct tp_line_key){0};
    return (struct tp_cost_key){{(uintptr_t)line.function, line.place}};
}

static struct tp_cost_key own_line_key(const struct tp_cost *cost)
{
    const struct tp_call *call = tp_user_call(cost->key.stack);
    struct tp_line_key line = call ? tp_line_key_of(call) : (struct tp_line_key){0};
    return (struct tp_cost_key){{(uintptr_t)line.function, line.place}};
}

static void say_separator(struct tp_buffer *phrase, size_t start, const char *separator)
{
    tp_buffer_text(phrase, phrase->size > start ? separator : "");
}

static void say_phases(struct tp_buffer *phrase, size_t start, const struct tp_costs *costs)
{
    struct tp_cost_group all = tp_sum_costs(costs);
    struct tp_cost_groups groups = tp_group_costs(costs, phase_key, 1);
    unsigned phases = 0;
    for (size_t i = 0; i < groups.list.count; i++)
        for (enum tp_side side = 0; side < TP_SIDES; side++)
            if (groups.list.items[i].sides[side].ns > LEAST_PHASE_SHARE * all.sides[side].ns)
                phases |= 1U << tp_group_example(&groups.list.items[i])->key.phase;
    free(groups.list.items);
    for (unsigned phase = 0, left = phases; left; phase++) {
        if (!(left & 1U << phase))
            continue;
        bool first = left == phases;
        left &= ~(1U << phase);
        say_separator(phrase, start, first || left ? ", " : " and ");
        tp_buffer_text(phrase, tp_model_phase_names[phase]);
    }
}

static void say_hotspot(struct tp_buffer *phrase, const struct tp_hotspot *hotspot)
{
    size_t start = phrase->size;
    const struct tp_call *module = hotspot->module;
    if (hotspot->module_class && !(module && module->file == hotspot->module_class)) {
        tp_buffer_text(phrase, "every ");
        tp_quote(phrase, hotspot->module_class);
    }
    if (module) {
        say_separator(phrase, start, " in ");
        tp_quote(phrase, module->function[0] ? module->function : module->file);
    }
    if (module && module->function[0] && module->file[0] && module->function != module->file) {
        tp_buffer_text(phrase, " (");
        tp_quote(phrase, module->file);
        tp_buffer_char(phrase, ')');
    }
    const char *const parts[] = {hotspot->scope, hotspot->operator_name};
    for (size_t i = 0; i < TP_COUNT(parts); i++) {
        if (!parts[i])
            continue;
        say_separator(phrase, start, ", ");
        tp_quote(phrase, parts[i]);
    }
    if (hotspot->kind) {
        say_separator(phrase, start, ", ");
        tp_buffer_printf(phrase, "%s kernels", hotspot->kind);
    }
    if (hotspot->frame) {
        say_separator(phrase, start, hotspot->whole_function ? " under " : " at ");
        tp_quote_call(phrase, hotspot->frame);
    }
    if (phrase->size > start || hotspot->phase)
        say_phases(phrase, start, &hotspot->costs);
}

// The stack of the line that moved most.
static const struct tp_call *stack_that_moved(const struct tp_costs *costs,
                                              struct tp_cost_key (*key_of)(const struct tp_cost *),
                                              double direction)
{
    struct tp_cost_groups lines = tp_group_costs(costs, key_of, direction);
    struct tp_cost_group all = tp_sum_costs(costs);
    bool stands_out = lines.list.count && direction * tp_group_effect_ns(&lines.list.items[0]) >=
                                              fabs(tp_group_effect_ns(&all)) / 3;
    const struct tp_call *stack = stands_out ? tp_group_example(&lines.list.items[0])->key.stack : NULL;
    free(lines.list.items);
    return stack;
}

// The user's own line, after that of the library's model which asked for the work.
static void describe_lines(struct tp_diff_finding *finding, const struct tp_costs *costs, double direction)
{
    const struct tp_call *asking = tp_asking_call(stack_that_moved(costs, line_key, direction));
    finding->line = tp_user_call(asking ? asking : stack_that_moved(costs, own_line_key, direction));
    if (!finding->line)
        return;
    struct tp_buffer phrase = {0};
    bool in_library = asking && asking != finding->line && asking->line;
    tp_buffer_text(&phrase, "launched ");
    tp_quote_line(&phrase, finding->line);
    if (in_library) {
        tp_buffer_text(&phrase, ", in ");
        tp_quote_call(&phrase, asking);
    }
    finding->place = tp_buffer_take(&phrase);
}

static double effect_of(const struct tp_costs *costs)
{
    struct tp_cost_group all = tp_sum_costs(costs);
    return tp_group_effect_ns(&all);
}

static void add_hotspot(struct tp_explanation *explanation, const struct tp_hotspot *hotspot, bool first)
{
    struct tp_cost_group sum = tp_sum_costs(&hotspot->costs);
    double before_ns = sum.sides[TP_BEFORE].ns;
    double after_ns = sum.sides[TP_AFTER].ns;
    struct tp_buffer title = {0};
    say_hotspot(&title, hotspot);
    if (!title.size)
        tp_buffer_text(&title, first ? "All kernels" : "All other kernels");
    tp_buffer_text(&title, ": ");
    tp_say_durations(&title, before_ns, after_ns);
    struct tp_diff_finding *finding =
        tp_add_finding(explanation, TP_ENTRY_COMPUTE, &title, before_ns, after_ns);
    tp_describe_input_changes(finding, &hotspot->costs, explanation->direction);
    tp_describe_operator_changes(finding, &hotspot->costs, explanation->direction, TP_MEASURE_TIME);
    tp_describe_kernel_changes(finding, &hotspot->costs, explanation);
    describe_lines(finding, &hotspot->costs, explanation->direction);
}

void tp_find_compute_changes(struct tp_explanation *explanation, double effect_ns)
{
    struct tp_names *names = explanation->runs[TP_AFTER]->summary.names;
    struct tp_costs costs = tp_kernel_costs(explanation, tp_have_operators(explanation));
    // Operators are sampled, and so can miss work that only some steps do.
    if (effect_of(&costs) / effect_ns < 0.5) {
        free(costs.rows.items);
        costs = tp_kernel_costs(explanation, false);
    }
    for (size_t i = 0;
         i < MOST_HOTSPOTS && explanation->direction * effect_of(&costs) > (i ? explanation->least_ns : 0);
         i++) {
        struct tp_hotspot hotspot = tp_take_hotspot(&costs, names, TP_MEASURE_TIME, explanation->direction);
        add_hotspot(explanation, &hotspot, !i);
        free(hotspot.costs.rows.items);
    }
    free(costs.rows.items);
}

void tp_find_recomputation(struct tp_explanation *explanation)
{
    if (!tp_have_operators(explanation))
        return;
    struct tp_costs costs = tp_kernel_costs(explanation, true);
    size_t kept = 0;
    for (size_t i = 0; i < costs.rows.count; i++)
        if (costs.rows.items[i].key.phase == TP_PHASE_RECOMPUTATION)
            costs.rows.items[kept++] = costs.rows.items[i];
    costs.rows.count = kept;
    struct tp_cost_group sum = tp_sum_costs(&costs);
    enum tp_side slow = explanation->direction > 0 ? TP_AFTER : TP_BEFORE;
    if (sum.top[slow] && !sum.top[!slow]) {
        struct tp_buffer title = {0};
        tp_buffer_printf(&title,
                         "The backward pass %s recomputes forward work, as with gradient checkpointing: ",
                         slow == TP_AFTER ? "now" : "no longer");
        tp_say_count(&title, round(sum.sides[slow].count));
        tp_buffer_printf(&title, " kernels and %s a step", tp_duration_figure(sum.sides[slow].ns).text);
        tp_add_finding(explanation, TP_ENTRY_COMPUTE, &title, NAN, NAN);
    }
    free(costs.rows.items);
}

void tp_describe_launch_changes(struct tp_explanation *explanation, struct tp_diff_finding *finding)
{
    struct tp_costs costs = tp_kernel_costs(explanation, tp_have_operators(explanation));
    struct tp_hotspot hotspot = tp_take_hotspot(&costs, explanation->runs[TP_AFTER]->summary.names,
                                                TP_MEASURE_RUNS, explanation->direction);
    struct tp_cost_group sum = tp_sum_costs(&hotspot.costs);
    struct tp_buffer phrase = {0};
    say_hotspot(&phrase, &hotspot);
    if (phrase.size) {
        tp_buffer_text(&phrase, ": ");
        tp_say_counts(&phrase, sum.sides[TP_BEFORE].count, sum.sides[TP_AFTER].count);
        tp_buffer_text(&phrase, " kernels a step");
    }
    tp_add_detail(finding, &phrase);
    tp_describe_operator_changes(finding, &hotspot.costs, explanation->direction, TP_MEASURE_RUNS);
    describe_lines(finding, &hotspot.costs, explanation->direction);
    free(hotspot.costs.rows.items);
    free(costs.rows.items);
}
