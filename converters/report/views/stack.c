#include "converters/knowledge/naming.h"
#include "converters/report/view.h"

// key.stack ends at the user's own line, and key.name is the kernel that took the most time there.
static struct tp_groups by_line(const struct tp_report *report)
{
    struct tp_tally kernels = tp_tally_by_user_path(report->summary, TP_TABLE_KERNELS);
    tp_tally_sort(&kernels);
    struct tp_tally lines = {0};
    for (size_t i = 0; i < kernels.count; i++) {
        const struct tp_tally_row *kernel = kernels.rows[i];
        struct tp_tally_row *line =
            tp_tally_row(&lines, &(struct tp_key){.stack = kernel->key.stack}, TPAGENT__PHASE__PHASE_STEADY);
        line->key.name = line->key.name ? line->key.name : kernel->key.name;
        tp_stats_merge(&line->stats, &kernel->stats);
    }
    tp_tally_release(&kernels);
    return tp_groups_from_tally(&lines);
}

static char *label(const struct tp_call *stack)
{
    return tp_call_text(stack, false);
}

static void details(const struct tp_group *group, struct tp_table_row *row)
{
    const struct tp_call *stack = group->key.stack;
    row->details[0] = tp_strdup(stack ? stack->source : "");
    row->details[1] = tp_path_text("from", stack ? stack->caller : NULL);
    row->top_kernel = group->key.name;
}

static void group_json(const struct tp_group *group, struct tp_json *json)
{
    tp_json_string(json, "top_kernel", group->key.name);
    tp_place_json(json, group->key.stack);
}

const struct tp_view tp_view_stack = {
    .group = by_line, .heading = "Line", .label = label, .details = details, .group_json = group_json};
