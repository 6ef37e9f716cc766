#include "converters/formats/stacks/samples.h"

#include "converters/collect/run_context.h"
#include "converters/formats/context/describe.h"
#include "converters/util/demangle.h"
#include "converters/util/map.h"
#include "converters/util/text.h"

enum {
    MAX_SAMPLES = 1 << 17,
    // Frames and ranges looked up before the names are dropped, at the end of a segment.
    MAX_LOOKUPS = 1 << 20,
};

struct sample_key {
    const struct tp_call *caller;
    const char *kernel;
    const struct tp_process *process;
    const char *range;
    const char *module;
    uintptr_t inferred;
};

struct collector {
    bool with_labels;
    void (*write)(void *context, const struct tp_stack_sample *sample);
    void *context;
    const struct tp_process *process;
    struct tp_names *names;
    size_t lookups;
    struct tp_run_contexts *contexts;
    // For one segment, from a context and a native stack to struct context_stack.
    struct tp_map context_stacks;
    bool has_inferred;
    // From sample_key to tp_stack_sample.
    struct tp_map samples;
};

static bool is_in_interpreter(const Tpagent__Location *location)
{
    const char *file = tp_base_name(location->file);
    return tp_starts_with(file, "python") || tp_starts_with(file, "libpython");
}

// The Python stack stands for the native one down to the interpreter's innermost loop and its calling
// machinery. An interpreter without symbols is known by its file alone.
static size_t first_frame_below_python(const struct tp_stack *native)
{
    size_t below_loop = 0;
    size_t below_file = 0;
    for (size_t i = 0; i < native->depth; i++) {
        const Tpagent__Location *location = native->locations[i]->facts;
        if (tp_starts_with(location->function, "_PyEval_EvalFrame"))
            below_loop = i + 1;
        if (is_in_interpreter(location))
            below_file = i + 1;
    }
    size_t first = below_loop ? below_loop : below_file;
    while (first < native->depth && is_in_interpreter(native->locations[first]->facts))
        first++;
    return first;
}

static const struct tp_call *named_frame(struct collector *collector, const struct tp_call *caller,
                                         const char *name)
{
    const char *function = tp_names_text(collector->names, name);
    return tp_names_call(collector->names, (struct tp_call){.caller = caller, .function = function});
}

// Hangs all but the skipped outer frames of stack below caller.
static const struct tp_call *graft(struct collector *collector, const struct tp_call *caller,
                                   const struct tp_call *stack, size_t skipped)
{
    if (!stack || stack->depth <= skipped)
        return caller;
    struct tp_call frame = *stack;
    frame.caller = graft(collector, caller, stack->caller, skipped);
    // The signatures of PyTorch's dispatcher run to a thousand characters.
    if (!frame.line && frame.function[0]) {
        char *name = tp_function_name(frame.function);
        frame.function = tp_names_text(collector->names, name);
        free(name);
    }
    collector->lookups++;
    return tp_names_call(collector->names, frame);
}

static const struct tp_call *append_frames(struct collector *collector, const struct tp_call *caller,
                                           const struct tp_stack *stack, bool is_python, size_t skipped)
{
    if (!skipped && stack->facts->truncated)
        caller = named_frame(collector, caller, "(outer frames missing)");
    const struct tp_call *frames = tp_describe_stack(collector->names, is_python ? stack : NULL, stack);
    return graft(collector, caller, frames, skipped);
}

static const struct tp_call *site_stack(struct collector *collector, struct tp_site *site)
{
    if (!site || site->slot)
        return site ? site->slot : NULL;
    const struct tp_call *call = NULL;
    if (site->python_stack)
        call = append_frames(collector, NULL, site->python_stack, true, 0);
    if (site->native_stack)
        call = append_frames(collector, call, site->native_stack, false,
                             call ? first_frame_below_python(site->native_stack) : 0);
    site->slot = (void *)call;
    return call;
}

struct context_stack {
    const struct tp_call *call;
    const char *module;
};

static const struct context_stack *
context_stack(struct collector *collector, const struct tp_known_context *context, const struct tp_site *site)
{
    const struct tp_stack *native = site ? site->native_stack : NULL;
    const void *entries[] = {context, native};
    struct tp_map_entry *entry =
        tp_map_put(&collector->context_stacks, (const void *)entries, sizeof entries);
    if (!entry->value) {
        struct context_stack stack = {tp_context_stack(collector->names, &context->key),
                                      tp_names_text(collector->names, tp_module_name(&context->key))};
        collector->lookups += stack.call ? stack.call->depth : 1;
        if (native)
            stack.call =
                append_frames(collector, stack.call, native, false, first_frame_below_python(native));
        entry->value = tp_memdup(&stack, sizeof stack);
    }
    return entry->value;
}

static const char *range_of(struct collector *collector, struct tp_range *range)
{
    if (range && !range->slot) {
        char *text = tp_describe_range(range);
        range->slot = (void *)tp_names_text(collector->names, text);
        free(text);
        collector->lookups++;
    }
    return range ? range->slot : NULL;
}

static void write_samples(struct collector *collector)
{
    for (size_t i = 0; i < collector->samples.entries.count; i++)
        collector->write(collector->context, collector->samples.entries.items[i].value);
    tp_map_free(&collector->samples, free);
}

static struct tp_stack_sample *find_sample(struct collector *collector, const struct sample_key *key)
{
    struct tp_stack_sample *sample = tp_map_get(&collector->samples, key, sizeof *key);
    if (sample)
        return sample;
    if (collector->samples.entries.count >= MAX_SAMPLES)
        write_samples(collector);
    const struct tp_call *caller = key->caller ? key->caller : named_frame(collector, NULL, "(no stack)");
    sample = tp_alloc(1, sizeof *sample);
    sample->stack = named_frame(collector, caller, key->kernel);
    sample->process = key->process;
    sample->range = key->range;
    sample->module = key->module;
    sample->inferred = key->inferred;
    collector->lookups++;
    tp_map_put(&collector->samples, key, sizeof *key)->value = sample;
    return sample;
}

static void add_execution(void *state, const struct tp_execution *execution)
{
    struct collector *collector = state;
    struct tp_geometry *geometry = execution->geometry;
    const struct tp_known_context *context = tp_run_context_of(collector->contexts, execution).context;
    if (!execution->timed)
        return;
    if (!geometry->slot)
        geometry->slot = (void *)tp_names_text(collector->names, geometry->name);
    const struct context_stack *named = context ? context_stack(collector, context, execution->site) : NULL;
    collector->has_inferred |= context && context->inferred;
    struct sample_key key = {.caller = named ? named->call : site_stack(collector, execution->site),
                             .kernel = geometry->slot};
    // A graph node whose capture was not seen still has its replay.
    if (!key.caller && execution->launch)
        key.caller = site_stack(collector, execution->launch->site);
    if (collector->with_labels) {
        key.process = collector->process;
        key.range = range_of(collector, execution->range);
        key.module = named ? named->module : NULL;
        key.inferred = context && context->inferred;
    }
    struct tp_stack_sample *sample = find_sample(collector, &key);
    if (!sample->runs++ && context && collector->with_labels) {
        sample->phase = tp_phase_name(&context->key);
        sample->operator_name = tp_names_text(collector->names, context->key.op);
    }
    sample->time_ns += execution->duration_ns;
    sample->estimated_ns += execution->weight * (double)execution->duration_ns;
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    struct collector *collector = state;
    collector->process = segment->process;
    tp_map_free(&collector->context_stacks, free);
    tp_run_contexts_begin_segment(collector->contexts, segment);
    if (collector->lookups < MAX_LOOKUPS)
        return;
    write_samples(collector);
    tp_names_free(collector->names);
    collector->names = tp_names_new();
    collector->lookups = 0;
}

void tp_collect_stack_samples(struct tp_trace *trace, bool with_labels,
                              void (*write)(void *context, const struct tp_stack_sample *sample),
                              void *context)
{
    static const struct tp_consumer consumer = {.begin_segment = begin_segment, .execution = add_execution};
    struct collector collector = {.with_labels = with_labels,
                                  .write = write,
                                  .context = context,
                                  .names = tp_names_new(),
                                  .contexts = tp_run_contexts_new(trace)};
    tp_join(trace, &consumer, &collector);
    write_samples(&collector);
    if (collector.has_inferred)
        tp_note("outside the sampled steps, phases, modules and operators are inferred from those steps");
    tp_map_free(&collector.context_stacks, free);
    tp_run_contexts_free(collector.contexts);
    tp_names_free(collector.names);
}

bool tp_trace_has_budget(const struct tp_trace *trace)
{
    for (size_t i = 0; i < trace->processes.count; i++)
        if (tp_has_windows(trace->processes.items[i]->header))
            return true;
    return false;
}
