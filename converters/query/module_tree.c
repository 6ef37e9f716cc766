#include "converters/query/module_tree.h"

#include "converters/util/buffer.h"

#include <ctype.h>

// Layers are equal if their times are within this factor, or differ by less than that part of all time.
#define LIKE_LAYERS 1.2
#define NEGLIGIBLE_SHARE 0.002
// With more of their time than this under "*", the numbered layers' times are too incomplete to compare.
#define UNNUMBERED_SHARE 0.1

enum {
    MAX_DEPTH = 64,
};

struct module {
    const char *name;
    const char *class_name;
    struct module *parent;
    struct tp_measures sum;
    TP_ARRAY(struct module *) children;
};

struct builder {
    struct tp_names *names;
    double total_ns;
    struct module top;
    // Both by a root's name and a path: the class of each module that was called, and struct module.
    struct tp_map classes;
    struct tp_map modules;
};

// The children of one name among the modules that a node stands for.
struct sibling {
    const char *name;
    const char *class_name;
    // Its name with "*" for numbers.
    const char *pattern;
    struct tp_measures sum;
    TP_ARRAY(struct module *) modules;
};

static const struct tp_call *root_of(const struct tp_call *module)
{
    while (module->caller)
        module = module->caller;
    return module;
}

// The length of the parent's path. A list of layers is never called, and so is no node.
static size_t parent_length(struct builder *builder, const char *root, const char *path)
{
    char separator = strchr(path, '/') ? '/' : '.';
    for (size_t length = strlen(path); length-- > 1;) {
        if (path[length] != separator)
            continue;
        char *prefix = tp_memdup(path, length);
        const char *key[] = {root, tp_names_text(builder->names, prefix)};
        free(prefix);
        bool is_index = isdigit((unsigned char)path[length + 1]) || path[length + 1] == '*';
        if (!is_index || tp_map_get(&builder->classes, (const void *)key, sizeof key))
            return length;
    }
    return 0;
}

// path is NULL for the root.
static struct module *find_module(struct builder *builder, const char *root, const char *path, size_t room)
{
    const char *key[] = {root, path};
    struct module *module = tp_map_get(&builder->modules, (const void *)key, sizeof key);
    if (module)
        return module;
    size_t length = path && room ? parent_length(builder, root, path) : 0;
    char *outer = length ? tp_memdup(path, length) : NULL;
    const char *class_name = tp_map_get(&builder->classes, (const void *)key, sizeof key);
    module = tp_alloc(1, sizeof *module);
    module->name = path ? tp_names_text(builder->names, path + length + (length > 0)) : root;
    module->class_name = class_name ? class_name : tp_names_text(builder->names, "");
    module->parent =
        path ? find_module(builder, root, tp_names_text(builder->names, outer), room - 1) : &builder->top;
    free(outer);
    TP_PUSH(module->parent->children, module);
    tp_map_put(&builder->modules, (const void *)key, sizeof key)->value = module;
    return module;
}

static void add_row(struct builder *builder, const struct tp_row *row)
{
    const struct tp_call *call = row->key.module;
    const char *outside = row->key.phase == TP_PHASE_OPTIMIZER ? "(optimizer)" : "(outside modules)";
    const char *root = call ? root_of(call)->function : tp_names_text(builder->names, outside);
    struct module *module =
        find_module(builder, root, call && call->caller ? call->function : NULL, MAX_DEPTH);
    for (; module; module = module->parent)
        tp_measures_add(&module->sum, &row->sum, 1);
}

static int by_pattern_and_time(const void *left, const void *right)
{
    const struct sibling *a = left, *b = right;
    int order = strcmp(a->pattern, b->pattern);
    order = order ? order : strcmp(a->class_name, b->class_name);
    order = order ? order : TP_COMPARE(a->name == a->pattern, b->name == b->pattern);
    order = order ? order : TP_COMPARE(b->sum.ns, a->sum.ns);
    return order ? order : strcmp(a->name, b->name);
}

static int by_number(const void *left, const void *right)
{
    return strverscmp(((const struct sibling *)left)->name, ((const struct sibling *)right)->name);
}

static int by_falling_time(const void *left, const void *right)
{
    const struct tp_module_node *a = left, *b = right;
    int order = TP_COMPARE(b->sum.ns, a->sum.ns);
    return order ? order : strverscmp(a->name, b->name);
}

// "layers.[0-2,4]". Only the first number of each name counts.
static char *name_of_some(struct sibling *layers, size_t count)
{
    qsort(layers, count, sizeof *layers, by_number);
    int start = (int)strcspn(layers->pattern, "*");
    struct tp_buffer name = {0};
    tp_buffer_printf(&name, "%.*s[", start, layers->pattern);
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        unsigned long low = strtoul(layers[first].name + start, NULL, 10), high = low;
        for (; last + 1 < count && strtoul(layers[last + 1].name + start, NULL, 10) - high <= 1; last++)
            high = strtoul(layers[last + 1].name + start, NULL, 10);
        tp_buffer_printf(&name, "%s%lu", first ? "," : "", low);
        if (high > low)
            tp_buffer_printf(&name, "-%lu", high);
    }
    tp_buffer_printf(&name, "]%s", layers->pattern + start + 1);
    return tp_buffer_take(&name);
}

// How many siblings from the first on are equal to it.
static size_t count_equals(const struct builder *builder, const struct sibling *first, size_t available)
{
    size_t alike = 0;
    double alike_ns = 0;
    for (; alike < available && first[alike].pattern == first->pattern &&
           first[alike].class_name == first->class_name;
         alike++)
        alike_ns += first[alike].sum.ns;
    const struct sibling *last = &first[alike - 1];
    bool has_unnumbered = last->name == last->pattern;
    if (has_unnumbered && last->sum.ns > UNNUMBERED_SHARE * alike_ns)
        return alike;
    size_t equal = 1;
    for (double ns = first->sum.ns; equal < alike - has_unnumbered; equal++)
        if (ns > LIKE_LAYERS * first[equal].sum.ns + NEGLIGIBLE_SHARE * builder->total_ns)
            return equal;
    return alike;
}

static void add_children(struct builder *builder, struct tp_module_node *node, struct module *const *modules,
                         size_t count, size_t depth);

// all says that no other sibling has their pattern.
static void add_node(struct builder *builder, struct tp_module_node *parent, struct sibling *layers,
                     size_t count, bool all, size_t depth)
{
    bool unnumbered = layers[count - 1].name == layers->pattern && strchr(layers->pattern, '*');
    struct tp_module_node node = {.class_name = layers->class_name, .layers = unnumbered ? 0 : count};
    node.name = count == 1          ? tp_strdup(layers->name)
                : all || unnumbered ? tp_strdup(layers->pattern)
                                    : name_of_some(layers, count);
    node.path = depth > 1 ? tp_sprintf("%s.%s", parent->path, node.name) : tp_strdup(node.name);
    TP_ARRAY(struct module *) modules = {0};
    for (size_t i = 0; i < count; i++) {
        tp_measures_add(&node.sum, &layers[i].sum, 1);
        for (size_t k = 0; k < layers[i].modules.count; k++)
            TP_PUSH(modules, layers[i].modules.items[k]);
    }
    add_children(builder, &node, modules.items, modules.count, depth + 1);
    free(modules.items);
    TP_PUSH(parent->children, node);
}

static void add_children(struct builder *builder, struct tp_module_node *node, struct module *const *modules,
                         size_t count, size_t depth)
{
    TP_ARRAY(struct sibling) siblings = {0};
    struct tp_map positions = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < modules[i]->children.count; k++) {
            struct module *child = modules[i]->children.items[k];
            const struct tp_map_entry *entry = tp_map_put_text(&positions, child->name);
            size_t position = (size_t)(entry - positions.entries.items);
            const char *pattern =
                tp_fold_layers(builder->names, &(struct tp_call){.function = child->name})->function;
            if (position == siblings.count)
                TP_PUSH(siblings, (struct sibling){.name = child->name,
                                                   .class_name = child->class_name,
                                                   .pattern = pattern});
            tp_measures_add(&siblings.items[position].sum, &child->sum, 1);
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a new position was pushed just above.
            TP_PUSH(siblings.items[position].modules, child);
        }
    }
    tp_map_release(&positions);
    TP_SORT(siblings, by_pattern_and_time);
    for (size_t i = 0, equal = 0; i < siblings.count; i += equal) {
        struct sibling *first = &siblings.items[i];
        equal = count_equals(builder, first, siblings.count - i);
        bool all = (!i || first[-1].pattern != first->pattern) &&
                   (i + equal == siblings.count || first[equal].pattern != first->pattern);
        add_node(builder, node, first, equal, all, depth);
    }
    for (size_t i = 0; i < siblings.count; i++)
        free(siblings.items[i].modules.items);
    free(siblings.items);
    TP_SORT(node->children, by_falling_time);
}

static void free_module(void *module)
{
    free(((struct module *)module)->children.items);
    free(module);
}

struct tp_module_node tp_module_tree(const struct tp_operator_profile *profile)
{
    struct builder builder = {.names = profile->names, .total_ns = profile->all.sum.ns};
    for (size_t i = 0; i < profile->all.rows.count; i++) {
        for (const struct tp_call *call = profile->all.rows.items[i]->key.module; call && call->caller;
             call = call->caller) {
            const char *key[] = {root_of(call)->function, call->function};
            struct tp_map_entry *entry = tp_map_put(&builder.classes, (const void *)key, sizeof key);
            entry->value = call->file[0] || !entry->value ? (void *)call->file : entry->value;
        }
    }
    for (size_t i = 0; i < profile->all.rows.count; i++)
        add_row(&builder, profile->all.rows.items[i]);
    struct tp_module_node tree = {.sum = builder.top.sum};
    add_children(&builder, &tree, (struct module *[]){&builder.top}, 1, 0);
    free(builder.top.children.items);
    tp_map_release(&builder.classes);
    tp_map_free(&builder.modules, free_module);
    return tree;
}

void tp_module_tree_release(struct tp_module_node *tree)
{
    for (size_t i = 0; i < tree->children.count; i++)
        tp_module_tree_release(&tree->children.items[i]);
    free(tree->children.items);
    free(tree->name);
    free(tree->path);
}
