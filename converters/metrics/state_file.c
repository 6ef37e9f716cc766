// The state as JSON beside the output. Only the reader here knows how older versions differ.
#include "converters/metrics/metrics.h"

#include "converters/util/json.h"
#include "converters/util/output.h"

#include <jansson.h>
#include <unistd.h>

enum {
    STATE_VERSION = 3,
    MAX_NAME_BYTES = 32,
};

static const char *const series_keys[TP_SERIES] = {"kernels", "kinds", "stalls", "start_up"};

static const char *const counter_keys[TP_COUNTERS] = {
    [TP_COUNTER_GPU_NS] = "gpu_ns",
    [TP_COUNTER_RUNS] = "runs",
    [TP_COUNTER_ESTIMATED_NS] = "estimated_ns",
    [TP_COUNTER_BUSY_NS] = "busy_ns",
    [TP_COUNTER_IDLE_NS] = "idle_ns",
    [TP_COUNTER_RECORDING_NS] = "recording_ns",
    [TP_COUNTER_ELAPSED_NS] = "elapsed_ns",
    [TP_COUNTER_CUPTI] = "cupti",
    [TP_COUNTER_OVERFLOW] = "overflow",
    [TP_COUNTER_UNREPORTED] = "unreported",
    [TP_COUNTER_UNWRITTEN] = "unwritten",
    [TP_COUNTER_UNTIMED] = "untimed",
    [TP_COUNTER_FAULTS] = "faults",
    [TP_COUNTER_READ] = "read",
    [TP_COUNTER_ROTATED] = "rotated",
    [TP_COUNTER_UNREADABLE] = "unreadable",
    [TP_COUNTER_STEPS] = "steps",
    [TP_COUNTER_STEP_NS] = "step_ns",
    [TP_COUNTER_LEDGER_STEPS] = "ledger_steps",
    [TP_COUNTER_NO_WORK_NS] = "no_work_ns",
    [TP_COUNTER_UNRECORDED_NS] = "unrecorded_ns",
};

struct counter_name {
    char text[MAX_NAME_BYTES];
};

static struct counter_name joined(const char *prefix, const char *rest)
{
    struct counter_name name;
    (void)snprintf(name.text, sizeof name.text, "%s%s", prefix, rest);
    return name;
}

static struct counter_name name_of(size_t counter)
{
    if (counter_keys[counter])
        return joined("", counter_keys[counter]);
    if (counter >= TP_COUNTER_PART_NS)
        return joined("part.", tp_part_names[counter - TP_COUNTER_PART_NS]);
    if (counter >= TP_COUNTER_CAUSE_NS)
        return joined("cause.", tp_cause_names[counter - TP_COUNTER_CAUSE_NS]);
    return joined("entry.", tp_entry_names[counter - TP_COUNTER_ENTRY_NS]);
}

static double number_at(const json_t *array, size_t index)
{
    return json_number_value(json_array_get(array, index));
}

static json_int_t integer_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

// Earlier releases left control characters in labels. A label that is right stays as it is.
static const char *mended(const char *label)
{
    uint32_t character;
    for (const char *at = label; *at; at++)
        if (tp_utf8_decode(at, TP_MAX_UTF8_BYTES, &character) && character != '\n' &&
            tp_is_control(character))
            return tp_temporary(tp_metric_label(label));
    return label;
}

// Versions 1 and 2 have counters by position, and tpagent's own entry only as its cause.
static void read_positions(const json_t *from, double *values)
{
    const size_t own_entry = TP_COUNTER_ENTRY_NS + TP_ENTRY_OWN;
    for (size_t i = 0; i < TP_COUNTER_NO_WORK_NS; i++)
        values[i] = number_at(from, i - (i > own_entry));
    values[own_entry] = values[TP_COUNTER_CAUSE_NS + TP_CAUSE_OWN];
}

static void read_values(const json_t *from, double *values)
{
    if (json_is_array(from))
        read_positions(from, values);
    for (size_t i = 0; json_object_size(from) && i < TP_COUNTERS; i++)
        values[i] = json_number_value(json_object_get(from, name_of(i).text));
}

static void read_counters(json_t *from, struct tp_counters *counters)
{
    read_values(json_object_get(from, "values"), counters->values);
    // Version 2 has this one apart.
    counters->values[TP_COUNTER_NO_WORK_NS] += json_number_value(json_object_get(from, "no_work_ns"));
    for (size_t series = 0; series < TP_SERIES; series++) {
        const char *label = NULL;
        json_t *stored = NULL;
        json_object_foreach(json_object_get(from, series_keys[series]), label, stored)
        {
            double *tallies = tp_tallies_of(counters, series, mended(label));
            for (size_t i = 0; i < TP_TALLIES; i++)
                tallies[i] += number_at(stored, i);
        }
    }
}

static struct tp_counted_process *read_process(struct tp_metrics_state *state, const char *id, json_t *from,
                                               const json_t *jobs)
{
    const char *job = json_string_value(json_object_get(from, "job"));
    const char *stamp = json_string_value(json_object_get(from, "summary_stamp"));
    struct tp_counted_process *process = tp_counted_process(state, id, mended(job ? job : ""));
    if (job && process->job->processes == 1)
        read_counters(json_object_get(jobs, job), &process->job->past);
    process->summary_stamp = stamp ? tp_text("%s", stamp) : NULL;
    process->retired = json_is_true(json_object_get(from, "retired"));
    process->changed = integer_of(from, "changed");
    process->seen = integer_of(from, "seen");
    process->active = integer_of(from, "active");
    process->steps_until_ns = (uint64_t)integer_of(from, "steps_until_ns");
    process->step_overlap_bytes = (uint64_t)integer_of(from, "step_overlap_bytes");
    process->no_work_until_ns = (uint64_t)integer_of(from, "no_work_until_ns");
    const char *main_kind = json_string_value(json_object_get(from, "main_kind"));
    process->main_kind = main_kind ? tp_text("%s", main_kind) : NULL;
    process->main_source = (Tpagent__StepSource)integer_of(from, "main_source");
    const json_t *life = json_object_get(from, "life");
    process->life = (struct tp_divided_life){.until_ns = (uint64_t)integer_of(life, "until_ns"),
                                             .has_started = json_is_true(json_object_get(life, "started")),
                                             .has_stepped = json_is_true(json_object_get(life, "stepped")),
                                             .waits = json_is_true(json_object_get(life, "waits"))};
    const json_t *status = json_object_get(from, "pulse");
    process->status = (struct tp_live_status){number_at(status, 0),
                                              number_at(status, 1),
                                              json_integer_value(json_array_get(status, 2)),
                                              json_is_true(json_array_get(status, 3)),
                                              json_is_true(json_array_get(status, 4)),
                                              json_is_true(json_array_get(status, 5))};
    const json_t *windows = json_object_get(from, "windows");
    process->windows.number = (uint32_t)integer_of(windows, "number");
    process->windows.segments = (uint64_t)integer_of(windows, "segments");
    process->windows.unseen_ns = json_number_value(json_object_get(windows, "unseen_ns"));
    process->windows.kernel_share = json_number_value(json_object_get(windows, "kernel_share"));
    for (size_t age = 0; age < TP_LATEST_WINDOWS; age++)
        read_values(json_array_get(json_object_get(windows, "values"), age), process->windows.values[age]);
    read_counters(json_object_get(from, "trace"), &process->from_trace);
    read_counters(json_object_get(from, "summary"), &process->from_summary);
    const json_t *bookmarks = json_object_get(from, "bookmarks");
    for (size_t i = 0; i + 1 < json_array_size(bookmarks); i += 2)
        TP_PUSH(process->bookmarks,
                (struct tp_bookmark){(uint32_t)json_integer_value(json_array_get(bookmarks, i)),
                                     (uint64_t)json_integer_value(json_array_get(bookmarks, i + 1))});
    return process;
}

// Version 1 has no jobs, no retired processes and no counter from TP_COUNTER_READ on.
static void upgrade_version_1(struct tp_counted_process *process)
{
    double *trace = process->from_trace.values, *summary = process->from_summary.values;
    trace[TP_COUNTER_READ] = trace[TP_COUNTER_RUNS] + trace[TP_COUNTER_UNTIMED];
    summary[TP_COUNTER_READ] = summary[TP_COUNTER_RUNS] + summary[TP_COUNTER_UNTIMED];
    process->changed = process->seen;
}

// Versions 1 and 2 have no parts. What they read of a trace is not read again, so its parts stay unknown.
static void pass_over_the_past(struct tp_counted_process *process)
{
    const double *trace = process->from_trace.values;
    process->life = (struct tp_divided_life){.until_ns = tp_whole(trace[TP_COUNTER_ELAPSED_NS]),
                                             .has_started = trace[TP_COUNTER_ELAPSED_NS] > 0,
                                             .has_stepped = trace[TP_COUNTER_STEPS] > 0,
                                             .waits = process->status.without_work};
}

void tp_metrics_state_load(struct tp_metrics_state *state, const char *path)
{
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return;
    json_auto_t *root = json_load_file(path, 0, NULL);
    json_int_t version = integer_of(root, "version");
    if (version < 1 || version > STATE_VERSION) {
        tp_warn("%s is unreadable or damaged: the counters start again from what the inputs hold", path);
        return;
    }
    const char *id = NULL;
    json_t *from = NULL;
    json_object_foreach(json_object_get(root, "processes"), id, from)
    {
        struct tp_counted_process *process = read_process(state, id, from, json_object_get(root, "jobs"));
        if (version == 1)
            upgrade_version_1(process);
        if (version <= 2)
            pass_over_the_past(process);
    }
}

static void write_numbers(struct tp_json *json, const char *key, const double *values, size_t count)
{
    TP_JSON_ARRAY(json, key) {
        while (count && values[count - 1] == 0)
            count--;
        for (size_t i = 0; i < count; i++)
            tp_json_double(json, NULL, values[i]);
    }
}

static void write_values(struct tp_json *json, const char *key, const double *values)
{
    TP_JSON_OBJECT(json, key)
        for (size_t i = 0; i < TP_COUNTERS; i++)
            if (values[i] != 0)
                tp_json_double(json, name_of(i).text, values[i]);
}

static void write_windows(struct tp_json *json, const struct tp_latest_windows *windows)
{
    TP_JSON_OBJECT(json, "windows") {
        tp_json_uint(json, "number", windows->number);
        tp_json_uint(json, "segments", windows->segments);
        tp_json_double(json, "unseen_ns", windows->unseen_ns);
        tp_json_double(json, "kernel_share", windows->kernel_share);
        TP_JSON_ARRAY(json, "values")
            for (size_t age = 0; age < TP_LATEST_WINDOWS; age++)
                write_values(json, NULL, windows->values[age]);
    }
}

static void write_counters(struct tp_json *json, const char *key, const struct tp_counters *counters)
{
    TP_JSON_OBJECT(json, key) {
        write_values(json, "values", counters->values);
        for (size_t series = 0; series < TP_SERIES; series++) {
            if (!counters->series[series].entries.count)
                continue;
            TP_JSON_OBJECT(json, series_keys[series])
                TP_EACH(entry, counters->series[series].entries)
                    write_numbers(json, entry->key, entry->value, TP_TALLIES);
        }
    }
}

static void write_process(struct tp_json *json, const struct tp_counted_process *process)
{
    TP_JSON_OBJECT(json, process->id) {
        tp_json_string(json, "job", process->job->label);
        tp_json_int(json, "seen", process->seen);
        tp_json_int(json, "changed", process->changed);
        tp_json_bool(json, "retired", process->retired);
        tp_json_int(json, "active", process->active);
        tp_json_string(json, "summary_stamp", process->summary_stamp);
        tp_json_int(json, "steps_until_ns", (int64_t)process->steps_until_ns);
        tp_json_uint(json, "step_overlap_bytes", process->step_overlap_bytes);
        if (process->no_work_until_ns)
            tp_json_int(json, "no_work_until_ns", (int64_t)process->no_work_until_ns);
        if (process->main_kind) {
            tp_json_string(json, "main_kind", process->main_kind);
            tp_json_uint(json, "main_source", process->main_source);
        }
        TP_JSON_OBJECT(json, "life") {
            tp_json_int(json, "until_ns", (int64_t)process->life.until_ns);
            tp_json_bool(json, "started", process->life.has_started);
            tp_json_bool(json, "stepped", process->life.has_stepped);
            tp_json_bool(json, "waits", process->life.waits);
        }
        TP_JSON_ARRAY(json, "pulse") {
            tp_json_double(json, NULL, process->status.last_step);
            tp_json_double(json, NULL, process->status.own_step);
            tp_json_int(json, NULL, process->status.rank);
            tp_json_bool(json, NULL, process->status.stalled);
            tp_json_bool(json, NULL, process->status.hides_steps);
            tp_json_bool(json, NULL, process->status.without_work);
        }
        if (process->windows.segments)
            write_windows(json, &process->windows);
        write_counters(json, "trace", &process->from_trace);
        write_counters(json, "summary", &process->from_summary);
        TP_JSON_ARRAY(json, "bookmarks")
            TP_EACH(bookmark, process->bookmarks) {
                tp_json_uint(json, NULL, bookmark->sequence);
                tp_json_uint(json, NULL, bookmark->offset);
            }
    }
}

bool tp_metrics_state_save(const struct tp_metrics_state *state, const char *path)
{
    struct tp_output *output = tp_output_open(path, TP_OUTPUT_REPLACES_LINK);
    if (!output)
        return false;
    struct tp_json json = {.out = tp_output_buffer(output)};
    TP_JSON_OBJECT(&json, NULL) {
        tp_json_int(&json, "version", STATE_VERSION);
        TP_JSON_OBJECT(&json, "processes")
            TP_EACH(process, state->processes)
                write_process(&json, *process);
        TP_JSON_OBJECT(&json, "jobs")
            TP_EACH(entry, state->jobs.entries) {
                const struct tp_counted_job *job = entry->value;
                if (job->processes)
                    write_counters(&json, job->label, &job->past);
            }
    }
    tp_json_end_line(&json);
    return tp_output_commit(output);
}
