// Runs C code around the calls of one of the program's callables. Everything here needs the GIL.
//
// A hook replaces the pointer through which the interpreter calls the object (its vectorcall). So the object
// stays the same under all its names, no frame is added, and torch.compile, which reads only its code, sees
// no change. Where that is not enough, relay.py gives a function code that calls a hooked copy.
#pragma once

#include "agent/context/python/api.h"

typedef PyObject *tp_py_vectorcall(PyObject *callable, PyObject *const *arguments, size_t count_and_flag,
                                   PyObject *keywords);

struct tp_py_call {
    PyObject *callable;
    PyObject *const *arguments;
    size_t count_and_flag;
    PyObject *keywords;
    tp_py_vectorcall *original;
};

// Returns the call's result, or NULL with an exception set.
typedef PyObject *tp_py_handler(const struct tp_py_call *call, const void *context);

PyObject *tp_py_proceed(const struct tp_py_call *call);
// A borrowed reference, or NULL. The position counts self.
PyObject *tp_py_argument(const struct tp_py_call *call, size_t position, const char *name);

// Each returns whether the callable now has a hook. It keeps its first.
// On 3.11, this one sees only the calls from C and those with *arguments: the interpreter inlines the rest.
bool tp_py_hook_indirect_calls(PyObject *callable, tp_py_handler *handler, const void *context);
// Not for a generator or coroutine function, whose call returns before its work.
bool tp_py_hook(PyObject *callable, tp_py_handler *handler, const void *context);
// For an `async def`. The handler returns a context manager, in which the coroutine then runs.
bool tp_py_hook_coroutine(PyObject *function, tp_py_handler *handler, const void *context);
bool tp_py_is_coroutine_function(PyObject *callable);

// torch.compile must not compile a relay together with its copy, whose hook would then never run. Call this
// after imports.
void tp_py_hide_relays_from_dynamo(void);
