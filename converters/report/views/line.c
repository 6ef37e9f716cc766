// By the user's own line. Unlike the view by stack, the backward pass counts at the lines of the forward
// pass, and a fused kernel at all of its lines together.
#include "converters/report/operator_view.h"

static struct tp_key by_line(struct tp_names *names, const struct tp_row *row)
{
    const struct tp_call *own = tp_user_call(row->key.stack);
    // Where the user's line calls a library's model, it stands for all the lines in that.
    if (row->key.lines && row->key.lines->count > 1 &&
        (own == tp_model_call(row->key.stack) || tp_is_in_framework(row->key.stack)))
        return (struct tp_key){.lines = row->key.lines};
    if (!own)
        return (struct tp_key){0};
    struct tp_call line = *own;
    line.caller = NULL;
    return (struct tp_key){.stack = tp_names_call(names, line)};
}

static const char *fused_source(const struct tp_facts *lines)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; i < lines->count; i++)
        tp_buffer_printf(&text, "%s%s", i ? " | " : "fused: ", lines->items[i].value);
    return tp_buffer_temporary(&text);
}

static const struct tp_call *library_of(const struct tp_operator_group *line)
{
    TP_FREED tp_stack_times stacks = {0};
    TP_EACH(row, line->rows)
        TP_PUSH(stacks, (struct tp_stack_time){(*row)->key.stack, (*row)->sum.ns});
    return line->key.stack ? tp_place_of(tp_main_stack(&stacks)).library : NULL;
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
        const struct tp_call *library = library_of(line);
        if (key->lines)
            sheet->row.details[0] = fused_source(key->lines);
        else
            tp_line_details(sheet, key->stack, library);
        if (sheet->json) {
            tp_call_json(sheet->json, "line", key->stack);
            tp_call_json(sheet->json, "library", library);
            tp_lines_json(sheet->json, key->lines);
        }
    }
}

const struct tp_view tp_view_line = {.describe = describe, .of_operators = true};
