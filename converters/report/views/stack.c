#include "converters/knowledge/naming.h"
#include "converters/report/view.h"

// key.stack ends at the user's own line, and key.name is the kernel that took the most time there.
static struct tp_table by_line(const struct tp_report *report)
{
    struct tp_table kernels = tp_query_by_user_path(report->summary, TP_KERNEL_ROWS);
    struct tp_table lines = tp_table_by(&kernels, TP_BY(stack));
    // Lines are in the order in which they first occur among the kernels.
    size_t named = 0;
    TP_EACH(kernel, kernels.rows)
        if (named < lines.rows.count && lines.rows.items[named].key.stack == kernel->key.stack)
            lines.rows.items[named++].key.kernel = kernel->key.kernel;
    tp_table_release(&kernels);
    tp_table_sort_observed(&lines);
    return lines;
}

static char *label(const struct tp_call *stack)
{
    return tp_call_text(stack, false);
}

static void details(const struct tp_row *group, const struct tp_stats *companion, struct tp_table_row *row)
{
    (void)companion;
    const struct tp_call *stack = group->key.stack;
    row->details[0] = tp_strdup(stack ? stack->source : "");
    row->details[1] = tp_path_text("from", stack ? stack->caller : NULL);
    row->top_kernel = group->key.kernel;
}

static void group_json(const struct tp_row *group, const struct tp_stats *companion, struct tp_json *json)
{
    (void)companion;
    tp_json_string(json, "top_kernel", group->key.kernel);
    tp_place_json(json, group->key.stack);
}

const struct tp_view tp_view_stack = {
    .group = by_line, .heading = "Line", .label = label, .details = details, .group_json = group_json};
