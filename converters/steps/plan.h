// Decides from a sample how all of a process's events are cut into steps, and gives each point its role.
#pragma once

#include "converters/steps/points.h"
#include "converters/trace/periods.h"

// Of the roles' kinds, the one that the main loop has most of.
#define TP_LEADING_KIND 1

struct tp_plan {
    // STEP_SOURCE_NONE if the sample has no steps.
    Tpagent__StepSource source;
    // An optimizer's marks end the steps, and no opener begins them.
    bool by_marks;
    // If not NULL, optimizers take turns, and a step ends with the last of this one's marks in a row.
    const struct tp_point *last_optimizer;
    // The heaviest call of the main loop. NULL if nothing but marks gives the steps.
    const struct tp_point *leading;
    // How often a pass of training visits the point with role.forward.
    uint32_t forward_visits;
    // The main loop does not train, so it may be a server that waits for work.
    bool may_serve;
    // By a role's kind. Names last as long as the points do.
    struct tp_planned_kind {
        const char *name;
        bool beside;
        bool apart;
        // Where each GPU or each layer has a turn of the loop, so many turns make a step.
        uint32_t stride;
        // Each step is one visit of a call, and no turn of a loop.
        bool is_one_call;
    } kinds[TP_MAX_STEP_KINDS];
    uint8_t last_kind;
};

// The events must be in the order of time. is_whole says that they reach to the end of the program.
struct tp_plan tp_plan_steps(struct tp_points *points, const struct tp_event *events, size_t count,
                             bool is_whole, const struct tp_periods *preparations);

// A point that the sample lacks has the role of the one around it.
static inline const struct tp_role *tp_role_of(const struct tp_point *point)
{
    size_t grain = point->grain;
    while (grain && !point->at[grain]->role.kind)
        grain--;
    return &point->at[grain]->role;
}

// The thread of the steps, or 0 once several have had them.
static inline uint32_t tp_thread_of_steps(const struct tp_plan *plan)
{
    return plan->leading && !plan->leading->has_other_threads ? plan->leading->thread : 0;
}
