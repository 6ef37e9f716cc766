// First each module gets a place in an exact tree, by its path. Then, from the roots down, siblings that
// differ only in their numbers and take about as long become one, and so do their children of one name.
#include "converters/query/module_tree.h"

// Layers are equal if their times are within this factor, or differ by less than that part of all time.
#define LIKE_LAYERS 1.2
#define NEGLIGIBLE_SHARE 0.002
// With more of their time than this under "*", the numbered layers' times are too incomplete to compare.
#define UNNUMBERED_SHARE 0.1

enum {
    MAX_DEPTH = 64,
};

struct instances {
    const char *name;
    bool are_several;
};

static struct instances *instances_of(struct tp_module_tree *tree, const struct tp_call *root)
{
    return tp_map_value(&tree->classes, (const void *)&root->function, sizeof root->function,
                        sizeof(struct instances));
}

static void count_instance(struct tp_module_tree *tree, const struct tp_call *root)
{
    struct instances *instances = instances_of(tree, root);
    instances->are_several |= instances->name && instances->name != root->source;
    instances->name = root->source;
}

// A model goes by its class, unless only the program's name for it tells it from another.
static const char *model_of(struct tp_module_tree *tree, const struct tp_call *module)
{
    const struct tp_call *root = tp_outermost_call(module);
    return root->source[0] && instances_of(tree, root)->are_several ? root->source : root->function;
}

// path is NULL for the root.
static struct tp_module *module_at(struct tp_module_tree *tree, const char *root, const char *path)
{
    const char *key[] = {root, path};
    return tp_map_value(&tree->modules, (const void *)key, sizeof key, sizeof(struct tp_module));
}

// NULL for a child of the root. A list of layers is never called, and so is no node.
static const char *parent_path(struct tp_module_tree *tree, const char *root, const char *path)
{
    char separator = strchr(path, '/') ? '/' : '.';
    for (size_t length = strlen(path); length-- > 1;) {
        if (path[length] != separator)
            continue;
        TP_FREED char *copy = tp_memdup(path, length);
        const char *prefix = tp_names_text(tree->names, copy);
        bool is_index = isdigit((unsigned char)path[length + 1]) || path[length + 1] == '*';
        if (!is_index || module_at(tree, root, prefix)->class_name)
            return prefix;
    }
    return NULL;
}

// Links the module into the tree, if it is not there yet.
static struct tp_module *place_module(struct tp_module_tree *tree, const char *root, const char *path,
                                      size_t room)
{
    struct tp_module *module = module_at(tree, root, path);
    if (module->parent)
        return module;
    const char *outer = path && room ? parent_path(tree, root, path) : NULL;
    module->name = path ? tp_names_text(tree->names, outer ? path + strlen(outer) + 1 : path) : root;
    module->pattern = tp_fold_layers(tree->names, &(struct tp_call){.function = module->name})->function;
    module->parent = path ? place_module(tree, root, outer, room - 1) : tree->top;
    TP_PUSH(module->parent->children, module);
    return module;
}

static void add_row(struct tp_module_tree *tree, const struct tp_row *row)
{
    const struct tp_call *call = row->key.module;
    const char *outside = row->key.phase == TP_PHASE_OPTIMIZER ? "(optimizer)" : "(outside modules)";
    const char *root = call ? model_of(tree, call) : tp_names_text(tree->names, outside);
    struct tp_module *module =
        place_module(tree, root, call && call->caller ? call->function : NULL, MAX_DEPTH);
    module->own_ns += row->sum.ns;
    for (; module; module = module->parent)
        tp_measures_add(&module->sum, &row->sum, 1);
}

static void absorb(struct tp_module *module, const struct tp_module *other)
{
    tp_measures_add(&module->sum, &other->sum, 1);
    module->own_ns += other->own_ns;
    TP_EACH(child, other->children)
        TP_PUSH(module->children, *child);
}

static void merge_namesakes(struct tp_module *parent)
{
    TP_SCOPED(tp_map) by_name = {0};
    size_t kept = 0;
    TP_EACH(child, parent->children) {
        struct tp_map_entry *first = tp_map_put_text(&by_name, (*child)->name);
        if (first->value)
            absorb(first->value, *child);
        else
            first->value = parent->children.items[kept++] = *child;
    }
    parent->children.count = kept;
}

static const char *class_of(const struct tp_module *module)
{
    return module->class_name ? module->class_name : "";
}

static int by_number(const void *left, const void *right)
{
    return strverscmp((*(struct tp_module *const *)left)->name, (*(struct tp_module *const *)right)->name);
}

static int by_falling_time(const void *left, const void *right)
{
    int order =
        TP_COMPARE((*(struct tp_module *const *)right)->sum.ns, (*(struct tp_module *const *)left)->sum.ns);
    return order ? order : by_number(left, right);
}

// "layers.[0-2,4]". Only the first number of each name counts.
static const char *name_of_some(struct tp_module **layers, size_t count)
{
    qsort((void *)layers, count, sizeof(void *), by_number);
    const char *pattern = layers[0]->pattern;
    int start = (int)strcspn(pattern, "*");
    TP_SCOPED(tp_buffer) spans = {0};
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        unsigned long low = strtoul(layers[first]->name + start, NULL, 10), high = low;
        for (; last + 1 < count && strtoul(layers[last + 1]->name + start, NULL, 10) - high <= 1; last++)
            high = strtoul(layers[last + 1]->name + start, NULL, 10);
        tp_buffer_printf(&spans, "%s%lu", first ? "," : "", low);
        if (high > low)
            tp_buffer_printf(&spans, "-%lu", high);
    }
    return tp_text("%.*s[%s]%s", start, pattern, tp_buffer_string(&spans), pattern + start + 1);
}

// How many siblings from the first on are equal to it.
static size_t count_equals(const struct tp_module_tree *tree, struct tp_module *const *siblings,
                           size_t available)
{
    const struct tp_module *first = siblings[0];
    size_t alike = 0;
    double alike_ns = 0;
    for (; alike < available && siblings[alike]->pattern == first->pattern &&
           strcmp(class_of(siblings[alike]), class_of(first)) == 0;
         alike++)
        alike_ns += siblings[alike]->sum.ns;
    const struct tp_module *last = siblings[alike - 1];
    bool has_unnumbered = last->name == last->pattern;
    if (has_unnumbered && last->sum.ns > UNNUMBERED_SHARE * alike_ns)
        return alike;
    for (size_t equal = 1; equal < alike - has_unnumbered; equal++)
        if (first->sum.ns > LIKE_LAYERS * siblings[equal]->sum.ns + NEGLIGIBLE_SHARE * tree->top->sum.ns)
            return equal;
    return alike;
}

// The first of the layers absorbs the others. all says that no other sibling has their pattern.
static struct tp_module *fold_layers(struct tp_module **layers, size_t count, bool all)
{
    const char *pattern = layers[0]->pattern, *name = count == 1 ? layers[0]->name : pattern;
    bool unnumbered = layers[count - 1]->name == pattern && strchr(pattern, '*');
    if (count > 1 && !all && !unnumbered)
        name = name_of_some(layers, count);
    for (size_t i = 1; i < count; i++)
        absorb(layers[0], layers[i]);
    layers[0]->name = name;
    layers[0]->layers = unnumbered ? 0 : count;
    return layers[0];
}

static void fold_children(struct tp_module_tree *tree, struct tp_module *module, size_t depth)
{
    merge_namesakes(module);
    TP_SORT_BY(child, module->children, -(*child)->sum.ns, (*child)->name);
    TP_SORT_BY(child, module->children, (*child)->name == (*child)->pattern);
    TP_SORT_BY(child, module->children, 0, class_of(*child));
    TP_SORT_BY(child, module->children, 0, (*child)->pattern);
    size_t kept = 0;
    for (size_t i = 0, equal = 0; i < module->children.count; i += equal) {
        struct tp_module **layers = &module->children.items[i];
        equal = count_equals(tree, layers, module->children.count - i);
        bool all = (!i || layers[-1]->pattern != layers[0]->pattern) &&
                   (i + equal == module->children.count || layers[equal]->pattern != layers[0]->pattern);
        module->children.items[kept++] = fold_layers(layers, equal, all);
    }
    module->children.count = kept;
    TP_SORT(module->children, by_falling_time);
    __attribute__((unused)) double parts_ns = module->own_ns;
    TP_EACH(child, module->children) {
        // A path leaves out its root.
        (*child)->path = depth > 1 ? tp_text("%s.%s", module->path, (*child)->name) : (*child)->name;
        parts_ns += (*child)->sum.ns;
        TP_PUSH(tree->nodes, *child);
        fold_children(tree, *child, depth + 1);
    }
    assert(tp_adds_up(parts_ns, module->sum.ns, module->sum.ns));
}

struct tp_module_tree tp_module_tree(const struct tp_operator_profile *profile)
{
    struct tp_module_tree tree = {.names = profile->names};
    tree.top = module_at(&tree, NULL, NULL);
    TP_EACH(row, profile->all.rows)
        if ((*row)->key.module && tp_outermost_call((*row)->key.module)->source[0])
            count_instance(&tree, tp_outermost_call((*row)->key.module));
    TP_EACH(row, profile->all.rows) {
        for (const struct tp_call *call = (*row)->key.module; call; call = call->caller) {
            const char *model = model_of(&tree, call);
            if (!call->caller && model == call->function)
                continue;
            struct tp_module *module = module_at(&tree, model, call->caller ? call->function : NULL);
            module->class_name = call->file[0] || !module->class_name ? call->file : module->class_name;
        }
    }
    TP_EACH(row, profile->all.rows)
        add_row(&tree, *row);
    fold_children(&tree, tree.top, 0);
    TP_SORT_BY(node, tree.nodes, -floor((*node)->sum.ns));
    for (size_t i = 0; i < tree.nodes.count; i++)
        tree.nodes.items[i]->place = i;
    return tree;
}

void tp_module_tree_release(struct tp_module_tree *tree)
{
    TP_EACH(entry, tree->modules.entries)
        free((void *)((struct tp_module *)entry->value)->children.items);
    tp_map_release(&tree->modules);
    tp_map_release(&tree->classes);
    free((void *)tree->nodes.items);
}
