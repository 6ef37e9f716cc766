#include "converters/metrics/exposition.h"

#include "converters/metrics/window_gauges.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    MAX_JOBS = 64,
    TOP_KERNELS = 10,
    TOP_RANKS = 8,
    // A stalled process still writes every ten minutes, so one that is silent for longer was killed.
    ALIVE_SECONDS = 15 * 60,
};

#define SECONDS 1e9

struct job {
    const char *label;
    struct tp_counters counters;
    int64_t active;
    bool recent;
    size_t processes;
    // Entries of counters.kernels, by falling time.
    TP_ARRAY(struct tp_map_entry) top;
    // Of its live processes, by falling own step.
    TP_ARRAY(struct tp_pulse) pulses;
    struct tp_job_windows windows;
};

struct jobs {
    TP_ARRAY(struct job *) shown;
    struct tp_map all;
    size_t omitted;
};

static void free_job(void *memory)
{
    struct job *job = memory;
    tp_map_free(&job->counters.kernels, free);
    free(job->top.items);
    free(job->pulses.items);
    free(job);
}

static int by_latest_activity(const void *left, const void *right)
{
    const struct job *a = *(struct job *const *)left;
    const struct job *b = *(struct job *const *)right;
    return a->active != b->active ? TP_COMPARE(b->active, a->active) : strcmp(a->label, b->label);
}

static int by_falling_time(const void *left, const void *right)
{
    const struct tp_map_entry *a = left;
    const struct tp_map_entry *b = right;
    int order = TP_COMPARE(((const struct tp_kernel_counters *)b->value)->ns,
                           ((const struct tp_kernel_counters *)a->value)->ns);
    return order ? order : strcmp(a->key, b->key);
}

static int by_falling_own_step(const void *left, const void *right)
{
    const struct tp_pulse *a = left, *b = right;
    return a->own_step != b->own_step ? TP_COMPARE(b->own_step, a->own_step) : TP_COMPARE(a->rank, b->rank);
}

static struct jobs sum_jobs(const struct tp_metrics_state *state, int64_t now)
{
    struct jobs jobs = {0};
    for (size_t i = 0; i < state->processes.entries.count; i++) {
        const struct tp_counted_process *process = state->processes.entries.items[i].value;
        if (!process)
            continue;
        struct tp_map_entry *entry = tp_map_put_text(&jobs.all, process->job);
        struct job *job = entry->value = entry->value ? entry->value : tp_alloc(1, sizeof *job);
        if (!job->recent && tp_process_is_recent(process, now)) {
            job->recent = true;
            TP_PUSH(jobs.shown, job);
        }
        job->label = entry->key;
        job->active = TP_MAX(job->active, process->active);
        job->processes += process->present;
        bool is_alive = process->present && process->active > now - ALIVE_SECONDS;
        if (is_alive && (process->pulse.last_step > 0 || process->pulse.stalled))
            TP_PUSH(job->pulses, process->pulse);
        if (is_alive)
            tp_job_windows_add(&job->windows, &process->windows);
        tp_counters_add_values(&job->counters, &process->from_trace, &process->from_summary);
        tp_counters_add_kernels(&job->counters, &process->from_trace, &process->from_summary);
    }
    TP_SORT(jobs.shown, by_latest_activity);
    jobs.omitted = jobs.shown.count - TP_MIN(jobs.shown.count, (size_t)MAX_JOBS);
    jobs.shown.count -= jobs.omitted;
    for (size_t i = 0; i < jobs.shown.count; i++) {
        struct job *job = jobs.shown.items[i];
        const struct tp_counters *retired = tp_map_get_text(&state->jobs, job->label);
        if (retired) {
            tp_counters_add_values(&job->counters, retired, NULL);
            tp_counters_add_kernels(&job->counters, retired, NULL);
        }
        for (size_t k = 0; k < job->counters.kernels.entries.count; k++)
            TP_PUSH(job->top, job->counters.kernels.entries.items[k]);
        TP_SORT(job->top, by_falling_time);
        TP_SORT(job->pulses, by_falling_own_step);
        job->top.count = TP_MIN(job->top.count, (size_t)TOP_KERNELS);
    }
    return jobs;
}

static void write_label(struct tp_buffer *out, const char *name, const char *value)
{
    tp_buffer_printf(out, "%s=\"", name);
    for (; *value; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            tp_buffer_char(out, '\\');
        tp_buffer_char(out, *value == '\n' ? 'n' : *value);
    }
    tp_buffer_char(out, '"');
}

// label may be NULL.
static void write_sample(struct tp_buffer *out, const char *metric, const struct job *job, const char *label,
                         const char *text, double value)
{
    tp_buffer_printf(out, "%s{", metric);
    write_label(out, "job_id", job->label);
    if (label) {
        tp_buffer_char(out, ',');
        write_label(out, label, text);
    }
    tp_buffer_printf(out, "} %.15g\n", value);
}

static const char *declare(struct tp_buffer *out, const char *metric, const char *type, const char *help)
{
    tp_buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric, help, metric, type);
    return metric;
}

static void write_job_counters(struct tp_buffer *out, const struct jobs *jobs)
{
    static const struct {
        const char *metric;
        enum tp_counter counter;
        double unit;
        const char *help;
    } table[] = {
        {"tpagent_gpu_seconds_total", TP_COUNTER_GPU_NS, SECONDS, "Observed time of kernel runs."},
        {"tpagent_runs_total", TP_COUNTER_RUNS, 1, "Observed kernel runs."},
        {"tpagent_estimated_gpu_seconds_total", TP_COUNTER_ESTIMATED_NS, SECONDS,
         "Time of kernel runs, estimated from the windows where there are any."},
        {"tpagent_busy_seconds_total", TP_COUNTER_BUSY_NS, SECONDS,
         "Recorded time with a kernel or copy running, summed over GPUs."},
        {"tpagent_idle_seconds_total", TP_COUNTER_IDLE_NS, SECONDS,
         "Recorded time with nothing running, summed over GPUs."},
        {"tpagent_recording_seconds_total", TP_COUNTER_RECORDING_NS, SECONDS,
         "Time during which recording was on, summed over processes."},
        {"tpagent_elapsed_seconds_total", TP_COUNTER_ELAPSED_NS, SECONDS,
         "Time since the agent started, summed over processes."},
    };
    for (size_t i = 0; i < TP_COUNT(table); i++) {
        declare(out, table[i].metric, "counter", table[i].help);
        for (size_t k = 0; k < jobs->shown.count; k++)
            write_sample(out, table[i].metric, jobs->shown.items[k], NULL, NULL,
                         jobs->shown.items[k]->counters.values[table[i].counter] / table[i].unit);
    }
    static const char *const causes[TP_COUNTERS] = {
        [TP_COUNTER_CUPTI] = "cupti",           [TP_COUNTER_OVERFLOW] = "overflow",
        [TP_COUNTER_UNREPORTED] = "unreported", [TP_COUNTER_UNWRITTEN] = "unwritten",
        [TP_COUNTER_UNTIMED] = "untimed",       [TP_COUNTER_ROTATED] = "rotated",
        [TP_COUNTER_UNREADABLE] = "unreadable"};
    const char *metric = declare(out, "tpagent_lost_runs_total", "counter", "Kernel runs that were lost.");
    for (size_t k = 0; k < jobs->shown.count; k++)
        for (size_t i = 0; i < TP_COUNTERS; i++)
            if (causes[i])
                write_sample(out, metric, jobs->shown.items[k], "cause", causes[i],
                             jobs->shown.items[k]->counters.values[i]);
}

static void write_kernel_counters(struct tp_buffer *out, const struct jobs *jobs)
{
    for (int runs = 0; runs < 2; runs++) {
        const char *metric = runs ? declare(out, "tpagent_kernel_runs_total", "counter",
                                            "Observed runs of each of a job's top kernels.")
                                  : declare(out, "tpagent_kernel_seconds_total", "counter",
                                            "Observed time of each of a job's top kernels.");
        for (size_t i = 0; i < jobs->shown.count; i++) {
            const struct job *job = jobs->shown.items[i];
            for (size_t k = 0; k < job->top.count; k++) {
                const struct tp_kernel_counters *kernel = job->top.items[k].value;
                write_sample(out, metric, job, "kernel", job->top.items[k].key,
                             runs ? kernel->runs : kernel->ns / SECONDS);
            }
        }
    }
}

// A family of counters that only jobs with steps have.
struct step_metric {
    const char *name;
    const char *help;
    // A job has the metric once this counter is above 0.
    enum tp_counter condition;
    enum tp_counter first;
    double unit;
    // With a label, the counters from first on have one series for each of these names that is not NULL.
    const char *label;
    const char *const *names;
    size_t count;
};

static void write_step_counters(struct tp_buffer *out, const struct jobs *jobs)
{
    const char *idle_causes[TP_CAUSES];
    for (size_t cause = 0; cause < TP_CAUSES; cause++)
        idle_causes[cause] =
            tp_entry_of((enum tp_cause)cause) == TP_ENTRY_IDLE ? tp_cause_names[cause] : NULL;
    static const char *const one[] = {""};
    const struct step_metric table[] = {
        {"tpagent_steps_total", "Timed steady steps, summed over GPUs.", TP_COUNTER_STEPS, TP_COUNTER_STEPS,
         1, NULL, one, 1},
        {"tpagent_step_seconds_total", "The time of those steps.", TP_COUNTER_STEPS, TP_COUNTER_STEP_NS,
         SECONDS, NULL, one, 1},
        {"tpagent_ledger_steps_total", "The steps that were recorded whole, and so have a ledger.",
         TP_COUNTER_LEDGER_STEPS, TP_COUNTER_LEDGER_STEPS, 1, NULL, one, 1},
        {"tpagent_ledger_seconds_total", "The time of those steps, by what the GPU did.",
         TP_COUNTER_LEDGER_STEPS, TP_COUNTER_ENTRY_NS, SECONDS, "entry", tp_entry_names, TP_ENTRIES},
        {"tpagent_ledger_idle_seconds_total", "The idle time of those steps, by its cause.",
         TP_COUNTER_LEDGER_STEPS, TP_COUNTER_CAUSE_NS, SECONDS, "cause", idle_causes, TP_CAUSES},
    };
    for (const struct step_metric *metric = table; metric < table + TP_COUNT(table); metric++) {
        declare(out, metric->name, "counter", metric->help);
        for (size_t k = 0; k < jobs->shown.count; k++) {
            const struct job *job = jobs->shown.items[k];
            for (size_t i = 0; job->counters.values[metric->condition] > 0 && i < metric->count; i++)
                if (metric->names[i])
                    write_sample(out, metric->name, job, metric->label, metric->names[i],
                                 job->counters.values[metric->first + i] / metric->unit);
        }
    }
}

static void write_gauges(struct tp_buffer *out, const struct jobs *jobs)
{
    static const char *const gauges[][2] = {
        {"tpagent_busy_ratio", "The busy share of the job's recorded time so far."},
        {"tpagent_coverage_ratio", "The share of the job's time so far during which recording was on."},
        {"tpagent_processes", "The job's processes among the inputs."},
        {"tpagent_device_faults", "The job's processes whose GPU reported a fault."},
    };
    for (size_t i = 0; i < TP_COUNT(gauges); i++) {
        declare(out, gauges[i][0], "gauge", gauges[i][1]);
        for (size_t k = 0; k < jobs->shown.count; k++) {
            const struct job *job = jobs->shown.items[k];
            const double *values = job->counters.values;
            double busy = values[TP_COUNTER_BUSY_NS];
            double elapsed = values[TP_COUNTER_ELAPSED_NS];
            const double readings[] = {busy > 0 ? busy / (busy + values[TP_COUNTER_IDLE_NS]) : 0,
                                       elapsed > 0 ? values[TP_COUNTER_RECORDING_NS] / elapsed : 1,
                                       (double)job->processes, values[TP_COUNTER_FAULTS]};
            write_sample(out, gauges[i][0], job, NULL, NULL, readings[i]);
        }
    }
}

static void write_own_steps(struct tp_buffer *out, const char *metric, const struct job *job)
{
    // A rank that was restarted has two processes for a while.
    struct tp_map written = {0};
    for (size_t i = 0; i < job->pulses.count && written.entries.count < TOP_RANKS; i++) {
        const struct tp_pulse *pulse = &job->pulses.items[i];
        char rank[24];
        snprintf(rank, sizeof rank, "%" PRId64, pulse->rank);
        if (pulse->own_step > 0 && tp_map_add(&written, rank, strlen(rank)))
            write_sample(out, metric, job, "rank", rank, pulse->own_step);
    }
    tp_map_release(&written);
}

static void write_pulses(struct tp_buffer *out, const struct jobs *jobs, int64_t now)
{
    static const char *const gauges[][2] = {
        {"tpagent_seconds_since_last_step", "Since any live process of the job ended a step."},
        {"tpagent_stalled_processes", "Live processes without progress for TPAGENT_HANG_AFTER."},
        {"tpagent_rank_own_step_seconds",
         "The latest steps without their communication, for the job's slowest ranks."},
    };
    for (size_t i = 0; i < TP_COUNT(gauges); i++) {
        const char *metric = declare(out, gauges[i][0], "gauge", gauges[i][1]);
        for (size_t k = 0; k < jobs->shown.count; k++) {
            const struct job *job = jobs->shown.items[k];
            double last_step = 0, stalled = 0;
            bool may_be_stepping = false;
            for (size_t at = 0; at < job->pulses.count; at++) {
                const struct tp_pulse *pulse = &job->pulses.items[at];
                last_step = fmax(last_step, pulse->last_step);
                stalled += pulse->stalled;
                may_be_stepping |= pulse->hides_steps && !pulse->stalled;
            }
            if (i == 0 && last_step > 0 && !may_be_stepping)
                write_sample(out, metric, job, NULL, NULL, fmax(0, round((double)now - last_step)));
            else if (i == 1 && job->pulses.count)
                write_sample(out, metric, job, NULL, NULL, stalled);
            else if (i == 2)
                write_own_steps(out, metric, job);
        }
    }
}

static void write_window_gauges(struct tp_buffer *out, const struct jobs *jobs)
{
    for (const struct tp_window_gauge *gauge = tp_window_gauges; gauge->name; gauge++) {
        declare(out, gauge->name, "gauge", gauge->help);
        for (size_t k = 0; k < jobs->shown.count; k++) {
            for (size_t series = 0; series < gauge->series; series++) {
                const char *text;
                double value = gauge->read(&jobs->shown.items[k]->windows, series, &text);
                if (!isnan(value))
                    write_sample(out, gauge->name, jobs->shown.items[k], gauge->label, text, value);
            }
        }
    }
}

void tp_metrics_write(const struct tp_metrics_state *state, uint64_t skipped, int64_t now,
                      struct tp_buffer *out)
{
    struct jobs jobs = sum_jobs(state, now);
    write_job_counters(out, &jobs);
    write_kernel_counters(out, &jobs);
    write_step_counters(out, &jobs);
    write_gauges(out, &jobs);
    write_pulses(out, &jobs, now);
    write_window_gauges(out, &jobs);
    const char *metric =
        declare(out, "tpagent_jobs_omitted", "gauge", "Jobs left out to bound the number of series.");
    tp_buffer_printf(out, "%s %zu\n", metric, jobs.omitted);
    metric = declare(out, "tpagent_skipped_inputs", "gauge",
                     "Files and frames that the last call could not read.");
    tp_buffer_printf(out, "%s %" PRIu64 "\n", metric, skipped);
    metric = declare(out, "tpagent_metrics_timestamp_seconds", "gauge", "When this file was written.");
    tp_buffer_printf(out, "%s %" PRId64 "\n", metric, now);
    free(jobs.shown.items);
    tp_map_free(&jobs.all, free_job);
}
