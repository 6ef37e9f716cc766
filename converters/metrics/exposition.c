// Sums the state by job into one array of figures, in which NAN stands for a series that the job lacks. One
// table names those figures for Prometheus.
#include "converters/metrics/metrics.h"

enum {
    MAX_JOBS = 64,
    TOP_KERNELS = 10,
    TOP_KINDS = 8,
    TOP_RANKS = 8,
    // A job is exported for this long after its last process has left the inputs.
    RECENT_SECONDS = 3600,
};

// A job's figures are its counters, and then these.
enum {
    BUSY_RATIO = TP_COUNTERS,
    COVERAGE_RATIO,
    PROCESSES,
    SINCE_LAST_STEP_NS,
    STALLED,
    WINDOW_BUSY_RATIO,
    WINDOW_LOST_RATIO,
    LATEST_STEP_NS,
    EARLIER_STEP_NS,
    // For the counters of a ledger, their gain in a step of the latest windows.
    WINDOW_STEP,
    FIGURES = WINDOW_STEP + TP_COUNTERS,
};

struct job {
    const struct tp_counted_job *counted;
    struct tp_counters counters;
    int64_t active;
    bool recent;
    // The rest is of its live processes. Their windows' counters: of the latest, of those before it, and of
    // all.
    double latest[TP_COUNTERS];
    double earlier[TP_COUNTERS];
    double all[TP_COUNTERS];
    // The sum of each window's busy share. A silent window stays open long, and must not count for more.
    double busy_shares;
    double window_count;
    TP_ARRAY(struct tp_live_status) statuses;
    double figures[FIGURES];
};

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

static void add_process(struct job *job, const struct tp_counted_process *process, int64_t now)
{
    job->counted = process->job;
    job->active = TP_MAX(job->active, process->active);
    job->recent |= process->seen > now - RECENT_SECONDS;
    job->figures[PROCESSES] += process->present;
    tp_counters_add_larger(&job->counters, &process->from_trace, &process->from_summary);
    if (!process->present || process->active <= now - TP_ALIVE_SECONDS)
        return;
    if (process->status.last_step > 0 || process->status.stalled)
        TP_PUSH(job->statuses, process->status);
    for (size_t age = 0; age < TP_LATEST_WINDOWS; age++) {
        const double *values = process->windows.values[age];
        for (size_t i = 0; i < TP_COUNTERS; i++) {
            (age ? job->earlier : job->latest)[i] += values[i];
            job->all[i] += values[i];
        }
        double recorded_ns = values[TP_COUNTER_BUSY_NS] + values[TP_COUNTER_IDLE_NS];
        job->busy_shares += recorded_ns > 0 ? values[TP_COUNTER_BUSY_NS] / recorded_ns : 0;
        job->window_count += recorded_ns > 0;
    }
}

static bool has_parts(const double *values)
{
    for (size_t i = TP_COUNTER_PART_NS; i <= TP_COUNTER_UNRECORDED_NS; i++)
        if (values[i] > 0)
            return true;
    return false;
}

// NAN for a counter of parts, steps, ledgers, own cost or time without work before there is any, and for a
// cause of anything but idle time.
static double exported(const double *values, size_t counter)
{
    if (counter == TP_COUNTER_NO_WORK_NS || counter == TP_COUNTER_ENTRY_NS + TP_ENTRY_OWN ||
        counter == TP_COUNTER_PART_NS + TP_PART_STEPS)
        return values[counter] > 0 ? values[counter] : NAN;
    if (counter >= TP_COUNTER_PART_NS)
        return has_parts(values) ? values[counter] : NAN;
    if (counter >= TP_COUNTER_CAUSE_NS && tp_entry_of(counter - TP_COUNTER_CAUSE_NS) != TP_ENTRY_IDLE)
        return NAN;
    size_t steps = counter >= TP_COUNTER_LEDGER_STEPS ? TP_COUNTER_LEDGER_STEPS : TP_COUNTER_STEPS;
    return counter < TP_COUNTER_STEPS || values[steps] > 0 ? values[counter] : NAN;
}

// The time of that many counters, from the first on, in one step. NAN without steps.
static double step_ns(const double *values, size_t first, size_t count)
{
    TP_SCOPED(tp_table) ledger = {.steps = values[TP_COUNTER_LEDGER_STEPS]};
    for (size_t i = first; i < first + count; i++)
        tp_table_row(&ledger, &(struct tp_key){0})->sum.ns += exported(values, i);
    tp_table_per_step(&ledger);
    return tp_table_total(&ledger).ns;
}

static void derive_window_figures(struct job *job)
{
    for (size_t i = TP_COUNTER_ENTRY_NS; i < TP_COUNTER_NO_WORK_NS; i++)
        job->figures[WINDOW_STEP + i] = step_ns(job->all, i, 1);
    job->figures[LATEST_STEP_NS] = step_ns(job->latest, TP_COUNTER_ENTRY_NS, TP_ENTRY_OWN);
    job->figures[EARLIER_STEP_NS] = step_ns(job->earlier, TP_COUNTER_ENTRY_NS, TP_ENTRY_OWN);
    double lost = 0;
    for (size_t i = TP_COUNTER_CUPTI; i <= TP_COUNTER_UNTIMED; i++)
        lost += job->all[i];
    job->figures[WINDOW_LOST_RATIO] = ratio(lost, lost + job->all[TP_COUNTER_RUNS]);
    job->figures[WINDOW_BUSY_RATIO] = ratio(job->busy_shares, job->window_count);
}

static void derive_figures(struct job *job, int64_t now)
{
    tp_counters_add_larger(&job->counters, &job->counted->past, &(struct tp_counters){0});
    double *figures = job->figures;
    for (size_t i = 0; i < TP_COUNTERS; i++)
        figures[i] = exported(job->counters.values, i);
    double busy = figures[TP_COUNTER_BUSY_NS], elapsed = figures[TP_COUNTER_ELAPSED_NS];
    figures[BUSY_RATIO] = busy > 0 ? busy / (busy + figures[TP_COUNTER_IDLE_NS]) : 0;
    figures[COVERAGE_RATIO] = elapsed > 0 ? figures[TP_COUNTER_RECORDING_NS] / elapsed : 1;

    double last_step = 0;
    bool may_be_stepping = false;
    figures[STALLED] = job->statuses.count ? 0 : NAN;
    TP_EACH(status, job->statuses) {
        last_step = fmax(last_step, status->last_step);
        figures[STALLED] += status->stalled;
        may_be_stepping |= status->hides_steps && !status->stalled;
    }
    double since_ns = fmax(0, round((double)now - last_step)) * TP_NS_PER_SECOND;
    figures[SINCE_LAST_STEP_NS] = last_step > 0 && !may_be_stepping ? since_ns : NAN;
    derive_window_figures(job);
}

struct metric {
    // As Prometheus asks, it tells the type and the unit.
    const char *name;
    // Or for a kernel, a kind of step or a cause's title, an enum tp_tally.
    size_t figure;
    const char *help;
    // With a label, the figures from that one on have a series for each of its values that is not NULL.
    const char *label;
    const char *const *values;
    size_t value_count;
    // For a label whose values are the job's own.
    void (*write)(struct tp_buffer *out, const struct metric *metric, struct job *job);
};

static void write_label(struct tp_buffer *out, char before, const char *name, const char *value)
{
    tp_buffer_printf(out, "%c%s=\"", before, name);
    for (; *value; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            tp_buffer_char(out, '\\');
        tp_buffer_char(out, *value == '\n' ? 'n' : *value);
    }
    tp_buffer_char(out, '"');
}

// A time is given in nanoseconds.
static void write_sample(struct tp_buffer *out, const struct metric *metric, const struct job *job,
                         const char *label_value, double figure)
{
    if (isnan(figure))
        return;
    tp_buffer_text(out, metric->name);
    write_label(out, '{', "job_id", job->counted->label);
    if (label_value)
        write_label(out, ',', metric->label, label_value);
    tp_buffer_printf(out, "} %.15g\n", strstr(metric->name, "_seconds") ? figure / TP_NS_PER_SECOND : figure);
}

static void write_figures(struct tp_buffer *out, const struct metric *metric, struct job *job)
{
    if (!metric->label)
        write_sample(out, metric, job, NULL, job->figures[metric->figure]);
    for (size_t i = 0; i < metric->value_count; i++)
        if (metric->values[i])
            write_sample(out, metric, job, metric->values[i], job->figures[metric->figure + i]);
}

// Nothing looks a label up by now, so the map's own entries are sorted. A load of 0 is one that is not known.
static void write_top(struct tp_buffer *out, const struct metric *metric, struct job *job,
                      struct tp_map *labels, size_t most)
{
    TP_SORT_BY(entry, labels->entries, -((double *)entry->value)[TP_TALLY_NS], entry->key);
    TP_EACH_IN(entry, labels->entries.items, TP_MIN(labels->entries.count, most)) {
        double tally = ((double *)entry->value)[metric->figure];
        if (tally > 0 || metric->figure <= TP_TALLY_NS)
            write_sample(out, metric, job, entry->key, tally);
    }
}

static void write_top_kernels(struct tp_buffer *out, const struct metric *metric, struct job *job)
{
    write_top(out, metric, job, &job->counters.series[TP_SERIES_KERNELS], TOP_KERNELS);
}

static void write_top_kinds(struct tp_buffer *out, const struct metric *metric, struct job *job)
{
    write_top(out, metric, job, &job->counters.series[TP_SERIES_KINDS], TOP_KINDS);
}

static void write_stalls(struct tp_buffer *out, const struct metric *metric, struct job *job)
{
    write_top(out, metric, job, &job->counters.series[TP_SERIES_STALLS], SIZE_MAX);
}

static void write_start_up(struct tp_buffer *out, const struct metric *metric, struct job *job)
{
    write_top(out, metric, job, &job->counters.series[TP_SERIES_START_UP], SIZE_MAX);
}

static void write_slowest_ranks(struct tp_buffer *out, const struct metric *metric, struct job *job)
{
    TP_SORT_BY(status, job->statuses, status->rank);
    TP_SORT_BY(status, job->statuses, -status->own_step);
    // A rank that was restarted has two processes for a while.
    TP_SCOPED(tp_map) written = {0};
    TP_EACH(status, job->statuses) {
        TP_FREED char *rank = tp_sprintf("%" PRId64, status->rank);
        if (status->own_step > 0 && written.entries.count < TOP_RANKS &&
            tp_map_add(&written, rank, strlen(rank)))
            write_sample(out, metric, job, rank, status->own_step * TP_NS_PER_SECOND);
    }
}

static const char *const loss_causes[TP_COUNTERS] = {
    [TP_COUNTER_CUPTI] = "cupti",           [TP_COUNTER_OVERFLOW] = "overflow",
    [TP_COUNTER_UNREPORTED] = "unreported", [TP_COUNTER_UNWRITTEN] = "unwritten",
    [TP_COUNTER_UNTIMED] = "untimed",       [TP_COUNTER_ROTATED] = "rotated",
    [TP_COUNTER_UNREADABLE] = "unreadable"};
static const char *const window_ages[] = {"latest", "earlier"};

static const struct metric metrics[] = {
    {"tpagent_gpu_seconds_total", TP_COUNTER_GPU_NS, .help = "Observed time of kernel runs."},
    {"tpagent_runs_total", TP_COUNTER_RUNS, .help = "Observed kernel runs."},
    {"tpagent_estimated_gpu_seconds_total", TP_COUNTER_ESTIMATED_NS,
     .help = "Time of kernel runs, estimated from the windows where there are any."},
    {"tpagent_busy_seconds_total", TP_COUNTER_BUSY_NS,
     .help = "Recorded time with a kernel or copy running, summed over GPUs."},
    {"tpagent_idle_seconds_total", TP_COUNTER_IDLE_NS,
     .help = "Recorded time with nothing running, summed over GPUs."},
    {"tpagent_recording_seconds_total", TP_COUNTER_RECORDING_NS,
     .help = "Time during which recording was on, summed over processes."},
    {"tpagent_elapsed_seconds_total", TP_COUNTER_ELAPSED_NS,
     .help = "Time since the agent started, summed over processes."},
    {"tpagent_lost_runs_total", 0, .help = "Kernel runs that were lost.", "cause", loss_causes, TP_COUNTERS},
    {"tpagent_kernel_seconds_total", TP_TALLY_NS, .help = "Observed time of each of a job's top kernels.",
     "kernel", .write = write_top_kernels},
    {"tpagent_kernel_runs_total", TP_TALLY_COUNT, .help = "Observed runs of each of a job's top kernels.",
     "kernel", .write = write_top_kernels},
    {"tpagent_steps_total", TP_COUNTER_STEPS,
     .help = "Timed steady steps of the main loop, summed over GPUs."},
    {"tpagent_step_seconds_total", TP_COUNTER_STEP_NS, .help = "The time of those steps."},
    {"tpagent_ledger_steps_total", TP_COUNTER_LEDGER_STEPS,
     .help = "The steps that were recorded whole, and so have a ledger."},
    {"tpagent_ledger_seconds_total", TP_COUNTER_ENTRY_NS,
     .help = "The time of those steps, by what the GPU did.", "entry", tp_entry_names, TP_ENTRIES},
    {"tpagent_ledger_idle_seconds_total", TP_COUNTER_CAUSE_NS,
     .help = "The idle time of those steps, by its cause.", "cause", tp_cause_names, TP_CAUSES},
    {"tpagent_kind_steps_total", TP_TALLY_COUNT,
     .help = "Timed steady steps of each kind, in the main loop or beside it, summed over GPUs.", "kind",
     .write = write_top_kinds},
    {"tpagent_kind_seconds_total", TP_TALLY_NS, .help = "The time of each kind's steps.", "kind",
     .write = write_top_kinds},
    {"tpagent_kind_requests_total", TP_TALLY_REQUESTS,
     .help = "The requests in those steps. One counts in each step that has it.", "kind",
     .write = write_top_kinds},
    {"tpagent_kind_tokens_total", TP_TALLY_TOKENS, .help = "The tokens of those steps.", "kind",
     .write = write_top_kinds},
    {"tpagent_kind_samples_total", TP_TALLY_SAMPLES, .help = "The samples of those steps.", "kind",
     .write = write_top_kinds},
    {"tpagent_no_work_seconds_total", TP_COUNTER_NO_WORK_NS,
     .help = "Time in which the program had nothing to do, summed over processes."},
    {"tpagent_job_seconds_total", TP_COUNTER_PART_NS,
     .help = "The job's recorded time by part, summed over processes. Goodput is the share of steps.", "part",
     tp_part_names, TP_PARTS},
    {"tpagent_unrecorded_seconds_total", TP_COUNTER_UNRECORDED_NS,
     .help = "The rest of their time, of which nothing is known."},
    {"tpagent_start_up_seconds_total", TP_TALLY_NS, .help = "The start-up by cause, summed over processes.",
     "cause", .write = write_start_up},
    {"tpagent_stalls_total", TP_TALLY_COUNT,
     .help = "Stalls by cause. One counts in each process that it held up.", "cause", .write = write_stalls},
    {"tpagent_stall_seconds_total", TP_TALLY_NS, .help = "The time that those stalls added.", "cause",
     .write = write_stalls},
    {"tpagent_busy_ratio", BUSY_RATIO, .help = "The busy share of the job's recorded time so far."},
    {"tpagent_coverage_ratio", COVERAGE_RATIO,
     .help = "The share of the job's time so far during which recording was on."},
    {"tpagent_processes", PROCESSES, .help = "The job's processes among the inputs."},
    {"tpagent_device_faults", TP_COUNTER_FAULTS, .help = "The job's processes whose GPU reported a fault."},
    {"tpagent_seconds_since_last_step", SINCE_LAST_STEP_NS,
     .help = "Since any live process of the job ended a step."},
    {"tpagent_stalled_processes", STALLED,
     .help = "Live processes with work and without progress for TPAGENT_HANG_AFTER."},
    {"tpagent_rank_own_step_seconds",
     .help = "The latest steps without their communication, for the job's slowest ranks.", "rank",
     .write = write_slowest_ranks},
    {"tpagent_window_step_seconds", LATEST_STEP_NS,
     .help = "The mean step in the latest window, and in the two before it.", "window", window_ages, 2},
    {"tpagent_window_ledger_seconds", WINDOW_STEP + TP_COUNTER_ENTRY_NS,
     .help = "The mean step of the latest three windows, by what the GPU did.", "entry", tp_entry_names,
     TP_ENTRIES},
    {"tpagent_window_idle_seconds", WINDOW_STEP + TP_COUNTER_CAUSE_NS, .help = "Its idle time, by cause.",
     "cause", tp_cause_names, TP_CAUSES},
    {"tpagent_window_busy_ratio", WINDOW_BUSY_RATIO, .help = "The mean busy share of those windows."},
    {"tpagent_window_lost_ratio", WINDOW_LOST_RATIO,
     .help = "The share of their kernel runs that were lost."},
};

static void declare(struct tp_buffer *out, const char *name, const char *help)
{
    tp_buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                     strstr(name, "_total") ? "counter" : "gauge");
}

static void write_node_gauge(struct tp_buffer *out, const char *name, const char *help, uint64_t value)
{
    declare(out, name, help);
    tp_buffer_printf(out, "%s %" PRIu64 "\n", name, value);
}

static void release_job(void *value)
{
    struct job *job = value;
    tp_release_series(&job->counters);
    free(job->statuses.items);
}

void tp_metrics_write(const struct tp_metrics_state *state, uint64_t skipped, int64_t now,
                      struct tp_buffer *out)
{
    struct tp_map jobs = {0};
    TP_EACH(process, state->processes) {
        const char *label = (*process)->job->label;
        add_process(tp_map_value(&jobs, label, strlen(label), sizeof(struct job)), *process, now);
    }
    TP_FREED TP_ARRAY(struct job *) shown = {0};
    TP_EACH(entry, jobs.entries)
        if (((struct job *)entry->value)->recent)
            TP_PUSH(shown, entry->value);
    TP_SORT_BY(job, shown, -(long double)(*job)->active, (*job)->counted->label);
    size_t omitted = shown.count - TP_MIN(shown.count, (size_t)MAX_JOBS);
    shown.count -= omitted;
    TP_EACH(job, shown)
        derive_figures(*job, now);

    TP_EACH_IN(metric, metrics, TP_COUNT(metrics)) {
        declare(out, metric->name, metric->help);
        TP_EACH(job, shown)
            (metric->write ? metric->write : write_figures)(out, metric, *job);
    }
    write_node_gauge(out, "tpagent_jobs_omitted", "Jobs left out to bound the number of series.", omitted);
    write_node_gauge(out, "tpagent_skipped_inputs", "Files and frames that the last call could not read.",
                     skipped);
    write_node_gauge(out, "tpagent_metrics_timestamp_seconds", "When this file was written.", (uint64_t)now);
    tp_map_free(&jobs, release_job);
}
