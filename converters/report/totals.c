// All the GPUs' work and state, their longest gaps, and the kernels worth a look.
#include "converters/report/view.h"

enum {
    NAMED_VALUES = 6,
    NOTABLE_WARM_UP_DIVISOR = 20,
};

#define NOTABLE_OVERLAP 1.1

static const char *const transfer_titles[TP_TRANSFER_KINDS] = {
    "other copy", "host to device", "device to host", "device to device", "peer to peer", "memset"};

static void write_activity(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_activity *activity = &report->activity;
    double busy_ns = activity->busy_ns, idle_ns = activity->idle_ns;
    const char *no_work =
        tp_text(" (%s without work)", tp_duration_figure(fmin(activity->no_work_ns, idle_ns)).text);
    if (!report->some_kernels && activity->busy_ns)
        tp_page_line(page, TP_STYLE_PLAIN, "GPU busy %s (%s), idle %s%s%s%s",
                     tp_duration_figure(busy_ns).text, tp_share_figure(busy_ns, busy_ns + idle_ns).text,
                     tp_duration_figure(idle_ns).text, activity->no_work_ns ? no_work : "",
                     activity->uncertain_ns ? ", both within " : "",
                     activity->uncertain_ns ? tp_duration_figure(activity->uncertain_ns).text : "");
    if (!report->kernels_only && activity->busy_ns && activity->kernel_ns > NOTABLE_OVERLAP * busy_ns)
        tp_page_line(page, TP_STYLE_PLAIN, "Runs overlap, %.1f at a time on average, and each counts in full",
                     activity->kernel_ns / busy_ns);
    struct tp_buffer copies = {0};
    for (size_t kind = 0; kind < TP_TRANSFER_KINDS; kind++) {
        const struct tp_transfer_totals *totals = &activity->transfers[kind];
        if (totals->count)
            tp_buffer_printf(&copies, "%s%s %s (%s in %s)", copies.size ? "; " : "",
                             tp_count_figure(totals->count).text, transfer_titles[kind],
                             tp_bytes_figure(totals->bytes).text, tp_duration_figure(totals->total_ns).text);
    }
    if (copies.size)
        tp_page_line(page, TP_STYLE_PLAIN, "Copies: %s", tp_buffer_temporary(&copies));
}

static void write_gpu_state(const struct tp_report *report, struct tp_page *page)
{
    struct tp_gpu_state state = tp_gpu_state_of(report->summary);
    const Tpagent__Gauge *gauges = state.gauges;
    TP_SCOPED(tp_buffer) text = {0};
    if (gauges[TP_GAUGE_CLOCK_MHZ].count)
        tp_buffer_printf(&text, "; clock %.0f MHz", tp_gauge_mean(&state, TP_GAUGE_CLOCK_MHZ));
    if (text.size && gauges[TP_GAUGE_MAX_CLOCK_MHZ].count)
        tp_buffer_printf(&text, " of %.0f", gauges[TP_GAUGE_MAX_CLOCK_MHZ].max);
    tp_say_clock_reasons(&text, text.size ? ", held back by " : "; held back by ", &state);
    if (gauges[TP_GAUGE_POWER_MW].count)
        tp_buffer_printf(&text, "; %.0f W", tp_gauge_mean(&state, TP_GAUGE_POWER_MW) / 1000);
    if (gauges[TP_GAUGE_POWER_MW].count && gauges[TP_GAUGE_POWER_LIMIT_MW].count)
        tp_buffer_printf(&text, " of %.0f", gauges[TP_GAUGE_POWER_LIMIT_MW].max / 1000);
    if (gauges[TP_GAUGE_TEMPERATURE_C].count)
        tp_buffer_printf(&text, "; up to %.0f C", gauges[TP_GAUGE_TEMPERATURE_C].max);
    if (gauges[TP_GAUGE_MEMORY_BYTES].count)
        tp_buffer_printf(&text, "; up to %s in use",
                         tp_amount_figure(gauges[TP_GAUGE_MEMORY_BYTES].max, "B").text);
    static const char *const units[] = {"SMs", "tensor cores", "DRAM"};
    for (size_t i = 0; i < TP_COUNT(units); i++)
        if (gauges[TP_GAUGE_SM_USE + i].count)
            tp_buffer_printf(&text, "; %s %.0f%%", units[i], tp_gauge_mean(&state, TP_GAUGE_SM_USE + i) / 10);
    Tpagent__Gauge others = gauges[TP_GAUGE_OTHER_PROCESSES];
    if (others.max > 0)
        tp_buffer_printf(&text, "; shared with %s%.0f other process%s",
                         others.min < others.max ? "up to " : "", others.max, others.max > 1 ? "es" : "");
    if (text.size)
        tp_page_line(page, TP_STYLE_PLAIN, "GPU state:%s", tp_buffer_string(&text) + 1);
}

void tp_report_totals(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_activity *activity = &report->activity;
    size_t processes = report->summary->processes.count;
    tp_page_line(page, TP_STYLE_HEADING, "%s kernel run%s took %s of GPU time in %zu process%s%s",
                 tp_count_figure(activity->runs).text, tp_plural(activity->runs),
                 tp_duration_figure(activity->kernel_ns).text, processes, processes == 1 ? "" : "es",
                 report->run_count > 1 ? tp_text(" of %zu runs", report->run_count) : "");
    if (report->run_count > 1)
        tp_page_line(page, TP_STYLE_PLAIN,
                     "The runs are added up. --by process lists them, and --run picks one.");
    if (report->selection[0])
        tp_page_line(page, TP_STYLE_PLAIN, "Selection: %s", report->selection);
    if (report->warm_up_ns > activity->kernel_ns / NOTABLE_WARM_UP_DIVISOR)
        tp_page_line(page, TP_STYLE_PLAIN, "%s of that is warm-up and autotuning, which --steady leaves out",
                     tp_share_figure(report->warm_up_ns, activity->kernel_ns).text);
    write_activity(report, page);
    write_gpu_state(report, page);
    double coverage = tp_loss_coverage(&report->losses);
    if (report->sampled)
        tp_page_line(page, TP_STYLE_PLAIN,
                     "Recorded in windows, coverage %.3g%%. Counts and totals are observed. Estimated GPU "
                     "time: %s +-%s (95%% range).",
                     100 * coverage, tp_duration_figure(report->estimated_ns).text,
                     tp_duration_figure(tp_error_of(report->variation.variance)).text);
    else if (coverage < 0.9995)
        tp_page_line(page, TP_STYLE_PLAIN, "Coverage %s: recording was off for the rest of the time.",
                     tp_share_figure(coverage, 1).text);
}

static void write_recompilation(const struct tp_recompilation *recompilation, struct tp_page *page)
{
    tp_page_line(page, TP_STYLE_PLAIN, "  %s was compiled %zu times%s",
                 tp_page_kernel_name(page, recompilation->kernel), recompilation->compilations,
                 recompilation->differences.count ? ", with different"
                                                  : "; nothing recorded differs but the hash");
    TP_EACH(difference, recompilation->differences) {
        const struct tp_facts *values = *difference;
        const char *text = values->items[0].value;
        for (size_t i = 1; i < values->count && i <= NAMED_VALUES; i++)
            text = tp_text("%s, %s", text, i < NAMED_VALUES ? values->items[i].value : "...");
        tp_page_line(page, TP_STYLE_PLAIN, "    %s: %s", values->items[0].name, text);
    }
}

void tp_report_remarks(const struct tp_report *report, struct tp_page *page)
{
    if (report->gaps.count)
        tp_page_section(page, "Longest idle gaps");
    TP_EACH(item, report->gaps) {
        const struct tp_gap *gap = &item->gap;
        const char *process = report->summary->processes.count > 1 ? item->process->header->process : NULL;
        const char *line = gap->stack ? tp_line_and_library_text(gap->stack) : NULL;
        tp_page_line(
            page, TP_STYLE_PLAIN, "  %s at %.3f s%s, before %s%s", tp_duration_figure(gap->duration_ns).text,
            gap->start_ns / 1e9, tp_prefixed(" in ", process),
            tp_page_kernel_name(page, gap->kernel ? gap->kernel : "a copy"), tp_prefixed(" from ", line));
    }

    const struct tp_build_findings *builds = &report->builds;
    if (builds->spills.count || builds->recompilations.count)
        tp_page_section(page, "Worth a look");
    for (size_t i = 0; i < builds->spills.count && i < TP_NAMED_IN_TEXT; i++) {
        const struct tp_spill *spill = &builds->spills.items[i];
        tp_page_line(page, TP_STYLE_PLAIN,
                     "  %s spills to local memory: %" PRIu64 " bytes a thread, with %" PRIu64 " registers",
                     tp_page_kernel_name(page, spill->kernel), spill->bytes, spill->registers);
    }
    tp_write_unnamed(page, builds->spills.count);
    for (size_t i = 0; i < builds->recompilations.count && i < TP_NAMED_IN_TEXT; i++)
        write_recompilation(&builds->recompilations.items[i], page);
    tp_write_unnamed(page, builds->recompilations.count);
}

static void activity_json(const struct tp_report *report, struct tp_json *json)
{
    tp_busy_cells(&(struct tp_sheet){.json = json}, report, &report->activity);
    tp_json_uint(json, "busy_error_ns", report->activity.uncertain_ns);
    TP_JSON_OBJECT(json, "copies")
        for (size_t kind = 0; kind < TP_TRANSFER_KINDS; kind++) {
            const struct tp_transfer_totals *totals = &report->activity.transfers[kind];
            if (!totals->count)
                continue;
            TP_JSON_OBJECT(json, tp_transfer_kind_names[kind]) {
                tp_json_uint(json, "count", totals->count);
                tp_json_uint(json, "bytes", totals->bytes);
                tp_json_uint(json, "total_ns", totals->total_ns);
            }
        }
    TP_JSON_ARRAY(json, "gaps")
        TP_EACH(item, report->gaps)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "process", item->process->header->process);
                tp_json_int(json, "start_ns", item->gap.start_ns);
                tp_json_uint(json, "duration_ns", item->gap.duration_ns);
                tp_json_string(json, "next_kernel", item->gap.kernel);
                tp_call_json(json, "line", tp_user_call(item->gap.stack));
            }
}

static void gpu_state_json(const struct tp_report *report, struct tp_json *json)
{
    static const char *const names[TP_GAUGES] = {"sm_clock_mhz",      "max_sm_clock_mhz", "memory_clock_mhz",
                                                 "power_mw",          "power_limit_mw",   "temperature_c",
                                                 "memory_used_bytes", "other_processes",  "sm_use",
                                                 "tensor_use",        "dram_use"};
    struct tp_gpu_state state = tp_gpu_state_of(report->summary);
    TP_JSON_OBJECT(json, "gpu_state") {
        for (enum tp_gauge_kind kind = 0; kind < TP_GAUGES; kind++) {
            if (!state.gauges[kind].count)
                continue;
            double unit = kind >= TP_GAUGE_SM_USE ? 1000 : 1;
            TP_JSON_OBJECT(json, names[kind]) {
                tp_json_uint(json, "samples", state.gauges[kind].count);
                tp_json_double(json, "mean", tp_gauge_mean(&state, kind) / unit);
                tp_json_double(json, "min", state.gauges[kind].min / unit);
                tp_json_double(json, "max", state.gauges[kind].max / unit);
            }
        }
        TP_JSON_OBJECT(json, "held_back_by")
            for (size_t bit = 0; bit < TP_CLOCK_REASONS; bit++)
                if (state.reasons[bit] && tp_clock_reason_names[bit])
                    tp_json_double(json, tp_clock_reason_names[bit],
                                   tp_ratio(state.reasons[bit], state.reason_samples));
    }
}

static void builds_json(const struct tp_build_findings *builds, struct tp_json *json)
{
    TP_JSON_ARRAY(json, "spills")
        TP_EACH(spill, builds->spills)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "name", spill->kernel);
                tp_json_uint(json, "bytes", spill->bytes);
                tp_json_uint(json, "registers", spill->registers);
                tp_json_uint(json, "total_ns", spill->total_ns);
            }
    TP_JSON_ARRAY(json, "recompiled")
        TP_EACH(recompilation, builds->recompilations)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "name", recompilation->kernel);
                tp_json_uint(json, "compilations", recompilation->compilations);
                TP_JSON_OBJECT(json, "differences")
                    TP_EACH(values, recompilation->differences)
                        tp_fact_values_json(json, (*values)->items[0].name, *values);
            }
}

void tp_totals_json(const struct tp_report *report, struct tp_json *json)
{
    tp_json_uint(json, "processes", report->summary->processes.count);
    tp_json_uint(json, "runs", report->run_count);
    tp_coverage_cells(&(struct tp_sheet){.json = json}, &report->activity, &report->losses);
    tp_json_uint(json, "warm_up_ns", report->warm_up_ns);
    tp_json_string(json, "selection", report->selection);
    if (report->sampled)
        TP_JSON_OBJECT(json, "estimate")
            tp_estimate_json(json, report->estimated_ns, tp_error_of(report->variation.variance),
                             report->activity.kernel_ns);
    activity_json(report, json);
    gpu_state_json(report, json);
    builds_json(&report->builds, json);
}
