// Where a process's steps lie in the host's time. steps/step_finder.h fills this in. A run belongs to the
// step in which it was launched.
#pragma once

#include "converters/trace/periods.h"
#include "proto/summary.pb-c.h"

enum {
    TP_MAX_STEP_KINDS = 16,
};

struct tp_step_kind {
    // Such as "train", "decode" or a loop's function. It may be the user's text.
    const char *name;
    // Its loop runs beside the main one, as an evaluation does. Its steps count only towards their kind.
    bool beside;
    // That loop wholly precedes or follows the main one, and so has a warm-up of its own.
    bool apart;
    // Its steady steps that began, listed or not.
    uint64_t steady_count;
    // Some of those are not probed. Otherwise the probed ones are timed all the same.
    bool has_unprobed;
};

// What a step was given to do. Each is 0 where it is not known.
struct tp_load {
    uint32_t requests;
    uint32_t tokens;
    uint32_t samples;
    // The tokens that were computed, padding included.
    uint32_t padded_tokens;
};

struct tp_step {
    uint64_t start_ns;
    uint64_t end_ns;
    // From 0, over all kinds, warm-up included.
    uint32_t number;
    // The steps that it stands for in sums: itself, and unlisted ones like it.
    uint32_t weight;
    struct tp_load load;
    // The one that marked it or launched its work, or 0.
    uint32_t thread;
    // In tp_steps.kinds.
    uint8_t kind;
    // Listed only because it is long. What does not go by weight leaves it out.
    bool favoured : 1;
    bool warm_up : 1;
    // Every launch of it and of the step before it was recorded. Otherwise only its time is known.
    bool observed : 1;
    // Operators were recorded during all of it, or during some of it, which slows it.
    bool has_operators : 1;
    bool probed : 1;
    // A scheduled window slowed it, and other steps give the step time. It may have a ledger all the same.
    bool slowed : 1;
};

// Zeroed, it has no steps and no warm-up.
struct tp_steps {
    // Those that were seen to end, in order and without overlap. Of very many, a sample.
    TP_ARRAY(struct tp_step) list;
    bool is_sample;
    // Steps of other threads that began during a listed one, by their starts. None counts as observed, since
    // the GPU's work cannot be divided between them.
    TP_ARRAY(struct tp_step) overlapping;
    Tpagent__StepSource source;
    struct {
        struct tp_step_kind items[TP_MAX_STEP_KINDS];
        size_t count;
    } kinds;
    // When the program had nothing to do. These periods lie between steps.
    struct tp_periods no_work;
    // They come from marks, which go on between windows.
    bool are_marked;
    // What marks them, if it has a name: the glob of the NVTX ranges, the function or the framework.
    const char *glob;
    // Launches before this time are warm-up. A later loop's shows only in its steps.
    uint64_t steady_from_ns;
    // The main loop's steps that began, listed or not.
    uint64_t warm_up_count;
    uint64_t steady_count;
};

static inline bool tp_step_is_beside(const struct tp_steps *steps, const struct tp_step *step)
{
    return steps->kinds.items[step->kind].beside;
}

// Nothing marks them, so each runs from its first launch to that of the next.
static inline bool tp_steps_begin_at_launch(const struct tp_steps *steps)
{
    return steps->source == TPAGENT__STEP_SOURCE__STEP_SOURCE_LAUNCHES ||
           steps->source == TPAGENT__STEP_SOURCE__STEP_SOURCE_REPLAYS;
}

// The listed step around that time, or NULL. *hint starts as 0, and makes nearby times quick: it is left at
// the first step that ends after that time, or at their count.
static inline const struct tp_step *tp_step_at(const struct tp_steps *steps, uint64_t time_ns, size_t *hint)
{
    const struct tp_step *list = steps->list.items;
    size_t count = steps->list.count, at = *hint;
    at += at < count && list[at].end_ns <= time_ns;
    if ((at < count && list[at].end_ns <= time_ns) || (at && list[at - 1].end_ns > time_ns))
        TP_FIRST_WHERE(at, count, list[at].end_ns > time_ns);
    *hint = at;
    return at < count && list[at].start_ns <= time_ns ? &list[at] : NULL;
}

// Whether it counts towards the ledger, if it is observed, and towards the step time, unless it is slowed.
static inline bool tp_step_is_timed(const struct tp_steps *steps, const struct tp_step *step)
{
    return !step->warm_up && (!step->probed || !steps->kinds.items[step->kind].has_unprobed);
}

// Where no other step gives a kind's time, those that a window slowed have to.
static inline void tp_steps_time_the_slowed_if_alone(struct tp_steps *steps)
{
    bool has_time[TP_MAX_STEP_KINDS] = {0};
    TP_EACH(step, steps->list)
        has_time[step->kind] |= !step->warm_up && !step->probed && !step->slowed;
    TP_EACH(step, steps->list)
        step->slowed &= has_time[step->kind];
}
