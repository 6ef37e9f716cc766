// A run's stack is its context, where operators were recorded, or else its Python stack, and below either the
// native frames outside the interpreter. Rows are written out whenever they, or their names, are too many.
#include "converters/formats/stacks/samples.h"

#include "converters/formats/context/describe.h"

enum {
    // About 25 MB.
    MAX_ROWS = 1 << 16,
    // Frames and ranges looked up before the names are dropped, at the end of a segment.
    MAX_LOOKUPS = 1 << 20,
};

struct collector {
    struct tp_sample_writer *writer;
    // Its stacks lack their kernels until they are written.
    struct tp_table table;
    // That of the last run's row.
    size_t position;
    struct tp_names *names;
    size_t lookups;
    struct tp_run_contexts *contexts;
    // For one segment, from a context and a native stack to the part of a key that they give.
    struct tp_map context_keys;
    // The process's, from names. Only with labels.
    const char *step_kinds[TP_MAX_STEP_KINDS];
    bool has_inferred;
};

static bool is_in_interpreter(const struct tp_location *frame)
{
    return tp_starts_with_any(tp_base_name(frame->facts->file), TP_INTERPRETER_FILES);
}

// The Python stack stands for the native one down to the interpreter's innermost loop and its calling
// machinery. An interpreter without symbols is known by its file alone.
static size_t first_frame_below_python(const struct tp_stack *native)
{
    size_t below_loop = 0;
    size_t below_file = 0;
    for (size_t i = 0; i < native->depth; i++) {
        if (tp_starts_with(native->locations[i]->facts->function, TP_INTERPRETER_LOOP))
            below_loop = i + 1;
        if (is_in_interpreter(native->locations[i]))
            below_file = i + 1;
    }
    size_t first = below_loop ? below_loop : below_file;
    while (first < native->depth && is_in_interpreter(native->locations[first]))
        first++;
    return first;
}

static const struct tp_call *named_frame(struct tp_names *names, const struct tp_call *caller,
                                         const char *name)
{
    return tp_names_call(names, (struct tp_call){.caller = caller, .function = tp_names_text(names, name)});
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
        TP_FREED char *name = tp_function_name(frame.function);
        frame.function = tp_names_text(collector->names, name);
    }
    collector->lookups++;
    return tp_names_call(collector->names, frame);
}

static const struct tp_call *append_frames(struct collector *collector, const struct tp_call *caller,
                                           const struct tp_stack *stack, bool is_python, size_t skipped)
{
    if (!skipped && stack->facts->truncated)
        caller = named_frame(collector->names, caller, "(outer frames missing)");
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

static const struct tp_key *context_key(struct collector *collector, const struct tp_key *context,
                                        const struct tp_stack *native)
{
    const void *entries[] = {context, native};
    struct tp_map_entry *entry = tp_map_put(&collector->context_keys, (const void *)entries, sizeof entries);
    if (entry->value)
        return entry->value;
    struct tp_names *names = collector->names;
    struct tp_key key = {.stack = tp_context_stack(names, context)};
    collector->lookups += key.stack ? key.stack->depth : 1;
    if (native)
        key.stack = append_frames(collector, key.stack, native, false, first_frame_below_python(native));
    if (collector->writer->with_labels) {
        key.phase = context->phase;
        key.module = context->module ? named_frame(names, NULL, context->module->function) : NULL;
        key.op = tp_names_text(names, context->op);
        key.inferred = context->inferred;
    }
    collector->has_inferred |= context->inferred;
    return entry->value = tp_memdup(&key, sizeof key);
}

static void write_rows(struct collector *collector)
{
    struct tp_names *names = collector->names;
    TP_EACH(row, collector->table.rows) {
        const struct tp_call *caller =
            row->key.stack ? row->key.stack : named_frame(names, NULL, "(no stack)");
        row->key.stack = named_frame(names, caller, row->key.kernel);
        collector->writer->write(collector->writer, row);
    }
    collector->lookups += collector->table.rows.count;
    tp_table_release(&collector->table);
}

// Completes the key.
static struct tp_row *row_of(struct collector *collector, struct tp_key *key, const struct tp_execution *run)
{
    // A graph node whose capture was not seen still has its replay.
    if (!key->stack && run->launch)
        key->stack = site_stack(collector, run->launch->site);
    if (!run->geometry->slot)
        run->geometry->slot = (void *)tp_names_text(collector->names, run->geometry->name);
    key->kernel = run->geometry->slot;
    if (run->range && collector->writer->with_labels) {
        collector->lookups += !run->range->slot;
        key->scope = tp_kept_range(collector->names, run->range);
    }

    // A loop comes to its rows in the order in which it made them, which saves most look-ups.
    struct tp_table *table = &collector->table;
    size_t next = collector->position + 1;
    bool is_next = next < table->rows.count && memcmp(&table->rows.items[next].key, key, sizeof *key) == 0;
    collector->position = is_next ? next : tp_table_position(table, key);
    return &table->rows.items[collector->position];
}

static void add_run(void *state, const struct tp_execution *run)
{
    struct collector *collector = state;
    struct tp_run_context known = tp_run_context_of(collector->contexts, run);
    const struct tp_known_context *context = known.context;
    if (!run->timed)
        return;
    const struct tp_stack *native = run->site ? run->site->native_stack : NULL;
    struct tp_key key = context ? *context_key(collector, &context->key, native)
                                : (struct tp_key){.stack = site_stack(collector, run->site)};
    key.step_kind = known.step ? collector->step_kinds[known.step->kind] : NULL;
    // No format shows the spread of a row's durations, whose buckets would take most of the memory.
    struct tp_row *row = row_of(collector, &key, run);
    row->stats.count++;
    row->stats.total_ns += run->duration_ns;
    row->sum.ns += run->weight * (double)run->duration_ns;
    if (collector->table.rows.count == MAX_ROWS)
        write_rows(collector);
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    struct collector *collector = state;
    struct tp_sample_writer *writer = collector->writer;
    if (writer->with_labels && writer->process != segment->process)
        write_rows(collector);
    if (collector->lookups >= MAX_LOOKUPS) {
        write_rows(collector);
        tp_names_free(collector->names);
        collector->names = tp_names_new();
        collector->lookups = 0;
    }
    writer->process = segment->process;
    const struct tp_steps *steps = &segment->process->steps;
    for (size_t i = 0; writer->with_labels && i < steps->kinds.count; i++)
        collector->step_kinds[i] = tp_names_text(collector->names, steps->kinds.items[i].name);
    tp_map_free(&collector->context_keys, free);
    tp_run_contexts_begin_segment(collector->contexts, segment);
}

void tp_write_stack_samples(struct tp_trace *trace, struct tp_sample_writer *writer)
{
    struct collector collector = {writer, .names = tp_names_new(), .contexts = tp_run_contexts_new(trace)};
    tp_join(trace, &(const struct tp_consumer){.begin_segment = begin_segment, .execution = add_run},
            &collector);
    write_rows(&collector);
    if (collector.has_inferred)
        tp_note("outside the sampled steps, phases, modules and operators are inferred from those steps");
    tp_map_free(&collector.context_keys, free);
    tp_run_contexts_free(collector.contexts);
    tp_names_free(collector.names);
}

bool tp_trace_has_windows(const struct tp_trace *trace)
{
    TP_EACH(process, trace->processes)
        if (tp_is_windowed((*process)->header))
            return true;
    return false;
}
