// Reads the program's objects, with the GIL. Each function takes NULL for an object, and answers that nothing
// is known. The program's own errors are cleared; an interrupt or an exit stays set, and is for the caller to
// pass on.
#pragma once

#include "agent/context/python/api.h"

static inline void tp_py_release(PyObject **object)
{
    tp_py.Py_DecRef(*object);
}

// For a local that holds a new reference.
#define TP_PY_OWNED __attribute__((cleanup(tp_py_release)))

// A literal as a str, which is made once.
#define TP_PY_NAME(literal)                                                                                  \
    ({                                                                                                       \
        static PyObject *interned;                                                                           \
        interned ? interned : (interned = tp_py_unless_failed(tp_py.PyUnicode_InternFromString(literal)));   \
    })

#define TP_PY_FIELD(object, literal) tp_py_attribute(object, TP_PY_NAME(literal))

static inline bool tp_py_is_instance(const PyObject *object, const PyObject *type)
{
    return object && (tp_py_type(object) == type || tp_py.PyType_IsSubtype(tp_py_type(object), type));
}

// Returns the result of a call into Python. If it is NULL, clears the error as above.
PyObject *tp_py_unless_failed(PyObject *result);
// These two only read memory, so they need no GIL for an object that the thread's own frames keep alive.
const char *tp_py_type_name(const PyObject *object);
bool tp_py_has_class_named(const PyObject *object, const char *name);
// A new reference.
PyObject *tp_py_attribute(PyObject *object, PyObject *name);
// A borrowed one, if the module is in sys.modules.
PyObject *tp_py_loaded_module(PyObject *name);

// These two return -1 if the value is not known, or beyond 32 bits.
// Of Python's or NumPy's integer. Not of a tensor, which would wait for the GPU.
int64_t tp_py_count(PyObject *object);
int64_t tp_py_size(PyObject *object);

// The UTF-8 of a str, which lives as long as that does.
const char *tp_py_utf8(PyObject *object);
// The items of a list, until Python code next runs.
PyObject *const *tp_py_list_items(const PyObject *object, size_t *count);
