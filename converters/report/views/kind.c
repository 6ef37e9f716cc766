// By kind of work. Without operators, the kernels' names decide.
#include "converters/report/operator_view.h"

enum {
    SHOWN_OPERATORS = 3,
};

static struct tp_key by_kind(struct tp_names *names, const struct tp_row *row)
{
    return (struct tp_key){.op = tp_names_text(names, tp_is_transfer(&row->key)
                                                          ? "copy"
                                                          : tp_work_kind_names[row->key.work_kind])};
}

static void write_text(const struct tp_report *report, size_t top, struct tp_page *page)
{
    if (report->operators.example)
        tp_operator_preface(report, page);
    else
        tp_page_line(page, TP_STYLE_PLAIN, "All runs, by their kernels' names: no operators were recorded");
    struct tp_operator_groups kinds =
        tp_group_operators(report->operators.names, &report->operators.all, by_kind);
    struct tp_operator_columns columns = {.report = report};
    tp_operator_headings(&columns, "Kind");
    for (size_t i = 0; i < kinds.list.count; i++) {
        tp_operator_cells(&columns, kinds.list.items[i].key.op, 0, &kinds.list.items[i].sum);
        tp_operator_parts(&columns, &kinds.list.items[i], tp_by_operator,
                          top == SIZE_MAX ? top : SHOWN_OPERATORS);
    }
    tp_page_table(page, &columns.table);
    tp_operator_closing(report, 0, 0, page);
    tp_operator_groups_release(&kinds);
}

static void write_json(const struct tp_report *report, struct tp_json *json)
{
    struct tp_operator_groups kinds =
        tp_group_operators(report->operators.names, &report->operators.all, by_kind);
    for (size_t i = 0; i < kinds.list.count; i++) {
        tp_json_object(json, NULL);
        tp_json_string(json, "kind", kinds.list.items[i].key.op);
        tp_effort_json(json, report, &kinds.list.items[i].sum);
        tp_json_end_object(json);
    }
    tp_operator_groups_release(&kinds);
}

const struct tp_view tp_view_kind = {.text = write_text, .json = write_json};
