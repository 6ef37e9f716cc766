#include "converters/metrics/state.h"

#include "proto/hash.h"

enum {
    DIGEST_BYTES = 12,
    RETIRE_AFTER_SECONDS = 3600,
    // A process that is forgotten counts again if it comes back, as when a disk is mounted again.
    FORGET_AFTER_SECONDS = 7 * 24 * 3600,
};

void tp_metrics_state_release(struct tp_metrics_state *state)
{
    TP_EACH(entry, state->process_index.entries) {
        struct tp_counted_process *process = entry->value;
        tp_map_release(&process->from_trace.kernels);
        tp_map_release(&process->from_summary.kernels);
        free(process->bookmarks.items);
    }
    TP_EACH(entry, state->jobs.entries)
        tp_map_release(&((struct tp_counted_job *)entry->value)->past.kernels);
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

struct tp_kernel_counters *tp_kernel_counters(struct tp_counters *counters, const char *label)
{
    return tp_map_value(&counters->kernels, label, strlen(label), sizeof(struct tp_kernel_counters));
}

// Adds what the kernels have beyond those of floor.
static void add_kernels_above(struct tp_counters *sum, const struct tp_map *kernels,
                              const struct tp_map *floor)
{
    TP_EACH(entry, kernels->entries) {
        const struct tp_kernel_counters *kernel = entry->value, *counted = tp_map_get_text(floor, entry->key);
        struct tp_kernel_counters *total = tp_kernel_counters(sum, entry->key);
        total->runs += counted ? fmax(0, kernel->runs - counted->runs) : kernel->runs;
        total->ns += counted ? fmax(0, kernel->ns - counted->ns) : kernel->ns;
    }
}

static void add_larger_kernels(struct tp_counters *sum, const struct tp_counters *a,
                               const struct tp_counters *b)
{
    add_kernels_above(sum, &a->kernels, &(struct tp_map){0});
    add_kernels_above(sum, &b->kernels, &a->kernels);
}

void tp_counters_add_larger(struct tp_counters *sum, const struct tp_counters *a, const struct tp_counters *b)
{
    for (size_t i = 0; i < TP_COUNTERS; i++)
        sum->values[i] += fmax(a->values[i], b->values[i]);
    add_larger_kernels(sum, a, b);
}

void tp_retire_process(struct tp_counted_process *process)
{
    add_larger_kernels(&process->job->past, &process->from_trace, &process->from_summary);
    tp_map_release(&process->from_trace.kernels);
    tp_map_release(&process->from_summary.kernels);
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
