#include "converters/report/view.h"

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    uint64_t dimensions = TP_BY(kernel) | TP_BY(shape);
    TP_SCOPED(tp_table) shapes = tp_query(report->summary, TP_KERNEL_ROWS, dimensions, TP_IN_ANY_STAGE);
    TP_EACH(row, shapes.rows) {
        if (!tp_sheet_top_row(sheet, row->sum.ns))
            continue;
        tp_sheet_kernel(sheet, "Kernel and shape", "name", row->key.kernel);
        tp_run_cells(sheet, report, row, NULL);
        sheet->row.details[0] = tp_temporary(tp_facts_text(row->key.shape));
        if (sheet->json)
            tp_facts_json(sheet->json, "shape", row->key.shape);
    }
}

const struct tp_view tp_view_shape = {.describe = describe, .of_runs = true};
