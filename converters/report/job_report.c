#include "converters/report/job_report.h"

#include "converters/findings/reasons.h"
#include "converters/knowledge/naming.h"
#include "converters/profile/gpu_state.h"
#include "converters/render/phrases.h"
#include "converters/report/json_parts.h"
#include "converters/util/units.h"

#include <math.h>

enum {
    NAMED_RANKS = 3,
    // Each needs a comparison of two ledgers.
    EXPLAINED_RANKS = 100,
};

void tp_lateness_text(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_lateness *lateness = &report->ranks.lateness;
    for (size_t i = 0; i < TP_MIN(lateness->late.count, (size_t)NAMED_RANKS); i++) {
        const struct tp_late_rank *late = &lateness->late.items[i];
        struct tp_finding reason = tp_explain_lateness(report->summary->names, late);
        const struct tp_call *own = tp_user_call(reason.stack);
        tp_page_line(page, TP_STYLE_ALERT, "Straggler: %s", tp_plain(reason.title));
        if (own && own->source[0])
            tp_page_line(page, TP_STYLE_FAINT, "    %s", own->source);
        if (late->inferred)
            tp_page_line(page, TP_STYLE_FAINT,
                         "  Inferred from the ranks' ledgers, as no collectives could be matched.");
        else if (late->through_others)
            tp_page_line(page, TP_STYLE_FAINT,
                         "  %s ranks wait for it, some through other ranks that it holds.",
                         tp_count_figure(late->waiters).text);
    }
    if (lateness->late.count > NAMED_RANKS)
        tp_page_line(page, TP_STYLE_FAINT, "  and %zu more, which --by rank lists",
                     lateness->late.count - NAMED_RANKS);
    if (lateness->moving_ns > 0)
        tp_page_line(page, TP_STYLE_HEADING,
                     "No rank is always late, but they wait %s a step for whichever comes last",
                     tp_duration_figure(lateness->moving_ns).text);
    if (lateness->late.count || lateness->moving_ns > 0)
        tp_page_blank(page);
}

// NAN if it is unknown.
static double waiting_ns(const struct tp_report *report)
{
    double ns = report->ranks.lateness.waiting_ns;
    return isnan(ns) ? ns : fmin(ns, report->steps.ns[TP_ENTRY_COMMUNICATION]);
}

static double all_communication_ns(const struct tp_step_profile *steps)
{
    return steps->has_ledger ? steps->ns[TP_ENTRY_COMMUNICATION] + steps->hidden_ns : 0;
}

void tp_communication_text(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_step_profile *steps = &report->steps;
    if (all_communication_ns(steps) <= 0)
        return;
    struct tp_buffer split = {0};
    if (!isnan(waiting_ns(report)))
        tp_buffer_printf(&split, "%s of waiting for other ranks and %s of transfer. Another ",
                         tp_duration_figure(waiting_ns(report)).text,
                         tp_duration_figure(steps->ns[TP_ENTRY_COMMUNICATION] - waiting_ns(report)).text);
    tp_page_line(page, TP_STYLE_PLAIN, "  Communication: %s%s (%s of all) is hidden behind compute.",
                 tp_buffer_string(&split), tp_duration_figure(steps->hidden_ns).text,
                 tp_share_figure(steps->hidden_ns, all_communication_ns(steps)).text);
    tp_buffer_release(&split);
}

static struct tp_gpu_state gpu_state_of(const struct tp_report *report)
{
    return tp_gpu_state_of(report->summary);
}

void tp_gpu_state_text(const struct tp_report *report, struct tp_page *page)
{
    struct tp_gpu_state state = gpu_state_of(report);
    const struct tp_gauge *gauges = state.gauges;
    struct tp_buffer text = {0};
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
    double others = gauges[TP_GAUGE_OTHER_PROCESSES].max;
    if (others > 0)
        tp_buffer_printf(&text, "; shared with %s%.0f other process%s",
                         gauges[TP_GAUGE_OTHER_PROCESSES].min < others ? "up to " : "", others,
                         others > 1 ? "es" : "");
    if (text.size)
        tp_page_line(page, TP_STYLE_PLAIN, "GPU state:%s", tp_buffer_string(&text) + 1);
    tp_buffer_release(&text);
}

static void write_late_ranks(const struct tp_report *report, struct tp_json *json)
{
    tp_json_array(json, "late_ranks");
    for (size_t i = 0; i < report->ranks.lateness.late.count; i++) {
        const struct tp_late_rank *late = &report->ranks.lateness.late.items[i];
        struct tp_finding reason =
            i < EXPLAINED_RANKS ? tp_explain_lateness(report->summary->names, late) : (struct tp_finding){0};
        tp_json_object(json, NULL);
        tp_identity_json(json, late->member->process);
        tp_json_double(json, "held_ns", late->held_ns);
        tp_json_bool(json, "inferred", late->inferred);
        tp_json_figure(json, "waiters", late->inferred ? NAN : (double)late->waiters);
        tp_json_string(json, "cause", reason.kind);
        tp_json_string(json, "text", reason.title ? tp_plain(reason.title) : NULL);
        tp_call_json(json, "line", tp_user_call(reason.stack));
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

static void write_gpu_state(const struct tp_report *report, struct tp_json *json)
{
    static const char *const names[TP_GAUGES] = {"sm_clock_mhz",      "max_sm_clock_mhz", "memory_clock_mhz",
                                                 "power_mw",          "power_limit_mw",   "temperature_c",
                                                 "memory_used_bytes", "other_processes",  "sm_use",
                                                 "tensor_use",        "dram_use"};
    struct tp_gpu_state state = gpu_state_of(report);
    tp_json_object(json, "gpu_state");
    for (enum tp_gauge_kind kind = 0; kind < TP_GAUGES; kind++) {
        if (!state.gauges[kind].count)
            continue;
        double unit = kind >= TP_GAUGE_SM_USE ? 1000 : 1;
        tp_json_object(json, names[kind]);
        tp_json_uint(json, "samples", state.gauges[kind].count);
        tp_json_double(json, "mean", tp_gauge_mean(&state, kind) / unit);
        tp_json_double(json, "min", state.gauges[kind].min / unit);
        tp_json_double(json, "max", state.gauges[kind].max / unit);
        tp_json_end_object(json);
    }
    tp_json_object(json, "held_back_by");
    for (size_t bit = 0; bit < TP_CLOCK_REASONS; bit++)
        if (state.reasons[bit] && tp_clock_reason_names[bit])
            tp_json_double(json, tp_clock_reason_names[bit],
                           tp_ratio((double)state.reasons[bit], (double)state.reason_samples));
    tp_json_end_object(json);
    tp_json_end_object(json);
}

void tp_job_json(const struct tp_report *report, struct tp_json *json)
{
    const struct tp_step_profile *steps = &report->steps;
    write_late_ranks(report, json);
    if (all_communication_ns(steps) > 0) {
        tp_json_object(json, "communication");
        tp_json_figure(json, "waiting_ns", waiting_ns(report));
        tp_json_figure(json, "transfer_ns", steps->ns[TP_ENTRY_COMMUNICATION] - waiting_ns(report));
        tp_json_double(json, "moving_ns", report->ranks.lateness.moving_ns);
        tp_json_double(json, "hidden_ns", steps->hidden_ns);
        tp_json_double(json, "hidden_share", steps->hidden_ns / all_communication_ns(steps));
        tp_json_end_object(json);
    } else {
        tp_json_null(json, "communication");
    }
    write_gpu_state(report, json);
}
