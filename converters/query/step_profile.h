// The mean step of a GPU, over the ledgers of some processes. Reports, comparisons and exports all start
// from this. One thread at a time.
#pragma once

#include "converters/profile/summary.h"

// Figures are for one step of one GPU where has_steps, and otherwise sums over the whole run and all GPUs.
struct tp_step_profile {
    // False if a summary is older than steps, or was narrowed to some kernels or ranges.
    bool sought;
    bool has_steps;
    // False if the windows of a budget were too short, or TPAGENT_KERNELS left kernels out. runs, ns and
    // charges are then unknown.
    bool has_ledger;
    // The process with the most compute in steps, which says how they were found, and its mean step. NULL
    // without steps.
    const struct tp_process_summary *leader;
    double leading_ns;
    // The ledgers that count, and those left out because they have no steps or steps of another length.
    size_t gpus;
    size_t other_gpus;
    // Of the timed steps and the interludes of all those GPUs, and how many of the former a GPU had.
    struct tp_stats durations;
    struct tp_stats interludes;
    uint64_t count;
    double mean_ns;
    // How many steps of a GPU the ledger rests on. Fewer than count only under a budget, where ns then need
    // not add up to mean_ns.
    uint64_t accounted;
    // The steady steps that began, summed over the processes. Steady rows of kernels hold their runs, and
    // whatever ran between and after them.
    uint64_t steady_steps;
    double runs;
    double ns[TP_ENTRIES];
    // Communication beside compute, which costs the step nothing.
    double hidden_ns;
    // The mean over those processes of the time between Python samples. 0 if none was sampled.
    double sample_period_ns;
    // All but compute, and the host's timed calls, by falling time. Rows that tp_blame_identity makes equal
    // are one, with the whole stacks of the largest. steps is the share of steps in which the row occurred.
    struct tp_charges charges;
    struct tp_charges calls;
};

// The processes must be from names.
struct tp_step_profile tp_profile_steps(struct tp_names *names, struct tp_process_summary *const *processes,
                                        size_t count);
void tp_step_profile_release(struct tp_step_profile *profile);
// The one with the most compute in steps, or NULL without steps.
const struct tp_gpu_ledger *tp_busiest_ledger(const struct tp_process_summary *process);
// Whether the profile counts that ledger.
bool tp_profile_has(const struct tp_step_profile *profile, const struct tp_gpu_ledger *ledger);
// The share of the steps in which a profile's row occurred. NAN if it rests on samples and is so short that
// they miss it in some steps.
double tp_step_share(const struct tp_step_profile *profile, const struct tp_charge *charge);
// The sum of the charges with that cause.
double tp_profile_cause_ns(const struct tp_step_profile *profile, Tpagent__Cause cause);

static inline struct tp_step_profile tp_summary_steps(const struct tp_summary *summary)
{
    return tp_profile_steps(summary->names, summary->processes, summary->process_count);
}

static inline struct tp_blame tp_wait_alone(struct tp_blame wait)
{
    return (struct tp_blame){
        .cause = wait.cause, .detail = wait.detail, .stack = wait.stack, .inferred = wait.inferred};
}

// The host code after a wait, for a wait's blame that has other. It is the cause where the wait is not new.
struct tp_blame tp_code_after_wait(struct tp_blame wait);
// The blame with only the user's own frames, and without the line within a function that was sampled.
struct tp_blame tp_blame_identity(struct tp_names *names, struct tp_blame blame);
