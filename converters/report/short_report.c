#include "converters/report/short_report.h"

#include "converters/collect/from_trace.h"
#include "converters/report/report.h"

enum {
    SHOWN_KERNELS = 10,
};

void tp_print_short_report(const char *trace_folder, const char *run_id, FILE *to)
{
    struct tp_selection selection = TP_SELECT_DEFAULT;
    selection.runs = (struct tp_text_list){{.items = &run_id, .count = 1}};
    struct tp_trace *trace = tp_trace_open(&trace_folder, 1, &selection, 0);
    if (!trace)
        return;
    struct tp_summary summary = {.names = tp_names_new()};
    tp_summary_add_trace(&summary, trace);
    tp_summary_settle(&summary);
    tp_trace_close(trace);
    struct tp_report report = tp_report_make(&summary);
    struct tp_page page = tp_page_for(to);
    tp_report_text(&report, 0, SHOWN_KERNELS, true, &page);
    tp_page_print(&page, to);
    tp_report_release(&report);
    tp_summary_release(&summary);
    tp_names_free(summary.names);
}
