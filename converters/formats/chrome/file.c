// Work on the GPU and NVTX ranges are written as the join delivers them, the host's calls at the end of each
// segment, and the steps last. Holistic Trace Analysis is the reader whose habits decide the details.
#include "converters/formats/chrome/file.h"

#include "converters/knowledge/kineto.h"
#include "converters/steps/step_finder.h"
#include "converters/trace/decode.h"

// A copy's correlation id is not recorded, so copies are numbered from beyond CUPTI's ids.
#define FIRST_COPY (1ULL << 40)

// All operations of one kernel. The function and the type are 0 where they differ.
struct collective {
    size_t operations;
    uint64_t function;
    uint64_t data_type;
    uint64_t bytes;
    uint64_t group_size;
};

// They are read ahead, as the join gives them after the frame's runs.
static void read_collectives(void *state, const Tpagent__Frame *frame)
{
    struct tp_map *collectives = &((struct tp_chrome_file *)state)->collectives;
    tp_map_release(collectives);
    struct tp_collective_row row = {0};
    for (size_t i = 0, count = tp_collective_rows(frame->collectives); i < count; i++) {
        tp_next_collective(frame->collectives, i, &row);
        const uint64_t key[] = {row.correlation, row.start_ns};
        struct collective *all = tp_map_value(collectives, key, sizeof key, sizeof *all);
        if (!all->operations)
            *all = (struct collective){
                .function = row.function, .data_type = row.data_type, .group_size = row.group_size};
        all->operations++;
        all->function = all->function == row.function ? all->function : 0;
        all->data_type = all->data_type == row.data_type ? all->data_type : 0;
        all->bytes += row.bytes;
    }
}

static void write_collective(struct tp_json *json, const struct collective *all)
{
    const char *name = tp_kineto_collective(all->function);
    struct tp_kineto_type type = tp_kineto_type(all->data_type);
    tp_json_uint(json, "Group size", all->group_size);
    if (name)
        tp_json_string(json, "Collective name", name);
    if (type.name)
        tp_json_string(json, "dtype", type.name);
    if (!name || !type.name)
        return;
    uint64_t part = all->bytes / type.bytes, whole = part * all->group_size;
    tp_json_uint(json, "In msg nelems",
                 all->function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_REDUCE_SCATTER ? whole : part);
    tp_json_uint(json, "Out msg nelems",
                 all->function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_ALL_GATHER ? whole : part);
}

// Ends a slice on a stream with who asked for it.
static void end_gpu_slice(struct tp_chrome_file *file, struct tp_site *site, struct tp_range *range,
                          uint64_t correlation)
{
    struct tp_names *names = file->describer.names;
    if (site && !site->slot) {
        TP_FREED char *line = tp_describe_line(tp_site_stack(names, site));
        site->slot = (void *)tp_names_text(names, line);
    }
    if (site && site->slot)
        tp_json_string(&file->json, "line", site->slot);
    if (range)
        tp_json_string(&file->json, "nvtx", tp_kept_range(names, range));
    tp_json_uint(&file->json, "device", file->track.device);
    tp_json_uint(&file->json, "stream", file->track.id);
    tp_chrome_correlate(file, correlation);
    tp_chrome_end_slice(file);
}

// Holistic Trace Analysis drops work whose correlation id matches no call, and repeats it if several match.
// So work has an id only if its call is written, which happens once. Returns that id, or 0.
static uint64_t add_launch(struct tp_chrome_file *file, struct tp_launch *launch)
{
    if (!launch || !launch->site)
        return 0;
    bool is_written = launch->slot || (launch->carried && tp_map_get(&file->carried, &launch->correlation,
                                                                     sizeof launch->correlation));
    if (!is_written)
        TP_PUSH(file->calls, (struct tp_chrome_call){.site = launch->site,
                                                     .start_ns = launch->time_ns,
                                                     .correlation = launch->correlation,
                                                     .scope = launch->scope,
                                                     .scopes_entered = launch->scopes_entered});
    launch->slot = file;
    return launch->correlation;
}

static void close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    struct tp_chrome_file *file = state;
    if (outcome == TP_LAUNCH_OPEN && launch->slot)
        tp_map_put(&file->carried, &launch->correlation, sizeof launch->correlation)->value = file;
}

static void add_run(void *state, const struct tp_execution *run)
{
    struct tp_chrome_file *file = state;
    if (!run->timed)
        return;
    const Tpagent__Geometry *facts = run->geometry->facts;
    struct tp_json *json = &file->json;
    struct tp_chrome_track track = {TP_CHROME_STREAM, facts->device, facts->stream};
    tp_chrome_begin_slice(file, track, "kernel", run->geometry->name, run->start_ns, run->duration_ns);
    tp_json_uint(json, "registers per thread", facts->registers);
    tp_json_uint(json, "shared memory", (uint64_t)facts->static_shared_bytes + facts->dynamic_shared_bytes);
    tp_json_uint32s(json, "grid", facts->grid, 3);
    tp_json_uint32s(json, "block", facts->block, 3);
    const uint64_t key[] = {run->correlation, run->start_ns};
    const struct collective *collective = tp_map_get(&file->collectives, key, sizeof key);
    if (collective)
        write_collective(json, collective);
    end_gpu_slice(file, run->site, run->range, add_launch(file, run->launch));
}

static void add_transfer(void *state, const struct tp_transfer *transfer)
{
    struct tp_chrome_file *file = state;
    uint64_t correlation = 0;
    // In a graph, its call is the replay, which is written with the kernels.
    if (transfer->site && !transfer->graph) {
        struct tp_chrome_call *call =
            tp_chrome_call_at(file, transfer->site, transfer->start_ns - transfer->queued_ns);
        correlation = call->correlation = call->correlation ? call->correlation : FIRST_COPY + file->copies++;
        call->scope = transfer->scope;
    }
    struct tp_json *json = &file->json;
    struct tp_chrome_track track = {TP_CHROME_STREAM, transfer->device, transfer->stream};
    struct tp_kineto_name form = tp_kineto_transfer(transfer->kind, transfer->host_memory);
    tp_chrome_begin_slice(file, track, form.category, form.name, transfer->start_ns, transfer->duration_ns);
    tp_json_uint(json, "bytes", transfer->bytes);
    if (transfer->duration_ns)
        tp_json_double(json, "memory bandwidth (GB/s)",
                       (double)transfer->bytes / (double)transfer->duration_ns);
    end_gpu_slice(file, transfer->site, transfer->range, correlation);
}

static void add_timed_call(void *file, const struct tp_timed_call *call)
{
    tp_chrome_call_at(file, call->site, call->start_ns)->duration_ns = call->duration_ns;
}

static void add_span(void *file, const struct tp_span *span)
{
    const Tpagent__Range *facts = span->range->facts;
    // Only the pushes and pops of one domain are sure to nest.
    if (span->kind == TPAGENT__SPAN_KIND__SPAN_KIND_START_END || facts->domain[0]) {
        tp_chrome_period(file, "nvtx", facts->text, span->start_ns, span->duration_ns);
        return;
    }
    tp_chrome_begin_slice(file, (struct tp_chrome_track){TP_CHROME_NVTX, 0, span->thread}, "user_annotation",
                          facts->text, span->start_ns, span->duration_ns);
    tp_chrome_end_slice(file);
}

static void begin_step(struct tp_chrome_file *file, uint32_t number, uint64_t start_ns, uint64_t end_ns)
{
    TP_FREED char *name = tp_sprintf("ProfilerStep#%u", number);
    tp_chrome_begin_slice(file, (struct tp_chrome_track){.lane = TP_CHROME_STEPS}, "user_annotation", name,
                          start_ns, end_ns - start_ns);
}

static void add_step(struct tp_chrome_file *file, const struct tp_step *step)
{
    begin_step(file, step->number, step->start_ns, step->end_ns);
    tp_json_string(&file->json, "step_kind", file->describer.process->steps.kinds.items[step->kind].name);
    struct tp_load_parts load = tp_parts_of_load(step->load);
    TP_EACH(part, load)
        if (part->amount)
            tp_json_uint(&file->json, part->name, part->amount);
    tp_chrome_end_slice(file);
}

static void add_time_without_work(struct tp_chrome_file *file, const struct tp_selection *selection)
{
    TP_EACH(period, file->describer.process->steps.no_work.list) {
        if (!tp_selects_period(selection, file->describer.process, period->start_ns, period->end_ns - 1))
            continue;
        tp_chrome_begin_slice(file, (struct tp_chrome_track){.lane = TP_CHROME_STEPS}, "user_annotation",
                              "no work", period->start_ns, period->end_ns - period->start_ns);
        tp_chrome_end_slice(file);
    }
}

static void add_steps(struct tp_chrome_file *file, const struct tp_selection *selection)
{
    const struct tp_step *last = NULL;
    TP_EACH(step, file->describer.process->steps.list) {
        if (step->observed &&
            tp_selects_period(selection, file->describer.process, step->start_ns, step->end_ns)) {
            add_step(file, step);
            last = step;
        }
    }
    // Holistic Trace Analysis drops all from the start of the last step, which torch.profiler cuts short.
    uint64_t end_ns = file->last_ns + 1000;
    if (last) {
        begin_step(file, last->number + 1, end_ns, end_ns);
        tp_chrome_end_slice(file);
    }
}

static void add_process(struct tp_json *json, struct tp_trace *trace, struct tp_process *process,
                        size_t ordinal)
{
    static const struct tp_consumer consumer = {
        .begin_segment = tp_describer_begin_segment,
        .frame = read_collectives,
        .execution = add_run,
        .close_launch = close_launch,
        .transfer = add_transfer,
        .timed_call = add_timed_call,
        .span = add_span,
        .end_segment = tp_chrome_write_calls,
    };
    struct tp_chrome_file file = {.describer.process = process, .json = *json, .ordinal = ordinal};
    tp_find_steps_and_weights(trace, process);
    tp_join_process(trace, process, &consumer, &file);
    add_time_without_work(&file, &trace->selection);
    add_steps(&file, &trace->selection);
    *json = file.json;
    tp_describer_release(&file.describer);
    tp_map_release(&file.named);
    tp_map_release(&file.carried);
    tp_map_release(&file.collectives);
    free(file.calls.items);
}

static void write_header(struct tp_json *json, const Tpagent__Header *header, bool with_rank)
{
    tp_json_uint(json, "schemaVersion", 1);
    if (with_rank && header->rank >= 0) {
        // Holistic Trace Analysis finds the rank with a pattern that needs the blank.
        tp_buffer_printf(json->out, ",\"distributedInfo\":{\"rank\": %d", header->rank);
        if (header->world_size)
            tp_json_uint(json, "world_size", header->world_size);
        tp_json_end_object(json);
    }
    TP_JSON_ARRAY(json, "deviceProperties")
        TP_EACH_OF(device, header, devices)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_uint(json, "id", device->index);
                tp_json_string(json, "name", device->model);
                tp_json_uint(json, "totalGlobalMem", device->memory_bytes);
                tp_json_uint(json, "computeMajor", device->compute_capability / 10);
                tp_json_uint(json, "computeMinor", device->compute_capability % 10);
                tp_json_uint(json, "numSms", device->sm_count);
            }
    tp_json_string(json, "displayTimeUnit", "ms");
    tp_json_uint(json, "baseTimeNanoseconds", 0);
}

void tp_write_chrome_file(struct tp_output *output, struct tp_trace *trace, struct tp_process **processes,
                          size_t count)
{
    struct tp_json json = {.out = tp_output_buffer(output)};
    tp_json_object(&json, NULL);
    write_header(&json, processes[0]->header, count == 1);
    tp_json_array(&json, "traceEvents");
    for (size_t i = 0; i < count && !tp_output_failed(output); i++)
        add_process(&json, trace, processes[i], i);
    tp_buffer_text(json.out, "\n]}\n");
}
