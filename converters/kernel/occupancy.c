// How many of a kernel's warps fit on an SM at once, by NVIDIA's published limits.
#include "converters/kernel/details.h"
#include "converters/profile/fact_names.h"

// Of a number, or of sizes as in "8x4". 0 if the fact is absent.
static uint64_t product_of(const struct tp_facts *facts, const char *name)
{
    char *rest = (char *)tp_facts_get(facts, name);
    uint64_t product = rest ? strtoull(rest, &rest, 10) : 0;
    while (rest && *rest == 'x')
        product *= strtoull(rest + 1, &rest, 10);
    return product;
}

static uint64_t round_up(uint64_t value, uint64_t grain)
{
    return (value + grain - 1) / grain * grain;
}

// From what one block needs. Its registers are those of each thread.
static struct tp_occupancy fit_blocks(const struct tp_sm_limits *sm, uint64_t threads, uint64_t registers,
                                      uint64_t shared_bytes)
{
    uint64_t warps = round_up(threads, TP_WARP_THREADS) / TP_WARP_THREADS;
    uint64_t warp_registers = round_up(registers * TP_WARP_THREADS, TP_REGISTER_GRAIN);
    uint64_t shared = round_up(shared_bytes + sm->reserved_shared_bytes, sm->shared_grain);
    const struct {
        const char *name;
        uint64_t blocks;
    } limits[] = {
        {"block size", sm->warps / warps},
        {"blocks on an SM", sm->blocks},
        {"registers", TP_SM_SCHEDULERS * (TP_SCHEDULER_REGISTERS / warp_registers) / warps},
        {"shared memory", shared ? sm->shared_kilobytes * UINT64_C(1024) / shared : UINT64_MAX},
    };
    size_t least = 0;
    for (size_t i = 1; i < TP_COUNT(limits); i++)
        least = limits[i].blocks < limits[least].blocks ? i : least;
    uint64_t blocks = limits[least].blocks, used = blocks * warps;
    const char *limit = used < sm->warps ? limits[least].name : NULL;
    const char *text =
        tp_text("An SM holds at most %" PRIu64 " block%s, %" PRIu64 " of its %u warps%s.", blocks,
                tp_plural(blocks), used, sm->warps, limit ? tp_text(", limited by %s", limit) : "");
    return (struct tp_occupancy){(double)blocks, (double)used / sm->warps, limit, text};
}

struct tp_occupancy tp_occupancy_of(const Tpagent__Device *gpu, const struct tp_key *key)
{
    uint64_t grid = product_of(key->shape, TP_FACT_GRID), threads = product_of(key->shape, TP_FACT_BLOCK);
    uint64_t registers = product_of(key->build, TP_FACT_REGISTERS);
    uint64_t shared =
        product_of(key->build, TP_FACT_STATIC_SHARED) + product_of(key->shape, TP_FACT_DYNAMIC_SHARED);
    if (!threads || !registers)
        return (struct tp_occupancy){NAN, NAN, .text = NULL};
    const char *needs =
        tp_text("A block has %" PRIu64 " thread%s with %" PRIu64 " registers each, and %s of shared memory.",
                threads, tp_plural(threads), registers, tp_bytes_figure(shared).text);
    const struct tp_sm_limits *sm = gpu ? tp_sm_limits_of(gpu->compute_capability) : NULL;
    bool is_plausible = threads <= 1024 && registers <= 256 && shared < UINT32_MAX;
    if (!sm || !is_plausible)
        return (struct tp_occupancy){NAN, NAN, .text = needs};
    struct tp_occupancy occupancy = fit_blocks(sm, threads, registers, shared);
    occupancy.text = tp_text("%s %s", needs, occupancy.text);
    if (grid && grid < gpu->sm_count)
        occupancy.text = tp_text("%s Its grid has work for only %" PRIu64 " of the %u SMs.", occupancy.text,
                                 grid, gpu->sm_count);
    return occupancy;
}
