#include "converters/report/operator_view.h"

// Of all time. With more kernels than this whose work is unknown, the step's total is a lower bound.
#define NOTABLE_SHARE 0.01

// The FLOPs or the bytes of a step.
struct step_work {
    double amount;
    bool incomplete;
    // Over the whole step, idle time included. Each is NAN if it is unknown.
    double per_second;
    double of_peak;
    // The sampled steps hold more work than fits into the mean step.
    bool exceeds_step;
};

struct totals {
    // Of kernels alone: all, with a phase and an operator, and with a module or in the optimizer.
    double kernel_ns;
    double operator_ns;
    double module_ns;
    // Without what causal masks save.
    struct step_work flops;
    struct step_work bytes;
};

// rated is the part of the amount whose peak is known, which stands for the rest.
static struct step_work step_work_of(const struct tp_report *report, double amount, struct tp_effort rated,
                                     bool incomplete)
{
    const struct tp_operator_profile *profile = &report->operators;
    struct step_work work = {amount, incomplete, NAN, NAN, false};
    double step_ns = report->steps.mean_ns;
    if (!(step_ns > 0 && profile->steps > 0 && rated.amount > 0 && amount > 0) ||
        profile->example->operators.warm_up || report->some_kernels)
        return work;
    double gpus = (double)TP_MAX(profile->example->devices.count, (size_t)1);
    double of_peak = rated.at_peak_ns * amount / rated.amount / step_ns / gpus;
    work.exceeds_step = of_peak > 1;
    work.per_second = work.exceeds_step ? NAN : 1e9 * amount / step_ns;
    work.of_peak = work.exceeds_step ? NAN : of_peak;
    return work;
}

static struct totals totals_of(const struct tp_report *report)
{
    const struct tp_operator_profile *profile = &report->operators;
    const struct tp_measures *all = &profile->all.sum;
    struct totals totals = {0};
    double without_flops_ns = 0, without_bytes_ns = 0;
    TP_EACH(row, profile->all.rows) {
        const struct tp_key *key = &(*row)->key;
        double ns = tp_is_transfer(key) ? 0 : (*row)->sum.ns;
        totals.kernel_ns += ns;
        totals.operator_ns += key->phase != TP_PHASE_UNKNOWN && key->op ? ns : 0;
        totals.module_ns += key->module || key->phase == TP_PHASE_OPTIMIZER ? ns : 0;
        without_flops_ns += tp_multiplies_matrices(key->op, key->kernel) && (*row)->sum.flops <= 0 ? ns : 0;
        without_bytes_ns += (*row)->sum.bytes <= 0 ? ns : 0;
    }
    double notable_ns = NOTABLE_SHARE * totals.kernel_ns;
    totals.flops =
        step_work_of(report, all->flops - all->masked_flops, all->products, without_flops_ns > notable_ns);
    totals.bytes = step_work_of(report, all->bytes, all->memory, without_bytes_ns > notable_ns);
    return totals;
}

static void describe_work(struct tp_page *page, const struct step_work *work, bool of_memory)
{
    if (isnan(work->per_second) && !work->exceeds_step)
        return;
    const char *rate = tp_rate_text((struct tp_rate){.of_memory = of_memory, .per_second = work->per_second});
    if (work->exceeds_step)
        rate = "no rate, as the GPU's peak allows less in the mean step";
    else if (!isnan(work->of_peak))
        rate = tp_text("%s, %.0f%% of the GPU's published %s", rate, 100 * work->of_peak,
                       of_memory ? "memory bandwidth" : "peak");
    tp_page_line(page, TP_STYLE_PLAIN, "  It %s %s%s, derived from shapes: %s", of_memory ? "moves" : "does",
                 work->incomplete ? "at least " : "",
                 tp_amount_figure(work->amount, of_memory ? "B" : "FLOP").text, rate);
}

void tp_operator_totals_text(const struct tp_report *report, struct tp_page *page)
{
    if (report->operators.steps <= 0 || !report->steps.has_steps)
        return;
    struct totals totals = totals_of(report);
    bool of_memory = tp_memory_limits_products(&report->operators.all.sum);
    describe_work(page, of_memory ? &totals.bytes : &totals.flops, of_memory);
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
        tp_json_bool(json, "flops_incomplete", totals.flops.incomplete);
        tp_json_figure(json, "step_flops_per_s", totals.flops.per_second);
        tp_json_figure(json, "step_flops_of_peak", totals.flops.of_peak);
        tp_json_bool(json, "bytes_incomplete", totals.bytes.incomplete);
        tp_json_figure(json, "step_bytes_per_s", totals.bytes.per_second);
        tp_json_figure(json, "step_bytes_of_peak", totals.bytes.of_peak);
        tp_json_bool(json, "memory_limits_products", tp_memory_limits_products(&profile->all.sum));
        TP_JSON_ARRAY(json, "compiled_regions")
            TP_EACH(region, profile->regions.rows)
                TP_JSON_OBJECT(json, NULL) {
                    tp_json_string(json, "name", region->key.op);
                    tp_json_double(json, "calls", region->sum.calls);
                    tp_call_json(json, "line", tp_user_call(region->key.stack));
                }
    }
}
