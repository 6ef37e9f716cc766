#include "converters/report/view.h"

#include "converters/knowledge/naming.h"

#include <math.h>

struct tp_tally tp_tally_by_user_path(const struct tp_summary *summary, enum tp_table table)
{
    struct tp_groups stacks = tp_summary_group(summary, table, TP_BY_NAME | TP_BY_STACK, TP_IN_ANY_PHASE);
    struct tp_tally paths = {0};
    for (size_t i = 0; i < stacks.count; i++) {
        struct tp_key key = {.name = stacks.items[i].key.name,
                             .stack = tp_user_path(summary->names, stacks.items[i].key.stack)};
        tp_stats_merge(&tp_tally_row(&paths, &key, TPAGENT__PHASE__PHASE_STEADY)->stats,
                       &stacks.items[i].stats);
    }
    tp_groups_release(&stacks);
    return paths;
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
    return tp_table_add(table, cells);
}

static void add_group(const struct tp_view *view, const struct tp_report *report,
                      const struct tp_group *group, struct tp_text_table *table)
{
    const struct tp_stats *stats = &group->stats;
    bool estimates = report->sampled && !view->group;
    char *label = view->label ? view->label(group->key.stack) : tp_strdup(group->key.name);
    double error = estimates ? tp_report_share_error(report, group) : NAN;
    struct tp_figure part = tp_share_figure(stats->estimated_ns, report->kernels.estimated_ns);
    char *share = isnan(error) ? tp_strdup(part.text) : tp_sprintf("%s +-%.1f", part.text, 100 * error);
    char *estimate =
        tp_sprintf("%s +-%s", tp_duration_figure(stats->estimated_ns).text,
                   tp_share_figure(tp_report_error_ns(report, group->key.name), stats->estimated_ns).text);
    struct tp_figure none = {"-"};
    struct tp_figure figures[] = {
        stats->count ? tp_duration_figure((double)stats->total_ns / (double)stats->count) : none,
        stats->count ? tp_duration_figure((double)tp_stats_quantile(stats, 0.5)) : none,
        stats->count ? tp_duration_figure((double)tp_stats_quantile(stats, 0.99)) : none,
        group->companion.count ? tp_duration_figure((double)group->companion.total_ns) : none};
    struct tp_table_row *row = add_cells(
        table, estimates,
        (const char *[]){label, tp_count_figure(stats->count).text,
                         tp_duration_figure((double)stats->total_ns).text, share, estimate, figures[0].text,
                         figures[1].text, figures[2].text, view->companion ? figures[3].text : NULL, NULL});
    if (view->details)
        view->details(group, row);
    free(estimate);
    free(share);
    free(label);
}

static void write_table(const struct tp_view *view, const struct tp_report *report,
                        const struct tp_groups *groups, size_t top, struct tp_page *page)
{
    struct tp_text_table table = {.kernel_labels = !view->label};
    add_cells(&table, report->sampled && !view->group,
              (const char *[]){view->heading, "Count", "Total", report->sampled ? "Est. share" : "Share",
                               "Estimated total", "Mean", "p50", "p99", view->companion, NULL});
    double rest_ns = 0;
    for (size_t i = 0; i < groups->count; i++) {
        if (i < top)
            add_group(view, report, &groups->items[i], &table);
        else
            rest_ns += groups->items[i].stats.estimated_ns;
    }
    tp_page_table(page, &table);
    if (top < groups->count)
        tp_page_line(page, TP_STYLE_FAINT,
                     "%zu more, with %s of the time. 'tpagent report --top 0' shows all.",
                     groups->count - top, tp_share_figure(rest_ns, report->kernels.estimated_ns).text);
}

void tp_view_text(const struct tp_view *view, const struct tp_report *report, size_t top,
                  struct tp_page *page)
{
    struct tp_groups own = view->group ? view->group(report) : (struct tp_groups){0};
    if (view->text)
        view->text(report, top, page);
    else if (!report->kernels.count)
        tp_page_line(page, TP_STYLE_PLAIN, "No kernel run %s.",
                     report->selection[0] ? "matches the selection" : "was recorded");
    else if (view->empty && !own.count)
        tp_page_line(page, TP_STYLE_PLAIN, "%s", view->empty);
    else
        write_table(view, report, view->group ? &own : &report->kernels, top, page);
    tp_groups_release(&own);
}

static void write_estimate(struct tp_json *json, const struct tp_report *report, const struct tp_group *group,
                           bool with_ranges)
{
    const struct tp_stats *stats = &group->stats;
    tp_json_object(json, "estimate");
    double share = tp_ratio(stats->estimated_ns, report->kernels.estimated_ns);
    tp_json_double(json, "share", share);
    if (with_ranges) {
        double error = tp_report_share_error(report, group);
        if (!isnan(error))
            tp_range_json(json, "share_range", fmax(0, share - error), fmin(1, share + error));
        tp_json_double(json, "count", stats->estimated_count);
        tp_json_double(json, "total_ns", stats->estimated_ns);
        tp_total_range_json(json, stats->estimated_ns, tp_report_error_ns(report, group->key.name),
                            stats->total_ns);
    }
    tp_json_end_object(json);
}

void tp_view_json(const struct tp_view *view, const struct tp_report *report, struct tp_json *json)
{
    struct tp_groups own = view->group ? view->group(report) : (struct tp_groups){0};
    const struct tp_groups *groups = view->group || view->json ? &own : &report->kernels;
    tp_json_array(json, groups == &own ? "rows" : "kernels");
    if (view->json)
        view->json(report, json);
    for (size_t i = 0; i < groups->count; i++) {
        const struct tp_group *group = &groups->items[i];
        tp_json_object(json, NULL);
        if (!view->label)
            tp_json_string(json, "name", group->key.name);
        if (view->group_json)
            view->group_json(group, json);
        tp_stats_json(json, &group->stats);
        tp_json_double(json, "share",
                       tp_ratio((double)group->stats.total_ns, (double)report->kernels.total_ns));
        if (report->sampled)
            write_estimate(json, report, group, !view->group);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
    tp_groups_release(&own);
}
