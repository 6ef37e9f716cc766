// Finds spills and recompilations in the facts that were recorded about each kernel's builds.
#include "converters/findings/profile_findings.h"

#include "converters/profile/fact_names.h"

enum {
    REGISTERS_PER_SM = TP_SM_SCHEDULERS * TP_SCHEDULER_REGISTERS,
    MAX_REGISTERS = 255,
    REGISTER_STEP = TP_REGISTER_GRAIN / TP_WARP_THREADS,
    // Launch bounds may ask for several blocks on an SM. Limits below this many registers are met by chance.
    MAX_RESIDENT_BLOCKS = 8,
    LOWEST_LIMIT = 40,
    // The argument reduction of sin and cos, and a call of printf, take less local memory than this.
    SMALL_FRAME_BYTES = 64,
    NO_TRIALS = TP_IN_STEADY | TP_IN_WARM_UP,
};

// Of all kernels' time. A spill in a lesser kernel is not worth fixing.
#define NOTABLE_SHARE 0.01

typedef TP_ARRAY(const struct tp_facts *) build_list;

static uint64_t number_of(const struct tp_facts *build, const char *name)
{
    const char *value = tp_facts_get(build, name);
    return value ? strtoull(value, NULL, 10) : 0;
}

static const struct tp_facts *values_of(struct tp_names *names, const build_list *builds, const char *fact)
{
    TP_FREED TP_ARRAY(struct tp_fact) values = {0};
    TP_SCOPED(tp_map) seen = {0};
    TP_EACH(build, *builds) {
        const char *value = tp_facts_get(*build, fact);
        if (!value)
            value = tp_starts_with(fact, TP_FACT_CONSTEXPR_PREFIX) ? "not a constant" : "unset";
        if (tp_map_add(&seen, value, strlen(value)))
            TP_PUSH(values, (struct tp_fact){tp_names_text(names, fact), tp_names_text(names, value)});
    }
    return tp_names_facts(names, values.items, values.count);
}

// These follow from what was compiled, so they are named only when nothing else differs.
static bool is_outcome(const char *fact)
{
    return tp_equals_any(fact,
                         TP_WORDS(TP_FACT_IR, TP_FACT_REGISTERS, TP_FACT_SPILLS, TP_FACT_STATIC_SHARED));
}

static void find_differences(struct tp_names *names, const build_list *builds, bool outcomes,
                             struct tp_recompilation *recompilation)
{
    TP_SCOPED(tp_map) seen = {0};
    tp_map_add(&seen, TP_FACT_HASH, strlen(TP_FACT_HASH));
    TP_EACH(build, *builds) {
        for (size_t i = 0; i < (*build)->count; i++) {
            const char *fact = (*build)->items[i].name;
            if (is_outcome(fact) != outcomes || !tp_map_add(&seen, fact, strlen(fact)))
                continue;
            const struct tp_facts *values = values_of(names, builds, fact);
            if (values->count > 1)
                TP_PUSH(recompilation->differences, values);
        }
    }
}

static void find_recompilations(const struct tp_summary *summary, struct tp_build_findings *findings)
{
    TP_SCOPED(tp_table) groups = tp_query(summary, TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(build), NO_TRIALS);
    TP_SCOPED(tp_map) by_kernel = {0};
    TP_EACH(group, groups.rows) {
        const struct tp_key *key = &group->key;
        build_list *builds = tp_map_value(&by_kernel, key->kernel, strlen(key->kernel), sizeof *builds);
        // Only Triton's count: a library may hold one kernel in several modules without having compiled
        // anything.
        if (tp_facts_get(key->build, TP_FACT_HASH) && tp_facts_get(key->build, TP_FACT_WARPS))
            TP_PUSH(*builds, key->build);
    }
    TP_EACH(entry, by_kernel.entries) {
        TP_FREED build_list builds = *(build_list *)entry->value;
        size_t hashes = builds.count > 1 ? values_of(summary->names, &builds, TP_FACT_HASH)->count : 0;
        if (hashes < 2)
            continue;
        struct tp_recompilation recompilation = {tp_names_text(summary->names, entry->key), hashes, {0}};
        find_differences(summary->names, &builds, false, &recompilation);
        if (!recompilation.differences.count)
            find_differences(summary->names, &builds, true, &recompilation);
        TP_PUSH(findings->recompilations, recompilation);
    }
}

// Whether a thread has all the registers that it can have, with up to that many blocks on an SM.
static bool is_at_register_limit(const struct tp_key *key, uint64_t most_blocks)
{
    uint64_t registers = number_of(key->build, TP_FACT_REGISTERS);
    const char *block = tp_facts_get(key->shape, TP_FACT_BLOCK);
    uint64_t threads = 1;
    for (char *end = NULL; block; block = *end == 'x' ? end + 1 : NULL)
        threads *= strtoull(block, &end, 10);
    uint64_t warp_threads = TP_MAX(1, (TP_MIN(threads, (uint64_t)REGISTERS_PER_SM) + 31) / 32) * 32;
    for (uint64_t blocks = 1; blocks <= most_blocks; blocks++) {
        uint64_t limit = REGISTERS_PER_SM / (warp_threads * blocks) / REGISTER_STEP * REGISTER_STEP;
        if (limit >= LOWEST_LIMIT && registers == limit)
            return true;
    }
    return registers >= MAX_REGISTERS - 1 || (registers && registers == number_of(key->build, "maxnreg"));
}

// The driver tells only how much local memory a kernel has. That also holds arrays and the frames of calls,
// so it is a spill only where the compiler ran out of registers. Triton has no local arrays. NCCL's kernels
// have large frames for their calls.
static bool spills(const struct tp_key *key)
{
    uint64_t bytes = number_of(key->build, TP_FACT_SPILLS);
    if (!bytes || tp_is_communication_kernel(key->kernel))
        return false;
    if (bytes <= SMALL_FRAME_BYTES)
        return is_at_register_limit(key, 1);
    return tp_facts_get(key->build, TP_FACT_WARPS) || is_at_register_limit(key, MAX_RESIDENT_BLOCKS);
}

static void find_spills(const struct tp_summary *summary, struct tp_build_findings *findings)
{
    uint64_t dimensions = TP_BY(kernel) | TP_BY(build) | TP_BY(shape);
    TP_SCOPED(tp_table) groups = tp_query(summary, TP_KERNEL_ROWS, dimensions, NO_TRIALS);
    TP_SCOPED(tp_table) builds = {0};
    double compute_ns = 0;
    TP_EACH(group, groups.rows) {
        struct tp_key build = tp_key_by(&group->key, ~TP_BY(shape));
        compute_ns += tp_is_communication_kernel(build.kernel) ? 0 : group->stats.total_ns;
        if (spills(&group->key))
            tp_table_add(&builds, &build, group);
    }
    tp_table_sort_observed(&builds);
    TP_SCOPED(tp_map) seen = {0};
    TP_EACH(row, builds.rows) {
        const struct tp_key *key = &row->key;
        uint64_t total_ns = row->stats.total_ns;
        if (total_ns >= NOTABLE_SHARE * compute_ns && tp_map_add(&seen, key->kernel, strlen(key->kernel)))
            TP_PUSH(findings->spills, (struct tp_spill){key->kernel, number_of(key->build, TP_FACT_SPILLS),
                                                        number_of(key->build, TP_FACT_REGISTERS), total_ns});
    }
}

struct tp_build_findings tp_find_build_findings(const struct tp_summary *summary)
{
    struct tp_build_findings findings = {0};
    find_spills(summary, &findings);
    find_recompilations(summary, &findings);
    return findings;
}

void tp_build_findings_release(struct tp_build_findings *findings)
{
    TP_EACH(recompilation, findings->recompilations)
        free((void *)recompilation->differences.items);
    free(findings->recompilations.items);
    free(findings->spills.items);
}
