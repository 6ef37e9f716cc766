// The layouts of activity records. Newer versions only add fields at the end.
#include "tests/fake/cupti/parts.h"

#include <stdlib.h>
#include <string.h>

#if CUPTI_API_VERSION >= 130000
_Static_assert(sizeof(CUpti_ActivityKernel10) == sizeof(CUpti_ActivityKernel9) + 8, "kernel record");
_Static_assert(sizeof(CUpti_ActivityMemcpy6) == sizeof(CUpti_ActivityMemcpy5) + 8, "copy record");
#endif

enum {
    ADDED_IN_13 = FAKE_CUPTI_VERSION >= 130000 ? 8 : 0,
    REMEMBERED_NODES = 4096,
};

// The last recorded run of a graph node, and the end of the first run after it that was not recorded.
static struct last_run {
    _Atomic uint64_t node, correlation, later_end;
} last_runs[REMEMBERED_NODES];

#define PEEK(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define POKE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

void records_note_replay(const struct fake_work *work, bool recorded)
{
    struct last_run *last = &last_runs[work->node % REMEMBERED_NODES];
    if (recorded) {
        POKE(last->later_end, 0);
        POKE(last->node, work->node);
        POKE(last->correlation, work->correlation);
    } else if (PEEK(last->node) == work->node && !PEEK(last->later_end)) {
        POKE(last->later_end, work->end);
    }
}

static void overwrite_end(CUpti_ActivityKernel9 *kernel, uint64_t now)
{
    struct last_run *last = &last_runs[kernel->graphNodeId % REMEMBERED_NODES];
    uint64_t later_end = PEEK(last->later_end);
    if (later_end && later_end <= now && kernel->end && PEEK(last->node) == kernel->graphNodeId &&
        PEEK(last->correlation) == kernel->correlationId) {
        kernel->end = later_end;
        fake_add(FAKE_overwritten_ends, 1);
    }
}

size_t record_size(CUpti_ActivityKind kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return sizeof(CUpti_ActivityKernel9) + ADDED_IN_13;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return sizeof(CUpti_ActivityMemcpy5) + ADDED_IN_13;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return sizeof(CUpti_ActivityMemset4);
    default:
        fake_misuse("a buffer was overwritten, or read after it was given back");
    }
}

#define COMMON_FIELDS                                                                                        \
    .kind = work->kind, .start = work->start, .end = work->end, .deviceId = work->device,                    \
    .contextId = work->context, .streamId = work->stream, .correlationId = work->correlation,                \
    .graphNodeId = work->node, .graphId = work->graph

void record_write(uint8_t *at, const struct fake_work *work)
{
    if (work->kind == CUPTI_ACTIVITY_KIND_MEMCPY || work->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        memcpy(at + record_size(work->kind) - ADDED_IN_13, &work->batch_size, ADDED_IN_13);
    if (work->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        *(CUpti_ActivityMemcpy5 *)at =
            (CUpti_ActivityMemcpy5){COMMON_FIELDS, .bytes = work->bytes, .copyKind = work->copy_kind,
                                    .srcKind = work->from, .dstKind = work->to};
    else if (work->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        *(CUpti_ActivityMemcpyPtoP4 *)at =
            (CUpti_ActivityMemcpyPtoP4){COMMON_FIELDS, .bytes = work->bytes, .copyKind = work->copy_kind};
    else if (work->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        *(CUpti_ActivityMemset4 *)at = (CUpti_ActivityMemset4){COMMON_FIELDS, .bytes = work->bytes};
    else
        *(CUpti_ActivityKernel9 *)at = (CUpti_ActivityKernel9){
            COMMON_FIELDS,
            .name = work->name,
            .gridX = (int32_t)work->grid[0],
            .gridY = (int32_t)work->grid[1],
            .gridZ = (int32_t)work->grid[2],
            .blockX = (int32_t)work->block[0],
            .blockY = (int32_t)work->block[1],
            .blockZ = (int32_t)work->block[2],
            .clusterX = work->cluster[0],
            .clusterY = work->cluster[1],
            .clusterZ = work->cluster[2],
            .dynamicSharedMemory = (int32_t)work->shared,
            .staticSharedMemory = FAKE_STATIC_SHARED_BYTES,
            .registersPerThread = FAKE_REGISTERS,
        };
}

static size_t size_at(const uint8_t *record)
{
    return record_size(((const CUpti_Activity *)record)->kind);
}

// Deals the records into two piles at random, and puts one on the other.
static void riffle(uint8_t *records, size_t size, unsigned int *seed)
{
    uint8_t *pile = malloc(size);
    size_t kept = 0;
    size_t moved = 0;
    for (size_t at = 0, length; pile && at < size; at += length) {
        length = size_at(records + at);
        bool keep = rand_r(seed) & 1;
        memmove(keep ? records + kept : pile + moved, records + at, length);
        *(keep ? &kept : &moved) += length;
    }
    if (moved)
        memcpy(records + kept, pile, moved);
    free(pile);
}

#define SAME_TIMES(type) (offsetof(type, start) == offsetof(CUpti_ActivityKernel9, start))
_Static_assert(SAME_TIMES(CUpti_ActivityMemcpy5) && SAME_TIMES(CUpti_ActivityMemcpyPtoP4) &&
                   SAME_TIMES(CUpti_ActivityMemset4),
               "all kinds keep their times at one offset");

void records_complete(uint8_t *records, size_t size, int64_t clock_offset, bool faulted)
{
    uint64_t now = fake_now();
    for (size_t at = 0; at < size; at += size_at(records + at)) {
        if (((CUpti_Activity *)(records + at))->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            overwrite_end((CUpti_ActivityKernel9 *)(records + at), now);
        uint64_t *times = (uint64_t *)(records + at + offsetof(CUpti_ActivityKernel9, start));
        bool timed = times[1] && times[1] <= now && !faulted;
        for (size_t i = 0; i < 2; i++)
            times[i] = timed ? times[i] + (uint64_t)clock_offset : 0;
    }
    unsigned int seed = (unsigned int)fake_load(FAKE_shuffle);
    for (int round = seed && size ? 8 : 0; round > 0; round--)
        riffle(records, size, &seed);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t size, CUpti_Activity **record)
{
    if (fake_count_down(FAKE_fail_cupti) == 1)
        return CUPTI_ERROR_UNKNOWN;
    uint8_t *next = *record ? (uint8_t *)*record + size_at((uint8_t *)*record) : buffer;
    if (next >= buffer + size)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}
