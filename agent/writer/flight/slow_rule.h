// Whether a step was slow for its kind and size. A pure function of the marks given to it.
//
// It only chooses what evidence to keep, and errs towards keeping. The converters judge again, with
// hindsight.
#pragma once

#include "agent/core/channel/records.h"
#include "common/step_count.h"

enum {
    TP_REMEMBERED_LENGTHS = 16,
    TP_STEP_CLASSES = 128,
};

struct tp_slow_stretch {
    uint64_t start_ns;
    // 0 if it was not slow.
    uint64_t end_ns;
    uint64_t usual_ns;
    // By how much it would just have been slow.
    uint64_t margin_ns;
};

struct tp_mark_verdict {
    bool counts_step;
    // The step that the mark ends, and the gap before that if steps have their own starts.
    struct tp_slow_stretch step;
    struct tp_slow_stretch gap;
};

// A zeroed one has seen nothing.
struct tp_slow_rule {
    struct tp_step_counter counter;
    // Of the batch that a server is running, and of the one before it.
    uint32_t batch_sizes[2];
    // That of the last step.
    uint64_t usual_ns;
    struct tp_step_class {
        uint64_t key;
        uint32_t count;
        uint64_t lengths_ns[TP_REMEMBERED_LENGTHS];
    } classes[TP_STEP_CLASSES];
};

struct tp_mark_verdict tp_judge_mark(struct tp_slow_rule *rule, const struct tp_step_record *mark);
// The same for a step that has not ended by that time. Before the first mark, it began at start_ns.
struct tp_slow_stretch tp_judge_open_step(const struct tp_slow_rule *rule, uint64_t start_ns,
                                          uint64_t now_ns);

// Whether marks have their own starts, and so gaps between them.
static inline bool tp_has_gaps(const struct tp_slow_rule *rule)
{
    return rule->counter.rank >= TP_RANK_BLOCK;
}
