// The tree of modules, with the forward and backward passes side by side.
#include "converters/query/module_tree.h"
#include "converters/report/operator_view.h"

typedef TP_ARRAY(const struct tp_module_node *) node_list;

static void list_children(node_list *nodes, const struct tp_module_node *parent)
{
    TP_EACH(node, parent->children) {
        TP_PUSH(*nodes, node);
        list_children(nodes, node);
    }
}

static const char *label_of(const struct tp_module_node *node)
{
    if (node->layers > 1)
        return tp_text("%s (%zu%s)", node->name, node->layers, tp_prefixed(" x ", node->class_name));
    return tp_text("%s%s", node->name, node->class_name[0] ? tp_text(" (%s)", node->class_name) : "");
}

// The keys of hidden are the addresses of the nodes to leave out.
static void describe_children(struct tp_sheet *sheet, const struct tp_report *report,
                              const struct tp_module_node *parent, const struct tp_map *hidden)
{
    TP_EACH(node, parent->children) {
        if (tp_map_get(hidden, (const void *)&node, sizeof(void *)))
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
        describe_children(sheet, report, node, hidden);
        tp_sheet_end(sheet);
    }
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    if (!tp_operator_preface(report, sheet->page))
        return;
    struct tp_module_node tree = tp_module_tree(&report->operators);
    TP_FREED node_list nodes = {0};
    list_children(&nodes, &tree);
    // A parent stays before its children, since it has at least their time.
    TP_SORT_BY(node, nodes, -floor((*node)->sum.ns));
    TP_SCOPED(tp_map) hidden = {0};
    for (size_t i = sheet->top; sheet->top && i < nodes.count; i++)
        tp_map_value(&hidden, (const void *)&nodes.items[i], sizeof(void *), 1);
    describe_children(sheet, report, &tree, &hidden);
    if (hidden.entries.count)
        sheet->notes[0] = tp_text("%zu smaller module%s. 'tpagent report --top 0' shows all.",
                                  hidden.entries.count, tp_plural(hidden.entries.count));
    sheet->notes[1] = tp_rates_note(report);
    tp_module_tree_release(&tree);
}

const struct tp_view tp_view_module = {.describe = describe};
