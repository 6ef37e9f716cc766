// The kinds of step, and the time without work.
#include "converters/report/view.h"

enum {
    // The line names this many, so that it stays one. The table has all.
    NAMED_KINDS = 4,
};

void tp_write_kinds_line(const struct tp_report *report, struct tp_page *page)
{
    size_t count = report->kinds.list.count;
    const struct tp_kind_profile *kinds = report->kinds.list.items;
    const char *text = "";
    for (size_t i = 0; count > 1 && i < TP_MIN(count, (size_t)NAMED_KINDS); i++) {
        const struct tp_step_profile *steps = &kinds[i].steps;
        const char *separator = !i                                      ? "Kinds: "
                                : kinds[i].beside > kinds[i - 1].beside ? "; beside that, "
                                                                        : ", ";
        text = tp_text("%s%s%s", text, separator, tp_short_kind(steps->kind));
        if (steps->durations.count)
            text = tp_text("%s %s x %s", text, tp_count_figure(tp_counted_steps(steps)).text,
                           tp_duration_figure(steps->mean_ns).text);
    }
    if (count > NAMED_KINDS)
        text = tp_text("%s and %zu more", text, count - NAMED_KINDS);
    uint64_t no_work_ns = report->steps.has_steps ? report->steps.leader->steps.no_work_ns : 0;
    if (no_work_ns)
        text = tp_concat(
            text, ". ",
            tp_text("No work for %s, which is in no step", tp_duration_figure((double)no_work_ns).text));
    if (text[0])
        tp_page_line(page, TP_STYLE_PLAIN, "  %s.", text);
}

void tp_write_kinds_table(const struct tp_report *report, struct tp_page *page)
{
    if (report->kinds.list.count < 2)
        return;
    struct tp_sheet sheet = {.page = page};
    tp_sheet_begin(&sheet, NULL);
    TP_EACH(kind, report->kinds.list) {
        const struct tp_step_profile *steps = &kind->steps;
        bool is_timed = steps->durations.count > 0;
        tp_sheet_row(&sheet);
        tp_sheet_text(&sheet, "Kind of step", NULL,
                      kind->beside ? tp_text("%s (beside)", steps->kind) : steps->kind);
        tp_sheet_count(&sheet, "Steps", NULL, tp_counted_steps(steps));
        tp_sheet_mean_duration(&sheet, "Mean", NULL, is_timed ? steps->mean_ns : NAN);
        tp_sheet_mean_duration(&sheet, "p50", NULL,
                               is_timed ? (double)tp_stats_quantile(&steps->durations, 0.5) : NAN);
        tp_entry_cells(&sheet, steps->has_ledger ? steps->ns : NULL);
        tp_sheet_figure(&sheet, "Kernels", NULL, 0,
                        steps->has_ledger ? tp_mean_count_figure(steps->runs).text : "-");
    }
    tp_sheet_end(&sheet);
    tp_page_blank(page);
}

static void cost_json(struct tp_json *json, const struct tp_fitted_cost *cost)
{
    tp_json_double(json, "ns", cost->ns);
    tp_json_double(json, "error_ns", cost->error_ns);
}

static void fit_json(struct tp_json *json, const struct tp_load_fit *fit)
{
    TP_JSON_OBJECT_IF(json, "fit", fit->step.state == TP_FIT_KNOWN) {
        TP_JSON_OBJECT(json, "step")
            cost_json(json, &fit->step);
        for (size_t unit = 0; unit < TP_LOAD_UNITS; unit++)
            TP_JSON_OBJECT_IF(json, tp_load_unit_names[unit], fit->units[unit].state == TP_FIT_KNOWN)
                cost_json(json, &fit->units[unit]);
        TP_JSON_OBJECT_IF(json, "outside_graphs", fit->outside_graphs.state == TP_FIT_KNOWN)
            cost_json(json, &fit->outside_graphs);
        TP_JSON_ARRAY(json, "joint")
            for (size_t unit = 0; unit < TP_LOAD_UNITS; unit++)
                if (fit->units[unit].state == TP_FIT_JOINT)
                    TP_JSON_OBJECT(json, NULL) {
                        tp_json_string(json, "unit", tp_load_unit_names[unit]);
                        cost_json(json, &fit->units[unit]);
                    }
        tp_json_double(json, "misfit", fit->misfit);
    }
}

void tp_kinds_json(struct tp_json *json, const struct tp_kind_profiles *kinds)
{
    TP_JSON_ARRAY(json, "kinds")
        TP_EACH(kind, kinds->list)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "name", kind->steps.kind);
                tp_json_bool(json, "beside", kind->beside);
                tp_step_figures_json(json, &kind->steps);
                for (size_t unit = 0; unit < TP_LOAD_UNITS; unit++)
                    tp_json_figure(json, tp_text("%ss", tp_load_unit_names[unit]), kind->load.mean[unit]);
                tp_json_figure(json, "padding", kind->load.padding);
                tp_json_figure(json, "outside_graphs", kind->load.outside_graphs);
                fit_json(json, &kind->fit);
            }
}
