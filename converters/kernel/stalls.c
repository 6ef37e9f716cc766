#include "converters/kernel/stalls.h"

#include <string.h>

#include "common/count.h"

void tp_count_stalls(struct tp_stall_counts *counts, const char *reason, uint64_t samples)
{
    size_t at = 0;
    while (at < counts->reasons.count && counts->reasons.items[at].reason != reason)
        at++;
    if (at == counts->reasons.count)
        TP_PUSH(counts->reasons, (struct tp_stall_count){reason, 0});
    struct tp_stall_count *reasons = counts->reasons.items, grown = {reason, reasons[at].samples + samples};
    for (; at && reasons[at - 1].samples < grown.samples; at--)
        reasons[at] = reasons[at - 1];
    reasons[at] = grown;
    counts->samples += samples;
}

const char *tp_stall_words(const char *reason)
{
    static const char *const words[][2] = {
        {"long_scoreboard", "waiting for a load from global memory"},
        {"lg_throttle", "queueing for global memory, as scattered accesses do"},
        {"short_scoreboard", "waiting for shared memory or a special function"},
        {"mio_throttle", "queueing for the memory pipeline"},
        {"tex_throttle", "queueing for the texture unit"},
        {"math_pipe_throttle", "queueing for an arithmetic unit"},
        {"wait", "waiting for the result of earlier arithmetic"},
        {"gmma", "waiting for the tensor cores"},
        {"warpgroup_arrive", "waiting for the other warps of a tensor-core product"},
        {"barrier", "waiting for other warps at a barrier"},
        {"membar", "waiting at a memory fence"},
        {"drain", "waiting for its stores before it exits"},
        {"branch_resolving", "waiting for a branch's target"},
        {"no_instructions", "waiting for instructions to be fetched"},
        {"imc_miss", "waiting for constant memory"},
        {"dispatch_stall", "held back by the dispatcher"},
        {"sleeping", "asleep"},
        {"selected", "executing"},
        {"not_selected", "ready, while the SM computes for other warps"},
        {"misc", "waiting for other hardware"},
    };
    for (size_t i = 0; i < TP_COUNT(words); i++)
        if (strcmp(reason, words[i][0]) == 0)
            return words[i][1];
    return reason;
}
