// Outer frames come first, and in each the variable that was bound first. So a model has the name under which
// it was made, and not that of a parameter or of a loop's variable, which each model has in turn.
#include "agent/context/torch/model_names.h"

#include "agent/context/python/objects.h"

#include <stdio.h>

enum {
    // Items and attributes between a variable and the model.
    MAX_LINKS = 3,
    // A longer collection holds data.
    MAX_ITEMS = 256,
    // For each frame, so that a large one leaves room for the next.
    MAX_VISITS = 8192,
};

struct search {
    const struct tp_sought_model *sought;
    // How many of the links may be attributes.
    unsigned attributes;
    unsigned visits;
    // Is built from the end, once the model is found. That tells more than the start, which may not fit.
    char *name;
    bool is_full;
};

// Returns true, for the caller to pass on.
static bool prepend(struct search *search, const char *part)
{
    char joined[2 * TP_MODEL_NAME_BYTES];
    snprintf(joined, sizeof joined, "%s%s%s", part, *search->name ? "." : "", search->name);
    search->is_full |= strlen(joined) >= TP_MODEL_NAME_BYTES;
    if (!search->is_full)
        stpcpy(search->name, joined);
    return true;
}

// A new reference, or NULL.
static PyObject *attributes_of(const PyObject *object)
{
    const PyObject *type = tp_py_type(object);
    if (!tp_py_pointer_at(type, TP_PY_TYPE_DICT_OFFSET) || type == tp_py.PyFunction_Type ||
        tp_py_is_instance(object, tp_py.PyModule_Type) || tp_py_is_instance(object, tp_py.PyType_Type))
        return NULL;
    return tp_py_unless_failed(tp_py.PyObject_GenericGetDict(object, NULL));
}

// NOLINTBEGIN(misc-no-recursion): no deeper than MAX_LINKS allows.
static bool leads_to_model(struct search *search, const PyObject *object, unsigned links,
                           unsigned attributes);

static bool has_entry(struct search *search, PyObject *dict, bool are_attributes, unsigned links,
                      unsigned attributes)
{
    if (!tp_py_is_instance(dict, tp_py.PyDict_Type) || tp_py.PyDict_Size(dict) > MAX_ITEMS)
        return false;
    PyObject *key;
    PyObject *value;
    for (ssize_t at = 0; tp_py.PyDict_Next(dict, &at, &key, &value);) {
        const char *text = tp_py_utf8(key);
        // An nn.Module keeps there the attributes that are modules.
        bool has_children = are_attributes && text && strcmp(text, "_modules") == 0;
        if (text && leads_to_model(search, value, links + has_children, attributes))
            return has_children || prepend(search, text);
    }
    return false;
}

static bool leads_to_model(struct search *search, const PyObject *object, unsigned links, unsigned attributes)
{
    if (object == search->sought->model || object == search->sought->wrapper)
        return true;
    if (!object || !links || ++search->visits > MAX_VISITS)
        return false;
    if (tp_py_is_instance(object, tp_py.PyDict_Type))
        return has_entry(search, (PyObject *)object, false, links - 1, attributes);
    size_t count;
    PyObject *const *items = tp_py_list_items(object, &count);
    if (tp_py_is_instance(object, tp_py.PyTuple_Type))
        count = tp_py_length(object);
    for (size_t i = 0; count <= MAX_ITEMS && i < count; i++) {
        char index[24];
        if (leads_to_model(search, items ? items[i] : tp_py_tuple_item(object, i), links - 1, attributes) &&
            snprintf(index, sizeof index, "%zu", i))
            return prepend(search, index);
    }
    TP_PY_OWNED PyObject *own = attributes ? attributes_of(object) : NULL;
    return own && has_entry(search, own, true, links - 1, attributes - 1);
}
// NOLINTEND(misc-no-recursion)

static bool is_variable_of_model(struct search *search, PyObject *name, const PyObject *value)
{
    const char *text = tp_py_utf8(name);
    // A prompt keeps its last results under names with an underscore.
    if (!text || *text == '_' || !leads_to_model(search, value, MAX_LINKS, search->attributes))
        return false;
    return strcmp(text, "self") == 0 || prepend(search, text);
}

static bool has_name(const PyObject *names, const PyObject *name)
{
    for (size_t i = 0; i < tp_py_length(names); i++)
        if (tp_py_tuple_item(names, i) == name)
            return true;
    return false;
}

static bool is_in_locals(struct search *search, const tp_py_frame *frame)
{
    PyObject *code = (PyObject *)tp_py_frame_code(frame);
    TP_PY_OWNED PyObject *plain = TP_PY_FIELD(code, "co_varnames");
    TP_PY_OWNED PyObject *cells = TP_PY_FIELD(code, "co_cellvars");
    TP_PY_OWNED PyObject *outer = TP_PY_FIELD(code, "co_freevars");
    if (!plain || !cells || !outer)
        return false;
    // Shared variables lie behind the others, whenever they were bound. A loop's variable is seldom among
    // them.
    const PyObject *groups[] = {cells, outer, plain};
    size_t index = tp_py_length(plain);
    for (size_t group = 0; group < TP_COUNT(groups); group++) {
        index = group == 2 ? 0 : index;
        for (size_t i = 0; i < tp_py_length(groups[group]); i++) {
            PyObject *name = (PyObject *)tp_py_tuple_item(groups[group], i);
            // From 3.11, a plain variable that is a cell too has only one place.
            bool is_repeated = group == 0 && tp_py.layout.minor > 10 && has_name(plain, name);
            if (!is_repeated && is_variable_of_model(search, name, tp_python_variable(frame, index++)))
                return true;
        }
    }
    return false;
}

static bool is_in_globals(struct search *search, PyObject *globals)
{
    PyObject *name;
    PyObject *value;
    for (ssize_t at = 0; globals && tp_py.PyDict_Next(globals, &at, &name, &value);)
        if (is_variable_of_model(search, name, value))
            return true;
    return false;
}

void tp_find_model_name(const struct tp_sought_model *sought, char name[TP_MODEL_NAME_BYTES])
{
    *name = '\0';
    const PyObject *searched = NULL;
    for (size_t i = sought->frame_count; i-- > 0;) {
        const tp_py_frame *frame = sought->frames[i];
        PyObject *globals = tp_py_pointer_at(frame, tp_py.layout.frame_globals);
        // Many objects refer to a model, so attributes come last, and the nearest of them first.
        for (unsigned attributes = 0; attributes <= MAX_LINKS; attributes++) {
            struct search search = {sought, attributes, .name = name};
            if (is_in_locals(&search, frame) || is_in_globals(&search, globals != searched ? globals : NULL))
                return;
        }
        searched = globals;
    }
}
