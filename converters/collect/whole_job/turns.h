// When each of a process's listed steps was done, and which of them were slow.
//
// A host that runs ahead of its GPU makes many short steps and then waits for them all, and a pause of its
// own may cost nothing. So a step counts as done only once its kernels are. Where those were not recorded,
// each step is taken to need as much of the GPU as the lighter of the recorded ones did.
#pragma once

#include "converters/collect/whole_job/usual.h"
#include "converters/trace/events.h"

// A step, and the gap before it.
struct tp_turn {
    // From tp_turns_settle. Before that, they are the ends of the last runs of the gap and of the step.
    uint64_t began_ns;
    uint64_t done_ns;
    float kernel_ns;
    // The time of its longest run, and that run's cause number if it is long enough to matter.
    uint16_t longest_ms;
    uint16_t longest_cause;
};

struct tp_turns {
    const struct tp_steps *steps;
    // One for each listed step.
    struct tp_turn *items;
};

// A length's position is twice that of its step, and 1 more unless it is the gap before that.
static inline uint32_t tp_turn_position(size_t step, bool is_gap)
{
    return (uint32_t)(2 * step + !is_gap);
}

static inline bool tp_is_gap(uint32_t position)
{
    return position % 2 == 0;
}

// Whether no step is missing between that one and the one listed before it.
static inline bool tp_follows_directly(const struct tp_steps *steps, size_t step)
{
    return step && steps->list.items[step - 1].number + 1 == steps->list.items[step].number;
}

// The part of the job that the step belongs to, if it is not slow.
enum tp_part tp_part_of_step(const struct tp_steps *steps, const struct tp_step *step);

// Each gives the caller an array. The first goes by the host alone, and is for choosing where to gather
// evidence. Its number is bounded, and it holds all that the second finds for the host's reasons.
tp_lengths tp_suspect_turns(const struct tp_steps *steps);
tp_lengths tp_slow_turns(const struct tp_turns *turns);

// Call after the last run.
void tp_turns_settle(struct tp_turns *turns);
// The kernel time of a usual step around that one, or 0 if it is not known.
uint64_t tp_usual_kernel_ns(const struct tp_turns *turns, size_t step);
