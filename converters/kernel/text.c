#include "common/text.h"
#include "converters/kernel/output.h"
#include "converters/knowledge/naming.h"
#include "converters/report/operator_view.h"
#include "converters/report/view.h"
#include "converters/util/text.h"
#include "converters/util/units.h"

enum {
    CHANGED_LINES_FOR_A_ROW = 8,
};

// Of a line's samples. A lesser reason is not named.
#define NOTABLE_REASON 0.1

// Frees the sentence, which may be NULL.
static void write_sentence(char *sentence, struct tp_page *page)
{
    if (sentence)
        tp_page_line(page, TP_STYLE_PLAIN, "  %s", sentence);
    free(sentence);
}

static void write_heading(const struct tp_study *study, struct tp_page *page)
{
    const struct tp_stats *stats = &study->kernel->stats;
    char *name = tp_unique_kernel_name(study->subject->kernel_names, study->kernel->key.kernel, page->width);
    tp_page_line(page, TP_STYLE_HEADING, "%s", name);
    tp_page_line(page, TP_STYLE_PLAIN, "  %s run%s took %s, %s of the GPU time (p50 %s, p99 %s).",
                 tp_count_figure(stats->count).text, tp_plural(stats->count),
                 tp_duration_figure((double)stats->total_ns).text,
                 tp_share_figure(study->kernel->sum.ns, study->subject->report.estimated_ns).text,
                 tp_duration_figure((double)tp_stats_quantile(stats, 0.5)).text,
                 tp_duration_figure((double)tp_stats_quantile(stats, 0.99)).text);
    write_sentence(tp_rate_sentence(study), page);
    write_sentence(tp_occupancy_sentence(study), page);
    free(name);
}

static struct tp_sheet begin_table(struct tp_page *page, size_t top)
{
    struct tp_sheet sheet = {.page = page, .top = top};
    tp_page_blank(page);
    tp_sheet_begin(&sheet, NULL);
    return sheet;
}

static void end_table(struct tp_sheet *sheet)
{
    if (sheet->hidden)
        sheet->notes[0] = tp_text("%zu more. --top 0 shows all.", sheet->hidden);
    tp_sheet_end(sheet);
}

static char *reasons_text(const struct tp_stall_counts *stalls)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; i < stalls->reasons.count; i++) {
        const struct tp_stall_count *count = &stalls->reasons.items[i];
        double share = (double)count->samples / (double)stalls->samples;
        if (!i || share >= NOTABLE_REASON)
            tp_buffer_printf(&text, "%s%.0f%% %s", i ? "; " : "", 100 * share, tp_stall_words(count->reason));
    }
    return tp_buffer_take(&text);
}

static int by_falling_samples(const void *left, const void *right)
{
    const struct tp_listed_line *a = *(const struct tp_listed_line *const *)left;
    const struct tp_listed_line *b = *(const struct tp_listed_line *const *)right;
    int order = TP_COMPARE(b->stalls.samples, a->stalls.samples);
    return order ? order : TP_COMPARE(a, b);
}

static void write_slow_lines(const struct tp_kernel_code *code, enum tp_language language, size_t top,
                             struct tp_page *page)
{
    TP_ARRAY(const struct tp_listed_line *) sampled = {0};
    for (size_t i = 0; i < code->listings[language].lines.count; i++)
        if (code->listings[language].lines.items[i].stalls.samples)
            TP_PUSH(sampled, &code->listings[language].lines.items[i]);
    if (!sampled.count)
        return;
    TP_SORT(sampled, by_falling_samples);
    struct tp_sheet sheet = begin_table(page, top);
    for (size_t i = 0; i < sampled.count; i++) {
        if (!tp_sheet_top_row(&sheet, 0))
            continue;
        const struct tp_listed_line *line = sampled.items[i];
        char *label =
            tp_sprintf("%s:%u  %s", language == TP_LANGUAGE_PTX ? "ptx" : tp_base_name(line->origin.file),
                       line->number, line->text ? line->text + strspn(line->text, " \t") : "");
        for (char *tab = label; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        tp_sheet_text(&sheet, language == TP_LANGUAGE_PTX ? "Slowest lines of PTX" : "Slowest lines", NULL,
                      tp_temporary(label));
        tp_sheet_part(&sheet, "Share", NULL, line->stalls.samples, code->stalls.samples);
        tp_sheet_count(&sheet, "Samples", NULL, line->stalls.samples);
        sheet.row.remark = tp_temporary(reasons_text(&line->stalls));
    }
    end_table(&sheet);
    free(sampled.items);
}

static void write_samples(const struct tp_study *study, size_t top, struct tp_page *page)
{
    const struct tp_kernel_code *code = &study->code;
    if (code->stalls.samples) {
        char *reasons = reasons_text(&code->stalls);
        write_sentence(tp_sprintf("Its warps were %s.", reasons), page);
        free(reasons);
    }
    write_sentence(tp_samples_remark(&study->subject->holdings, code), page);
    write_slow_lines(code, TP_LANGUAGE_SOURCE, top, page);
    write_slow_lines(code, TP_LANGUAGE_PTX, top, page);
}

static void add_group(struct tp_sheet *sheet, const char *heading, const char *label,
                      const struct tp_stats *stats)
{
    tp_sheet_text(sheet, heading, NULL, label);
    tp_sheet_count(sheet, "Count", NULL, stats->count);
    tp_sheet_duration(sheet, "Total", NULL, stats->total_ns);
    tp_sheet_duration(sheet, "p50", NULL, tp_stats_quantile(stats, 0.5));
}

static void write_places(const struct tp_table *places, size_t top, struct tp_page *page)
{
    struct tp_sheet sheet = begin_table(page, top);
    TP_EACH(row, places->rows) {
        if (!tp_sheet_top_row(&sheet, 0))
            continue;
        const struct tp_call *call = row->key.stack;
        add_group(&sheet, "Launched from", tp_line_text(call), &row->stats);
        sheet.row.details[0] = call ? call->source : NULL;
        sheet.row.details[1] = call ? tp_path_text("from", call->caller) : NULL;
    }
    end_table(&sheet);
}

static void write_shapes(const struct tp_table *shapes, size_t top, struct tp_page *page)
{
    struct tp_sheet sheet = begin_table(page, top);
    TP_EACH(row, shapes->rows)
        if (tp_sheet_top_row(&sheet, 0))
            add_group(&sheet, "Shape", tp_temporary(tp_facts_text(row->key.shape)), &row->stats);
    end_table(&sheet);
}

static void write_operators(const struct tp_study *study, size_t top, struct tp_page *page)
{
    const struct tp_report *report = &study->subject->report;
    if (!study->operators.list.count || !tp_has_context(&study->operators.list.items[0].key))
        return;
    struct tp_sheet sheet = begin_table(page, top);
    TP_EACH(group, study->operators.list) {
        if (!tp_sheet_top_row(&sheet, 0))
            continue;
        const struct tp_key *key = &group->key;
        tp_sheet_text(&sheet, report->operators.steps > 0 ? "Asked for in a step by" : "Asked for by", NULL,
                      tp_text("%s%s%s (%s)", key->module ? key->module->function : "", key->module ? " " : "",
                              key->op ? key->op : "no operator", tp_model_phase_names[key->phase]));
        tp_work_cells(&sheet, report, &group->sum, false);
        sheet.row.details[0] = tp_shapes_text(key->inputs);
        sheet.row.details[1] =
            key->lines ? tp_temporary(tp_lines_text(key->lines)) : tp_path_text("at", key->stack);
    }
    end_table(&sheet);
}

static void write_trials(const struct tp_study *study, size_t top, struct tp_page *page)
{
    if (!study->trials.count)
        return;
    struct tp_sheet sheet = begin_table(page, 0);
    for (size_t i = 0, place = 0; i < study->trials.count; i++, place++) {
        const struct tp_trial *trial = &study->trials.items[i];
        if (!i || trial->tensors != trial[-1].tensors) {
            const char *tensors = tp_temporary(tp_facts_text(trial->tensors));
            tp_sheet_row(&sheet);
            tp_sheet_text(&sheet, "Autotune trials", NULL, tensors[0] ? tensors : "(shapes not recorded)");
            sheet.row.style = TP_STYLE_FAINT;
            place = 0;
        }
        if (place >= top && !trial->won) {
            sheet.hidden++;
            continue;
        }
        tp_sheet_row(&sheet);
        tp_sheet_text(&sheet, "", NULL, tp_temporary(tp_facts_text(trial->options)));
        tp_sheet_count(&sheet, "Count", NULL, trial->runs);
        tp_sheet_duration(&sheet, "p50", NULL, trial->median_ns);
        tp_sheet_text(&sheet, "", NULL, trial->won ? "winner" : "");
        sheet.row.indent = 2;
    }
    end_table(&sheet);
}

// On one line however long, so that it can be pasted.
static void write_unwrapped(const char *text, struct tp_page *page)
{
    char *safe = tp_terminal_text(text);
    tp_buffer_printf(&page->text, "  %s\n", safe);
    free(safe);
}

static void write_code_changes(const struct tp_code_changes *changes, const char *title, size_t top,
                               struct tp_page *page)
{
    if (!changes->compared)
        return;
    tp_page_line(page, TP_STYLE_PLAIN, "  %s %s", title, changes->lines.count ? "differs:" : "is the same.");
    size_t shown = TP_MIN(changes->lines.count, TP_MIN(top, changes->lines.count) * CHANGED_LINES_FOR_A_ROW);
    for (size_t i = 0; i < shown; i++) {
        const struct tp_changed_line *changed = &changes->lines.items[i];
        char *line = tp_sprintf("%c %4u  %s", changed->mark, changed->line->number,
                                changed->line->text ? changed->line->text : "");
        if (changed->follows_gap)
            write_unwrapped("   ...", page);
        write_unwrapped(line, page);
        free(line);
    }
    if (shown < changes->lines.count)
        tp_page_line(page, TP_STYLE_FAINT, "  %zu more lines. --top 0 shows all.",
                     changes->lines.count - shown);
}

static void write_changes(const struct tp_study *study, const struct tp_study_changes *changes, size_t top,
                          struct tp_page *page)
{
    const struct tp_stats *before = &changes->base->kernel->stats, *after = &study->kernel->stats;
    tp_page_blank(page);
    tp_page_line(page, TP_STYLE_HEADING, "Against the base run");
    tp_page_line(page, TP_STYLE_PLAIN, "  p50: %s -> %s",
                 tp_duration_figure((double)tp_stats_quantile(before, 0.5)).text,
                 tp_duration_figure((double)tp_stats_quantile(after, 0.5)).text);
    for (size_t i = 0; i < changes->facts.count; i++) {
        const struct tp_changed_fact *fact = &changes->facts.items[i];
        tp_page_line(page, TP_STYLE_PLAIN, "  %s: %s -> %s", fact->name,
                     fact->before ? fact->before : "(none)", fact->after ? fact->after : "(none)");
    }
    write_code_changes(&changes->code[TP_LANGUAGE_SOURCE], "Its source", top, page);
    write_code_changes(&changes->code[TP_LANGUAGE_TTGIR], "Its TTGIR", top, page);
}

void tp_portrait_text(const struct tp_portrait *portrait, size_t top, struct tp_page *page)
{
    const struct tp_study *study = &portrait->study;
    write_heading(study, page);
    write_samples(study, top, page);
    if (portrait->changes.base)
        write_changes(study, &portrait->changes, top, page);
    write_operators(study, top, page);
    write_places(&study->places, top, page);
    write_shapes(&study->shapes, top, page);
    write_trials(study, top, page);

    char *build = tp_facts_text(study->main.build), *command = tp_ncu_command(study);
    tp_page_blank(page);
    tp_page_line(page, TP_STYLE_HEADING, "Compiled as");
    write_sentence(build, page);
    tp_page_blank(page);
    tp_page_line(page, TP_STYLE_HEADING, "For hardware counters, add the program's arguments to");
    write_unwrapped(command, page);
    free(command);
}
