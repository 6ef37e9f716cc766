// By NVTX range, with the time for which it was open on the host.
#include "converters/report/view.h"

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    TP_SCOPED(tp_table) ranges = tp_query(report->summary, TP_RANGE_ROWS, TP_BY(stack), TP_IN_ANY_STAGE);
    TP_SCOPED(tp_table) spans = tp_query(report->summary, TP_SPAN_ROWS, TP_BY(stack), TP_IN_ANY_STAGE);
    // A range that launches nothing itself, such as that of an input pipeline, has only its spans.
    TP_EACH(span, spans.rows)
        tp_table_row(&ranges, &span->key);

    TP_EACH(row, ranges.rows) {
        if (!tp_sheet_top_row(sheet, row->sum.ns))
            continue;
        const char *name = tp_temporary(tp_range_text(row->key.stack));
        const struct tp_stats *wall = &tp_table_row(&spans, &row->key)->stats;
        tp_sheet_text(sheet, "NVTX range", NULL, name);
        tp_sheet_text(sheet, NULL, "range", row->key.stack ? name : NULL);
        tp_run_cells(sheet, report, row, NULL);
        tp_sheet_mean_duration(sheet, "Wall time", NULL, wall->count ? (double)wall->total_ns : NAN);
        if (sheet->json)
            TP_JSON_OBJECT_IF(sheet->json, "wall", wall->count)
                tp_stats_json(sheet->json, wall);
    }
}

const struct tp_view tp_view_nvtx = {.describe = describe, .of_runs = true, .lacks_kernels = true};
