// Each fact about a kernel, such as its grid, has values, and each value has runs on either side. A fact is a
// cause if one side has a value that the other lacks, or if the mix of its values shifted.
#include "converters/compare/causes.h"

#include "converters/collect/facts.h"
#include "converters/compare/cost.h"

// With the same values on both sides, one of them must gain or lose this share of the runs to be a cause.
#define MIX_SHIFT 0.1
// A clock that differs by less is no cause. Boosting moves it by a step or two in any run.
#define CLOCK_SHIFT 0.03
// An argument is recorded only where it was constant. It speaks for a kernel if that covers this share of
// runs.
#define SCALAR_SHARE 0.5

#define CLOCK "GPU clock"
#define MEMORY_CLOCK "GPU memory clock"
#define NEIGHBOURS "other processes on the GPU"

enum {
    SHOWN_VALUES = 3,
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
};

struct value {
    const char *text;
    double runs[TP_SIDES];
    double ns[TP_SIDES];
};

struct fact {
    enum kind kind;
    const char *name;
    double runs[TP_SIDES];
    TP_ARRAY(struct value *) values;
};

struct evidence {
    struct tp_names *names;
    // They own the structs.
    struct tp_map facts;
    struct tp_map values;
    // Runs in all, and those whose Triton facts were recorded.
    double runs[TP_SIDES];
    double triton_runs[TP_SIDES];
    // Whose values are being added, and what each of them weighs.
    enum tp_side side;
    struct tp_measures weight;
};

// Both texts must be interned.
static void add_value(struct evidence *evidence, enum kind kind, const char *name, const char *text)
{
    const uintptr_t key[] = {kind, (uintptr_t)name, (uintptr_t)text};
    struct fact *fact = tp_map_value(&evidence->facts, key, 2 * sizeof *key, sizeof *fact);
    struct value *value = tp_map_value(&evidence->values, key, sizeof key, sizeof *value);
    if (!value->text)
        TP_PUSH(fact->values, value);
    fact->kind = kind;
    fact->name = name;
    fact->runs[evidence->side] += evidence->weight.count;
    value->text = text;
    value->runs[evidence->side] += evidence->weight.count;
    value->ns[evidence->side] += evidence->weight.ns;
}

static void add_text(struct evidence *evidence, enum kind kind, const char *name, const char *text)
{
    add_value(evidence, kind, tp_names_text(evidence->names, name), tp_names_text(evidence->names, text));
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

static void add_shape(struct evidence *evidence, const struct tp_facts *shape)
{
    TP_EACH(fact, *shape)
        add_value(evidence, tp_is_tensor_fact(fact->name) ? TENSOR : LAUNCH, fact->name, fact->value);
    if (!tp_facts_get(shape, TP_FACT_DYNAMIC_SHARED))
        add_text(evidence, LAUNCH, TP_FACT_DYNAMIC_SHARED, "0");
    if (!tp_facts_get(shape, TP_FACT_CLUSTER))
        add_text(evidence, LAUNCH, TP_FACT_CLUSTER, "1");
}

static void add_row(struct evidence *evidence, const struct tp_row *row)
{
    const struct tp_key *key = &row->key;
    bool triton = tp_facts_get(key->build, TP_FACT_WARPS);
    evidence->weight = row->sum;
    evidence->runs[evidence->side] += row->sum.count;
    evidence->triton_runs[evidence->side] += triton ? row->sum.count : 0;
    for (size_t i = 0; key->build && i < key->build->count; i++) {
        const struct tp_fact *fact = &key->build->items[i];
        enum kind kind = build_kind(fact->name);
        // Triton's hash also follows paths and line numbers. Its IR tells whether the code changed.
        if (kind != BINARY || !triton)
            add_value(evidence, kind, fact->name, fact->value);
    }
    if (tp_facts_get(key->shape, TP_FACT_GRID))
        add_shape(evidence, key->shape);
    for (size_t i = 0; key->scalars && i < key->scalars->count; i++)
        add_value(evidence, SCALAR, key->scalars->items[i].name, key->scalars->items[i].value);
}

TP_PRINTF(3) static void add_version(struct evidence *evidence, const char *name, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    TP_FREED char *value = tp_vsprintf(format, values);
    va_end(values);
    evidence->weight = (struct tp_measures){.count = 1, .ns = 1};
    if (value[0])
        add_text(evidence, VERSION, name, value);
}

static void add_run(struct evidence *evidence, const struct tp_workload_run *run, size_t track)
{
    add_version(evidence, "GPU", "%s", run->gpu_model);
    TP_SCOPED(tp_table) rows = tp_track_rows(run, track);
    TP_EACH(row, rows.rows)
        add_row(evidence, row);
    TP_EACH(process, run->summary.processes) {
        uint32_t cuda = (*process)->header->cuda_version;
        add_version(evidence, "driver", "%s", (*process)->header->driver_version);
        if (cuda)
            add_version(evidence, "CUDA", "%u.%u", cuda / 1000, cuda % 1000 / 10);
    }
}

static void add_gpu_state(struct evidence *evidence, const struct tp_gpu_state *const states[TP_SIDES])
{
    const struct tp_gpu_state *own = states[evidence->side];
    for (enum tp_side slow = 0; slow < TP_SIDES; slow++) {
        enum tp_gauge_kind clock;
        if (tp_clock_slowdown(states[!slow], states[slow], &clock) > CLOCK_SHIFT)
            add_version(evidence, clock == TP_GAUGE_CLOCK_MHZ ? CLOCK : MEMORY_CLOCK, "%.0f MHz",
                        tp_gauge_mean(own, clock));
        if (tp_has_more_company(states[!slow], states[slow]))
            add_version(evidence, NEIGHBOURS, "%.2g", tp_gauge_mean(own, TP_GAUGE_OTHER_PROCESSES));
    }
}

// Those that the other side lacks come first, so that a short list still shows the difference.
static const char *list_values(struct tp_names *names, struct fact *fact, enum tp_side side, bool with_shares)
{
    TP_SORT_BY(value, fact->values, 0, (*value)->text);
    TP_SORT_BY(value, fact->values, -(*value)->ns[side]);
    TP_SORT_BY(value, fact->values, (*value)->runs[!side] > 0);
    TP_SCOPED(tp_buffer) text = {0};
    size_t count = 0;
    TP_EACH(value, fact->values) {
        if ((*value)->runs[side] <= 0 || count++ >= SHOWN_VALUES)
            continue;
        tp_buffer_printf(&text, "%s%s", count > 1 ? ", " : "", (*value)->text);
        if (with_shares)
            tp_buffer_printf(&text, " (%.0f%% of runs)", 100 * (*value)->runs[side] / fact->runs[side]);
    }
    if (count > SHOWN_VALUES)
        tp_buffer_printf(&text, " and %zu more", count - SHOWN_VALUES);
    return tp_names_text(names, tp_buffer_string(&text));
}

// Gives no `what` if the fact is no cause.
static struct tp_difference judge(struct evidence *evidence, struct fact *fact)
{
    static const char *const prefixes[BINARY + 1] = {
        [TENSOR] = "shape of ", [SCALAR] = "argument ", [BINARY] = "module "};
    const double *totals = fact->runs;
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        // Otherwise a fact that one side lacks was not recorded there, or varied: that is no evidence.
        if (tp_starts_with(fact->name, TP_FACT_CONSTEXPR_PREFIX) && totals[side] <= 0) {
            evidence->side = side;
            evidence->weight = (struct tp_measures){.count = evidence->triton_runs[side]};
            add_text(evidence, fact->kind, fact->name, "not a constant");
        }
        if (totals[side] <= 0 || (fact->kind == SCALAR && totals[side] < SCALAR_SHARE * evidence->runs[side]))
            return (struct tp_difference){0};
    }
    bool values_differ = false;
    bool mix_differs = false;
    TP_EACH(value, fact->values) {
        const double *runs = (*value)->runs;
        values_differ |= (runs[TP_BEFORE] > 0) != (runs[TP_AFTER] > 0);
        mix_differs |=
            fabs(runs[TP_BEFORE] / totals[TP_BEFORE] - runs[TP_AFTER] / totals[TP_AFTER]) > MIX_SHIFT;
    }
    if (!values_differ && !mix_differs)
        return (struct tp_difference){0};
    TP_FREED char *what = tp_sprintf("%s%s", prefixes[fact->kind] ? prefixes[fact->kind] : "", fact->name);
    return (struct tp_difference){tp_names_text(evidence->names, what),
                                  list_values(evidence->names, fact, TP_BEFORE, !values_differ),
                                  list_values(evidence->names, fact, TP_AFTER, !values_differ)};
}

struct tp_differences tp_find_causes(size_t track, const struct tp_workload_run *before,
                                     const struct tp_workload_run *after)
{
    struct evidence evidence = {.names = after->summary.names};
    for (evidence.side = 0; evidence.side < TP_SIDES; evidence.side++)
        add_run(&evidence, evidence.side == TP_AFTER ? after : before, track);
    for (evidence.side = 0; evidence.side < TP_SIDES; evidence.side++)
        add_gpu_state(&evidence, (const struct tp_gpu_state *[]){&before->gpu_state, &after->gpu_state});
    TP_FREED TP_ARRAY(struct tp_difference) causes = {0};
    for (enum kind kind = 0; kind <= BINARY; kind++) {
        TP_EACH(entry, evidence.facts.entries) {
            struct fact *fact = entry->value;
            if (fact->kind != kind)
                continue;
            struct tp_difference cause = judge(&evidence, fact);
            if (cause.what && (kind != BINARY || !causes.count))
                TP_PUSH(causes, cause);
            free((void *)fact->values.items);
        }
    }
    tp_map_release(&evidence.facts);
    tp_map_release(&evidence.values);
    if (!causes.count)
        return (struct tp_differences){0};
    return (struct tp_differences){
        tp_names_intern(evidence.names, causes.items, causes.count * sizeof *causes.items), causes.count};
}

bool tp_is_incidental(const struct tp_difference *difference, double slowdown)
{
    if (!tp_equals_any(difference->what, TP_WORDS(CLOCK, MEMORY_CLOCK)))
        return tp_starts_with(difference->what, "argument #") || strcmp(difference->what, NEIGHBOURS) == 0;
    double by_clock = strtod(difference->before, NULL) / strtod(difference->after, NULL);
    return !(log(by_clock) / log(slowdown) > 1.0 / 5);
}
