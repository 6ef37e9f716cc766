// By the user's own line. Unlike the view by stack, the backward pass counts at the lines of the forward
// pass, and a fused kernel at all of its lines together.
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

static const char *source_of(const struct tp_key *key)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; key->lines && i < key->lines->count; i++)
        tp_buffer_printf(&text, "%s%s", i ? " | " : "fused: ", key->lines->items[i].value);
    return key->stack ? key->stack->source : tp_buffer_temporary(&text);
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    const struct tp_operator_profile *profile = &report->operators;
    TP_SCOPED(tp_operator_groups) lines = tp_group_operators(profile->names, &profile->all, by_line);
    TP_EACH(line, lines.list) {
        if (!tp_sheet_top_row(sheet, line->sum.ns))
            continue;
        const struct tp_key *key = &line->key;
        tp_sheet_text(sheet, "Line", NULL,
                      key->lines ? tp_temporary(tp_lines_text(key->lines)) : tp_line_text(key->stack));
        tp_work_cells(sheet, report, &line->sum, true);
        sheet->row.details[0] = source_of(key);
        if (sheet->json) {
            tp_call_json(sheet->json, "line", key->stack);
            tp_lines_json(sheet->json, key->lines);
        }
    }
}

const struct tp_view tp_view_line = {.describe = describe, .of_operators = true};
