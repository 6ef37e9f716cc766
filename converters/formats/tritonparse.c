// The NDJSON logs that tritonparse's own tracer writes, one file for each rank.
#include "common/glob.h"
#include "converters/formats/tritonparse/rank.h"
#include "converters/formats/tritonparse/settings.h"
#include "converters/kernel/cubin.h"
#include "converters/trace/entry_json.h"
#include "converters/util/parallel.h"
#include "converters/util/progress.h"

#include <inttypes.h>

void tp_rank_begin_segment(void *state, struct tp_segment *segment)
{
    struct tp_rank_export *rank = state;
    rank->process = segment->process;
    tp_arena_reset(&rank->slots);
    tp_map_release(&rank->bodies);
}

// A rank with nothing to show gets no file, which would only make the parser fail.
static bool has_output(struct tp_rank_export *rank)
{
    if (!rank->tried_output) {
        rank->tried_output = true;
        const struct tp_process *first = rank->processes.items[0];
        rank->output =
            tp_export_folder_add_log(rank->folder, first, tp_tracer_settings(rank->options, first).gzip);
        rank->json.out = rank->output ? tp_output_buffer(rank->output) : NULL;
    }
    return rank->output && !tp_output_failed(rank->output);
}

static void announce(struct tp_rank_export *rank, struct tp_compilation *compilation,
                     const struct tp_module *module, const struct tp_execution *run)
{
    if (compilation->written || !has_output(rank))
        return;
    compilation->written = true;
    rank->kernels_written++;
    tp_write_compilation(rank, compilation, module, run);
}

static bool wants_unlaunched(const struct tp_rank_export *rank, const char *name)
{
    const Tpagent__Header *header = rank->process->header;
    return tp_any_glob_matches((const char *const *)header->kernel_globs, header->n_kernel_globs, name) &&
           !tp_selection_is_partial(&rank->trace->selection);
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
    announce(rank, compilation, run->kernel ? run->kernel->module : NULL, run);
    if (rank->choices.entries.count && has_output(rank))
        tp_write_autotune(rank, run);
    uint64_t ordinal = compilation->launches_seen++;
    bool is_kept =
        rank->options->all || tp_sample_keeps(&compilation->sample, ordinal) || tp_inputs_of(rank, run);
    if (is_kept && has_output(rank)) {
        tp_write_launch(rank, compilation, run);
        rank->launches_written++;
    }
}

// tritonparse's tracer logs a launch when it is captured. Here its replays stand for it, unless there are
// none.
static void export_capture(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    struct tp_rank_export *rank = state;
    if (outcome != TP_LAUNCH_CAPTURED || !rank->options->all || !launch->site || !launch->site->facts->n_grid)
        return;
    const Tpagent__TritonFacts *triton = tp_triton_facts(launch->site->kernel);
    if (!triton || !*triton->name || !wants_unlaunched(rank, triton->name) || tp_was_replayed(rank, launch))
        return;
    struct tp_compilation *compilation = tp_module_compilation(rank, launch->site->kernel->module);
    announce(rank, compilation, launch->site->kernel->module, NULL);
    if (has_output(rank)) {
        tp_write_capture(rank, compilation, launch);
        rank->captures_written++;
    }
}

static void export_rank(void *context, size_t job)
{
    static const struct tp_consumer consumer = {
        .begin_segment = tp_rank_begin_segment,
        .module_event = export_module,
        .execution = export_run,
        .close_launch = export_capture,
    };
    struct tp_rank_export *rank = &((struct tp_rank_export *)context)[job];
    tp_survey_rank(rank);
    for (size_t i = 0; i < rank->processes.count; i++)
        tp_join_process(rank->trace, rank->processes.items[i], &consumer, rank);
    // Thousands of ranks must not hold a file open each. The folder learns of a failure when it commits.
    if (rank->output)
        tp_output_finish(rank->output);
    tp_map_free(&rank->compilations, tp_compilation_free);
    tp_map_release(&rank->inputs);
    tp_map_release(&rank->choices);
    tp_arena_release(&rank->slots);
    tp_buffer_release(&rank->scratch);
    tp_buffer_release(&rank->body);
    tp_map_release(&rank->bodies);
    tp_map_release(&rank->replayed_captures);
}

// Returns how many of ranks, which has room for one a process, it filled in from the template.
static size_t group_by_rank(struct tp_rank_export *ranks, const struct tp_rank_export *template)
{
    struct tp_map by_number = {0};
    size_t count = 0;
    for (size_t i = 0; i < template->trace->processes.count; i++) {
        struct tp_process *process = template->trace->processes.items[i];
        int32_t number = TP_MAX(process->header->rank, -1);
        struct tp_map_entry *entry = tp_map_put(&by_number, &number, sizeof number);
        if (!entry->value)
            entry->value = memcpy(&ranks[count++], template, sizeof *template);
        struct tp_rank_export *rank = entry->value;
        TP_PUSH(rank->processes, process);
    }
    tp_map_release(&by_number);
    return count;
}

static void say_what_was_written(const struct tp_rank_export *ranks, size_t count, const char *folder)
{
    size_t files = 0, kernels = 0, incomplete = 0;
    uint64_t launches = 0, written = 0, captures = 0;
    bool lacks_nvdisasm = false;
    for (size_t i = 0; i < count; i++) {
        files += ranks[i].kernels_written > 0;
        kernels += ranks[i].kernels_written;
        incomplete += ranks[i].incomplete_kernels;
        launches += ranks[i].launches;
        written += ranks[i].launches_written;
        captures += ranks[i].captures_written;
        lacks_nvdisasm |= ranks[i].lacks_nvdisasm;
    }
    tp_note("wrote %zu kernel%s and %" PRIu64 " launch%s to %zu file%s in %s", kernels, tp_plural(kernels),
            written, written == 1 ? "" : "es", files, tp_plural(files), folder);
    if (written < launches)
        tp_note("left out %" PRIu64 " of %" PRIu64
                " launches; the statistics cover them, and --all keeps them",
                launches - written, launches);
    if (captures)
        tp_note("also wrote %" PRIu64 " captured launch%s that no recorded replay ran", captures,
                captures == 1 ? "" : "es");
    if (incomplete)
        tp_warn("the trace lacks facts about %zu Triton kernel%s: see metadata.notes in the export",
                incomplete, tp_plural(incomplete));
    if (lacks_nvdisasm)
        tp_warn("no SASS: nvdisasm was not found; put it on PATH or set TRITON_NVDISASM_PATH");
}

static int export_tritonparse(struct tp_trace *trace, const struct tp_export_options *options)
{
    if (strcmp(options->output, "-") == 0)
        return tp_usage_error("tritonparse reads a folder: give one with -o");
    struct tp_export_folder *folder = tp_export_folder_open(options->output);
    if (!folder)
        return TP_EXIT_FAILED;
    char *nvdisasm = tp_find_nvdisasm();
    struct tp_rank_export *ranks = tp_alloc(trace->processes.count, sizeof *ranks);
    size_t count = group_by_rank(
        ranks,
        &(struct tp_rank_export){.trace = trace, .options = options, .folder = folder, .nvdisasm = nvdisasm});
    tp_progress_begin("Exporting", 2 * tp_trace_bytes(trace));
    tp_parallel_for(count, export_rank, ranks);
    tp_progress_end();
    bool done = tp_export_folder_commit(folder);
    if (done)
        say_what_was_written(ranks, count, options->output);
    for (size_t i = 0; i < count; i++)
        free(ranks[i].processes.items);
    free(ranks);
    free(nvdisasm);
    return done ? TP_EXIT_OK : TP_EXIT_FAILED;
}

const struct tp_format tp_format_tritonparse = {.export = export_tritonparse};
