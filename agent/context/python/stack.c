#include "agent/context/python/stack.h"

#include "agent/context/python/cells.h"
#include "agent/context/python/main_thread.h"
#include "agent/context/python/threads.h"
#include "agent/core/channel/queue.h"
#include "agent/core/identity.h"
#include "agent/core/inductor.h"
#include "agent/core/log.h"
#include "proto/hash.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    METH_NOARGS = 4,
    CELL_CONTENT = 16,
};

static _Atomic enum {
    UNAVAILABLE,
    // Nothing has been read through the layout yet.
    UNCHECKED,
    READABLE,
    // The interpreter is about to free the frames of all threads but the one that is exiting.
    EXITING,
} access_state;
static _Atomic(const char *) exiting_state;
// Set before access_state.
static void (*on_new_stack)(void);

// Whether the thread is between tp_python_frames_begin and tp_python_frames_end.
TP_THREAD_PART(is_reading, atomic_bool, NULL)

static const tp_py_frame *skip_entry_frames(const tp_py_frame *frame)
{
    while (frame && tp_py_is_entry_frame(frame))
        frame = tp_py_pointer_at(frame, tp_py.layout.frame_previous);
    return frame;
}

const tp_py_frame *tp_python_caller(const tp_py_frame *frame)
{
    return skip_entry_frames(tp_py_pointer_at(frame, tp_py.layout.frame_previous));
}

static const tp_py_frame *innermost_frame(const char *state)
{
    return skip_entry_frames(tp_py_innermost_frame(state));
}

static bool has_started(const tp_py_frame *frame)
{
    return tp_py_instruction_offset(frame) >= tp_py_first_visible_offset(tp_py_frame_code(frame)) ||
           tp_py_is_generator_frame(frame);
}

static struct tp_py_text code_text(const PyObject *code, size_t field)
{
    return tp_py_text_of(tp_py_pointer_at(code, field));
}

__attribute__((noinline)) static uint64_t hash_code_content(const PyObject *code)
{
    struct tp_py_text file = code_text(code, tp_py.layout.code_file);
    struct tp_py_text name = code_text(code, tp_py.layout.code_name);
    const PyObject *lines = tp_py_pointer_at(code, tp_py.layout.code_line_table);
    uint64_t hash = tp_mix(XXH3_64bits(file.data, file.length * file.width),
                           XXH3_64bits(name.data, name.length * name.width));
    hash = tp_mix(hash, XXH3_64bits((const char *)lines + TP_PY_BYTES_DATA, tp_py_length(lines)));
    return tp_mix(hash, tp_py_u32_at(code, tp_py.layout.code_first_line));
}

uint64_t tp_python_code_identity(const tp_py_frame *frame)
{
    const PyObject *code = tp_py_frame_code(frame);
    uint32_t version = tp_py.layout.code_version ? tp_py_u32_at(code, tp_py.layout.code_version) : 0;
    return version ? tp_mix((uintptr_t)code, version) : hash_code_content(code);
}

const PyObject *tp_python_local(const tp_py_frame *frame, size_t index)
{
    return tp_py_untagged(tp_py_pointer_at(frame, tp_py.layout.frame_locals + index * sizeof(void *)));
}

const PyObject *tp_python_variable(const tp_py_frame *frame, size_t index)
{
    const PyObject *value = tp_python_local(frame, index);
    return value && tp_py_type(value) == tp_py.PyCell_Type ? tp_py_pointer_at(value, CELL_CONTENT) : value;
}

const PyObject *tp_python_first_argument(const tp_py_frame *frame)
{
    bool has_one = tp_py_u32_at(tp_py_frame_code(frame), tp_py.layout.code_argument_count);
    return has_one ? tp_python_variable(frame, 0) : NULL;
}

static bool code_text_ends_with(const PyObject *code, size_t field, const char *suffix)
{
    struct tp_bytes text = {0};
    tp_py_append_utf8(&text, code_text(code, field));
    bool matches = !text.failed && tp_ends_with((const char *)text.data, suffix);
    tp_bytes_free(&text);
    return matches;
}

bool tp_python_frame_is(const tp_py_frame *frame, const char *function, const char *file_suffix)
{
    const PyObject *code = tp_py_frame_code(frame);
    struct tp_py_text name = code_text(code, tp_py.layout.code_name);
    return name.ascii && name.length == strlen(function) && memcmp(name.data, function, name.length) == 0 &&
           code_text_ends_with(code, tp_py.layout.code_file, file_suffix);
}

bool tp_python_frame_is_under(const tp_py_frame *frame, const char *path_part)
{
    struct tp_py_text file = code_text(tp_py_frame_code(frame), tp_py.layout.code_file);
    return file.width == 1 && memmem(file.data, file.length, path_part, strlen(path_part));
}

bool tp_python_frame_is_relay(const tp_py_frame *frame)
{
    const PyObject *lines = tp_py_pointer_at(tp_py_frame_code(frame), tp_py.layout.code_line_table);
    return tp_py_lines_are_a_relays((const uint8_t *)lines + TP_PY_BYTES_DATA, tp_py_length(lines));
}

bool tp_python_any_frame(const tp_py_frame *frame, bool (*test)(const char *function, const char *file))
{
    struct tp_bytes texts = {0};
    bool holds = false;
    for (; frame && !holds; frame = tp_python_caller(frame)) {
        tp_bytes_clear(&texts);
        tp_py_append_utf8(&texts, code_text(tp_py_frame_code(frame), tp_py.layout.code_name));
        size_t file = texts.size;
        tp_py_append_utf8(&texts, code_text(tp_py_frame_code(frame), tp_py.layout.code_file));
        holds = !texts.failed && test((const char *)texts.data, (const char *)texts.data + file);
    }
    tp_bytes_free(&texts);
    return holds;
}

__attribute__((noinline)) static uint64_t define_stack(const tp_py_frame *innermost, uint64_t key,
                                                       const struct tp_origin_finder *origins)
{
    // A stack that lacks its origins for now gets a key that lasts only until more of them are known.
    uint64_t provisional_key = origins ? tp_mix(key, origins->version()) : key;
    if (tp_is_defined(provisional_key))
        return provisional_key;
    on_new_stack();
    const tp_py_frame *frame = innermost;
    struct tp_bytes message = {0};
    struct tp_stack_message header = {0};
    tp_bytes_append(&message, &header, sizeof header);
    for (unsigned walked = 0; frame && tp_max(walked, header.depth) < TP_PY_MAX_DEPTH;
         walked++, frame = tp_python_caller(frame)) {
        if (!has_started(frame) || tp_python_frame_is_relay(frame))
            continue;
        int line = tp_py.PyCode_Addr2Line(tp_py_frame_code(frame), tp_py_instruction_offset(frame));
        struct tp_frame_message position = {.position = line > 0 ? (uint64_t)line : 0};
        size_t start = message.size;
        tp_bytes_append(&message, &position, sizeof position);
        tp_py_append_utf8(&message, code_text(tp_py_frame_code(frame), tp_py.layout.code_name));
        size_t file = message.size;
        tp_py_append_utf8(&message, code_text(tp_py_frame_code(frame), tp_py.layout.code_file));
        if (!message.failed) {
            position.file_hash = tp_python_cell_line((const char *)message.data + file, position.position,
                                                     tp_python_code_identity(frame));
            memcpy(message.data + start, &position, sizeof position);
        }
        header.depth++;
        if (origins && !message.failed && header.depth < TP_PY_MAX_DEPTH &&
            tp_is_generated_by_inductor((const char *)message.data + file) &&
            !origins->append(innermost, frame, &message, &header.depth))
            key = provisional_key;
    }
    header.truncated = frame != NULL;
    if (!message.failed)
        memcpy(message.data, &header, sizeof header);
    key = tp_define_once(TP_MESSAGE_PYTHON_STACK, key, &message);
    tp_bytes_free(&message);
    return key;
}

uint64_t tp_python_stack(const tp_py_frame *innermost, const struct tp_origin_finder *origins)
{
    if (!innermost)
        return 0;
    uint64_t key = origins != NULL;
    const tp_py_frame *frame = innermost;
    const PyObject *task = NULL;
    for (unsigned walked = 0; frame && walked < TP_PY_MAX_DEPTH; walked++, frame = tp_python_caller(frame)) {
        key = tp_mix(key, tp_python_code_identity(frame) + (uint64_t)tp_py_instruction_offset(frame));
        const PyObject *generator = tp_py_generator_of(frame);
        task = generator && tp_py_type(generator) == tp_py.PyCoro_Type ? generator : task;
    }
    tp_main_thread_note_task(frame ? NULL : task);
    key = tp_mix(key, frame != NULL);
    return tp_is_defined(key) ? key : define_stack(innermost, key, origins);
}

static void give_up(void)
{
    atomic_store(&access_state, UNAVAILABLE);
    tp_warn_once(
        "the frames of Python %s are not laid out as expected: no Python stacks or Triton facts are recorded",
        tp_identity.python_version);
}

// Reads through the kernel, so that a wrong layout gives NULL where a plain read would crash.
static const void *cautious_pointer_at(const void *base, size_t offset)
{
    const void *value = NULL;
    struct iovec to = {(void *)&value, sizeof value};
    struct iovec from = {(char *)base + offset, sizeof value};
    if (base && process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 && errno != EFAULT)
        return tp_py_pointer_at(base, offset);
    return value;
}

// Returns whether the frames may be read now. A thread without frames proves nothing either way.
__attribute__((noinline)) static bool check_first_frame(const char *state)
{
    const void *frame = tp_py_pointer_at(state, tp_py.layout.state_frame);
    if (tp_py.layout.has_cframe)
        frame = cautious_pointer_at(frame, tp_py.layout.cframe_frame);
    uint8_t owner = tp_py.layout.frame_owner
                        ? (uint8_t)(uintptr_t)cautious_pointer_at(frame, tp_py.layout.frame_owner)
                        : 0;
    if (!frame || owner >= TP_PY_FIRST_ENTRY_OWNER)
        return false;
    const void *code = tp_py_untagged(cautious_pointer_at(frame, tp_py.layout.frame_code));
    if (cautious_pointer_at(code, 8) != tp_py.PyCode_Type ||
        cautious_pointer_at(cautious_pointer_at(code, tp_py.layout.code_name), 8) != tp_py.PyUnicode_Type) {
        give_up();
        return false;
    }
    __typeof__(tp_load_relaxed(&access_state)) unchecked = UNCHECKED;
    atomic_compare_exchange_strong(&access_state, &unchecked, READABLE);
    return true;
}

bool tp_python_frames_are_readable(void)
{
    return tp_load_relaxed(&access_state) == READABLE && !tp_py.is_finalizing();
}

const tp_py_frame *tp_python_frames_begin(struct tp_thread *thread)
{
    if (tp_load_relaxed(&access_state) == UNAVAILABLE)
        return NULL;
    // stop_other_readers() sleeps between its store and its loads, in place of a fence on every launch.
    tp_store_relaxed(is_reading(thread), true);
    atomic_signal_fence(memory_order_seq_cst);
    unsigned access = tp_load_relaxed(&access_state);
    const char *state = tp_py.Py_IsInitialized() ? tp_py.PyGILState_GetThisThreadState() : NULL;
    tp_python_thread_note(thread, state, true);
    if (!state || access == UNAVAILABLE || tp_py.is_finalizing() ||
        (access == EXITING && state != tp_load_relaxed(&exiting_state)) ||
        (access == UNCHECKED && !check_first_frame(state)))
        return NULL;
    return innermost_frame(state);
}

void tp_python_frames_end(struct tp_thread *thread)
{
    // Pairs with stop_other_readers, after which the frames may be freed.
    tp_store_release(is_reading(thread), false);
}

// An atexit function of Python's. Finalisation frees the frames of daemon threads, even of one that is
// launching.
static PyObject *stop_other_readers(PyObject *self, PyObject *arguments)
{
    (void)self;
    (void)arguments;
    tp_store_relaxed(&exiting_state, tp_py.PyGILState_GetThisThreadState());
    if (tp_load_relaxed(&access_state) != UNAVAILABLE)
        atomic_store(&access_state, EXITING);
    uint64_t deadline = tp_now() + 100 * TP_MILLISECOND;
    tp_sleep(TP_MILLISECOND);
    for (struct tp_thread *thread = tp_threads(); thread; thread = thread->next)
        while (tp_load_acquire(is_reading(thread)) && tp_now() < deadline)
            tp_sleep(TP_MILLISECOND);
    return tp_py.Py_BuildValue("");
}

static void compare_with_public_api(void)
{
    const char *state = tp_py.PyGILState_GetThisThreadState();
    PyObject *public_frame = tp_py.PyEval_GetFrame();
    if (!public_frame || !state || !check_first_frame(state) || !has_started(innermost_frame(state)))
        return;
    const tp_py_frame *frame = innermost_frame(state);
    PyObject *code = tp_py.PyFrame_GetCode(public_frame);
    if (code != tp_py_frame_code(frame) || tp_py.PyFrame_GetLineNumber(public_frame) !=
                                               tp_py.PyCode_Addr2Line(code, tp_py_instruction_offset(frame)))
        give_up();
    tp_py.Py_DecRef(code);
}

// Python's main thread runs this with the GIL, between two instructions of the program.
static int set_up_with_gil(void *unused)
{
    (void)unused;
    compare_with_public_api();
    tp_main_thread_start();
    // The main thread feeds the GPU even where a library's own threads do the launching.
    struct tp_thread *thread = tp_thread();
    if (thread)
        tp_python_thread_note(thread, tp_py.PyGILState_GetThisThreadState(), false);
    static struct {
        const char *name;
        PyObject *(*function)(PyObject *, PyObject *);
        int flags;
        const char *doc;
    } method = {"tpagent_stop_reading_frames", stop_other_readers, METH_NOARGS, NULL};
    PyObject *atexit = tp_py.PyImport_ImportModule("atexit");
    PyObject *function = atexit ? tp_py.PyCFunction_NewEx(&method, NULL, NULL) : NULL;
    tp_py.Py_DecRef(function ? tp_py.PyObject_CallMethod(atexit, "register", "O", function) : NULL);
    tp_py.Py_DecRef(function);
    tp_py.Py_DecRef(atexit);
    // What is left was raised by one of the program's signal handlers, and goes on to the program.
    return tp_python_clear_own_exception() ? -1 : 0;
}

void tp_python_stacks_start(void (*note_new_stack)(void))
{
    on_new_stack = note_new_stack;
    atomic_store(&access_state, UNCHECKED);
    if (tp_py.Py_IsInitialized() && !tp_py.is_finalizing())
        tp_py.Py_AddPendingCall(set_up_with_gil, NULL);
}
