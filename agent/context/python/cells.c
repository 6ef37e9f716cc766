#include "agent/context/python/cells.h"

#include "agent/context/python/api.h"
#include "agent/core/channel/cell_lines.h"
#include "agent/core/mode.h"
#include "proto/hash.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    REMEMBERED_FILES = 1024,
    MAX_LINE_CHARACTERS = 2048,
    // An entry of linecache is (size, time of change, lines, name).
    ENTRY_TIME = 1,
    ENTRY_LINES = 2,
    ENTRY_LENGTH = 4,
};

static struct {
    // Hashes of paths.
    _Atomic uint64_t on_disk[REMEMBERED_FILES];
    atomic_bool answer_is_due;
} cells;

static bool may_be_cell(const char *file)
{
    // Unrelated pieces of code share the first two names.
    if (file[0] != '/')
        return strcmp(file, "<string>") != 0 && strcmp(file, "<stdin>") != 0 &&
               !tp_starts_with(file, "<frozen ");
    uint64_t hash = XXH3_64bits(file, strlen(file));
    _Atomic uint64_t *remembered = &cells.on_disk[hash % REMEMBERED_FILES];
    if (tp_load_relaxed(remembered) == hash)
        return false;
    int saved_errno = errno;
    bool exists = access(file, F_OK) == 0;
    errno = saved_errno;
    if (exists)
        tp_store_relaxed(remembered, hash);
    return !exists;
}

static bool is_a(const PyObject *object, const PyObject *type)
{
    return object && tp_py_type(object) == type;
}

// From malloc, or NULL.
static char *text_of(const PyObject *string)
{
    if (!is_a(string, tp_py.PyUnicode_Type) || tp_py_length(string) > MAX_LINE_CHARACTERS)
        return NULL;
    struct tp_bytes text = {0};
    tp_py_append_utf8(&text, tp_py_text_of(string));
    if (text.failed)
        tp_bytes_free(&text);
    return (char *)text.data;
}

// The list of a file's lines, in a dict whose keys are file names or tuples that start with one.
static PyObject *find_lines(PyObject *cache, const char *file)
{
    PyObject *key;
    PyObject *entry;
    for (ssize_t at = 0; is_a(cache, tp_py.PyDict_Type) && tp_py.PyDict_Next(cache, &at, &key, &entry);) {
        // An entry with a time came from a file, perhaps long after the import.
        if (!is_a(entry, tp_py.PyTuple_Type) || tp_py_length(entry) != ENTRY_LENGTH ||
            tp_py_tuple_item(entry, ENTRY_TIME) != tp_py._Py_NoneStruct)
            continue;
        char *name =
            text_of(is_a(key, tp_py.PyTuple_Type) && tp_py_length(key) ? tp_py_tuple_item(key, 0) : key);
        bool matches = name && strcmp(name, file) == 0;
        free(name);
        if (matches)
            return (PyObject *)tp_py_tuple_item(entry, ENTRY_LINES);
    }
    return NULL;
}

// Not linecache.getline, which may run a loader of the program's.
static char *read_line(const char *file, uint64_t line)
{
    PyObject *module = tp_py.PyDict_GetItemString(tp_py.PyImport_GetModuleDict(), "linecache");
    if (!is_a(module, tp_py.PyModule_Type))
        return NULL;
    PyObject *names = tp_py.PyModule_GetDict(module);
    PyObject *lines = find_lines(tp_py.PyDict_GetItemString(names, "cache"), file);
    // From 3.13, the prompt's input is kept apart.
    lines = lines ? lines : find_lines(tp_py.PyDict_GetItemString(names, "_interactive_cache"), file);
    return is_a(lines, tp_py.PyList_Type) && line <= tp_py_length(lines)
               ? text_of(tp_py.PyList_GetItem(lines, (ssize_t)line - 1))
               : NULL;
}

// Python's main thread runs this with the GIL, between two instructions of the program.
static int answer(void *unused)
{
    (void)unused;
    atomic_store(&cells.answer_is_due, false);
    // A forked child may have inherited the questions' lock.
    if (tp_mode_of(tp_mode_word()) != TP_MODE_OFF && !tp_py.is_finalizing())
        tp_cell_lines_answer(read_line);
    return 0;
}

uint64_t tp_python_cell_line(const char *file, uint64_t line, uint64_t code_identity)
{
    if (!line || !may_be_cell(file))
        return 0;
    uint64_t key = tp_mix(code_identity, line);
    if (tp_cell_line_ask(key, file, line) && !atomic_exchange(&cells.answer_is_due, true) &&
        tp_py.Py_AddPendingCall(answer, NULL) != 0)
        atomic_store(&cells.answer_is_due, false);
    return key;
}
