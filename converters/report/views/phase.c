// By phase, and below it by the program's own record_function scopes.
#include "converters/report/operator_view.h"

enum {
    SHOWN_SCOPES = 5,
};

static struct tp_key by_phase(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return (struct tp_key){.phase = row->key.phase};
}

static struct tp_key by_scope(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return (struct tp_key){.scope = row->key.scope};
}

static void write_text(const struct tp_report *report, size_t top, struct tp_page *page)
{
    if (!tp_operator_preface(report, page))
        return;
    struct tp_operator_groups phases =
        tp_group_operators(report->operators.names, &report->operators.all, by_phase);
    struct tp_operator_columns columns = {.report = report};
    tp_operator_headings(&columns, "Phase");
    for (size_t i = 0; i < phases.list.count; i++) {
        const struct tp_operator_group *phase = &phases.list.items[i];
        tp_operator_cells(&columns, tp_model_phase_names[phase->key.phase], 0, &phase->sum);
        tp_operator_parts(&columns, phase, by_scope, top == SIZE_MAX ? top : SHOWN_SCOPES);
    }
    tp_page_table(page, &columns.table);
    tp_operator_closing(report, 0, 0, page);
    tp_operator_groups_release(&phases);
}

static void write_json(const struct tp_report *report, struct tp_json *json)
{
    struct tp_names *names = report->operators.names;
    struct tp_operator_groups phases = tp_group_operators(names, &report->operators.all, by_phase);
    for (size_t i = 0; report->operators.example && i < phases.list.count; i++) {
        const struct tp_operator_group *phase = &phases.list.items[i];
        struct tp_operator_groups scopes = tp_group_operators(names, phase, by_scope);
        tp_json_object(json, NULL);
        tp_json_string(json, "phase", tp_model_phase_names[phase->key.phase]);
        tp_effort_json(json, report, &phase->sum);
        tp_json_array(json, "scopes");
        for (size_t k = 0; k < scopes.list.count; k++) {
            tp_json_object(json, NULL);
            tp_json_string(json, "scope", scopes.list.items[k].key.scope);
            tp_effort_json(json, report, &scopes.list.items[k].sum);
            tp_json_end_object(json);
        }
        tp_json_end_array(json);
        tp_json_end_object(json);
        tp_operator_groups_release(&scopes);
    }
    tp_operator_groups_release(&phases);
}

const struct tp_view tp_view_phase = {.text = write_text, .json = write_json};
