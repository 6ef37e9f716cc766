#include "converters/report/view.h"

#include "converters/knowledge/naming.h"

#include <math.h>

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

// The row of the view's companions that has the group's key. It is empty if there is none.
static const struct tp_row *companion_of(struct tp_table *companions, const struct tp_row *group)
{
    return tp_table_row(companions, &group->key);
}

char *tp_path_text(const char *preposition, const struct tp_call *path)
{
    struct tp_buffer text = {0};
    for (const struct tp_call *call = path; call; call = call->caller) {
        char *line = tp_call_text(call, false);
        tp_buffer_printf(&text, "%s %s", call == path ? preposition : ", from", line);
        free(line);
    }
    return tp_buffer_take(&text);
}

// Leaves out the cell of the estimated total, which is the fifth, unless it is wanted.
static struct tp_table_row *add_cells(struct tp_text_table *table, bool estimates,
                                      const char *cells[static 10])
{
    if (!estimates)
        memmove((void *)&cells[4], (const void *)&cells[5], 5 * sizeof *cells);
    return tp_text_row(table, cells);
}

static void add_group(const struct tp_view *view, const struct tp_report *report, const struct tp_row *group,
                      const struct tp_stats *companion, struct tp_text_table *table)
{
    const struct tp_stats *stats = &group->stats;
    bool estimates = report->sampled && !view->group;
    char *label = view->label ? view->label(group->key.stack) : tp_strdup(group->key.kernel);
    double error = estimates ? tp_report_share_error(report, group) : NAN;
    struct tp_figure part = tp_share_figure(group->sum.ns, report->estimated_ns);
    char *share = isnan(error) ? tp_strdup(part.text) : tp_sprintf("%s +-%.1f", part.text, 100 * error);
    char *estimate =
        tp_sprintf("%s +-%s", tp_duration_figure(group->sum.ns).text,
                   tp_share_figure(tp_report_error_ns(report, group->key.kernel), group->sum.ns).text);
    struct tp_figure none = {"-"};
    struct tp_figure figures[] = {
        stats->count ? tp_duration_figure((double)stats->total_ns / (double)stats->count) : none,
        stats->count ? tp_duration_figure((double)tp_stats_quantile(stats, 0.5)) : none,
        stats->count ? tp_duration_figure((double)tp_stats_quantile(stats, 0.99)) : none,
        companion->count ? tp_duration_figure((double)companion->total_ns) : none};
    struct tp_table_row *row = add_cells(
        table, estimates,
        (const char *[]){label, tp_count_figure(stats->count).text,
                         tp_duration_figure((double)stats->total_ns).text, share, estimate, figures[0].text,
                         figures[1].text, figures[2].text, view->companion ? figures[3].text : NULL, NULL});
    if (view->details)
        view->details(group, companion, row);
    free(estimate);
    free(share);
    free(label);
}

static void write_table(const struct tp_view *view, const struct tp_report *report,
                        const struct tp_table *groups, size_t top, struct tp_page *page)
{
    struct tp_text_table table = {.kernel_labels = !view->label};
    add_cells(&table, report->sampled && !view->group,
              (const char *[]){view->heading, "Count", "Total", report->sampled ? "Est. share" : "Share",
                               "Estimated total", "Mean", "p50", "p99", view->companion, NULL});
    struct tp_table companions = view->companions ? view->companions(report) : (struct tp_table){0};
    double rest_ns = 0;
    for (size_t i = 0; i < groups->rows.count; i++) {
        if (i < top)
            add_group(view, report, &groups->rows.items[i],
                      &companion_of(&companions, &groups->rows.items[i])->stats, &table);
        else
            rest_ns += groups->rows.items[i].sum.ns;
    }
    tp_page_table(page, &table);
    tp_table_release(&companions);
    if (top < groups->rows.count)
        tp_page_line(page, TP_STYLE_FAINT,
                     "%zu more, with %s of the time. 'tpagent report --top 0' shows all.",
                     groups->rows.count - top, tp_share_figure(rest_ns, report->estimated_ns).text);
}

void tp_view_text(const struct tp_view *view, const struct tp_report *report, size_t top,
                  struct tp_page *page)
{
    struct tp_table own = view->group ? view->group(report) : (struct tp_table){0};
    if (view->text)
        view->text(report, top, page);
    else if (!report->kernels.rows.count)
        tp_page_line(page, TP_STYLE_PLAIN, "No kernel run %s.",
                     report->selection[0] ? "matches the selection" : "was recorded");
    else if (view->empty && !own.rows.count)
        tp_page_line(page, TP_STYLE_PLAIN, "%s", view->empty);
    else
        write_table(view, report, view->group ? &own : &report->kernels, top, page);
    tp_table_release(&own);
}

static void write_estimate(struct tp_json *json, const struct tp_report *report, const struct tp_row *group,
                           bool with_ranges)
{
    const struct tp_stats *stats = &group->stats;
    tp_json_object(json, "estimate");
    double share = tp_ratio(group->sum.ns, report->estimated_ns);
    tp_json_double(json, "share", share);
    if (with_ranges) {
        double error = tp_report_share_error(report, group);
        if (!isnan(error))
            tp_range_json(json, "share_range", fmax(0, share - error), fmin(1, share + error));
        tp_json_double(json, "count", group->sum.count);
        tp_json_double(json, "total_ns", group->sum.ns);
        tp_total_range_json(json, group->sum.ns, tp_report_error_ns(report, group->key.kernel),
                            stats->total_ns);
    }
    tp_json_end_object(json);
}

void tp_view_json(const struct tp_view *view, const struct tp_report *report, struct tp_json *json)
{
    struct tp_table own = view->group ? view->group(report) : (struct tp_table){0};
    const struct tp_table *groups = view->group || view->json ? &own : &report->kernels;
    struct tp_table companions = view->companions ? view->companions(report) : (struct tp_table){0};
    tp_json_array(json, groups == &own ? "rows" : "kernels");
    if (view->json)
        view->json(report, json);
    for (size_t i = 0; i < groups->rows.count; i++) {
        const struct tp_row *group = &groups->rows.items[i];
        tp_json_object(json, NULL);
        if (!view->label)
            tp_json_string(json, "name", group->key.kernel);
        if (view->group_json)
            view->group_json(group, &companion_of(&companions, group)->stats, json);
        tp_stats_json(json, &group->stats);
        tp_json_double(json, "share",
                       tp_ratio((double)group->stats.total_ns, (double)report->activity.kernel_ns));
        if (report->sampled)
            write_estimate(json, report, group, !view->group);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
    tp_table_release(&companions);
    tp_table_release(&own);
}
