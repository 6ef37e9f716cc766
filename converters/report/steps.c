// The step, its ledger, and what costs it the most.
#include "common/function_name.h"
#include "converters/report/operator_view.h"

const char *tp_ledger_absence(const struct tp_report *report)
{
    const struct tp_step_profile *steps = &report->steps;
    if (report->filtered)
        return "No ledger: TPAGENT_KERNELS left kernels out, so the GPU's idle time is not known.";
    if (!steps->sought)
        return report->some_kernels ? "No ledger: --kernel and --nvtx leave out part of each step."
                                    : "No steps or ledger: the input does not hold them.";
    if (steps->has_ledger)
        return NULL;
    return report->sampled || steps->has_steps ? "No ledger: no recorded window held a whole step."
                                               : "No ledger: nothing ran on a GPU.";
}

// Hidden or not. 0 without a ledger.
static double communication_ns(const struct tp_step_profile *steps)
{
    return steps->has_ledger ? steps->ns[TP_ENTRY_COMMUNICATION] + steps->hidden_ns : 0;
}

// NAN if it is unknown.
static double waiting_ns(const struct tp_report *report)
{
    double ns = report->ranks.lateness.waiting_ns;
    return isnan(ns) ? ns : fmin(ns, report->steps.ns[TP_ENTRY_COMMUNICATION]);
}

static const char *headline(const struct tp_report *report)
{
    const struct tp_step_profile *steps = &report->steps;
    if (steps->has_steps)
        return tp_text("A step%s takes %s on average (%s)",
                       report->one_kind && report->kinds.list.count
                           ? tp_text(" of %s", tp_short_kind(report->kinds.list.items->steps.kind))
                           : "",
                       tp_duration_figure(steps->mean_ns).text, tp_quantiles_text(&steps->durations));
    const Tpagent__Steps *found = &report->summary->processes.items[0]->steps;
    const char *reason = "No steps were found";
    if (found->steady)
        reason = "No whole step was timed";
    else if (tp_names_a_function(found->glob))
        reason = tp_text("No steps: nothing was launched in calls of %s, and no NVTX range has that name",
                         found->glob);
    else if (found->glob[0])
        reason = tp_text("No steps: no NVTX range matches '%s'", found->glob);
    if (!steps->has_ledger)
        return reason;
    return tp_text("%s. The whole run takes %s%s", reason, tp_duration_figure(steps->total_ns).text,
                   steps->gpus > 1 ? ", summed over its GPUs" : "");
}

static const char *entries_text(const struct tp_step_profile *steps)
{
    struct tp_buffer text = {0};
    for (enum tp_entry entry = TP_ENTRY_COMPUTE; entry <= TP_ENTRY_OWN; entry++)
        if (steps->ns[entry] > 0 || entry == TP_ENTRY_COMPUTE || entry == TP_ENTRY_IDLE)
            tp_buffer_printf(&text, "%s%s %s (%s)", text.size ? "   " : "", tp_entry_title(entry),
                             tp_duration_figure(steps->ns[entry]).text,
                             tp_share_figure(steps->ns[entry], steps->total_ns).text);
    return tp_buffer_temporary(&text);
}

// Which steps the figures rest on.
static const char *coverage_text(const struct tp_step_profile *steps)
{
    static const char *const sources[TP_STEP_SOURCES] = {"nothing",
                                                         "the repetition of launches",
                                                         "the repetition of graph replays",
                                                         "the optimizer's step",
                                                         "the NVTX ranges ",
                                                         "the calls of ",
                                                         "the batches of "};
    const Tpagent__Steps *found = &steps->leader->steps;
    struct tp_buffer text = {0};
    tp_buffer_printf(&text, "%s step%s", tp_count_figure(tp_counted_steps(steps)).text,
                     tp_plural(tp_counted_steps(steps)));
    if (steps->gpus > 1)
        tp_buffer_printf(&text, " on each of %zu GPUs", steps->gpus);
    if (found->warm_up)
        tp_buffer_printf(&text, " after %s of warm-up", tp_count_figure(found->warm_up).text);
    if (found->start_up_ns >= TP_NOTABLE_START_UP_NS)
        tp_buffer_printf(&text, ", %s from the start", tp_duration_figure((double)found->start_up_ns).text);
    // --step-kind leaves one kind, which may have run beside the main loop.
    bool was_beside = found->n_kinds == 1 && found->kinds[0]->series;
    tp_buffer_printf(&text, ", %sfound by %s", was_beside ? "beside the loop that was " : "",
                     sources[found->source]);
    const char *quote = found->source == TPAGENT__STEP_SOURCE__STEP_SOURCE_NAMED ? "'" : "";
    tp_buffer_printf(&text, "%s%s%s", quote, found->glob, quote);
    if (found->sample)
        tp_buffer_printf(&text, ". Estimated from a sample of %s", tp_count_figure(found->sample).text);

    if (steps->slowed)
        tp_buffer_printf(&text, ". Their time is that of the %s between windows",
                         tp_count_figure(steps->count).text);

    // Scheduled windows give the ledger, and the steps between them the time, so either may be more.
    struct tp_figure each = tp_duration_figure(steps->total_ns);
    if (steps->has_ledger && steps->accounted < steps->count)
        tp_buffer_printf(&text, ". The ledger is of the %s recorded whole, which took %s each",
                         tp_count_figure(steps->accounted).text, each.text);
    else if (steps->has_ledger && strcmp(each.text, tp_duration_figure(steps->mean_ns).text) != 0)
        tp_buffer_printf(&text, ". The ledger is of the %s recorded steps, which were %s: %s each",
                         tp_count_figure(steps->accounted).text,
                         steps->total_ns > steps->mean_ns ? "slower" : "faster", each.text);

    if (found->all_probed)
        tp_buffer_text(&text, ". Recording operators slowed the host in all of them");
    else if (found->probed)
        tp_buffer_printf(&text, ". Not timed: %s sampled for operators", tp_count_figure(found->probed).text);
    if (steps->other_gpus)
        tp_buffer_printf(&text, ". Left out: %zu GPU%s with other steps or none", steps->other_gpus,
                         tp_plural(steps->other_gpus));
    return tp_buffer_temporary(&text);
}

static void write_communication(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_step_profile *steps = &report->steps;
    const char *split = "";
    if (!isnan(waiting_ns(report)))
        split = tp_text("%s of waiting for other ranks and %s of transfer. Another ",
                        tp_duration_figure(waiting_ns(report)).text,
                        tp_duration_figure(steps->ns[TP_ENTRY_COMMUNICATION] - waiting_ns(report)).text);
    tp_page_line(page, TP_STYLE_PLAIN, "  Communication: %s%s (%s of all) is hidden behind compute.", split,
                 tp_duration_figure(steps->hidden_ns).text,
                 tp_share_figure(steps->hidden_ns, communication_ns(steps)).text);
}

void tp_write_ledger(const struct tp_report *report, bool with_entries, struct tp_page *page)
{
    const struct tp_step_profile *steps = &report->steps;
    // Whoever picks kernels asks about them, and one that ran nothing has its own message.
    if ((!steps->sought && report->some_kernels) || (!steps->has_steps && !report->activity.runs))
        return;
    if (steps->sought)
        tp_page_line(page, TP_STYLE_HEADING, "%s", headline(report));
    if (steps->has_ledger && with_entries)
        tp_page_line(page, TP_STYLE_PLAIN, "  %s", entries_text(steps));
    tp_write_kinds_line(report, page);
    if (steps->has_steps)
        tp_page_line(page, TP_STYLE_FAINT, "  %s.", coverage_text(steps));
    if (tp_ledger_absence(report))
        tp_page_line(page, TP_STYLE_PLAIN, "%s%s", steps->sought ? "  " : "", tp_ledger_absence(report));
    if (communication_ns(steps) > 0)
        write_communication(report, page);
    tp_operator_totals_text(report, page);
    tp_page_blank(page);
}

void tp_write_step_findings(const struct tp_report *report, size_t most, struct tp_page *page)
{
    struct tp_finding_list shown = report->findings;
    shown.list.count = TP_MIN(shown.list.count, most);
    if (!shown.list.count)
        return;
    int width = 0;
    TP_EACH(finding, shown.list)
        width = TP_MAX(width, (int)strlen(tp_entry_title(finding->entry)));
    tp_page_line(page, TP_STYLE_HEADING,
                 "Findings: what %s would gain without each, and what it spends there",
                 report->steps.has_steps ? "a step" : "the run");
    TP_EACH(finding, shown.list) {
        tp_page_line(page, TP_STYLE_PLAIN, "  %7s  %7s  %-*s  %s",
                     finding->has_saving ? tp_duration_figure(finding->saves_ns).text : "?",
                     tp_duration_figure(finding->ns).text, width, tp_entry_title(finding->entry),
                     tp_plain(finding->title));
        const char *source = tp_source_text(tp_user_call(finding->stack));
        if (source[0])
            tp_page_line(page, TP_STYLE_FAINT, "%*s%s", 24 + width, "", source);
        if (finding->remedy)
            tp_page_line(page, TP_STYLE_PLAIN, "%*s%s", 24 + width, "", tp_plain(finding->remedy));
    }
    tp_page_blank(page);
}

static void entries_json(struct tp_json *json, const struct tp_step_profile *steps)
{
    tp_entry_cells(&(struct tp_sheet){.json = json}, steps->has_ledger ? steps->ns : NULL);
    TP_JSON_OBJECT_IF(json, "idle_by_cause", steps->has_ledger)
        for (enum tp_cause cause = 0; (unsigned)cause < TP_CAUSES; cause++)
            if (tp_entry_of(cause) == TP_ENTRY_IDLE)
                tp_json_double(json, tp_cause_names[cause], tp_profile_cause_ns(steps, cause));
}

void tp_step_figures_json(struct tp_json *json, const struct tp_step_profile *steps)
{
    bool is_timed = steps->durations.count > 0;
    tp_json_uint(json, "count", tp_counted_steps(steps));
    tp_json_uint(json, "slowed", steps->slowed);
    uint64_t steady = tp_whole(tp_ratio((double)steps->steady_steps, (double)steps->processes));
    tp_optional_int(json, "steady", steady > 0, (int64_t)steady);
    tp_json_figure(json, "mean_ns", is_timed ? steps->mean_ns : NAN);
    tp_optional_int(json, "p50_ns", is_timed, (int64_t)tp_stats_quantile(&steps->durations, 0.5));
    tp_optional_int(json, "p99_ns", is_timed, (int64_t)tp_stats_quantile(&steps->durations, 0.99));
    entries_json(json, steps);
    tp_json_figure(json, "executions", steps->has_ledger ? steps->runs : NAN);
    tp_json_uint(json, "accounted", steps->accounted);
    tp_json_uint(json, "gpus", steps->gpus);
}

void tp_steps_json(struct tp_json *json, const struct tp_step_profile *steps,
                   const struct tp_kind_profiles *kinds)
{
    TP_JSON_OBJECT_IF(json, "steps", steps->has_steps) {
        const Tpagent__Steps *found = &steps->leader->steps;
        tp_step_figures_json(json, steps);
        tp_json_string(json, "source", tp_step_source_names[found->source]);
        tp_json_uint(json, "sample", found->sample);
        tp_json_uint(json, "warm_up", found->warm_up);
        tp_json_uint(json, "interludes", tp_whole(ceil(steps->beside_series)));
        tp_json_uint(json, "no_work_ns", found->no_work_ns);
        tp_kinds_json(json, kinds);
    }
}

void tp_ledger_json(const struct tp_report *report, struct tp_json *json)
{
    const struct tp_step_profile *steps = &report->steps;
    tp_steps_json(json, steps, &report->kinds);
    TP_JSON_OBJECT_IF(json, "whole_run", steps->has_ledger && !steps->has_steps)
        entries_json(json, steps);
    TP_JSON_ARRAY(json, "findings")
        TP_EACH(finding, report->findings.list)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "entry", tp_entry_names[finding->entry]);
                tp_json_string(json, "title", tp_plain(finding->title));
                tp_call_json(json, "line", tp_user_call(finding->stack));
                tp_json_double(json, "ns", finding->ns);
                tp_json_figure(json, "saves_ns", tp_saving(finding));
                tp_json_string(json, "remedy", finding->remedy ? tp_plain(finding->remedy) : NULL);
            }
    tp_costs_json(json, "charges", steps, &steps->costs);
    tp_costs_json(json, "host_calls", steps, &steps->calls);
    TP_JSON_OBJECT_IF(json, "communication", communication_ns(steps) > 0) {
        tp_json_figure(json, "waiting_ns", waiting_ns(report));
        tp_json_figure(json, "transfer_ns", steps->ns[TP_ENTRY_COMMUNICATION] - waiting_ns(report));
        tp_json_double(json, "moving_ns", report->ranks.lateness.moving_ns);
        tp_json_double(json, "hidden_ns", steps->hidden_ns);
        tp_json_double(json, "hidden_share", steps->hidden_ns / communication_ns(steps));
    }
    tp_operator_totals_json(report, json);
}
