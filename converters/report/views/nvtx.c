#include "converters/report/view.h"
#include "converters/summary/naming.h"

static struct tp_groups by_range(const struct tp_report *report)
{
    return tp_summary_group(report->summary, TP_TABLE_RANGES, TP_BY_STACK, TP_IN_ANY_PHASE);
}

static void group_json(const struct tp_group *group, struct tp_json *json)
{
    char *range = group->key.stack ? tp_range_text(group->key.stack) : NULL;
    tp_json_string(json, "range", range);
    free(range);
}

const struct tp_view tp_view_nvtx = {.group = by_range,
                                     .heading = "NVTX range",
                                     .label = tp_range_text,
                                     .group_json = group_json,
                                     .lacks_kernels = true};
