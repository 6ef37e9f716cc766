#include "converters/profile/key.h"

const char *const tp_model_phase_names[TP_MODEL_PHASES] = {"unknown", "forward", "recomputation", "backward",
                                                           "optimizer"};
const char *const tp_part_names[TP_PARTS] = {"other",      "start_up", "steps", "evaluation",
                                             "checkpoint", "no_work",  "stall", "shut_down"};
const char *const tp_entry_names[TP_ENTRIES] = {"compute", "communication", "copy", "idle", "tpagent"};
const char *const tp_cause_names[TP_CAUSES] = {
    "unknown",     "compute",        "communication", "copy",      "host_code",          "wait",
    "launch_rate", "launch_latency", "loading",       "allocator", "garbage_collection", "gil",
    "tpagent"};

_Static_assert(sizeof(void *) == sizeof(uint64_t) && TP_DIMENSIONS <= 64, "a word and a bit for each");

const struct tp_dimension tp_dimensions[TP_DIMENSIONS] = {
    [TP_DIMENSION(kernel)] = {.tag = 2, .type = TP_TEXT},
    [TP_DIMENSION(build)] = {.tag = 3, .type = TP_FACTS},
    [TP_DIMENSION(shape)] = {.tag = 4, .type = TP_FACTS},
    [TP_DIMENSION(scalars)] = {.tag = 5, .type = TP_FACTS},
    [TP_DIMENSION(stack)] = {.tag = 6, .type = TP_CALL},
    [TP_DIMENSION(stage)] = {.tag = 7, .type = TP_CHOICE, .choices = TP_STAGES},
    [TP_DIMENSION(step_kind)] = {.tag = 28, .type = TP_TEXT},
    [TP_DIMENSION(beside)] = {.tag = 23, .type = TP_NUMBER},
    [TP_DIMENSION(phase)] = {.tag = 8, .type = TP_CHOICE, .choices = TP_MODEL_PHASES, .has_unknown = true},
    [TP_DIMENSION(module)] = {.tag = 9, .type = TP_CALL},
    [TP_DIMENSION(scope)] = {.tag = 10, .type = TP_TEXT},
    [TP_DIMENSION(outer)] = {.tag = 11, .type = TP_TEXT},
    [TP_DIMENSION(op)] = {.tag = 12, .type = TP_TEXT},
    [TP_DIMENSION(inputs)] = {.tag = 13, .type = TP_FACTS},
    [TP_DIMENSION(lines)] = {.tag = 14, .type = TP_FACTS},
    [TP_DIMENSION(work_kind)] = {.tag = 15, .type = TP_NUMBER},
    [TP_DIMENSION(track)] = {.tag = 26, .type = TP_NUMBER},
    [TP_DIMENSION(cause)] = {.tag = 16, .type = TP_CHOICE, .choices = TP_CAUSES, .has_unknown = true},
    [TP_DIMENSION(detail)] = {.tag = 17, .type = TP_TEXT},
    [TP_DIMENSION(other)] = {.tag = 18, .type = TP_CALL},
    [TP_DIMENSION(activity)] = {.tag = 37, .type = TP_TEXT},
    [TP_DIMENSION(inferred)] = {.tag = 19, .type = TP_NUMBER},
    [TP_DIMENSION(other_is_launch)] = {.tag = 20, .type = TP_NUMBER},
    [TP_DIMENSION(brief)] = {.tag = 21, .type = TP_NUMBER},
    [TP_DIMENSION(part)] = {.tag = 38, .type = TP_CHOICE, .choices = TP_PARTS, .has_unknown = true},
    [TP_DIMENSION(device)] = {.tag = 22, .type = TP_NUMBER},
    [TP_DIMENSION(requests)] = {.tag = 29, .type = TP_NUMBER},
    [TP_DIMENSION(samples)] = {.tag = 30, .type = TP_NUMBER},
    [TP_DIMENSION(tokens)] = {.tag = 31, .type = TP_NUMBER},
    [TP_DIMENSION(blocks)] = {.tag = 32, .type = TP_NUMBER},
    [TP_DIMENSION(graph)] = {.tag = 33, .type = TP_NUMBER},
    [TP_DIMENSION(slowed)] = {.tag = 34, .type = TP_NUMBER},
    [TP_DIMENSION(pause)] = {.tag = 35, .type = TP_NUMBER},
    [TP_DIMENSION(next_blocks)] = {.tag = 36, .type = TP_NUMBER},
    [TP_DIMENSION(step)] = {.tag = 24, .type = TP_NUMBER},
    [TP_DIMENSION(start_ns)] = {.tag = 25, .type = TP_NUMBER},
};

struct tp_key tp_key_by(const struct tp_key *key, uint64_t dimensions)
{
    union tp_key_parts kept = {*key};
    for (size_t i = 0; i < TP_DIMENSIONS; i++)
        if (!(dimensions >> i & 1))
            kept.parts[i].number = 0;
    return kept.key;
}

struct tp_key tp_key_copy(struct tp_names *names, const struct tp_key *key)
{
    union tp_key_parts copy = {*key};
    for (size_t i = 0; i < TP_DIMENSIONS; i++) {
        union tp_key_part *part = &copy.parts[i];
        if (tp_dimensions[i].type == TP_TEXT)
            part->text = tp_names_text(names, part->text);
        else if (tp_dimensions[i].type == TP_CALL)
            part->call = tp_names_copy_call(names, part->call);
        else if (tp_dimensions[i].type == TP_FACTS)
            part->facts = tp_names_copy_facts(names, part->facts);
    }
    return copy.key;
}

static int order_calls(const struct tp_call *a, const struct tp_call *b)
{
    for (; a && b && a != b; a = a->caller, b = b->caller) {
        int order = strcmp(a->file, b->file);
        order = order ? order : TP_COMPARE(a->line, b->line);
        order = order ? order : strcmp(a->function, b->function);
        if (order)
            return order;
    }
    return TP_COMPARE(a != NULL, b != NULL);
}

static int order_parts(enum tp_dimension_type type, union tp_key_part a, union tp_key_part b)
{
    if (type == TP_CALL)
        return order_calls(a.call, b.call);
    if (type == TP_FACTS)
        return tp_facts_order(a.facts, b.facts);
    return type == TP_TEXT && a.text && b.text ? strcmp(a.text, b.text) : TP_COMPARE(a.number, b.number);
}

int tp_key_order(const struct tp_key *a, const struct tp_key *b)
{
    union tp_key_parts left = {*a}, right = {*b};
    int order = 0;
    for (size_t i = 0; i < TP_DIMENSIONS && !order; i++)
        order = order_parts(tp_dimensions[i].type, left.parts[i], right.parts[i]);
    return order;
}

enum tp_cause tp_cause_of(enum tp_entry entry)
{
    static const enum tp_cause causes[TP_ENTRIES] = {TP_CAUSE_COMPUTE, TP_CAUSE_COMMUNICATION, TP_CAUSE_COPY,
                                                     TP_CAUSE_UNKNOWN, TP_CAUSE_OWN};
    return causes[entry];
}

enum tp_entry tp_entry_of(enum tp_cause cause)
{
    for (enum tp_entry entry = TP_ENTRY_COMPUTE; entry <= TP_ENTRY_OWN; entry++)
        if (tp_cause_of(entry) == cause)
            return entry;
    return TP_ENTRY_IDLE;
}
