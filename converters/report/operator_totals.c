#include "converters/report/operator_view.h"

// Of all time. With more products than this whose work is unknown, the step's total is a lower bound.
#define NOTABLE_SHARE 0.01

struct totals {
    // Of kernels alone: all, with a phase and an operator, and with a module or in the optimizer.
    double kernel_ns;
    double operator_ns;
    double module_ns;
    // Without what causal masks save.
    double flops;
    bool flops_incomplete;
    // Over the whole step, idle time included. Each is NAN if it is unknown.
    struct tp_rate rate;
};

static struct totals totals_of(const struct tp_report *report)
{
    const struct tp_operator_profile *profile = &report->operators;
    const struct tp_measures *all = &profile->all.sum;
    struct totals totals = {.flops = all->flops - all->masked_flops, .rate = {NAN, NAN}};
    double uncounted_ns = 0;
    TP_EACH(row, profile->all.rows) {
        const struct tp_key *key = &(*row)->key;
        double ns = tp_is_transfer(key) ? 0 : (*row)->sum.ns;
        totals.kernel_ns += ns;
        totals.operator_ns += key->phase != TP_PHASE_UNKNOWN && key->op ? ns : 0;
        totals.module_ns += key->module || key->phase == TP_PHASE_OPTIMIZER ? ns : 0;
        uncounted_ns += tp_multiplies_matrices(key->op, key->kernel) && (*row)->sum.flops <= 0 ? ns : 0;
    }
    totals.flops_incomplete = uncounted_ns > NOTABLE_SHARE * totals.kernel_ns;
    const struct tp_step_profile *steps = &report->steps;
    struct tp_rate busy = tp_flop_rate(all);
    if (steps->mean_ns > 0 && profile->steps > 0 && busy.per_second > 0 && totals.flops > 0 &&
        !profile->example->operators.warm_up && !report->some_kernels) {
        totals.rate.per_second = 1e9 * totals.flops / steps->mean_ns;
        totals.rate.of_peak = busy.of_peak * totals.rate.per_second / busy.per_second /
                              TP_MAX(profile->example->devices.count, (size_t)1);
    }
    return totals;
}

void tp_operator_totals_text(const struct tp_report *report, struct tp_page *page)
{
    if (report->operators.steps <= 0 || !report->steps.has_steps)
        return;
    struct totals totals = totals_of(report);
    double percent = 100 * totals.rate.of_peak;
    if (totals.rate.per_second > 0)
        tp_page_line(page, TP_STYLE_PLAIN, "  It does %s%s, derived from shapes: %s%s",
                     totals.flops_incomplete ? "at least " : "", tp_amount_figure(totals.flops, "FLOP").text,
                     tp_amount_figure(totals.rate.per_second, "FLOP/s").text,
                     isnan(percent) ? "" : tp_text(", %.0f%% of the GPU's published peak", percent));
    double regions = tp_table_total(&report->operators.regions).calls;
    if (regions > 0)
        tp_page_line(page, TP_STYLE_PLAIN, "  It runs %s compiled region%s",
                     tp_mean_count_figure(regions).text, fabs(regions - 1) < 0.05 ? "" : "s");
}

void tp_operator_totals_json(const struct tp_report *report, struct tp_json *json)
{
    struct tp_sheet sheet = {.json = json};
    tp_sheet_begin(&sheet, "operator_findings");
    TP_EACH(finding, report->operator_findings.list) {
        tp_sheet_row(&sheet);
        tp_json_string(json, "kind", finding->kind);
        tp_json_double(json, "share_of_compute", finding->share);
        tp_sheet_phrase(&sheet, NULL, "text", finding->title);
    }
    tp_sheet_end(&sheet);

    const struct tp_operator_profile *profile = &report->operators;
    TP_JSON_OBJECT_IF(json, "operators", profile->example) {
        const Tpagent__Operators *example = &profile->example->operators;
        struct totals totals = totals_of(report);
        tp_json_uint(json, "processes", profile->processes);
        tp_json_double(json, "steps", profile->steps);
        tp_json_uint32s(json, "step_numbers", example->step_numbers, example->n_step_numbers);
        tp_json_bool(json, "warm_up", example->warm_up);
        tp_work_cells(&sheet, report, &profile->all.sum, false);
        tp_json_double(json, "with_phase_and_operator", tp_ratio(totals.operator_ns, totals.kernel_ns));
        tp_json_double(json, "with_module_or_optimizer", tp_ratio(totals.module_ns, totals.kernel_ns));
        tp_json_bool(json, "flops_incomplete", totals.flops_incomplete);
        tp_json_figure(json, "step_flops_per_s", totals.rate.per_second);
        tp_json_figure(json, "step_flops_of_peak", totals.rate.of_peak);
        TP_JSON_ARRAY(json, "compiled_regions")
            TP_EACH(region, profile->regions.rows)
                TP_JSON_OBJECT(json, NULL) {
                    tp_json_string(json, "name", region->key.op);
                    tp_json_double(json, "calls", region->sum.calls);
                    tp_call_json(json, "line", tp_user_call(region->key.stack));
                }
    }
}
