// The tree of modules, with the forward and backward passes side by side.
#include "converters/query/module_tree.h"
#include "converters/report/operator_view.h"

static const char *label_of(const struct tp_module *node)
{
    if (node->layers > 1)
        return tp_text("%s (%zu%s)", node->name, node->layers, tp_prefixed(" x ", node->class_name));
    return tp_unless_empty(node->class_name) ? tp_text("%s (%s)", node->name, node->class_name) : node->name;
}

static void describe_children(struct tp_sheet *sheet, const struct tp_report *report,
                              const struct tp_module *parent)
{
    TP_EACH(child, parent->children) {
        const struct tp_module *node = *child;
        if (sheet->top && node->place >= sheet->top)
            continue;
        tp_sheet_row(sheet);
        tp_sheet_text(sheet, "Module", NULL, label_of(node));
        tp_sheet_text(sheet, NULL, "name", node->name);
        tp_sheet_text(sheet, NULL, "path", node->path);
        tp_sheet_text(sheet, NULL, "class", tp_unless_empty(node->class_name));
        tp_work_cells(sheet, report, &node->sum, true);
        if (sheet->json)
            tp_optional_int(sheet->json, "layers", node->layers, (int64_t)node->layers);
        tp_sheet_begin(sheet, "children");
        describe_children(sheet, report, node);
        tp_sheet_end(sheet);
    }
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    TP_SCOPED(tp_module_tree) tree = tp_module_tree(&report->operators);
    describe_children(sheet, report, tree.top);
    size_t hidden = tree.nodes.count - TP_MIN(tree.nodes.count, sheet->top);
    if (sheet->top && hidden)
        sheet->notes[0] =
            tp_text("%zu smaller module%s. 'tpagent report --top 0' shows all.", hidden, tp_plural(hidden));
}

const struct tp_view tp_view_module = {.describe = describe, .of_operators = true};
