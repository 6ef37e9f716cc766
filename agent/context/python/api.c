#include "agent/context/python/api.h"

#include "agent/core/identity.h"
#include "agent/core/libraries.h"
#include "agent/core/log.h"
#include "common/utf8.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

struct tp_python tp_py;

// Offsets in a type object and a str that all these versions share.
enum {
    TYPE_BASIC_SIZE = 32,
    TYPE_MEMBERS = 240,
    STRING_STATE = 32,
};

enum {
    PY_FILE_INPUT = 257,
};

struct member_definition {
    const char *name;
    int type;
    ssize_t offset;
    int flags;
    const char *doc;
};

static bool find_symbols(void)
{
    bool complete = true;
#define X(result, name, parameters) complete &= (tp_py.name = dlsym(RTLD_DEFAULT, #name)) != NULL;
    TP_PYTHON_FUNCTIONS(X)
#undef X
#define X(name) complete &= (tp_py.name = dlsym(RTLD_DEFAULT, #name)) != NULL;
    TP_PYTHON_OBJECTS(X)
#undef X
    tp_py.PyThreadState_EnterTracing = dlsym(RTLD_DEFAULT, "PyThreadState_EnterTracing");
    tp_py.PyThreadState_LeaveTracing = dlsym(RTLD_DEFAULT, "PyThreadState_LeaveTracing");
    tp_py.PyFunction_SetVectorcall = dlsym(RTLD_DEFAULT, "PyFunction_SetVectorcall");
    tp_py.PyDict_AddWatcher = dlsym(RTLD_DEFAULT, "PyDict_AddWatcher");
    tp_py.PyDict_Watch = dlsym(RTLD_DEFAULT, "PyDict_Watch");
    tp_py.async_generator_step_type = dlsym(RTLD_DEFAULT, "_PyAsyncGenASend_Type");
    tp_py.is_finalizing = dlsym(RTLD_DEFAULT, "Py_IsFinalizing");
    if (!tp_py.is_finalizing)
        tp_py.is_finalizing = dlsym(RTLD_DEFAULT, "_Py_IsFinalizing");
    tp_clear_loader_error();
    return complete && tp_py.is_finalizing;
}

static ssize_t code_member_offset(const char *name)
{
    const struct member_definition *member = tp_py_pointer_at(tp_py.PyCode_Type, TYPE_MEMBERS);
    while (member && member->name && strcmp(member->name, name) != 0)
        member++;
    return member && member->name ? member->offset : -1;
}

// The interpreter describes its own code objects, which needs no GIL to read.
static bool interpreter_agrees(const struct tp_python_layout *layout)
{
    // A free-threaded build has a longer object header, and fails the first test before anything is followed.
    return tp_py_u32_at(tp_py.PyBaseObject_Type, TYPE_BASIC_SIZE) == 16 &&
           tp_py_u32_at(tp_py.PyTuple_Type, TYPE_BASIC_SIZE) == layout->tuple_items &&
           (!layout->code_instructions ||
            tp_py_u32_at(tp_py.PyCode_Type, TYPE_BASIC_SIZE) == layout->code_instructions) &&
           code_member_offset("co_filename") == layout->code_file &&
           code_member_offset("co_argcount") == layout->code_argument_count &&
           code_member_offset("co_name") == layout->code_name &&
           code_member_offset("co_firstlineno") == layout->code_first_line &&
           code_member_offset("co_linetable") == layout->code_line_table;
}

bool tp_python_find(void)
{
    bool complete = find_symbols();
    if (!tp_py.Py_GetVersion)
        return false;
    const char *version = tp_py.Py_GetVersion();
    snprintf(tp_identity.python_version, sizeof tp_identity.python_version, "%.*s",
             (int)strcspn(version, " "), version);
    unsigned long minor = tp_starts_with(version, "3.") ? strtoul(version + 2, NULL, 10) : 0;
    const struct tp_python_layout *layout = tp_python_layout_of(minor);
    if (complete && layout && interpreter_agrees(layout)) {
        tp_py.layout = *layout;
        return true;
    }
    tp_warn_once(
        "Python %s is not a CPython 3.10 to 3.15 with the GIL: no Python stacks or Triton facts are recorded",
        tp_identity.python_version);
    return false;
}

struct tp_py_text tp_py_text_of(const PyObject *string)
{
    uint32_t state = tp_py_u32_at(string, STRING_STATE);
    bool compact = state >> 5 & 1;
    bool ascii = state >> 6 & 1;
    if (!compact)
        return (struct tp_py_text){"", 0, 1, false};
    const char *data = (const char *)string + (ascii ? tp_py.layout.ascii_data : tp_py.layout.unicode_data);
    return (struct tp_py_text){data, tp_py_length(string), state >> 2 & 7, ascii};
}

static void append_character(struct tp_bytes *text, uint32_t character)
{
    // Python keeps the bytes of an undecodable file name in this range.
    if (character >= 0xdc80 && character <= 0xdcff) {
        tp_bytes_append(text, &(uint8_t){(uint8_t)character}, 1);
        return;
    }
    char bytes[TP_MAX_UTF8_BYTES];
    tp_bytes_append(text, bytes, tp_utf8_encode(character, bytes));
}

void tp_py_append_utf8(struct tp_bytes *message, struct tp_py_text text)
{
    for (size_t i = 0; i < tp_min(text.length, TP_PY_MAX_TEXT_CHARACTERS); i++)
        append_character(message, text.width == 1   ? ((const uint8_t *)text.data)[i]
                                  : text.width == 2 ? ((const uint16_t *)text.data)[i]
                                                    : ((const uint32_t *)text.data)[i]);
    tp_bytes_append_text(message, "");
}

bool tp_python_clear_own_exception(void)
{
    // These symbols are variables that hold the classes.
    const PyObject *const own[] = {tp_py.PyExc_ImportError, tp_py.PyExc_MemoryError,
                                   tp_py.PyExc_RecursionError};
    for (size_t i = 0; i < TP_COUNT(own); i++)
        if (tp_py.PyErr_Occurred() && tp_py.PyErr_ExceptionMatches(tp_py_pointer_at(own[i], 0)))
            tp_py.PyErr_Clear();
    return tp_py.PyErr_Occurred() != NULL;
}

PyObject *tp_py_run_script(const char *source)
{
    PyObject *code = tp_py.Py_CompileString(source, "<tpagent>", PY_FILE_INPUT);
    PyObject *globals = code ? tp_py.Py_BuildValue("{sOss}", "__builtins__", tp_py.PyEval_GetBuiltins(),
                                                   "__name__", "builtins")
                             : NULL;
    PyObject *result = globals ? tp_py.PyEval_EvalCode(code, globals, globals) : NULL;
    if (!result)
        tp_py.Py_DecRef(globals);
    tp_py.Py_DecRef(result);
    tp_py.Py_DecRef(code);
    return result ? globals : NULL;
}
