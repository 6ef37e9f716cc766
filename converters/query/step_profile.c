// The process with the most compute in steps leads. The rows of all GPUs whose steps are about as long as its
// own are summed, and divided by the steps that they cover.
#include "converters/query/step_profile.h"

#include "converters/knowledge/naming.h"
#include "converters/query/job_savings.h"

// GPUs whose steps differ by more than this factor run different loops, and their mean would be neither's.
#define LIKE_STEPS 2.0
// The agent's samples of Python are up to this many periods apart.
#define LONGEST_UNSAMPLED 1.5

struct tp_key tp_code_after_wait(struct tp_key wait)
{
    // Inferred host code lies between two launches, and only an inferred wait's stack is a launch.
    return (struct tp_key){.cause = TP_CAUSE_HOST_CODE,
                           .inferred = wait.other_is_launch,
                           .stack = wait.other,
                           .activity = wait.activity,
                           .other = wait.other_is_launch && !wait.inferred ? NULL : wait.stack};
}

double tp_step_share(const struct tp_step_profile *profile, const struct tp_row *cost)
{
    const struct tp_key *key = &cost->key;
    bool is_sampled =
        key->cause == TP_CAUSE_WAIT ? key->other != NULL : !key->inferred && tp_is_sampled_cause(key->cause);
    double unsampled_ns = LONGEST_UNSAMPLED * profile->sample_period_ns;
    return is_sampled && cost->sum.steps < 1 && cost->sum.ns < cost->sum.steps * unsampled_ns
               ? NAN
               : cost->sum.steps;
}

static struct tp_key by_identity(struct tp_names *names, const struct tp_row *row)
{
    return tp_cause_identity(names, row->key);
}

// Those of one step, by falling time, with one row for each identity and none for compute.
static struct tp_table mean_costs(struct tp_table *sums, struct tp_names *names)
{
    tp_table_sort(sums);
    TP_SCOPED(tp_table) joined = tp_join_rows(sums, names, by_identity);
    tp_table_per_step(&joined);
    struct tp_table costs = {.steps = joined.steps};
    TP_EACH(row, joined.rows)
        if (row->key.cause != TP_CAUSE_COMPUTE)
            tp_table_add(&costs, &row->key, row)->sum.steps = fmin(1, row->sum.steps);
    tp_table_sort(&costs);
    return costs;
}

bool tp_profile_has(const struct tp_step_profile *profile, const struct tp_gpu_ledger *ledger)
{
    double mine = ledger->mean_ns, leading = profile->leading_ns;
    return !profile->leader ||
           (ledger->timed && mine <= LIKE_STEPS * leading && leading <= LIKE_STEPS * mine);
}

static void choose_leader(struct tp_step_profile *profile, const struct tp_summary *summary)
{
    uint64_t most_ns = 0;
    TP_EACH(process, summary->processes) {
        struct tp_gpu_ledger ledger = tp_busiest_ledger(*process);
        if (ledger.timed && (!profile->leader || ledger.ns[TP_ENTRY_COMPUTE] > most_ns)) {
            most_ns = ledger.ns[TP_ENTRY_COMPUTE];
            profile->leader = *process;
            profile->leading_ns = ledger.mean_ns;
        }
    }
    profile->has_steps = profile->leader != NULL;
}

// Adds the rows of that GPU and kind, without those dimensions.
static void add_rows_of(struct tp_table *table, const struct tp_packed_table *packed, uint32_t device,
                        const char *kind)
{
    struct tp_row row = {0};
    TP_EACH(stored, packed->rows) {
        if (stored->key->device != device || !tp_is_of_kind(stored->key, kind))
            continue;
        tp_unpack_row(packed, stored, &row);
        row.key = tp_key_by(&row.key, ~(TP_BY(device) | TP_BY_KIND));
        tp_table_add(table, &row.key, &row);
    }
    tp_stats_release(&row.stats);
}

static void add_beside(struct tp_step_profile *profile, const struct tp_process_summary *process,
                       const struct tp_gpu_ledger *main_loop)
{
    TP_SCOPED(tp_table) steps = tp_unpack_table(&process->tables[TP_STEP_ROWS]);
    TP_EACH(row, steps.rows) {
        if (!row->key.beside || row->key.device != main_loop->device || !row->stats.count ||
            (profile->kind && row->key.step_kind != profile->kind))
            continue;
        // A step of a kind that is not listed holds one of the main loop too.
        const Tpagent__StepKind *kind = tp_process_kind(process, row->key.step_kind);
        double mean_ns = tp_stats_mean(&row->stats), count = (double)row->stats.count;
        profile->beside_series += kind ? (double)kind->series : count;
        profile->beside_ns += kind ? (double)kind->steady * mean_ns : count * (mean_ns - main_loop->mean_ns);
    }
}

// Returns whether the GPU counts.
static bool add_gpu(struct tp_step_profile *profile, struct tp_table *costs, tp_stepping_gpus *gpus,
                    const struct tp_process_summary *process, const struct tp_gpu_ledger *main_loop)
{
    TP_SCOPED(tp_table) steps = {0};
    add_rows_of(&steps, &process->tables[TP_STEP_ROWS], main_loop->device, profile->kind);
    if (!tp_profile_has(profile, main_loop) || (profile->kind && !steps.rows.count))
        return false;
    TP_EACH(row, steps.rows)
        tp_stats_merge(&profile->durations, &row->stats);
    add_beside(profile, process, main_loop);
    if (profile->kind)
        add_rows_of(&profile->loads, &process->tables[TP_LOAD_ROWS], main_loop->device, profile->kind);
    double accounted = tp_table_total(&steps).steps;
    bool is_whole = profile->has_steps ? accounted > 0 : !tp_is_windowed(process->header);
    if (is_whole && !process->header->n_kernel_globs) {
        profile->has_ledger = true;
        costs->steps += accounted;
        add_rows_of(costs, &process->tables[TP_LEDGER_ROWS], main_loop->device, profile->kind);
        // A kind's own ledger would need another pass. The main loop's tells which rank the others wait for.
        double counted = fmax((double)main_loop->accounted, 1);
        TP_PUSH(*gpus,
                (struct tp_stepping_gpu){
                    process, main_loop->device, accounted, (double)tp_entries_sum(main_loop->ns) / counted,
                    profile->has_steps ? (double)main_loop->ns[TP_ENTRY_COMMUNICATION] / counted : 0});
        add_rows_of(&profile->overlaps, &process->tables[TP_OVERLAP_ROWS], main_loop->device, profile->kind);
    }
    return true;
}

// Returns whether any GPU of the process counts.
static bool add_gpus(struct tp_step_profile *profile, struct tp_table *costs, tp_stepping_gpus *gpus,
                     const struct tp_process_summary *process)
{
    size_t counted = 0;
    struct tp_gpu_ledgers ledgers = tp_process_ledgers(process, NULL);
    TP_EACH(ledger, ledgers)
        counted += add_gpu(profile, costs, gpus, process, ledger);
    profile->gpus += counted;
    profile->other_gpus += ledgers.count - counted;
    return counted > 0;
}

// The profile has its kind and its leader.
static struct tp_step_profile sum_steps(const struct tp_summary *summary, struct tp_step_profile profile)
{
    TP_SCOPED(tp_table) costs = {0}, calls = {0};
    TP_FREED tp_stepping_gpus gpus = {0};
    double sampled = 0;
    uint64_t slowed = 0;
    TP_EACH(process, summary->processes) {
        const Tpagent__Steps *found = &(*process)->steps;
        if (!add_gpus(&profile, &costs, &gpus, *process))
            continue;
        profile.processes++;
        const Tpagent__StepKind *kind = tp_process_kind(*process, profile.kind);
        profile.steady_steps += kind ? kind->steady : profile.kind ? 0 : found->steady;
        TP_EACH_OF(each, found, kinds)
            slowed += each == kind || (!profile.kind && !each->beside) ? each->slowed : 0;
        profile.run_steps += tp_steps_in_rows(*process, TP_KERNEL_ROWS, profile.kind);
        if (found->sample_period_ns)
            profile.sample_period_ns +=
                ((double)found->sample_period_ns - profile.sample_period_ns) / ++sampled;
        if (!profile.has_steps || tp_steps_in_rows(*process, TP_HOST_CALL_ROWS, profile.kind) > 0)
            tp_add_kind_rows(&calls, *process, TP_HOST_CALL_ROWS, TP_BY_ALL, profile.kind);
    }
    if (profile.has_steps && profile.gpus) {
        profile.mean_ns = tp_stats_mean(&profile.durations);
        profile.count = (profile.durations.count + profile.gpus / 2) / profile.gpus;
        profile.slowed = slowed / profile.processes;
        profile.accounted = (tp_whole(costs.steps) + profile.gpus / 2) / profile.gpus;
        profile.beside_series /= (double)profile.gpus;
        profile.beside_ns /= (double)profile.gpus;
    }
    TP_SCOPED(tp_table) entries = tp_table_group(&costs, NULL, tp_by_entry);
    tp_table_per_step(&entries);
    TP_EACH(row, entries.rows) {
        profile.ns[tp_entry_of(row->key.cause)] = row->sum.ns;
        profile.runs += row->key.cause == TP_CAUSE_COMPUTE ? row->sum.count : 0;
        profile.hidden_ns += row->sum.hidden_ns;
    }
    for (size_t entry = 0; entry < TP_ENTRIES; entry++)
        profile.total_ns += profile.ns[entry];
    profile.savings = tp_job_savings(summary->names, &gpus, profile.kind);
    profile.overlaps.steps = costs.steps;
    tp_table_per_step(&profile.overlaps);
    profile.costs = mean_costs(&costs, summary->names);
    profile.calls = mean_costs(&calls, summary->names);
    assert(tp_adds_up(profile.ns[TP_ENTRY_COMPUTE] + tp_table_total(&profile.costs).ns, profile.total_ns,
                      profile.total_ns));
    return profile;
}

struct tp_step_profile tp_summary_steps(const struct tp_summary *summary)
{
    struct tp_step_profile profile = {.sought = summary->processes.count > 0};
    TP_EACH(process, summary->processes)
        if (!(*process)->sought_steps)
            return (struct tp_step_profile){0};
    choose_leader(&profile, summary);
    return sum_steps(summary, profile);
}

struct tp_step_profile tp_kind_steps(const struct tp_summary *summary,
                                     const struct tp_step_profile *main_loop, const char *kind)
{
    return sum_steps(summary, (struct tp_step_profile){.kind = kind,
                                                       .sought = main_loop->sought,
                                                       .has_steps = main_loop->has_steps,
                                                       .leader = main_loop->leader,
                                                       .leading_ns = main_loop->leading_ns});
}

struct tp_table tp_profile_rows(const struct tp_summary *summary, const struct tp_step_profile *profile,
                                enum tp_breakdown breakdown)
{
    struct tp_table rows = {0};
    TP_EACH(process, summary->processes) {
        struct tp_gpu_ledgers ledgers = tp_process_ledgers(*process, NULL);
        TP_SCOPED(tp_table) own = tp_unpack_table(&(*process)->tables[breakdown]);
        TP_EACH(ledger, ledgers)
            TP_EACH(row, own.rows)
                if (row->key.device == ledger->device && tp_profile_has(profile, ledger)) {
                    struct tp_key key = tp_key_by(&row->key, ~TP_BY(device));
                    tp_table_add(&rows, &key, row);
                }
    }
    return rows;
}

struct tp_step_profile tp_between_steps(const struct tp_summary *summary,
                                        const struct tp_step_profile *main_loop)
{
    TP_SCOPED(tp_table) costs = tp_profile_rows(summary, main_loop, TP_BETWEEN_LEDGER_ROWS);
    costs.steps = (double)(main_loop->accounted * main_loop->gpus);
    struct tp_step_profile profile = {.has_ledger = main_loop->has_ledger};
    if (profile.has_ledger)
        profile.costs = mean_costs(&costs, summary->names);
    TP_EACH(row, profile.costs.rows)
        profile.ns[tp_entry_of(row->key.cause)] += row->sum.ns;
    return profile;
}

struct tp_step_profile tp_process_steps(struct tp_names *names, struct tp_process_summary **process)
{
    struct tp_summary alone = tp_summary_of(names, process);
    return tp_summary_steps(&alone);
}

void tp_step_profile_release(struct tp_step_profile *profile)
{
    tp_stats_release(&profile->durations);
    tp_table_release(&profile->costs);
    tp_table_release(&profile->calls);
    tp_table_release(&profile->savings);
    tp_table_release(&profile->overlaps);
    tp_table_release(&profile->loads);
}

double tp_profile_cause_ns(const struct tp_step_profile *profile, enum tp_cause cause)
{
    double ns = 0;
    TP_EACH(row, profile->costs.rows)
        ns += row->key.cause == cause ? row->sum.ns : 0;
    return ns;
}
