#include "converters/kernel/holdings.h"

#include "common/counter_access.h"
#include "converters/knowledge/work.h"
#include "converters/trace/join.h"
#include "converters/trace/trace.h"
#include "converters/util/demangle.h"

static char *build_key(const char *name, const char *hash)
{
    return tp_sprintf("%s %s", hash ? hash : "", name);
}

static struct tp_held_build *build_for(struct tp_holdings *holdings, const struct tp_execution *run,
                                       const struct tp_module *module)
{
    const Tpagent__TritonFacts *triton = tp_triton_facts(run->kernel);
    char *key = build_key(run->geometry->name, triton && triton->hash[0] ? triton->hash
                                               : module                  ? module->facts->hash
                                                                         : NULL);
    struct tp_map_entry *entry = tp_map_put_text(&holdings->builds, key);
    free(key);
    if (entry->value)
        return entry->value;
    struct tp_held_build *build = entry->value = tp_arena_alloc(&holdings->memory, sizeof *build);
    build->process = holdings->process;
    build->symbol = tp_arena_strdup(&holdings->memory, run->geometry->facts->name);
    build->module = module ? tp_arena_clone(&holdings->memory, &module->facts->base, NULL) : NULL;
    return build;
}

// In a geometry's slot. A kernel's builds can share a geometry.
struct last_build {
    const struct tp_module *module;
    struct tp_held_build *build;
};

static void add_execution(void *state, const struct tp_execution *run)
{
    struct tp_holdings *holdings = state;
    const struct tp_module *module = run->kernel ? run->kernel->module : NULL;
    if (!run->geometry->slot)
        run->geometry->slot = tp_arena_alloc(&holdings->segment_memory, sizeof(struct last_build));
    struct last_build *last = run->geometry->slot;
    if (!last->build || last->module != module)
        *last = (struct last_build){module, build_for(holdings, run, module)};
    double bytes = run->timed && !run->autotuning ? tp_triton_bytes(run->kernel, run->arguments) : 0;
    last->build->bytes += bytes;
    last->build->bytes_ns += bytes > 0 ? (double)run->duration_ns : 0;
}

static struct tp_sampled_code *code_for(struct tp_holdings *holdings,
                                        const Tpagent__SampledFunction *function)
{
    char *name = tp_demangle(function->name);
    struct tp_map_entry *entry = tp_map_put_text(&holdings->sampled, name);
    free(name);
    for (struct tp_sampled_code *code = entry->value; code; code = code->next)
        if (strcmp(code->cubin.blob, function->cubin) == 0)
            return code;
    struct tp_sampled_code *code = tp_arena_alloc(&holdings->memory, sizeof *code);
    *code = (struct tp_sampled_code){holdings->process, tp_arena_strdup(&holdings->memory, function->name),
                                     TPAGENT__FILE__INIT, .next = entry->value};
    code->cubin.name = "a sampled cubin";
    code->cubin.blob = tp_arena_strdup(&holdings->memory, function->cubin);
    code->cubin.size = function->cubin_size;
    return entry->value = code;
}

static void add_window(struct tp_holdings *holdings, const Tpagent__LineWindow *window)
{
    for (size_t i = 0; i < window->n_functions; i++) {
        const Tpagent__SampledFunction *function = window->functions[i];
        struct tp_sampled_code *code = code_for(holdings, function);
        size_t rows = TP_MIN(function->n_samples, TP_MIN(function->n_offset, function->n_reason));
        for (size_t row = 0; row < rows; row++) {
            if (function->reason[row] >= window->n_reasons)
                continue;
            struct tp_instruction_samples key = {
                tp_names_text(holdings->names, window->reasons[function->reason[row]]),
                function->offset[row]};
            struct tp_map_entry *entry = tp_map_put(&code->instructions, &key, sizeof key);
            entry->value = (void *)((uintptr_t)entry->value + function->samples[row]);
            code->samples += function->samples[row];
        }
    }
}

static void read_frame(void *state, const Tpagent__Frame *frame)
{
    struct tp_holdings *holdings = state;
    for (size_t i = 0; i < frame->n_warnings; i++)
        if (strstr(frame->warnings[i], TP_LINES_NOT_SAMPLED))
            holdings->refusal =
                tp_names_text(holdings->names, strstr(frame->warnings[i], TP_LINES_NOT_SAMPLED));
    for (size_t i = 0; i < frame->n_line_windows; i++) {
        const Tpagent__LineWindow *window = frame->line_windows[i];
        if (tp_selects_period(holdings->selection, holdings->process, window->start_ns, window->end_ns))
            add_window(holdings, window);
    }
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    struct tp_holdings *holdings = state;
    const Tpagent__Header *header = segment->process->header;
    holdings->process = segment->process;
    tp_arena_reset(&holdings->segment_memory);
    for (size_t i = 0; i < header->n_collectors; i++)
        holdings->wanted_lines |= strcmp(header->collectors[i], "lines") == 0;
}

struct tp_holdings tp_find_holdings(struct tp_trace *trace, struct tp_names *names)
{
    static const struct tp_consumer consumer = {
        .begin_segment = begin_segment, .frame = read_frame, .execution = add_execution};
    struct tp_holdings holdings = {.names = names, .selection = &trace->selection};
    tp_join(trace, &consumer, &holdings);
    return holdings;
}

static void release_samples(void *first)
{
    for (struct tp_sampled_code *code = first; code; code = code->next)
        tp_map_release(&code->instructions);
}

void tp_holdings_release(struct tp_holdings *holdings)
{
    tp_map_free(&holdings->sampled, release_samples);
    tp_map_release(&holdings->builds);
    tp_arena_release(&holdings->memory);
    tp_arena_release(&holdings->segment_memory);
}

const struct tp_held_build *tp_held_build_of(const struct tp_holdings *holdings, const char *name,
                                             const char *hash)
{
    char *key = build_key(name, hash);
    const struct tp_held_build *build = tp_map_get_text(&holdings->builds, key);
    free(key);
    return build;
}

// A Triton kernel's builds share a name, so its samples must be of its own cubin. Other kernels may come from
// a library, whose hash is not that of the cubin that the driver took from it.
const struct tp_sampled_code *tp_sampled_code_of(const struct tp_holdings *holdings, const char *name,
                                                 const struct tp_held_build *build)
{
    const Tpagent__Module *module = build ? build->module : NULL;
    const struct tp_sampled_code *most = NULL;
    for (const struct tp_sampled_code *code = tp_map_get_text(&holdings->sampled, name); code;
         code = code->next) {
        if (module && strcmp(module->hash, code->cubin.blob) == 0)
            return code;
        most = !most || code->samples > most->samples ? code : most;
    }
    return module && module->triton ? NULL : most;
}
