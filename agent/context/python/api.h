// CPython, found with dlsym and never linked: the functions that the agent calls, and the objects that it
// reads without the GIL.
#pragma once

#include "agent/context/python/layout.h"
#include "agent/core/bytes.h"

#include <sys/types.h>

typedef struct tp_py_object PyObject;

// Each needs the GIL, but for those in the first group.
#define TP_PYTHON_FUNCTIONS(X)                                                                               \
    X(int, Py_IsInitialized, (void))                                                                         \
    X(const char *, Py_GetVersion, (void))                                                                   \
    X(int, Py_AddPendingCall, (int (*)(void *), void *))                                                     \
    X(const char *, PyGILState_GetThisThreadState, (void))                                                   \
    X(const char *, PyInterpreterState_Main, (void))                                                         \
    X(int, PyGILState_Ensure, (void))                                                                        \
    X(int, PyGILState_Check, (void))                                                                         \
    X(const char *, PyThreadState_New, (const char *))                                                       \
    X(void, PyEval_RestoreThread, (const char *))                                                            \
    X(int, PyCode_Addr2Line, (const PyObject *, int))                                                        \
    X(long long, PyLong_AsLongLongAndOverflow, (const PyObject *, int *))                                    \
    X(double, PyFloat_AsDouble, (const PyObject *))                                                          \
                                                                                                             \
    X(void, PyGILState_Release, (int))                                                                       \
    X(void, Py_IncRef, (PyObject *))                                                                         \
    X(void, Py_DecRef, (PyObject *))                                                                         \
    X(int, PyGC_Disable, (void))                                                                             \
    X(int, PyGC_Enable, (void))                                                                              \
    X(PyObject *, PyErr_Occurred, (void))                                                                    \
    X(int, PyErr_ExceptionMatches, (PyObject *))                                                             \
    X(void, PyErr_Clear, (void))                                                                             \
    X(void, PyErr_Fetch, (PyObject **, PyObject **, PyObject **))                                            \
    X(void, PyErr_Restore, (PyObject *, PyObject *, PyObject *))                                             \
    X(int, PyThreadState_SetAsyncExc, (unsigned long, PyObject *))                                           \
    X(PyObject *, Py_BuildValue, (const char *, ...))                                                        \
    X(PyObject *, Py_CompileString, (const char *, const char *, int))                                       \
    X(PyObject *, PyEval_EvalCode, (PyObject *, PyObject *, PyObject *))                                     \
    X(PyObject *, PyEval_GetBuiltins, (void))                                                                \
    X(PyObject *, PyEval_GetFrame, (void))                                                                   \
    X(PyObject *, PyFrame_GetCode, (PyObject *))                                                             \
    X(int, PyFrame_GetLineNumber, (PyObject *))                                                              \
    X(PyObject *, PyImport_ImportModule, (const char *))                                                     \
    X(PyObject *, PyCFunction_NewEx, (void *, PyObject *, PyObject *))                                       \
    X(PyObject *, PyObject_CallMethod, (PyObject *, const char *, const char *, ...))                        \
    X(PyObject *, PyObject_CallFunctionObjArgs, (PyObject *, ...))                                           \
    X(PyObject *, PyImport_GetModuleDict, (void))                                                            \
    X(PyObject *, PyModule_GetDict, (PyObject *))                                                            \
    X(PyObject *, PyList_GetItem, (PyObject *, ssize_t))                                                     \
    X(int, PyDict_Next, (PyObject *, ssize_t *, PyObject **, PyObject **))                                   \
    X(PyObject *, PyDict_GetItemString, (PyObject *, const char *))                                          \
    X(ssize_t, PyDict_Size, (PyObject *))                                                                    \
    X(PyObject *, PyObject_GetAttrString, (const PyObject *, const char *))                                  \
    X(PyObject *, PyObject_GenericGetDict, (const PyObject *, void *))                                       \
    X(PyObject *, PyObject_GetAttr, (PyObject *, PyObject *))                                                \
    X(int, PyObject_SetAttrString, (PyObject *, const char *, PyObject *))                                   \
    X(ssize_t, PyObject_Size, (PyObject *))                                                                  \
    X(PyObject *, PyDict_GetItem, (PyObject *, PyObject *))                                                  \
    X(PyObject *, PyLong_FromLong, (long))                                                                   \
    X(PyObject *, PyUnicode_InternFromString, (const char *))                                                \
    X(PyObject *, PyUnicode_FromStringAndSize, (const char *, ssize_t))                                      \
    X(const char *, PyUnicode_AsUTF8AndSize, (PyObject *, ssize_t *))                                        \
    X(int, PyUnicode_Compare, (PyObject *, PyObject *))                                                      \
    X(int, PyUnicode_CompareWithASCIIString, (const PyObject *, const char *))                               \
    X(PyObject *, PyType_FromSpec, (void *))                                                                 \
    X(PyObject *, PyType_GenericAlloc, (PyObject *, ssize_t))                                                \
    X(PyObject *, PyContextVar_New, (const char *, PyObject *))                                              \
    X(int, PyContextVar_Get, (PyObject *, PyObject *, PyObject **))                                          \
    X(PyObject *, PyContextVar_Set, (PyObject *, PyObject *))                                                \
    X(void, PyThreadState_Clear, (const char *))                                                             \
    X(void, PyThreadState_DeleteCurrent, (void))                                                             \
    X(int, PyType_IsSubtype, (const PyObject *, const PyObject *))                                           \
    X(PyObject *, PyWeakref_NewRef, (const PyObject *, PyObject *))                                          \
    X(PyObject *, PyBytes_FromStringAndSize, (const char *, ssize_t))                                        \
    X(int, PyBytes_AsStringAndSize, (PyObject *, char **, ssize_t *))

#define TP_PYTHON_OBJECTS(X)                                                                                 \
    X(_PyRuntime)                                                                                            \
    X(_Py_NoneStruct)                                                                                        \
    X(_Py_TrueStruct)                                                                                        \
    X(PyBaseObject_Type)                                                                                     \
    X(PyBool_Type)                                                                                           \
    X(PyCell_Type)                                                                                           \
    X(PyCode_Type)                                                                                           \
    X(PyDict_Type)                                                                                           \
    X(PyFloat_Type)                                                                                          \
    X(PyList_Type)                                                                                           \
    X(PyModule_Type)                                                                                         \
    X(PyLong_Type)                                                                                           \
    X(PyTuple_Type)                                                                                          \
    X(PyType_Type)                                                                                           \
    X(PyUnicode_Type)                                                                                        \
    X(PyFunction_Type)                                                                                       \
    X(PyCFunction_Type)                                                                                      \
    X(PyMethod_Type)                                                                                         \
    X(PyGen_Type)                                                                                            \
    X(PyCoro_Type)                                                                                           \
    X(PyAsyncGen_Type)                                                                                       \
    X(PyExc_Exception)                                                                                       \
    X(PyExc_ImportError)                                                                                     \
    X(PyExc_MemoryError)                                                                                     \
    X(PyExc_RecursionError)

enum {
    // Where a bytes object has its content.
    TP_PY_BYTES_DATA = 32,
    // Where a weak reference has its object, or None once that has gone.
    TP_PY_WEAK_REFERENCE_OBJECT = 16,
    // Where a class says at which offset its instances have their attributes. 0 there means that they have
    // none.
    TP_PY_TYPE_DICT_OFFSET = 288,
    // Longer names are cut.
    TP_PY_MAX_TEXT_CHARACTERS = 4096,
};

struct tp_python {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define X(result, name, parameters) result(*name) parameters;
    TP_PYTHON_FUNCTIONS(X)
#undef X
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define X(name) PyObject *name;
    TP_PYTHON_OBJECTS(X)
#undef X
    // NULL before 3.11.
    void (*PyThreadState_EnterTracing)(const char *);
    void (*PyThreadState_LeaveTracing)(const char *);
    // NULL before 3.12.
    void (*PyFunction_SetVectorcall)(PyObject *, void *);
    int (*PyDict_AddWatcher)(int (*)(int, PyObject *, PyObject *, PyObject *));
    int (*PyDict_Watch)(int, PyObject *);
    int (*is_finalizing)(void);
    // Of what `async for` awaits. It is private, so it may be NULL.
    const PyObject *async_generator_step_type;
    struct tp_python_layout layout;
};

// Filled by tp_python_find, and constant from then on.
extern struct tp_python tp_py;

// Called once, at the agent's start. False without a Python, or after a warning about one that is not known.
bool tp_python_find(void);

// With the GIL: clears an exception that the agent's own Python calls can cause. True if another one is still
// set.
bool tp_python_clear_own_exception(void);

// With the GIL: runs source of the agent's own, and returns its globals, or NULL with an exception set. It is
// no module in sys.modules, so the program cannot see it.
PyObject *tp_py_run_script(const char *source);

static inline void *tp_py_pointer_at(const void *base, size_t offset)
{
    return *(void *const *)((const char *)base + offset);
}

static inline uint32_t tp_py_u32_at(const void *base, size_t offset)
{
    return *(const uint32_t *)((const char *)base + offset);
}

static inline const PyObject *tp_py_type(const PyObject *object)
{
    return tp_py_pointer_at(object, 8);
}

// Of a tuple, bytes or str.
static inline size_t tp_py_length(const PyObject *object)
{
    return (size_t)tp_py_pointer_at(object, 16);
}

static inline const PyObject *tp_py_tuple_item(const PyObject *tuple, size_t index)
{
    return tp_py_pointer_at(tuple, tp_py.layout.tuple_items + index * sizeof(void *));
}

struct tp_py_text {
    const void *data;
    size_t length;
    // Bytes in a character.
    unsigned width;
    bool ascii;
};

// The characters of a str, in place. Empty for the rare strings that keep them elsewhere.
struct tp_py_text tp_py_text_of(const PyObject *string);
// Appends the terminating NUL too.
void tp_py_append_utf8(struct tp_bytes *message, struct tp_py_text text);
