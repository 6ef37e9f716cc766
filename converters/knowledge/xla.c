// The ranges read "XlaModule:#prefix=PATH,hlo_module=NAME,program_id=N#" and "Thunk:#name=PATH,hlo_op=NAME#".
// Together, the two paths are what the instruction's operations have in common, such as
// "jit(step)/transpose(jvp(block_1))/mlp/dot_general". Either may be absent.
#include "converters/knowledge/xla.h"

enum {
    MAX_MODULE_DEPTH = 64,
};

// Transformations around a part of a path. What a jit holds is a function's name, and no scope of the model.
#define BACKWARD TP_WORDS("transpose(")
#define FORWARD TP_WORDS("jvp(")
#define JITS TP_WORDS("jit(", "pjit(")
// Parts of a path that are no module.
#define RECOMPUTATION TP_WORDS("rematted_computation")
#define CONTROL_FLOW TP_WORDS("while", "body", "cond", "checkpoint", "closed_call", "shard_map")

bool tp_is_xla_range(const char *text)
{
    return tp_starts_with_any(text, TP_WORDS(TP_XLA_PROGRAM, TP_XLA_INSTRUCTION));
}

// The value of "KEY=", or "". It runs up to the next field. The caller frees it.
static char *field(const char *text, const char *key, const char *next)
{
    const char *value = strstr(text, key);
    value = value ? value + strlen(key) : "";
    const char *end = strstr(value, next);
    return tp_memdup(value, end ? (size_t)(end - value) : strcspn(value, ",#"));
}

// Takes the transformations off "transpose(jvp(NAME))", and notes what they say of the phase.
static const char *unwrap(char *part, struct tp_key *key)
{
    for (char *open; (open = strchr(part, '(')) && tp_ends_with(part, ")"); part = open + 1) {
        if (tp_starts_with_any(part, BACKWARD))
            key->phase = TP_PHASE_BACKWARD;
        else if (tp_starts_with_any(part, FORWARD) && key->phase == TP_PHASE_UNKNOWN)
            key->phase = TP_PHASE_FORWARD;
        else if (tp_starts_with_any(part, JITS))
            return "";
        part[strlen(part) - 1] = '\0';
    }
    return part;
}

static const struct tp_call *add_module(struct tp_names *names, const struct tp_call *outer, const char *name)
{
    TP_FREED char *path = outer->caller ? tp_sprintf("%s/%s", outer->function, name) : tp_strdup(name);
    return tp_names_call(names, (struct tp_call){.caller = outer, .function = tp_names_text(names, path)});
}

// Ends the first part of a path, and returns the rest or NULL. A slash within parentheses ends nothing.
static char *split_path(char *path)
{
    for (int depth = 0; *path; path++) {
        depth += (*path == '(') - (*path == ')');
        if (*path == '/' && depth <= 0) {
            *path = '\0';
            return path + 1;
        }
    }
    return NULL;
}

void tp_describe_xla(struct tp_names *names, const char *program, const char *instruction, struct tp_key *key)
{
    TP_FREED char *program_name = field(program, "hlo_module=", ",program_id=");
    if (!*program_name)
        return;
    const char *root = tp_names_text(names, program_name);
    key->module = tp_names_call(names, (struct tp_call){.function = root, .file = root});

    TP_FREED char *op = field(instruction, "hlo_op=", "#");
    // Instructions are numbered anew by each compilation.
    op[strcspn(op, ".")] = '\0';
    key->outer = key->op = *op ? tp_names_text(names, op) : NULL;

    TP_FREED char *prefix = field(program, "prefix=", ",hlo_module=");
    TP_FREED char *own = field(instruction, "name=", ",hlo_op=");
    TP_FREED char *path = tp_sprintf("%s/%s", prefix, own);
    for (char *part = path, *rest; part && key->module->depth < MAX_MODULE_DEPTH; part = rest) {
        rest = split_path(part);
        const char *name = unwrap(part, key);
        if (tp_equals_any(name, RECOMPUTATION))
            key->phase = TP_PHASE_RECOMPUTATION;
        else if (*name && !tp_equals_any(name, CONTROL_FLOW))
            key->module = add_module(names, key->module, name);
    }
}
