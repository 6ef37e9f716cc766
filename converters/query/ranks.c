#include "converters/query/ranks.h"

#include "converters/query/losses.h"
#include "converters/query/step_profile.h"
#include "converters/util/median.h"
#include "converters/util/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// A straggler computes this much longer than its peers' median, and stands out from their spread too.
#define STRAGGLER_EXCESS 0.05
#define STRAGGLER_DEVIATIONS 5

enum {
    FEWEST_RANKS_FOR_SPREAD = 5,
};

struct entry {
    struct tp_rank rank;
    // Compute time after warm-up and in all, scaled up under a budget.
    double steady_ns;
    double whole_ns;
};

static int by_rank(const void *left, const void *right)
{
    const struct tp_rank *a = &((const struct entry *)left)->rank;
    const struct tp_rank *b = &((const struct entry *)right)->rank;
    const Tpagent__Header *x = a->process->header;
    const Tpagent__Header *y = b->process->header;
    int order = strcmp(a->process->run, b->process->run);
    order = order ? order : TP_COMPARE((uint32_t)x->rank, (uint32_t)y->rank);
    order = order || x->rank >= 0 ? order : strcmp(x->process, y->process);
    return order ? order : strcmp(a->gpu_uuid, b->gpu_uuid);
}

static int by_rank_and_process(const void *left, const void *right)
{
    int order = by_rank(left, right);
    return order ? order
                 : strcmp(((const struct entry *)left)->rank.process->header->process,
                          ((const struct entry *)right)->rank.process->header->process);
}

// How many of the program's nanoseconds each observed one stands for.
static double sampling_scale(const struct tp_process_summary *process)
{
    if (!tp_is_windowed(process->header))
        return 1;
    struct tp_table all = {0};
    tp_add_rows(&all, process, TP_KERNEL_ROWS, 0, TP_IN_ANY_STAGE);
    double observed = (double)tp_process_activity(process).kernel_ns, estimated = tp_table_total(&all).ns;
    tp_table_release(&all);
    return observed > 0 ? estimated / observed : 1;
}

static struct entry make_entry(const struct tp_process_summary *process,
                               const struct tp_device_summary *device, bool steady)
{
    const Tpagent__Device *gpu = tp_process_gpu(process, device->index);
    const struct tp_activity *activity = steady ? &device->steady : &device->all;
    double scale = sampling_scale(process);
    return (struct entry){.rank = {.process = process,
                                   .process_count = 1,
                                   .gpu_uuid = gpu ? gpu->uuid : "",
                                   .gpu_model = gpu ? gpu->model : "",
                                   .runs = activity->runs,
                                   .compute_ns = activity->kernel_ns - activity->communication_ns,
                                   .communication_ns = activity->communication_ns,
                                   .busy_ns = activity->busy_ns,
                                   .idle_ns = activity->idle_ns,
                                   .ended_cleanly = tp_process_ended_cleanly(process)},
                          .steady_ns =
                              scale * (double)(device->steady.kernel_ns - device->steady.communication_ns),
                          .whole_ns = scale * (double)(activity->kernel_ns - activity->communication_ns)};
}

static void absorb(struct entry *entry, const struct entry *other)
{
    entry->rank.process_count++;
    entry->rank.runs += other->rank.runs;
    entry->rank.compute_ns += other->rank.compute_ns;
    entry->rank.communication_ns += other->rank.communication_ns;
    entry->rank.busy_ns += other->rank.busy_ns;
    entry->rank.idle_ns += other->rank.idle_ns;
    entry->rank.ended_cleanly &= other->rank.ended_cleanly;
    if (other->rank.late || !entry->rank.member) {
        entry->rank.member = other->rank.member;
        entry->rank.late = other->rank.late;
    }
    entry->steady_ns += other->steady_ns;
    entry->whole_ns += other->whole_ns;
}

// Ranks end their warm-up at different steps, and a rank that compiles alone has more of it, so each of the
// two measures can mislead. A straggler must stand out in both. Ranks that died early would make all others
// stand out.
static void find_stragglers(struct entry *entries, size_t count)
{
    size_t clean = 0;
    for (size_t i = 0; i < count; i++)
        clean += entries[i].rank.ended_cleanly;
    double *values = tp_alloc(count, sizeof *values);
    for (int whole = 0; whole < 2; whole++) {
        size_t peers = 0;
        for (size_t i = 0; i < count; i++) {
            double value = whole ? entries[i].whole_ns : entries[i].steady_ns;
            if (value > 0 && (entries[i].rank.ended_cleanly || !clean))
                values[peers++] = value;
        }
        double median = tp_median(values, peers);
        // With two ranks, the peer is the faster one.
        double usual = peers ? values[(peers - 1) / 2] : 0;
        double spread = peers >= FEWEST_RANKS_FOR_SPREAD ? tp_deviation(values, peers, median) / usual : 0;
        for (size_t i = 0; i < count; i++) {
            struct tp_rank *rank = &entries[i].rank;
            bool stands_out = !whole;
            if (peers > 1) {
                double excess = (whole ? entries[i].whole_ns : entries[i].steady_ns) / usual - 1;
                stands_out = excess > fmax(STRAGGLER_EXCESS, STRAGGLER_DEVIATIONS * spread);
                rank->excess = excess;
            }
            rank->straggler = stands_out && (!whole || rank->straggler);
        }
    }
    free(values);
}

static void find_missing(struct tp_ranks *ranks, size_t *capacity, const struct entry *entries, size_t count)
{
    uint32_t world_size = 0;
    for (size_t i = 0; i < count; i++)
        if (entries[i].rank.process->header->world_size > world_size)
            world_size = entries[i].rank.process->header->world_size;
    uint32_t expected = 0;
    for (size_t i = 0; i <= count && expected < world_size; i++) {
        uint32_t rank = i < count ? (uint32_t)entries[i].rank.process->header->rank : world_size;
        rank = rank < world_size ? rank : world_size;
        if (rank > expected) {
            ranks->missing =
                tp_grow(ranks->missing, capacity, ranks->missing_count + 1, sizeof *ranks->missing);
            ranks->missing[ranks->missing_count++] =
                (struct tp_missing_ranks){entries[0].rank.process->run, expected, rank - 1};
        }
        expected = rank < world_size ? rank + 1 : world_size;
    }
}

static void prefer_waits(struct entry *entries, size_t count)
{
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++)
        waiting += entries[i].rank.member != NULL;
    for (size_t i = 0; waiting > 1 && i < count; i++)
        entries[i].rank.straggler = entries[i].rank.late != NULL;
}

static size_t collect_entries(const struct tp_summary *summary, const struct tp_lateness *lateness,
                              bool steady, struct entry **result)
{
    const struct tp_late_rank **late = tp_alloc(summary->processes.count, sizeof(void *));
    for (size_t i = 0; i < lateness->late.count; i++)
        late[lateness->late.items[i].member - lateness->waits.members] = &lateness->late.items[i];
    static const struct tp_device_summary unused_device = {.index = UINT32_MAX};
    struct entry *entries = NULL;
    size_t count = 0;
    size_t capacity = 0;
    for (size_t i = 0; i < summary->processes.count; i++) {
        const struct tp_process_summary *process = summary->processes.items[i];
        entries = tp_grow(entries, &capacity, count + process->devices.count + 1, sizeof *entries);
        const struct tp_member *member = &lateness->waits.members[i];
        for (size_t k = 0; k < process->devices.count; k++, count++) {
            entries[count] = make_entry(process, &process->devices.items[k], steady);
            if (tp_waits_with_others(member) &&
                tp_busiest_ledger(process).device == process->devices.items[k].index) {
                entries[count].rank.member = member;
                entries[count].rank.late = late[i];
            }
        }
        if (!process->devices.count)
            entries[count++] = make_entry(process, &unused_device, steady);
    }
    free((void *)late);
    *result = entries;
    if (!count)
        return 0;
    qsort(entries, count, sizeof *entries, by_rank_and_process);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (by_rank(&entries[kept - 1], &entries[i]) == 0)
            absorb(&entries[kept - 1], &entries[i]);
        else
            entries[kept++] = entries[i];
    }
    return kept;
}

struct tp_ranks tp_summary_ranks(const struct tp_summary *summary, bool steady)
{
    struct entry *entries = NULL;
    struct tp_ranks ranks = {.lateness = tp_find_lateness(summary)};
    ranks.count = collect_entries(summary, &ranks.lateness, steady, &entries);
    size_t missing_capacity = 0;
    for (size_t first = 0, end; first < ranks.count; first = end) {
        const char *run = entries[first].rank.process->run;
        size_t ranked = 0;
        for (end = first; end < ranks.count && strcmp(entries[end].rank.process->run, run) == 0; end++)
            ranked += entries[end].rank.process->header->rank >= 0;
        find_stragglers(entries + first, ranked);
        prefer_waits(entries + first, ranked);
        find_missing(&ranks, &missing_capacity, entries + first, ranked);
    }
    ranks.items = tp_alloc(ranks.count, sizeof *ranks.items);
    for (size_t i = 0; i < ranks.count; i++)
        ranks.items[i] = entries[i].rank;
    free(entries);
    return ranks;
}

void tp_ranks_release(struct tp_ranks *ranks)
{
    free(ranks->items);
    free(ranks->missing);
    tp_lateness_release(&ranks->lateness);
    *ranks = (struct tp_ranks){0};
}
