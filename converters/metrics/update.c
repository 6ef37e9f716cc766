#include "converters/metrics/ledger.h"

#include "common/clock.h"
#include "converters/summary/file.h"
#include "converters/summary/from_trace.h"
#include "converters/summary/groups.h"
#include "converters/summary/inputs.h"
#include "converters/summary/naming.h"
#include "converters/summary/short_names.h"
#include "converters/util/text.h"
#include "proto/hash.h"

#include <math.h>
#include <sys/stat.h>

enum {
    MAX_LABEL_BYTES = 120,
    DIGEST_BYTES = 12,
    FORGET_AFTER_SECONDS = 3600,
    // For segments before the oldest one present, in case they were only unreadable for a while.
    SPARE_BOOKMARKS = 16,
};

// Valid UTF-8 of bounded length, in which texts that were cut stay apart.
static char *label_of(const char *text)
{
    if (strlen(text) <= MAX_LABEL_BYTES)
        return tp_valid_utf8(text);
    char *cut = tp_sprintf("%.*s... %08x", MAX_LABEL_BYTES - DIGEST_BYTES, text,
                           (uint32_t)XXH3_64bits(text, strlen(text)));
    char *label = tp_valid_utf8(cut);
    free(cut);
    return label;
}

static struct tp_ledger_process *entry_of(struct tp_ledger *ledger, const Tpagent__Header *header)
{
    char *id = tp_valid_utf8(header->process);
    char *job = label_of(header->job[0] ? header->job : header->run[0] ? header->run : "none");
    struct tp_ledger_process *entry = tp_ledger_process(ledger, id, job);
    free(job);
    free(id);
    return entry;
}

static void count_kernels(struct tp_counters *counters, struct tp_process_summary *process)
{
    struct tp_summary alone = {.processes = &process, .process_count = 1};
    struct tp_groups kernels = tp_summary_group(&alone, TP_TABLE_KERNELS, TP_BY_NAME, TP_IN_ANY_PHASE);
    for (size_t i = 0; i < kernels.count; i++) {
        char *name = tp_kernel_label(kernels.items[i].key.name, MAX_LABEL_BYTES);
        char *label = label_of(name);
        struct tp_kernel_counters *kernel = tp_counters_kernel(counters, label);
        kernel->runs += (double)kernels.items[i].stats.count;
        kernel->ns += (double)kernels.items[i].stats.total_ns;
        free(label);
        free(name);
    }
    counters->values[TP_COUNTER_RUNS] += (double)kernels.runs;
    counters->values[TP_COUNTER_GPU_NS] += (double)kernels.total_ns;
    counters->values[TP_COUNTER_ESTIMATED_NS] += kernels.estimated_ns;
    tp_groups_release(&kernels);
}

// process has the runs since the last count, and the totals since it began. It is contiguous if no segment in
// between was lost.
static void count_process(struct tp_counters *counters, struct tp_process_summary *process, bool contiguous)
{
    const Tpagent__Totals *totals = process->totals;
    struct tp_activity activity = tp_process_activity(process);
    double *values = counters->values;
    count_kernels(counters, process);
    // A job that has stopped launching has no gaps between kernels, and yet it is idle.
    double recorded_ns = ((double)totals->recording_ns - values[TP_COUNTER_RECORDING_NS]) *
                         (double)TP_MAX(process->device_count, 1U);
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

static void note_sighting(struct tp_ledger_process *entry, const struct tp_process_summary *process)
{
    entry->present = true;
    entry->active =
        TP_MAX(entry->active, (int64_t)((process->wall_ns + process->totals->elapsed_ns) / TP_NS_PER_SECOND));
}

static struct tp_bookmark *bookmark_of(struct tp_ledger_process *entry, uint32_t sequence)
{
    for (size_t i = entry->bookmarks.count; i-- > 0;)
        if (entry->bookmarks.items[i].sequence == sequence)
            return &entry->bookmarks.items[i];
    return NULL;
}

static void move_bookmarks(struct tp_ledger_process *entry, const struct tp_process *process)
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

static void count_trace(struct tp_ledger *ledger, struct tp_trace *trace)
{
    for (size_t i = 0; i < trace->processes.count; i++) {
        struct tp_process *process = trace->processes.items[i];
        struct tp_ledger_process *entry = entry_of(ledger, process->header);
        for (size_t k = 0; k < process->segments.count; k++) {
            const struct tp_bookmark *bookmark = bookmark_of(entry, process->segments.items[k].sequence);
            process->segments.items[k].resume_at = bookmark ? bookmark->offset : 0;
        }
    }
    struct tp_summary news = {.names = tp_names_new()};
    tp_summary_add_trace(&news, trace);
    for (size_t i = 0; i < news.process_count; i++) {
        struct tp_process_summary *process = news.processes[i];
        struct tp_ledger_process *entry = entry_of(ledger, process->header);
        count_process(&entry->from_trace, process,
                      !process->first_segment || bookmark_of(entry, process->first_segment));
        move_bookmarks(entry, trace->processes.items[i]);
        note_sighting(entry, process);
    }
    tp_summary_release(&news);
    tp_names_free(news.names);
}

static void count_summary(struct tp_ledger *ledger, const char *path, const char *stamp,
                          const struct tp_selection *selection)
{
    struct tp_summary summary = {.names = tp_names_new()};
    char *problem = tp_summary_read(&summary, path);
    if (problem)
        tp_warn("skipped %s: %s", path, problem);
    free(problem);
    tp_summary_settle(&summary);
    bool selected = tp_summary_select(&summary, selection);
    for (size_t i = 0; selected && i < summary.process_count; i++) {
        struct tp_process_summary *process = summary.processes[i];
        struct tp_ledger_process *entry = entry_of(ledger, process->header);
        struct tp_ledger_process both = {.from_trace = entry->from_summary};
        count_process(&both.from_summary, process, !process->first_segment);
        entry->from_summary = (struct tp_counters){0};
        tp_counters_add_process(&entry->from_summary, &both);
        tp_map_free(&both.from_trace.kernels, free);
        tp_map_free(&both.from_summary.kernels, free);
        free(entry->summary_stamp);
        entry->summary_stamp = tp_strdup(stamp);
        note_sighting(entry, process);
    }
    tp_summary_release(&summary);
    tp_names_free(summary.names);
}

static void count_summaries(struct tp_ledger *ledger, const struct tp_trace *trace)
{
    struct tp_map known = {0};
    for (size_t i = 0; i < ledger->processes.entries.count; i++) {
        const struct tp_ledger_process *entry = ledger->processes.entries.items[i].value;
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
            count_summary(ledger, path, stamp, &trace->selection);
        free(stamp);
    }
    for (size_t i = 0; i < ledger->processes.entries.count; i++) {
        struct tp_ledger_process *entry = ledger->processes.entries.items[i].value;
        if (entry->summary_stamp && tp_map_get_text(&present, entry->summary_stamp))
            entry->present = true;
    }
    tp_map_free(&known, NULL);
    tp_map_free(&present, NULL);
}

// A job that goes on keeps the figures of its old processes, summed in one entry.
static void forget(struct tp_ledger *ledger, int64_t now)
{
    struct tp_map live_jobs = {0};
    size_t count = ledger->processes.entries.count;
    for (size_t i = 0; i < count; i++) {
        struct tp_ledger_process *entry = ledger->processes.entries.items[i].value;
        entry->seen = entry->present ? now : entry->seen;
        if (entry->seen > now - FORGET_AFTER_SECONDS)
            tp_map_put_text(&live_jobs, entry->job)->value = &live_jobs;
    }
    for (size_t i = 0; i < count; i++) {
        struct tp_ledger_process *entry = ledger->processes.entries.items[i].value;
        if (entry->seen > now - FORGET_AFTER_SECONDS)
            continue;
        char *id = tp_sprintf("earlier processes of %s", entry->job);
        struct tp_ledger_process *retired =
            tp_map_get_text(&live_jobs, entry->job) ? tp_ledger_process(ledger, id, entry->job) : NULL;
        free(id);
        if (retired == entry)
            continue;
        if (retired)
            tp_counters_add_process(&retired->from_trace, entry);
        tp_ledger_process_free(entry);
        ledger->processes.entries.items[i].value = NULL;
    }
    tp_map_free(&live_jobs, NULL);
}

void tp_ledger_update(struct tp_ledger *ledger, struct tp_trace *trace, int64_t now)
{
    count_trace(ledger, trace);
    count_summaries(ledger, trace);
    forget(ledger, now);
}
