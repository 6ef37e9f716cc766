// The `launch` event. tritonparse compares the launches of a kernel key by key, so all have the same keys,
// and whatever differs on every launch stands under one that it only summarises.
#include "common/clock.h"
#include "converters/formats/tritonparse/rank.h"
#include "converters/trace/entry_json.h"
#include "converters/util/demangle.h"
#include "converters/util/text.h"

#include <inttypes.h>

#define MAX_CACHED_BYTES ((size_t)32 << 20)

// Members that depend only on one dictionary entry and its owner, written once in a segment.
struct fragment {
    const void *owner;
    size_t size;
    char text[];
};

typedef void write_members(struct tp_rank_export *rank, struct tp_json *json, const struct tp_execution *run);

static struct fragment *keep_fragment(struct tp_rank_export *rank, const void *owner,
                                      const struct tp_buffer *text)
{
    struct fragment *fragment = tp_arena_alloc(&rank->slots, sizeof *fragment + text->size);
    *fragment = (struct fragment){owner, text->size};
    memcpy(fragment->text, text->data, text->size);
    return fragment;
}

static void write_cached(struct tp_rank_export *rank, void **slot, const void *owner, write_members *write,
                         const struct tp_execution *run)
{
    struct fragment *fragment = slot ? *slot : NULL;
    if (!fragment || fragment->owner != owner) {
        if (!slot || fragment || rank->slots.used > MAX_CACHED_BYTES) {
            write(rank, &rank->json, run);
            return;
        }
        rank->scratch.size = 0;
        write(rank, &(struct tp_json){.out = &rank->scratch}, run);
        fragment = *slot = keep_fragment(rank, owner, &rank->scratch);
    }
    tp_json_raw(&rank->json, NULL, fragment->text, fragment->size);
}

static const struct tp_stack *shown_stack(const struct tp_site *site)
{
    if (!site)
        return NULL;
    return site->python_stack ? site->python_stack : site->native_stack;
}

// One short string a frame, because PyTorch's signatures would make up most of the file.
static char *native_frame_text(const Tpagent__Location *frame)
{
    char *signature = tp_demangle(frame->function);
    char *name = tp_function_name(signature);
    char *text = tp_sprintf("%s%s(%s+0x%" PRIx64 ")", name, *name ? " " : "", tp_base_name(frame->file),
                            frame->offset);
    free(name);
    free(signature);
    return text;
}

static void write_native_stack(struct tp_rank_export *rank, struct tp_json *json,
                               const struct tp_stack *stack)
{
    tp_json_array(json, "native_stack");
    for (size_t i = 0; stack && i < stack->depth; i++) {
        struct tp_location *frame = stack->locations[i];
        if (!frame->slot) {
            char *text = native_frame_text(frame->facts);
            frame->slot = tp_arena_strdup(&rank->slots, text);
            free(text);
        }
        tp_json_string(json, NULL, frame->slot);
    }
    tp_json_end_array(json);
}

static void write_site(struct tp_rank_export *rank, struct tp_json *json, const struct tp_execution *run)
{
    if (run->site)
        tp_json_uint(json, "function", run->site->facts->function);
    else
        tp_json_null(json, "function");
    tp_json_stack(json, "stack", shown_stack(run->site));
    write_native_stack(rank, json, run->site ? run->site->native_stack : NULL);
    tp_json_bool(json, "autotune_benchmark", run->autotuning);
}

static void write_replay_site(struct tp_rank_export *rank, struct tp_json *json,
                              const struct tp_execution *run)
{
    (void)rank;
    tp_json_stack(json, "replay_stack", shown_stack(run->launch->site));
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

static void write_arguments(struct tp_rank_export *rank, struct tp_json *json, const struct tp_execution *run)
{
    (void)rank;
    if (tp_has_named_arguments(run->kernel, run->arguments)) {
        tp_json_named_arguments(json, "extracted_args", run->kernel, run->arguments);
        return;
    }
    tp_json_object(json, "extracted_args");
    tp_json_object(json, "_note");
    tp_json_string(json, "type", "str");
    tp_json_string(json, "value", why_no_arguments(run));
    tp_json_end_object(json);
    tp_json_end_object(json);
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

static void write_replay(struct tp_rank_export *rank, const struct tp_execution *run)
{
    struct tp_json *json = &rank->json;
    struct tp_launch *replay = run->launch && run->launch->site != run->site ? run->launch : NULL;
    tp_json_uint(json, "graph_id", run->node ? run->node->facts->graph : 0);
    tp_json_uint(json, "graph_node", run->node ? run->node->facts->node & UINT32_MAX : 0);
    if (replay && replay->site)
        write_cached(rank, &replay->site->slot, replay->site, write_replay_site, run);
    else
        tp_json_stack(json, "replay_stack", NULL);
    tp_json_ranges(json, "replay_nvtx", replay ? replay->range : NULL);
}

static void write_times(struct tp_rank_export *rank, const struct tp_execution *run)
{
    struct tp_json *json = &rank->json;
    tp_json_array(json, "gpu_timestamps");
    tp_json_object(json, NULL);
    tp_json_object(json, "timestamp");
    if (run->timed) {
        tp_json_int(json, "start_ns", tp_run_ns(rank->process, run->start_ns));
        tp_json_uint(json, "duration_ns", run->duration_ns);
    }
    tp_json_uint(json, "correlation_id", run->correlation);
    tp_json_end_object(json);
    tp_json_end_object(json);
    tp_json_end_array(json);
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

// All members but the times.
static void write_body(struct tp_rank_export *rank, const struct tp_compilation *compilation,
                       const struct tp_execution *run, bool ran)
{
    struct tp_json *json = &rank->json;
    tp_json_string(json, "name", compilation->name);
    if (run->launch && run->launch->site)
        tp_json_uint(json, "stream", run->launch->site->facts->stream);
    write_grid(json, compilation, run);
    if (ran)
        write_geometry(json, run->geometry->facts);
    tp_json_bool(json, "captured_only", !ran);
    tp_json_object(json, "compilation_metadata");
    tp_json_raw(json, NULL, compilation->metadata, compilation->metadata_size);
    tp_json_end_object(json);
    bool is_named = tp_has_named_arguments(run->kernel, run->arguments);
    const Tpagent__LaunchInputs *inputs = tp_inputs_of(rank, run);
    if (inputs)
        tp_write_arguments_with_data(rank, run, inputs);
    else
        write_cached(rank, is_named ? &run->arguments->slot : NULL, run->kernel, write_arguments, run);
    tp_json_object(json, "extracted_inductor_args");
    tp_json_end_object(json);
    write_cached(rank, run->site ? &run->site->slot : NULL, NULL, write_site, run);
    tp_json_ranges(json, "nvtx", run->range);
    write_replay(rank, run);
}

// A loop repeats a few contexts, so most launches are one copy.
static void write_cached_body(struct tp_rank_export *rank, const struct tp_compilation *compilation,
                              const struct tp_execution *run)
{
    const void *context[] = {run->geometry,
                             run->site,
                             run->arguments,
                             run->range,
                             run->node,
                             run->launch ? run->launch->site : NULL,
                             run->launch ? run->launch->range : NULL};
    struct fragment *body = tp_map_get(&rank->bodies, (const void *)context, sizeof context);
    if (!body) {
        // The smaller fragments serve more launches, so half of the room stays theirs.
        if (rank->slots.used > MAX_CACHED_BYTES / 2) {
            write_body(rank, compilation, run, true);
            return;
        }
        struct tp_json file = rank->json;
        rank->body.size = 0;
        rank->json = (struct tp_json){.out = &rank->body};
        write_body(rank, compilation, run, true);
        rank->json = file;
        body = keep_fragment(rank, NULL, &rank->body);
        tp_map_put(&rank->bodies, (const void *)context, sizeof context)->value = body;
    }
    tp_json_raw(&rank->json, NULL, body->text, body->size);
}

static void end_launch(struct tp_rank_export *rank, const struct tp_execution *run)
{
    write_times(rank, run);
    tp_json_end_object(&rank->json);
    tp_json_end_line(&rank->json);
}

void tp_write_launch(struct tp_rank_export *rank, const struct tp_compilation *compilation,
                     const struct tp_execution *run)
{
    uint64_t time_ns = run->timed ? run->start_ns : rank->process->last_frame_ns;
    tp_begin_event(rank, "launch", run->launch ? run->launch->time_ns : time_ns);
    if (tp_inputs_of(rank, run))
        write_body(rank, compilation, run, true);
    else
        write_cached_body(rank, compilation, run);
    end_launch(rank, run);
}

void tp_write_capture(struct tp_rank_export *rank, const struct tp_compilation *compilation,
                      struct tp_launch *launch)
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
    write_body(rank, compilation, &capture, false);
    end_launch(rank, &capture);
}
