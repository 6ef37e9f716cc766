// By CUDA graph and the line that replays it.
#include "converters/report/view.h"

static const char *replays_text(const struct tp_stats *replays)
{
    if (!replays->count)
        return "its replays were not observed";
    return tp_text("%s replay%s, from first kernel to last: mean %s, %s",
                   tp_count_figure(replays->count).text, tp_plural(replays->count),
                   tp_duration_figure(tp_stats_mean(replays)).text, tp_quantiles_text(replays));
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    TP_SCOPED(tp_table) graphs = tp_query_by_user_path(report->summary, TP_GRAPH_ROWS);
    TP_SCOPED(tp_table) all_replays = tp_query_by_user_path(report->summary, TP_REPLAY_ROWS);
    if (!graphs.rows.count)
        tp_page_line(sheet->page, TP_STYLE_PLAIN, "No kernel ran inside a CUDA graph.");
    TP_EACH(row, graphs.rows) {
        if (!tp_sheet_top_row(sheet, row->sum.ns))
            continue;
        const struct tp_stats *replays = &tp_table_row(&all_replays, &row->key)->stats;
        tp_sheet_kernel(sheet, "Graph", "name", row->key.kernel);
        tp_run_cells(sheet, report, row, NULL);
        sheet->row.details[0] = replays_text(replays);
        sheet->row.details[1] = tp_path_text("at", row->key.stack);
        if (sheet->json) {
            tp_place_json(sheet->json, row->key.stack);
            TP_JSON_OBJECT_IF(sheet->json, "replays", replays->count)
                tp_stats_json(sheet->json, replays);
        }
    }
}

const struct tp_view tp_view_graph = {.describe = describe, .of_runs = true, .lacks_kernels = true};
