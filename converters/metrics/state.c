#include "converters/metrics/state.h"

#include "proto/hash.h"

enum {
    DIGEST_BYTES = 12,
    // A program may make up a name for each step.
    MAX_KINDS = 32,
    // More than there are titles. A summary could hold any.
    MAX_CAUSES = 64,
    RETIRE_AFTER_SECONDS = 3600,
    // A process that is forgotten counts again if it comes back, as when a disk is mounted again.
    FORGET_AFTER_SECONDS = 7 * 24 * 3600,
};

void tp_metrics_state_release(struct tp_metrics_state *state)
{
    TP_EACH(entry, state->process_index.entries) {
        struct tp_counted_process *process = entry->value;
        tp_release_series(&process->from_trace);
        tp_release_series(&process->from_summary);
        free(process->bookmarks.items);
    }
    TP_EACH(entry, state->jobs.entries)
        tp_release_series(&((struct tp_counted_job *)entry->value)->past);
    tp_map_release(&state->process_index);
    tp_map_release(&state->jobs);
    free(state->processes.items);
}

struct tp_counted_process *tp_counted_process(struct tp_metrics_state *state, const char *id, const char *job)
{
    struct tp_counted_process *process = tp_map_value(&state->process_index, id, strlen(id), sizeof *process);
    if (!process->id) {
        process->id = tp_map_put_text(&state->process_index, id)->key;
        process->job = tp_map_value(&state->jobs, job, strlen(job), sizeof *process->job);
        process->job->label = tp_map_put_text(&state->jobs, job)->key;
        process->job->processes++;
        TP_PUSH(state->processes, process);
    }
    return process;
}

struct tp_bookmark *tp_bookmark_of(struct tp_counted_process *entry, uint32_t sequence)
{
    for (size_t i = entry->bookmarks.count; i-- > 0;)
        if (entry->bookmarks.items[i].sequence == sequence)
            return &entry->bookmarks.items[i];
    return NULL;
}

double *tp_tallies_of(struct tp_counters *counters, enum tp_series series, const char *label)
{
    struct tp_map *labels = &counters->series[series];
    size_t most = series == TP_SERIES_KINDS ? MAX_KINDS : MAX_CAUSES;
    if (series != TP_SERIES_KERNELS && labels->entries.count >= most && !tp_map_get_text(labels, label))
        label = TP_OVERFLOW_NAME;
    return tp_map_value(labels, label, strlen(label), TP_TALLIES * sizeof(double));
}

void tp_release_series(struct tp_counters *counters)
{
    TP_EACH_IN(labels, counters->series, TP_SERIES)
        tp_map_release(labels);
}

// Adds what the series of counters have beyond those of floor.
static void add_series_above(struct tp_counters *sum, const struct tp_counters *counters,
                             const struct tp_counters *floor)
{
    for (size_t series = 0; series < TP_SERIES; series++) {
        TP_EACH(entry, counters->series[series].entries) {
            const double *tallies = entry->value,
                         *counted = tp_map_get_text(&floor->series[series], entry->key);
            double *total = tp_tallies_of(sum, series, entry->key);
            for (size_t i = 0; i < TP_TALLIES; i++)
                total[i] += counted ? fmax(0, tallies[i] - counted[i]) : tallies[i];
        }
    }
}

static void add_larger_series(struct tp_counters *sum, const struct tp_counters *a,
                              const struct tp_counters *b)
{
    add_series_above(sum, a, &(struct tp_counters){0});
    add_series_above(sum, b, a);
}

void tp_counters_add_larger(struct tp_counters *sum, const struct tp_counters *a, const struct tp_counters *b)
{
    for (size_t i = 0; i < TP_COUNTERS; i++)
        sum->values[i] += fmax(a->values[i], b->values[i]);
    add_larger_series(sum, a, b);
}

void tp_retire_process(struct tp_counted_process *process)
{
    add_larger_series(&process->job->past, &process->from_trace, &process->from_summary);
    tp_release_series(&process->from_trace);
    tp_release_series(&process->from_summary);
    process->retired = true;
}

void tp_metrics_state_age(struct tp_metrics_state *state, int64_t now)
{
    size_t kept = 0;
    TP_EACH(item, state->processes) {
        struct tp_counted_process *process = *item;
        // A time in the future is from before the clock stepped back.
        process->seen = process->present ? now : TP_MIN(process->seen, now);
        process->changed = TP_MIN(process->changed, now);
        if (process->seen <= now - FORGET_AFTER_SECONDS) {
            tp_counters_add_larger(&process->job->past, &process->from_trace, &process->from_summary);
            process->job->processes--;
            continue;
        }
        // A summary of a running process may be followed by a fuller one, which is compared kernel by kernel.
        if (process->changed <= now - RETIRE_AFTER_SECONDS && !tp_summary_is_ahead(process))
            tp_retire_process(process);
        state->processes.items[kept++] = process;
    }
    state->processes.count = kept;
}

char *tp_metric_label(const char *text)
{
    // The format can escape a newline, and no other control character.
    TP_SCOPED(tp_buffer) spelled = {0};
    for (const char *at = text; *at;) {
        uint32_t character;
        size_t length = tp_utf8_decode(at, TP_MAX_UTF8_BYTES, &character);
        if (length && character != '\n' && tp_is_control(character))
            tp_buffer_printf(&spelled, length > 1 ? "\\u%04x" : "\\x%02x", character);
        else
            tp_buffer_add(&spelled, at, length ? length : 1);
        at += length ? length : 1;
    }
    if (spelled.size > TP_MAX_LABEL_BYTES) {
        spelled.size = TP_MAX_LABEL_BYTES - DIGEST_BYTES;
        tp_buffer_printf(&spelled, "... %08x", (uint32_t)XXH3_64bits(text, strlen(text)));
    }
    return tp_valid_utf8(tp_buffer_string(&spelled));
}
