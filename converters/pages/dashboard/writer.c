#include "converters/pages/dashboard/writer.h"

#include <math.h>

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

void tp_write_facts_reference(struct tp_workload_writer *writer, const char *key,
                              const struct tp_facts *facts)
{
    const uintptr_t identity = (uintptr_t)facts;
    struct tp_json entry;
    if (tp_refer(writer->json, key, &writer->facts, &identity, sizeof identity, &entry))
        tp_write_facts(&entry, NULL, facts);
}

void tp_write_shared_lists(struct tp_workload_writer *writer)
{
    tp_write_shared_list(writer->json, "frames", &writer->frames);
    tp_write_shared_list(writer->json, "facts", &writer->facts);
}
