#include "agent/sources/host/stall_rule.h"

enum {
    // A slow loop may do nothing that we see for most of a step.
    MISSED_STEPS = 3,
};

struct tp_stall_verdict tp_judge_stall(const struct tp_stall_facts *facts)
{
    uint64_t mark_ns = tp_max(facts->step_ns, facts->collective_ns);
    if (!mark_ns && !facts->launch_ns)
        return (struct tp_stall_verdict){0};
    uint64_t patience_ns = tp_max(facts->hang_after_ns, MISSED_STEPS * facts->step_period_ns);
    // Half of it passes before a window is asked for, and half in the window.
    uint64_t half_ns = patience_ns / 2;
    if (facts->has_no_work && facts->launch_ns <= facts->step_ns + half_ns &&
        facts->gpu_activity != TP_GPU_SPINNING)
        return (struct tp_stall_verdict){0};

    // These signs say nothing of a program that has been seen to launch long after they stopped.
    uint64_t sign_ns = tp_max(mark_ns, facts->gpu_worked_ns);
    bool signs_tell = sign_ns && facts->launch_ns <= sign_ns + half_ns;
    uint64_t since_ns = tp_max(tp_max(facts->launch_ns, sign_ns), signs_tell ? 0 : facts->listening_since_ns);
    uint64_t silence_ns = facts->now_ns - tp_min(facts->now_ns, tp_max(since_ns, facts->watched_since_ns));

    bool has_listened = facts->listening_since_ns && facts->now_ns >= facts->listening_since_ns + half_ns;
    bool gpu_agrees = signs_tell && ((mark_ns && facts->gpu_activity == TP_GPU_IDLE) ||
                                     (facts->collective_ns && facts->gpu_activity == TP_GPU_SPINNING));
    return (struct tp_stall_verdict){
        .since_ns = silence_ns > patience_ns && (has_listened || gpu_agrees) ? since_ns : 0,
        .wants_window = silence_ns > half_ns && signs_tell && !gpu_agrees && !facts->listening_since_ns,
    };
}
