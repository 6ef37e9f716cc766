#include "converters/metrics/window_gauges.h"

#include "common/clock.h"

#include <math.h>

void tp_job_windows_add(struct tp_job_windows *job, const struct tp_latest_windows *process)
{
    for (size_t age = 0; age < TP_LATEST_WINDOWS; age++) {
        const double *values = process->values[age];
        for (size_t i = 0; i < TP_COUNTERS; i++)
            (age ? job->earlier : job->latest)[i] += values[i];
        double recorded_ns = values[TP_COUNTER_BUSY_NS] + values[TP_COUNTER_IDLE_NS];
        job->busy_shares += recorded_ns > 0 ? values[TP_COUNTER_BUSY_NS] / recorded_ns : 0;
        job->windows += recorded_ns > 0;
    }
}

static double total(const struct tp_job_windows *job, size_t counter)
{
    return job->latest[counter] + job->earlier[counter];
}

static double seconds_a_step(double time_ns, double steps)
{
    return steps > 0 ? time_ns / steps / TP_NS_PER_SECOND : NAN;
}

static double read_step(const struct tp_job_windows *job, size_t series, const char **text)
{
    const double *values = series ? job->earlier : job->latest;
    double time_ns = 0;
    for (size_t entry = 0; entry < TP_ENTRIES; entry++)
        time_ns += values[TP_COUNTER_ENTRY_NS + entry];
    *text = series ? "earlier" : "latest";
    return seconds_a_step(time_ns, values[TP_COUNTER_LEDGER_STEPS]);
}

static double read_entry(const struct tp_job_windows *job, size_t series, const char **text)
{
    *text = tp_entry_names[series];
    return seconds_a_step(total(job, TP_COUNTER_ENTRY_NS + series), total(job, TP_COUNTER_LEDGER_STEPS));
}

static double read_idle_cause(const struct tp_job_windows *job, size_t series, const char **text)
{
    *text = tp_cause_names[series];
    if (!*text || tp_entry_of((enum tp_cause)series) != TP_ENTRY_IDLE)
        return NAN;
    return seconds_a_step(total(job, TP_COUNTER_CAUSE_NS + series), total(job, TP_COUNTER_LEDGER_STEPS));
}

static double read_busy_share(const struct tp_job_windows *job, size_t series, const char **text)
{
    (void)series;
    *text = NULL;
    return job->windows ? job->busy_shares / (double)job->windows : NAN;
}

static double read_lost_share(const struct tp_job_windows *job, size_t series, const char **text)
{
    (void)series;
    *text = NULL;
    double lost = 0;
    for (size_t counter = TP_COUNTER_CUPTI; counter <= TP_COUNTER_UNTIMED; counter++)
        lost += total(job, counter);
    double runs = lost + total(job, TP_COUNTER_RUNS);
    return runs > 0 ? lost / runs : NAN;
}

const struct tp_window_gauge tp_window_gauges[] = {
    {"tpagent_window_step_seconds", "The mean step in the latest window, and in the two before it.", "window",
     2, read_step},
    {"tpagent_window_ledger_seconds", "The mean step of the latest three windows, by what the GPU did.",
     "entry", TP_ENTRIES, read_entry},
    {"tpagent_window_idle_seconds", "Its idle time, by cause.", "cause", TP_CAUSES, read_idle_cause},
    {"tpagent_window_busy_ratio", "The mean busy share of those windows.", NULL, 1, read_busy_share},
    {"tpagent_window_lost_ratio", "The share of their kernel runs that were lost.", NULL, 1, read_lost_share},
    {0},
};
