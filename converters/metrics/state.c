#include "converters/metrics/state.h"

#include "converters/util/buffer.h"
#include "converters/util/text.h"
#include "proto/hash.h"

#include <math.h>

enum {
    DIGEST_BYTES = 12,
    HOUR = 3600,
    // A process that is forgotten counts again if it comes back, as when a disk is mounted again.
    FORGET_AFTER_SECONDS = 7 * 24 * HOUR,
};

static void free_counters(void *counters)
{
    if (counters)
        tp_map_free(&((struct tp_counters *)counters)->kernels, free);
    free(counters);
}

static void free_process(void *memory)
{
    struct tp_counted_process *process = memory;
    if (!process)
        return;
    tp_map_free(&process->from_trace.kernels, free);
    tp_map_free(&process->from_summary.kernels, free);
    free(process->bookmarks.items);
    free(process->summary_stamp);
    free(process->job);
    free(process);
}

void tp_metrics_state_release(struct tp_metrics_state *state)
{
    tp_map_free(&state->processes, free_process);
    tp_map_free(&state->jobs, free_counters);
}

static void *value_of(struct tp_map *map, const char *key, size_t size)
{
    struct tp_map_entry *entry = tp_map_put_text(map, key);
    return entry->value = entry->value ? entry->value : tp_alloc(1, size);
}

struct tp_counted_process *tp_counted_process(struct tp_metrics_state *state, const char *id, const char *job)
{
    struct tp_counted_process *process = value_of(&state->processes, id, sizeof *process);
    process->job = process->job ? process->job : tp_strdup(job);
    return process;
}

struct tp_counters *tp_job_counters(struct tp_metrics_state *state, const char *job)
{
    return value_of(&state->jobs, job, sizeof(struct tp_counters));
}

void tp_counters_add_kernel(struct tp_counters *counters, const char *label, struct tp_kernel_counters more)
{
    struct tp_kernel_counters *kernel = value_of(&counters->kernels, label, sizeof *kernel);
    kernel->runs += more.runs;
    kernel->ns += more.ns;
}

void tp_counters_add_values(struct tp_counters *sum, const struct tp_counters *a, const struct tp_counters *b)
{
    for (size_t i = 0; i < TP_COUNTERS; i++)
        sum->values[i] += fmax(a->values[i], b ? b->values[i] : 0);
}

// Adds what counters has beyond floor, which may be NULL.
static void add_kernels_above(struct tp_counters *sum, const struct tp_counters *counters,
                              const struct tp_counters *floor)
{
    for (size_t i = 0; i < counters->kernels.entries.count; i++) {
        const struct tp_map_entry *entry = &counters->kernels.entries.items[i];
        struct tp_kernel_counters more = *(struct tp_kernel_counters *)entry->value;
        const struct tp_kernel_counters *counted =
            floor ? tp_map_get_text(&floor->kernels, entry->key) : NULL;
        if (counted)
            more = (struct tp_kernel_counters){fmax(0, more.runs - counted->runs),
                                               fmax(0, more.ns - counted->ns)};
        tp_counters_add_kernel(sum, entry->key, more);
    }
}

void tp_counters_add_kernels(struct tp_counters *sum, const struct tp_counters *a,
                             const struct tp_counters *b)
{
    add_kernels_above(sum, a, NULL);
    if (b)
        add_kernels_above(sum, b, a);
}

void tp_retire_process(struct tp_metrics_state *state, struct tp_counted_process *process)
{
    tp_counters_add_kernels(tp_job_counters(state, process->job), &process->from_trace,
                            &process->from_summary);
    tp_map_free(&process->from_trace.kernels, free);
    tp_map_free(&process->from_summary.kernels, free);
    process->retired = true;
}

bool tp_process_is_recent(const struct tp_counted_process *process, int64_t now)
{
    return process->seen > now - HOUR;
}

void tp_metrics_state_age(struct tp_metrics_state *state, int64_t now)
{
    struct tp_map living_jobs = {0};
    for (size_t i = 0; i < state->processes.entries.count; i++) {
        struct tp_counted_process *process = state->processes.entries.items[i].value;
        // A time in the future is from before the clock stepped back.
        process->seen = process->present ? now : TP_MIN(process->seen, now);
        process->changed = TP_MIN(process->changed, now);
        bool is_gone = process->seen <= now - FORGET_AFTER_SECONDS;
        // A summary of a running process may be followed by a fuller one, which is compared kernel by kernel.
        bool may_grow =
            process->from_summary.values[TP_COUNTER_RUNS] > process->from_trace.values[TP_COUNTER_RUNS];
        if (is_gone || (process->changed <= now - HOUR && !may_grow))
            tp_retire_process(state, process);
        if (is_gone) {
            tp_counters_add_values(tp_job_counters(state, process->job), &process->from_trace,
                                   &process->from_summary);
            free_process(process);
            state->processes.entries.items[i].value = NULL;
        } else {
            tp_map_put_text(&living_jobs, process->job)->value = process;
        }
    }
    for (size_t i = 0; i < state->jobs.entries.count; i++) {
        struct tp_map_entry *job = &state->jobs.entries.items[i];
        if (!tp_map_get_text(&living_jobs, job->key)) {
            free_counters(job->value);
            job->value = NULL;
        }
    }
    tp_map_release(&living_jobs);
}

char *tp_metric_label(const char *text)
{
    // The format can escape a newline, and no other control character.
    struct tp_buffer spelled = {0};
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
    char *label = tp_valid_utf8(tp_buffer_string(&spelled));
    tp_buffer_release(&spelled);
    return label;
}
