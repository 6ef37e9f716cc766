#include "agent/context/python/api.h"

#include "agent/core/log.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

struct tp_python tp_py;

// From each version's internal headers, on 64-bit Linux with the GIL.
// clang-format off
static const struct tp_python_layout layouts[] = {
    {.minor = 10, .state_frame = 24, .ascii_data = 48, .unicode_data = 72, .tuple_items = 24,
     .frame_previous = 24, .frame_code = 32, .frame_instruction = 96, .frame_locals = 352,
     .code_file = 104, .code_name = 112, .code_first_line = 40, .code_line_table = 120},
    {.minor = 11, .state_frame = 56, .has_cframe = true, .cframe_frame = 8, .ascii_data = 48, .unicode_data = 72, .tuple_items = 24,
     .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_owner = 69, .frame_locals = 72,
     .code_file = 112, .code_name = 120, .code_first_line = 72, .code_line_table = 136,
     .code_first_traceable = 168, .code_instructions = 184},
    {.minor = 12, .state_frame = 56, .has_cframe = true, .ascii_data = 40, .unicode_data = 56, .tuple_items = 24,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70, .frame_locals = 72,
     .code_file = 112, .code_name = 120, .code_first_line = 68, .code_line_table = 136,
     .code_version = 92, .code_first_traceable = 176, .code_instructions = 192},
    {.minor = 13, .state_frame = 72, .ascii_data = 40, .unicode_data = 56, .tuple_items = 24,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70, .frame_locals = 72,
     .code_file = 112, .code_name = 120, .code_first_line = 68, .code_line_table = 136,
     .code_version = 92, .code_first_traceable = 184, .code_instructions = 200},
    {.minor = 14, .state_frame = 72, .ascii_data = 40, .unicode_data = 56, .tuple_items = 32,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 74, .frame_locals = 80,
     .code_file = 112, .code_name = 120, .code_first_line = 68, .code_line_table = 136,
     .code_version = 92, .code_first_traceable = 192, .code_instructions = 208},
};
// clang-format on

// Offsets in a type object and a str that all these versions share.
enum {
    TYPE_BASIC_SIZE = 32,
    TYPE_MEMBERS = 240,
    STRING_STATE = 32,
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
    tp_py.is_finalizing = dlsym(RTLD_DEFAULT, "Py_IsFinalizing");
    if (!tp_py.is_finalizing)
        tp_py.is_finalizing = dlsym(RTLD_DEFAULT, "_Py_IsFinalizing");
    // A miss must not show up in the program's next dlerror().
    dlerror();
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
    snprintf(tp_py.version, sizeof tp_py.version, "%.*s", (int)strcspn(version, " "), version);
    unsigned long minor = tp_starts_with(version, "3.") ? strtoul(version + 2, NULL, 10) : 0;
    for (size_t i = 0; complete && i < TP_COUNT(layouts); i++) {
        if (layouts[i].minor == minor && interpreter_agrees(&layouts[i])) {
            tp_py.layout = layouts[i];
            return true;
        }
    }
    tp_warn_once(
        "Python %s is not a CPython 3.10 to 3.14 with the GIL: no Python stacks or Triton facts are recorded",
        tp_py.version);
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
