// By the operator that launched each kernel, and below it by shapes. A fused kernel is a row of its own.
#include "converters/report/operator_view.h"
#include "converters/util/text.h"

enum {
    SHOWN_SHAPES = 3,
};

// Strides are left out, so the row of a shape has all its layouts.
static struct tp_key by_shapes(struct tp_names *names, const struct tp_row *row)
{
    const struct tp_facts *inputs = row->key.inputs;
    size_t count = inputs ? inputs->count : 0;
    struct tp_fact *shapes = tp_alloc(count + 1, sizeof *shapes);
    for (size_t i = 0; i < count; i++) {
        char *shape = tp_memdup(inputs->items[i].value, strcspn(inputs->items[i].value, ":"));
        shapes[i] = (struct tp_fact){inputs->items[i].name, tp_names_text(names, shape)};
        free(shape);
    }
    struct tp_key key = {.inputs = tp_names_facts(names, shapes, count)};
    free(shapes);
    return key;
}

static struct tp_key by_kernel(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return (struct tp_key){.kernel = row->key.kernel};
}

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

static char *origin_text(struct tp_names *names, const struct tp_operator_group *group)
{
    struct tp_map operators = fused_operators(group);
    struct tp_buffer text = {0};
    bool backward = group->sum.phase_ns[TP_PHASE_BACKWARD] > 0;
    tp_buffer_text(&text, !operators.entries.count ? "no operator"
                          : backward               ? "backward, fused from"
                                                   : "fused from");
    for (size_t i = 0; i < operators.entries.count; i++) {
        const char *name = operators.entries.items[i].key;
        tp_buffer_printf(&text, "%s %s", i ? "," : "",
                         tp_starts_with(name, "aten::") ? name + strlen("aten::") : name);
    }
    char *lines = tp_lines_text(tp_fused_lines(names, group));
    tp_buffer_printf(&text, "%s%s", lines[0] ? " at " : "", lines);
    free(lines);
    tp_map_release(&operators);
    return tp_buffer_take(&text);
}

static void write_text(const struct tp_report *report, size_t top, struct tp_page *page)
{
    if (!tp_operator_preface(report, page))
        return;
    struct tp_names *names = report->operators.names;
    struct tp_operator_groups groups = tp_group_operators(names, &report->operators.all, tp_by_operator);
    struct tp_operator_columns columns = {.report = report};
    tp_operator_headings(&columns, "Operator");
    double hidden_ns = 0;
    for (size_t i = 0; i < groups.list.count; i++) {
        const struct tp_operator_group *group = &groups.list.items[i];
        const char *kernel = group->key.kernel;
        if (i >= top) {
            hidden_ns += group->sum.ns;
            continue;
        }
        struct tp_table_row *row =
            tp_operator_cells(&columns, kernel ? kernel : group->key.op, 0, &group->sum);
        row->is_kernel = kernel != NULL;
        row->remark = kernel ? origin_text(names, group) : NULL;
        tp_operator_parts(&columns, group, by_shapes, top == SIZE_MAX ? top : SHOWN_SHAPES);
    }
    tp_page_table(page, &columns.table);
    tp_operator_closing(report, groups.list.count - TP_MIN(top, groups.list.count), hidden_ns, page);
    tp_operator_groups_release(&groups);
}

static void write_parts(const struct tp_report *report, const struct tp_operator_group *group,
                        tp_grouping *key_of, struct tp_json *json)
{
    struct tp_operator_groups parts = tp_group_operators(report->operators.names, group, key_of);
    tp_json_array(json, key_of == by_kernel ? "kernels" : "shapes");
    for (const struct tp_operator_group *part = parts.list.items; part < parts.list.items + parts.list.count;
         part++) {
        tp_json_object(json, NULL);
        if (key_of == by_kernel) {
            tp_json_string(json, "name", part->key.kernel);
        } else {
            tp_json_array(json, "inputs");
            for (size_t i = 0; part->key.inputs && i < part->key.inputs->count; i++)
                tp_json_string(json, NULL, part->key.inputs->items[i].value);
            tp_json_end_array(json);
        }
        tp_effort_json(json, report, &part->sum);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
    tp_operator_groups_release(&parts);
}

static void write_json(const struct tp_report *report, struct tp_json *json)
{
    struct tp_names *names = report->operators.names;
    struct tp_operator_groups groups = tp_group_operators(names, &report->operators.all, tp_by_operator);
    for (size_t i = 0; report->operators.example && i < groups.list.count; i++) {
        const struct tp_operator_group *group = &groups.list.items[i];
        struct tp_map operators = fused_operators(group);
        tp_json_object(json, NULL);
        tp_json_string(json, "operator", group->key.op);
        tp_json_string(json, "kernel", group->key.kernel);
        tp_effort_json(json, report, &group->sum);
        tp_json_array(json, "fused_operators");
        for (size_t k = 0; k < operators.entries.count; k++)
            tp_json_string(json, NULL, operators.entries.items[k].key);
        tp_json_end_array(json);
        tp_lines_json(json, tp_fused_lines(names, group));
        write_parts(report, group, by_shapes, json);
        write_parts(report, group, by_kernel, json);
        tp_json_end_object(json);
        tp_map_release(&operators);
    }
    tp_operator_groups_release(&groups);
}

const struct tp_view tp_view_op = {.text = write_text, .json = write_json};
