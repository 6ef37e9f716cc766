#include "converters/findings/cause_text.h"
#include "converters/knowledge/naming.h"
#include "converters/report/ledger_json.h"
#include "converters/report/ledger_text.h"
#include "converters/report/view.h"

#include <math.h>

enum {
    SHOWN_CALLS = 5,
};

static bool is_idle(const struct tp_row *charge)
{
    return tp_entry_of(charge->key.cause) == TP_ENTRY_IDLE;
}

static void add_row(struct tp_text_table *table, const struct tp_step_profile *steps, const char *label,
                    const struct tp_row *charge, double whole_ns)
{
    char *count = charge->sum.count < 10 && steps->has_steps
                      ? tp_sprintf("%.2g", charge->sum.count)
                      : tp_strdup(tp_count_figure((uint64_t)TP_MIN(charge->sum.count + 0.5, 0x1p63)).text);
    struct tp_figure in_steps =
        isnan(tp_step_share(steps, charge)) ? (struct tp_figure){"-"} : tp_share_figure(charge->sum.steps, 1);
    struct tp_table_row *row =
        tp_text_row(table, (const char *[]){label, tp_duration_figure(charge->sum.ns).text,
                                            tp_share_figure(charge->sum.ns, whole_ns).text, count,
                                            steps->has_steps ? in_steps.text : NULL, NULL});
    const struct tp_call *own = tp_user_call(charge->key.stack ? charge->key.stack : charge->key.other);
    row->remark = tp_cost_text(charge);
    row->details[0] = own ? tp_strdup(own->source) : NULL;
    free(count);
}

static struct tp_text_table new_table(const struct tp_step_profile *steps, const char *label,
                                      const char *events)
{
    struct tp_text_table table = {0};
    tp_text_row(&table, (const char *[]){label, steps->has_steps ? "A step" : "Total", "Share", events,
                                         steps->has_steps ? "In steps" : NULL, NULL});
    return table;
}

static void write_calls(const struct tp_step_profile *steps, size_t top, struct tp_page *page)
{
    if (!steps->calls.rows.count)
        return;
    struct tp_text_table table =
        new_table(steps, "The host's calls, whether the GPU was idle or not", "Calls");
    for (size_t i = 0; i < TP_MIN(steps->calls.rows.count, top); i++) {
        const struct tp_row *call = &steps->calls.rows.items[i];
        add_row(&table, steps, tp_cause_titles[call->key.cause], call, tp_ledger_total_ns(steps));
    }
    tp_page_blank(page);
    tp_page_table(page, &table);
}

static void write_text(const struct tp_report *report, size_t top, struct tp_page *page)
{
    const struct tp_step_profile *steps = &report->steps;
    if (tp_ledger_absence(report)) {
        tp_page_line(page, TP_STYLE_PLAIN, "%s", tp_ledger_absence(report));
        return;
    }
    struct tp_text_table table = new_table(steps, "Idle time", "Gaps");
    size_t count = 0;
    double rest_ns = 0;
    for (size_t i = 0; i < steps->costs.rows.count; i++) {
        const struct tp_row *charge = &steps->costs.rows.items[i];
        if (is_idle(charge) && count++ < top)
            add_row(&table, steps, tp_cause_titles[charge->key.cause], charge, tp_ledger_total_ns(steps));
        else if (is_idle(charge))
            rest_ns += charge->sum.ns;
    }
    tp_page_table(page, &table);
    if (count > top)
        tp_page_line(page, TP_STYLE_FAINT, "%zu more, with %s. 'tpagent report --top 0' shows all.",
                     count - top, tp_duration_figure(rest_ns).text);
    write_calls(steps, top == SIZE_MAX ? top : TP_MIN(top, (size_t)SHOWN_CALLS), page);
}

static void write_json(const struct tp_report *report, struct tp_json *json)
{
    for (size_t i = 0; i < report->steps.costs.rows.count; i++)
        if (is_idle(&report->steps.costs.rows.items[i]))
            tp_cost_json(json, &report->steps, &report->steps.costs.rows.items[i]);
}

const struct tp_view tp_view_idle = {.text = write_text, .json = write_json};
