#include "converters/formats/chrome/process.h"

#include "converters/formats/chrome/calls.h"
#include "converters/formats/chrome/collectives.h"
#include "converters/formats/context/describe.h"
#include "converters/knowledge/naming.h"
#include "converters/steps/step_finder.h"

// A copy's correlation id is not recorded, so copies are numbered from beyond CUPTI's ids.
#define FIRST_COPY (1ULL << 40)

struct exporter {
    struct tp_chrome_file *file;
    uint64_t next_copy;
    // The correlation ids of replays that were written and outlived their segment.
    struct tp_map carried;
    struct tp_chrome_collectives collectives;
    // These last for a segment.
    struct tp_chrome_calls calls;
    struct tp_names *names;
    struct tp_arena kept;
};

static const char *keep(struct exporter *exporter, void **slot, char *text)
{
    *slot = tp_arena_strdup(&exporter->kept, text);
    free(text);
    return *slot;
}

static void write_context(struct exporter *exporter, struct tp_site *site, struct tp_range *range)
{
    struct tp_json *json = &exporter->file->json;
    if (site && !site->slot) {
        const struct tp_call *call = tp_user_call(tp_site_stack(exporter->names, site));
        keep(exporter, &site->slot, call ? tp_call_text(call, true) : tp_strdup(""));
    }
    if (site && *(char *)site->slot)
        tp_json_string(json, "line", site->slot);
    if (range)
        tp_json_string(json, "nvtx",
                       range->slot ? range->slot : keep(exporter, &range->slot, tp_describe_range(range)));
}

// Holistic Trace Analysis drops work whose correlation id matches no call, and repeats it if several match.
// So work has an id only if its call is written, which happens once. Returns that id, or 0.
static uint64_t add_launch(struct exporter *exporter, struct tp_launch *launch)
{
    if (!launch || !launch->site)
        return 0;
    bool is_written = launch->slot || (launch->carried && tp_map_get(&exporter->carried, &launch->correlation,
                                                                     sizeof launch->correlation));
    if (!is_written)
        TP_PUSH(exporter->calls.list, (struct tp_chrome_call){.site = launch->site,
                                                              .start_ns = launch->time_ns,
                                                              .correlation = launch->correlation,
                                                              .scope = launch->scope,
                                                              .scopes_entered = launch->scopes_entered});
    launch->slot = exporter;
    return launch->correlation;
}

static void close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    struct exporter *exporter = state;
    if (outcome == TP_LAUNCH_OPEN && launch->slot)
        tp_map_put(&exporter->carried, &launch->correlation, sizeof launch->correlation)->value = exporter;
}

static void end_gpu_slice(struct tp_chrome_file *file, struct tp_chrome_track track, uint64_t start_ns,
                          uint64_t correlation)
{
    tp_json_uint(&file->json, "device", track.device);
    tp_json_uint(&file->json, "stream", track.id);
    if (correlation)
        tp_chrome_correlation(file, correlation);
    tp_chrome_end_slice(file);
    if (correlation)
        tp_chrome_arrow(file, track, start_ns, correlation);
}

static void begin_frame(void *state, const Tpagent__Frame *frame)
{
    tp_chrome_collectives_read(&((struct exporter *)state)->collectives, frame);
}

static void add_execution(void *state, const struct tp_execution *run)
{
    struct exporter *exporter = state;
    if (!run->timed)
        return;
    const Tpagent__Geometry *facts = run->geometry->facts;
    struct tp_json *json = &exporter->file->json;
    struct tp_chrome_track track = {TP_CHROME_STREAM, facts->device, facts->stream};
    tp_chrome_begin_slice(exporter->file, track, "kernel", run->geometry->name, run->start_ns,
                          run->duration_ns);
    tp_json_uint(json, "registers per thread", facts->registers);
    tp_json_uint(json, "shared memory", (uint64_t)facts->static_shared_bytes + facts->dynamic_shared_bytes);
    tp_json_uint32s(json, "grid", facts->grid, 3);
    tp_json_uint32s(json, "block", facts->block, 3);
    tp_chrome_write_collective(&exporter->collectives, run, json);
    write_context(exporter, run->site, run->range);
    end_gpu_slice(exporter->file, track, run->start_ns, add_launch(exporter, run->launch));
}

static char *transfer_name(const struct tp_transfer *transfer)
{
    static const char *const memories[] = {
        [TPAGENT__HOST_MEMORY__HOST_MEMORY_UNKNOWN] = "Unknown",
        [TPAGENT__HOST_MEMORY__HOST_MEMORY_PAGEABLE] = "Pageable",
        [TPAGENT__HOST_MEMORY__HOST_MEMORY_PINNED] = "Pinned",
    };
    static const char *const names[] = {
        [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_OTHER_COPY] = "Memcpy (Unknown -> Unknown)",
        [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_DEVICE] = "Memcpy DtoD (Device -> Device)",
        [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_PEER_TO_PEER] = "Memcpy PtoP (Device -> Device)",
        [TPAGENT__TRANSFER_KIND__TRANSFER_KIND_MEMSET] = "Memset (Device)",
    };
    if (transfer->kind == TPAGENT__TRANSFER_KIND__TRANSFER_KIND_HOST_TO_DEVICE)
        return tp_sprintf("Memcpy HtoD (%s -> Device)", memories[transfer->host_memory]);
    if (transfer->kind == TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_HOST)
        return tp_sprintf("Memcpy DtoH (Device -> %s)", memories[transfer->host_memory]);
    return tp_strdup(names[transfer->kind]);
}

static void add_transfer(void *state, const struct tp_transfer *transfer)
{
    struct exporter *exporter = state;
    uint64_t correlation = 0;
    // In a graph, its call is the replay, which is written with the kernels.
    if (transfer->site && !transfer->graph) {
        struct tp_chrome_call *call =
            tp_chrome_call_at(&exporter->calls, transfer->site, transfer->start_ns - transfer->queued_ns);
        correlation = call->correlation = call->correlation ? call->correlation : exporter->next_copy++;
        call->scope = transfer->scope;
    }
    struct tp_json *json = &exporter->file->json;
    struct tp_chrome_track track = {TP_CHROME_STREAM, transfer->device, transfer->stream};
    bool is_memset = transfer->kind == TPAGENT__TRANSFER_KIND__TRANSFER_KIND_MEMSET;
    char *name = transfer_name(transfer);
    tp_chrome_begin_slice(exporter->file, track, is_memset ? "gpu_memset" : "gpu_memcpy", name,
                          transfer->start_ns, transfer->duration_ns);
    free(name);
    tp_json_uint(json, "bytes", transfer->bytes);
    if (transfer->duration_ns)
        tp_json_double(json, "memory bandwidth (GB/s)",
                       (double)transfer->bytes / (double)transfer->duration_ns);
    write_context(exporter, transfer->site, transfer->range);
    end_gpu_slice(exporter->file, track, transfer->start_ns, correlation);
}

static void add_timed_call(void *state, const struct tp_timed_call *call)
{
    struct exporter *exporter = state;
    tp_chrome_call_at(&exporter->calls, call->site, call->start_ns)->duration_ns = call->duration_ns;
}

static void add_span(void *state, const struct tp_span *span)
{
    struct tp_chrome_file *file = ((struct exporter *)state)->file;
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

static void add_step(struct tp_chrome_file *file, const struct tp_step *step)
{
    char *name = tp_sprintf("ProfilerStep#%u", step->number);
    tp_chrome_begin_slice(file, (struct tp_chrome_track){.lane = TP_CHROME_STEPS}, "user_annotation", name,
                          step->start_ns, step->end_ns - step->start_ns);
    tp_chrome_end_slice(file);
    free(name);
}

static void add_steps(struct tp_chrome_file *file, const struct tp_selection *selection)
{
    const struct tp_step *last = NULL;
    for (size_t i = 0; i < file->process->steps.list.count; i++) {
        const struct tp_step *step = &file->process->steps.list.items[i];
        if (step->observed && tp_selects_period(selection, file->process, step->start_ns, step->end_ns)) {
            add_step(file, step);
            last = step;
        }
    }
    // Holistic Trace Analysis drops all from the start of the last step, which torch.profiler cuts short.
    uint64_t end_ns = file->last_ns + 1000;
    if (last)
        add_step(file, &(struct tp_step){.number = last->number + 1, .start_ns = end_ns, .end_ns = end_ns});
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    (void)segment;
    ((struct exporter *)state)->names = tp_names_new();
}

static void end_segment(void *state, struct tp_segment *segment)
{
    (void)segment;
    struct exporter *exporter = state;
    tp_chrome_write_calls(exporter->file, &exporter->calls);
    tp_names_free(exporter->names);
    tp_arena_reset(&exporter->kept);
}

void tp_chrome_add_process(struct tp_chrome_file *file, struct tp_trace *trace, struct tp_process *process)
{
    static const struct tp_consumer consumer = {
        .begin_segment = begin_segment,
        .frame = begin_frame,
        .execution = add_execution,
        .close_launch = close_launch,
        .transfer = add_transfer,
        .timed_call = add_timed_call,
        .span = add_span,
        .end_segment = end_segment,
    };
    struct exporter exporter = {.file = file, .next_copy = FIRST_COPY};
    tp_find_steps(trace, process);
    tp_chrome_begin_process(file, process);
    tp_join_process(trace, process, &consumer, &exporter);
    add_steps(file, &trace->selection);
    tp_map_release(&exporter.carried);
    tp_chrome_collectives_free(&exporter.collectives);
    tp_arena_release(&exporter.kept);
}
