#include "converters/query/step_profile.h"

#include "converters/knowledge/naming.h"

#include <math.h>

// GPUs whose steps differ by more than this factor run different loops, and their mean would be neither's.
#define LIKE_STEPS 2.0
// The agent's samples of Python are up to this many periods apart.
#define LONGEST_UNSAMPLED 1.5

static const struct tp_call *sampled_function(struct tp_names *names, const struct tp_call *path)
{
    if (!path || !path->line)
        return path;
    struct tp_call function = *path;
    function.line = 1;
    function.source = tp_names_text(names, "");
    function.source_digest = 0;
    return tp_names_call(names, function);
}

struct tp_blame tp_blame_identity(struct tp_names *names, struct tp_blame blame)
{
    blame.stack = tp_user_path(names, blame.stack);
    blame.other = tp_user_path(names, blame.other);
    if (blame.cause == TPAGENT__CAUSE__CAUSE_HOST_CODE && !blame.inferred)
        blame.stack = sampled_function(names, blame.stack);
    if (blame.cause == TPAGENT__CAUSE__CAUSE_WAIT || blame.cause == TPAGENT__CAUSE__CAUSE_GIL)
        blame.other = sampled_function(names, blame.other);
    return blame;
}

struct tp_blame tp_code_after_wait(struct tp_blame wait)
{
    // Inferred host code lies between two launches, and only an inferred wait's stack is a launch.
    return (struct tp_blame){.cause = TPAGENT__CAUSE__CAUSE_HOST_CODE,
                             .inferred = wait.other_is_launch,
                             .stack = wait.other,
                             .other = wait.other_is_launch && !wait.inferred ? NULL : wait.stack};
}

double tp_step_share(const struct tp_step_profile *profile, const struct tp_charge *charge)
{
    const struct tp_blame *blame = &charge->blame;
    bool is_sampled = blame->cause == TPAGENT__CAUSE__CAUSE_WAIT
                          ? blame->other != NULL
                          : !blame->inferred && tp_is_sampled_cause(blame->cause);
    double unsampled_ns = LONGEST_UNSAMPLED * profile->sample_period_ns;
    return is_sampled && charge->steps < 1 && charge->ns < charge->steps * unsampled_ns ? NAN : charge->steps;
}

// Takes whole, whose steps are counts.
static struct tp_charges group(struct tp_names *names, struct tp_charges *whole, double steps)
{
    struct tp_charges groups = {0};
    TP_ARRAY(struct tp_blame) largest = {0};
    tp_charges_sort(whole);
    for (size_t i = 0; i < whole->rows.count; i++) {
        struct tp_charge charge = whole->rows.items[i];
        charge.blame = tp_blame_identity(names, charge.blame);
        tp_charges_add(&groups, &charge, steps ? 1 / steps : 1);
        if (largest.count < groups.rows.count)
            TP_PUSH(largest, whole->rows.items[i].blame);
    }
    for (size_t i = 0; i < largest.count; i++) {
        groups.rows.items[i].blame = largest.items[i];
        groups.rows.items[i].steps = fmin(1, groups.rows.items[i].steps);
    }
    free(largest.items);
    tp_charges_release(whole);
    tp_charges_sort(&groups);
    return groups;
}

static double mean_of(const struct tp_stats *durations)
{
    return durations->count ? (double)durations->total_ns / (double)durations->count : 0;
}

const struct tp_gpu_ledger *tp_busiest_ledger(const struct tp_process_summary *process)
{
    const struct tp_gpu_ledger *busiest = NULL;
    for (size_t i = 0; i < process->steps.ledgers.count; i++) {
        const struct tp_gpu_ledger *ledger = &process->steps.ledgers.items[i];
        if (ledger->durations.count &&
            (!busiest || ledger->ns[TP_ENTRY_COMPUTE] > busiest->ns[TP_ENTRY_COMPUTE]))
            busiest = ledger;
    }
    return busiest;
}

bool tp_profile_has(const struct tp_step_profile *profile, const struct tp_gpu_ledger *ledger)
{
    if (!profile->leader)
        return true;
    double mine = mean_of(&ledger->durations), leading = profile->leading_ns;
    return ledger->durations.count && mine <= LIKE_STEPS * leading && leading <= LIKE_STEPS * mine;
}

static void choose_leader(struct tp_step_profile *profile, struct tp_process_summary *const *processes,
                          size_t count)
{
    const struct tp_gpu_ledger *leading = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct tp_gpu_ledger *ledger = tp_busiest_ledger(processes[i]);
        if (ledger && (!leading || ledger->ns[TP_ENTRY_COMPUTE] > leading->ns[TP_ENTRY_COMPUTE])) {
            leading = ledger;
            profile->leader = processes[i];
            profile->leading_ns = mean_of(&ledger->durations);
        }
    }
    profile->has_steps = leading != NULL;
}

static void add_rows(struct tp_charges *sum, const struct tp_charges *more)
{
    for (size_t i = 0; i < more->rows.count; i++)
        tp_charges_add(sum, &more->rows.items[i], 1);
}

// Returns whether any ledger of the process counts.
static bool add_ledgers(struct tp_step_profile *profile, const struct tp_process_summary *process)
{
    size_t before = profile->gpus;
    for (size_t i = 0; i < process->steps.ledgers.count; i++) {
        const struct tp_gpu_ledger *ledger = &process->steps.ledgers.items[i];
        if (!tp_profile_has(profile, ledger)) {
            profile->other_gpus++;
            continue;
        }
        profile->gpus++;
        tp_stats_merge(&profile->durations, &ledger->durations);
        tp_stats_merge(&profile->interludes, &ledger->interludes);
        if (process->header->n_kernel_globs ||
            (profile->has_steps ? !ledger->accounted : tp_process_is_sampled(process)))
            continue;
        profile->has_ledger = true;
        profile->accounted += ledger->accounted;
        profile->runs += (double)ledger->runs;
        profile->hidden_ns += (double)ledger->hidden_ns;
        for (size_t entry = 0; entry < TP_ENTRIES; entry++)
            profile->ns[entry] += (double)ledger->ns[entry];
        add_rows(&profile->charges, &ledger->charges);
    }
    return profile->gpus > before;
}

struct tp_step_profile tp_profile_steps(struct tp_names *names, struct tp_process_summary *const *processes,
                                        size_t count)
{
    struct tp_step_profile profile = {0};
    for (size_t i = 0; i < count; i++)
        if (!processes[i]->steps.sought)
            return profile;
    profile.sought = count > 0;
    choose_leader(&profile, processes, count);
    double call_steps = 0, sampled = 0;
    for (size_t i = 0; i < count; i++) {
        if (!add_ledgers(&profile, processes[i]))
            continue;
        profile.steady_steps += processes[i]->steps.steady;
        // Where it was not measured, the header has the shortest.
        uint64_t period_ns =
            TP_MAX(processes[i]->steps.sample_period_ns, processes[i]->header->sample_period_ns);
        if (period_ns)
            profile.sample_period_ns += ((double)period_ns - profile.sample_period_ns) / ++sampled;
        call_steps += (double)processes[i]->steps.call_steps;
        if (!profile.has_steps || processes[i]->steps.call_steps)
            add_rows(&profile.calls, &processes[i]->steps.calls);
    }
    double steps = (double)profile.accounted;
    profile.charges = group(names, &profile.charges, steps);
    profile.calls = group(names, &profile.calls, call_steps);
    if (!profile.has_steps)
        return profile;
    profile.mean_ns = mean_of(&profile.durations);
    profile.count = (profile.durations.count + profile.gpus / 2) / profile.gpus;
    profile.accounted = (profile.accounted + profile.gpus / 2) / profile.gpus;
    for (size_t entry = 0; steps && entry < TP_ENTRIES; entry++)
        profile.ns[entry] /= steps;
    profile.runs /= steps ? steps : 1;
    profile.hidden_ns /= steps ? steps : 1;
    return profile;
}

void tp_step_profile_release(struct tp_step_profile *profile)
{
    tp_stats_release(&profile->durations);
    tp_stats_release(&profile->interludes);
    tp_charges_release(&profile->charges);
    tp_charges_release(&profile->calls);
}

double tp_profile_cause_ns(const struct tp_step_profile *profile, Tpagent__Cause cause)
{
    double ns = 0;
    for (size_t i = 0; i < profile->charges.rows.count; i++)
        ns += profile->charges.rows.items[i].blame.cause == cause ? profile->charges.rows.items[i].ns : 0;
    return ns;
}
