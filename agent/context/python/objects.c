#include "agent/context/python/objects.h"

// Offsets that all supported versions share.
enum {
    TYPE_NAME = 24,
    TYPE_ANCESTORS = 344,
    LIST_ITEMS = 24,
};

PyObject *tp_py_unless_failed(PyObject *result)
{
    if (!result && tp_py.PyErr_Occurred() &&
        tp_py.PyErr_ExceptionMatches(tp_py_pointer_at(tp_py.PyExc_Exception, 0)))
        tp_py.PyErr_Clear();
    return result;
}

const char *tp_py_type_name(const PyObject *object)
{
    return object ? tp_py_pointer_at(tp_py_type(object), TYPE_NAME) : "";
}

bool tp_py_has_class_named(const PyObject *object, const char *name)
{
    const PyObject *ancestors = object ? tp_py_pointer_at(tp_py_type(object), TYPE_ANCESTORS) : NULL;
    for (size_t i = ancestors ? tp_py_length(ancestors) : 0; i-- > 0;)
        if (strcmp(tp_py_pointer_at(tp_py_tuple_item(ancestors, i), TYPE_NAME), name) == 0)
            return true;
    return false;
}

PyObject *tp_py_attribute(PyObject *object, PyObject *name)
{
    return object && name && !tp_py.PyErr_Occurred()
               ? tp_py_unless_failed(tp_py.PyObject_GetAttr(object, name))
               : NULL;
}

PyObject *tp_py_loaded_module(PyObject *name)
{
    PyObject *module = name ? tp_py.PyDict_GetItem(tp_py.PyImport_GetModuleDict(), name) : NULL;
    return tp_py_is_instance(module, tp_py.PyModule_Type) ? module : NULL;
}

static int64_t checked_count(int64_t count)
{
    if (count < 0)
        tp_py_unless_failed(NULL);
    return count >= 0 && count <= UINT32_MAX ? count : -1;
}

int64_t tp_py_count(PyObject *object)
{
    bool is_integer =
        tp_py_is_instance(object, tp_py.PyLong_Type) || tp_starts_with(tp_py_type_name(object), "numpy.");
    return is_integer && !tp_py.PyErr_Occurred()
               ? checked_count(tp_py.PyLong_AsLongLongAndOverflow(object, &(int){0}))
               : -1;
}

int64_t tp_py_size(PyObject *object)
{
    return object && !tp_py.PyErr_Occurred() ? checked_count(tp_py.PyObject_Size(object)) : -1;
}

const char *tp_py_utf8(PyObject *object)
{
    if (!tp_py_is_instance(object, tp_py.PyUnicode_Type) || tp_py.PyErr_Occurred())
        return NULL;
    const char *text = tp_py.PyUnicode_AsUTF8AndSize(object, NULL);
    if (!text)
        tp_py_unless_failed(NULL);
    return text;
}

PyObject *const *tp_py_list_items(const PyObject *object, size_t *count)
{
    bool is_list = tp_py_is_instance(object, tp_py.PyList_Type);
    *count = is_list ? tp_py_length(object) : 0;
    return is_list ? tp_py_pointer_at(object, LIST_ITEMS) : NULL;
}
