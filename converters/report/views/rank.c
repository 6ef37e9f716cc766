// By run, rank and GPU.
#include "converters/report/view.h"

static double own_ns(const struct tp_rank *rank)
{
    return rank->member ? rank->member->step_ns - rank->member->communication_ns : 0;
}

static const char *label_of(const struct tp_report *report, const struct tp_rank *rank)
{
    const Tpagent__Header *header = rank->process->header;
    const char *name =
        header->rank >= 0 ? tp_text("%d", header->rank) : tp_text("none: process %u", header->pid);
    return tp_text("%s on %s%s%s", name, header->host, tp_prefixed(", ", tp_text("%.12s", rank->gpu_uuid)),
                   report->run_count > 1 ? tp_text(", run %s", rank->process->run) : "");
}

void tp_rank_cells(struct tp_sheet *sheet, const struct tp_report *report, const struct tp_rank *rank)
{
    const struct tp_member *member = rank->member;
    double waiting_ns = member && member->matched ? member->waiting_ns : NAN;
    const char *ending = rank->ended_cleanly ? "" : "no clean end";
    tp_sheet_text(sheet, "Rank", NULL, label_of(report, rank));
    tp_sheet_count(sheet, "Count", "count", rank->activity.runs);
    tp_sheet_duration(sheet, "Compute", "compute_ns", rank->compute_ns);
    tp_sheet_figure(sheet, "To median", "excess", rank->excess,
                    rank->process->header->rank >= 0 ? tp_text("%+.1f%%", 100 * rank->excess) : "");
    tp_sheet_duration(sheet, "Communication", "communication_ns", rank->activity.communication_ns);
    tp_busy_cells(sheet, report, &rank->activity);
    tp_sheet_text(sheet, "", NULL, rank->straggler ? "straggler" : ending);
    sheet->row.style = rank->straggler || ending[0] ? TP_STYLE_ALERT : TP_STYLE_PLAIN;
    if (member)
        sheet->row.details[0] = tp_text(
            "a step: %s of its own, %s of communication%s", tp_duration_figure(own_ns(rank)).text,
            tp_duration_figure(member->communication_ns).text,
            member->matched ? tp_text(", of which %s is waiting", tp_duration_figure(waiting_ns).text) : "");
    if (!sheet->json)
        return;
    tp_identity_json(sheet->json, rank->process);
    tp_json_uint(sheet->json, "processes", rank->process_count);
    tp_json_string(sheet->json, "gpu_uuid", rank->gpu_uuid);
    tp_json_string(sheet->json, "gpu_model", rank->gpu_model);
    tp_json_uint(sheet->json, "total_ns", rank->activity.kernel_ns);
    tp_json_bool(sheet->json, "straggler", rank->straggler);
    tp_json_figure(sheet->json, "step_own_ns", member ? own_ns(rank) : NAN);
    tp_json_figure(sheet->json, "step_waiting_ns", waiting_ns);
    tp_json_bool(sheet->json, "ended_cleanly", rank->ended_cleanly);
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    TP_FREED TP_ARRAY(const struct tp_rank *) ranks = {0};
    TP_EACH(rank, report->ranks)
        TP_PUSH(ranks, rank);
    if (sheet->top && ranks.count > sheet->top) {
        TP_SORT_BY(rank, ranks, -(*rank)->excess);
        TP_SORT_BY(rank, ranks, -own_ns(*rank));
        TP_SORT_BY(rank, ranks, !(*rank)->straggler);
        sheet->notes[0] =
            tp_text("These take longest. %zu more; --top 0 shows all.", ranks.count - sheet->top);
    }
    TP_EACH(rank, ranks)
        if (tp_sheet_top_row(sheet, 0))
            tp_rank_cells(sheet, report, *rank);
    if (tp_sheet_needs_headings(sheet))
        tp_rank_cells(sheet, report, &(struct tp_rank){&tp_blank_process, .gpu_uuid = ""});
}

const struct tp_view tp_view_rank = {.describe = describe};
