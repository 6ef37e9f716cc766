#include "converters/steps/launch_sample.h"

#include "converters/trace/stacks.h"
#include "converters/util/median.h"
#include "proto/hash.h"

enum {
    MAX_KEYS = 64 << 10,
};

struct stack_facts {
    uint64_t place;
    uint64_t call;
    bool optimizer;
    bool compiling;
};

static uint64_t hash_text(uint64_t seed, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

static struct stack_facts describe(const struct tp_stack *stack, bool python)
{
    struct stack_facts facts = {.place = 1};
    facts.compiling = python && (stack->facts->autotuning || tp_compiler_of(stack));
    for (size_t i = 0; i < stack->depth; i++) {
        const struct tp_location *location = stack->locations[i];
        if (python && tp_location_sign(TP_FRAME_JIT, location))
            break;
        facts.optimizer |= python && tp_location_sign(TP_FRAME_OPTIMIZER, location);
        if (python && !facts.call && tp_location_sign(TP_FRAME_MODEL_CALL, location))
            facts.call = facts.place;
        const Tpagent__Location *frame = location->facts;
        if (!python || !tp_location_sign(TP_FRAME_GENERATED, location))
            facts.place =
                hash_text(hash_text(facts.place + frame->line + frame->offset, frame->file), frame->function);
    }
    if (python && !facts.call)
        facts.call = facts.place;
    return facts;
}

static struct stack_facts facts_of(struct tp_launch_sample *sample, const struct tp_site *site)
{
    bool python = site->python_stack && site->python_stack->depth;
    struct tp_stack *stack = python ? site->python_stack : site->native_stack;
    if (!stack)
        return (struct stack_facts){0};
    if (!stack->slot) {
        struct stack_facts facts = describe(stack, python);
        stack->slot = tp_arena_copy(&sample->segment_memory, &facts, sizeof facts);
    }
    return *(const struct stack_facts *)stack->slot;
}

static struct tp_launch_key *intern(struct tp_launch_sample *sample, uint64_t hash,
                                    struct tp_launch_key fresh)
{
    struct tp_launch_key *key = tp_map_get(&sample->by_hash, &hash, sizeof hash);
    if (key || sample->keys.count == MAX_KEYS)
        return key;
    key = tp_map_value(&sample->by_hash, &hash, sizeof hash, sizeof *key);
    *key = fresh;
    key->index = (uint32_t)sample->keys.count;
    key->coarse = key->coarse ? key->coarse : key;
    TP_PUSH(sample->keys, key);
    return key;
}

// The key for that graph and lane, under the coarse key with that hash.
static struct tp_launch_key *refine(struct tp_launch_sample *sample, uint64_t hash, struct tp_launch_key key,
                                    uint64_t graph, uint32_t lane)
{
    struct tp_launch_key *coarse = intern(sample, hash, key);
    if (!coarse || (!graph && !lane))
        return coarse;
    coarse->concurrent |= coarse->thread != key.thread && coarse->stream != key.stream;
    key.coarse = coarse;
    key.lane = lane;
    uint64_t parts[] = {hash, graph, lane};
    struct tp_launch_key *fine = intern(sample, XXH3_64bits(parts, sizeof parts), key);
    return fine ? fine : coarse;
}

static struct tp_launch_key *make_key(struct tp_launch_sample *sample, const struct tp_site *site)
{
    const Tpagent__Site *call = site->facts;
    struct stack_facts stack = facts_of(sample, site);
    if (stack.compiling)
        return NULL;
    uint64_t stream = call->per_thread_stream && !call->stream ? call->thread : call->stream;
    struct tp_launch_key key = {.place = stack.place,
                                .call = stack.call,
                                .thread = call->thread,
                                .stream = stream,
                                .replay = call->api == TPAGENT__API__API_GRAPH_LAUNCH,
                                .optimizer = stack.optimizer};
    uint64_t hash = hash_text(stack.place, site->kernel ? site->kernel->facts->name : "");
    return refine(sample, hash, key, key.replay ? call->function : 0, key.stream ? call->thread : 0);
}

struct tp_launch_key *tp_sample_key(struct tp_launch_sample *sample, struct tp_site *site)
{
    if (!site)
        return NULL;
    if (!site->slot) {
        struct tp_launch_key *key = make_key(sample, site);
        site->slot = key ? (void *)key : sample;
    }
    return site->slot == sample ? NULL : site->slot;
}

struct tp_launch_key *tp_sample_graph_key(struct tp_launch_sample *sample, uint64_t graph)
{
    return refine(sample, 0, (struct tp_launch_key){.call = 1, .replay = true}, graph, 0);
}

static int by_launch_time(const void *left, const void *right)
{
    const struct tp_keyed_launch *a = left, *b = right;
    return a->time_ns != b->time_ns ? TP_COMPARE(a->time_ns, b->time_ns)
                                    : TP_COMPARE(a->key->index, b->key->index);
}

void tp_sample_settle(struct tp_launch_sample *sample)
{
    struct tp_keyed_launch *launches = sample->launches.items;
    size_t count = 0;
    bool in_order = true;
    for (size_t i = 0; i < sample->launches.count; i++) {
        if (!launches[i].runs)
            continue;
        in_order &= !count || launches[count - 1].time_ns <= launches[i].time_ns;
        launches[count++] = launches[i];
    }
    sample->launches.count = count;
    if (!in_order)
        TP_SORT(sample->launches, by_launch_time);
    TP_SORT(sample->waits, tp_compare_uint64);
    for (size_t i = 0; i < count; i++) {
        struct tp_keyed_launch own = launches[i];
        launches[i].gpu_ns = sample->gpu_ns;
        launches[i].runs = sample->runs;
        sample->gpu_ns += own.gpu_ns;
        sample->runs += own.runs;
    }
}

size_t tp_sample_position(const struct tp_launch_sample *sample, uint64_t time_ns)
{
    size_t position;
    TP_FIRST_WHERE(position, sample->launches.count, sample->launches.items[position].time_ns >= time_ns);
    return position;
}

uint64_t tp_sample_runs_before(const struct tp_launch_sample *sample, size_t position)
{
    return position < sample->launches.count ? sample->launches.items[position].runs : sample->runs;
}

void tp_sample_release(struct tp_launch_sample *sample)
{
    free(sample->launches.items);
    free(sample->waits.items);
    free(sample->keys.items);
    tp_map_release(&sample->by_hash);
    tp_arena_release(&sample->segment_memory);
}
