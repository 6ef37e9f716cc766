#include "converters/knowledge/naming.h"
#include "converters/report/view.h"

// The times for which each range was open on the host.
static struct tp_table spans_of(const struct tp_report *report)
{
    return tp_query(report->summary, TP_SPAN_ROWS, TP_BY(stack), TP_IN_ANY_STAGE);
}

// A range that launches nothing itself, such as that of an input pipeline, has only its spans.
static struct tp_table by_range(const struct tp_report *report)
{
    struct tp_table ranges = tp_query(report->summary, TP_RANGE_ROWS, TP_BY(stack), TP_IN_ANY_STAGE);
    struct tp_table spans = spans_of(report);
    TP_EACH(span, spans.rows)
        tp_table_row(&ranges, &span->key);
    tp_table_release(&spans);
    return ranges;
}

static void group_json(const struct tp_row *group, const struct tp_stats *companion, struct tp_json *json)
{
    char *range = group->key.stack ? tp_range_text(group->key.stack) : NULL;
    tp_json_string(json, "range", range);
    free(range);
    tp_companion_json(json, "wall", companion);
}

const struct tp_view tp_view_nvtx = {.group = by_range,
                                     .companions = spans_of,
                                     .heading = "NVTX range",
                                     .companion = "Wall time",
                                     .label = tp_range_text,
                                     .group_json = group_json,
                                     .lacks_kernels = true};
