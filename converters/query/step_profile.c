#include "converters/query/step_profile.h"

#include "converters/knowledge/naming.h"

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

struct tp_key tp_cause_identity(struct tp_names *names, struct tp_key key)
{
    key.stack = tp_user_path(names, key.stack);
    key.other = tp_user_path(names, key.other);
    if (key.cause == TP_CAUSE_HOST_CODE && !key.inferred)
        key.stack = sampled_function(names, key.stack);
    if (key.cause == TP_CAUSE_WAIT || key.cause == TP_CAUSE_GIL)
        key.other = sampled_function(names, key.other);
    return key;
}

struct tp_key tp_code_after_wait(struct tp_key wait)
{
    // Inferred host code lies between two launches, and only an inferred wait's stack is a launch.
    return (struct tp_key){.cause = TP_CAUSE_HOST_CODE,
                           .inferred = wait.other_is_launch,
                           .stack = wait.other,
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

// Makes the table's sums those of one step, by falling time, with one row for each identity.
static void group_by_identity(struct tp_table *table, struct tp_names *names)
{
    tp_table_sort(table);
    struct tp_table groups = {.steps = table->steps};
    TP_FREED TP_ARRAY(struct tp_key) largest = {0};
    TP_EACH(row, table->rows) {
        struct tp_key identity = tp_cause_identity(names, row->key);
        tp_table_add(&groups, &identity, row);
        if (largest.count < groups.rows.count)
            TP_PUSH(largest, row->key);
    }
    tp_table_per_step(&groups);
    for (size_t i = 0; i < largest.count; i++) {
        groups.rows.items[i].key = largest.items[i];
        groups.rows.items[i].sum.steps = fmin(1, groups.rows.items[i].sum.steps);
    }
    tp_table_release(table);
    tp_table_sort(&groups);
    *table = groups;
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

// The rows of that GPU, without their device. The caller releases them.
static struct tp_table rows_of(const struct tp_packed_table *packed, uint32_t device)
{
    struct tp_table table = {0};
    TP_EACH(stored, packed->rows) {
        if (stored->key->device != device)
            continue;
        struct tp_row *row = TP_APPEND(table.rows);
        tp_unpack_row(packed, stored, row);
        row->key.device = 0;
    }
    return table;
}

// entries gets the whole ledger by entry, and the profile's costs all of it but compute.
static void add_gpu(struct tp_step_profile *profile, struct tp_table *entries,
                    const struct tp_process_summary *process, const struct tp_gpu_ledger *ledger)
{
    TP_SCOPED(tp_table) steps = rows_of(&process->tables[TP_STEP_ROWS], ledger->device);
    TP_EACH(row, steps.rows)
        tp_stats_merge(row->key.outlier ? &profile->outliers : &profile->durations, &row->stats);
    bool is_whole = profile->has_steps ? ledger->accounted > 0 : !tp_is_windowed(process->header);
    if (!is_whole || process->header->n_kernel_globs)
        return;
    profile->has_ledger = true;
    entries->steps = profile->costs.steps += (double)ledger->accounted;
    TP_SCOPED(tp_table) costs = rows_of(&process->tables[TP_LEDGER_ROWS], ledger->device);
    TP_EACH(row, costs.rows) {
        struct tp_key entry = tp_by_entry(NULL, row);
        tp_table_add(entries, &entry, row);
        if (row->key.cause != TP_CAUSE_COMPUTE)
            tp_table_add(&profile->costs, &row->key, row);
    }
}

// Returns whether any ledger of the process counts.
static bool add_gpus(struct tp_step_profile *profile, struct tp_table *entries,
                     const struct tp_process_summary *process)
{
    size_t counted = 0;
    struct tp_gpu_ledgers ledgers = tp_process_ledgers(process);
    TP_EACH(ledger, ledgers) {
        if (tp_profile_has(profile, ledger)) {
            add_gpu(profile, entries, process, ledger);
            counted++;
        }
    }
    profile->gpus += counted;
    profile->other_gpus += ledgers.count - counted;
    return counted > 0;
}

struct tp_step_profile tp_summary_steps(const struct tp_summary *summary)
{
    struct tp_step_profile profile = {0};
    TP_EACH(process, summary->processes)
        if (!(*process)->steps.sought)
            return profile;
    profile.sought = summary->processes.count > 0;
    choose_leader(&profile, summary);
    TP_SCOPED(tp_table) entries = {0};
    double sampled = 0;
    TP_EACH(process, summary->processes) {
        const struct tp_step_coverage *steps = &(*process)->steps;
        if (!add_gpus(&profile, &entries, *process))
            continue;
        profile.steady_steps += steps->steady;
        if (steps->sample_period_ns)
            profile.sample_period_ns +=
                ((double)steps->sample_period_ns - profile.sample_period_ns) / ++sampled;
        if (!profile.has_steps || steps->call_steps)
            tp_add_rows(&profile.calls, *process, TP_HOST_CALL_ROWS, TP_BY_ALL, TP_IN_ANY_STAGE);
    }
    if (profile.has_steps && profile.gpus) {
        profile.mean_ns = tp_stats_mean(&profile.durations);
        profile.count = (profile.durations.count + profile.gpus / 2) / profile.gpus;
        profile.accounted = (tp_whole(profile.costs.steps) + profile.gpus / 2) / profile.gpus;
    }
    tp_table_per_step(&entries);
    TP_EACH(row, entries.rows) {
        profile.ns[tp_entry_of(row->key.cause)] = row->sum.ns;
        profile.runs += row->key.cause == TP_CAUSE_COMPUTE ? row->sum.count : 0;
        profile.hidden_ns += row->sum.hidden_ns;
    }
    group_by_identity(&profile.costs, summary->names);
    group_by_identity(&profile.calls, summary->names);
    assert(tp_adds_up(profile.ns[TP_ENTRY_COMPUTE] + tp_table_total(&profile.costs).ns,
                      tp_ledger_total_ns(&profile), tp_ledger_total_ns(&profile)));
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
    tp_stats_release(&profile->outliers);
    tp_table_release(&profile->costs);
    tp_table_release(&profile->calls);
}

double tp_ledger_total_ns(const struct tp_step_profile *profile)
{
    double ns = 0;
    for (size_t entry = 0; entry < TP_ENTRIES; entry++)
        ns += profile->ns[entry];
    return ns;
}

double tp_profile_cause_ns(const struct tp_step_profile *profile, enum tp_cause cause)
{
    double ns = 0;
    TP_EACH(row, profile->costs.rows)
        ns += row->key.cause == cause ? row->sum.ns : 0;
    return ns;
}
