#include "converters/metrics/state_file.h"

#include "common/utf8.h"
#include "converters/util/json.h"
#include "converters/util/output.h"

#include <errno.h>
#include <jansson.h>
#include <unistd.h>

enum {
    // Version 1 has no jobs, no retired processes and no counter from TP_COUNTER_READ on.
    STATE_VERSION = 2,
};

static double number_at(const json_t *array, size_t index)
{
    return json_number_value(json_array_get(array, index));
}

// Earlier releases left control characters in labels. A label that is right stays as it is.
static char *mended(const char *label)
{
    uint32_t character;
    for (const char *at = label; *at; at++)
        if (tp_utf8_decode(at, TP_MAX_UTF8_BYTES, &character) && character != '\n' &&
            tp_is_control(character))
            return tp_metric_label(label);
    return tp_strdup(label);
}

static void read_values(const json_t *from, double *values)
{
    for (size_t i = 0; i < TP_COUNTERS; i++)
        values[i] = number_at(from, i);
}

static void read_windows(const json_t *from, struct tp_latest_windows *windows)
{
    windows->number = (uint32_t)json_integer_value(json_object_get(from, "number"));
    windows->segments = (uint64_t)json_integer_value(json_object_get(from, "segments"));
    windows->unseen_ns = json_number_value(json_object_get(from, "unseen_ns"));
    windows->kernel_share = json_number_value(json_object_get(from, "kernel_share"));
    for (size_t age = 0; age < TP_LATEST_WINDOWS; age++)
        read_values(json_array_get(json_object_get(from, "values"), age), windows->values[age]);
}

static void read_counters(json_t *from, struct tp_counters *counters)
{
    read_values(json_object_get(from, "values"), counters->values);
    const char *label = NULL;
    json_t *kernel = NULL;
    json_object_foreach(json_object_get(from, "kernels"), label, kernel)
    {
        char *name = mended(label);
        tp_counters_add_kernel(counters, name,
                               (struct tp_kernel_counters){number_at(kernel, 0), number_at(kernel, 1)});
        free(name);
    }
}

static void read_process(struct tp_metrics_state *state, const char *id, json_t *from, json_int_t version)
{
    const char *job = json_string_value(json_object_get(from, "job"));
    const char *stamp = json_string_value(json_object_get(from, "summary_stamp"));
    char *label = mended(job ? job : "");
    struct tp_counted_process *process = tp_counted_process(state, id, label);
    free(label);
    process->retired = json_is_true(json_object_get(from, "retired"));
    process->changed = json_integer_value(json_object_get(from, version == 1 ? "seen" : "changed"));
    process->seen = json_integer_value(json_object_get(from, "seen"));
    process->active = json_integer_value(json_object_get(from, "active"));
    process->steps_until_ns = (uint64_t)json_integer_value(json_object_get(from, "steps_until_ns"));
    process->step_overlap_bytes = (uint64_t)json_integer_value(json_object_get(from, "step_overlap_bytes"));
    const json_t *pulse = json_object_get(from, "pulse");
    process->pulse = (struct tp_pulse){
        number_at(pulse, 0), number_at(pulse, 1), json_integer_value(json_array_get(pulse, 2)),
        json_is_true(json_array_get(pulse, 3)), json_is_true(json_array_get(pulse, 4))};
    read_windows(json_object_get(from, "windows"), &process->windows);
    process->summary_stamp = stamp ? tp_strdup(stamp) : NULL;
    read_counters(json_object_get(from, "trace"), &process->from_trace);
    read_counters(json_object_get(from, "summary"), &process->from_summary);
    struct tp_counters *sources[] = {&process->from_trace, &process->from_summary};
    for (size_t i = 0; version == 1 && i < TP_COUNT(sources); i++)
        sources[i]->values[TP_COUNTER_READ] =
            sources[i]->values[TP_COUNTER_RUNS] + sources[i]->values[TP_COUNTER_UNTIMED];
    const json_t *bookmarks = json_object_get(from, "bookmarks");
    for (size_t i = 0; i + 1 < json_array_size(bookmarks); i += 2)
        TP_PUSH(process->bookmarks,
                (struct tp_bookmark){(uint32_t)json_integer_value(json_array_get(bookmarks, i)),
                                     (uint64_t)json_integer_value(json_array_get(bookmarks, i + 1))});
}

void tp_metrics_state_load(struct tp_metrics_state *state, const char *path)
{
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return;
    json_t *root = json_load_file(path, 0, NULL);
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    if (version >= 1 && version <= STATE_VERSION) {
        const char *id = NULL;
        json_t *process = NULL;
        json_object_foreach(json_object_get(root, "processes"), id, process)
        {
            read_process(state, id, process, version);
        }
        json_t *job = NULL;
        json_object_foreach(json_object_get(root, "jobs"), id, job)
        {
            read_counters(job, tp_job_counters(state, id));
        }
    } else {
        tp_warn("%s is unreadable or damaged: the counters start again from what the inputs hold", path);
    }
    json_decref(root);
}

static void write_values(struct tp_json *json, const char *key, const double *values)
{
    tp_json_array(json, key);
    size_t count = TP_COUNTERS;
    while (count && values[count - 1] == 0)
        count--;
    for (size_t i = 0; i < count; i++)
        tp_json_double(json, NULL, values[i]);
    tp_json_end_array(json);
}

static void write_windows(struct tp_json *json, const struct tp_latest_windows *windows)
{
    tp_json_object(json, "windows");
    tp_json_uint(json, "number", windows->number);
    tp_json_uint(json, "segments", windows->segments);
    tp_json_double(json, "unseen_ns", windows->unseen_ns);
    tp_json_double(json, "kernel_share", windows->kernel_share);
    tp_json_array(json, "values");
    for (size_t age = 0; age < TP_LATEST_WINDOWS; age++)
        write_values(json, NULL, windows->values[age]);
    tp_json_end_array(json);
    tp_json_end_object(json);
}

static void write_counters(struct tp_json *json, const char *key, const struct tp_counters *counters)
{
    tp_json_object(json, key);
    write_values(json, "values", counters->values);
    tp_json_object(json, "kernels");
    for (size_t i = 0; i < counters->kernels.entries.count; i++) {
        const struct tp_kernel_counters *kernel = counters->kernels.entries.items[i].value;
        tp_json_array(json, counters->kernels.entries.items[i].key);
        tp_json_double(json, NULL, kernel->runs);
        tp_json_double(json, NULL, kernel->ns);
        tp_json_end_array(json);
    }
    tp_json_end_object(json);
    tp_json_end_object(json);
}

static void write_process(struct tp_json *json, const char *id, const struct tp_counted_process *process)
{
    tp_json_object(json, id);
    tp_json_string(json, "job", process->job);
    tp_json_int(json, "seen", process->seen);
    tp_json_int(json, "changed", process->changed);
    tp_json_bool(json, "retired", process->retired);
    tp_json_int(json, "active", process->active);
    tp_json_string(json, "summary_stamp", process->summary_stamp);
    tp_json_int(json, "steps_until_ns", (int64_t)process->steps_until_ns);
    tp_json_uint(json, "step_overlap_bytes", process->step_overlap_bytes);
    tp_json_array(json, "pulse");
    tp_json_double(json, NULL, process->pulse.last_step);
    tp_json_double(json, NULL, process->pulse.own_step);
    tp_json_int(json, NULL, process->pulse.rank);
    tp_json_bool(json, NULL, process->pulse.stalled);
    tp_json_bool(json, NULL, process->pulse.hides_steps);
    tp_json_end_array(json);
    if (process->windows.segments)
        write_windows(json, &process->windows);
    write_counters(json, "trace", &process->from_trace);
    write_counters(json, "summary", &process->from_summary);
    tp_json_array(json, "bookmarks");
    for (size_t i = 0; i < process->bookmarks.count; i++) {
        tp_json_uint(json, NULL, process->bookmarks.items[i].sequence);
        tp_json_uint(json, NULL, process->bookmarks.items[i].offset);
    }
    tp_json_end_array(json);
    tp_json_end_object(json);
}

bool tp_metrics_state_save(const struct tp_metrics_state *state, const char *path)
{
    struct tp_output *output = tp_output_open(path, TP_OUTPUT_REPLACES_LINK);
    if (!output)
        return false;
    struct tp_json json = {.out = tp_output_buffer(output)};
    tp_json_object(&json, NULL);
    tp_json_int(&json, "version", STATE_VERSION);
    tp_json_object(&json, "processes");
    for (size_t i = 0; i < state->processes.entries.count; i++)
        if (state->processes.entries.items[i].value)
            write_process(&json, state->processes.entries.items[i].key,
                          state->processes.entries.items[i].value);
    tp_json_end_object(&json);
    tp_json_object(&json, "jobs");
    for (size_t i = 0; i < state->jobs.entries.count; i++)
        if (state->jobs.entries.items[i].value)
            write_counters(&json, state->jobs.entries.items[i].key, state->jobs.entries.items[i].value);
    tp_json_end_object(&json);
    tp_json_end_object(&json);
    tp_json_end_line(&json);
    return tp_output_commit(output);
}
