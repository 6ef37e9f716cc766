#include "agent/sources/cupti/detach_rule.h"

#define LONE_LAUNCHER_FOR TP_SECOND

enum {
    CUPTI_OF_CUDA_12_8 = 26,
};

static const char *obstacle_in(const struct tp_detach_facts *facts)
{
    if (facts->has_guest)
        return "another profiler in the program has used it";
    if (facts->has_fault)
        return "the GPU has faulted";
    if (facts->cupti_version < CUPTI_OF_CUDA_12_8)
        return "it is older than CUDA 12.8";
    if (facts->has_special_collector)
        return "line samples, tensor data and hardware tracing need it";
    if (facts->devices > 1)
        return "the process uses several GPUs";
    // A replay that overlaps the detach gives an illegal address. The thread that detaches is in none.
    if (facts->habits.replayer == TP_SEVERAL_THREADS)
        return "several threads replay graphs";
    // Launches that overlap the detach have crashed CUPTI.
    if (facts->habits.launcher_changed_ns &&
        facts->now_ns < facts->habits.launcher_changed_ns + LONE_LAUNCHER_FOR)
        return "several threads launch kernels";
    // The graph keeps a part of its instrumentation, and its next launch fails.
    if (facts->habits.seen & TP_HABIT_UNRECORDED_REPLAYS)
        return "a graph has been replayed with kernel records off";
    if (facts->has_conditional_graphs)
        return "a later window would miss the runs in a graph's loops";
    return NULL;
}

struct tp_detach_plan tp_plan_detach(const struct tp_detach_facts *facts)
{
    const char *obstacle = obstacle_in(facts);
    // Detaching stops every thread's CUDA calls and may wait for the GPU. A running collective may in turn be
    // waiting for one of those threads, or for a rank that is.
    bool waits_for_others = tp_waits_for_other_ranks(facts);
    if (!obstacle && waits_for_others && !facts->steps_go_on)
        obstacle = "collectives may be running, and no step is marked";
    if (obstacle)
        return (struct tp_detach_plan){TP_DETACH_NEVER, .obstacle = obstacle};
    return (struct tp_detach_plan){waits_for_others ? TP_DETACH_AT_AN_IDLE_STEP : TP_DETACH_AT_A_CALL,
                                   .thread = facts->habits.replayer};
}
