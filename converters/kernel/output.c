// A kernel's details as text and as JSON. The tables that both have come first, then what each has alone.
#include "converters/kernel/details.h"
#include "converters/report/operator_view.h"

enum {
    CHANGED_LINES_FOR_A_ROW = 8,
    SHORT_NAME_WIDTH = 80,
};

// Of a line's samples. A lesser reason is not named.
#define NOTABLE_REASON 0.1

static const char *const language_names[TP_LANGUAGES] = {"source", "ttgir", "ptx"};
// PTX is not compared: one more register renumbers all that follow.
static const char *const compared_titles[] = {"Its source", "Its TTGIR"};

static void write_facts(struct tp_sheet *sheet, const char *heading, const char *key,
                        const struct tp_facts *facts)
{
    if (sheet->json)
        tp_facts_json(sheet->json, key, facts);
    else
        tp_sheet_text(sheet, heading, NULL, tp_temporary(tp_facts_text(facts)));
}

void tp_end_kernel_table(struct tp_sheet *sheet)
{
    if (sheet->page && sheet->rows.count)
        tp_page_blank(sheet->page);
    sheet->notes[0] = sheet->hidden ? tp_text("%zu more. --top 0 shows all.", sheet->hidden) : NULL;
    tp_sheet_end(sheet);
}

static void write_place(struct tp_sheet *sheet, const struct tp_call *call, const struct tp_call *library)
{
    if (sheet->json) {
        tp_path_json(sheet->json, call, library);
        return;
    }
    tp_sheet_text(sheet, "Launched from", NULL, tp_line_text(call));
    tp_line_details(sheet, call, library);
}

static void write_runs(struct tp_sheet *sheet, const struct tp_table *groups, bool by_place)
{
    double total_ns = tp_table_observed(groups).ns;
    tp_sheet_begin(sheet, by_place ? "places" : "shapes");
    TP_EACH(row, groups->rows) {
        if (!tp_sheet_top_row(sheet, 0))
            continue;
        if (by_place)
            write_place(sheet, row->key.stack, row->key.other);
        else
            write_facts(sheet, "Shape", "shape", row->key.shape);
        if (sheet->json)
            tp_stats_json(sheet->json, &row->stats);
        tp_sheet_count(sheet, "Count", NULL, row->stats.count);
        tp_sheet_duration(sheet, "Total", NULL, row->stats.total_ns);
        tp_sheet_duration(sheet, "p50", NULL, tp_stats_quantile(&row->stats, 0.5));
        tp_sheet_share(sheet, NULL, "share", tp_ratio((double)row->stats.total_ns, total_ns));
    }
    tp_end_kernel_table(sheet);
}

static void write_operator(struct tp_sheet *sheet, const char *heading, const struct tp_key *key)
{
    if (sheet->json) {
        tp_json_string(sheet->json, "phase", tp_phase_name(key));
        tp_json_string(sheet->json, "module", tp_module_name(key));
        tp_json_string(sheet->json, "operator", key->op);
        tp_json_string(sheet->json, "inputs", tp_shapes_text(key->inputs));
        tp_call_json(sheet->json, "line", key->stack);
        tp_lines_json(sheet->json, key->lines);
        return;
    }
    const char *module = key->module ? tp_text("%s ", key->module->function) : "";
    tp_sheet_text(
        sheet, heading, NULL,
        tp_text("%s%s (%s)", module, key->op ? key->op : "no operator", tp_model_phase_names[key->phase]));
    sheet->row.details[0] = tp_shapes_text(key->inputs);
    sheet->row.details[1] =
        key->lines ? tp_temporary(tp_lines_text(key->lines)) : tp_path_text("at", key->stack);
}

static void write_operators(struct tp_sheet *sheet, const struct tp_kernel_details *details)
{
    const struct tp_report *report = &details->input->report;
    struct tp_table operators = tp_rows_of_kernel(&details->input->operators, details->main.kernel);
    if (sheet->page && operators.rows.count && !tp_has_context(&operators.rows.items[0].key))
        return;
    if (sheet->json)
        operators.rows.count = TP_MIN(operators.rows.count, sheet->top);
    tp_sheet_begin(sheet, "operators");
    TP_EACH(row, operators.rows) {
        if ((sheet->json && !tp_has_context(&row->key)) || !tp_sheet_top_row(sheet, 0))
            continue;
        write_operator(sheet, report->operators.steps > 0 ? "Asked for in a step by" : "Asked for by",
                       &row->key);
        tp_work_cells(sheet, report, &row->sum, false);
    }
    tp_end_kernel_table(sheet);
}

// The winners are shown beyond the top rows. The text has that many rows for each set of tensors.
static void write_trials(struct tp_sheet *sheet, const struct tp_kernel_details *details)
{
    size_t place = 0;
    tp_sheet_begin(sheet, "trials");
    TP_EACH(trial, details->trials) {
        if (sheet->page && (!place || trial->tensors != trial[-1].tensors)) {
            tp_sheet_row(sheet);
            tp_sheet_text(sheet, "Autotune trials", NULL,
                          trial->tensors ? tp_temporary(tp_facts_text(trial->tensors))
                                         : "(shapes not recorded)");
            sheet->row.style = TP_STYLE_FAINT;
            place = 0;
        }
        if (place++ >= sheet->top && !trial->won) {
            sheet->hidden++;
            continue;
        }
        tp_sheet_row(sheet);
        sheet->row.indent = 2;
        write_facts(sheet, NULL, "tensors", trial->tensors);
        write_facts(sheet, "Autotune trials", "options", trial->options);
        tp_sheet_count(sheet, "Count", "count", trial->runs);
        tp_sheet_duration(sheet, "p50", "p50_ns", trial->median_ns);
        tp_sheet_text(sheet, "", NULL, trial->won ? "winner" : "");
        if (sheet->json)
            tp_json_bool(sheet->json, "winner", trial->won);
    }
    tp_end_kernel_table(sheet);
}

static void write_tables(struct tp_sheet *sheet, const struct tp_kernel_details *details)
{
    write_operators(sheet, details);
    write_runs(sheet, &details->places, true);
    write_runs(sheet, &details->shapes, false);
    write_trials(sheet, details);
}

static const char *reasons_text(const struct tp_stalls *stalls)
{
    struct tp_buffer text = {0};
    TP_EACH(count, stalls->reasons) {
        double share = (double)count->samples / (double)stalls->samples;
        if (!text.size || share >= NOTABLE_REASON)
            tp_buffer_printf(&text, "%s%.0f%% %s", text.size ? "; " : "", 100 * share,
                             tp_stall_words(count->reason));
    }
    return tp_buffer_temporary(&text);
}

static void write_slow_lines(struct tp_sheet *sheet, const struct tp_kernel_code *code, bool of_ptx)
{
    TP_FREED tp_listing sampled = {0};
    TP_EACH(line, code->listings[of_ptx ? TP_LANGUAGE_PTX : TP_LANGUAGE_SOURCE])
        if (line->stalls.samples)
            TP_PUSH(sampled, *line);
    TP_SORT_BY(line, sampled, -(long double)line->stalls.samples);
    tp_sheet_begin(sheet, NULL);
    TP_EACH(line, sampled) {
        if (!tp_sheet_top_row(sheet, 0))
            continue;
        char *label = tp_sprintf("%s:%u  %s", of_ptx ? "ptx" : tp_base_name(line->origin.file), line->number,
                                 line->text ? line->text + strspn(line->text, " \t") : "");
        for (char *tab = label; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        tp_sheet_text(sheet, of_ptx ? "Slowest lines of PTX" : "Slowest lines", NULL, tp_temporary(label));
        tp_sheet_part(sheet, "Share", NULL, line->stalls.samples, code->stalls.samples);
        tp_sheet_count(sheet, "Samples", NULL, line->stalls.samples);
        sheet->row.remark = reasons_text(&line->stalls);
    }
    tp_end_kernel_table(sheet);
}

// On one line however long, so that it can be pasted.
static void write_unwrapped(struct tp_page *page, const char *text)
{
    tp_buffer_printf(&page->text, "  %s\n", tp_temporary(tp_terminal_text(text)));
}

static void changes_text(const struct tp_kernel_details *details, size_t top, struct tp_page *page)
{
    const struct tp_kernel_details *base = details->base;
    tp_page_section(page, "Against the base run");
    tp_page_line(page, TP_STYLE_PLAIN, "  p50: %s -> %s",
                 tp_duration_figure((double)tp_stats_quantile(&base->kernel->stats, 0.5)).text,
                 tp_duration_figure((double)tp_stats_quantile(&details->kernel->stats, 0.5)).text);
    TP_EACH(fact, details->differences)
        tp_page_line(page, TP_STYLE_PLAIN, "  %s: %s -> %s", fact->what,
                     fact->before ? fact->before : "(none)", fact->after ? fact->after : "(none)");
    for (size_t language = 0; language < TP_COUNT(compared_titles); language++) {
        TP_FREED tp_changed_lines lines = {0};
        if (!tp_compare_listings(&base->code.listings[language], &details->code.listings[language], &lines))
            continue;
        tp_page_line(page, TP_STYLE_PLAIN, "  %s %s", compared_titles[language],
                     lines.count ? "differs:" : "is the same.");
        size_t all = lines.count;
        lines.count = TP_MIN(all, TP_MIN(top, all) * CHANGED_LINES_FOR_A_ROW);
        TP_EACH(changed, lines) {
            if (changed->follows_gap)
                write_unwrapped(page, "   ...");
            write_unwrapped(page, tp_text("%c %4u  %s", changed->mark, changed->line->number,
                                          changed->line->text ? changed->line->text : ""));
        }
        if (lines.count < all)
            tp_page_line(page, TP_STYLE_FAINT, "  %zu more lines. --top 0 shows all.", all - lines.count);
    }
}

void tp_kernel_text(const struct tp_kernel_details *details, size_t top, struct tp_page *page)
{
    const struct tp_stats *stats = &details->kernel->stats;
    const struct tp_kernel_code *code = &details->code;
    TP_FREED char *name = tp_unique_kernel_name(page->kernels, details->main.kernel, page->width);
    tp_page_line(page, TP_STYLE_HEADING, "%s", name);
    tp_page_line(page, TP_STYLE_PLAIN, "  %s run%s took %s, %s of the GPU time (%s).",
                 tp_count_figure(stats->count).text, tp_plural(stats->count),
                 tp_duration_figure((double)stats->total_ns).text,
                 tp_share_figure(details->kernel->sum.ns, details->input->report.estimated_ns).text,
                 tp_quantiles_text(stats));
    const char *warps =
        code->stalls.samples ? tp_text("Its warps were %s.", reasons_text(&code->stalls)) : NULL;
    const char *sentences[] = {details->rate, details->occupancy.text, warps, code->remark};
    for (size_t i = 0; i < TP_COUNT(sentences); i++)
        if (sentences[i])
            tp_page_line(page, TP_STYLE_PLAIN, "  %s", sentences[i]);

    struct tp_sheet sheet = {.page = page, .top = top};
    write_slow_lines(&sheet, code, false);
    write_slow_lines(&sheet, code, true);
    if (details->base)
        changes_text(details, top, page);
    write_tables(&sheet, details);
    tp_page_section(page, "Compiled as");
    tp_page_line(page, TP_STYLE_PLAIN, "  %s", tp_temporary(tp_facts_text(details->main.build)));
    tp_page_section(page, "For hardware counters, add the program's arguments to");
    write_unwrapped(page, details->ncu_command);
}

static void stalls_json(struct tp_json *json, const struct tp_stalls *stalls)
{
    tp_json_uint(json, "samples", stalls->samples);
    TP_JSON_ARRAY(json, "stalls")
        TP_EACH(count, stalls->reasons)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "reason", count->reason);
                tp_json_string(json, "text", tp_stall_words(count->reason));
                tp_json_uint(json, "samples", count->samples);
            }
}

static void code_json(struct tp_json *json, const struct tp_kernel_code *code, bool whole)
{
    // From a place to its line of source.
    TP_SCOPED(tp_map) sources = {0};
    TP_JSON_OBJECT(json, "code") {
        for (enum tp_language language = 0; language < TP_LANGUAGES; language++) {
            bool is_source = language == TP_LANGUAGE_SOURCE;
            TP_JSON_ARRAY(json, language_names[language])
                TP_EACH(line, code->listings[language]) {
                    if (!whole && !(is_source && line->stalls.samples))
                        continue;
                    struct tp_origin place = {line->origin.file, .line = line->origin.line};
                    const struct tp_listed_line *source = tp_map_get(&sources, &place, sizeof place);
                    TP_JSON_OBJECT(json, NULL) {
                        tp_json_uint(json, "line", line->number);
                        tp_json_string(json, "text", line->text);
                        if (is_source) {
                            tp_map_put(&sources, &place, sizeof place)->value = line;
                            tp_json_string(json, "file", line->origin.file);
                        } else if (source) {
                            tp_json_int(json, "from", source - code->listings[TP_LANGUAGE_SOURCE].items);
                        }
                        if (line->stalls.samples)
                            stalls_json(json, &line->stalls);
                    }
                }
        }
        tp_json_bool(json, "whole", whole);
    }
}

static void changes_json(struct tp_json *json, const struct tp_kernel_details *details, bool with_code)
{
    const struct tp_kernel_details *base = details->base;
    TP_JSON_OBJECT_IF(json, "base", base) {
        tp_json_string(json, "name", base->main.kernel);
        tp_stats_json(json, &base->kernel->stats);
        tp_differences_json(json, "facts", "name",
                            (struct tp_differences){details->differences.items, details->differences.count});
        for (size_t language = 0; language < TP_COUNT(compared_titles); language++) {
            TP_FREED tp_changed_lines lines = {0};
            if (!with_code || !tp_compare_listings(&base->code.listings[language],
                                                   &details->code.listings[language], &lines)) {
                tp_json_null(json, language_names[language]);
                continue;
            }
            TP_JSON_ARRAY(json, language_names[language])
                TP_EACH(changed, lines)
                    TP_JSON_OBJECT(json, NULL) {
                        tp_json_bytes(json, "mark", &changed->mark, 1);
                        tp_json_uint(json, "line", changed->line->number);
                        tp_json_string(json, "text", changed->line->text);
                        tp_json_bool(json, "follows_gap", changed->follows_gap);
                    }
        }
    }
}

void tp_kernel_json(const struct tp_kernel_details *details, size_t top, bool with_code, struct tp_json *json)
{
    const struct tp_kernel_input *input = details->input;
    TP_FREED char *short_name =
        tp_unique_kernel_name(input->kernel_names, details->main.kernel, SHORT_NAME_WIDTH);
    TP_JSON_OBJECT(json, NULL) {
        tp_json_string(json, "name", details->main.kernel);
        tp_json_string(json, "short_name", short_name);
        tp_stats_json(json, &details->kernel->stats);
        tp_json_double(json, "share", tp_ratio(details->kernel->sum.ns, input->report.estimated_ns));
        tp_json_string(json, "rate", details->rate);
        TP_JSON_OBJECT(json, "occupancy") {
            tp_json_figure(json, "blocks", details->occupancy.blocks);
            tp_json_figure(json, "share", details->occupancy.share);
            tp_json_string(json, "limit", details->occupancy.limit);
            tp_json_string(json, "text", details->occupancy.text);
        }
        tp_facts_json(json, "build", details->main.build);
        write_tables(&(struct tp_sheet){.json = json, .top = top}, details);
        tp_json_string(json, "ncu", details->ncu_command);
        stalls_json(json, &details->code.stalls);
        tp_json_string(json, "samples_remark", details->code.remark);
        code_json(json, &details->code, with_code);
        changes_json(json, details, with_code);
    }
}
