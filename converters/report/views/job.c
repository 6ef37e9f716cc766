// The parts of the whole job, each with its causes, and the job's restarts.
#include "converters/findings/job_text.h"
#include "converters/report/view.h"

// Causes with less of their part are summed up, unless all rows are asked for.
#define SHOWN_SHARE 0.01
enum {
    FEWEST_SHOWN = 3,
};

static void describe_time(struct tp_sheet *sheet, const struct tp_whole_job *job, const char *label,
                          double ns)
{
    tp_sheet_text(sheet, "Part of the job", NULL, label);
    tp_sheet_mean_duration(sheet, "Time", NULL, ns);
    tp_sheet_part(sheet, "Share", NULL, ns, job->wall_ns);
}

static void describe_causes(struct tp_sheet *sheet, const struct tp_whole_job *job, enum tp_part part)
{
    size_t shown = 0, hidden = 0;
    double hidden_ns = 0;
    tp_sheet_begin(sheet, NULL);
    TP_EACH(row, job->rows.rows) {
        const struct tp_key *key = &row->key;
        const char *title = tp_job_cause_title(key);
        if (key->part != part || !title)
            continue;
        if (sheet->top &&
            (shown >= sheet->top || (shown >= FEWEST_SHOWN && row->sum.ns < SHOWN_SHARE * job->ns[part]))) {
            hidden++;
            hidden_ns += row->sum.ns;
            continue;
        }
        shown++;
        tp_sheet_row(sheet);
        describe_time(sheet, job, tp_job_cause_text(key), row->sum.ns);
    }
    if (hidden) {
        tp_sheet_row(sheet);
        describe_time(sheet, job, tp_text("(%zu more)", hidden), hidden_ns);
    }
    tp_sheet_end(sheet);
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    const struct tp_whole_job *job = &report->whole_job;
    if (!job->is_known && sheet->page)
        tp_page_line(sheet->page, TP_STYLE_PLAIN, "%s",
                     report->selection[0] ? tp_text("The whole job is not known under %s.", report->selection)
                                          : "The whole job is not known: summarize its trace again.");
    for (size_t i = 0; sheet->page && i < job->restarts.count; i++)
        tp_page_line(sheet->page, TP_STYLE_PLAIN, "%s", tp_restart_text(&job->restarts.items[i], i + 1));
    if (job->restarts.count && sheet->page)
        tp_page_blank(sheet->page);
    TP_EACH_IN(part, tp_listed_parts, job->is_known ? TP_PARTS : 0) {
        if (!job->ns[*part] && sheet->page)
            continue;
        tp_sheet_row(sheet);
        describe_time(sheet, job, tp_part_titles[*part], job->ns[*part]);
        tp_sheet_text(sheet, NULL, "name", tp_part_names[*part]);
        tp_sheet_duration(sheet, NULL, "ns", tp_whole(job->ns[*part]));
        if (sheet->page)
            describe_causes(sheet, job, *part);
    }
    if (job->workers > 1)
        sheet->notes[0] = tp_text("Each time is the mean of %zu processes.", job->workers);
}

const struct tp_view tp_view_job = {.describe = describe, .of_whole_job = true};
