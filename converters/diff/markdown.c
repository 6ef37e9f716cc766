// For a pull request: the verdict, a small table and the leading finding, with the rest folded.
#include "converters/diff/output.h"

#include "converters/util/text.h"
#include "converters/util/units.h"

enum {
    OPEN_CHANGES = 5,
    // A comment on a pull request holds 65,536 characters.
    FOLDED_CHANGES = 40,
    SHOWN_CAUSES = 3,
};

static void write_line(struct tp_buffer *out, const char *mark, const char *phrase)
{
    tp_buffer_text(out, mark);
    tp_phrase_markdown(out, phrase, false);
    tp_buffer_char(out, '\n');
}

// Frees the phrase.
static void write_paragraph(struct tp_buffer *out, char *phrase)
{
    write_line(out, "\n", phrase);
    free(phrase);
}

static void write_ledger(struct tp_buffer *out, const struct tp_diff *diff)
{
    const struct tp_workload_run *old = &diff->workload->runs[diff->comparison.step.typical];
    enum tp_entry order[TP_ENTRIES];
    tp_buffer_text(out, "\n| In a step | Before | After | Change |\n|---|--:|--:|--:|\n");
    for (size_t i = 0, count = tp_entries_by_change(old, tp_new_run(diff), order); i < count; i++) {
        double before_ns = tp_entry_ns(old, order[i]);
        double after_ns = tp_entry_ns(tp_new_run(diff), order[i]);
        tp_buffer_printf(out, "| %s | %s | %s | ", tp_entry_title(order[i]),
                         tp_duration_figure(before_ns).text, tp_duration_figure(after_ns).text);
        tp_say_part_of(out, after_ns - before_ns, tp_step_ns(old));
        tp_buffer_text(out, " |\n");
    }
}

static void write_findings(struct tp_buffer *out, const struct tp_diff_findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++) {
        const struct tp_diff_finding *finding = &findings->list.items[i];
        write_line(out, i ? "- " : "\n- ", finding->title);
        for (size_t k = 0; !i && k < finding->details.list.count; k++)
            write_line(out, "  - ", finding->details.list.items[k]);
        if (i && finding->details.list.count)
            write_line(out, "  - ", finding->details.list.items[0]);
        if (finding->place)
            write_line(out, "  - ", finding->place);
    }
}

static void write_change(struct tp_buffer *out, const struct tp_diff *diff, const struct tp_change *change)
{
    struct tp_buffer row = {0};
    char *effect = tp_effect_phrase(change);
    struct tp_owned_phrases details = tp_change_details(diff, change, SHOWN_CAUSES);
    tp_buffer_text(&row, "| ");
    tp_quote_kernel(&row, diff->kernel_names, change->after.name ? change->after.name : change->before.name);
    tp_buffer_printf(&row, " | %s%s | ", effect, change->regression ? ", **regression**" : "");
    for (size_t i = 0; i < details.list.count; i++)
        tp_buffer_printf(&row, "%s%s", i ? "; " : "", details.list.items[i]);
    tp_buffer_text(&row, " |\n");
    tp_phrase_markdown(out, tp_buffer_string(&row), true);
    tp_phrases_release(&details);
    tp_buffer_release(&row);
    free(effect);
}

static void write_changes(struct tp_buffer *out, const struct tp_diff *diff, size_t first, size_t end)
{
    tp_buffer_text(out, "\n| Kernel | Change | How |\n|---|---|---|\n");
    for (size_t i = first; i < end; i++)
        write_change(out, diff, &diff->comparison.changes[i]);
}

static void write_kernels(struct tp_buffer *out, const struct tp_diff *diff)
{
    size_t count = diff->comparison.change_count;
    size_t open = diff->comparison.by_step ? 0 : TP_MIN(count, (size_t)OPEN_CHANGES);
    size_t end = TP_MIN(count, open + FOLDED_CHANGES);
    if (!count)
        tp_buffer_text(out, "\nNo kernel changed beyond noise.\n");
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
    tp_buffer_text(out, "\n</details>\n");
}

void tp_diff_markdown(const struct tp_diff *diff, struct tp_buffer *out)
{
    const struct tp_comparison *comparison = &diff->comparison;
    char *verdict = tp_verdict_phrase(diff);
    write_line(out, "### ", verdict);
    free(verdict);
    if (!tp_has_figures(diff))
        return;
    // The diffs of several workloads follow each other in one comment, and a step's verdict names none.
    struct tp_buffer runs = {0};
    if (comparison->by_step) {
        tp_quote(&runs, diff->workload->name);
        tp_buffer_text(&runs, ": ");
    }
    char *names = tp_runs_phrase(diff);
    tp_buffer_text(&runs, names);
    free(names);
    write_paragraph(out, tp_buffer_take(&runs));
    if (!comparison->by_step || comparison->refusal)
        write_paragraph(out, tp_total_phrase(diff));
    if (tp_has_ledgers(diff))
        write_ledger(out, diff);
    if (tp_needs_findings(diff))
        write_findings(out, &diff->findings);
    struct tp_owned_phrases notes = tp_diff_notes(diff);
    for (size_t i = 0; i < notes.list.count; i++)
        write_line(out, "\n", notes.list.items[i]);
    tp_phrases_release(&notes);
    write_kernels(out, diff);
}
