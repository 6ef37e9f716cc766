#include "converters/compare/causes.h"

#include "converters/collect/facts.h"
#include "converters/profile/gpu_state.h"
#include "converters/util/buffer.h"
#include "converters/util/text.h"

#include <math.h>
#include <stdio.h>

// With the same values on both sides, one of them must gain or lose this share of the runs to be a cause.
#define MIX_SHIFT 0.1
// A clock that differs by less is no cause.
#define CLOCK_SHIFT 0.03

enum {
    SHOWN_VALUES = 3,
    BEFORE = 0,
    AFTER = 1,
};

// The order in which causes are given.
enum kind {
    SETTING,
    TENSOR,
    SOURCE,
    SCALAR,
    VERSION,
    OUTCOME,
    LAUNCH,
    // Named only when nothing else differs.
    BINARY,
    KINDS,
};

struct value {
    const char *text;
    double runs[2];
    double time_ns[2];
};

struct fact {
    enum kind kind;
    TP_ARRAY(struct value) values;
    // From a value's text to its index, until the values are sorted.
    struct tp_map positions;
    double runs[2];
};

struct evidence {
    // From what a cause would be called to its struct fact.
    struct tp_map facts;
    struct tp_arena memory;
    struct tp_buffer name;
    // Runs in all, and those whose Triton facts were recorded.
    double runs[2];
    double triton_runs[2];
};

static void free_fact(void *memory)
{
    struct fact *fact = memory;
    free(fact->values.items);
    tp_map_release(&fact->positions);
    free(fact);
}

static void add_value(struct evidence *evidence, struct fact *fact, const char *text, int side, double runs,
                      double time_ns)
{
    struct tp_map_entry *entry = tp_map_put_text(&fact->positions, text);
    if (!entry->value) {
        entry->value = tp_arena_copy(&evidence->memory, &fact->values.count, sizeof(size_t));
        TP_PUSH(fact->values, (struct value){.text = entry->key});
    }
    struct value *value = &fact->values.items[*(size_t *)entry->value];
    value->runs[side] += runs;
    value->time_ns[side] += time_ns;
    fact->runs[side] += runs;
}

static struct fact *fact_called(struct evidence *evidence, enum kind kind, const char *prefix,
                                const char *name)
{
    evidence->name.size = 0;
    tp_buffer_text(&evidence->name, prefix);
    tp_buffer_text(&evidence->name, name);
    struct tp_map_entry *entry = tp_map_put_text(&evidence->facts, tp_buffer_string(&evidence->name));
    struct fact *fact = entry->value = entry->value ? entry->value : tp_alloc(1, sizeof *fact);
    fact->kind = kind;
    return fact;
}

static enum kind build_kind(const char *name)
{
    static const struct {
        const char *name;
        enum kind kind;
    } kinds[] = {{TP_FACT_SOURCE, SOURCE}, {TP_FACT_TRITON, VERSION},       {TP_FACT_ALIGNED, OUTCOME},
                 {TP_FACT_IR, OUTCOME},    {TP_FACT_REGISTERS, OUTCOME},    {TP_FACT_SPILLS, OUTCOME},
                 {TP_FACT_HASH, BINARY},   {TP_FACT_STATIC_SHARED, OUTCOME}};
    for (size_t i = 0; i < TP_COUNT(kinds); i++)
        if (strcmp(name, kinds[i].name) == 0)
            return kinds[i].kind;
    return SETTING;
}

static void add_row(struct evidence *evidence, const struct tp_key *key, int side, double runs,
                    double time_ns)
{
    bool triton = tp_facts_get(key->build, TP_FACT_WARPS);
    evidence->runs[side] += runs;
    evidence->triton_runs[side] += triton ? runs : 0;
    for (size_t i = 0; key->build && i < key->build->count; i++) {
        const struct tp_fact *item = &key->build->items[i];
        enum kind kind = build_kind(item->name);
        // Triton's hash also follows paths and line numbers. Its IR tells whether the code changed.
        if (kind != BINARY || !triton)
            add_value(evidence, fact_called(evidence, kind, kind == BINARY ? "module " : "", item->name),
                      item->value, side, runs, time_ns);
    }
    if (tp_facts_get(key->shape, TP_FACT_GRID)) {
        for (size_t i = 0; i < key->shape->count; i++) {
            const struct tp_fact *item = &key->shape->items[i];
            bool tensor = tp_is_tensor_fact(item->name);
            add_value(evidence,
                      fact_called(evidence, tensor ? TENSOR : LAUNCH, tensor ? "shape of " : "", item->name),
                      item->value, side, runs, time_ns);
        }
        if (!tp_facts_get(key->shape, TP_FACT_DYNAMIC_SHARED))
            add_value(evidence, fact_called(evidence, LAUNCH, "", TP_FACT_DYNAMIC_SHARED), "0", side, runs,
                      time_ns);
        if (!tp_facts_get(key->shape, TP_FACT_CLUSTER))
            add_value(evidence, fact_called(evidence, LAUNCH, "", TP_FACT_CLUSTER), "1", side, runs, time_ns);
    }
    for (size_t i = 0; key->scalars && i < key->scalars->count; i++)
        add_value(evidence, fact_called(evidence, SCALAR, "argument ", key->scalars->items[i].name),
                  key->scalars->items[i].value, side, runs, time_ns);
}

static void add_version(struct evidence *evidence, const char *name, const char *value, int side)
{
    if (value[0])
        add_value(evidence, fact_called(evidence, VERSION, "", name), value, side, 1, 1);
}

static void add_run(struct evidence *evidence, const struct tp_workload_run *run, size_t track, int side)
{
    const struct tp_kernel_figures *kernel = tp_run_figures(run, track);
    struct tp_row figures = {0};
    add_version(evidence, "GPU", run->gpu_model, side);
    for (size_t i = 0; i < kernel->row_count; i++) {
        const struct tp_kernel_row *row = &run->rows[kernel->first_row + i];
        tp_unpack_kernel_row(row, &figures);
        add_row(evidence, row->row->key, side, figures.sum.count, figures.sum.ns);
    }
    for (size_t i = 0; i < run->summary.processes.count; i++) {
        const struct tp_process_summary *process = run->summary.processes.items[i];
        char cuda[32];
        snprintf(cuda, sizeof cuda, "%u.%u", process->header->cuda_version / 1000,
                 process->header->cuda_version % 1000 / 10);
        add_version(evidence, "driver", process->header->driver_version, side);
        add_version(evidence, "CUDA", process->header->cuda_version ? cuda : "", side);
    }
    tp_stats_release(&figures.stats);
}

static int by_falling_time(const void *left, const void *right, void *side)
{
    const struct value *a = left;
    const struct value *b = right;
    int order = TP_COMPARE(b->time_ns[*(int *)side], a->time_ns[*(int *)side]);
    return order ? order : strcmp(a->text, b->text);
}

// Those that the other side lacks come first, so that a short list still shows the difference.
static char *list_values(struct fact *fact, int side, bool with_shares)
{
    qsort_r(fact->values.items, fact->values.count, sizeof *fact->values.items, by_falling_time, &side);
    struct tp_buffer text = {0};
    size_t count = 0;
    for (int shared = 0; shared < 2; shared++) {
        for (size_t i = 0; i < fact->values.count; i++) {
            const struct value *value = &fact->values.items[i];
            if (value->runs[side] <= 0 || (value->runs[!side] > 0) != shared || count++ >= SHOWN_VALUES)
                continue;
            tp_buffer_printf(&text, "%s%s", count > 1 ? ", " : "", value->text);
            if (with_shares)
                tp_buffer_printf(&text, " (%.0f%% of runs)", 100 * value->runs[side] / fact->runs[side]);
        }
    }
    if (count > SHOWN_VALUES)
        tp_buffer_printf(&text, " and %zu more", count - SHOWN_VALUES);
    return tp_buffer_take(&text);
}

static void judge(struct evidence *evidence, const char *what, struct fact *fact,
                  struct tp_differences *causes)
{
    for (int side = BEFORE; side <= AFTER; side++) {
        // Otherwise a fact that one side lacks was not recorded there, or varied: that is no evidence.
        if (tp_starts_with(what, TP_FACT_CONSTEXPR_PREFIX) && fact->runs[side] <= 0 &&
            evidence->triton_runs[side] > 0)
            add_value(evidence, fact, "not a constant", side, evidence->triton_runs[side], 0);
        if (fact->runs[side] <= 0 || (fact->kind == SCALAR && fact->runs[side] < evidence->runs[side] / 2))
            return;
    }
    bool values_differ = false;
    bool mix_differs = false;
    for (size_t i = 0; i < fact->values.count; i++) {
        const double *runs = fact->values.items[i].runs;
        values_differ |= (runs[BEFORE] > 0) != (runs[AFTER] > 0);
        mix_differs |= fabs(runs[BEFORE] / fact->runs[BEFORE] - runs[AFTER] / fact->runs[AFTER]) > MIX_SHIFT;
    }
    if (!values_differ && !mix_differs)
        return;
    causes->items = tp_grow(causes->items, &causes->capacity, causes->count + 1, sizeof *causes->items);
    struct tp_difference *cause = &causes->items[causes->count++];
    cause->what = tp_strdup(what);
    cause->before = list_values(fact, BEFORE, !values_differ);
    cause->after = list_values(fact, AFTER, !values_differ);
}

static void add_gpu_state(struct evidence *evidence, const struct tp_workload_run *const runs[2])
{
    struct tp_gpu_state states[2];
    for (int side = BEFORE; side <= AFTER; side++)
        states[side] = tp_gpu_state_of(&runs[side]->summary);
    for (int slow = BEFORE; slow <= AFTER; slow++) {
        enum tp_gauge_kind clock;
        bool slowed = tp_clock_slowdown(&states[!slow], &states[slow], &clock) > CLOCK_SHIFT;
        for (int side = BEFORE; side <= AFTER; side++) {
            char text[64];
            snprintf(text, sizeof text, "%.0f MHz", tp_gauge_mean(&states[side], clock));
            add_version(evidence, clock == TP_GAUGE_CLOCK_MHZ ? "GPU clock" : "GPU memory clock",
                        slowed ? text : "", side);
            snprintf(text, sizeof text, "%.2g", tp_gauge_mean(&states[side], TP_GAUGE_OTHER_PROCESSES));
            add_version(evidence, "other processes on the GPU",
                        tp_has_more_company(&states[!slow], &states[slow]) ? text : "", side);
        }
    }
}

struct tp_differences tp_find_causes(size_t track, const struct tp_workload_run *before,
                                     const struct tp_workload_run *after)
{
    struct evidence evidence = {0};
    add_run(&evidence, before, track, BEFORE);
    add_run(&evidence, after, track, AFTER);
    add_gpu_state(&evidence, (const struct tp_workload_run *[]){before, after});
    struct tp_differences causes = {0};
    for (enum kind kind = 0; kind < KINDS && (kind != BINARY || !causes.count); kind++) {
        for (size_t i = 0; i < evidence.facts.entries.count; i++) {
            const struct tp_map_entry *entry = &evidence.facts.entries.items[i];
            if (((struct fact *)entry->value)->kind == kind)
                judge(&evidence, entry->key, entry->value, &causes);
        }
    }
    tp_map_free(&evidence.facts, free_fact);
    tp_arena_release(&evidence.memory);
    tp_buffer_release(&evidence.name);
    return causes;
}

void tp_causes_release(struct tp_differences *causes)
{
    for (size_t i = 0; i < causes->count; i++) {
        free(causes->items[i].what);
        free(causes->items[i].before);
        free(causes->items[i].after);
    }
    free(causes->items);
    *causes = (struct tp_differences){0};
}
