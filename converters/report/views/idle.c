// By cause and line of idle time. The text has a second table, of the host's calls.
#include "converters/report/view.h"

enum {
    SHOWN_CALLS = 5,
};

// heading is that of the labels, and events that of the counts.
static void describe_cost(struct tp_sheet *sheet, const char *heading, const char *events,
                          const struct tp_step_profile *steps, const struct tp_row *cost)
{
    const struct tp_key *key = &cost->key;
    double count = cost->sum.count;
    tp_sheet_text(sheet, heading, NULL, tp_cause_titles[key->cause]);
    tp_sheet_mean_duration(sheet, steps->has_steps ? "A step" : "Total", "ns", cost->sum.ns);
    tp_sheet_part(sheet, "Share", NULL, cost->sum.ns, steps->total_ns);
    tp_sheet_figure(sheet, events, "count", count,
                    count < 10 && steps->has_steps ? tp_text("%.2g", count)
                                                   : tp_count_figure(tp_whole(count)).text);
    tp_sheet_share(sheet, steps->has_steps ? "In steps" : NULL, "step_share", tp_step_share(steps, cost));
    if (sheet->page) {
        sheet->row.remark = tp_cost_text(cost);
        sheet->row.details[0] = tp_source_text(tp_user_call(tp_cause_stack(key)));
        return;
    }
    tp_json_string(sheet->json, "entry", tp_entry_names[tp_entry_of(key->cause)]);
    tp_json_string(sheet->json, "cause", tp_cause_names[key->cause]);
    tp_json_string(sheet->json, "detail", key->detail);
    tp_json_bool(sheet->json, "inferred", key->inferred);
    tp_json_string(sheet->json, "text", tp_cause_text(key));
    tp_path_json(sheet->json, tp_user_call(key->stack), tp_place_of(key->stack).library);
    tp_call_json(sheet->json, "other_line", tp_user_call(key->other));
    tp_json_double(sheet->json, "bytes", cost->sum.bytes);
}

void tp_costs_json(struct tp_json *json, const char *key, const struct tp_step_profile *steps,
                   const struct tp_table *costs)
{
    struct tp_sheet sheet = {.json = json};
    tp_sheet_begin(&sheet, key);
    TP_EACH(cost, costs->rows) {
        tp_sheet_row(&sheet);
        describe_cost(&sheet, NULL, NULL, steps, cost);
    }
    tp_sheet_end(&sheet);
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    const struct tp_step_profile *steps = &report->steps;
    if (sheet->page && tp_ledger_absence(report)) {
        tp_page_line(sheet->page, TP_STYLE_PLAIN, "%s", tp_ledger_absence(report));
        return;
    }
    TP_EACH(cost, steps->costs.rows)
        if (tp_entry_of(cost->key.cause) == TP_ENTRY_IDLE && tp_sheet_top_row(sheet, cost->sum.ns))
            describe_cost(sheet, "Idle time", "Gaps", steps, cost);
    if (tp_sheet_needs_headings(sheet))
        describe_cost(sheet, "Idle time", "Gaps", steps, &(struct tp_row){0});
    if (sheet->hidden)
        sheet->notes[0] = tp_text("%zu more, with %s. 'tpagent report --top 0' shows all.", sheet->hidden,
                                  tp_duration_figure(sheet->hidden_ns).text);
    if (!sheet->page || !steps->calls.rows.count)
        return;

    tp_sheet_end(sheet);
    tp_page_blank(sheet->page);
    tp_sheet_begin(sheet, NULL);
    sheet->top = TP_MIN(sheet->top, (size_t)SHOWN_CALLS);
    TP_EACH(call, steps->calls.rows)
        if (tp_sheet_top_row(sheet, call->sum.ns))
            describe_cost(sheet, "The host's calls, whether the GPU was idle or not", "Calls", steps, call);
}

const struct tp_view tp_view_idle = {.describe = describe};
