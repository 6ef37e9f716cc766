#include "converters/formats/tritonparse/sample.h"

enum {
    MAX_SLOWEST = 16,
};

struct tp_candidate {
    uint64_t ordinal;
    uint64_t duration_ns;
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
    offer_as_slow(sample, (struct tp_candidate){sample->launches++, duration_ns});
    void *value = (void *)(uintptr_t)sample->launches;
    struct tp_map *stacks = &sample->by_stack, *arguments = &sample->by_arguments;
    if (stacks->entries.count < limit || tp_map_get(stacks, &stack_hash, sizeof stack_hash))
        tp_map_put(stacks, &stack_hash, sizeof stack_hash)->value = value;
    if (arguments->entries.count < limit && !tp_map_get(arguments, &arguments_hash, sizeof arguments_hash))
        tp_map_put(arguments, &arguments_hash, sizeof arguments_hash)->value = value;
}

static void choose(struct tp_sample *sample, struct tp_map *taken, size_t quota, uint64_t ordinal)
{
    if (sample->chosen.count < quota && tp_map_add(taken, &ordinal, sizeof ordinal))
        TP_PUSH(sample->chosen, ordinal);
}

void tp_sample_choose(struct tp_sample *sample, size_t quota)
{
    TP_SCOPED(tp_map) taken = {0};
    quota = TP_MIN(quota, sample->launches);
    for (size_t i = 0; i < sample->slowest.count && i <= quota / 8; i++)
        choose(sample, &taken, quota, sample->slowest.items[i].ordinal);
    for (size_t i = 0; i < sample->by_stack.entries.count || i < sample->by_arguments.entries.count; i++) {
        if (i < sample->by_stack.entries.count)
            choose(sample, &taken, quota, (uintptr_t)sample->by_stack.entries.items[i].value - 1);
        if (i < sample->by_arguments.entries.count)
            choose(sample, &taken, quota, (uintptr_t)sample->by_arguments.entries.items[i].value - 1);
    }
    // Where the spread meets launches that are taken, a second one fills up.
    for (size_t steps = quota - sample->chosen.count; sample->chosen.count < quota; steps = quota)
        for (size_t i = 0; i < steps; i++)
            choose(sample, &taken, quota, (uint64_t)((unsigned __int128)sample->launches * i / steps));
    TP_SORT_BY(ordinal, sample->chosen, *ordinal);
}

bool tp_sample_keeps_next(struct tp_sample *sample)
{
    bool keeps = sample->kept < sample->chosen.count && sample->chosen.items[sample->kept] == sample->asked;
    sample->asked++;
    sample->kept += keeps;
    return keeps;
}

void tp_sample_free(struct tp_sample *sample)
{
    free(sample->slowest.items);
    free(sample->chosen.items);
    tp_map_release(&sample->by_stack);
    tp_map_release(&sample->by_arguments);
}
