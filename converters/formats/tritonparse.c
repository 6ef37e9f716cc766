// The NDJSON logs that tritonparse's own tracer writes, one file for each rank.
#include "common/glob.h"
#include "converters/formats/tritonparse/rank.h"
#include "converters/kernel/cubin.h"
#include "converters/util/parallel.h"
#include "converters/util/progress.h"

// Writes the compilation unless that was done, and tells whether events can follow it. The log is opened only
// here, because one without events would make the parser fail.
static bool announce(struct tp_rank_export *rank, struct tp_compilation *compilation,
                     const struct tp_module *module, const struct tp_execution *run)
{
    if (!rank->output && !compilation->written) {
        const struct tp_process *first = rank->processes.items[0];
        rank->output = tp_add_log(rank->shared, first->header, tp_tracer_settings(rank->request, first).gzip);
        rank->json.out = rank->output ? tp_output_buffer(rank->output) : NULL;
    }
    bool can_write = rank->output && !tp_output_failed(rank->output);
    if (can_write && !compilation->written) {
        rank->shared->kernels++;
        tp_write_compilation(rank, compilation, module, run);
    }
    compilation->written = true;
    return can_write;
}

static bool wants_unlaunched(const struct tp_rank_export *rank, const char *name)
{
    const Tpagent__Header *header = rank->process->header;
    return tp_any_glob_matches((const char *const *)header->kernel_globs, header->n_kernel_globs, name) &&
           !tp_selection_is_partial(&rank->request->trace->selection);
}

static void export_module(void *state, struct tp_module *module, const Tpagent__ModuleEvent *event)
{
    struct tp_rank_export *rank = state;
    if (event->unload || !module->facts->triton || !*module->facts->triton->name)
        return;
    struct tp_compilation *compilation = tp_module_compilation(rank, module);
    if (compilation->sample.launches || wants_unlaunched(rank, compilation->name))
        announce(rank, compilation, module, NULL);
}

static void export_run(void *state, const struct tp_execution *run)
{
    struct tp_rank_export *rank = state;
    struct tp_compilation *compilation = tp_run_compilation(rank, run);
    if (!announce(rank, compilation, run->kernel ? run->kernel->module : NULL, run))
        return;
    if (rank->choices.entries.count)
        tp_write_autotune(rank, run);
    if (rank->request->all || tp_sample_keeps_next(&compilation->sample) || tp_inputs_of(rank, run)) {
        tp_write_launch(rank, run);
        rank->launches_written++;
    }
}

// tritonparse's tracer logs a launch when it is captured. Here its replays stand for it, if it has any.
static void export_capture(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    struct tp_rank_export *rank = state;
    if (outcome != TP_LAUNCH_CAPTURED || !rank->request->all || !launch->site || !launch->site->facts->n_grid)
        return;
    const Tpagent__TritonFacts *triton = tp_triton_facts(launch->site->kernel);
    const uint64_t key[] = {rank->process->index, launch->time_ns};
    if (!triton || !*triton->name || !wants_unlaunched(rank, triton->name) ||
        tp_map_get(&rank->replayed_captures, key, sizeof key))
        return;
    struct tp_module *module = launch->site->kernel->module;
    if (announce(rank, tp_module_compilation(rank, module), module, NULL)) {
        tp_write_capture(rank, launch);
        rank->shared->captures++;
    }
}

static void end_segment(void *rank, struct tp_segment *segment)
{
    (void)segment;
    tp_map_release(&((struct tp_rank_export *)rank)->fragments);
}

static void export_rank(void *ranks, size_t job)
{
    static const struct tp_consumer consumer = {
        .module_event = export_module,
        .execution = export_run,
        .close_launch = export_capture,
        .end_segment = end_segment,
    };
    struct tp_rank_export *rank = ((struct tp_map *)ranks)->entries.items[job].value;
    tp_survey_rank(rank);
    TP_EACH(process, rank->processes) {
        rank->process = *process;
        tp_join_process(rank->request->trace, *process, &consumer, rank);
    }
    // Thousands of ranks must not hold a file open each. The folder learns of a failure when it commits.
    if (rank->output)
        tp_output_finish(rank->output);

    rank->shared->launches_written += rank->launches_written;
    TP_EACH(entry, rank->compilations.entries) {
        struct tp_compilation *compilation = entry->value;
        rank->shared->launches += compilation->sample.launches;
        tp_stats_release(&compilation->stats);
        tp_stats_release(&compilation->trials);
        tp_sample_free(&compilation->sample);
        tp_buffer_release(&compilation->metadata);
        free(compilation->name);
    }
    tp_map_release(&rank->compilations);
    tp_map_release(&rank->inputs);
    tp_map_release(&rank->choices);
    tp_map_release(&rank->replayed_captures);
    free((void *)rank->processes.items);
}

static void say_what_was_written(const struct tp_log_export *shared)
{
    size_t files = shared->logged_ranks.entries.count, written = shared->launches_written;
    tp_note("wrote %zu kernel%s and %zu launch%s to %zu file%s in %s", shared->kernels,
            tp_plural(shared->kernels), written, written == 1 ? "" : "es", files, tp_plural(files),
            shared->folder.path);
    if (written < shared->launches)
        tp_note("left out %zu of %zu launches; the statistics cover them, and --all keeps them",
                shared->launches - written, shared->launches);
    if (shared->captures)
        tp_note("also wrote %zu captured launch%s that no recorded replay ran", shared->captures,
                shared->captures == 1 ? "" : "es");
    if (shared->incomplete_kernels)
        tp_warn("the trace lacks facts about %zu Triton kernel%s: see metadata.notes in the export",
                shared->incomplete_kernels, tp_plural(shared->incomplete_kernels));
    if (shared->lacks_nvdisasm)
        tp_warn("no SASS: nvdisasm was not found; put it on PATH or set TRITON_NVDISASM_PATH");
}

static int export_tritonparse(const struct tp_export *request)
{
    if (strcmp(request->output, "-") == 0)
        return tp_usage_error("tritonparse reads a folder: give one with -o");
    if (!tp_make_folders(request->output, 0))
        return TP_EXIT_FAILED;
    TP_FREED char *nvdisasm = tp_find_nvdisasm();
    struct tp_log_export shared = {nvdisasm, PTHREAD_MUTEX_INITIALIZER, .folder = {.path = request->output}};
    TP_SCOPED(tp_map) ranks = {0};
    TP_EACH(process, request->trace->processes) {
        int32_t number = TP_MAX((*process)->header->rank, -1);
        struct tp_rank_export *rank = tp_map_value(&ranks, &number, sizeof number, sizeof *rank);
        if (!rank->request)
            *rank = (struct tp_rank_export){.request = request, .shared = &shared};
        TP_PUSH(rank->processes, *process);
    }
    tp_progress_begin("Exporting", 2 * tp_trace_bytes(request->trace));
    tp_parallel_for(ranks.entries.count, export_rank, &ranks);
    tp_progress_end();
    bool done = tp_folder_commit(&shared.folder);
    if (done) {
        tp_remove_earlier_exports(&shared);
        say_what_was_written(&shared);
    }
    tp_map_release(&shared.files);
    tp_map_release(&shared.logged_ranks);
    return done ? TP_EXIT_OK : TP_EXIT_FAILED;
}

const struct tp_format tp_format_tritonparse = {.export = export_tritonparse};
