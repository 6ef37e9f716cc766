// The text begins with an answer of a few lines, which is cut to its height by dropping the least telling
// ones. Where kernels are judged, their list follows.
#include "converters/diff/answer.h"
#include "converters/findings/job_text.h"

enum {
    // The answer is cut to this height on a page of this width. A narrower page says the same in more lines.
    ANSWER_LINES = 12,
    ANSWER_WIDTH = 120,
    // Regressions are shown wherever they rank.
    SHOWN_CHANGES = 15,
    SHOWN_CAUSES = 10,
};

// The lines with the highest rank are the first to go.
enum {
    ESSENTIAL,
    LEADING_DETAIL,
    FURTHER_FINDING,
    LEADING_ADVICE,
    FURTHER_DETAIL,
};

struct line {
    // Empty for a blank line, and NULL once it is dropped.
    const char *phrase;
    enum tp_style style;
    size_t rank;
};

typedef TP_ARRAY(struct line) line_list;

static void add_line(line_list *answer, enum tp_style style, size_t rank, const char *phrase)
{
    TP_PUSH(*answer, (struct line){phrase, style, rank});
}

static void add_detail(line_list *answer, size_t rank, const char *phrase)
{
    add_line(answer, TP_STYLE_PLAIN, rank, tp_text("  %s", phrase));
}

static void print_lines(struct tp_page *page, const line_list *answer)
{
    TP_EACH(line, *answer) {
        if (line->phrase && line->phrase[0])
            tp_page_line(page, line->style, "%s", tp_plain(line->phrase));
        else if (line->phrase)
            tp_page_blank(page);
    }
}

static size_t height_of(const line_list *answer)
{
    struct tp_page page = {.width = ANSWER_WIDTH};
    print_lines(&page, answer);
    size_t height = 0;
    for (size_t i = 0; i < page.text.size; i++)
        height += page.text.data[i] == '\n';
    tp_buffer_release(&page.text);
    return height;
}

static void cut_to_height(line_list *answer)
{
    while (height_of(answer) > ANSWER_LINES) {
        struct line *last = answer->items;
        TP_EACH(line, *answer)
            last = line->phrase && line->rank >= last->rank ? line : last;
        if (last->rank == ESSENTIAL)
            return;
        last->phrase = NULL;
    }
}

// The entries of the ledger by how far they moved, without those that neither run has.
static const char *entries_phrase(const struct tp_diff *diff)
{
    double step_ns = fmin(tp_step_ns(tp_typical_run(diff)), tp_step_ns(tp_new_run(diff)));
    enum tp_entry order[TP_ENTRIES];
    struct tp_phrases entries = {0};
    for (size_t i = 0, count = tp_entries_by_change(tp_typical_run(diff), tp_new_run(diff), order); i < count;
         i++)
        tp_add_phrase(&entries, tp_concat(tp_entry_title(order[i]), " ",
                                          tp_entry_change_phrase(diff, order[i], step_ns)));
    return tp_joined(&entries, "   ");
}

static void add_findings(line_list *answer, const struct tp_diff *diff)
{
    const struct tp_finding_list *findings = &diff->findings;
    if (findings->list.count)
        add_line(answer, TP_STYLE_PLAIN, ESSENTIAL, "");
    for (size_t i = 0; i < findings->list.count; i++) {
        const struct tp_finding *finding = &findings->list.items[i];
        add_line(answer, TP_STYLE_HEADING, i ? FURTHER_FINDING : ESSENTIAL, finding->title);
        for (size_t k = 0; k < finding->details.count; k++)
            add_detail(answer, !i && k < 2 ? LEADING_DETAIL : FURTHER_DETAIL + k + i - !i * 2,
                       finding->details.items[k]);
        if (finding->place)
            add_detail(answer, i ? FURTHER_DETAIL + i : LEADING_DETAIL, finding->place);
        const char *advice = tp_advice_phrase(diff, finding);
        if (advice[0])
            add_detail(answer, i ? FURTHER_DETAIL + i : LEADING_ADVICE, advice);
    }
}

static void add_notes(line_list *answer, const struct tp_diff *diff)
{
    struct tp_phrases notes = tp_diff_notes(diff);
    TP_EACH(note, notes)
        add_line(answer, TP_STYLE_PLAIN, ESSENTIAL, *note);
}

static void add_step_answer(line_list *answer, const struct tp_diff *diff)
{
    size_t count = diff->comparison.changes.count;
    if (diff->comparison.refusal)
        add_line(answer, TP_STYLE_PLAIN, ESSENTIAL, tp_total_phrase(diff));
    if (tp_has_ledgers(diff))
        add_detail(answer, ESSENTIAL, entries_phrase(diff));
    struct tp_phrases notes = tp_step_verdict_notes(diff);
    TP_EACH(note, notes)
        add_detail(answer, ESSENTIAL, *note);
    add_findings(answer, diff);
    add_line(answer, TP_STYLE_PLAIN, ESSENTIAL, "");
    add_notes(answer, diff);
    const char *kernels = count ? tp_text("--markdown lists %zu changed kernel%s.", count, tp_plural(count))
                                : "No kernel changed beyond noise.";
    add_line(answer, TP_STYLE_FAINT, ESSENTIAL, tp_concat(tp_runs_phrase(diff), ". ", kernels));
    cut_to_height(answer);
}

static void add_job_answer(line_list *answer, const struct tp_diff *diff)
{
    const struct tp_job_change *job = &diff->comparison.job;
    enum tp_part order[TP_PARTS];
    struct tp_phrases others = {0};
    for (size_t i = 0, count = tp_parts_by_change(job, order); i < count; i++) {
        const struct tp_part_change *part = &job->parts[order[i]];
        const char *title = tp_part_titles[order[i]];
        if (!tp_is_explained(job, order[i])) {
            tp_add_phrase(
                &others,
                tp_concat(title, " ", tp_part_phrase(tp_part_effect_ns(part), job->whole.ns[TP_BEFORE])));
            continue;
        }
        add_detail(answer, ESSENTIAL,
                   tp_text("%s %s (%s)%s", title, tp_change_figure(tp_part_effect_ns(part)).text,
                           tp_durations_phrase(part->ns[TP_BEFORE], part->ns[TP_AFTER]),
                           part->kind == TP_CHANGE_NONE ? ", which noise could do" : ""));
        struct tp_phrases details = tp_part_details(diff, order[i]);
        TP_EACH(detail, details)
            add_detail(answer, ESSENTIAL, tp_text("  %s", *detail));
    }
    if (others.count)
        add_detail(answer, ESSENTIAL, tp_text("Within noise, or slight: %s", tp_joined(&others, "   ")));
    add_line(answer, TP_STYLE_PLAIN, ESSENTIAL, "");
    struct tp_phrases notes = tp_job_notes(diff);
    TP_EACH(note, notes)
        add_line(answer, TP_STYLE_PLAIN, ESSENTIAL, *note);
    add_line(answer, TP_STYLE_FAINT, ESSENTIAL, tp_text("%s.", tp_runs_phrase(diff)));
}

static void add_change(line_list *answer, const struct tp_diff *diff, const struct tp_page *page,
                       const struct tp_change *change)
{
    const char *name = tp_page_kernel_name(page, tp_changed_kernel(change));
    add_line(answer, TP_STYLE_PLAIN, ESSENTIAL, "");
    add_line(answer, change->regression ? TP_STYLE_ALERT : TP_STYLE_HEADING, ESSENTIAL,
             tp_text("%s: %s%s", name, tp_effect_phrase(change), change->regression ? ", regression" : ""));
    struct tp_phrases details = tp_change_details(diff, change, SHOWN_CAUSES);
    TP_EACH(detail, details)
        add_detail(answer, ESSENTIAL, *detail);
}

static void add_kernel_answer(line_list *answer, const struct tp_diff *diff, const struct tp_page *page)
{
    const struct tp_comparison *comparison = &diff->comparison;
    add_line(answer, TP_STYLE_PLAIN, ESSENTIAL, tp_runs_phrase(diff));
    add_line(answer, comparison->total.regression ? TP_STYLE_ALERT : TP_STYLE_PLAIN, ESSENTIAL,
             tp_total_phrase(diff));
    add_notes(answer, diff);
    if (tp_needs_findings(diff))
        add_findings(answer, diff);
    cut_to_height(answer);
    size_t hidden = 0;
    for (size_t i = 0; i < comparison->changes.count; i++) {
        if (i < SHOWN_CHANGES || comparison->changes.items[i].regression)
            add_change(answer, diff, page, &comparison->changes.items[i]);
        else
            hidden++;
    }
    const char *rest = "No kernel changed beyond noise.";
    if (comparison->changes.count)
        rest = tp_text("%zu other kernel%s did not change beyond noise.", comparison->unchanged_count,
                       tp_plural(comparison->unchanged_count));
    if (hidden)
        rest = tp_text("--json lists %zu smaller change%s. %s", hidden, tp_plural(hidden), rest);
    add_line(answer, TP_STYLE_PLAIN, ESSENTIAL, "");
    add_line(answer, TP_STYLE_PLAIN, ESSENTIAL, rest);
}

void tp_diff_text(const struct tp_diff *diff, struct tp_page *page)
{
    TP_FREED line_list answer = {0};
    add_line(&answer,
             diff->comparison.verdict || diff->comparison.refusal ? TP_STYLE_ALERT : TP_STYLE_HEADING,
             ESSENTIAL, tp_verdict_phrase(diff));
    bool has_figures = tp_has_figures(diff) && !tp_judges_job(diff);
    if (tp_has_job(diff))
        add_job_answer(&answer, diff);
    else if (has_figures && diff->comparison.by_step)
        add_step_answer(&answer, diff);
    else if (has_figures)
        add_kernel_answer(&answer, diff, page);
    TP_EACH(note, diff->history_notes)
        add_line(&answer, TP_STYLE_PLAIN, ESSENTIAL, *note);
    print_lines(page, &answer);
}
