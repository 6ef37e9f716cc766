// Operators are recorded only in some steps, so the rows rest on the best steps seen so far, and start
// afresh when better ones come. A run is filed under its step's kind, context and kernel. An operator's call
// and its derived work go to the first kernel that runs within it.
#include "converters/collect/operators.h"

#include "converters/collect/operator_context.h"
#include "converters/collect/operator_trim.h"
#include "converters/knowledge/kinds.h"
#include "converters/knowledge/xla.h"
#include "proto/hash.h"

enum {
    CACHE_BITS = 12,
    // Beyond these many rows, new ones keep only their phase and kernel.
    MAX_ROWS = 128 << 10,
    // A summary keeps this many rows whole, and folds the rest into at most that many.
    KEPT_ROWS = 3000,
    FOLDED_ROWS = 1000,
    KEPT_REGIONS = 200,
    // Between segments there is this many times the room, so that the order of rows has time to settle.
    EARLY_ROOM = 8,
};

// Which runs the rows hold, from the worst choice to the best. Only the best so far is kept.
enum basis {
    BASIS_NONE,
    // All that were launched while operators were on, or have one.
    BASIS_RUNS,
    BASIS_WARM_UP_STEPS,
    // Steady steps that were not sampled. Their graphs have the operators of their capture.
    BASIS_REPLAYED_STEPS,
    BASIS_STEADY_STEPS,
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
    // The run's geometry, scope, site, range, arguments and kind of step.
    const void *entries[6];
    size_t position;
    double triton_bytes;
};

struct tp_operator_collector {
    const struct tp_process *process;
    struct tp_names *names;
    enum basis basis;
    struct tp_table kernels;
    struct tp_table regions;
    // The steps that the rows hold, as values, and the kind of the latest, or NULL.
    struct tp_map steps;
    const struct tp_step_kind *kind;
    size_t step_hint;
    const struct tp_step *last_step;
    struct {
        bool has_operators;
        // XLA names its work in every step.
        bool has_xla;
        bool has_named_graph;
        struct tp_contexts contexts;
        struct tp_arena memory;
        // The times at which operators came on and went off, in turn.
        TP_ARRAY(uint64_t) changes;
        struct cached_row cache[1 << CACHE_BITS];
    } segment;
};

struct tp_operator_collector *tp_operator_collector_new(const struct tp_process *process)
{
    struct tp_operator_collector *collector = tp_alloc(1, sizeof *collector);
    collector->process = process;
    collector->names = tp_names_new();
    return collector;
}

bool tp_collect_operator_frame(struct tp_operator_collector *collector, const Tpagent__Frame *frame)
{
    const Tpagent__Dictionary *entries = frame->dictionary;
    for (size_t i = 0; entries && i < entries->n_ranges; i++)
        collector->segment.has_xla |= tp_is_xla_range(entries->ranges[i]->text);
    TP_EACH_OF(change, frame, operator_changes)
        if ((bool)change->on == (collector->segment.changes.count % 2 == 0))
            TP_PUSH(collector->segment.changes, change->time_ns);
    collector->segment.contexts.names = collector->names;
    collector->segment.contexts.backward_caller = collector->process->backward_caller;
    collector->segment.has_operators |=
        collector->segment.has_xla || frame->n_operator_changes || (entries && entries->n_scopes);
    return collector->segment.has_operators;
}

static bool were_operators_on(const struct tp_operator_collector *collector, uint64_t time_ns)
{
    size_t before;
    TP_FIRST_WHERE(before, collector->segment.changes.count,
                   collector->segment.changes.items[before] > time_ns);
    return before % 2;
}

static void drop_rows(struct tp_operator_collector *collector)
{
    tp_table_release(&collector->kernels);
    tp_table_release(&collector->regions);
    tp_map_release(&collector->steps);
}

static enum basis basis_at(const struct tp_operator_collector *collector, const struct tp_step *step,
                           uint64_t time_ns, bool has_scope)
{
    bool named = step && (step->has_operators || collector->segment.has_xla);
    if (step && !step->warm_up && step->observed && (named || collector->segment.has_named_graph))
        return named ? BASIS_STEADY_STEPS : BASIS_REPLAYED_STEPS;
    if (named && step->warm_up)
        return BASIS_WARM_UP_STEPS;
    if (collector->basis > BASIS_RUNS)
        return BASIS_NONE;
    return has_scope || collector->segment.has_xla || were_operators_on(collector, time_ns) ? BASIS_RUNS
                                                                                            : BASIS_NONE;
}

// Whether the rows are to hold what was launched at that time.
static bool admit(struct tp_operator_collector *collector, uint64_t time_ns, bool has_scope)
{
    const struct tp_step *step = tp_step_at(&collector->process->steps, time_ns, &collector->step_hint);
    enum basis basis = basis_at(collector, step, time_ns, has_scope);
    if (basis == BASIS_NONE || basis < collector->basis || (step && step->favoured))
        return false;
    // The main loop must not lose its rows to another.
    const struct tp_steps *steps = &collector->process->steps;
    if (step && basis > collector->basis && basis != BASIS_RUNS && tp_step_is_beside(steps, step))
        return false;
    if (basis > collector->basis) {
        drop_rows(collector);
        collector->basis = basis;
        memset(collector->segment.cache, 0, sizeof collector->segment.cache);
        collector->last_step = NULL;
    }
    if (step && step != collector->last_step && basis != BASIS_RUNS)
        tp_map_put(&collector->steps, &step->number, sizeof step->number)->value = (void *)step;
    collector->last_step = step;
    collector->kind = step && basis != BASIS_RUNS ? &steps->kinds.items[step->kind] : NULL;
    return true;
}

static void add_kind(const struct tp_operator_collector *collector, struct tp_key *key)
{
    key->step_kind = collector->kind ? tp_names_text(collector->names, collector->kind->name) : NULL;
    key->beside = collector->kind && collector->kind->beside;
}

static size_t position_of(struct tp_operator_collector *collector, const struct tp_key *context,
                          const char *kernel)
{
    struct tp_key key = *context;
    key.kernel = tp_names_text(collector->names, kernel);
    add_kind(collector, &key);
    if (collector->kernels.rows.count >= MAX_ROWS && !tp_table_find(&collector->kernels, &key))
        key = tp_key_by(&key, TP_BY_KIND | TP_BY(phase) | TP_BY(kernel));
    return tp_table_position(&collector->kernels, &key);
}

static const struct cached_row *find_row(struct tp_operator_collector *collector,
                                         const struct tp_execution *run)
{
    const void *entries[] = {run->geometry,
                             run->scope,
                             run->site,
                             run->range,
                             tp_triton_facts(run->kernel) ? run->arguments : NULL,
                             collector->kind};
    struct cached_row *cached =
        &collector->segment.cache[XXH3_64bits((const void *)entries, sizeof entries) >> (64 - CACHE_BITS)];
    if (memcmp((const void *)cached->entries, (const void *)entries, sizeof entries) != 0) {
        memcpy((void *)cached->entries, (const void *)entries, sizeof entries);
        cached->position = position_of(
            collector, tp_operator_context(&collector->segment.contexts, run->scope, run->site, run->range),
            run->geometry->name);
        cached->triton_bytes = tp_triton_bytes(run->kernel, run->arguments);
    }
    return cached;
}

static struct scope_state *state_of(struct tp_operator_collector *collector, struct tp_scope *scope)
{
    if (scope->slot)
        return scope->slot;
    struct scope_state *state = scope->slot = tp_arena_alloc(&collector->segment.memory, sizeof *state);
    const char *name = scope->facts->name;
    if (scope->facts->kind != TPAGENT__SCOPE_KIND__SCOPE_KIND_OPERATOR)
        return state;
    if (scope->inputs)
        state->work = tp_operator_work(name, scope->inputs->facts);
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
        struct tp_key key = {
            .stack = tp_operator_context(&collector->segment.contexts, run->scope, run->site, NULL)->stack,
            .op = tp_names_text(collector->names, scope->facts->name)};
        add_kind(collector, &key);
        tp_table_row(&collector->regions, &key)->sum.calls++;
    }
}

static void count_call(struct scope_state *state, struct tp_measures *sum)
{
    sum->calls += state->call_waits;
    state->call_waits = false;
    struct scope_state *worker = state->worker;
    if (!worker || !worker->work_waits)
        return;
    worker->work_waits = false;
    sum->flops += worker->work.flops;
    sum->masked_flops += worker->work.masked_flops;
    sum->bytes += worker->work.bytes;
}

void tp_collect_operator_run(struct tp_operator_collector *collector, const struct tp_execution *run)
{
    collector->segment.has_named_graph |= run->node && run->scope;
    if (!run->timed || run->autotuning || !admit(collector, tp_launched_ns(run), run->scope))
        return;
    const struct cached_row *row = find_row(collector, run);
    struct tp_measures *sum = &collector->kernels.rows.items[row->position].sum;
    sum->count++;
    sum->ns += (double)run->duration_ns;
    enter_scopes(collector, run);
    struct tp_scope *scope = tp_innermost_operator(run->scope);
    struct scope_state *state = scope ? state_of(collector, scope) : NULL;
    if (state)
        count_call(state, sum);
    else
        sum->calls++;
    // An operator's work includes that of its Triton kernels.
    if (!state || !state->worker)
        sum->bytes += row->triton_bytes;
}

void tp_collect_operator_transfer(struct tp_operator_collector *collector, const struct tp_transfer *transfer)
{
    if (!tp_innermost_operator(transfer->scope) ||
        !admit(collector, transfer->start_ns - transfer->queued_ns, true))
        return;
    bool is_memset = transfer->kind == TPAGENT__TRANSFER_KIND__TRANSFER_KIND_MEMSET;
    const struct tp_key *context =
        tp_operator_context(&collector->segment.contexts, transfer->scope, transfer->site, NULL);
    size_t position = position_of(collector, context, is_memset ? TP_MEMSET_NAME : TP_COPY_NAME);
    struct tp_measures *sum = &collector->kernels.rows.items[position].sum;
    sum->ns += (double)transfer->duration_ns;
    // Otherwise a kernel counts the call.
    bool is_whole_call = !is_memset && tp_only_copies(context->op);
    sum->calls += is_whole_call;
    if (is_whole_call && transfer->kind == TPAGENT__TRANSFER_KIND__TRANSFER_KIND_DEVICE_TO_DEVICE)
        sum->bytes += 2 * (double)transfer->bytes;
}

static void trim(struct tp_operator_collector *collector, size_t room)
{
    tp_trim_operators(&collector->kernels, collector->names, room * KEPT_ROWS, room * FOLDED_ROWS);
    tp_trim_operators(&collector->regions, collector->names, room * KEPT_REGIONS, room * KEPT_REGIONS);
}

void tp_operator_collector_end_segment(struct tp_operator_collector *collector)
{
    if (!collector->segment.has_operators)
        return;
    tp_contexts_release(&collector->segment.contexts);
    tp_arena_release(&collector->segment.memory);
    free(collector->segment.changes.items);
    memset(&collector->segment, 0, sizeof collector->segment);
    if (collector->kernels.rows.count + collector->regions.rows.count >
        2 * (size_t)EARLY_ROOM * (KEPT_ROWS + FOLDED_ROWS))
        trim(collector, EARLY_ROOM);
    // This drops the names that no row has.
    struct tp_names *names = tp_names_new();
    tp_table_rename(&collector->kernels, names);
    tp_table_rename(&collector->regions, names);
    tp_names_free(collector->names);
    collector->names = names;
}

// kind is NULL for the main loop.
static Tpagent__SampledKind sampled_steps(const struct tp_operator_collector *collector,
                                          const struct tp_step_kind *kind, struct tp_arena *memory)
{
    TP_FREED TP_ARRAY(uint32_t) numbers = {0};
    TP_EACH(entry, collector->steps.entries) {
        const struct tp_step *step = entry->value;
        const struct tp_step_kind *own = &collector->process->steps.kinds.items[step->kind];
        if (kind ? own == kind : !own->beside)
            TP_PUSH(numbers, step->number);
    }
    TP_SORT_BY(number, numbers, *number);
    Tpagent__SampledKind sampled = TPAGENT__SAMPLED_KIND__INIT;
    sampled.name = kind ? tp_arena_strdup(memory, kind->name) : NULL;
    sampled.steps = (uint32_t)numbers.count;
    sampled.n_step_numbers = TP_MIN(numbers.count, (size_t)TP_LISTED_STEPS);
    sampled.step_numbers = tp_arena_copy(memory, numbers.items, sampled.n_step_numbers * sizeof(uint32_t));
    return sampled;
}

static void describe_coverage(const struct tp_operator_collector *collector,
                              struct tp_process_summary *result)
{
    Tpagent__Operators *operators = &result->operators;
    Tpagent__SampledKind sampled = sampled_steps(collector, NULL, &result->memory);
    operators->steps = sampled.steps;
    operators->step_numbers = sampled.step_numbers;
    operators->n_step_numbers = sampled.n_step_numbers;
    operators->warm_up = collector->basis == BASIS_WARM_UP_STEPS;
    operators->kinds =
        tp_arena_alloc(&result->memory, collector->process->steps.kinds.count * sizeof(void *));
    TP_EACH(kind, collector->process->steps.kinds) {
        sampled = sampled_steps(collector, kind, &result->memory);
        if (sampled.steps)
            operators->kinds[operators->n_kinds++] = tp_arena_copy(&result->memory, &sampled, sizeof sampled);
    }
}

void tp_operator_collector_finish(struct tp_operator_collector *collector, struct tp_names *names,
                                  struct tp_process_summary *result)
{
    bool named = false;
    TP_EACH(row, collector->kernels.rows)
        named |= tp_has_context(&row->key);
    if (named) {
        trim(collector, 1);
        describe_coverage(collector, result);
        tp_pack_foreign_table(&result->tables[TP_OPERATOR_ROWS], names, &collector->kernels);
        tp_pack_foreign_table(&result->tables[TP_REGION_ROWS], names, &collector->regions);
    }
    drop_rows(collector);
    tp_names_free(collector->names);
    free(collector);
}
