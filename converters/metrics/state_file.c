#include "converters/metrics/ledger.h"

#include "converters/util/json.h"
#include "converters/util/output.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <unistd.h>

enum {
    LEDGER_VERSION = 1,
};

struct tp_ledger_process *tp_ledger_process(struct tp_ledger *ledger, const char *id, const char *job)
{
    struct tp_map_entry *entry = tp_map_put_text(&ledger->processes, id);
    if (!entry->value) {
        struct tp_ledger_process *process = entry->value = tp_alloc(1, sizeof *process);
        process->job = tp_strdup(job);
    }
    return entry->value;
}

void tp_ledger_process_free(void *memory)
{
    struct tp_ledger_process *process = memory;
    if (!process)
        return;
    tp_map_free(&process->from_trace.kernels, free);
    tp_map_free(&process->from_summary.kernels, free);
    free(process->bookmarks.items);
    free(process->summary_stamp);
    free(process->job);
    free(process);
}

void tp_ledger_release(struct tp_ledger *ledger)
{
    tp_map_free(&ledger->processes, tp_ledger_process_free);
}

struct tp_kernel_counters *tp_counters_kernel(struct tp_counters *counters, const char *label)
{
    struct tp_map_entry *entry = tp_map_put_text(&counters->kernels, label);
    return entry->value = entry->value ? entry->value : tp_alloc(1, sizeof(struct tp_kernel_counters));
}

// Adds what counters has beyond floor, which may be NULL.
static void add_kernels_above(struct tp_counters *sum, const struct tp_counters *counters,
                              const struct tp_counters *floor)
{
    for (size_t i = 0; i < counters->kernels.entries.count; i++) {
        const struct tp_map_entry *entry = &counters->kernels.entries.items[i];
        const struct tp_kernel_counters *kernel = entry->value;
        const struct tp_kernel_counters *counted =
            floor ? tp_map_get_text(&floor->kernels, entry->key) : NULL;
        struct tp_kernel_counters *total = tp_counters_kernel(sum, entry->key);
        total->runs += fmax(0, kernel->runs - (counted ? counted->runs : 0));
        total->ns += fmax(0, kernel->ns - (counted ? counted->ns : 0));
    }
}

void tp_counters_add_process(struct tp_counters *counters, const struct tp_ledger_process *process)
{
    for (size_t i = 0; i < TP_COUNTERS; i++)
        counters->values[i] += fmax(process->from_trace.values[i], process->from_summary.values[i]);
    add_kernels_above(counters, &process->from_trace, NULL);
    add_kernels_above(counters, &process->from_summary, &process->from_trace);
}

static double number_at(const json_t *array, size_t index)
{
    return json_number_value(json_array_get(array, index));
}

static void read_counters(json_t *from, struct tp_counters *counters)
{
    for (size_t i = 0; i < TP_COUNTERS; i++)
        counters->values[i] = number_at(json_object_get(from, "values"), i);
    const char *label = NULL;
    json_t *kernel = NULL;
    json_object_foreach(json_object_get(from, "kernels"), label, kernel)
    {
        *tp_counters_kernel(counters, label) =
            (struct tp_kernel_counters){number_at(kernel, 0), number_at(kernel, 1)};
    }
}

static void read_process(struct tp_ledger *ledger, const char *id, json_t *from)
{
    const char *job = json_string_value(json_object_get(from, "job"));
    const char *stamp = json_string_value(json_object_get(from, "summary_stamp"));
    struct tp_ledger_process *process = tp_ledger_process(ledger, id, job ? job : "");
    process->seen = json_integer_value(json_object_get(from, "seen"));
    process->active = json_integer_value(json_object_get(from, "active"));
    process->summary_stamp = stamp ? tp_strdup(stamp) : NULL;
    read_counters(json_object_get(from, "trace"), &process->from_trace);
    read_counters(json_object_get(from, "summary"), &process->from_summary);
    const json_t *bookmarks = json_object_get(from, "bookmarks");
    for (size_t i = 0; i + 1 < json_array_size(bookmarks); i += 2)
        TP_PUSH(process->bookmarks,
                (struct tp_bookmark){(uint32_t)json_integer_value(json_array_get(bookmarks, i)),
                                     (uint64_t)json_integer_value(json_array_get(bookmarks, i + 1))});
}

void tp_ledger_load(struct tp_ledger *ledger, const char *path)
{
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return;
    json_t *root = json_load_file(path, 0, NULL);
    if (json_integer_value(json_object_get(root, "version")) == LEDGER_VERSION) {
        const char *id = NULL;
        json_t *process = NULL;
        json_object_foreach(json_object_get(root, "processes"), id, process)
        {
            read_process(ledger, id, process);
        }
    } else {
        tp_warn("%s is unreadable or damaged: the counters start again from what the inputs hold", path);
    }
    json_decref(root);
}

static void write_counters(struct tp_json *json, const char *key, const struct tp_counters *counters)
{
    tp_json_object(json, key);
    tp_json_array(json, "values");
    for (size_t i = 0; i < TP_COUNTERS; i++)
        tp_json_double(json, NULL, counters->values[i]);
    tp_json_end_array(json);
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

static void write_process(struct tp_json *json, const char *id, const struct tp_ledger_process *process)
{
    tp_json_object(json, id);
    tp_json_string(json, "job", process->job);
    tp_json_int(json, "seen", process->seen);
    tp_json_int(json, "active", process->active);
    tp_json_string(json, "summary_stamp", process->summary_stamp);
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

bool tp_ledger_save(const struct tp_ledger *ledger, const char *path)
{
    struct tp_output *output = tp_output_open(path, 0);
    if (!output)
        return false;
    struct tp_json json = {.out = tp_output_buffer(output)};
    tp_json_object(&json, NULL);
    tp_json_int(&json, "version", LEDGER_VERSION);
    tp_json_object(&json, "processes");
    for (size_t i = 0; i < ledger->processes.entries.count; i++)
        if (ledger->processes.entries.items[i].value)
            write_process(&json, ledger->processes.entries.items[i].key,
                          ledger->processes.entries.items[i].value);
    tp_json_end_object(&json);
    tp_json_end_object(&json);
    tp_json_end_line(&json);
    return tp_output_commit(output);
}
