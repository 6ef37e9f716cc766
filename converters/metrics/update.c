#include "converters/metrics/update.h"

#include "common/clock.h"
#include "converters/collect/from_trace.h"
#include "converters/collect/inputs.h"
#include "converters/knowledge/naming.h"
#include "converters/knowledge/short_names.h"
#include "converters/metrics/steps.h"
#include "converters/metrics/windows.h"
#include "converters/profile/query.h"
#include "converters/query/step_profile.h"
#include "converters/summary/file.h"
#include "converters/util/text.h"
#include "proto/hash.h"

#include <math.h>
#include <sys/stat.h>

enum {
    BATCH_PROCESSES = 32,
    // For segments before the oldest one present, in case they were only unreadable for a while.
    SPARE_BOOKMARKS = 16,
};

static struct tp_counted_process *entry_of(struct tp_metrics_state *state, const Tpagent__Header *header)
{
    char *id = tp_valid_utf8(header->process);
    char *job = tp_metric_label(header->job[0] ? header->job : header->run[0] ? header->run : "none");
    struct tp_counted_process *entry = tp_counted_process(state, id, job);
    free(job);
    free(id);
    return entry;
}

static void count_kernels(struct tp_counters *counters, struct tp_process_summary *process)
{
    struct tp_summary alone = {.processes = {&process, 1}};
    struct tp_table kernels = tp_query(&alone, TP_KERNEL_ROWS, TP_BY(kernel), TP_IN_ANY_STAGE);
    for (size_t i = 0; i < kernels.rows.count; i++) {
        char *name = tp_kernel_label(kernels.rows.items[i].key.kernel, TP_MAX_LABEL_BYTES);
        char *label = tp_metric_label(name);
        const struct tp_stats *stats = &kernels.rows.items[i].stats;
        tp_counters_add_kernel(counters, label,
                               (struct tp_kernel_counters){(double)stats->count, (double)stats->total_ns});
        free(label);
        free(name);
    }
    counters->values[TP_COUNTER_RUNS] += tp_table_observed(&kernels).count;
    counters->values[TP_COUNTER_GPU_NS] += tp_table_observed(&kernels).ns;
    counters->values[TP_COUNTER_ESTIMATED_NS] += tp_table_total(&kernels).ns;
    tp_table_release(&kernels);
}

static void count_steps(double *values, struct tp_names *names, struct tp_process_summary *process)
{
    struct tp_step_profile steps = tp_process_steps(names, &process);
    values[TP_COUNTER_STEPS] += (double)steps.durations.count;
    values[TP_COUNTER_STEP_NS] += (double)steps.durations.total_ns;
    if (steps.has_steps && steps.has_ledger) {
        double count = (double)steps.accounted;
        values[TP_COUNTER_LEDGER_STEPS] += count;
        for (size_t entry = 0; entry < TP_ENTRIES; entry++)
            values[TP_COUNTER_ENTRY_NS + entry] += round(count * steps.ns[entry]);
        for (size_t cause = 0; cause < TP_CAUSES; cause++)
            values[TP_COUNTER_CAUSE_NS + cause] +=
                round(count * tp_profile_cause_ns(&steps, (enum tp_cause)cause));
    }
    tp_step_profile_release(&steps);
}

// process has the runs since the last count, and the totals since it began. It is contiguous if no segment in
// between was lost.
static void count_process(struct tp_counters *counters, struct tp_names *names,
                          struct tp_process_summary *process, bool contiguous)
{
    const Tpagent__Totals *totals = process->totals;
    struct tp_activity activity = tp_process_activity(process);
    double *values = counters->values;
    count_kernels(counters, process);
    count_steps(values, names, process);
    // A job that has stopped launching has no gaps between kernels, and yet it is idle.
    double recorded_ns = ((double)totals->recording_ns - values[TP_COUNTER_RECORDING_NS]) *
                         (double)TP_MAX(process->devices.count, 1U);
    values[TP_COUNTER_IDLE_NS] +=
        contiguous ? fmax(0, recorded_ns - (double)activity.busy_ns) : (double)activity.idle_ns;
    values[TP_COUNTER_BUSY_NS] += (double)activity.busy_ns;
    values[TP_COUNTER_UNTIMED] += (double)process->untimed;
    const uint64_t running_totals[TP_COUNTERS] = {
        [TP_COUNTER_RECORDING_NS] = totals->recording_ns,     [TP_COUNTER_ELAPSED_NS] = totals->elapsed_ns,
        [TP_COUNTER_CUPTI] = totals->cupti_dropped,           [TP_COUNTER_OVERFLOW] = totals->overflow_runs,
        [TP_COUNTER_UNREPORTED] = totals->unreported_runs,    [TP_COUNTER_UNWRITTEN] = totals->unwritten_runs,
        [TP_COUNTER_FAULTS] = totals->device_fault[0] != '\0'};
    for (size_t i = 0; i < TP_COUNTERS; i++)
        values[i] = fmax(values[i], (double)running_totals[i]);
}

// A process's totals, as a trace or summary of this call has them.
struct sighting {
    struct tp_counted_process *entry;
    uint64_t runs;
    uint64_t unwritten_runs;
    uint64_t rotated_runs;
    bool ended;
};

// Runs that the agent wrote, and that neither a trace nor a summary has brought.
static void count_missed_runs(const struct sighting *totals)
{
    struct tp_counted_process *entry = totals->entry;
    double *values = entry->from_trace.values;
    double read = fmax(values[TP_COUNTER_READ], entry->from_summary.values[TP_COUNTER_READ]);
    double counted =
        (double)totals->unwritten_runs + values[TP_COUNTER_ROTATED] + values[TP_COUNTER_UNREADABLE];
    double missed = fmax(0, (double)totals->runs - read - counted);
    double rotated = fmin(missed, fmax(0, (double)totals->rotated_runs - values[TP_COUNTER_ROTATED]));
    values[TP_COUNTER_ROTATED] += rotated;
    values[TP_COUNTER_UNREADABLE] += missed - rotated;
}

// One call's work.
struct update {
    struct tp_metrics_state *state;
    struct tp_trace *trace;
    int64_t now;
    // Losses are settled last, since a summary can bring the runs that a trace lacks.
    TP_ARRAY(struct sighting) sightings;
};

static void note_sighting(struct update *update, struct tp_counted_process *entry,
                          const struct tp_process_summary *process)
{
    int64_t active = (int64_t)((process->wall_ns + process->totals->elapsed_ns) / TP_NS_PER_SECOND);
    entry->present = true;
    if (active > entry->active || !entry->changed)
        entry->changed = update->now;
    entry->active = TP_MAX(entry->active, active);
    const Tpagent__Totals *totals = process->totals;
    TP_PUSH(update->sightings, (struct sighting){entry, totals->runs, totals->unwritten_runs,
                                                 totals->rotated_runs, process->ended});
}

static struct tp_bookmark *bookmark_of(struct tp_counted_process *entry, uint32_t sequence)
{
    for (size_t i = entry->bookmarks.count; i-- > 0;)
        if (entry->bookmarks.items[i].sequence == sequence)
            return &entry->bookmarks.items[i];
    return NULL;
}

static void move_bookmarks(struct tp_counted_process *entry, const struct tp_process *process)
{
    size_t kept = 0;
    for (size_t i = 0; i < entry->bookmarks.count; i++)
        if (entry->bookmarks.items[i].sequence + (uint64_t)SPARE_BOOKMARKS >=
            process->segments.items[0].sequence)
            entry->bookmarks.items[kept++] = entry->bookmarks.items[i];
    entry->bookmarks.count = kept;
    for (size_t i = 0; i < process->segments.count; i++) {
        const struct tp_segment *segment = &process->segments.items[i];
        struct tp_bookmark *bookmark = bookmark_of(entry, segment->sequence);
        *(bookmark ? bookmark : TP_APPEND(entry->bookmarks)) =
            (struct tp_bookmark){segment->sequence, segment->read_until};
    }
}

static void count_windows(struct tp_trace *batch, const struct tp_process *process,
                          struct tp_counted_process *entry, const struct tp_counters *before)
{
    double *values = entry->from_trace.values;
    double counted_ns = values[TP_COUNTER_ESTIMATED_NS] - values[TP_COUNTER_GPU_NS];
    values[TP_COUNTER_ESTIMATED_NS] +=
        tp_estimate_between_windows(batch, process, counted_ns, &entry->windows);
    tp_count_in_window(&entry->windows, process->totals, before->values, values);
    if (process->end)
        entry->windows = (struct tp_latest_windows){0};
}

// Only a few processes are summarised at a time, so that memory does not follow their number.
static void count_batch(struct update *update, struct tp_trace *batch)
{
    struct tp_summary news = {.names = tp_names_new()};
    for (size_t i = 0; i < batch->processes.count; i++) {
        struct tp_process *source = batch->processes.items[i];
        tp_find_new_steps(batch, source, entry_of(update->state, source->header));
        // Its new runs then stand for themselves, and count_windows adds the rest.
        source->weights.are_known = source->header->every_ns;
    }
    tp_summary_add_trace(&news, batch);
    for (size_t i = 0; i < news.processes.count; i++) {
        struct tp_process_summary *process = news.processes.items[i];
        struct tp_process *source = batch->processes.items[i];
        struct tp_counted_process *entry = entry_of(update->state, process->header);
        struct tp_counters *counters = &entry->from_trace;
        bool is_covered = entry->from_summary.values[TP_COUNTER_RUNS] > counters->values[TP_COUNTER_RUNS];
        tp_account_for_new_steps(batch, source, entry, news.names, process);
        tp_take_pulse(source, process, entry);
        struct tp_counters before = *counters;
        count_process(counters, news.names, process,
                      !process->first_segment || bookmark_of(entry, process->first_segment));
        if (source->header->every_ns)
            count_windows(batch, source, entry, &before);
        for (size_t k = 0; k < source->segments.count; k++)
            counters->values[TP_COUNTER_READ] += (double)source->segments.items[k].rows;
        // Its job has the kernels of its summary already.
        if (entry->retired && is_covered)
            tp_map_free(&counters->kernels, free);
        move_bookmarks(entry, source);
        note_sighting(update, entry, process);
        // Once all of it is read, no summary can add to it.
        if (entry->retired ||
            (process->ended && counters->values[TP_COUNTER_READ] >= (double)process->totals->runs))
            tp_retire_process(update->state, entry);
    }
    tp_summary_release(&news);
    tp_names_free(news.names);
}

static void count_trace(struct update *update)
{
    struct tp_trace *trace = update->trace;
    for (size_t i = 0; i < trace->processes.count; i++) {
        struct tp_process *process = trace->processes.items[i];
        struct tp_counted_process *entry = entry_of(update->state, process->header);
        for (size_t k = 0; k < process->segments.count; k++) {
            const struct tp_bookmark *bookmark = bookmark_of(entry, process->segments.items[k].sequence);
            process->segments.items[k].resume_at = bookmark ? bookmark->offset : 0;
        }
        process->index = i % BATCH_PROCESSES;
    }
    for (size_t first = 0; first < trace->processes.count; first += BATCH_PROCESSES) {
        struct tp_trace batch = {.selection = trace->selection};
        batch.processes.items = trace->processes.items + first;
        batch.processes.count = TP_MIN(trace->processes.count - first, (size_t)BATCH_PROCESSES);
        count_batch(update, &batch);
        trace->damaged += batch.damaged;
    }
}

static void count_summary(struct update *update, const char *path, const char *stamp)
{
    struct tp_summary summary = {.names = tp_names_new()};
    char *problem = tp_summary_read(&summary, path);
    if (problem)
        tp_warn("skipped %s: %s", path, problem);
    update->trace->damaged += problem != NULL;
    free(problem);
    tp_summary_settle(&summary);
    bool selected = tp_summary_select(&summary, &update->trace->selection);
    for (size_t i = 0; selected && i < summary.processes.count; i++) {
        struct tp_process_summary *process = summary.processes.items[i];
        struct tp_counted_process *entry = entry_of(update->state, process->header);
        struct tp_counters earlier = entry->from_summary, later = {0};
        count_process(&later, summary.names, process, !process->first_segment);
        later.values[TP_COUNTER_READ] = (double)process->totals->runs - (double)process->missing;
        entry->from_summary = (struct tp_counters){0};
        tp_counters_add_values(&entry->from_summary, &earlier, &later);
        if (!entry->retired)
            tp_counters_add_kernels(&entry->from_summary, &earlier, &later);
        tp_map_free(&earlier.kernels, free);
        tp_map_free(&later.kernels, free);
        free(entry->summary_stamp);
        entry->summary_stamp = tp_strdup(stamp);
        note_sighting(update, entry, process);
    }
    tp_summary_release(&summary);
    tp_names_free(summary.names);
}

static void count_summaries(struct update *update)
{
    const struct tp_metrics_state *state = update->state;
    const struct tp_trace *trace = update->trace;
    struct tp_map known = {0};
    for (size_t i = 0; i < state->processes.entries.count; i++) {
        const struct tp_counted_process *entry = state->processes.entries.items[i].value;
        if (entry->summary_stamp)
            tp_map_put_text(&known, entry->summary_stamp)->value = &known;
    }
    struct tp_map present = {0};
    for (size_t i = 0; i < trace->summaries.count; i++) {
        const char *path = trace->summaries.items[i];
        struct stat status = {0};
        if (stat(path, &status) != 0)
            continue;
        char *stamp =
            tp_sprintf("%jd %jd.%ld %016" PRIx64, (intmax_t)status.st_size, (intmax_t)status.st_mtim.tv_sec,
                       status.st_mtim.tv_nsec, XXH3_64bits(path, strlen(path)));
        tp_map_put_text(&present, stamp)->value = &present;
        if (!tp_map_get_text(&known, stamp))
            count_summary(update, path, stamp);
        free(stamp);
    }
    for (size_t i = 0; i < state->processes.entries.count; i++) {
        struct tp_counted_process *entry = state->processes.entries.items[i].value;
        if (entry->summary_stamp && tp_map_get_text(&present, entry->summary_stamp))
            entry->present = true;
    }
    tp_map_release(&known);
    tp_map_release(&present);
}

void tp_metrics_update(struct tp_metrics_state *state, struct tp_trace *trace, int64_t now)
{
    struct update update = {.state = state, .trace = trace, .now = now};
    count_trace(&update);
    count_summaries(&update);
    for (size_t i = 0; i < update.sightings.count; i++) {
        count_missed_runs(&update.sightings.items[i]);
        if (update.sightings.items[i].ended)
            tp_retire_process(state, update.sightings.items[i].entry);
    }
    free(update.sightings.items);
    tp_metrics_state_age(state, now);
}
