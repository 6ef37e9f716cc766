// Whether the program has stalled. A pure function of what has been seen.
//
// Any sign of work says that it has not. Launches are the surest, but are seen only while CUPTI is attached.
// Step marks, collectives and the GPU's activity are seen without it. When those stop, and do not settle the
// matter, a window is opened to listen for launches.
#pragma once

#include "agent/core/progress.h"

// As in tp_program_progress.
struct tp_stall_facts {
    uint64_t now_ns;
    uint64_t hang_after_ns;
    // Time before this, such as a pause of the agent, does not count.
    uint64_t watched_since_ns;
    uint64_t step_ns, step_period_ns, collective_ns, launch_ns;
    // A server has said so at step_ns, and its kernels have ended.
    bool has_no_work;
    uint64_t listening_since_ns;
    enum tp_gpu_activity gpu_activity;
    uint64_t gpu_worked_ns;
};

struct tp_stall_verdict {
    // From when on the program is known to have done nothing, or 0 if it has not stalled.
    uint64_t since_ns;
    bool wants_window;
};

struct tp_stall_verdict tp_judge_stall(const struct tp_stall_facts *facts);
