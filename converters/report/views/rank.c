#include "converters/report/view.h"

static double own_ns(const struct tp_rank *rank)
{
    return rank->member ? rank->member->step_ns - rank->member->communication_ns : 0;
}

static int by_falling_excess(const void *left, const void *right)
{
    const struct tp_rank *a = *(const struct tp_rank *const *)left;
    const struct tp_rank *b = *(const struct tp_rank *const *)right;
    int order = TP_COMPARE(b->straggler, a->straggler);
    order = order ? order : TP_COMPARE(own_ns(b), own_ns(a));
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
    struct tp_table_row *row = tp_text_row(
        table, (const char *[]){tp_buffer_string(&label), tp_count_figure(rank->runs).text,
                                tp_duration_figure((double)rank->compute_ns).text, excess,
                                tp_duration_figure((double)rank->communication_ns).text,
                                report->kernels_only ? "" : tp_duration_figure((double)rank->busy_ns).text,
                                report->some_kernels ? "" : tp_duration_figure((double)rank->idle_ns).text,
                                note, NULL});
    row->style = note[0] ? TP_STYLE_ALERT : TP_STYLE_PLAIN;
    if (rank->member) {
        label.size = 0;
        tp_buffer_printf(&label, "a step: %s of its own, %s of communication",
                         tp_duration_figure(own_ns(rank)).text,
                         tp_duration_figure(rank->member->communication_ns).text);
        if (rank->member->matched)
            tp_buffer_printf(&label, ", of which %s is waiting",
                             tp_duration_figure(rank->member->waiting_ns).text);
        row->details[0] = tp_buffer_take(&label);
    }
    tp_buffer_release(&label);
    free(excess);
}

static void write_text(const struct tp_report *report, size_t top, struct tp_page *page)
{
    TP_ARRAY(const struct tp_rank *) ranks = {0};
    for (size_t i = 0; i < report->ranks.count; i++)
        TP_PUSH(ranks, &report->ranks.items[i]);
    if (ranks.count > top)
        TP_SORT(ranks, by_falling_excess);
    struct tp_text_table table = {0};
    tp_text_row(&table, (const char *[]){"Rank", "Count", "Compute", "To median", "Communication", "Busy",
                                         "Idle", "", NULL});
    for (size_t i = 0; i < TP_MIN(top, ranks.count); i++)
        add_rank(report, ranks.items[i], &table);
    tp_page_table(page, &table);
    if (ranks.count > top)
        tp_page_line(page, TP_STYLE_FAINT, "These take longest. %zu more; --top 0 shows all.",
                     ranks.count - top);
    free(ranks.items);
}

static void write_json(const struct tp_report *report, struct tp_json *json)
{
    for (size_t i = 0; i < report->ranks.count; i++)
        tp_rank_json(json, report, &report->ranks.items[i]);
}

const struct tp_view tp_view_rank = {.text = write_text, .json = write_json};
