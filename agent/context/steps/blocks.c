#include "agent/context/steps/blocks.h"

#include "agent/context/python/objects.h"
#include "agent/context/steps/marks.h"
#include "agent/core/log.h"
#include "common/utf8.h"

enum {
    MAX_KIND_BYTES = 128,
    METH_FASTCALL = 0x80,
    SLOT_METHODS = 64,
    DISALLOW_INSTANTIATION = 1 << 7,
};

struct block {
    uintptr_t python_header[2];
    // start_ns is 0 unless it is open, and the outermost.
    struct tp_step_record mark;
    // It may be entered again while it is open.
    unsigned depth;
    char kind[MAX_KIND_BYTES];
};

// Under the GIL.
static struct {
    PyObject *type;
    // For each marker, a ContextVar with the latest outermost block.
    PyObject *outermost[TP_MARKER(BLOCK) + 1];
} blocks;

static PyObject *none(void)
{
    tp_py.Py_IncRef(tp_py._Py_NoneStruct);
    return tp_py._Py_NoneStruct;
}

static PyObject *enter(PyObject *self, PyObject *const *arguments, ssize_t count)
{
    (void)arguments;
    (void)count;
    struct block *block = (struct block *)self;
    PyObject *variable = blocks.outermost[block->mark.key];
    TP_PY_OWNED PyObject *outer = NULL;
    tp_py.PyContextVar_Get(variable, NULL, &outer);
    if (!block->depth++ &&
        !(tp_py_is_instance(outer, blocks.type) && ((struct block *)outer)->mark.start_ns)) {
        tp_py.Py_DecRef(tp_py_unless_failed(tp_py.PyContextVar_Set(variable, self)));
        block->mark.start_ns = tp_now();
    }
    return none();
}

static PyObject *leave(PyObject *self, PyObject *const *arguments, ssize_t count)
{
    (void)arguments;
    (void)count;
    struct block *block = (struct block *)self;
    if (!block->depth || --block->depth)
        return none();
    struct tp_thread *thread = block->mark.start_ns ? tp_marking_thread() : NULL;
    if (thread) {
        block->mark.end_ns = tp_now();
        tp_record_step(thread, block->mark, block->kind);
        tp_pass_step(&block->mark);
    }
    block->mark.start_ns = 0;
    return none();
}

static bool make_type(void)
{
    static struct {
        const char *name;
        PyObject *(*function)(PyObject *, PyObject *const *, ssize_t);
        int flags;
        const char *doc;
    } methods[] = {{"__enter__", enter, METH_FASTCALL, NULL}, {"__exit__", leave, METH_FASTCALL, NULL}, {0}};
    static struct type_slot {
        int number;
        void *value;
    } slots[] = {{SLOT_METHODS, methods}, {0}};
    static struct {
        const char *name;
        int size, item_size;
        unsigned flags;
        struct type_slot *slots;
    } specification = {"tpagent.step", sizeof(struct block), 0, DISALLOW_INSTANTIATION, slots};
    for (size_t i = 0; i < TP_COUNT(blocks.outermost); i++)
        if (!(blocks.outermost[i] = tp_py_unless_failed(tp_py.PyContextVar_New("tpagent.step", NULL))))
            return false;
    blocks.type = tp_py_unless_failed(tp_py.PyType_FromSpec(&specification));
    return blocks.type;
}

// NULL for one that was left out.
static PyObject *given(const struct tp_py_call *call, size_t position)
{
    PyObject *argument = tp_py_argument(call, position, "");
    return argument == tp_py._Py_NoneStruct ? NULL : argument;
}

static uint32_t read_size(PyObject *size, const char *name)
{
    int64_t count = tp_py_count(size);
    if (size && count < 0)
        tp_warn_once(
            "tpagent.step() ignores its %s, which must be an int from 0 to 4294967295. A tensor is not "
            "read, as that would wait for the GPU",
            name);
    return count > 0 ? (uint32_t)count : 0;
}

static void read_kind(PyObject *kind, struct block *block)
{
    const char *text = tp_py_utf8(kind);
    if (kind && !text)
        tp_warn_once("tpagent.step() ignores its kind, which must be a str");
    if (!text)
        return;
    size_t length = strnlen(text, MAX_KIND_BYTES - 1);
    memcpy(block->kind, text, length);
    if (text[length])
        tp_utf8_repair(block->kind);
}

PyObject *tp_make_step_block(const struct tp_py_call *call, const void *marker)
{
    PyObject *made =
        blocks.type || make_type() ? tp_py_unless_failed(tp_py.PyType_GenericAlloc(blocks.type, 0)) : NULL;
    if (!made)
        return tp_py_proceed(call);
    struct block *block = (struct block *)made;
    read_kind(given(call, 0), block);
    block->mark = (struct tp_step_record){.kind = TP_MARK_KIND(CALL),
                                          .key = (uintptr_t)marker,
                                          .samples = read_size(given(call, 1), "samples"),
                                          .tokens = read_size(given(call, 2), "tokens")};
    return made;
}
