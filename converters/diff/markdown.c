// For a pull request: the verdict, a small table and the leading finding, with the rest folded.
#include "converters/diff/answer.h"
#include "converters/findings/job_text.h"
#include "converters/render/sheet.h"

enum {
    OPEN_CHANGES = 5,
    // A comment on a pull request holds 65,536 characters.
    FOLDED_CHANGES = 40,
    SHOWN_CAUSES = 3,
};

static void write_paragraph(struct tp_buffer *out, const char *phrase)
{
    tp_buffer_printf(out, "\n%s\n", tp_markdown(phrase, false));
}

static void write_paragraphs(struct tp_buffer *out, struct tp_phrases phrases)
{
    TP_EACH(phrase, phrases)
        write_paragraph(out, *phrase);
}

static void write_ledger(struct tp_buffer *out, const struct tp_diff *diff)
{
    const struct tp_workload_run *old = tp_typical_run(diff);
    enum tp_entry order[TP_ENTRIES];
    struct tp_sheet sheet = {.markdown = out};
    tp_buffer_char(out, '\n');
    tp_sheet_begin(&sheet, NULL);
    for (size_t i = 0, count = tp_entries_by_change(old, tp_new_run(diff), order); i < count; i++) {
        tp_sheet_row(&sheet);
        tp_sheet_phrase(&sheet, "In a step", NULL, tp_entry_title(order[i]));
        tp_sheet_mean_duration(&sheet, "Before", NULL, tp_entry_ns(old, order[i]));
        tp_sheet_mean_duration(&sheet, "After", NULL, tp_entry_ns(tp_new_run(diff), order[i]));
        tp_sheet_figure(&sheet, "Change", NULL, NAN, tp_entry_change_phrase(diff, order[i], tp_step_ns(old)));
    }
    tp_sheet_end(&sheet);
}

// Only the first has more than one detail.
static void write_findings(struct tp_buffer *out, const struct tp_diff *diff)
{
    const struct tp_finding_list *findings = &diff->findings;
    tp_buffer_char(out, '\n');
    TP_EACH(finding, findings->list) {
        tp_buffer_printf(out, "- %s\n", tp_markdown(finding->title, false));
        for (size_t i = 0; i < finding->details.count && (!i || finding == findings->list.items); i++)
            tp_buffer_printf(out, "  - %s\n", tp_markdown(finding->details.items[i], false));
        if (finding->place)
            tp_buffer_printf(out, "  - %s\n", tp_markdown(finding->place, false));
        const char *advice = tp_advice_phrase(diff, finding);
        if (advice[0])
            tp_buffer_printf(out, "  - %s\n", tp_markdown(advice, false));
    }
}

static void write_changes(struct tp_buffer *out, const struct tp_diff *diff, size_t first, size_t end)
{
    struct tp_sheet sheet = {.markdown = out};
    tp_buffer_char(out, '\n');
    tp_sheet_begin(&sheet, NULL);
    for (size_t i = first; i < end; i++) {
        const struct tp_change *change = &diff->comparison.changes.items[i];
        struct tp_phrases details = tp_change_details(diff, change, SHOWN_CAUSES);
        tp_sheet_row(&sheet);
        tp_sheet_phrase(&sheet, "Kernel", NULL,
                        tp_quoted_kernel(diff->kernel_names, tp_changed_kernel(change)));
        tp_sheet_phrase(
            &sheet, "Change", NULL,
            tp_concat(tp_effect_phrase(change), ", ", change->regression ? "**regression**" : ""));
        tp_sheet_phrase(&sheet, "How", NULL, tp_joined(&details, "; "));
    }
    tp_sheet_end(&sheet);
}

static void write_kernels(struct tp_buffer *out, const struct tp_diff *diff)
{
    size_t count = diff->comparison.changes.count;
    size_t open = diff->comparison.by_step ? 0 : TP_MIN(count, (size_t)OPEN_CHANGES);
    size_t end = TP_MIN(count, open + FOLDED_CHANGES);
    if (!count)
        write_paragraph(out, "No kernel changed beyond noise.");
    if (open)
        write_changes(out, diff, 0, open);
    if (end == open)
        return;
    tp_buffer_printf(out, "\n<details><summary>%zu %skernel%s changed</summary>\n", count - open,
                     open ? "more " : "", tp_plural(count - open));
    write_changes(out, diff, open, end);
    if (end < count)
        tp_buffer_printf(out, "\n`--json` lists %zu smaller change%s.\n", count - end,
                         tp_plural(count - end));
    write_paragraph(out, "</details>");
}

static void write_job(struct tp_buffer *out, const struct tp_diff *diff)
{
    const struct tp_job_change *job = &diff->comparison.job;
    enum tp_part order[TP_PARTS];
    size_t count = tp_parts_by_change(job, order);
    write_paragraph(out, tp_concat(tp_quoted(diff->workload->name), ": ", tp_runs_phrase(diff)));
    struct tp_sheet sheet = {.markdown = out};
    tp_buffer_char(out, '\n');
    tp_sheet_begin(&sheet, NULL);
    TP_EACH_IN(name, order, count) {
        const struct tp_part_change *part = &job->parts[*name];
        tp_sheet_row(&sheet);
        tp_sheet_phrase(&sheet, "Part of the job", NULL, tp_part_titles[*name]);
        tp_sheet_mean_duration(&sheet, "Before", NULL, part->ns[TP_BEFORE]);
        tp_sheet_mean_duration(&sheet, "After", NULL, part->ns[TP_AFTER]);
        tp_sheet_figure(&sheet, "Change", NULL, NAN, tp_change_figure(tp_part_effect_ns(part)).text);
        tp_sheet_phrase(&sheet, "Beyond noise", NULL,
                        part->kind == TP_CHANGE_NONE ? "no" : tp_change_kind_names[part->kind]);
    }
    tp_sheet_end(&sheet);
    TP_EACH_IN(part, order, count) {
        struct tp_phrases details =
            tp_is_explained(job, *part) ? tp_part_details(diff, *part) : (struct tp_phrases){0};
        if (details.count)
            tp_buffer_printf(out, "\nIn %s:\n\n", tp_part_titles[*part]);
        TP_EACH(detail, details)
            tp_buffer_printf(out, "- %s\n", tp_markdown(*detail, false));
    }
    write_paragraphs(out, tp_job_notes(diff));
    write_paragraphs(out, diff->history_notes);
}

void tp_diff_markdown(const struct tp_diff *diff, struct tp_buffer *out)
{
    const struct tp_comparison *comparison = &diff->comparison;
    tp_buffer_printf(out, "### %s\n", tp_markdown(tp_verdict_phrase(diff), false));
    if (tp_has_job(diff))
        write_job(out, diff);
    if (!tp_has_figures(diff) || tp_judges_job(diff))
        return;
    // The diffs of several workloads follow each other in one comment, and a step's verdict names none.
    const char *name = comparison->by_step ? tp_quoted(diff->workload->name) : "";
    write_paragraph(out, tp_concat(name, ": ", tp_runs_phrase(diff)));
    if (!comparison->by_step || comparison->refusal)
        write_paragraph(out, tp_total_phrase(diff));
    if (comparison->by_step)
        write_paragraphs(out, tp_step_verdict_notes(diff));
    if (tp_has_ledgers(diff))
        write_ledger(out, diff);
    if (tp_needs_findings(diff) && diff->findings.list.count)
        write_findings(out, diff);
    write_paragraphs(out, tp_diff_notes(diff));
    write_paragraphs(out, diff->history_notes);
    write_kernels(out, diff);
}
