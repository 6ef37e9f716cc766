#include "converters/diff/output.h"

#include "converters/util/text.h"

#include <math.h>

enum {
    // The answer is cut to this height on a page of this width. A narrower page says the same in more lines.
    ANSWER_LINES = 12,
    ANSWER_WIDTH = 120,
    // Regressions are shown wherever they rank.
    SHOWN_CHANGES = 15,
    SHOWN_CAUSES = 10,
    DETAIL_INDENT = 2,
};

// The lines with the highest rank are the first to go.
enum {
    ESSENTIAL,
    LEADING_DETAIL,
    FURTHER_FINDING,
    FURTHER_DETAIL,
};

struct line {
    // Plain. Empty for a blank line.
    char *text;
    enum tp_style style;
    size_t rank;
};

struct lines {
    TP_ARRAY(struct line) list;
};

static void add_line(struct lines *lines, enum tp_style style, size_t rank, int indent, const char *phrase)
{
    char *plain = tp_phrase_plain(phrase);
    TP_PUSH(lines->list, (struct line){tp_sprintf("%*s%s", indent, "", plain), style, rank});
    free(plain);
}

// Frees the phrase.
static void add_essential(struct lines *lines, enum tp_style style, char *phrase)
{
    add_line(lines, style, ESSENTIAL, 0, phrase);
    free(phrase);
}

static void add_blank(struct lines *lines)
{
    add_line(lines, TP_STYLE_PLAIN, ESSENTIAL, 0, "");
}

// Releases the phrases.
static void add_all(struct lines *lines, int indent, struct tp_owned_phrases phrases)
{
    for (size_t i = 0; i < phrases.list.count; i++)
        add_line(lines, TP_STYLE_PLAIN, ESSENTIAL, indent, phrases.list.items[i]);
    tp_phrases_release(&phrases);
}

static void print_line(struct tp_page *page, const struct line *line)
{
    if (line->text[0])
        tp_page_line(page, line->style, "%s", line->text);
    else
        tp_page_blank(page);
}

static size_t height_of(const struct lines *lines)
{
    struct tp_page page = {.width = ANSWER_WIDTH};
    for (size_t i = 0; i < lines->list.count; i++)
        print_line(&page, &lines->list.items[i]);
    size_t height = 0;
    for (size_t i = 0; i < page.text.size; i++)
        height += page.text.data[i] == '\n';
    tp_buffer_release(&page.text);
    return height;
}

static void cut_to_answer(struct lines *lines)
{
    while (height_of(lines) > ANSWER_LINES) {
        struct line *last = lines->list.items;
        struct line *end = last + lines->list.count;
        for (struct line *line = last; line < end; line++)
            last = line->rank >= last->rank ? line : last;
        if (last->rank == ESSENTIAL)
            return;
        free(last->text);
        memmove(last, last + 1, (size_t)(end - last - 1) * sizeof *last);
        lines->list.count--;
    }
}

// The entries of the ledger by how far they moved, without those that neither run has.
static void add_entries(struct lines *lines, const struct tp_diff *diff)
{
    const struct tp_workload_run *old = &diff->workload->runs[diff->comparison.step.typical];
    enum tp_entry order[TP_ENTRIES];
    struct tp_buffer text = {0};
    for (size_t i = 0, count = tp_entries_by_change(old, tp_new_run(diff), order); i < count; i++) {
        tp_buffer_printf(&text, "%s%s ", i ? "   " : "", tp_entry_title(order[i]));
        tp_say_part_of(&text, tp_entry_ns(tp_new_run(diff), order[i]) - tp_entry_ns(old, order[i]),
                       fmin(tp_step_ns(old), tp_step_ns(tp_new_run(diff))));
    }
    add_line(lines, TP_STYLE_PLAIN, ESSENTIAL, DETAIL_INDENT, tp_buffer_string(&text));
    tp_buffer_release(&text);
}

static void add_findings(struct lines *lines, const struct tp_diff_findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++) {
        const struct tp_diff_finding *finding = &findings->list.items[i];
        if (!i)
            add_blank(lines);
        add_line(lines, TP_STYLE_HEADING, i ? FURTHER_FINDING : ESSENTIAL, 0, finding->title);
        for (size_t k = 0; k < finding->details.list.count; k++)
            add_line(lines, TP_STYLE_PLAIN, !i && k < 2 ? LEADING_DETAIL : FURTHER_DETAIL + k + i - !i * 2,
                     DETAIL_INDENT, finding->details.list.items[k]);
        if (finding->place)
            add_line(lines, TP_STYLE_PLAIN, i ? FURTHER_DETAIL + i : LEADING_DETAIL, DETAIL_INDENT,
                     finding->place);
    }
}

static void add_step_answer(struct lines *lines, const struct tp_diff *diff)
{
    size_t count = diff->comparison.change_count;
    if (diff->comparison.refusal)
        add_essential(lines, TP_STYLE_PLAIN, tp_total_phrase(diff));
    if (tp_has_ledgers(diff))
        add_entries(lines, diff);
    add_findings(lines, &diff->findings);
    add_blank(lines);
    add_all(lines, 0, tp_diff_notes(diff));
    char *runs = tp_runs_phrase(diff);
    add_essential(
        lines, TP_STYLE_FAINT,
        count ? tp_sprintf("%s. --judge kernels lists %zu changed kernel%s.", runs, count, tp_plural(count))
              : tp_sprintf("%s. No kernel changed beyond noise.", runs));
    free(runs);
    cut_to_answer(lines);
}

static void add_change(struct lines *lines, const struct tp_diff *diff, const struct tp_page *page,
                       const struct tp_change *change)
{
    const char *name =
        tp_page_kernel_name(page, change->after.name ? change->after.name : change->before.name);
    char *effect = tp_effect_phrase(change);
    add_blank(lines);
    add_essential(lines, change->regression ? TP_STYLE_ALERT : TP_STYLE_HEADING,
                  tp_sprintf("%s: %s%s", name, effect, change->regression ? ", regression" : ""));
    add_all(lines, DETAIL_INDENT, tp_change_details(diff, change, SHOWN_CAUSES));
    free(effect);
}

static void add_kernel_answer(struct lines *lines, const struct tp_diff *diff, const struct tp_page *page)
{
    const struct tp_comparison *comparison = &diff->comparison;
    add_essential(lines, TP_STYLE_PLAIN, tp_runs_phrase(diff));
    add_essential(lines, comparison->total.regression ? TP_STYLE_ALERT : TP_STYLE_PLAIN,
                  tp_total_phrase(diff));
    add_all(lines, 0, tp_diff_notes(diff));
    if (tp_needs_findings(diff))
        add_findings(lines, &diff->findings);
    cut_to_answer(lines);
    size_t hidden = 0;
    for (size_t i = 0; i < comparison->change_count; i++) {
        if (i < SHOWN_CHANGES || comparison->changes[i].regression)
            add_change(lines, diff, page, &comparison->changes[i]);
        else
            hidden++;
    }
    struct tp_buffer rest = {0};
    if (hidden)
        tp_buffer_printf(&rest, "--json lists %zu smaller change%s. ", hidden, tp_plural(hidden));
    if (comparison->change_count)
        tp_buffer_printf(&rest, "%zu other kernel%s did not change beyond noise.",
                         comparison->unchanged_count, tp_plural(comparison->unchanged_count));
    else
        tp_buffer_text(&rest, "No kernel changed beyond noise.");
    add_blank(lines);
    add_essential(lines, TP_STYLE_PLAIN, tp_buffer_take(&rest));
}

void tp_diff_text(const struct tp_diff *diff, struct tp_page *page)
{
    struct lines lines = {0};
    add_essential(&lines, diff->comparison.verdict == TP_VERDICT_PASS ? TP_STYLE_HEADING : TP_STYLE_ALERT,
                  tp_verdict_phrase(diff));
    if (tp_has_figures(diff) && diff->comparison.by_step)
        add_step_answer(&lines, diff);
    else if (tp_has_figures(diff))
        add_kernel_answer(&lines, diff, page);
    for (size_t i = 0; i < lines.list.count; i++) {
        print_line(page, &lines.list.items[i]);
        free(lines.list.items[i].text);
    }
    free(lines.list.items);
}
