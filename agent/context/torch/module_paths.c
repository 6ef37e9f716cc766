#include "agent/context/torch/module_paths.h"

#include "agent/context/python/objects.h"
#include "agent/core/hash_table.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MAX_MODULES = 1 << 15,
    MAX_TREE_DEPTH = 32,
};

struct known_module {
    // Tells the module from a later one at its address.
    PyObject *weak_reference;
    // Of the reading that found it.
    uint32_t epoch;
    uint32_t reading;
    bool is_root;
    bool is_shown;
    // The path, the class, the root's class and the root's name.
    char texts[];
};

static struct {
    // The table changes only under both the GIL and this lock, so either one is enough to read it.
    pthread_mutex_t lock;
    struct tp_hash_table table;
    _Atomic uint32_t epoch;
    uint32_t readings;
} modules = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct reading {
    const PyObject *module_class;
    // An outermost module names all that it holds. One that is called from inside another leaves known paths.
    bool is_outermost;
    struct tp_bytes path;
    const char *root_class;
    struct tp_sought_model root;
    char root_name[TP_MODEL_NAME_BYTES];
};

static const struct known_module *known(const PyObject *module)
{
    const struct known_module *entry = tp_hash_table_get(&modules.table, (uintptr_t)module);
    return entry && tp_py_pointer_at(entry->weak_reference, TP_PY_WEAK_REFERENCE_OBJECT) == module ? entry
                                                                                                   : NULL;
}

static bool is_current(const struct known_module *entry)
{
    return entry && (!entry->is_root || entry->epoch == tp_load_relaxed(&modules.epoch));
}

static void forget(void *value)
{
    struct known_module *entry = value;
    if (entry)
        tp_py.Py_DecRef(entry->weak_reference);
    free(entry);
}

// Borrowed, or NULL. Unlike getattr, it runs none of the program's code.
static PyObject *own_attribute(const PyObject *object, const char *name)
{
    PyObject *attributes = tp_py.PyObject_GenericGetDict(object, NULL);
    PyObject *value = attributes ? tp_py.PyDict_GetItemString(attributes, name) : NULL;
    tp_py.Py_DecRef(attributes);
    return value;
}

static const char *next_text(const char *text)
{
    return text + strlen(text) + 1;
}

static void remember(const struct reading *reading, const PyObject *module, bool is_root, bool is_shown)
{
    const char *texts[] = {(const char *)reading->path.data, tp_py_type_name(module),
                           reading->root_class ? reading->root_class : "", reading->root_name};
    struct known_module *entry =
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): the path and a type's name are never NULL.
        malloc(sizeof *entry + strlen(texts[0]) + strlen(texts[1]) + strlen(texts[2]) + strlen(texts[3]) + 4);
    if (!entry)
        return;
    *entry = (struct known_module){tp_py.PyWeakref_NewRef(module, NULL), tp_load_relaxed(&modules.epoch),
                                   modules.readings, is_root, is_shown};
    char *end = entry->texts;
    for (size_t i = 0; i < TP_COUNT(texts); i++)
        end = stpcpy(end, texts[i]) + 1;
    pthread_mutex_lock(&modules.lock);
    void *before = tp_hash_table_get(&modules.table, (uintptr_t)module);
    bool is_kept = entry->weak_reference && tp_hash_table_put(&modules.table, (uintptr_t)module, entry);
    pthread_mutex_unlock(&modules.lock);
    forget(is_kept ? before : entry);
}

// The name under which a wrapper holds the real module, or NULL. Leaving these out keeps a module's path the
// same when the model is compiled, sharded or checkpointed.
static const char *wrapped_name(const PyObject *module, PyObject *children)
{
    static const char *const names[] = {"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"};
    for (size_t i = 0; i < TP_COUNT(names); i++)
        if (tp_py.PyDict_GetItemString(children, names[i]))
            return names[i];
    bool is_parallel = strcmp(tp_py_type_name(module), "DistributedDataParallel") == 0 ||
                       strcmp(tp_py_type_name(module), "DataParallel") == 0;
    return is_parallel ? "module" : NULL;
}

static bool has_any(const PyObject *module, const char *attribute)
{
    PyObject *parts = own_attribute(module, attribute);
    return tp_py_is_instance(parts, tp_py.PyDict_Type) && tp_py.PyDict_Size(parts);
}

static void name_root(struct reading *reading, const PyObject *module, const struct known_module *before)
{
    reading->root_class = tp_py_type_name(module);
    reading->root.model = module;
    // Other frames may have another name for it, and would make two models of one.
    if (before && !*before->texts)
        stpcpy(reading->root_name, next_text(next_text(next_text(before->texts))));
    // A loss or an activation is no model, and may be made anew for each call.
    if (!*reading->root_name && (has_any(module, "_modules") || has_any(module, "_parameters")))
        tp_find_model_name(&reading->root, reading->root_name);
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_TREE_DEPTH.
static void read_tree(struct reading *reading, const PyObject *module, unsigned depth)
{
    if (!tp_py_is_instance(module, reading->module_class) || reading->path.failed || depth > MAX_TREE_DEPTH ||
        reading->path.size > sizeof((struct tp_module_path){0}).path || modules.table.count >= MAX_MODULES)
        return;
    // A module that is held twice keeps its first path, as in named_modules().
    const struct known_module *before = known(module);
    if (before && depth && (before->reading == modules.readings || !reading->is_outermost))
        return;
    PyObject *children = own_attribute(module, "_modules");
    children = tp_py_is_instance(children, tp_py.PyDict_Type) ? children : NULL;
    const char *wrapped = children ? wrapped_name(module, children) : NULL;
    if (wrapped) {
        remember(reading, module, depth == 0, false);
        read_tree(reading, tp_py.PyDict_GetItemString(children, wrapped), depth + 1);
        return;
    }
    bool is_stray_leaf = !depth && !reading->is_outermost && !(children && tp_py.PyDict_Size(children));
    if (!reading->root_class && !is_stray_leaf)
        name_root(reading, module, before);
    remember(reading, module, depth == 0, !is_stray_leaf);

    size_t length = reading->path.size - 1;
    PyObject *name;
    PyObject *child;
    for (ssize_t at = 0; children && tp_py.PyDict_Next(children, &at, &name, &child);) {
        if (!tp_py_is_instance(name, tp_py.PyUnicode_Type))
            continue;
        reading->path.size = length;
        tp_bytes_append(&reading->path, ".", length > 0);
        tp_py_append_utf8(&reading->path, tp_py_text_of(name));
        read_tree(reading, child, depth + 1);
    }
}

// A model is often entered by another method than __call__, such as generate, training_step or forward
// itself. So any frame's first argument can be the root.
static void read_trees(const tp_py_frame *innermost)
{
    const PyObject *source =
        tp_py.PyDict_GetItemString(tp_py.PyImport_GetModuleDict(), "torch.nn.modules.module");
    struct reading reading = {.module_class = source ? own_attribute(source, "Module") : NULL,
                              .is_outermost = true};
    if (!tp_py_is_instance(reading.module_class, tp_py.PyType_Type))
        return;
    if (modules.table.count >= MAX_MODULES) {
        pthread_mutex_lock(&modules.lock);
        tp_hash_table_clear(&modules.table, forget);
        pthread_mutex_unlock(&modules.lock);
    }
    const tp_py_frame *frames[TP_PY_MAX_DEPTH];
    size_t count = 0;
    for (const tp_py_frame *frame = innermost; frame && count < TP_COUNT(frames);
         frame = tp_python_caller(frame))
        frames[count++] = frame;
    for (size_t i = count; i-- > 0;) {
        const PyObject *module = tp_python_first_argument(frames[i]);
        if (!tp_py_is_instance(module, reading.module_class))
            continue;
        if (!is_current(known(module))) {
            modules.readings++;
            reading.root_class = NULL;
            *reading.root_name = '\0';
            reading.root = (struct tp_sought_model){.wrapper = module, frames + i, count - i};
            tp_bytes_clear(&reading.path);
            tp_bytes_append_text(&reading.path, "");
            read_tree(&reading, module, 0);
        }
        reading.is_outermost = false;
    }
    tp_bytes_free(&reading.path);
}

void tp_module_paths_learn(const struct tp_model_frames *frames)
{
    bool knows_all = true;
    pthread_mutex_lock(&modules.lock);
    for (unsigned i = 0; i < frames->count; i++)
        knows_all &= !frames->items[i].module || is_current(known(frames->items[i].module));
    pthread_mutex_unlock(&modules.lock);
    if (knows_all)
        return;
    int gil = tp_py.PyGILState_Ensure();
    // A collection would run the program's finalisers, which could change the trees or let go of the GIL.
    bool was_collecting = tp_py.PyGC_Disable();
    if (!tp_py.PyErr_Occurred()) {
        read_trees(frames->innermost);
        tp_py.PyErr_Clear();
    }
    if (was_collecting)
        tp_py.PyGC_Enable();
    tp_py.PyGILState_Release(gil);
}

bool tp_module_path_of(const PyObject *module, struct tp_module_path *path)
{
    pthread_mutex_lock(&modules.lock);
    const struct known_module *entry = module ? known(module) : NULL;
    bool is_shown = entry && entry->is_shown;
    if (is_shown) {
        const char *class_name = stpcpy(path->path, entry->texts) - path->path + entry->texts + 1;
        *stpncpy(path->class_name, class_name, sizeof path->class_name - 1) = '\0';
        *stpncpy(path->root_class, next_text(class_name), sizeof path->root_class - 1) = '\0';
        stpcpy(path->root_name, next_text(next_text(class_name)));
    }
    pthread_mutex_unlock(&modules.lock);
    return is_shown;
}

void tp_module_paths_doubt(void)
{
    tp_add_relaxed(&modules.epoch, 1);
}
