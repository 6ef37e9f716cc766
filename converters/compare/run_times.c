#include "converters/compare/run_times.h"

#include "converters/knowledge/step_kinds.h"

// The mean of the row's durations. That many GPUs each had the same steps, so they count once.
static struct tp_timing timing_of(const struct tp_stats *durations, double gpus, double squared_error)
{
    struct tp_step_spread spread = tp_step_spread_of(durations);
    double count = (double)durations->count;
    return (struct tp_timing){.ns = tp_stats_mean(durations),
                              .squared_error = squared_error * pow(spread.usual_ns, 2) * gpus / count,
                              .excess_ns = spread.excess_ns / count,
                              .excess_squares = spread.excess_squares * gpus / (count * count)};
}

// For one step of that kind, as a share of it. Most sizes are too rare to show their own spread, so it is
// pooled. Longer steps count for more, as they do in the error of a mean.
static double squared_error_of(const struct tp_table *rows, const char *kind, double gpus)
{
    double squares = 0, scale = 0, freedom = 0;
    TP_EACH(row, rows->rows) {
        if (row->key.step_kind != kind)
            continue;
        struct tp_step_spread spread = tp_step_spread_of(&row->stats);
        double own_freedom = fmax((double)row->stats.count / gpus - 1, 0);
        squares += spread.squares / gpus;
        // The usual time between two steps can be 0.
        scale += own_freedom * pow(fmax(spread.usual_ns, 1), 2);
        freedom += own_freedom;
    }
    // A lone step could be anything that is not long.
    return freedom >= 1 ? pow(tp_student_factor(freedom), 2) * squares / scale : pow(TP_LONG_FACTOR - 1, 2);
}

// A trainer's tokens are its own doing. A server's requests matter less than its tokens, so they are coarser.
static struct tp_key group_key(const struct tp_key *row, enum tp_division division)
{
    bool by_kind = division != TP_UNDIVIDED && row->step_kind && tp_is_serving_kind(row->step_kind);
    struct tp_key key = {.step_kind = by_kind ? row->step_kind : NULL};
    if (division == TP_BY_THREAD_BLOCKS) {
        key.blocks = row->blocks;
        key.next_blocks = row->next_blocks;
    }
    if (division != TP_BY_MARKED_SIZE)
        return key;
    key.blocks = row->samples ? row->samples : row->tokens ? row->tokens : row->requests;
    key.requests = row->requests ? (uint64_t)ceil(log2((double)row->requests)) + 1 : 0;
    return key;
}

// Only steps in the ledger show the host's part. If a window slowed them, they show too much of it.
static void set_host_time(struct tp_timing *mean, const struct tp_measures *sum)
{
    double host_ns = sum->brief_host_ns + sum->long_host_ns;
    if (!(host_ns > 0 && sum->steps > 0))
        return;
    double share = fmin(mean->ns * sum->steps / host_ns, 1);
    mean->idle_ns = fmax(mean->ns - sum->compute_ns / sum->steps, 0);
    mean->brief_host_ns = share * sum->brief_host_ns / sum->steps;
    mean->long_host_ns = share * sum->long_host_ns / sum->steps;
}

static tp_step_groups divide(const struct tp_table *loads, enum tp_division division, double gpus,
                             bool serves)
{
    TP_SCOPED(tp_table) rows = {0}, ledgers = {0};
    TP_EACH(row, loads->rows) {
        struct tp_key key = group_key(&row->key, division);
        tp_measures_add(&tp_table_row(&ledgers, &key)->sum, &row->sum, 1);
        if (!row->key.slowed && row->stats.total_ns && (key.blocks || division <= TP_BY_STEP_KIND))
            tp_table_add(&rows, &key, row);
    }
    TP_SORT_BY(row, rows.rows, row->key.next_blocks);
    TP_SORT_BY(row, rows.rows, row->key.blocks);
    TP_SORT_BY(row, rows.rows, row->key.requests);
    TP_SORT_BY(row, rows.rows, (uintptr_t)row->key.step_kind);
    tp_step_groups groups = {0};
    double squared_error = 0;
    TP_EACH(row, rows.rows) {
        if (row == rows.rows.items || row[-1].key.step_kind != row->key.step_kind)
            squared_error = squared_error_of(&rows, row->key.step_kind, gpus);
        const struct tp_measures *sum = &row->sum;
        double units = sum->samples ? sum->samples : sum->tokens ? sum->tokens : sum->requests;
        struct tp_step_group group = {.kind = row->key.step_kind,
                                      .requests = row->key.requests,
                                      .size = row->key.blocks,
                                      .next_size = row->key.next_blocks,
                                      .count = (double)row->stats.count / gpus,
                                      .units = units / (double)row->stats.count,
                                      .mean = timing_of(&row->stats, gpus, squared_error)};
        group.mean.own_ns = fmin(sum->own_ns / (double)row->stats.count, nextafter(group.mean.ns, 0));
        set_host_time(&group.mean, &tp_table_row(&ledgers, &row->key)->sum);
        if (serves)
            tp_stats_merge(&group.durations, &row->stats);
        TP_PUSH(groups, group);
    }
    return groups;
}

static void measure_main_loop(struct tp_run_times *times, const struct tp_table *loads,
                              const struct tp_step_profile *profile)
{
    TP_SCOPED(tp_table) own = {0};
    double blocks = 0, seen = 0;
    TP_EACH(row, loads->rows) {
        if (row->key.beside)
            continue;
        tp_table_add(&own, &row->key, row);
        const char *kind = row->key.step_kind ? row->key.step_kind : "";
        times->serves |= row->key.requests || tp_is_serving_kind(kind);
        times->trains |= strcmp(kind, TP_KIND_TRAIN) == 0;
        blocks += (double)row->key.blocks * row->sum.steps;
        seen += row->sum.steps;
    }
    times->blocks = seen > 0 ? blocks / seen : 0;
    times->load = tp_load_figures_of(&own);
    for (enum tp_division division = 0; division < TP_DIVISIONS; division++) {
        times->groups[division] = divide(&own, division, (double)profile->gpus, times->serves);
        if (times->groups[TP_UNDIVIDED].count)
            continue;
        // A summary of version 1 has no sizes.
        tp_table_add(&own, &(struct tp_key){0}, &(struct tp_row){.stats = profile->durations});
        times->groups[division] = divide(&own, division, (double)profile->gpus, times->serves);
    }
}

// The mean of all rows that are beside the main loop, or of all others.
static struct tp_timing mean_of(const struct tp_table *rows, bool beside, double gpus,
                                struct tp_measures *sum)
{
    TP_SCOPED(tp_table) all = {0};
    TP_EACH(row, rows->rows)
        if (row->key.beside == beside && !row->key.slowed)
            tp_table_add(&all, &(struct tp_key){0}, row);
    *sum = tp_table_total(&all);
    return all.rows.count && all.rows.items->stats.total_ns
               ? timing_of(&all.rows.items->stats, gpus, squared_error_of(&all, NULL, gpus))
               : (struct tp_timing){0};
}

// A series has its long steps every time, as when it starts a loader or ends in a checkpoint. Their totals
// show that, if there are enough of them.
static void go_by_totals(struct tp_timing *series, double relative_error)
{
    double squared_error = pow(relative_error * series->ns, 2);
    double by_steps = series->squared_error + pow(tp_student_factor(INFINITY), 2) * series->excess_squares;
    if (!(relative_error > 0 && squared_error < by_steps))
        return;
    series->squared_error = squared_error;
    series->excess_ns = series->excess_squares = 0;
}

static void measure_the_rest(struct tp_run_times *times, const struct tp_summary *summary,
                             const struct tp_step_profile *profile, const struct tp_table *loads)
{
    double gpus = (double)profile->gpus, steps = 0;
    struct tp_measures sum;
    TP_SCOPED(tp_table) step_rows = tp_profile_rows(summary, profile, TP_STEP_ROWS);
    mean_of(loads, true, gpus, &sum);
    struct tp_timing beside = mean_of(&step_rows, true, gpus, &(struct tp_measures){0});
    set_host_time(&beside, &sum);
    beside.own_ns = sum.ns > 0 ? fmin(sum.own_ns / sum.ns, 1) * beside.ns : 0;
    if (beside.ns > 0 && profile->beside_series > 0 && profile->beside_ns > 0)
        tp_timing_add(&times->series, &beside, profile->beside_ns / profile->beside_series / beside.ns);
    go_by_totals(&times->series, profile->leader->steps.series_error);

    TP_SCOPED(tp_table) rows = tp_profile_rows(summary, profile, TP_BETWEEN_ROWS);
    times->has_between = rows.rows.count;
    times->after_ns = fmax(mean_of(&rows, true, gpus, &sum).ns - profile->mean_ns, 0);
    struct tp_timing between = mean_of(&rows, false, gpus, &sum);
    between.long_host_ns = sum.count > 0 ? fmin(sum.long_host_ns / sum.count, between.ns) : 0;
    between.idle_ns = between.long_host_ns;
    TP_EACH_OF(kind, &profile->leader->steps, kinds)
        steps += (double)kind->steady;
    tp_timing_add(&times->between, &between, steps / fmax((double)profile->leader->steps.steady, 1));
}

struct tp_run_times tp_run_times_of(const struct tp_summary *summary, const struct tp_step_profile *profile)
{
    struct tp_run_times times = {.knows_own_cost =
                                     profile->ns[TP_ENTRY_OWN] > 0 || profile->leader->header->every_ns};
    TP_SCOPED(tp_table) loads = tp_profile_rows(summary, profile, TP_PACED_ROWS), pauses = {0};
    measure_main_loop(&times, &loads, profile);
    measure_the_rest(&times, summary, profile, &loads);
    TP_EACH(process, summary->processes)
        tp_add_rows(&pauses, *process, TP_PAUSE_ROWS, TP_BY(pause), TP_IN_ANY_STAGE);
    TP_EACH(row, pauses.rows)
        if (row->sum.ns > 0 && row->sum.count > 0)
            TP_PUSH(times.pauses, (struct tp_pause){row->key.pause, row->sum.ns / row->sum.count});
    TP_SORT_BY(pause, times.pauses, pause->key);
    TP_EACH(row, profile->costs.rows) {
        enum tp_cause cause = row->key.cause;
        // The usual gap between two queued kernels has no stack.
        times.waiting_ns += cause == TP_CAUSE_LAUNCH_LATENCY && row->key.stack ? row->sum.ns : 0;
        if (cause == TP_CAUSE_GARBAGE_COLLECTION || cause == TP_CAUSE_GIL || cause == TP_CAUSE_ALLOCATOR ||
            cause == TP_CAUSE_LOADING)
            times.own_interruptions_ns += row->sum.ns;
    }
    TP_EACH(all, times.groups[TP_UNDIVIDED])
        times.interrupted_ns = fmin((double)profile->leader->steps.interrupted_ns, all->mean.idle_ns);
    return times;
}

void tp_run_times_release(struct tp_run_times *times)
{
    TP_EACH_IN(groups, times->groups, TP_DIVISIONS) {
        TP_EACH(group, *groups)
            tp_stats_release(&group->durations);
        free(groups->items);
    }
    free(times->pauses.items);
}
