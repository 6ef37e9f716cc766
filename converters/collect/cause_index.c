#include "converters/collect/cause_index.h"

#include "converters/knowledge/activities.h"
#include "converters/knowledge/naming.h"
#include "converters/trace/stacks.h"
#include "proto/hash.h"

struct tp_frame_facts {
    const struct tp_library_activity *activity;
    bool compiles;
    bool known;
};

enum {
    MAX_CAUSES = 64 << 10,
    MAX_ORIGINS = 64 << 10,
};

void tp_cause_index_init(struct tp_cause_index *causes)
{
    *causes = (struct tp_cause_index){.names = tp_names_new(), .whole_stacks = tp_names_new()};
    tp_cause_number(causes, (struct tp_key){.cause = TP_CAUSE_UNKNOWN});
}

void tp_cause_index_release(struct tp_cause_index *causes)
{
    tp_names_free(causes->names);
    tp_names_free(causes->whole_stacks);
    tp_map_release(&causes->numbers);
    tp_map_release(&causes->origins);
    free(causes->stacks.items);
    free(causes->frames.items);
}

void tp_cause_index_end_segment(struct tp_cause_index *causes)
{
    causes->stacks.count = causes->frames.count = 0;
    tp_names_free(causes->whole_stacks);
    causes->whole_stacks = tp_names_new();
}

static bool is_full(const struct tp_cause_index *causes)
{
    return causes->numbers.entries.count >= MAX_CAUSES;
}

uint32_t tp_cause_number(struct tp_cause_index *causes, struct tp_key cause)
{
    cause.detail = tp_names_text(causes->names, cause.detail);
    cause.activity = tp_names_text(causes->names, cause.activity);
    if (is_full(causes) && !tp_map_get(&causes->numbers, &cause, sizeof cause))
        cause = (struct tp_key){.cause = cause.cause, .inferred = cause.inferred};
    struct tp_map_entry *entry = tp_map_put(&causes->numbers, &cause, sizeof cause);
    entry->value = causes;
    return (uint32_t)(entry - causes->numbers.entries.items);
}

// Stacks share most of their frames, and a start-up has thousands of deep ones.
static struct tp_frame_facts frame_facts(struct tp_cause_index *causes, const struct tp_location *location,
                                         bool python)
{
    const Tpagent__Location *frame = location->facts;
    while (causes->frames.count <= frame->id)
        TP_APPEND(causes->frames);
    struct tp_frame_facts *facts = &causes->frames.items[frame->id];
    if (!facts->known)
        *facts =
            (struct tp_frame_facts){tp_activity_at(python ? TP_ACTIVITY_IN_PYTHON : TP_ACTIVITY_PREPARING,
                                                   frame->file, frame->function),
                                    python && tp_location_sign(TP_FRAME_COMPILER, location), true};
    return *facts;
}

static struct tp_stack_facts describe(struct tp_cause_index *causes, const struct tp_stack *stack,
                                      bool python)
{
    struct tp_stack_facts facts = {.known = true};
    bool compiles = false;
    const struct tp_library_activity *best = NULL;
    for (size_t i = 0; i < stack->depth; i++) {
        const Tpagent__Location *frame = stack->locations[i]->facts;
        facts.hash = python ? tp_hash_text(facts.hash + frame->line, frame->function) : 0;
        struct tp_frame_facts own = frame_facts(causes, stack->locations[i], python);
        best = own.activity && (!best || own.activity < best) ? own.activity : best;
        compiles |= own.compiles;
    }
    facts.compiler = compiles ? tp_compiler_of(stack) : NULL;
    facts.activity = best     ? best->phrase
                     : python ? tp_activity_of_line(stack->locations[stack->depth - 1]->facts->source)
                              : NULL;
    if (is_full(causes))
        return facts;
    const struct tp_call *whole = tp_describe_stack(causes->whole_stacks, python ? stack : NULL, stack);
    facts.path = tp_names_copy_call(causes->names, tp_telling_frames(causes->whole_stacks, whole));
    return facts;
}

struct tp_stack_facts tp_cause_index_stack(struct tp_cause_index *causes, const struct tp_stack *python,
                                           const struct tp_stack *native)
{
    const struct tp_stack *stack = python && python->depth ? python : native;
    if (!stack)
        return (struct tp_stack_facts){0};
    while (causes->stacks.count <= stack->facts->id)
        TP_PUSH(causes->stacks, (struct tp_stack_facts){0});
    struct tp_stack_facts *facts = &causes->stacks.items[stack->facts->id];
    if (!facts->known)
        *facts = describe(causes, stack, stack == python);
    return *facts;
}

struct tp_origin *tp_cause_index_origin(struct tp_cause_index *causes, const struct tp_site *site)
{
    const struct tp_call *path = tp_cause_index_stack(causes, site->python_stack, site->native_stack).path;
    struct tp_origin origin = {
        .path = path, site->facts->thread, site->python_stack && site->python_stack->depth};
    uintptr_t key[] = {(uintptr_t)path, origin.thread};
    if (causes->origins.entries.count >= MAX_ORIGINS && !tp_map_get(&causes->origins, key, sizeof key)) {
        origin = (struct tp_origin){0};
        key[0] = key[1] = 0;
    }
    struct tp_origin *known = tp_map_value(&causes->origins, key, sizeof key, sizeof *known);
    if (known->compute == TP_NO_CAUSE_NUMBER) {
        origin.compute =
            tp_cause_number(causes, (struct tp_key){.stack = origin.path, .cause = TP_CAUSE_COMPUTE});
        origin.launch_rate =
            tp_cause_number(causes, (struct tp_key){.stack = origin.path, .cause = TP_CAUSE_LAUNCH_RATE});
        origin.identity = origin.path ? (uint32_t)tp_hash_text(0, origin.path->function) : 0;
        *known = origin;
    }
    return known;
}
