#include "converters/profile/key.h"

#include "converters/util/memory.h"

static const char *const stage_names[TP_STAGES + 1] = {"steady", "warm_up", "autotuning"};
const char *const tp_model_phase_names[TP_MODEL_PHASES + 1] = {"unknown", "forward", "recomputation",
                                                               "backward", "optimizer"};
const char *const tp_entry_names[TP_ENTRIES + 1] = {"compute", "communication", "copy", "idle"};
const char *const tp_cause_names[TP_CAUSES + 1] = {
    "unknown",     "compute",        "communication", "copy",      "host_code",          "wait",
    "launch_rate", "launch_latency", "loading",       "allocator", "garbage_collection", "gil"};

_Static_assert(sizeof(void *) == sizeof(uint64_t) && TP_DIMENSIONS <= 64, "a word and a bit for each");

// Summaries store these names, so they never change.
const struct tp_dimension tp_dimensions[TP_DIMENSIONS] = {
    [TP_DIMENSION(kernel)] = {"kernel", TP_TEXT},
    [TP_DIMENSION(build)] = {"build", TP_FACTS},
    [TP_DIMENSION(shape)] = {"shape", TP_FACTS},
    [TP_DIMENSION(scalars)] = {"scalars", TP_FACTS},
    [TP_DIMENSION(stack)] = {"stack", TP_CALL},
    [TP_DIMENSION(stage)] = {"stage", TP_CHOICE, stage_names},
    [TP_DIMENSION(phase)] = {"phase", TP_CHOICE, tp_model_phase_names},
    [TP_DIMENSION(module)] = {"module", TP_CALL},
    [TP_DIMENSION(scope)] = {"scope", TP_TEXT},
    [TP_DIMENSION(outer)] = {"outer", TP_TEXT},
    [TP_DIMENSION(op)] = {"op", TP_TEXT},
    [TP_DIMENSION(inputs)] = {"inputs", TP_FACTS},
    [TP_DIMENSION(lines)] = {"lines", TP_FACTS},
    [TP_DIMENSION(work_kind)] = {"work_kind", TP_NUMBER},
    [TP_DIMENSION(cause)] = {"cause", TP_CHOICE, tp_cause_names},
    [TP_DIMENSION(detail)] = {"detail", TP_TEXT},
    [TP_DIMENSION(other)] = {"other", TP_CALL},
    [TP_DIMENSION(inferred)] = {"inferred", TP_NUMBER},
    [TP_DIMENSION(other_is_launch)] = {"other_is_launch", TP_NUMBER},
    [TP_DIMENSION(brief)] = {"brief", TP_NUMBER},
    [TP_DIMENSION(device)] = {"device", TP_NUMBER},
    [TP_DIMENSION(outlier)] = {"outlier", TP_NUMBER},
    [TP_DIMENSION(step)] = {"step", TP_NUMBER},
    [TP_DIMENSION(start_ns)] = {"start_ns", TP_NUMBER},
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
                                                     TP_CAUSE_UNKNOWN};
    return causes[entry];
}

enum tp_entry tp_entry_of(enum tp_cause cause)
{
    enum tp_entry entry = TP_ENTRY_COMPUTE;
    while (entry < TP_ENTRY_IDLE && tp_cause_of(entry) != cause)
        entry++;
    return entry;
}
