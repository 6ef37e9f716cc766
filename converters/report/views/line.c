// By the user's own line. Unlike the view by stack, the backward pass counts at the lines of the forward
// pass, and a fused kernel at all of its lines together.
#include "converters/knowledge/naming.h"
#include "converters/report/operator_view.h"

static struct tp_key by_line(struct tp_names *names, const struct tp_row *row)
{
    const struct tp_call *own = tp_user_call(row->key.stack);
    // Lines in a library's model are not the user's, whose one line then stands for them all.
    if (row->key.lines && row->key.lines->count > 1 && own == tp_model_call(row->key.stack))
        return (struct tp_key){.lines = row->key.lines};
    if (!own)
        return (struct tp_key){0};
    struct tp_call line = *own;
    line.caller = NULL;
    return (struct tp_key){.stack = tp_names_call(names, line)};
}

static void add_line(struct tp_operator_columns *columns, const struct tp_operator_group *group)
{
    const struct tp_facts *lines = group->key.lines;
    char *label = lines ? tp_lines_text(lines) : tp_call_text(group->key.stack, false);
    struct tp_table_row *row = tp_operator_cells(columns, label, 0, &group->sum);
    struct tp_buffer sources = {0};
    for (size_t i = 0; lines && i < lines->count; i++)
        tp_buffer_printf(&sources, "%s%s", i ? " | " : "fused: ", lines->items[i].value);
    tp_buffer_text(&sources, group->key.stack ? group->key.stack->source : "");
    row->details[0] = tp_buffer_take(&sources);
    free(label);
}

static void write_text(const struct tp_report *report, size_t top, struct tp_page *page)
{
    if (!tp_operator_preface(report, page))
        return;
    struct tp_operator_groups lines =
        tp_group_operators(report->operators.names, &report->operators.all, by_line);
    struct tp_operator_columns columns = {.report = report, .phases = true};
    tp_operator_headings(&columns, "Line");
    double hidden_ns = 0;
    for (size_t i = 0; i < lines.list.count; i++) {
        if (i < top)
            add_line(&columns, &lines.list.items[i]);
        else
            hidden_ns += lines.list.items[i].sum.ns;
    }
    tp_page_table(page, &columns.table);
    tp_operator_closing(report, lines.list.count - TP_MIN(top, lines.list.count), hidden_ns, page);
    tp_operator_groups_release(&lines);
}

static void write_json(const struct tp_report *report, struct tp_json *json)
{
    struct tp_operator_groups lines =
        tp_group_operators(report->operators.names, &report->operators.all, by_line);
    for (size_t i = 0; report->operators.example && i < lines.list.count; i++) {
        tp_json_object(json, NULL);
        tp_call_json(json, "line", lines.list.items[i].key.stack);
        tp_lines_json(json, lines.list.items[i].key.lines);
        tp_effort_json(json, report, &lines.list.items[i].sum);
        tp_json_end_object(json);
    }
    tp_operator_groups_release(&lines);
}

const struct tp_view tp_view_line = {.text = write_text, .json = write_json};
