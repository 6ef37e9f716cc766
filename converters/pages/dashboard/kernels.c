#include "converters/pages/dashboard/kernels.h"

#include "converters/knowledge/naming.h"
#include "converters/knowledge/short_names.h"
#include "converters/profile/query.h"

enum {
    // Shapes or launching lines of a kernel. One more row sums the rest.
    MAX_BREAKDOWN_ROWS = 12,
};

struct breakdown_row {
    const struct tp_facts *shape;
    const struct tp_call *line;
    uint64_t count;
    double time_ns;
    // How many rows it sums, if it stands for the rest.
    size_t others;
};

static bool has_kernel(const struct tp_workload_run *run, size_t track)
{
    return !run->problem && tp_run_figures(run, track)->count > 0;
}

static size_t newest_run_with(const struct tp_workload *workload, size_t track)
{
    for (size_t run = workload->tracks[track].last_run + 1; run-- > workload->tracks[track].first_run;)
        if (has_kernel(&workload->runs[run], track))
            return run;
    return TP_NO_RUN;
}

static void write_buckets(struct tp_json *json, const struct tp_stats *stats)
{
    tp_json_array(json, "buckets");
    for (size_t i = 0; i < stats->bucket_count; i++)
        tp_json_int64s(json, NULL, (int64_t[]){stats->buckets[i].index, (int64_t)stats->buckets[i].count}, 2);
    tp_json_end_array(json);
}

// The distribution from just before the last change, to set beside the newest.
static void write_earlier(struct tp_workload_writer *writer, size_t track)
{
    const struct tp_trend *trend = &writer->trends[track];
    const struct tp_period *period = &trend->periods.items[trend->periods.count - 1];
    bool changed = period->change.kind == TP_CHANGE_SLOWER || period->change.kind == TP_CHANGE_FASTER;
    if (!changed || !has_kernel(&writer->workload->runs[period->previous], track))
        return;
    tp_json_object(writer->json, "earlier");
    tp_json_uint(writer->json, "run", period->previous);
    struct tp_stats stats = tp_track_stats(&writer->workload->runs[period->previous], track);
    write_buckets(writer->json, &stats);
    tp_stats_release(&stats);
    tp_json_end_object(writer->json);
}

static int by_falling_time(const void *left, const void *right)
{
    const struct breakdown_row *a = left;
    const struct breakdown_row *b = right;
    return TP_COMPARE(b->time_ns, a->time_ns);
}

static void write_breakdown_row(struct tp_workload_writer *writer, const struct breakdown_row *row)
{
    tp_json_object(writer->json, NULL);
    tp_write_facts(writer->json, "facts", row->shape);
    tp_refer_to_frame(writer->json, "frame", &writer->frames, row->line);
    tp_json_uint(writer->json, "count", row->count);
    tp_write_figure(writer->json, "time", row->time_ns);
    if (row->others)
        tp_json_uint(writer->json, "others", row->others);
    tp_json_end_object(writer->json);
}

// Stacks that lead to the same line of the user's are one row.
static void write_breakdown(struct tp_workload_writer *writer, const char *key,
                            const struct tp_workload_run *run, size_t track, unsigned by)
{
    TP_SCOPED(tp_table) parts = tp_track_rows(run, track);
    TP_ARRAY(struct breakdown_row) rows = {0};
    struct tp_map places = {0};
    TP_EACH(part, parts.rows) {
        const struct tp_facts *shape = by == TP_BY(shape) ? part->key.shape : NULL;
        const struct tp_call *line = by == TP_BY(stack) ? tp_user_call(part->key.stack) : NULL;
        const uintptr_t identity[] = {(uintptr_t)shape, line ? (uintptr_t)line->file : 0,
                                      line ? (uintptr_t)line->function : 0, line ? line->line : 0};
        struct tp_map_entry *place = tp_map_put(&places, identity, sizeof identity);
        if (!place->value) {
            TP_PUSH(rows, (struct breakdown_row){.shape = shape, .line = line});
            place->value = (void *)(uintptr_t)rows.count;
        }
        struct breakdown_row *row = &rows.items[(uintptr_t)place->value - 1];
        row->count += part->stats.count;
        row->time_ns += (double)part->stats.total_ns;
    }
    TP_SORT(rows, by_falling_time);

    struct breakdown_row rest = {0};
    tp_json_array(writer->json, key);
    for (size_t i = 0; i < rows.count; i++) {
        if (i < MAX_BREAKDOWN_ROWS) {
            write_breakdown_row(writer, &rows.items[i]);
        } else {
            rest.others++;
            rest.count += rows.items[i].count;
            rest.time_ns += rows.items[i].time_ns;
        }
    }
    if (rest.others)
        write_breakdown_row(writer, &rest);
    tp_json_end_array(writer->json);
    tp_map_release(&places);
    free(rows.items);
}

// One entry for each run that compiled the kernel differently from the run before.
static void write_builds(struct tp_workload_writer *writer, size_t track)
{
    const struct tp_kernel_figures *previous = NULL;
    tp_json_array(writer->json, "builds");
    for (size_t i = writer->workload->tracks[track].first_run; i <= writer->workload->tracks[track].last_run;
         i++) {
        const struct tp_workload_run *run = &writer->workload->runs[i];
        const struct tp_kernel_figures *kernel = tp_run_figures(run, track);
        if (!has_kernel(run, track) || (previous && previous->top.build == kernel->top.build))
            continue;
        previous = kernel;
        tp_json_object(writer->json, NULL);
        tp_json_uint(writer->json, "run", i);
        tp_write_facts_reference(writer, "facts", previous->top.build);
        tp_json_end_object(writer->json);
    }
    tp_json_end_array(writer->json);
}

// A renumbered kernel can take over the name of one that vanished, and links need to tell them apart.
static void write_names(struct tp_workload_writer *writer, const struct tp_track *track, struct tp_map *uses)
{
    struct tp_json *json = writer->json;
    struct tp_map_entry *entry = tp_map_put_text(uses, track->name);
    uintptr_t use = (uintptr_t)entry->value + 1;
    entry->value = (void *)use;
    char *key = use > 1 ? tp_sprintf("%s #%ju", track->name, (uintmax_t)use) : tp_strdup(track->name);
    char *short_name = tp_unique_kernel_name(writer->kernel_names, track->name, TP_SHORT_NAME_WIDTH);
    tp_json_string(json, "key", key);
    tp_json_string(json, "name", track->name);
    tp_json_string(json, "short", short_name);
    free(short_name);
    free(key);
}

static void write_details(struct tp_workload_writer *writer, size_t track, size_t run)
{
    struct tp_json *json = writer->json;
    const struct tp_workload *workload = writer->workload;
    struct tp_stats stats = tp_track_stats(&workload->runs[run], track);
    tp_json_uint(json, "newest", run);
    tp_json_uint(json, "p50", tp_stats_quantile(&stats, 0.5));
    tp_json_uint(json, "p99", tp_stats_quantile(&stats, 0.99));
    tp_json_uint(json, "max", stats.max_ns);
    write_buckets(json, &stats);
    tp_stats_release(&stats);
    write_earlier(writer, track);
    write_breakdown(writer, "shapes", &workload->runs[run], track, TP_BY(shape));
    write_breakdown(writer, "lines", &workload->runs[run], track, TP_BY(stack));
    write_builds(writer, track);
}

void tp_write_kernels(struct tp_workload_writer *writer)
{
    const struct tp_workload *workload = writer->workload;
    struct tp_map name_uses = {0};
    tp_json_array(writer->json, "kernels");
    for (size_t track = 0; track < workload->track_count; track++) {
        size_t run = newest_run_with(workload, track);
        if (run == TP_NO_RUN)
            continue;
        tp_json_object(writer->json, NULL);
        tp_json_uint(writer->json, "track", track);
        write_names(writer, &workload->tracks[track], &name_uses);
        tp_json_bool(writer->json, "communication", workload->tracks[track].communication);
        tp_json_uint(writer->json, "first", workload->tracks[track].first_run);
        tp_write_trend(writer, track, &writer->trends[track]);
        tp_write_counts(writer, track);
        write_details(writer, track, run);
        tp_json_end_object(writer->json);
    }
    tp_json_end_array(writer->json);
    tp_map_release(&name_uses);
}

void tp_write_stacks(struct tp_workload_writer *writer)
{
    if (writer->newest == TP_NO_RUN) {
        tp_json_raw(writer->json, "stacks", "[]", 2);
        return;
    }
    const struct tp_workload_run *run = &writer->workload->runs[writer->newest];
    struct tp_map tracks = {0};
    for (size_t i = 0; i < run->kernel_count; i++)
        tp_map_put_text(&tracks, run->kernels[i].name)->value =
            (void *)(run->kernels[i].track + (uintptr_t)1);
    tp_write_flame(writer->json, &run->summary, writer->workload->phases, &tracks, &writer->frames);
    tp_map_release(&tracks);
}
