// The first reading of a rank: each kernel's statistics, and the launches that stand for it.
#include "converters/formats/tritonparse/rank.h"
#include "proto/hash.h"

enum {
    // At 5 to 10 kB each, these keep a file well below the 700 MB at which tritonparse's viewer fails.
    LAUNCHES_PER_FILE = 20000,
    FEWEST_LAUNCHES_PER_KERNEL = 4,
};

static uint64_t mix(uint64_t hash, const void *data, size_t size)
{
    return XXH3_64bits_withSeed(data, size, hash);
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return mix(hash, text, strlen(text));
}

// Hashes go by content, as ids differ between segments. A slot holds its entry's hash, made odd.
static uint64_t stack_hash(struct tp_stack *stack)
{
    if (stack && !stack->slot) {
        uint64_t hash = 0;
        for (size_t i = 0; i < stack->depth; i++) {
            const Tpagent__Location *frame = stack->locations[i]->facts;
            hash = mix_text(mix_text(hash + frame->line + frame->offset, frame->file), frame->function);
        }
        stack->slot = (void *)(uintptr_t)(hash | 1);
    }
    return stack ? (uintptr_t)stack->slot : 0;
}

static uint64_t site_hash(const struct tp_site *site)
{
    return site ? stack_hash(site->python_stack ? site->python_stack : site->native_stack) : 0;
}

static uint64_t mix_value(uint64_t hash, const Tpagent__Value *value, struct tp_buffer *scratch)
{
    // A tensor at another address is the same argument to a reader.
    Tpagent__Value copy = *value;
    Tpagent__Tensor tensor;
    if (value->kind_case == TPAGENT__VALUE__KIND_TENSOR) {
        tensor = *value->tensor;
        tensor.data_ptr = 0;
        copy.tensor = &tensor;
    }
    scratch->size = 0;
    uint8_t *packed = (uint8_t *)tp_buffer_room(scratch, tpagent__value__get_packed_size(&copy));
    return mix(hash, packed, tpagent__value__pack(&copy, packed));
}

static uint64_t arguments_hash(struct tp_arguments *arguments, struct tp_buffer *scratch)
{
    if (arguments && !arguments->slot) {
        uint64_t hash = mix_text(0, arguments->facts->note);
        for (size_t i = 0; i < arguments->facts->n_values; i++)
            hash = mix_value(hash, arguments->facts->values[i], scratch);
        arguments->slot = (void *)(uintptr_t)(hash | 1);
    }
    return arguments ? (uintptr_t)arguments->slot : 0;
}

static void survey_run(void *state, const struct tp_execution *run)
{
    struct tp_rank_export *rank = state;
    struct tp_compilation *compilation = tp_run_compilation(rank, run);
    rank->launches++;
    if (run->timed)
        tp_stats_add(run->autotuning ? &compilation->trials : &compilation->stats, run->duration_ns);
    if (rank->options->all) {
        compilation->sample.launches++;
        if (run->node && !run->node->slot) {
            uint64_t capture[] = {rank->process->index, run->node->facts->time_ns};
            run->node->slot = tp_map_put(&rank->replayed_captures, capture, sizeof capture)->value = rank;
        }
        return;
    }
    const Tpagent__Geometry *geometry = run->geometry->facts;
    uint64_t stack = site_hash(run->site) + (run->node && run->launch ? 3 * site_hash(run->launch->site) : 0);
    uint64_t arguments =
        mix(arguments_hash(run->arguments, &rank->scratch), geometry->grid, 3 * sizeof(uint32_t));
    tp_sample_offer(&compilation->sample, (size_t)rank->options->launches, run->duration_ns, stack,
                    arguments);
}

static void gather_inputs(void *state, const Tpagent__Frame *frame)
{
    struct tp_rank_export *rank = state;
    for (size_t i = 0; i < frame->n_launch_inputs; i++) {
        const Tpagent__LaunchInputs *inputs = frame->launch_inputs[i];
        uint64_t key[] = {rank->process->index, inputs->thread, inputs->launch_ns};
        struct tp_map *map = *inputs->autotune_json ? &rank->choices : &rank->inputs;
        void *copy = tp_arena_clone(&map->keys, &inputs->base, NULL);
        tp_map_put(map, key, sizeof key)->value = copy;
    }
}

bool tp_was_replayed(const struct tp_rank_export *rank, const struct tp_launch *capture)
{
    uint64_t key[] = {rank->process->index, capture->time_ns};
    return tp_map_get(&rank->replayed_captures, key, sizeof key);
}

static uint64_t launches_within(const struct tp_rank_export *rank, uint64_t quota)
{
    uint64_t launches = 0;
    for (size_t i = 0; i < rank->compilations.entries.count; i++) {
        const struct tp_compilation *compilation = rank->compilations.entries.items[i].value;
        launches += TP_MIN(compilation->sample.launches, quota);
    }
    return launches;
}

void tp_survey_rank(struct tp_rank_export *rank)
{
    static const struct tp_consumer consumer = {
        .begin_segment = tp_rank_begin_segment, .frame = gather_inputs, .execution = survey_run};
    for (size_t i = 0; i < rank->processes.count; i++)
        tp_join_process(rank->trace, rank->processes.items[i], &consumer, rank);
    if (rank->options->all)
        return;
    uint64_t quota = (uint64_t)rank->options->launches;
    uint64_t most = TP_MAX(quota, LAUNCHES_PER_FILE);
    while (quota > FEWEST_LAUNCHES_PER_KERNEL && launches_within(rank, quota) > most)
        quota -= quota / 16 + 1;
    for (size_t i = 0; i < rank->compilations.entries.count; i++) {
        struct tp_compilation *compilation = rank->compilations.entries.items[i].value;
        tp_sample_choose(&compilation->sample, quota);
    }
}
