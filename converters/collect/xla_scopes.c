// The ranges read "XlaModule:#prefix=PATH,hlo_module=NAME,program_id=N#" and "Thunk:#name=PATH,hlo_op=NAME#".
// Together, the two paths are what the instruction's operations have in common, such as
// "jit(step)/transpose(jvp(block_1))/mlp/dot_general". Either may be absent.
#include "converters/collect/xla_scopes.h"

#include "converters/util/buffer.h"
#include "converters/util/text.h"

#define PROGRAM "XlaModule:#"
#define INSTRUCTION "Thunk:#"

enum {
    MAX_MODULE_DEPTH = 64,
};

bool tp_is_xla_range(const char *text)
{
    return tp_starts_with(text, PROGRAM) || tp_starts_with(text, INSTRUCTION);
}

const struct tp_range *tp_xla_range(const struct tp_range *range)
{
    while (range && !tp_is_xla_range(range->facts->text))
        range = range->parent;
    return range;
}

// The value of "KEY=" in the innermost range with that start, or "". It runs up to the next field. The caller
// frees it.
static char *field(const struct tp_range *range, const char *start, const char *key, const char *next)
{
    while (range && !tp_starts_with(range->facts->text, start))
        range = range->parent;
    const char *value = range ? strstr(range->facts->text + strlen(start), key) : NULL;
    value = value ? value + strlen(key) : "";
    const char *end = strstr(value, next);
    return tp_memdup(value, end ? (size_t)(end - value) : strcspn(value, ",#"));
}

// Takes the transformations off "transpose(jvp(NAME))", and notes what they say of the phase.
static char *unwrap(char *part, struct tp_key *key)
{
    for (char *open; (open = strchr(part, '(')) && tp_ends_with(part, ")"); part = open + 1) {
        if (tp_starts_with(part, "transpose("))
            key->phase = TP_PHASE_BACKWARD;
        else if (tp_starts_with(part, "jvp(") && key->phase == TP_PHASE_UNKNOWN)
            key->phase = TP_PHASE_FORWARD;
        // What a jit holds is a function's name, and no scope of the model.
        else if (tp_starts_with(part, "jit(") || tp_starts_with(part, "pjit("))
            return strchr(part, '\0');
        part[strlen(part) - 1] = '\0';
    }
    return part;
}

static bool is_control_flow(const char *part)
{
    static const char *const words[] = {"while", "body", "cond", "checkpoint", "closed_call", "shard_map"};
    for (size_t i = 0; i < TP_COUNT(words); i++)
        if (strcmp(part, words[i]) == 0)
            return true;
    return false;
}

static const struct tp_call *add_module(struct tp_names *names, const struct tp_call *outer, const char *name)
{
    char *path = outer->caller ? tp_sprintf("%s/%s", outer->function, name) : tp_strdup(name);
    const struct tp_call *module =
        tp_names_call(names, (struct tp_call){.caller = outer, .function = tp_names_text(names, path)});
    free(path);
    return module;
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

void tp_describe_xla_range(struct tp_names *names, const struct tp_range *range, struct tp_key *key)
{
    char *program = field(range, PROGRAM, "hlo_module=", ",program_id=");
    char *prefix = field(range, PROGRAM, "prefix=", ",hlo_module=");
    char *own = field(range, INSTRUCTION, "name=", ",hlo_op=");
    char *instruction = field(range, INSTRUCTION, "hlo_op=", "#");
    char *path = tp_sprintf("%s/%s", prefix, own);
    // Instructions are numbered anew by each compilation.
    instruction[strcspn(instruction, ".")] = '\0';
    if (program[0]) {
        const char *root = tp_names_text(names, program);
        key->module = tp_names_call(names, (struct tp_call){.function = root, .file = root});
        key->outer = key->op = instruction[0] ? tp_names_text(names, instruction) : NULL;
        for (char *part = path, *rest = NULL; part && key->module->depth < MAX_MODULE_DEPTH; part = rest) {
            rest = split_path(part);
            const char *name = unwrap(part, key);
            if (strcmp(name, "rematted_computation") == 0)
                key->phase = TP_PHASE_RECOMPUTATION;
            else if (name[0] && !is_control_flow(name))
                key->module = add_module(names, key->module, name);
        }
    }
    free(path);
    free(instruction);
    free(own);
    free(prefix);
    free(program);
}
