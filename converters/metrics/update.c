// Adds what is new in the inputs to the state. A trace is read from its bookmarks on, and its counters grow
// by what that brings. A summary is read whole, once for each version of its file, and raises its own
// counters.
#include "converters/metrics/metrics.h"

#include "converters/collect/from_trace.h"
#include "converters/collect/inputs.h"
#include "converters/knowledge/short_names.h"
#include "converters/query/step_profile.h"
#include "converters/summary/file.h"
#include "proto/hash.h"

#include <sys/stat.h>

enum {
    BATCH_PROCESSES = 32,
    // For segments before the oldest one present, in case they were only unreadable for a while.
    SPARE_BOOKMARKS = 16,
};

// One call's work.
struct update {
    struct tp_metrics_state *state;
    struct tp_trace *trace;
    int64_t now;
    // Of each trace and summary. Losses are settled last, since a summary can bring the runs that a trace
    // lacks.
    TP_ARRAY(struct totals {
        struct tp_counted_process *entry;
        uint64_t written_runs;
        uint64_t rotated_runs;
        bool ended;
    })
    totals;
};

static struct tp_counted_process *entry_of(struct tp_metrics_state *state, const Tpagent__Header *header)
{
    TP_FREED char *id = tp_valid_utf8(header->process);
    const char *run = header->run[0] ? header->run : "none";
    TP_FREED char *job = tp_metric_label(header->job[0] ? header->job : run);
    return tp_counted_process(state, id, job);
}

static void count_kernels(struct tp_counters *counters, struct tp_process_summary *process)
{
    TP_SCOPED(tp_table) kernels = {0};
    tp_add_rows(&kernels, process, TP_KERNEL_ROWS, TP_BY(kernel), TP_IN_ANY_STAGE);
    TP_EACH(row, kernels.rows) {
        TP_FREED char *name = tp_kernel_label(row->key.kernel, TP_MAX_LABEL_BYTES);
        TP_FREED char *label = tp_metric_label(name);
        double *tallies = tp_tallies_of(counters, TP_SERIES_KERNELS, label);
        tallies[TP_TALLY_COUNT] += (double)row->stats.count;
        tallies[TP_TALLY_NS] += (double)row->stats.total_ns;
    }
    counters->values[TP_COUNTER_RUNS] += tp_table_observed(&kernels).count;
    counters->values[TP_COUNTER_GPU_NS] += tp_table_observed(&kernels).ns;
    counters->values[TP_COUNTER_ESTIMATED_NS] += tp_table_total(&kernels).ns;
}

static void count_steps(double *values, struct tp_names *names, struct tp_process_summary *process)
{
    TP_SCOPED(tp_step_profile) steps = tp_process_steps(names, &process);
    values[TP_COUNTER_STEPS] += (double)steps.durations.count;
    values[TP_COUNTER_STEP_NS] += (double)steps.durations.total_ns;
    if (!steps.has_steps || !steps.has_ledger)
        return;
    double count = (double)steps.accounted;
    values[TP_COUNTER_LEDGER_STEPS] += count;
    for (size_t entry = 0; entry < TP_ENTRIES; entry++)
        values[TP_COUNTER_ENTRY_NS + entry] += round(count * steps.ns[entry]);
    for (size_t cause = 0; cause < TP_CAUSES; cause++)
        values[TP_COUNTER_CAUSE_NS + cause] += round(count * tp_profile_cause_ns(&steps, cause));
}

static double *tallies_of_kind(struct tp_counters *counters, const char *kind)
{
    TP_FREED char *label = tp_metric_label(kind);
    return tp_tallies_of(counters, TP_SERIES_KINDS, label);
}

// From the rows themselves, since a call may bring no step of the main loop.
static void count_kinds(struct tp_counters *counters, const struct tp_process_summary *process)
{
    TP_SCOPED(tp_table) steps = {0}, loads = {0};
    tp_add_rows(&steps, process, TP_STEP_ROWS, TP_BY(step_kind), TP_IN_ANY_STAGE);
    tp_add_rows(&loads, process, TP_LOAD_ROWS, TP_BY(step_kind) | TP_BY(slowed), TP_IN_ANY_STAGE);
    TP_EACH(row, steps.rows) {
        if (!row->key.step_kind || !row->stats.count)
            continue;
        double *tallies = tallies_of_kind(counters, row->key.step_kind);
        tallies[TP_TALLY_COUNT] += (double)row->stats.count;
        tallies[TP_TALLY_NS] += (double)row->stats.total_ns;
    }
    TP_EACH(row, loads.rows) {
        if (!row->key.step_kind || row->key.slowed)
            continue;
        double *tallies = tallies_of_kind(counters, row->key.step_kind);
        tallies[TP_TALLY_REQUESTS] += row->sum.requests;
        tallies[TP_TALLY_TOKENS] += row->sum.tokens;
        tallies[TP_TALLY_SAMPLES] += row->sum.samples;
    }
    counters->values[TP_COUNTER_NO_WORK_NS] += (double)process->steps.no_work_ns;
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
    count_kinds(counters, process);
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

// Runs that the agent wrote, and that neither a trace nor a summary has brought.
static void count_missed_runs(const struct totals *totals)
{
    double *values = totals->entry->from_trace.values;
    double read = fmax(values[TP_COUNTER_READ], totals->entry->from_summary.values[TP_COUNTER_READ]);
    double counted = values[TP_COUNTER_ROTATED] + values[TP_COUNTER_UNREADABLE];
    double missed = fmax(0, (double)totals->written_runs - read - counted);
    double rotated = fmin(missed, fmax(0, (double)totals->rotated_runs - values[TP_COUNTER_ROTATED]));
    values[TP_COUNTER_ROTATED] += rotated;
    values[TP_COUNTER_UNREADABLE] += missed - rotated;
}

static void note_presence(struct update *update, struct tp_counted_process *entry,
                          const struct tp_process_summary *process)
{
    const Tpagent__Totals *totals = process->totals;
    int64_t active = (int64_t)((process->wall_ns + totals->elapsed_ns) / TP_NS_PER_SECOND);
    entry->present = true;
    if (active > entry->active || !entry->changed)
        entry->changed = update->now;
    entry->active = TP_MAX(entry->active, active);
    uint64_t written = totals->runs - TP_MIN(totals->runs, totals->unwritten_runs);
    TP_PUSH(update->totals, (struct totals){entry, written, totals->rotated_runs, process->ended});
}

static void move_bookmarks(struct tp_counted_process *entry, const struct tp_process *process)
{
    size_t kept = 0;
    TP_EACH(bookmark, entry->bookmarks)
        if (bookmark->sequence + (uint64_t)SPARE_BOOKMARKS >= process->segments.items[0].sequence)
            entry->bookmarks.items[kept++] = *bookmark;
    entry->bookmarks.count = kept;
    TP_EACH(segment, process->segments) {
        struct tp_bookmark *bookmark = tp_bookmark_of(entry, segment->sequence);
        *(bookmark ? bookmark : TP_APPEND(entry->bookmarks)) =
            (struct tp_bookmark){segment->sequence, segment->read_until};
    }
}

// Ranks are counted together, so that one's wait for another goes to that one's cause.
static void count_pieces(struct tp_metrics_state *state, struct tp_summary *pieces)
{
    tp_summary_settle(pieces);
    TP_SCOPED(tp_tail_profile) tail = tp_summary_tail(pieces);
    TP_EACH(piece, pieces->processes)
        tp_count_piece(entry_of(state, (*piece)->header), &tail, *piece);
}

// Only a few processes are summarised at a time, so that memory does not follow their number.
static void count_batch(struct update *update, struct tp_trace *batch)
{
    struct tp_summary news = {.names = tp_names_new()}, pieces = {.names = news.names};
    for (size_t i = 0; i < batch->processes.count; i++) {
        struct tp_process *source = batch->processes.items[i];
        source->index = i;
        tp_find_new_steps(batch, source, entry_of(update->state, source->header), update->now, &pieces);
        // Its new runs then stand for themselves, and tp_count_windows adds the rest.
        source->weights.are_known = source->header->every_ns;
    }
    count_pieces(update->state, &pieces);
    tp_summary_release(&pieces);
    tp_summary_add_trace(&news, batch);
    for (size_t i = 0; i < news.processes.count; i++) {
        struct tp_process_summary *process = news.processes.items[i];
        struct tp_process *source = batch->processes.items[i];
        struct tp_counted_process *entry = entry_of(update->state, process->header);
        struct tp_counters *counters = &entry->from_trace, before = *counters;
        bool job_has_series = entry->retired && tp_summary_is_ahead(entry);
        tp_sweep_new_steps(batch, source, entry, news.names, process);
        count_process(counters, news.names, process,
                      !process->first_segment || tp_bookmark_of(entry, process->first_segment));
        if (source->header->every_ns)
            tp_count_windows(batch, source, entry, before.values);
        TP_EACH(segment, source->segments)
            counters->values[TP_COUNTER_READ] += (double)segment->rows;
        if (job_has_series)
            tp_release_series(counters);
        move_bookmarks(entry, source);
        note_presence(update, entry, process);
        // Once all of it is read, no summary can add to it.
        if (entry->retired ||
            (process->ended && counters->values[TP_COUNTER_READ] >= (double)process->totals->runs))
            tp_retire_process(entry);
    }
    tp_summary_release(&news);
    tp_names_free(news.names);
}

static void count_summary(struct update *update, const char *path, const char *stamp)
{
    struct tp_summary summary = {.names = tp_names_new()};
    TP_FREED char *problem = tp_summary_read(&summary, path);
    if (problem)
        tp_warn("skipped %s: %s", path, problem);
    update->trace->damaged += problem != NULL;
    tp_summary_settle(&summary);
    bool selected = tp_summary_select(&summary, &update->trace->selection);
    TP_SCOPED(tp_tail_profile) tail = tp_summary_tail(&summary);
    // Each must know whether its job has others.
    for (size_t i = 0; selected && i < summary.processes.count; i++)
        entry_of(update->state, summary.processes.items[i]->header);
    for (size_t i = 0; selected && i < summary.processes.count; i++) {
        struct tp_process_summary *process = summary.processes.items[i];
        struct tp_counted_process *entry = entry_of(update->state, process->header);
        struct tp_counters earlier = entry->from_summary, later = {0};
        count_process(&later, summary.names, process, !process->first_segment);
        later.values[TP_COUNTER_READ] = (double)process->totals->runs - (double)process->missing;
        entry->from_summary = (struct tp_counters){0};
        tp_counters_add_larger(&entry->from_summary, &earlier, &later);
        if (entry->retired)
            tp_release_series(&entry->from_summary);
        tp_release_series(&earlier);
        tp_release_series(&later);
        tp_count_rest_of_life(entry, &tail, process);
        entry->summary_stamp = stamp;
        note_presence(update, entry, process);
    }
    tp_summary_release(&summary);
    tp_names_free(summary.names);
}

static void count_summaries(struct update *update)
{
    // Both by stamp: the path of each file, and the stamps that have been counted.
    TP_SCOPED(tp_map) files = {0};
    TP_SCOPED(tp_map) known = {0};
    TP_EACH(path, update->trace->summaries) {
        struct stat status;
        if (stat(*path, &status) != 0)
            continue;
        TP_FREED char *stamp =
            tp_sprintf("%jd %jd.%ld %016" PRIx64, (intmax_t)status.st_size, (intmax_t)status.st_mtim.tv_sec,
                       status.st_mtim.tv_nsec, XXH3_64bits(*path, strlen(*path)));
        tp_map_put_text(&files, stamp)->value = (void *)*path;
    }
    TP_EACH(entry, update->state->processes) {
        const char *stamp = (*entry)->summary_stamp;
        if (stamp && tp_map_get_text(&files, stamp)) {
            (*entry)->present = true;
            tp_map_put_text(&known, stamp);
        }
    }
    TP_EACH(file, files.entries)
        if (tp_map_add(&known, file->key, file->key_size))
            count_summary(update, file->value, tp_text("%s", file->key));
}

void tp_metrics_update(struct tp_metrics_state *state, struct tp_trace *trace, int64_t now)
{
    struct update update = {.state = state, .trace = trace, .now = now};
    TP_EACH(process, trace->processes)
        entry_of(state, (*process)->header)->has_trace = true;
    for (size_t first = 0; first < trace->processes.count; first += BATCH_PROCESSES) {
        struct tp_trace batch = {.selection = trace->selection};
        batch.processes.items = trace->processes.items + first;
        batch.processes.count = TP_MIN(trace->processes.count - first, (size_t)BATCH_PROCESSES);
        count_batch(&update, &batch);
        trace->damaged += batch.damaged;
    }
    count_summaries(&update);
    TP_EACH(totals, update.totals) {
        count_missed_runs(totals);
        if (totals->ended)
            tp_retire_process(totals->entry);
    }
    free(update.totals.items);
    tp_metrics_state_age(state, now);
}
