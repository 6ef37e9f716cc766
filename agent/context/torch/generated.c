#include "agent/context/torch/generated.h"

#include "agent/context/triton/bridge.h"
#include "agent/core/hash_table.h"
#include "agent/core/inductor.h"
#include "agent/core/log.h"

#include <pthread.h>
#include <stdlib.h>

// How the names of the functions begin that vLLM generates for what lies between compiled pieces.
#define UNCOMPILED_PIECE "__vllm_inlined_submods__"

enum {
    MAX_BYTES = 8 << 20,
    MAX_ENTRIES = 1 << 17,
    // As in script/pieces.py. vLLM has 11 frames between a piece and its call site.
    MAX_CALL_SITE_DEPTH = 24,
};

// As origins.py packs it: the statements in the order of their lines, then their parts.
struct function {
    uint32_t count;
    struct tp_generated_statement statements[];
};

static const struct function nothing_known;

static struct {
    pthread_mutex_t lock;
    // Functions by their code, and statements by code and instruction. Finding an instruction's line takes
    // microseconds in functions as long as these.
    struct tp_hash_table table;
    size_t bytes;
    _Atomic uint32_t function_count;
} generated = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const void *look_up(uint64_t key)
{
    pthread_mutex_lock(&generated.lock);
    const void *value = tp_hash_table_get(&generated.table, key);
    pthread_mutex_unlock(&generated.lock);
    return value;
}

// False if the key has a value already, or there is no room.
static bool keep(uint64_t key, const void *value, size_t bytes)
{
    pthread_mutex_lock(&generated.lock);
    bool is_kept = generated.bytes + bytes <= MAX_BYTES && !tp_hash_table_get(&generated.table, key) &&
                   generated.table.count < MAX_ENTRIES &&
                   tp_hash_table_put(&generated.table, key, (void *)value);
    generated.bytes += is_kept ? bytes : 0;
    pthread_mutex_unlock(&generated.lock);
    return is_kept;
}

static struct tp_py_text code_text(const tp_py_frame *frame, size_t field)
{
    return tp_py_text_of(tp_py_pointer_at(tp_py_frame_code(frame), field));
}

static bool starts_with(struct tp_py_text text, const char *start)
{
    return text.ascii && text.length >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

// Two graphs can compile to one file, each loaded by itself, so the code's address counts too. So does its
// call site in code without a file: equal layers that share a piece are each called from a line of their own.
static uint64_t function_key(const tp_py_frame *frame)
{
    uint64_t key = tp_mix((uintptr_t)tp_py_frame_code(frame), tp_python_code_identity(frame));
    for (unsigned walked = 0; walked < MAX_CALL_SITE_DEPTH && (frame = tp_python_caller(frame)); walked++)
        if (starts_with(code_text(frame, tp_py.layout.code_file), "<"))
            key = tp_mix(key, (uintptr_t)tp_py_frame_code(frame) + (uint64_t)tp_py_instruction_offset(frame));
    return key;
}

bool tp_is_generated_frame(const tp_py_frame *frame)
{
    if (starts_with(code_text(frame, tp_py.layout.code_name), UNCOMPILED_PIECE))
        return true;
    struct tp_py_text file = code_text(frame, tp_py.layout.code_file);
    char name[TP_GENERATED_NAME_LENGTH + 2] = "";
    if (file.length < sizeof name - 1)
        return false;
    // All supported processors are little-endian, so a character's first byte tells ASCII ones apart.
    const char *tail = (const char *)file.data + (file.length - (sizeof name - 1)) * file.width;
    if (*tail != '/')
        return false;
    for (size_t i = 0; i < sizeof name - 1; i++)
        name[i] = tail[i * file.width];
    return tp_is_generated_by_inductor(name);
}

void tp_generated_learn(const tp_py_frame *frame)
{
    uint64_t key = function_key(frame);
    // Marking it first keeps a failure from being tried again, and a full table from being tried at all.
    if (!keep(tp_mix(key, UINT64_MAX), &nothing_known, 0))
        return;
    struct tp_bytes description = {0};
    bool is_described =
        tp_triton_describe_generated(tp_py_frame_code(frame), &description) && description.size;
    struct function *function = is_described ? malloc(description.size) : NULL;
    if (!function || !keep(key, memcpy(function, description.data, description.size), description.size)) {
        tp_warn_once("some of Inductor's generated code cannot be traced back to the model's lines");
        free(function);
        keep(key, &nothing_known, 0);
    }
    tp_add_relaxed(&generated.function_count, 1);
    tp_bytes_free(&description);
}

const struct tp_generated_statement *tp_generated_statement_of(const tp_py_frame *frame)
{
    uint64_t key = function_key(frame);
    uint64_t instruction = tp_mix(key, (uint64_t)tp_py_instruction_offset(frame));
    const struct tp_generated_statement *statement = look_up(instruction);
    const struct function *function = statement ? NULL : look_up(key);
    if (!function)
        return statement;
    int line = tp_py.PyCode_Addr2Line(tp_py_frame_code(frame), tp_py_instruction_offset(frame));
    for (uint32_t i = 0; i < function->count && (int)function->statements[i].line <= line; i++)
        statement = &function->statements[i];
    if (statement)
        keep(instruction, statement, 0);
    return statement;
}

static bool append_origin(const tp_py_frame *innermost, const tp_py_frame *frame, struct tp_bytes *frames,
                          uint32_t *depth)
{
    if (tp_triton_is_launcher(innermost))
        tp_generated_learn(frame);
    const struct tp_generated_statement *statement = tp_generated_statement_of(frame);
    if (!statement || !statement->origin)
        return look_up(function_key(frame)) != NULL;
    const struct tp_statement_part *stack = tp_statement_part(statement, statement->origin);
    const struct tp_stack_message *header = (const struct tp_stack_message *)stack->data;
    tp_bytes_append(frames, header + 1, stack->size - sizeof *header);
    *depth += header->depth;
    return true;
}

static uint32_t count_functions(void)
{
    return tp_load_relaxed(&generated.function_count);
}

const struct tp_origin_finder tp_generated_origins = {append_origin, count_functions};
