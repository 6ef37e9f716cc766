#include "converters/findings/build_findings.h"

#include "converters/collect/facts.h"
#include "converters/knowledge/naming.h"
#include "converters/profile/query.h"
#include "converters/util/text.h"

enum {
    REGISTERS_PER_SM = 64 << 10,
    MAX_REGISTERS = 255,
    REGISTER_STEP = 8,
    // Launch bounds may ask for several blocks on an SM. Limits below this many registers are met by chance.
    MAX_RESIDENT_BLOCKS = 8,
    LOWEST_LIMIT = 40,
    // The argument reduction of sin and cos, and a call of printf, take less local memory than this.
    SMALL_FRAME_BYTES = 64,
};

// Of all kernels' time. A spill in a lesser kernel is not worth fixing.
#define NOTABLE_SHARE 0.01

struct builds {
    TP_ARRAY(const struct tp_facts *) list;
};

static void free_builds(void *builds)
{
    free(((struct builds *)builds)->list.items);
    free(builds);
}

static uint64_t number_of(const struct tp_facts *build, const char *name)
{
    const char *value = tp_facts_get(build, name);
    return value ? strtoull(value, NULL, 10) : 0;
}

static struct tp_build_difference values_of(const struct builds *builds, const char *fact)
{
    struct tp_build_difference difference = {.fact = fact};
    struct tp_map seen = {0};
    for (size_t i = 0; i < builds->list.count; i++) {
        const char *value = tp_facts_get(builds->list.items[i], fact);
        if (!value)
            value = tp_starts_with(fact, "constexpr ") ? "not a constant" : "unset";
        if (tp_map_add(&seen, value, strlen(value)))
            TP_PUSH(difference.values, value);
    }
    tp_map_release(&seen);
    return difference;
}

// These follow from what was compiled, so they are named only when nothing else differs.
static bool is_outcome(const char *fact)
{
    return strcmp(fact, TP_FACT_IR) == 0 || strcmp(fact, TP_FACT_REGISTERS) == 0 ||
           strcmp(fact, TP_FACT_SPILLS) == 0 || strcmp(fact, TP_FACT_STATIC_SHARED) == 0;
}

static void find_differences(const struct builds *builds, bool outcomes,
                             struct tp_recompilation *recompilation)
{
    struct tp_map seen = {0};
    tp_map_add(&seen, TP_FACT_HASH, strlen(TP_FACT_HASH));
    for (size_t i = 0; i < builds->list.count; i++) {
        for (size_t k = 0; k < builds->list.items[i]->count; k++) {
            const char *fact = builds->list.items[i]->items[k].name;
            if (is_outcome(fact) != outcomes || !tp_map_add(&seen, fact, strlen(fact)))
                continue;
            struct tp_build_difference difference = values_of(builds, fact);
            if (difference.values.count > 1)
                TP_PUSH(recompilation->differences, difference);
            else
                free(difference.values.items);
        }
    }
    tp_map_release(&seen);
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

static void find_spills(const struct tp_summary *summary, struct tp_findings *findings)
{
    struct tp_table groups = tp_query(summary, TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(build) | TP_BY(shape),
                                      TP_IN_STEADY | TP_IN_WARM_UP);
    struct tp_table builds = {0};
    double compute_ns = 0;
    for (size_t i = 0; i < groups.rows.count; i++) {
        const struct tp_row *group = &groups.rows.items[i];
        struct tp_key build = {.kernel = group->key.kernel, .build = group->key.build};
        compute_ns += tp_is_communication_kernel(build.kernel) ? 0 : (double)group->stats.total_ns;
        if (spills(&group->key))
            tp_table_add(&builds, &build, group);
    }
    tp_table_sort_observed(&builds);
    struct tp_map seen = {0};
    for (size_t i = 0; i < builds.rows.count; i++) {
        const struct tp_key *key = &builds.rows.items[i].key;
        uint64_t total_ns = builds.rows.items[i].stats.total_ns;
        if ((double)total_ns >= NOTABLE_SHARE * compute_ns &&
            tp_map_add(&seen, key->kernel, strlen(key->kernel)))
            TP_PUSH(findings->spills, (struct tp_spill){key->kernel, number_of(key->build, TP_FACT_SPILLS),
                                                        number_of(key->build, TP_FACT_REGISTERS), total_ns});
    }
    tp_map_release(&seen);
    tp_table_release(&builds);
    tp_table_release(&groups);
}

struct tp_findings tp_find_findings(const struct tp_summary *summary)
{
    struct tp_findings findings = {0};
    struct tp_table groups =
        tp_query(summary, TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(build), TP_IN_STEADY | TP_IN_WARM_UP);
    struct tp_map by_kernel = {0};
    find_spills(summary, &findings);
    for (size_t i = 0; i < groups.rows.count; i++) {
        const struct tp_key *key = &groups.rows.items[i].key;
        struct tp_map_entry *entry = tp_map_put_text(&by_kernel, key->kernel);
        struct builds *builds = entry->value = entry->value ? entry->value : tp_alloc(1, sizeof *builds);
        // Only Triton's count: a library may hold one kernel in several modules without having compiled
        // anything.
        if (tp_facts_get(key->build, TP_FACT_HASH) && tp_facts_get(key->build, TP_FACT_WARPS))
            TP_PUSH(builds->list, key->build);
    }
    for (size_t i = 0; i < by_kernel.entries.count; i++) {
        const struct builds *builds = by_kernel.entries.items[i].value;
        struct tp_build_difference hashes = values_of(builds, TP_FACT_HASH);
        free(hashes.values.items);
        struct tp_recompilation recompilation = {
            .kernel = tp_names_text(summary->names, by_kernel.entries.items[i].key),
            .compilations = hashes.values.count};
        if (recompilation.compilations < 2)
            continue;
        find_differences(builds, false, &recompilation);
        if (!recompilation.differences.count)
            find_differences(builds, true, &recompilation);
        TP_PUSH(findings.recompilations, recompilation);
    }
    tp_map_free(&by_kernel, free_builds);
    tp_table_release(&groups);
    return findings;
}

void tp_findings_release(struct tp_findings *findings)
{
    for (size_t i = 0; i < findings->recompilations.count; i++) {
        struct tp_recompilation *recompilation = &findings->recompilations.items[i];
        for (size_t k = 0; k < recompilation->differences.count; k++)
            free(recompilation->differences.items[k].values.items);
        free(recompilation->differences.items);
    }
    free(findings->recompilations.items);
    free(findings->spills.items);
    *findings = (struct tp_findings){0};
}
