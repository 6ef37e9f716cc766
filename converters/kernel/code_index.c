// Gathers what a trace has of its kernels beyond what a summary keeps: each build's module, and the samples.
#include "common/counter_access.h"
#include "converters/kernel/input.h"
#include "converters/profile/fact_names.h"
#include "converters/trace/join.h"

struct indexer {
    struct tp_kernel_input *input;
    const struct tp_process *process;
    struct tp_arena segment_memory;
};

// The key of both maps: a demangled name, and the hash of its build or cubin.
struct code_key {
    const char *name;
    const char *hash;
};

// In a geometry's slot. A kernel's builds can share a geometry.
struct last_build {
    const Tpagent__Module *module;
    struct tp_kernel_build *build;
};

static struct code_key key_of(const struct tp_kernel_input *input, const char *name, const char *hash)
{
    struct tp_names *names = input->summary.names;
    return (struct code_key){tp_names_text(names, name), tp_names_text(names, hash ? hash : "")};
}

static struct tp_kernel_build *build_for(struct indexer *indexer, const struct tp_execution *run,
                                         const Tpagent__Module *module)
{
    struct tp_kernel_input *input = indexer->input;
    const char *hash = module ? module->hash : NULL;
    if (module && module->triton && module->triton->hash[0])
        hash = module->triton->hash;
    struct code_key key = key_of(input, run->geometry->name, hash);
    struct tp_kernel_build *build = tp_map_value(&input->builds, &key, sizeof key, sizeof *build);
    if (!build->process) {
        build->process = indexer->process;
        build->symbol = tp_names_text(input->summary.names, run->geometry->facts->name);
        build->module = module ? tp_arena_clone(&input->builds.keys, &module->base, NULL) : NULL;
    }
    return build;
}

static void add_execution(void *state, const struct tp_execution *run)
{
    struct indexer *indexer = state;
    const Tpagent__Module *module = run->kernel && run->kernel->module ? run->kernel->module->facts : NULL;
    if (!run->geometry->slot)
        run->geometry->slot = tp_arena_alloc(&indexer->segment_memory, sizeof(struct last_build));
    struct last_build *last = run->geometry->slot;
    if (!last->build || last->module != module)
        *last = (struct last_build){module, build_for(indexer, run, module)};
    double bytes = run->timed && !run->autotuning ? tp_triton_bytes(run->kernel, run->arguments) : 0;
    if (bytes > 0)
        tp_measures_add(&last->build->moved,
                        &(struct tp_measures){.count = 1, .ns = (double)run->duration_ns, .bytes = bytes}, 1);
}

static void add_samples(struct indexer *indexer, const Tpagent__LineWindow *window,
                        const Tpagent__SampledFunction *function)
{
    struct tp_names *names = indexer->input->summary.names;
    TP_FREED char *name = tp_demangle(function->name);
    struct code_key key = key_of(indexer->input, name, function->cubin);
    struct tp_sampled_code *code = tp_map_value(&indexer->input->sampled, &key, sizeof key, sizeof *code);
    if (!code->process)
        *code = (struct tp_sampled_code){
            indexer->process, key.name, tp_names_text(names, function->name),
            .cubin = {.name = "a sampled cubin", .blob = (char *)key.hash, .size = function->cubin_size}};
    size_t rows = TP_MIN(function->n_samples, TP_MIN(function->n_offset, function->n_reason));
    for (size_t row = 0; row < rows; row++) {
        if (function->reason[row] >= window->n_reasons)
            continue;
        struct tp_stalled_instruction at = {tp_names_text(names, window->reasons[function->reason[row]]),
                                            function->offset[row]};
        uint64_t *samples = tp_map_value(&code->instructions, &at, sizeof at, sizeof *samples);
        *samples += function->samples[row];
        code->samples += function->samples[row];
    }
}

static void read_frame(void *state, const Tpagent__Frame *frame)
{
    struct indexer *indexer = state;
    struct tp_kernel_input *input = indexer->input;
    TP_EACH_OF(warning, frame, warnings) {
        const char *refusal = strstr(warning, TP_LINES_NOT_SAMPLED);
        if (refusal)
            input->refusal = tp_names_text(input->summary.names, refusal);
    }
    TP_EACH_OF(window, frame, line_windows)
        if (tp_selects_period(&input->trace->selection, indexer->process, window->start_ns, window->end_ns))
            TP_EACH_OF(function, window, functions)
                add_samples(indexer, window, function);
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    struct indexer *indexer = state;
    indexer->process = segment->process;
    tp_arena_reset(&indexer->segment_memory);
}

void tp_index_code(struct tp_kernel_input *input)
{
    static const struct tp_consumer consumer = {
        .begin_segment = begin_segment, .frame = read_frame, .execution = add_execution};
    struct indexer indexer = {.input = input};
    tp_join(input->trace, &consumer, &indexer);
    tp_arena_release(&indexer.segment_memory);
}

struct tp_kernel_build tp_find_build(const struct tp_kernel_input *input, const struct tp_key *key)
{
    struct code_key wanted = key_of(input, key->kernel, tp_facts_get(key->build, TP_FACT_HASH));
    const struct tp_kernel_build *build = tp_map_get(&input->builds, &wanted, sizeof wanted);
    return build ? *build : (struct tp_kernel_build){0};
}

// A Triton kernel's builds share a name, so its samples must be of its own cubin. Other kernels may come from
// a library, whose hash is not that of the cubin that the driver took from it.
const struct tp_sampled_code *tp_find_samples(const struct tp_kernel_input *input, const char *kernel,
                                              const Tpagent__Module *module)
{
    const struct tp_sampled_code *most = NULL;
    TP_EACH(entry, input->sampled.entries) {
        const struct tp_sampled_code *code = entry->value;
        if (code->name != kernel)
            continue;
        if (module && strcmp(module->hash, code->cubin.blob) == 0)
            return code;
        most = !most || code->samples >= most->samples ? code : most;
    }
    return module && module->triton ? NULL : most;
}
