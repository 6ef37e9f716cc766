// The first reading of a rank: each kernel's statistics, and the launches that stand for it.
#include "converters/formats/tritonparse/rank.h"
#include "proto/hash.h"

enum {
    // At 5 to 10 kB each, these keep a file well below the 700 MB at which tritonparse's viewer fails.
    LAUNCHES_PER_FILE = 20000,
    FEWEST_LAUNCHES_PER_KERNEL = 4,
};

// Hashes go by content, as ids differ between segments. A slot holds its entry's hash, made odd.
static uint64_t stack_hash(const struct tp_site *site)
{
    struct tp_stack *stack = tp_shown_stack(site);
    if (stack && !stack->slot) {
        uint64_t hash = 0;
        for (size_t i = 0; i < stack->depth; i++) {
            const Tpagent__Location *frame = stack->locations[i]->facts;
            hash =
                tp_hash_text(tp_hash_text(hash + frame->line + frame->offset, frame->file), frame->function);
        }
        stack->slot = (void *)(uintptr_t)(hash | 1);
    }
    return stack ? (uintptr_t)stack->slot : 0;
}

static uint64_t arguments_hash(struct tp_arguments *arguments)
{
    if (!arguments || arguments->slot)
        return arguments ? (uintptr_t)arguments->slot : 0;
    uint64_t hash = tp_hash_text(0, arguments->facts->note);
    TP_SCOPED(tp_buffer) packed = {0};
    for (size_t i = 0; i < arguments->facts->n_values; i++) {
        // A tensor at another address is the same argument to a reader.
        Tpagent__Value value = *arguments->facts->values[i];
        Tpagent__Tensor tensor;
        if (value.kind_case == TPAGENT__VALUE__KIND_TENSOR) {
            tensor = *value.tensor;
            tensor.data_ptr = 0;
            value.tensor = &tensor;
        }
        packed.size = 0;
        tp_buffer_message(&packed, &value.base);
        hash = XXH3_64bits_withSeed(packed.data, packed.size, hash);
    }
    arguments->slot = (void *)(uintptr_t)(hash | 1);
    return hash | 1;
}

static void survey_run(void *state, const struct tp_execution *run)
{
    struct tp_rank_export *rank = state;
    struct tp_compilation *compilation = tp_run_compilation(rank, run);
    if (run->timed)
        tp_stats_add(run->autotuning ? &compilation->trials : &compilation->stats, run->duration_ns);
    if (rank->request->all) {
        compilation->sample.launches++;
        if (run->node && !run->node->slot) {
            uint64_t capture[] = {rank->process->index, run->node->facts->time_ns};
            run->node->slot = tp_map_put(&rank->replayed_captures, capture, sizeof capture)->value = rank;
        }
        return;
    }
    uint64_t stack =
        stack_hash(run->site) + (run->node && run->launch ? 3 * stack_hash(run->launch->site) : 0);
    uint64_t arguments = XXH3_64bits_withSeed(run->geometry->facts->grid, 3 * sizeof(uint32_t),
                                              arguments_hash(run->arguments));
    tp_sample_offer(&compilation->sample, (size_t)rank->request->launches, run->duration_ns, stack,
                    arguments);
}

static void gather_inputs(void *state, const Tpagent__Frame *frame)
{
    struct tp_rank_export *rank = state;
    TP_EACH_OF(inputs, frame, launch_inputs) {
        uint64_t key[] = {rank->process->index, inputs->thread, inputs->launch_ns};
        struct tp_map *map = *inputs->autotune_json ? &rank->choices : &rank->inputs;
        void *copy = tp_arena_clone(&map->keys, &inputs->base, NULL);
        tp_map_put(map, key, sizeof key)->value = copy;
    }
}

const Tpagent__LaunchInputs *tp_inputs_of(const struct tp_rank_export *rank, const struct tp_execution *run)
{
    if (!rank->inputs.entries.count || run->node || !run->launch || !run->site ||
        !tp_has_named_arguments(run->kernel, run->arguments))
        return NULL;
    uint64_t key[] = {rank->process->index, run->site->facts->thread, run->launch->time_ns};
    return tp_map_get(&rank->inputs, key, sizeof key);
}

static uint64_t launches_within(const struct tp_rank_export *rank, uint64_t quota)
{
    uint64_t launches = 0;
    TP_EACH(entry, rank->compilations.entries)
        launches += TP_MIN(((struct tp_compilation *)entry->value)->sample.launches, quota);
    return launches;
}

void tp_survey_rank(struct tp_rank_export *rank)
{
    static const struct tp_consumer consumer = {.frame = gather_inputs, .execution = survey_run};
    TP_EACH(process, rank->processes) {
        rank->process = *process;
        tp_join_process(rank->request->trace, *process, &consumer, rank);
    }
    if (rank->request->all)
        return;
    uint64_t quota = (uint64_t)rank->request->launches;
    uint64_t most = TP_MAX(quota, LAUNCHES_PER_FILE);
    while (quota > FEWEST_LAUNCHES_PER_KERNEL && launches_within(rank, quota) > most)
        quota -= quota / 16 + 1;
    TP_EACH(entry, rank->compilations.entries)
        tp_sample_choose(&((struct tp_compilation *)entry->value)->sample, quota);
}
