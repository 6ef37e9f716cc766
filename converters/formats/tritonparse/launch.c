// The `launch` and `autotune` events. tritonparse compares the launches of a kernel key by key, so all have
// the same keys, and whatever differs on every launch stands under one that it only summarises.
//
// A loop repeats a few contexts. So runs of members are kept as text for a segment, by the dictionary entries
// that they depend on, and most launches are one copy.
#include "converters/formats/tritonparse/rank.h"

enum {
    MAX_CACHED_BYTES = 32 << 20,
    // Smaller fragments serve more launches, so half of the room stays theirs.
    MAX_BYTES_FOR_BODIES = MAX_CACHED_BYTES / 2,
};

struct fragment_key {
    void (*write)(struct tp_rank_export *rank, const struct tp_execution *run);
    // All that its text depends on.
    const void *entries[7];
};

// Keeps no new fragment once the cache has more bytes than room.
static void write_cached(struct tp_rank_export *rank, const struct tp_execution *run, size_t room,
                         struct fragment_key key)
{
    struct tp_buffer *fragment = tp_map_get(&rank->fragments, &key, sizeof key);
    if (!fragment && rank->fragments.keys.used > room) {
        key.write(rank, run);
        return;
    }
    if (!fragment) {
        TP_SCOPED(tp_buffer) text = {0};
        struct tp_json outer = rank->json;
        rank->json = (struct tp_json){.out = &text};
        key.write(rank, run);
        rank->json = outer;
        fragment = tp_map_value(&rank->fragments, &key, sizeof key, sizeof *fragment);
        fragment->data = tp_arena_copy(&rank->fragments.keys, text.data, text.size);
        fragment->size = text.size;
    }
    tp_json_raw(&rank->json, NULL, fragment->data, fragment->size);
}

// One short string a frame, because PyTorch's signatures would make up most of the file.
static const char *native_frame_text(struct tp_rank_export *rank, struct tp_location *frame)
{
    if (!frame->slot) {
        TP_FREED char *signature = tp_demangle(frame->facts->function);
        TP_FREED char *name = tp_function_name(signature);
        TP_FREED char *text = tp_sprintf("%s%s(%s+0x%" PRIx64 ")", name, *name ? " " : "",
                                         tp_base_name(frame->facts->file), frame->facts->offset);
        frame->slot = tp_arena_strdup(&rank->fragments.keys, text);
    }
    return frame->slot;
}

static void write_site(struct tp_rank_export *rank, const struct tp_execution *run)
{
    struct tp_json *json = &rank->json;
    const struct tp_stack *native = run->site ? run->site->native_stack : NULL;
    if (run->site)
        tp_json_uint(json, "function", run->site->facts->function);
    else
        tp_json_null(json, "function");
    tp_json_stack(json, "stack", tp_shown_stack(run->site));
    TP_JSON_ARRAY(json, "native_stack")
        for (size_t i = 0; native && i < native->depth; i++)
            tp_json_string(json, NULL, native_frame_text(rank, native->locations[i]));
    tp_json_bool(json, "autotune_benchmark", run->autotuning);
}

static void write_replay_site(struct tp_rank_export *rank, const struct tp_execution *run)
{
    tp_json_stack(&rank->json, "replay_stack", tp_shown_stack(run->launch->site));
}

static void write_named_arguments(struct tp_rank_export *rank, const struct tp_execution *run)
{
    tp_json_named_arguments(&rank->json, "extracted_args", run->kernel, run->arguments);
}

static const char *why_no_arguments(const struct tp_execution *run)
{
    if (run->arguments && *run->arguments->facts->note)
        return run->arguments->facts->note;
    if (run->node && *run->node->facts->note)
        return run->node->facts->note;
    if (!run->site)
        return "the launch was not observed";
    if (!tp_triton_facts(run->kernel))
        return "no Python launcher of Triton's was observed; tpagent dump shows the raw parameters";
    return "the arguments were not recorded; TPAGENT_COLLECT must include args";
}

static void write_no_arguments(struct tp_json *json, const struct tp_execution *run)
{
    TP_JSON_OBJECT(json, "extracted_args")
        TP_JSON_OBJECT(json, "_note") {
            tp_json_string(json, "type", "str");
            tp_json_string(json, "value", why_no_arguments(run));
        }
}

// The GPU counts blocks, where Triton counts clusters of them.
static void write_grid(struct tp_json *json, const struct tp_compilation *compilation,
                       const struct tp_execution *run)
{
    const Tpagent__Geometry *geometry = run->geometry->facts;
    uint32_t cluster[3] = {compilation->num_ctas, 1, 1};
    if (geometry->n_cluster && (compilation->has_metadata || tp_triton_facts(run->kernel)))
        memcpy(cluster, geometry->cluster, sizeof cluster);
    uint32_t grid[3];
    for (int i = 0; i < 3; i++)
        grid[i] = geometry->grid[i] / (cluster[i] ? cluster[i] : 1);
    tp_json_uint32s(json, "grid", grid, 3);
}

static void write_geometry(struct tp_json *json, const Tpagent__Geometry *geometry)
{
    tp_json_uint32s(json, "block", geometry->block, geometry->n_block);
    tp_json_uint32s(json, "cluster", geometry->cluster, geometry->n_cluster);
    tp_json_uint(json, "shared_memory",
                 (uint64_t)geometry->static_shared_bytes + geometry->dynamic_shared_bytes);
    tp_json_uint(json, "registers", geometry->registers);
    tp_json_uint(json, "device", geometry->device);
    tp_json_uint(json, "gpu_stream", geometry->stream);
}

// All members but the times.
static void write_body(struct tp_rank_export *rank, const struct tp_execution *run)
{
    struct tp_json *json = &rank->json;
    const struct tp_compilation *compilation = tp_run_compilation(rank, run);
    // Only the GPU reports a block.
    bool ran = run->geometry->facts->n_block;
    tp_json_string(json, "name", compilation->name);
    if (run->launch && run->launch->site)
        tp_json_uint(json, "stream", run->launch->site->facts->stream);
    write_grid(json, compilation, run);
    if (ran)
        write_geometry(json, run->geometry->facts);
    tp_json_bool(json, "captured_only", !ran);
    TP_JSON_OBJECT(json, "compilation_metadata")
        tp_json_raw(json, NULL, compilation->metadata.data, compilation->metadata.size);

    if (tp_inputs_of(rank, run))
        tp_write_arguments_with_data(rank, run);
    else if (tp_has_named_arguments(run->kernel, run->arguments))
        write_cached(rank, run, MAX_CACHED_BYTES,
                     (struct fragment_key){write_named_arguments, {run->arguments, run->kernel}});
    else
        write_no_arguments(json, run);
    tp_json_object(json, "extracted_inductor_args");
    tp_json_end_object(json);
    write_cached(rank, run, MAX_CACHED_BYTES, (struct fragment_key){write_site, {run->site}});
    tp_json_ranges(json, "nvtx", run->range);

    const struct tp_launch *replay = run->launch && run->launch->site != run->site ? run->launch : NULL;
    tp_json_uint(json, "graph_id", run->node ? run->node->facts->graph : 0);
    tp_json_uint(json, "graph_node", run->node ? run->node->facts->node & UINT32_MAX : 0);
    if (replay)
        write_cached(rank, run, MAX_CACHED_BYTES, (struct fragment_key){write_replay_site, {replay->site}});
    else
        tp_json_stack(json, "replay_stack", NULL);
    tp_json_ranges(json, "replay_nvtx", replay ? replay->range : NULL);
}

static void write_times(struct tp_rank_export *rank, const struct tp_execution *run)
{
    struct tp_json *json = &rank->json;
    TP_JSON_ARRAY(json, "gpu_timestamps")
        TP_JSON_OBJECT(json, NULL)
            TP_JSON_OBJECT(json, "timestamp") {
                if (run->timed) {
                    tp_json_int(json, "start_ns", tp_run_ns(rank->process, run->start_ns));
                    tp_json_uint(json, "duration_ns", run->duration_ns);
                }
                tp_json_uint(json, "correlation_id", run->correlation);
            }
}

static void write_timestamp(struct tp_rank_export *rank, uint64_t time_ns)
{
    int64_t wall_ns = TP_MAX(tp_wall_ns(rank->process, time_ns), 0);
    time_t second = wall_ns / TP_NS_PER_SECOND;
    if (second != rank->timestamp_second || !*rank->timestamp) {
        struct tm parts;
        strftime(rank->timestamp, sizeof rank->timestamp, "%Y-%m-%dT%H:%M:%S.000000Z",
                 gmtime_r(&second, &parts));
        rank->timestamp_second = second;
    }
    int64_t microseconds = wall_ns % TP_NS_PER_SECOND / 1000;
    for (char *digit = strchr(rank->timestamp, 'Z') - 1; *digit != '.'; digit--, microseconds /= 10)
        *digit = (char)('0' + microseconds % 10);
    tp_json_string(&rank->json, "timestamp", rank->timestamp);
}

void tp_begin_event(struct tp_rank_export *rank, const char *type, uint64_t time_ns)
{
    tp_json_object(&rank->json, NULL);
    tp_json_string(&rank->json, "event_type", type);
    if (strcmp(type, "launch") != 0)
        tp_json_string(&rank->json, "exporter", TP_EXPORTER " " TPAGENT_VERSION);
    tp_json_uint(&rank->json, "pid", rank->process->header->pid);
    write_timestamp(rank, time_ns);
}

void tp_end_event(struct tp_rank_export *rank)
{
    tp_json_end_object(&rank->json);
    tp_json_end_line(&rank->json);
}

void tp_write_launch(struct tp_rank_export *rank, const struct tp_execution *run)
{
    const struct tp_launch *launch = run->launch;
    struct fragment_key body = {write_body,
                                {run->geometry, run->site, run->arguments, run->range, run->node,
                                 launch ? launch->site : NULL, launch ? launch->range : NULL}};
    tp_begin_event(rank, "launch", launch || run->timed ? tp_launched_ns(run) : rank->process->last_frame_ns);
    if (tp_inputs_of(rank, run))
        write_body(rank, run);
    else
        write_cached(rank, run, MAX_BYTES_FOR_BODIES, body);
    write_times(rank, run);
    tp_end_event(rank);
}

void tp_write_capture(struct tp_rank_export *rank, struct tp_launch *launch)
{
    struct tp_site *site = launch->site;
    Tpagent__Geometry requested = {.n_grid = site->facts->n_grid,
                                   .grid = site->facts->grid,
                                   .n_cluster = site->facts->n_cluster,
                                   .cluster = site->facts->cluster};
    struct tp_execution capture = {
        .correlation = launch->correlation,
        .geometry = &(struct tp_geometry){.facts = &requested},
        .launch = launch,
        .site = site,
        .kernel = site->kernel,
        .arguments = launch->arguments,
        .range = launch->range,
        .autotuning = site->python_stack && site->python_stack->facts->autotuning,
    };
    tp_begin_event(rank, "launch", launch->time_ns);
    write_body(rank, &capture);
    write_times(rank, &capture);
    tp_end_event(rank);
}

// tritonparse joins the event to its trials by the frames outside the autotuner.
void tp_write_autotune(struct tp_rank_export *rank, const struct tp_execution *run)
{
    if (!run->site || (!run->node && !run->launch))
        return;
    uint64_t time_ns = run->node ? run->node->facts->time_ns : run->launch->time_ns;
    uint64_t key[] = {rank->process->index, run->site->facts->thread, time_ns};
    const Tpagent__LaunchInputs *choice = tp_map_get(&rank->choices, key, sizeof key);
    if (!choice)
        return;
    // A node runs many times.
    tp_map_put(&rank->choices, key, sizeof key)->value = NULL;
    json_auto_t *members = tp_parse_json_object(choice->autotune_json);
    if (!members) {
        tp_warn("left out an autotuner's choice, which is no JSON object in the trace");
        return;
    }
    tp_begin_event(rank, "autotune", time_ns);
    tp_json_stack(&rank->json, "stack", run->site->python_stack);
    tp_json_members(&rank->json, choice->autotune_json);
    tp_end_event(rank);
}
