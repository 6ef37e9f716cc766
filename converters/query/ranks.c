// The processes that a rank ran on one GPU become one row. Where ledgers exist, lateness.c says who is late.
// Without them a rank's compute time is set beside the median of its run.
#include "converters/query/ranks.h"

#include "converters/query/losses.h"
#include "converters/util/median.h"

enum {
    FEWEST_RANKS_FOR_SPREAD = 5,
    // The positions in estimated_ns.
    STEADY = 0,
    WHOLE = 1,
};

static int by_rank(const struct tp_rank *a, const struct tp_rank *b)
{
    const Tpagent__Header *x = a->process->header, *y = b->process->header;
    int order = strcmp(a->process->run, b->process->run);
    order = order ? order : TP_COMPARE((uint32_t)x->rank, (uint32_t)y->rank);
    order = order || x->rank >= 0 ? order : strcmp(x->process, y->process);
    return order ? order : strcmp(a->gpu_uuid, b->gpu_uuid);
}

static int by_rank_and_process(const void *left, const void *right)
{
    const struct tp_rank *a = left, *b = right;
    int order = by_rank(a, b);
    return order ? order : strcmp(a->process->header->process, b->process->header->process);
}

// How many of the program's nanoseconds each observed one stands for.
static double sampling_scale(const struct tp_process_summary *process)
{
    if (!tp_is_windowed(process->header))
        return 1;
    TP_SCOPED(tp_table) all = {0};
    tp_add_rows(&all, process, TP_KERNEL_ROWS, 0, TP_IN_ANY_STAGE);
    double observed = (double)tp_process_activity(process).kernel_ns;
    return observed > 0 ? tp_table_total(&all).ns / observed : 1;
}

static struct tp_rank rank_of(const struct tp_member *member, const struct tp_device_summary *device,
                              bool steady)
{
    const struct tp_process_summary *process = member->process;
    const Tpagent__Device *gpu = tp_header_device(process->header, device->index);
    const struct tp_activity *activity = steady ? &device->steady : &device->all;
    bool has_ledger = member->communication_ns > 0 && tp_busiest_ledger(process).device == device->index;
    double scale = sampling_scale(process);
    return (struct tp_rank){
        .process = process,
        .process_count = 1,
        .gpu_uuid = gpu ? gpu->uuid : "",
        .gpu_model = gpu ? gpu->model : "",
        .activity = *activity,
        .compute_ns = activity->kernel_ns - activity->communication_ns,
        .estimated_ns = {scale * (double)(device->steady.kernel_ns - device->steady.communication_ns),
                         scale * (double)(activity->kernel_ns - activity->communication_ns)},
        .member = has_ledger ? member : NULL,
        .late = has_ledger && member->peer ? member : NULL,
        .ended_cleanly = tp_process_ended_cleanly(process)};
}

static void absorb(struct tp_rank *rank, const struct tp_rank *other)
{
    rank->process_count++;
    tp_activity_add(&rank->activity, &other->activity);
    rank->compute_ns += other->compute_ns;
    rank->estimated_ns[STEADY] += other->estimated_ns[STEADY];
    rank->estimated_ns[WHOLE] += other->estimated_ns[WHOLE];
    rank->ended_cleanly &= other->ended_cleanly;
    if (other->late || !rank->member) {
        rank->member = other->member;
        rank->late = other->late;
    }
}

static void list_ranks(struct tp_ranks *ranks, bool steady)
{
    static const struct tp_device_summary unused_device = {.index = UINT32_MAX};
    TP_FREED TP_ARRAY(struct tp_rank) gpus = {0};
    TP_EACH(member, ranks->lateness.members) {
        TP_EACH(device, member->process->devices)
            TP_PUSH(gpus, rank_of(member, device, steady));
        if (!member->process->devices.count)
            TP_PUSH(gpus, rank_of(member, &unused_device, steady));
    }
    TP_SORT(gpus, by_rank_and_process);
    TP_EACH(gpu, gpus) {
        if (ranks->count && by_rank(&ranks->items[ranks->count - 1], gpu) == 0)
            absorb(&ranks->items[ranks->count - 1], gpu);
        else
            TP_PUSH(*ranks, *gpu);
    }
}

// The compute time of the median rank, and of two the faster. All 0 with fewer than two.
struct peer {
    double ns;
    double deviation_ns;
};

static struct peer peer_of(const struct tp_rank *ranks, size_t count, size_t span)
{
    // Ranks that died early would make all others stand out.
    bool any_clean = false;
    for (size_t i = 0; i < count; i++)
        any_clean |= ranks[i].ended_cleanly;
    TP_FREED TP_ARRAY(double) times = {0};
    for (size_t i = 0; i < count; i++)
        if (ranks[i].estimated_ns[span] > 0 && (ranks[i].ended_cleanly || !any_clean))
            TP_PUSH(times, ranks[i].estimated_ns[span]);
    double median = tp_median(times.items, times.count);
    struct peer peer = {.ns = times.count > 1 ? times.items[(times.count - 1) / 2] : 0};
    if (times.count >= FEWEST_RANKS_FOR_SPREAD)
        peer.deviation_ns = tp_deviation(times.items, times.count, median);
    return peer;
}

// Without ledgers, compute is all that is known of a rank's own time.
static bool computes_longer(double ns, struct peer peer)
{
    return peer.ns > 0 &&
           tp_is_late((struct tp_delay){ns - peer.ns, TP_LATE_SHARE * peer.ns, NAN, peer.deviation_ns});
}

static void mark_stragglers(struct tp_rank *ranks, size_t count)
{
    struct peer steady = peer_of(ranks, count, STEADY), whole = peer_of(ranks, count, WHOLE);
    size_t ledgers = 0;
    for (size_t i = 0; i < count; i++)
        ledgers += ranks[i].member != NULL;
    TP_EACH_IN(rank, ranks, count) {
        rank->excess = whole.ns > 0 ? rank->estimated_ns[WHOLE] / whole.ns - 1 : 0;
        // Ranks end their warm-up at different steps, and one that compiles alone has more of it, so either
        // span alone can mislead.
        bool is_slower = computes_longer(rank->estimated_ns[WHOLE], whole) &&
                         (steady.ns == 0 || computes_longer(rank->estimated_ns[STEADY], steady));
        rank->straggler = ledgers > 1 ? rank->late != NULL : is_slower;
    }
}

static void find_missing(struct tp_ranks *all, const struct tp_rank *ranks, size_t count)
{
    uint32_t world_size = 0, expected = 0;
    for (size_t i = 0; i < count; i++)
        world_size = TP_MAX(world_size, ranks[i].process->header->world_size);
    for (size_t i = 0; i <= count && expected < world_size; i++) {
        uint32_t rank = i < count ? TP_MIN((uint32_t)ranks[i].process->header->rank, world_size) : world_size;
        if (rank > expected)
            TP_PUSH(all->missing, (struct tp_missing_ranks){ranks->process->run, expected, rank - 1});
        expected = rank < world_size ? rank + 1 : world_size;
    }
}

struct tp_ranks tp_summary_ranks(const struct tp_summary *summary, bool steady)
{
    struct tp_ranks ranks = {.lateness = tp_find_lateness(summary, TP_LATE_SHARE)};
    list_ranks(&ranks, steady);
    for (size_t first = 0, end; first < ranks.count; first = end) {
        const char *run = ranks.items[first].process->run;
        size_t ranked = 0;
        for (end = first; end < ranks.count && strcmp(ranks.items[end].process->run, run) == 0; end++)
            ranked += ranks.items[end].process->header->rank >= 0;
        mark_stragglers(ranks.items + first, ranked);
        find_missing(&ranks, ranks.items + first, ranked);
    }
    return ranks;
}

void tp_ranks_release(struct tp_ranks *ranks)
{
    free(ranks->items);
    free(ranks->missing.items);
    tp_lateness_release(&ranks->lateness);
}
