#include "converters/dashboard/writer.h"

#include "converters/summary/naming.h"
#include "converters/summary/short_names.h"

#include <math.h>
#include <stdio.h>

void tp_write_figure(struct tp_json *json, const char *key, double value)
{
    char text[32];
    if (isfinite(value))
        tp_json_raw(json, key, text, (size_t)snprintf(text, sizeof text, "%.7g", value));
    else
        tp_json_null(json, key);
}

void tp_write_index(struct tp_json *json, const char *key, size_t index)
{
    if (index >= TP_STEP)
        tp_json_null(json, key);
    else
        tp_json_uint(json, key, index);
}

void tp_write_facts(struct tp_json *json, const char *key, const struct tp_facts *facts)
{
    tp_json_array(json, key);
    for (size_t i = 0; facts && i < facts->count; i++) {
        tp_json_array(json, NULL);
        tp_json_string(json, NULL, facts->items[i].name);
        tp_json_string(json, NULL, facts->items[i].value);
        tp_json_end_array(json);
    }
    tp_json_end_array(json);
}

static void write_by_run(struct tp_workload_writer *writer, const char *key, size_t track, bool counts)
{
    const struct tp_workload *workload = writer->workload;
    const struct tp_track *kernel = track < workload->track_count ? &workload->tracks[track] : NULL;
    tp_json_array(writer->json, key);
    for (size_t i = kernel ? kernel->first_run : 0; i < (kernel ? kernel->last_run + 1 : workload->run_count);
         i++) {
        const struct tp_workload_run *run = &writer->workload->runs[i];
        const struct tp_kernel_figures *figures = tp_run_figures(run, track);
        if (run->problem || (kernel && !figures->count))
            tp_json_null(writer->json, NULL);
        else if (track == TP_STEP)
            tp_write_figure(writer->json, NULL, run->steps.profile.has_steps ? tp_step_ns(run) : NAN);
        else
            tp_write_figure(writer->json, NULL, counts ? figures->count : figures->time_ns);
    }
    tp_json_end_array(writer->json);
}

void tp_write_counts(struct tp_workload_writer *writer, size_t track)
{
    write_by_run(writer, "count", track, true);
}

void tp_write_trend(struct tp_workload_writer *writer, size_t track, const struct tp_trend *trend)
{
    struct tp_json *json = writer->json;
    write_by_run(writer, "time", track, false);
    tp_json_array(json, "bands");
    for (size_t i = 0; i < trend->periods.count; i++) {
        const struct tp_period *period = &trend->periods.items[i];
        // One run says nothing of the noise between runs.
        if (period->band.center <= 0 || period->first == period->last)
            continue;
        tp_json_object(json, NULL);
        tp_json_uint(json, "first", period->first);
        tp_json_uint(json, "last", period->last);
        tp_write_figure(json, "center", period->band.center);
        tp_write_figure(json, "noise", period->band.center * period->band.noise);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

// Writes the key's place. True if it is new, and entry is ready for its value.
static bool refer(struct tp_json *json, const char *key, struct tp_shared_list *list, const void *identity,
                  size_t size, struct tp_json *entry)
{
    struct tp_map_entry *place = tp_map_put(&list->places, identity, size);
    bool is_new = !place->value;
    if (is_new)
        place->value = (void *)(uintptr_t)list->places.entries.count;
    tp_json_uint(json, key, (uintptr_t)place->value - 1);
    *entry = (struct tp_json){.out = &list->text, .after_value = list->text.size > 0};
    return is_new;
}

void tp_write_frame_reference(struct tp_workload_writer *writer, const char *key, const struct tp_call *call)
{
    if (!call) {
        tp_json_null(writer->json, key);
        return;
    }
    const char *kind = tp_is_user_call(call) ? "user" : call->line ? "library" : "native";
    const uintptr_t identity[] = {(uintptr_t)call->function, (uintptr_t)call->file, (uintptr_t)call->source,
                                  call->line, (uintptr_t)kind[0]};
    struct tp_json entry;
    if (!refer(writer->json, key, &writer->frames, identity, sizeof identity, &entry))
        return;
    char *name = tp_unique_kernel_name(NULL, call->function[0] ? call->function : "?", TP_SHORT_NAME_WIDTH);
    tp_json_object(&entry, NULL);
    tp_json_string(&entry, "name", name);
    tp_json_string(&entry, "file", call->file);
    tp_json_uint(&entry, "line", call->line);
    tp_json_string(&entry, "source", call->source);
    tp_json_string(&entry, "kind", kind);
    tp_json_end_object(&entry);
    free(name);
}

void tp_write_facts_reference(struct tp_workload_writer *writer, const char *key,
                              const struct tp_facts *facts)
{
    const uintptr_t identity = (uintptr_t)facts;
    struct tp_json entry;
    if (refer(writer->json, key, &writer->facts, &identity, sizeof identity, &entry))
        tp_write_facts(&entry, NULL, facts);
}

static void write_shared_list(struct tp_json *json, const char *key, struct tp_shared_list *list)
{
    tp_json_array(json, key);
    tp_json_raw(json, NULL, list->text.data, list->text.size);
    tp_json_end_array(json);
    tp_buffer_free(&list->text);
    tp_map_free(&list->places, NULL);
}

void tp_write_shared_lists(struct tp_workload_writer *writer)
{
    write_shared_list(writer->json, "frames", &writer->frames);
    write_shared_list(writer->json, "facts", &writer->facts);
}
