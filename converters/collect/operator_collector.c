#include "converters/collect/operator_collector.h"

#include "converters/collect/operator_context.h"
#include "converters/collect/xla_scopes.h"
#include "converters/knowledge/kinds.h"
#include "converters/knowledge/work.h"
#include "proto/hash.h"

enum {
    CACHE_BITS = 12,
    // Beyond these many rows in a segment, new ones keep only their phase and kernel.
    MAX_ROWS = 128 << 10,
};

// In a scope's slot. The first launch within a scope may belong to an operator inside it, so its call and its
// work wait for the first kernel that they can be given to.
struct scope_state {
    bool call_waits;
    bool work_waits;
    struct tp_derived_work work;
    // The scope whose inputs tell what this one's kernels do: itself, one around it, or NULL.
    struct scope_state *worker;
};

struct cached_row {
    // The run's geometry, scope, site, range and arguments.
    const void *entries[5];
    size_t position;
    double triton_bytes;
};

struct tp_operator_collector {
    const struct tp_steps *steps;
    struct tp_operator_part *part;
    struct tp_contexts contexts;
    struct tp_arena memory;
    // The times at which operators came on and went off, in turn.
    TP_ARRAY(uint64_t) changes;
    // XLA names its work in every step.
    bool has_xla;
    bool has_named_graph;
    size_t step_hint;
    const struct tp_step *last_step;
    struct cached_row cache[1 << CACHE_BITS];
};

void tp_operator_collector_frame(struct tp_operator_collector **collector, const struct tp_process *process,
                                 const Tpagent__Frame *frame)
{
    const Tpagent__Dictionary *entries = frame->dictionary;
    bool has_xla = false;
    for (size_t i = 0; entries && i < entries->n_ranges; i++)
        has_xla |= tp_is_xla_range(entries->ranges[i]->text);
    if (!has_xla && !frame->n_operator_changes && !(entries && entries->n_scopes))
        return;
    if (!*collector) {
        *collector = tp_alloc(1, sizeof **collector);
        (*collector)->steps = &process->steps;
        (*collector)->part = tp_operator_part_new();
        (*collector)->contexts =
            (struct tp_contexts){(*collector)->part->names, .backward_caller = process->backward_caller};
    }
    (*collector)->has_xla |= has_xla;
    for (size_t i = 0; i < frame->n_operator_changes; i++)
        if ((bool)frame->operator_changes[i]->on == ((*collector)->changes.count % 2 == 0))
            TP_PUSH((*collector)->changes, frame->operator_changes[i]->time_ns);
}

static bool were_operators_on(const struct tp_operator_collector *collector, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = collector->changes.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (collector->changes.items[middle] <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low % 2;
}

static enum tp_operator_basis basis_at(const struct tp_operator_collector *collector,
                                       const struct tp_step *step, uint64_t time_ns, bool has_scope)
{
    bool named = step && (step->has_operators || collector->has_xla);
    if (step && !step->warm_up && step->observed && (named || collector->has_named_graph))
        return named ? TP_BASIS_STEADY_STEPS : TP_BASIS_REPLAYED_STEPS;
    if (named && step->warm_up)
        return TP_BASIS_WARM_UP_STEPS;
    if (collector->part->basis > TP_BASIS_RUNS)
        return TP_BASIS_NONE;
    return has_scope || collector->has_xla || were_operators_on(collector, time_ns) ? TP_BASIS_RUNS
                                                                                    : TP_BASIS_NONE;
}

// Whether the rows are to hold what was launched at that time.
static bool admit(struct tp_operator_collector *collector, uint64_t time_ns, bool has_scope)
{
    struct tp_operator_part *part = collector->part;
    const struct tp_step *step = tp_step_at(collector->steps, time_ns, &collector->step_hint);
    enum tp_operator_basis basis = basis_at(collector, step, time_ns, has_scope);
    if (basis == TP_BASIS_NONE || basis < part->basis || (step && step->favoured))
        return false;
    if (basis > part->basis) {
        tp_operator_part_restart(part, basis);
        memset(collector->cache, 0, sizeof collector->cache);
        collector->last_step = NULL;
    }
    if (step && step != collector->last_step && basis != TP_BASIS_RUNS)
        tp_map_add(&part->steps, &step->number, sizeof step->number);
    collector->last_step = step;
    return true;
}

static size_t position_of(struct tp_operator_collector *collector, const struct tp_operator_key *context,
                          const char *kernel)
{
    struct tp_operator_table *table = &collector->part->kernels;
    struct tp_operator_key key = *context;
    key.kernel = tp_names_text(collector->part->names, kernel);
    if (table->rows.count >= MAX_ROWS && !tp_map_get(&table->positions, &key, sizeof key))
        key = (struct tp_operator_key){.phase = key.phase, .kernel = key.kernel};
    return tp_operator_position(table, &key);
}

static const struct cached_row *find_row(struct tp_operator_collector *collector,
                                         const struct tp_execution *run)
{
    const void *entries[] = {run->geometry, run->scope, run->site, run->range,
                             tp_triton_facts(run->kernel) ? run->arguments : NULL};
    struct cached_row *cached =
        &collector->cache[XXH3_64bits((const void *)entries, sizeof entries) >> (64 - CACHE_BITS)];
    if (memcmp((const void *)cached->entries, (const void *)entries, sizeof entries) != 0) {
        memcpy((void *)cached->entries, (const void *)entries, sizeof entries);
        cached->position = position_of(
            collector, tp_operator_context(&collector->contexts, run->scope, run->site, run->range),
            run->geometry->name);
        cached->triton_bytes = tp_triton_bytes(run->kernel, run->arguments);
    }
    return cached;
}

static struct scope_state *state_of(struct tp_operator_collector *collector, struct tp_scope *scope)
{
    if (scope->slot)
        return scope->slot;
    struct scope_state *state = scope->slot = tp_arena_alloc(&collector->memory, sizeof *state);
    const char *name = scope->facts->name;
    if (scope->facts->kind != TPAGENT__SCOPE_KIND__SCOPE_KIND_OPERATOR)
        return state;
    state->work = tp_operator_work(name, scope->inputs);
    enum tp_work_kind kind = tp_work_kind(NULL, name, NULL);
    // aten::cudnn_convolution does the work of the aten::convolution around it, and so it is with attention.
    if (state->work.flops > 0 || state->work.bytes > 0)
        state->worker = state;
    else if (scope->parent && (kind == TP_KIND_CONVOLUTION || kind == TP_KIND_ATTENTION))
        state->worker = state_of(collector, scope->parent)->worker;
    return state;
}

static void enter_scopes(struct tp_operator_collector *collector, const struct tp_execution *run)
{
    struct tp_scope *scope = run->scope;
    for (uint32_t i = 0; scope && i < run->scopes_entered; i++, scope = scope->parent) {
        struct scope_state *state = state_of(collector, scope);
        state->call_waits = state->work_waits = true;
        if (scope->facts->kind != TPAGENT__SCOPE_KIND__SCOPE_KIND_COMPILED_REGION)
            continue;
        struct tp_operator_row entry = {.key.name = tp_names_text(collector->part->names, scope->facts->name),
                                        .figures.calls = 1};
        entry.key.stack = tp_operator_context(&collector->contexts, run->scope, run->site, NULL)->stack;
        tp_operator_table_add(&collector->part->regions, &entry, 1);
    }
}

static void count_call(struct scope_state *state, struct tp_operator_figures *figures)
{
    figures->calls += state->call_waits;
    state->call_waits = false;
    struct scope_state *worker = state->worker;
    if (!worker || !worker->work_waits)
        return;
    worker->work_waits = false;
    figures->flops += worker->work.flops;
    figures->masked_flops += worker->work.masked_flops;
    figures->bytes += worker->work.bytes;
}

void tp_operator_collector_execution(struct tp_operator_collector *collector, const struct tp_execution *run)
{
    collector->has_named_graph |= run->node && run->scope;
    if (!run->timed || run->autotuning || !admit(collector, tp_launched_ns(run), run->scope))
        return;
    const struct cached_row *row = find_row(collector, run);
    struct tp_operator_figures *figures = &collector->part->kernels.rows.items[row->position].figures;
    figures->runs++;
    figures->total_ns += (double)run->duration_ns;
    figures->bytes += row->triton_bytes;
    enter_scopes(collector, run);
    struct tp_scope *scope = tp_innermost_operator(run->scope);
    if (scope)
        count_call(state_of(collector, scope), figures);
    else
        figures->calls++;
}

void tp_operator_collector_transfer(struct tp_operator_collector *collector,
                                    const struct tp_transfer *transfer)
{
    if (!tp_innermost_operator(transfer->scope) ||
        !admit(collector, transfer->start_ns - transfer->queued_ns, true))
        return;
    bool is_memset = transfer->kind == TPAGENT__TRANSFER_KIND__TRANSFER_KIND_MEMSET;
    const struct tp_operator_key *context =
        tp_operator_context(&collector->contexts, transfer->scope, transfer->site, NULL);
    size_t position = position_of(collector, context, is_memset ? TP_MEMSET_NAME : TP_COPY_NAME);
    struct tp_operator_figures *figures = &collector->part->kernels.rows.items[position].figures;
    figures->total_ns += (double)transfer->duration_ns;
    // Other operators copy or clear something for a kernel, which counts their call.
    bool is_whole_call = !is_memset && (strcmp(context->name, "aten::copy_") == 0 ||
                                        strcmp(context->name, "aten::_local_scalar_dense") == 0);
    figures->calls += is_whole_call;
    if (is_whole_call && transfer->kind == TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_DEVICE)
        figures->bytes += 2 * (double)transfer->bytes;
}

struct tp_operator_part *tp_operator_collector_end(struct tp_operator_collector *collector)
{
    if (!collector)
        return NULL;
    struct tp_operator_part *part = collector->part;
    tp_contexts_release(&collector->contexts);
    tp_arena_free(&collector->memory);
    free(collector->changes.items);
    free(collector);
    return part;
}
