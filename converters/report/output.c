// The order of a report's sections, in text and in JSON.
#include "converters/collect/from_trace.h"
#include "converters/report/operator_view.h"

enum {
    BRIEF_FINDINGS = 3,
    BRIEF_KERNELS = 10,
};

void tp_write_unnamed(struct tp_page *page, size_t count)
{
    if (count > TP_NAMED_IN_TEXT)
        tp_page_line(page, TP_STYLE_FAINT, "  and %zu more, which --json lists", count - TP_NAMED_IN_TEXT);
}

void tp_write_view(const struct tp_view *view, const struct tp_report *report, struct tp_sheet *sheet)
{
    if (view->of_runs && sheet->page && !report->kernels.rows.count) {
        tp_page_line(sheet->page, TP_STYLE_PLAIN, "No kernel run %s.",
                     report->selection[0] ? "matches the selection" : "was recorded");
        return;
    }
    tp_sheet_begin(sheet, view == tp_views[0] ? "kernels" : "rows");
    if (!view->of_operators || tp_operator_preface(report, sheet->page))
        view->describe(report, sheet);
    if (view->of_operators)
        sheet->notes[1] = tp_rates_note(report);
    double whole_ns = view->of_runs ? report->estimated_ns : report->operators.all.sum.ns;
    if (sheet->hidden && (view->of_runs || view->of_operators))
        sheet->notes[0] = tp_text("%zu more, with %s of the time. 'tpagent report --top 0' shows all.",
                                  sheet->hidden, tp_share_figure(sheet->hidden_ns, whole_ns).text);
    tp_sheet_end(sheet);
}

void tp_report_text(const struct tp_report *report, int view, size_t top, bool brief, struct tp_page *page)
{
    page->kernels = tp_report_kernel_names(report);
    tp_report_alarms(report, page);
    bool has_steps = !tp_views[view]->of_whole_job;
    if (has_steps) {
        tp_write_ledger(report, true, page);
        tp_write_step_findings(report, brief ? BRIEF_FINDINGS : TP_NAMED_IN_TEXT, page);
        tp_write_kinds_table(report, page);
    }
    tp_write_job_line(report, page);
    if (has_steps)
        tp_report_totals(report, page);
    tp_report_troubles(report, page);
    tp_page_blank(page);
    tp_write_view(tp_views[view], report, &(struct tp_sheet){.page = page, .top = top});
    if (has_steps && !brief)
        tp_report_remarks(report, page);
}

void tp_report_json(const struct tp_report *report, int view, struct tp_json *json)
{
    TP_JSON_OBJECT(json, NULL) {
        tp_totals_json(report, json);
        tp_ledger_json(report, json);
        tp_whole_job_json(json, "whole_job", &report->whole_job);
        tp_tail_json(json, &report->whole_job.tail);
        tp_alarms_json(report, json);
        tp_troubles_json(report, json);
        tp_write_view(tp_views[0], report, &(struct tp_sheet){.json = json});
        tp_json_string(json, "by", tp_view_names[view]);
        if (view)
            tp_write_view(tp_views[view], report, &(struct tp_sheet){.json = json});
    }
    tp_json_end_line(json);
}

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
    struct tp_report report = tp_report_make(&summary, &selection);
    struct tp_page page = tp_page_for(to);
    tp_report_text(&report, 0, BRIEF_KERNELS, true, &page);
    tp_page_print(&page, to);
    tp_report_release(&report);
    tp_summary_release(&summary);
    tp_names_free(summary.names);
}
