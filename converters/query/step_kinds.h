// The kinds of step in a summary, each with its mean step, its sizes and what they cost. They point into the
// summary. One thread at a time.
#pragma once

#include "converters/query/load_fit.h"
#include "converters/query/step_profile.h"

struct tp_kind_profile {
    // steps.kind is its name, and steps.loads has its time by size.
    struct tp_step_profile steps;
    bool beside;
    struct tp_load_figures load;
    struct tp_load_fit fit;
};

struct tp_kind_profiles {
    // Those of the main loop and then those beside it, each by their falling time. Of very many, the first.
    TP_ARRAY(struct tp_kind_profile) list;
};

// Empty unless the main loop has steps.
struct tp_kind_profiles tp_summary_kinds(const struct tp_summary *summary,
                                         const struct tp_step_profile *main_loop);
void tp_kind_profiles_release(struct tp_kind_profiles *kinds);
