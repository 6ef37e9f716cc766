#include <math.h>

#include "converters/kernel/output.h"
#include "converters/report/json_parts.h"
#include "converters/report/operator_view.h"

enum {
    SHORT_NAME_WIDTH = 80,
};

// Frees the text, which may be NULL.
static void write_taken(struct tp_json *json, const char *key, char *text)
{
    tp_json_string(json, key, text);
    free(text);
}

static void write_facts(struct tp_json *json, const char *key, const struct tp_facts *facts)
{
    tp_json_object(json, key);
    for (size_t i = 0; facts && i < facts->count; i++)
        tp_json_string(json, facts->items[i].name, facts->items[i].value);
    tp_json_end_object(json);
}

static void write_groups(struct tp_json *json, const struct tp_table *groups, bool by_place, size_t top)
{
    double total_ns = tp_table_observed(groups).ns;
    tp_json_array(json, by_place ? "places" : "shapes");
    for (size_t i = 0; i < TP_MIN(groups->rows.count, top); i++) {
        tp_json_object(json, NULL);
        if (by_place)
            tp_place_json(json, groups->rows.items[i].key.stack);
        else
            write_facts(json, "shape", groups->rows.items[i].key.shape);
        tp_stats_json(json, &groups->rows.items[i].stats);
        tp_json_double(json, "share", tp_ratio((double)groups->rows.items[i].stats.total_ns, total_ns));
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

static void write_operators(struct tp_json *json, const struct tp_study *study, size_t top)
{
    tp_json_array(json, "operators");
    for (size_t i = 0; i < TP_MIN(study->operators.list.count, top); i++) {
        const struct tp_operator_group *group = &study->operators.list.items[i];
        if (!tp_has_context(&group->key))
            continue;
        tp_json_object(json, NULL);
        tp_json_string(json, "phase", tp_phase_name(&group->key));
        tp_json_string(json, "module", tp_module_name(&group->key));
        tp_json_string(json, "operator", group->key.op);
        tp_json_string(json, "inputs", tp_shapes_text(group->key.inputs));
        tp_call_json(json, "line", group->key.stack);
        tp_lines_json(json, group->key.lines);
        tp_work_cells(&(struct tp_sheet){.json = json}, &study->subject->report, &group->sum, false);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

static void write_occupancy(struct tp_json *json, const struct tp_study *study)
{
    const struct tp_occupancy *occupancy = &study->occupancy;
    bool known = occupancy->most_warps;
    tp_json_object(json, "occupancy");
    tp_json_figure(json, "blocks", known ? (double)occupancy->blocks : NAN);
    tp_json_figure(json, "share", known ? (double)occupancy->warps / (double)occupancy->most_warps : NAN);
    tp_json_string(json, "limit", occupancy->limit);
    write_taken(json, "text", tp_occupancy_sentence(study));
    tp_json_end_object(json);
}

static void write_trials(struct tp_json *json, const struct tp_study *study, size_t top)
{
    tp_json_array(json, "trials");
    for (size_t i = 0; i < study->trials.count; i++) {
        const struct tp_trial *trial = &study->trials.items[i];
        if (i >= top && !trial->won)
            continue;
        tp_json_object(json, NULL);
        write_facts(json, "tensors", trial->tensors);
        write_facts(json, "options", trial->options);
        tp_json_uint(json, "count", trial->runs);
        tp_json_uint(json, "p50_ns", trial->median_ns);
        tp_json_bool(json, "winner", trial->won);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

static void write_stalls(struct tp_json *json, const struct tp_stall_counts *stalls)
{
    tp_json_uint(json, "samples", stalls->samples);
    tp_json_array(json, "stalls");
    for (size_t i = 0; i < stalls->reasons.count; i++) {
        tp_json_object(json, NULL);
        tp_json_string(json, "reason", stalls->reasons.items[i].reason);
        tp_json_string(json, "text", tp_stall_words(stalls->reasons.items[i].reason));
        tp_json_uint(json, "samples", stalls->reasons.items[i].samples);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

static void write_code(struct tp_json *json, const struct tp_kernel_code *code, bool whole)
{
    // From a place to 1 more than its position in the source.
    struct tp_map positions = {0};
    tp_json_object(json, "code");
    for (enum tp_language language = 0; language <= TP_LANGUAGE_PTX; language++) {
        bool is_source = language == TP_LANGUAGE_SOURCE;
        tp_json_array(json, tp_language_names[language]);
        for (size_t i = 0; (whole || is_source) && i < code->listings[language].lines.count; i++) {
            const struct tp_listed_line *line = &code->listings[language].lines.items[i];
            if (!whole && !line->stalls.samples)
                continue;
            struct tp_origin place = {line->origin.file, .line = line->origin.line};
            struct tp_map_entry *position = tp_map_put(&positions, &place, sizeof place);
            tp_json_object(json, NULL);
            tp_json_uint(json, "line", line->number);
            tp_json_string(json, "text", line->text);
            if (is_source) {
                position->value = (void *)(i + 1);
                tp_json_string(json, "file", line->origin.file);
            } else if (position->value) {
                tp_json_uint(json, "from", (uintptr_t)position->value - 1);
            }
            if (line->stalls.samples)
                write_stalls(json, &line->stalls);
            tp_json_end_object(json);
        }
        tp_json_end_array(json);
    }
    tp_json_bool(json, "whole", whole);
    tp_json_end_object(json);
    tp_map_release(&positions);
}

static void write_code_changes(struct tp_json *json, const char *key, const struct tp_code_changes *changes)
{
    if (!changes->compared) {
        tp_json_null(json, key);
        return;
    }
    tp_json_array(json, key);
    for (size_t i = 0; i < changes->lines.count; i++) {
        const struct tp_changed_line *changed = &changes->lines.items[i];
        tp_json_object(json, NULL);
        tp_json_bytes(json, "mark", &changed->mark, 1);
        tp_json_uint(json, "line", changed->line->number);
        tp_json_string(json, "text", changed->line->text);
        tp_json_bool(json, "follows_gap", changed->follows_gap);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

static void write_changes(struct tp_json *json, const struct tp_study_changes *changes, bool with_code)
{
    tp_json_object(json, "base");
    tp_json_string(json, "name", changes->base->kernel->key.kernel);
    tp_stats_json(json, &changes->base->kernel->stats);
    tp_json_array(json, "facts");
    for (size_t i = 0; i < changes->facts.count; i++) {
        tp_json_object(json, NULL);
        tp_json_string(json, "name", changes->facts.items[i].name);
        tp_json_string(json, "before", changes->facts.items[i].before);
        tp_json_string(json, "after", changes->facts.items[i].after);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
    for (size_t language = 0; language < TP_COUNT(changes->code); language++)
        write_code_changes(json, tp_language_names[language],
                           with_code ? &changes->code[language] : &(struct tp_code_changes){0});
    tp_json_end_object(json);
}

void tp_portrait_json(const struct tp_portrait *portrait, size_t top, bool with_code, struct tp_json *json)
{
    const struct tp_study *study = &portrait->study;
    const struct tp_subject *subject = study->subject;
    const struct tp_row *kernel = study->kernel;
    tp_json_object(json, NULL);
    tp_json_string(json, "name", kernel->key.kernel);
    write_taken(json, "short_name",
                tp_unique_kernel_name(subject->kernel_names, kernel->key.kernel, SHORT_NAME_WIDTH));
    tp_stats_json(json, &kernel->stats);
    tp_json_double(json, "share", tp_ratio(kernel->sum.ns, subject->report.estimated_ns));
    write_taken(json, "rate", tp_rate_sentence(study));
    write_occupancy(json, study);
    write_facts(json, "build", study->main.build);
    write_groups(json, &study->places, true, top);
    write_groups(json, &study->shapes, false, top);
    write_operators(json, study, top);
    write_trials(json, study, top);
    write_taken(json, "ncu", tp_ncu_command(study));
    write_stalls(json, &study->code.stalls);
    write_taken(json, "samples_remark", tp_samples_remark(&subject->holdings, &study->code));
    write_code(json, &study->code, with_code);
    if (portrait->changes.base)
        write_changes(json, &portrait->changes, with_code);
    else
        tp_json_null(json, "base");
    tp_json_end_object(json);
}
