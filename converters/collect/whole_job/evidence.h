// Gathers, in one pass over a process, what its stepping thread did in each stretch of its life. All usual
// steps share one stretch, and each suspect has its own, so memory does not grow with the job. One thread at
// a time.
//
// A sample stands for the time since the one before it. A driver call is timed exactly, so its time is moved
// from the samples at its stack to the call.
#pragma once

#include "converters/collect/sample_pace.h"
#include "converters/collect/whole_job/doings.h"
#include "converters/collect/whole_job/turns.h"
#include "converters/profile/summary.h"

enum tp_stretch {
    // Before the first step, and between those of the warm-up.
    TP_STRETCH_START_UP,
    TP_STRETCH_WARM_UP,
    TP_STRETCH_STEPS,
    // Steps that are an evaluation or a checkpoint themselves.
    TP_STRETCH_BESIDE,
    TP_STRETCH_BETWEEN,
    // After the last step.
    TP_STRETCH_TAIL,
    // This and all higher numbers are those of evidence.suspects.
    TP_STRETCH_SUSPECT,
};

// One cause in one stretch.
struct tp_sighting {
    uint32_t stretch;
    uint32_t cause;
    double ns;
    uint64_t first_ns;
    uint64_t last_ns;
};

// What a sample of a GPU's state showed, and the one before it did not.
struct tp_gpu_trouble {
    uint64_t time_ns;
    const char *text;
};

// The time to divide. Steps and gaps outside it only show what is usual.
struct tp_piece {
    // 0 for a piece that begins with the process.
    uint64_t start_ns;
    uint64_t end_ns;
    // Its start-up is over, and is not among what is read.
    bool is_under_way;
};

struct tp_evidence {
    const struct tp_process *process;
    struct tp_piece piece;
    struct tp_doings doings;
    struct tp_turns turns;
    tp_lengths suspects;
    // From tp_evidence_settle.
    tp_lengths slow;
    // By stretch and cause. tp_evidence_settle sorts them by stretch, and the longest first.
    TP_ARRAY(struct tp_sighting) sightings;
    TP_ARRAY(Tpagent__CpuShortage) shortages;
    TP_ARRAY(struct tp_gpu_trouble) gpu_troubles;
    // When nothing was recorded, when only marks were, and both together.
    struct tp_periods paused;
    struct tp_periods between_windows;
    struct tp_periods unseen;
    // Without steps, the start-up ends here.
    uint64_t steady_ns;
    // The end of the last run.
    uint64_t worked_ns;
    // The last sample, and the last in which the thread was blocked for lack of work.
    uint64_t last_sample_ns;
    uint64_t waited_ns;
    // Since when it hangs, or 0.
    uint64_t hung_ns;

    // The rest serves the pass.
    struct tp_gpu_trouble last_gpu_samples[TP_MAX_SUMMARY_DEVICES];
    struct tp_map positions;
    struct tp_map sampled_threads;
    struct tp_sample_pace pace;
    // Of the last sample that counted, in a window and in flight.
    uint64_t sampled_ns[2];
    uint64_t launched_ns;
    uint64_t captured_ns;
    size_t sample_hint;
    size_t run_hint;
};

// Its state is the evidence. It uses no entry's slot.
extern const struct tp_consumer tp_evidence_consumer;

// The process's steps must have been sought.
void tp_evidence_init(struct tp_evidence *evidence, const struct tp_process *process);
// Call before the first event, to divide less than the process's whole life.
void tp_evidence_narrow(struct tp_evidence *evidence, struct tp_piece piece);
// Call after the last segment.
void tp_evidence_settle(struct tp_evidence *evidence);
void tp_evidence_release(struct tp_evidence *evidence);

struct tp_sightings {
    const struct tp_sighting *items;
    size_t count;
};

// Both are for settled evidence. The second is empty for a turn that was no suspect.
struct tp_sightings tp_sightings_in(const struct tp_evidence *evidence, uint32_t stretch);
struct tp_sightings tp_sightings_of_turn(const struct tp_evidence *evidence, uint32_t position);

static inline const struct tp_key *tp_key_of(const struct tp_evidence *evidence,
                                             const struct tp_sighting *sighting)
{
    return tp_cause_at(&evidence->doings.causes, sighting->cause);
}
