// The tree of modules, with the forward and backward passes side by side.
#include "converters/query/module_tree.h"
#include "converters/report/operator_view.h"

struct listing {
    struct tp_operator_columns columns;
    // The nodes in the tree's order, each with its depth.
    TP_ARRAY(struct listed {
        const struct tp_module_node *node;
        size_t depth;
        size_t order;
    })
    nodes;
};

static void list_children(struct listing *listing, const struct tp_module_node *node, size_t depth)
{
    for (size_t i = 0; i < node->children.count; i++) {
        TP_PUSH(listing->nodes, (struct listed){&node->children.items[i], depth, listing->nodes.count});
        list_children(listing, &node->children.items[i], depth + 1);
    }
}

static int by_order(const void *left, const void *right)
{
    return TP_COMPARE(((const struct listed *)left)->order, ((const struct listed *)right)->order);
}

// A parent comes before its children, since it has at least their time.
static int by_falling_time(const void *left, const void *right)
{
    const struct listed *a = left, *b = right;
    int order = TP_COMPARE((uint64_t)b->node->sum.ns, (uint64_t)a->node->sum.ns);
    return order ? order : by_order(left, right);
}

static char *label_of(const struct tp_module_node *node)
{
    if (node->layers > 1)
        return tp_sprintf("%s (%zu%s%s)", node->name, node->layers, node->class_name[0] ? " x " : "",
                          node->class_name);
    return node->class_name[0] ? tp_sprintf("%s (%s)", node->name, node->class_name) : tp_strdup(node->name);
}

static void write_text(const struct tp_report *report, size_t top, struct tp_page *page)
{
    if (!tp_operator_preface(report, page))
        return;
    struct tp_module_node tree = tp_module_tree(&report->operators);
    struct listing listing = {.columns = {.report = report, .phases = true}};
    list_children(&listing, &tree, 0);
    TP_SORT(listing.nodes, by_falling_time);
    size_t hidden = listing.nodes.count - TP_MIN(top, listing.nodes.count);
    listing.nodes.count -= hidden;
    TP_SORT(listing.nodes, by_order);
    tp_operator_headings(&listing.columns, "Module");
    for (size_t i = 0; i < listing.nodes.count; i++) {
        const struct listed *listed = &listing.nodes.items[i];
        char *label = label_of(listed->node);
        tp_operator_cells(&listing.columns, label, 2 * listed->depth, &listed->node->sum);
        free(label);
    }
    tp_page_table(page, &listing.columns.table);
    if (hidden)
        tp_page_line(page, TP_STYLE_FAINT, "%zu smaller module%s. 'tpagent report --top 0' shows all.",
                     hidden, tp_plural(hidden));
    tp_operator_closing(report, 0, 0, page);
    free(listing.nodes.items);
    tp_module_tree_release(&tree);
}

static void write_children(const struct tp_report *report, const struct tp_module_node *parent,
                           struct tp_json *json)
{
    for (size_t i = 0; i < parent->children.count; i++) {
        const struct tp_module_node *node = &parent->children.items[i];
        tp_json_object(json, NULL);
        tp_json_string(json, "name", node->name);
        tp_json_string(json, "path", node->path);
        tp_json_string(json, "class", node->class_name[0] ? node->class_name : NULL);
        if (node->layers)
            tp_json_uint(json, "layers", node->layers);
        else
            tp_json_null(json, "layers");
        tp_effort_json(json, report, &node->sum);
        tp_json_array(json, "children");
        write_children(report, node, json);
        tp_json_end_array(json);
        tp_json_end_object(json);
    }
}

static void write_json(const struct tp_report *report, struct tp_json *json)
{
    if (!report->operators.example)
        return;
    struct tp_module_node tree = tp_module_tree(&report->operators);
    write_children(report, &tree, json);
    tp_module_tree_release(&tree);
}

const struct tp_view tp_view_module = {.text = write_text, .json = write_json};
