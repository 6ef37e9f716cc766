#include "converters/formats/tritonparse/sample.h"

enum {
    MAX_SLOWEST = 16,
};

static void offer_as_slow(struct tp_sample *sample, struct tp_candidate candidate)
{
    if (sample->slowest.count < MAX_SLOWEST)
        TP_PUSH(sample->slowest, candidate);
    else if (candidate.duration_ns <= sample->slowest.items[MAX_SLOWEST - 1].duration_ns)
        return;
    size_t at = sample->slowest.count - 1;
    for (; at && sample->slowest.items[at - 1].duration_ns < candidate.duration_ns; at--)
        sample->slowest.items[at] = sample->slowest.items[at - 1];
    sample->slowest.items[at] = candidate;
}

void tp_sample_offer(struct tp_sample *sample, size_t limit, uint64_t duration_ns, uint64_t stack_hash,
                     uint64_t arguments_hash)
{
    uint64_t ordinal = sample->launches++;
    offer_as_slow(sample, (struct tp_candidate){ordinal, duration_ns});

    uintptr_t position = (uintptr_t)tp_map_get(&sample->stacks, &stack_hash, sizeof stack_hash);
    if (position) {
        sample->by_stack.items[position - 1] = ordinal;
    } else if (sample->by_stack.count < limit) {
        TP_PUSH(sample->by_stack, ordinal);
        tp_map_put(&sample->stacks, &stack_hash, sizeof stack_hash)->value = (void *)sample->by_stack.count;
    }
    if (sample->by_arguments.count < limit &&
        tp_map_add(&sample->argument_sets, &arguments_hash, sizeof arguments_hash))
        TP_PUSH(sample->by_arguments, ordinal);
}

static void choose(struct tp_sample *sample, struct tp_map *taken, size_t quota, uint64_t ordinal)
{
    if (sample->chosen.count < quota && tp_map_add(taken, &ordinal, sizeof ordinal))
        TP_PUSH(sample->chosen, ordinal);
}

static int by_ordinal(const void *left, const void *right)
{
    return TP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

void tp_sample_choose(struct tp_sample *sample, size_t quota)
{
    struct tp_map taken = {0};
    quota = TP_MIN(quota, sample->launches);
    for (size_t i = 0; i < sample->slowest.count && i <= quota / 8; i++)
        choose(sample, &taken, quota, sample->slowest.items[i].ordinal);
    for (size_t i = 0; i < sample->by_stack.count || i < sample->by_arguments.count; i++) {
        if (i < sample->by_stack.count)
            choose(sample, &taken, quota, sample->by_stack.items[i]);
        if (i < sample->by_arguments.count)
            choose(sample, &taken, quota, sample->by_arguments.items[i]);
    }
    // Where the spread meets launches that are taken, a second one fills up.
    for (size_t steps = quota - sample->chosen.count; sample->chosen.count < quota; steps = quota)
        for (size_t i = 0; i < steps; i++)
            choose(sample, &taken, quota, (uint64_t)((unsigned __int128)sample->launches * i / steps));
    TP_SORT(sample->chosen, by_ordinal);
    tp_map_release(&taken);
}

bool tp_sample_keeps(struct tp_sample *sample, uint64_t ordinal)
{
    bool keeps = sample->passed < sample->chosen.count && sample->chosen.items[sample->passed] == ordinal;
    sample->passed += keeps;
    return keeps;
}

void tp_sample_free(struct tp_sample *sample)
{
    free(sample->slowest.items);
    free(sample->by_stack.items);
    free(sample->by_arguments.items);
    free(sample->chosen.items);
    tp_map_release(&sample->stacks);
    tp_map_release(&sample->argument_sets);
}
