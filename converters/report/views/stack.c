// By the call path down to the user's own line.
#include "converters/report/view.h"

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    TP_SCOPED(tp_table) kernels = tp_query_by_user_path(report->summary, TP_KERNEL_ROWS);
    TP_SCOPED(tp_table) lines = tp_table_by(&kernels, TP_BY(stack));
    // Lines are in the order in which they first occur among the kernels, so each meets its top kernel first.
    size_t named = 0;
    TP_EACH(kernel, kernels.rows)
        if (named < lines.rows.count && lines.rows.items[named].key.stack == kernel->key.stack)
            lines.rows.items[named++].key.kernel = kernel->key.kernel;
    TP_SCOPED(tp_table) stacks = tp_query(report->summary, TP_KERNEL_ROWS, TP_BY(stack), TP_IN_ANY_STAGE);
    tp_note_libraries(&lines, &stacks, report->summary->names);
    tp_table_sort_observed(&lines);

    TP_EACH(row, lines.rows) {
        if (!tp_sheet_top_row(sheet, row->sum.ns))
            continue;
        const struct tp_call *stack = row->key.stack;
        tp_sheet_text(sheet, "Line", NULL, tp_line_text(stack));
        tp_run_cells(sheet, report, row, NULL);
        tp_sheet_text(sheet, NULL, "top_kernel", row->key.kernel);
        tp_line_details(sheet, stack, row->key.other);
        sheet->row.top_kernel = row->key.kernel;
        if (sheet->json)
            tp_path_json(sheet->json, stack, row->key.other);
    }
}

const struct tp_view tp_view_stack = {.describe = describe, .of_runs = true};
