// By the operator that launched each kernel, and below it by shapes. A fused kernel is a row of its own.
#include "converters/report/operator_view.h"

// Strides are left out, so the row of a shape has all its layouts.
static struct tp_key by_shapes(struct tp_names *names, const struct tp_row *row)
{
    const struct tp_facts *inputs = row->key.inputs;
    TP_FREED TP_ARRAY(struct tp_fact) shapes = {0};
    for (size_t i = 0; inputs && i < inputs->count; i++) {
        TP_FREED char *shape = tp_memdup(inputs->items[i].value, strcspn(inputs->items[i].value, ":"));
        TP_PUSH(shapes, (struct tp_fact){inputs->items[i].name, tp_names_text(names, shape)});
    }
    return (struct tp_key){.inputs = tp_names_facts(names, shapes.items, shapes.count)};
}

static struct tp_key by_kernel(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return tp_key_by(&row->key, TP_BY(kernel));
}

static const struct tp_work_parts shape_parts = {by_shapes, .shown = 3, "shapes", "inputs"};
static const struct tp_work_parts kernel_parts = {by_kernel, .key = "kernels", "name"};

// The operators that a kernel was fused from, as the keys of a map.
static struct tp_map fused_operators(const struct tp_operator_group *group)
{
    struct tp_map operators = {0};
    for (size_t i = 0; group->key.kernel && i < group->rows.count; i++) {
        for (const char *name = group->rows.items[i]->key.op; name && *name; name += *name == '+') {
            tp_map_add(&operators, name, strcspn(name, "+"));
            name += strcspn(name, "+");
        }
    }
    return operators;
}

static const struct tp_facts *fused_lines(struct tp_names *names, const struct tp_operator_group *group)
{
    TP_FREED TP_ARRAY(struct tp_fact) lines = {0};
    TP_SCOPED(tp_map) seen = {0};
    TP_EACH(row, group->rows) {
        const struct tp_facts *own = (*row)->key.lines;
        for (size_t i = 0; own && i < own->count; i++)
            if (tp_map_add(&seen, own->items[i].name, strlen(own->items[i].name)))
                TP_PUSH(lines, own->items[i]);
    }
    return tp_sorted_lines(names, lines.items, lines.count);
}

static const char *origin_text(const struct tp_operator_group *group, const struct tp_map *operators,
                               const struct tp_facts *lines)
{
    const char *fused = group->sum.phase_ns[TP_PHASE_BACKWARD] > 0 ? "backward, fused from " : "fused from ";
    struct tp_buffer text = {0};
    TP_EACH(entry, operators->entries)
        tp_buffer_printf(&text, "%s%s", text.size ? ", " : fused, tp_bare_operator(entry->key));
    return tp_text("%s%s", text.size ? tp_buffer_temporary(&text) : "no operator",
                   tp_prefixed(" at ", tp_temporary(tp_lines_text(lines))));
}

static void describe_operator(struct tp_sheet *sheet, const struct tp_report *report,
                              const struct tp_operator_group *group)
{
    const char *kernel = group->key.kernel;
    TP_SCOPED(tp_map) operators = fused_operators(group);
    const struct tp_facts *lines = fused_lines(report->operators.names, group);
    tp_sheet_text(sheet, kernel ? NULL : "Operator", "operator", group->key.op);
    tp_sheet_text(sheet, kernel ? "Operator" : NULL, "kernel", kernel);
    tp_work_cells(sheet, report, &group->sum, false);
    sheet->row.is_kernel = kernel;
    sheet->row.remark = kernel ? origin_text(group, &operators, lines) : NULL;
    tp_describe_parts(sheet, report, group, &shape_parts);
    if (!sheet->json)
        return;
    tp_describe_parts(sheet, report, group, &kernel_parts);
    tp_lines_json(sheet->json, lines);
    TP_JSON_ARRAY(sheet->json, "fused_operators")
        TP_EACH(entry, operators.entries)
            tp_json_string(sheet->json, NULL, entry->key);
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    const struct tp_operator_profile *profile = &report->operators;
    TP_SCOPED(tp_operator_groups) groups = tp_group_operators(profile->names, &profile->all, tp_by_operator);
    TP_EACH(group, groups.list)
        if (tp_sheet_top_row(sheet, group->sum.ns))
            describe_operator(sheet, report, group);
}

const struct tp_view tp_view_op = {.describe = describe, .of_operators = true};
