#include "converters/report/report.h"

#include "converters/report/units.h"
#include "converters/summary/naming.h"

#include <math.h>

static char *group_label(enum tp_view view, const struct tp_key *key)
{
    if (view == TP_VIEW_STACK)
        return tp_call_text(key->stack, false);
    return view == TP_VIEW_NVTX ? tp_range_text(key->stack) : tp_strdup(key->name);
}

// Innermost first. Rows that share a line differ here.
static char *path_text(const char *preposition, const struct tp_call *path)
{
    struct tp_buffer text = {0};
    for (const struct tp_call *call = path; call; call = call->caller) {
        char *line = tp_call_text(call, false);
        tp_buffer_printf(&text, "%s %s", call == path ? preposition : ", from", line);
        free(line);
    }
    return tp_buffer_take(&text);
}

static char *replays_text(const struct tp_stats *replays)
{
    if (!replays)
        return tp_strdup("its replays were not observed");
    return tp_sprintf("%s replay%s, from first kernel to last: mean %s, p50 %s, p99 %s",
                      tp_count_figure(replays->count).text, tp_plural(replays->count),
                      tp_duration_figure((double)replays->total_ns / (double)replays->count).text,
                      tp_duration_figure((double)tp_stats_quantile(replays, 0.5)).text,
                      tp_duration_figure((double)tp_stats_quantile(replays, 0.99)).text);
}

static void add_details(const struct tp_report *report, const struct tp_group *group,
                        struct tp_table_row *row)
{
    const struct tp_key *key = &group->key;
    if (report->view == TP_VIEW_STACK) {
        char *kernel = tp_page_kernel_name(key->name);
        row->details[0] = tp_strdup(key->stack ? key->stack->source : "");
        row->details[1] = path_text("from", key->stack ? key->stack->caller : NULL);
        row->details[2] = tp_sprintf("top kernel %s", kernel);
        free(kernel);
    } else if (report->view == TP_VIEW_SHAPE) {
        row->details[0] = tp_facts_text(key->shape);
    } else if (report->view == TP_VIEW_GRAPH) {
        row->details[0] = replays_text(tp_report_replays(report, group));
        row->details[1] = path_text("at", key->stack);
    }
}

static void append_error(struct tp_figure *share, double error)
{
    size_t length = strlen(share->text);
    if (!isnan(error))
        snprintf(share->text + length, sizeof share->text - length, " +-%.1f", 100 * error);
}

static void add_group(const struct tp_report *report, const struct tp_group *group,
                      struct tp_text_table *table)
{
    const struct tp_stats *stats = &group->stats;
    char *label = group_label(report->view, &group->key);
    struct tp_figure count = tp_count_figure(stats->count);
    struct tp_figure total = tp_duration_figure((double)stats->total_ns);
    struct tp_figure share = tp_share_figure(stats->estimated_ns, report->kernels.estimated_ns);
    struct tp_figure mean = tp_duration_figure((double)stats->total_ns / (double)stats->count);
    struct tp_figure p50 = tp_duration_figure((double)tp_stats_quantile(stats, 0.5));
    struct tp_figure p99 = tp_duration_figure((double)tp_stats_quantile(stats, 0.99));
    char *estimate = NULL;
    if (report->sampled && report->view == TP_VIEW_KERNEL) {
        append_error(&share, tp_report_share_error(report, group));
        estimate = tp_sprintf(
            "%s +-%s", tp_duration_figure(stats->estimated_ns).text,
            tp_share_figure(tp_report_error_ns(report, group->key.name), stats->estimated_ns).text);
    }
    struct tp_table_row *row =
        estimate ? tp_table_add(table, (const char *[]){label, count.text, total.text, share.text, estimate,
                                                        mean.text, p50.text, p99.text, NULL})
                 : tp_table_add(table, (const char *[]){label, count.text, total.text, share.text, mean.text,
                                                        p50.text, p99.text, NULL});
    add_details(report, group, row);
    free(estimate);
    free(label);
}

static void write_groups(const struct tp_report *report, size_t top, struct tp_page *page)
{
    static const char *const headings[] = {"Kernel", "Line", "NVTX range", "Kernel and shape", "Graph"};
    const struct tp_groups *groups = report->view == TP_VIEW_KERNEL ? &report->kernels : &report->rows;
    if (!groups->count) {
        tp_page_line(page, TP_STYLE_PLAIN, "No kernel ran inside a CUDA graph.");
        return;
    }
    struct tp_text_table table = {.kernel_labels =
                                      report->view == TP_VIEW_KERNEL || report->view == TP_VIEW_SHAPE};
    const char *heading = headings[report->view];
    const char *share = report->sampled ? "Est. share" : "Share";
    if (report->sampled && report->view == TP_VIEW_KERNEL)
        tp_table_add(&table, (const char *[]){heading, "Count", "Total", share, "Estimated total", "Mean",
                                              "p50", "p99", NULL});
    else
        tp_table_add(&table, (const char *[]){heading, "Count", "Total", share, "Mean", "p50", "p99", NULL});
    size_t shown = TP_MIN(top, groups->count);
    for (size_t i = 0; i < shown; i++)
        add_group(report, &groups->items[i], &table);
    tp_page_table(page, &table);
    double rest_ns = 0;
    for (size_t i = shown; i < groups->count; i++)
        rest_ns += groups->items[i].stats.estimated_ns;
    if (shown < groups->count)
        tp_page_line(page, TP_STYLE_FAINT,
                     "%zu more, with %s of the time. 'tpagent report --top 0' shows all.",
                     groups->count - shown, tp_share_figure(rest_ns, report->kernels.estimated_ns).text);
}

static int by_falling_excess(const void *left, const void *right)
{
    const struct tp_rank *a = *(const struct tp_rank *const *)left;
    const struct tp_rank *b = *(const struct tp_rank *const *)right;
    int order = TP_COMPARE(b->straggler, a->straggler);
    order = order ? order : TP_COMPARE(b->excess, a->excess);
    return order ? order : TP_COMPARE(a, b);
}

static void add_rank(const struct tp_report *report, const struct tp_rank *rank, struct tp_text_table *table)
{
    const Tpagent__Header *header = rank->process->header;
    struct tp_buffer label = {0};
    if (header->rank >= 0)
        tp_buffer_printf(&label, "%d on %s", header->rank, header->host);
    else
        tp_buffer_printf(&label, "none: process %u on %s", header->pid, header->host);
    if (rank->gpu_uuid[0])
        tp_buffer_printf(&label, ", %.12s", rank->gpu_uuid);
    if (report->run_count > 1)
        tp_buffer_printf(&label, ", run %s", rank->process->run);
    char *excess = header->rank >= 0 ? tp_sprintf("%+.1f%%", 100 * rank->excess) : tp_strdup("");
    const char *note = rank->straggler ? "straggler" : rank->ended_cleanly ? "" : "no clean end";
    struct tp_table_row *row = tp_table_add(
        table, (const char *[]){tp_buffer_string(&label), tp_count_figure(rank->runs).text,
                                tp_duration_figure((double)rank->compute_ns).text, excess,
                                tp_duration_figure((double)rank->communication_ns).text,
                                report->kernels_only ? "" : tp_duration_figure((double)rank->busy_ns).text,
                                report->some_kernels ? "" : tp_duration_figure((double)rank->idle_ns).text,
                                note, NULL});
    row->style = note[0] ? TP_STYLE_ALERT : TP_STYLE_PLAIN;
    tp_buffer_free(&label);
    free(excess);
}

static void write_ranks(const struct tp_report *report, size_t top, struct tp_page *page)
{
    TP_ARRAY(const struct tp_rank *) ranks = {0};
    for (size_t i = 0; i < report->ranks.count; i++)
        TP_PUSH(ranks, &report->ranks.items[i]);
    if (ranks.count > top)
        TP_SORT(ranks, by_falling_excess);
    struct tp_text_table table = {0};
    tp_table_add(&table, (const char *[]){"Rank", "Count", "Compute", "To median", "Communication", "Busy",
                                          "Idle", "", NULL});
    for (size_t i = 0; i < TP_MIN(top, ranks.count); i++)
        add_rank(report, ranks.items[i], &table);
    tp_page_table(page, &table);
    if (ranks.count > top)
        tp_page_line(page, TP_STYLE_FAINT, "These compute longest. %zu more; --top 0 shows all.",
                     ranks.count - top);
    free(ranks.items);
}

static void write_processes(const struct tp_report *report, size_t top, struct tp_page *page)
{
    const struct tp_summary *summary = report->summary;
    struct tp_text_table table = {0};
    tp_table_add(&table,
                 (const char *[]){"Process", "Count", "Total", "Dropped", "Untimed", "Coverage", NULL});
    for (size_t i = 0; i < TP_MIN(top, summary->process_count); i++) {
        const struct tp_process_summary *process = summary->processes[i];
        struct tp_loss_totals losses = {0};
        tp_loss_totals_add(&losses, process);
        struct tp_activity activity = tp_process_activity(process);
        struct tp_table_row *row = tp_table_add(
            &table,
            (const char *[]){process->header->process, tp_count_figure(activity.runs).text,
                             tp_duration_figure((double)activity.kernel_ns).text,
                             tp_count_figure(losses.dropped).text, tp_count_figure(losses.untimed).text,
                             tp_share_figure(tp_loss_coverage(&losses), 1).text, NULL});
        row->details[0] = tp_sprintf("%s, run %s", process->header->command, process->run);
    }
    tp_page_table(page, &table);
    if (summary->process_count > top)
        tp_page_line(page, TP_STYLE_FAINT, "%zu more; --top 0 shows all.", summary->process_count - top);
}

void tp_report_view_text(const struct tp_report *report, size_t top, struct tp_page *page)
{
    top = top ? top : SIZE_MAX;
    if (report->view == TP_VIEW_RANK)
        write_ranks(report, top, page);
    else if (report->view == TP_VIEW_PROCESS)
        write_processes(report, top, page);
    else if (report->kernels.count)
        write_groups(report, top, page);
    else
        tp_page_line(page, TP_STYLE_PLAIN,
                     report->selection[0] ? "No kernel run matches the selection."
                                          : "No kernel run was recorded.");
}
