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

static void end_table(struct tp_text_table *table, size_t count, size_t top, struct tp_page *page)
{
    tp_page_blank(page);
    tp_page_table(page, table);
    if (count > top)
        tp_page_line(page, TP_STYLE_FAINT, "%zu more. --top 0 shows all.", count - top);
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
    struct tp_text_table table = {0};
    tp_text_row(&table,
                (const char *[]){language == TP_LANGUAGE_PTX ? "Slowest lines of PTX" : "Slowest lines",
                                 "Share", "Samples", NULL});
    for (size_t i = 0; i < TP_MIN(sampled.count, top); i++) {
        const struct tp_listed_line *line = sampled.items[i];
        char *label =
            tp_sprintf("%s:%u  %s", language == TP_LANGUAGE_PTX ? "ptx" : tp_base_name(line->origin.file),
                       line->number, line->text ? line->text + strspn(line->text, " \t") : "");
        for (char *tab = label; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        tp_text_row(
            &table,
            (const char *[]){label,
                             tp_share_figure((double)line->stalls.samples, (double)code->stalls.samples).text,
                             tp_count_figure(line->stalls.samples).text, NULL})
            ->remark = reasons_text(&line->stalls);
        free(label);
    }
    end_table(&table, sampled.count, top, page);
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

static struct tp_table_row *add_group(struct tp_text_table *table, const char *label,
                                      const struct tp_stats *stats)
{
    return tp_text_row(table, (const char *[]){label, tp_count_figure(stats->count).text,
                                               tp_duration_figure((double)stats->total_ns).text,
                                               tp_duration_figure((double)tp_stats_quantile(stats, 0.5)).text,
                                               NULL});
}

static void write_places(const struct tp_table *places, size_t top, struct tp_page *page)
{
    struct tp_text_table table = {0};
    tp_text_row(&table, (const char *[]){"Launched from", "Count", "Total", "p50", NULL});
    for (size_t i = 0; i < TP_MIN(places->rows.count, top); i++) {
        const struct tp_call *call = places->rows.items[i].key.stack;
        char *label = tp_call_text(call, false);
        struct tp_table_row *row = add_group(&table, label, &places->rows.items[i].stats);
        row->details[0] = call ? tp_strdup(call->source) : NULL;
        row->details[1] = call ? tp_path_text("from", call->caller) : NULL;
        free(label);
    }
    end_table(&table, places->rows.count, top, page);
}

static void write_shapes(const struct tp_table *shapes, size_t top, struct tp_page *page)
{
    struct tp_text_table table = {0};
    tp_text_row(&table, (const char *[]){"Shape", "Count", "Total", "p50", NULL});
    for (size_t i = 0; i < TP_MIN(shapes->rows.count, top); i++) {
        char *label = tp_facts_text(shapes->rows.items[i].key.shape);
        add_group(&table, label, &shapes->rows.items[i].stats);
        free(label);
    }
    end_table(&table, shapes->rows.count, top, page);
}

static void write_operators(const struct tp_study *study, size_t top, struct tp_page *page)
{
    const struct tp_report *report = &study->subject->report;
    if (!study->operators.list.count || !tp_has_context(&study->operators.list.items[0].key))
        return;
    struct tp_operator_columns columns = {.report = report};
    tp_operator_headings(&columns, report->operators.steps > 0 ? "Asked for in a step by" : "Asked for by");
    for (size_t i = 0; i < TP_MIN(study->operators.list.count, top); i++) {
        const struct tp_operator_group *group = &study->operators.list.items[i];
        const struct tp_key *key = &group->key;
        char *label =
            tp_sprintf("%s%s%s (%s)", key->module ? key->module->function : "", key->module ? " " : "",
                       key->op ? key->op : "no operator", tp_model_phase_names[key->phase]);
        struct tp_table_row *row = tp_operator_cells(&columns, label, 0, &group->sum);
        row->details[0] = tp_shapes_text(key->inputs);
        row->details[1] = key->lines ? tp_lines_text(key->lines) : tp_path_text("at", key->stack);
        free(label);
    }
    end_table(&columns.table, study->operators.list.count, top, page);
}

static void write_trials(const struct tp_study *study, size_t top, struct tp_page *page)
{
    if (!study->trials.count)
        return;
    struct tp_text_table table = {0};
    tp_text_row(&table, (const char *[]){"Autotune trials", "Count", "p50", "", NULL});
    size_t shown = 0;
    for (size_t i = 0, place = 0; i < study->trials.count; i++, place++) {
        const struct tp_trial *trial = &study->trials.items[i];
        if (!i || trial->tensors != trial[-1].tensors) {
            char *tensors = tp_facts_text(trial->tensors);
            tp_text_row(&table,
                        (const char *[]){tensors[0] ? tensors : "(shapes not recorded)", "", "", "", NULL})
                ->style = TP_STYLE_FAINT;
            free(tensors);
            place = 0;
        }
        if (place >= top && !trial->won)
            continue;
        char *options = tp_facts_text(trial->options);
        tp_text_row(&table, (const char *[]){options, tp_count_figure(trial->runs).text,
                                             tp_duration_figure((double)trial->median_ns).text,
                                             trial->won ? "winner" : "", NULL})
            ->indent = 2;
        free(options);
        shown++;
    }
    end_table(&table, study->trials.count, shown, page);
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
