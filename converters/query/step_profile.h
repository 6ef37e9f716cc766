// The mean step of a GPU, in the main loop or of one kind, over the ledgers of some processes. Reports,
// comparisons and exports all start from this. One thread at a time.
#pragma once

#include "converters/knowledge/fixes.h"
#include "converters/profile/ledger.h"
#include "converters/profile/query.h"
#include "converters/query/main_place.h"

// Figures are for one step of one GPU where has_steps, and otherwise sums over the whole run and all GPUs.
struct tp_step_profile {
    // NULL for the main loop.
    const char *kind;
    // False if steps were not sought in some process, as when only some kernels or ranges were selected.
    bool sought;
    bool has_steps;
    // False if the windows of a budget were too short, or TPAGENT_KERNELS left kernels out. runs, ns and
    // costs are then unknown.
    bool has_ledger;
    // The process with the most compute in steps, which says how they were found, and its mean step. NULL
    // without steps.
    const struct tp_process_summary *leader;
    double leading_ns;
    // The ledgers that count, and those left out because they have no steps or steps of another length.
    size_t gpus;
    size_t other_gpus;
    // Those that have the former.
    size_t processes;
    // Of the timed steps of all those GPUs, and how many a GPU had.
    struct tp_stats durations;
    uint64_t count;
    double mean_ns;
    // Further steps of a process, which a scheduled window slowed. Outputs count them, but not their time.
    uint64_t slowed;
    // How many steps of a GPU the ledger rests on. Fewer than count only under a budget, where ns then need
    // not add up to mean_ns.
    uint64_t accounted;
    // The steady steps that began, summed over the processes. Steady rows of kernels hold their runs, and
    // whatever ran between and after them.
    uint64_t steady_steps;
    // Those whose runs tp_add_kind_rows gives, or 0 if that is not known.
    double run_steps;
    // For one GPU: how often it left the main loop for this kind, or for any, and for how long in all.
    double beside_series;
    double beside_ns;
    double runs;
    // The entries, and their sum.
    double ns[TP_ENTRIES];
    double total_ns;
    // Communication beside compute, which costs the step nothing.
    double hidden_ns;
    // The mean over those processes of the time between Python samples. 0 if none was sampled.
    double sample_period_ns;
    // All but compute, and the host's timed calls, by falling time. Rows that tp_cause_identity makes equal
    // are one, with the whole stacks of the largest. steps is the share of steps in which the row occurred.
    struct tp_table costs;
    struct tp_table calls;
    // TP_SAVING_ROWS, with one row for each fix, and TP_OVERLAP_ROWS.
    struct tp_table savings;
    struct tp_table overlaps;
    // Only for a kind: the TP_LOAD_ROWS of all those GPUs, without device and kind.
    struct tp_table loads;
};

struct tp_step_profile tp_summary_steps(const struct tp_summary *summary);
// Over those of the main loop's GPUs that have such steps. kind is from the summary's names.
struct tp_step_profile tp_kind_steps(const struct tp_summary *summary,
                                     const struct tp_step_profile *main_loop, const char *kind);
// What lies between the main loop's steps, for each of them. Only has_ledger, ns without compute and costs
// are set.
struct tp_step_profile tp_between_steps(const struct tp_summary *summary,
                                        const struct tp_step_profile *main_loop);
// The rows of the GPUs that the profile counts, without their device. The caller releases them.
struct tp_table tp_profile_rows(const struct tp_summary *summary, const struct tp_step_profile *profile,
                                enum tp_breakdown breakdown);
// The process must be from names.
struct tp_step_profile tp_process_steps(struct tp_names *names, struct tp_process_summary **process);
void tp_step_profile_release(struct tp_step_profile *profile);
// Whether the profile counts the GPU that has this ledger of the main loop.
bool tp_profile_has(const struct tp_step_profile *profile, const struct tp_gpu_ledger *ledger);
// The share of the steps in which a profile's row occurred. NAN if it rests on samples and is so short that
// they miss it in some steps.
double tp_step_share(const struct tp_step_profile *profile, const struct tp_row *cost);
// The sum of the costs with that cause.
double tp_profile_cause_ns(const struct tp_step_profile *profile, enum tp_cause cause);

// A shorter start-up is not worth a word.
#define TP_NOTABLE_START_UP_NS 1e9

static inline uint64_t tp_counted_steps(const struct tp_step_profile *profile)
{
    return profile->count + profile->slowed;
}

static inline struct tp_key tp_wait_alone(struct tp_key wait)
{
    return (struct tp_key){
        .cause = wait.cause, .detail = wait.detail, .stack = wait.stack, .inferred = wait.inferred};
}

// The host code after a wait, for a wait's key that has other. It is the cause where the wait is not new.
struct tp_key tp_code_after_wait(struct tp_key wait);
