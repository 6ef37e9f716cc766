#include "converters/report/view.h"

struct tp_process_summary tp_blank_process = {.header = &(Tpagent__Header)TPAGENT__HEADER__INIT,
                                              .totals = &(Tpagent__Totals)TPAGENT__TOTALS__INIT,
                                              .run = ""};

static struct tp_key by_user_path(struct tp_names *names, const struct tp_row *row)
{
    return (struct tp_key){.kernel = row->key.kernel, .stack = tp_user_path(names, row->key.stack)};
}

struct tp_table tp_query_by_user_path(const struct tp_summary *summary, enum tp_breakdown breakdown)
{
    struct tp_table table = tp_query(summary, breakdown, TP_BY(kernel) | TP_BY(stack), TP_IN_ANY_STAGE);
    tp_table_regroup(&table, summary->names, by_user_path);
    tp_table_sort_observed(&table);
    return table;
}

static void estimate_json(struct tp_json *json, const struct tp_row *row, double share,
                          const struct tp_errors *errors)
{
    tp_json_object(json, "estimate");
    tp_json_double(json, "share", share);
    if (errors && !isnan(errors->share))
        tp_range_json(json, "share_range", fmax(0, share - errors->share), fmin(1, share + errors->share));
    if (errors) {
        tp_json_double(json, "count", row->sum.count);
        tp_estimate_json(json, row->sum.ns, errors->ns, row->stats.total_ns);
    }
    tp_json_end_object(json);
}

void tp_run_cells(struct tp_sheet *sheet, const struct tp_report *report, const struct tp_row *row,
                  const struct tp_errors *errors)
{
    const struct tp_stats *stats = &row->stats;
    tp_sheet_count(sheet, "Count", NULL, stats->count);
    tp_sheet_duration(sheet, "Total", NULL, stats->total_ns);
    // JSON keeps the estimated share apart from the observed one.
    struct tp_figure share = tp_share_figure(row->sum.ns, report->estimated_ns);
    bool has_range = errors && !isnan(errors->share);
    tp_sheet_figure(sheet, report->sampled ? "Est. share" : "Share", "share",
                    tp_ratio(stats->total_ns, report->activity.kernel_ns),
                    has_range ? tp_text("%s +-%.1f", share.text, 100 * errors->share) : share.text);
    if (errors)
        tp_sheet_text(sheet, "Estimated total", NULL,
                      tp_text("%s +-%s", tp_duration_figure(row->sum.ns).text,
                              tp_share_figure(errors->ns, row->sum.ns).text));
    tp_sheet_mean_duration(sheet, "Mean", NULL, stats->count ? tp_stats_mean(stats) : NAN);
    tp_sheet_mean_duration(sheet, "p50", NULL, stats->count ? (double)tp_stats_quantile(stats, 0.5) : NAN);
    tp_sheet_mean_duration(sheet, "p99", NULL, stats->count ? (double)tp_stats_quantile(stats, 0.99) : NAN);
    if (sheet->json)
        tp_stats_json(sheet->json, stats);
    if (sheet->json && report->sampled)
        estimate_json(sheet->json, row, tp_ratio(row->sum.ns, report->estimated_ns), errors);
}

void tp_coverage_cells(struct tp_sheet *sheet, const struct tp_activity *activity,
                       const struct tp_loss_totals *losses)
{
    tp_sheet_count(sheet, "Count", "executions", activity->runs);
    tp_sheet_duration(sheet, "Total", "total_ns", activity->kernel_ns);
    tp_sheet_count(sheet, "Dropped", "dropped", losses->dropped);
    tp_sheet_count(sheet, "Untimed", "untimed", losses->untimed);
    tp_sheet_count(sheet, NULL, "skipped", losses->skipped);
    tp_sheet_count(sheet, NULL, "unfinished", losses->unfinished);
    tp_sheet_share(sheet, "Coverage", "coverage", tp_loss_coverage(losses));
}

void tp_busy_cells(struct tp_sheet *sheet, const struct tp_report *report, const struct tp_activity *activity)
{
    if (report->kernels_only || report->one_kind)
        tp_sheet_text(sheet, "Busy", "busy_ns", NULL);
    else
        tp_sheet_duration(sheet, "Busy", "busy_ns", activity->busy_ns);
    if (report->some_kernels || report->one_kind)
        tp_sheet_text(sheet, "Idle", "idle_ns", NULL);
    else
        tp_sheet_duration(sheet, "Idle", "idle_ns", activity->idle_ns);
}

void tp_entry_cells(struct tp_sheet *sheet, const double *ns)
{
    static const char *const headings[TP_ENTRIES] = {"Compute", "Communication", "Copies", "Idle", "tpagent"};
    for (size_t i = 0; i < TP_ENTRIES; i++)
        tp_sheet_mean_duration(sheet, headings[i], tp_text("%s_ns", tp_entry_names[i]),
                               ns ? tp_known_entry_ns(ns, i) : NAN);
}

const char *tp_quantiles_text(const struct tp_stats *stats)
{
    return tp_text("p50 %s, p99 %s", tp_duration_figure(tp_stats_quantile(stats, 0.5)).text,
                   tp_duration_figure(tp_stats_quantile(stats, 0.99)).text);
}

static const char *function_text(const char *before, const struct tp_call *call)
{
    return tp_prefixed(before, tp_temporary(tp_text_of_place((struct tp_place){.line = call}, 1)));
}

const char *tp_line_and_library_text(const struct tp_call *stack)
{
    struct tp_place place = tp_place_of(stack);
    return tp_text("%s%s", tp_line_text(place.line), function_text(" > ", place.library));
}

void tp_line_details(struct tp_sheet *sheet, const struct tp_call *path, const struct tp_call *library)
{
    sheet->row.details[0] = tp_source_text(path);
    sheet->row.details[1] =
        tp_concat(function_text("most in ", library), "; ", path ? tp_path_text("from", path->caller) : "");
}

const char *tp_path_text(const char *preposition, const struct tp_call *path)
{
    struct tp_buffer text = {0};
    for (const struct tp_call *call = path; call; call = call->caller)
        tp_buffer_printf(&text, "%s %s", call == path ? preposition : ", from", tp_line_text(call));
    return tp_buffer_temporary(&text);
}
