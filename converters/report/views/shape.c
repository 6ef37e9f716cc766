#include "converters/report/view.h"

static struct tp_table by_shape(const struct tp_report *report)
{
    return tp_query(report->summary, TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(shape), TP_IN_ANY_STAGE);
}

static void details(const struct tp_row *group, const struct tp_stats *companion, struct tp_table_row *row)
{
    (void)companion;
    row->details[0] = tp_facts_text(group->key.shape);
}

static void group_json(const struct tp_row *group, const struct tp_stats *companion, struct tp_json *json)
{
    (void)companion;
    tp_json_object(json, "shape");
    for (size_t i = 0; group->key.shape && i < group->key.shape->count; i++)
        tp_json_string(json, group->key.shape->items[i].name, group->key.shape->items[i].value);
    tp_json_end_object(json);
}

const struct tp_view tp_view_shape = {
    .group = by_shape, .heading = "Kernel and shape", .details = details, .group_json = group_json};
