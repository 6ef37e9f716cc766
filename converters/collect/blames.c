#include "converters/collect/blames.h"

#include "converters/collect/facts.h"
#include "converters/knowledge/compilers.h"
#include "converters/knowledge/naming.h"
#include "proto/hash.h"

enum {
    MAX_BLAMES = 64 << 10,
    MAX_ORIGINS = 64 << 10,
};

void tp_blames_init(struct tp_blames *blames)
{
    *blames = (struct tp_blames){.names = tp_names_new(), .whole_stacks = tp_names_new()};
    tp_blame_number(blames, (struct tp_blame){.cause = TPAGENT__CAUSE__CAUSE_UNKNOWN});
}

void tp_blames_release(struct tp_blames *blames)
{
    tp_names_free(blames->names);
    tp_names_free(blames->whole_stacks);
    tp_map_free(&blames->numbers, NULL);
    tp_map_free(&blames->origins, NULL);
    tp_arena_free(&blames->memory);
    free(blames->stacks.items);
    free((void *)blames->sites.items);
}

void tp_blames_end_segment(struct tp_blames *blames)
{
    blames->stacks.count = blames->sites.count = 0;
    tp_names_free(blames->whole_stacks);
    blames->whole_stacks = tp_names_new();
}

static bool is_full(const struct tp_blames *blames)
{
    return blames->numbers.entries.count >= MAX_BLAMES;
}

uint32_t tp_blame_number(struct tp_blames *blames, struct tp_blame blame)
{
    blame.detail = tp_names_text(blames->names, blame.detail);
    if (is_full(blames) && !tp_map_get(&blames->numbers, &blame, sizeof blame))
        blame = (struct tp_blame){.cause = blame.cause, .inferred = blame.inferred};
    struct tp_map_entry *entry = tp_map_put(&blames->numbers, &blame, sizeof blame);
    entry->value = blames;
    return (uint32_t)(entry - blames->numbers.entries.items);
}

static struct tp_stack_facts describe(struct tp_blames *blames, const struct tp_stack *stack, bool python)
{
    struct tp_stack_facts facts = {.compiler = python ? tp_compiler_of(stack) : NULL, .known = true};
    for (size_t i = 0; i < stack->depth; i++) {
        const Tpagent__Location *frame = stack->locations[i]->facts;
        facts.hash = XXH3_64bits_withSeed(frame->function, strlen(frame->function), facts.hash + frame->line);
    }
    if (is_full(blames))
        return facts;
    const struct tp_call *whole = tp_describe_stack(blames->whole_stacks, python ? stack : NULL, stack);
    facts.path = tp_names_copy_call(blames->names, tp_user_path(blames->whole_stacks, whole));
    return facts;
}

struct tp_stack_facts tp_blames_stack(struct tp_blames *blames, const struct tp_stack *python,
                                      const struct tp_stack *native)
{
    const struct tp_stack *stack = python && python->depth ? python : native;
    if (!stack)
        return (struct tp_stack_facts){0};
    while (blames->stacks.count <= stack->facts->id)
        TP_PUSH(blames->stacks, (struct tp_stack_facts){0});
    struct tp_stack_facts *facts = &blames->stacks.items[stack->facts->id];
    if (!facts->known)
        *facts = describe(blames, stack, stack == python);
    return *facts;
}

const struct tp_origin *tp_blames_new_origin(struct tp_blames *blames, const struct tp_site *site)
{
    struct tp_origin origin = {.path = tp_blames_stack(blames, site->python_stack, site->native_stack).path,
                               .thread = site->facts->thread,
                               .python = site->python_stack && site->python_stack->depth};
    uintptr_t key[] = {(uintptr_t)origin.path, origin.thread};
    if (blames->origins.entries.count >= MAX_ORIGINS && !tp_map_get(&blames->origins, key, sizeof key)) {
        origin = (struct tp_origin){0};
        key[0] = key[1] = 0;
    }
    struct tp_map_entry *entry = tp_map_put(&blames->origins, key, sizeof key);
    if (!entry->value) {
        struct tp_blame blame = {.cause = TPAGENT__CAUSE__CAUSE_COMPUTE, .stack = origin.path};
        origin.compute = tp_blame_number(blames, blame);
        blame.cause = TPAGENT__CAUSE__CAUSE_LAUNCH_RATE;
        origin.launch_rate = tp_blame_number(blames, blame);
        entry->value = tp_arena_copy(&blames->memory, &origin, sizeof origin);
    }
    while (blames->sites.count <= site->facts->id)
        TP_PUSH(blames->sites, NULL);
    return blames->sites.items[site->facts->id] = entry->value;
}
