// waits.c tells for whom each rank waits. That rank may only have been waiting itself, in another group, so
// each wait is first followed to its origin. Each rank is then set beside the median rank of its group.
#include "converters/query/lateness.h"

// The waiting must be borne out by this much of it in the late rank's own ledger. A pipeline's first stage
// holds the others while they fill, but has no more to do than they have.
#define CONFIRMED_SHARE 0.33
#define LATE_DEVIATIONS 5
// Of a step.
#define MOVING_SHARE 0.1

enum {
    LONGEST_CHAIN = 1024,
};

bool tp_is_late(struct tp_delay delay)
{
    if (delay.excess_ns < delay.least_ns)
        return false;
    if (isnan(delay.held_ns))
        return delay.excess_ns > LATE_DEVIATIONS * delay.deviation_ns;
    return delay.held_ns >= delay.least_ns && delay.excess_ns >= CONFIRMED_SHARE * delay.held_ns;
}

// A holder that has no more to do than the waiter is late only because it waited itself.
static size_t origin_of(const struct tp_waits *waits, const size_t *main_holders, size_t waiter,
                        struct tp_hold hold)
{
    double enough_ns = waits->members[waiter].usual_own_ns + hold.ns / 2;
    size_t at = hold.holder;
    for (size_t i = 0; i < TP_MIN(waits->count, (size_t)LONGEST_CHAIN); i++) {
        size_t next = main_holders[at];
        if (waits->members[at].usual_own_ns >= enough_ns || waits->members[at].waiting_ns < hold.ns / 2 ||
            next == SIZE_MAX || next == waiter || next == hold.holder)
            break;
        at = next;
    }
    return at;
}

// The member for which the waiter waits longest, or SIZE_MAX. Given each one's main holder, it follows the
// waits to their origins.
static struct tp_hold longest_hold(const struct tp_waits *waits, const size_t *main_holders, size_t waiter)
{
    TP_SCOPED(tp_map) sums = {0};
    struct tp_hold longest = {SIZE_MAX, 0};
    TP_EACH(hold, waits->members[waiter].holds) {
        size_t holder = main_holders ? origin_of(waits, main_holders, waiter, *hold) : hold->holder;
        double *ns = tp_map_value(&sums, &holder, sizeof holder, sizeof *ns);
        *ns += hold->ns;
        if (*ns > longest.ns)
            longest = (struct tp_hold){holder, *ns};
    }
    return longest;
}

// One for each member, with its waiters and the sum of their waits. The caller frees them.
static struct tp_late_rank *attribute_waits(const struct tp_waits *waits)
{
    struct tp_late_rank *ranks = tp_alloc(waits->count, sizeof *ranks);
    TP_FREED size_t *main_holders = tp_alloc(waits->count, sizeof *main_holders);
    for (size_t i = 0; i < waits->count; i++)
        main_holders[i] = longest_hold(waits, NULL, i).holder;
    for (size_t i = 0; i < waits->count; i++) {
        struct tp_hold origin = longest_hold(waits, main_holders, i);
        if (origin.holder == SIZE_MAX)
            continue;
        ranks[origin.holder].waiters++;
        ranks[origin.holder].held_ns += origin.ns;
        ranks[origin.holder].through_others |= origin.holder != main_holders[i];
    }
    return ranks;
}

// The member with the median own time, and of two the faster: in the group, or without one in the run.
// medians remembers the answers, since thousands of ranks ask the same.
static const struct tp_member *peer_of(const struct tp_waits *waits, struct tp_map *medians,
                                       struct tp_group_members group, const char *run)
{
    struct tp_map_entry *median =
        group.count ? tp_map_put(medians, &group, sizeof group) : tp_map_put_text(medians, run);
    if (median->value)
        return median->value;
    TP_FREED TP_ARRAY(struct tp_member *) peers = {0};
    for (size_t i = 0; i < (group.count ? group.count : waits->count); i++) {
        struct tp_member *member = &waits->members[group.count ? group.members[i] : i];
        if (member->communication_ns > 0 && strcmp(member->process->run, run) == 0)
            TP_PUSH(peers, member);
    }
    TP_SORT_BY(peer, peers, (*peer)->usual_own_ns);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the rank that asks is among them.
    return median->value = peers.items[(peers.count - 1) / 2];
}

static bool is_later_than_peer(const struct tp_late_rank *rank, double share)
{
    return tp_is_late((struct tp_delay){.excess_ns = rank->member->usual_own_ns - rank->peer->usual_own_ns,
                                        .least_ns = share * rank->member->step_ns,
                                        .held_ns = rank->held_ns});
}

static void find_late_ranks(struct tp_lateness *lateness, double share)
{
    const struct tp_waits *waits = &lateness->waits;
    TP_FREED struct tp_late_rank *ranks = attribute_waits(waits);
    TP_SCOPED(tp_map) medians = {0};
    for (size_t i = 0; i < waits->count; i++) {
        struct tp_late_rank *rank = &ranks[i];
        const struct tp_member *member = rank->member = &waits->members[i];
        if (!tp_may_be_late(member))
            continue;
        rank->peer = peer_of(waits, &medians, member->widest, member->process->run);
        rank->waiters = TP_MAX(rank->waiters, 1U);
        rank->inferred = !member->matched;
        rank->held_ns = rank->inferred ? rank->peer->communication_ns - member->communication_ns
                                       : rank->held_ns / (double)rank->waiters;
        // Its whole group may be late, as a pipeline's heaviest stage is.
        if (!is_later_than_peer(rank, share))
            rank->peer = peer_of(waits, &medians, (struct tp_group_members){0}, member->process->run);
        if (is_later_than_peer(rank, share))
            TP_PUSH(lateness->late, *rank);
    }
    TP_SORT_BY(rank, lateness->late, -rank->held_ns * (double)rank->waiters);
}

struct tp_lateness tp_find_lateness(const struct tp_summary *summary, double share)
{
    struct tp_lateness lateness = {.waits = tp_match_collectives(summary)};
    find_late_ranks(&lateness, share);
    double matched = 0, step_ns = 0;
    for (size_t i = 0; i < lateness.waits.count; i++) {
        struct tp_member *member = &lateness.waits.members[i];
        if (!member->matched || member->step_ns <= 0)
            continue;
        member->waiting_ns -= lateness.late.count ? 0 : member->rooted_ns;
        matched++;
        step_ns += member->step_ns;
        lateness.waiting_ns += member->waiting_ns;
        lateness.moving_ns += member->moving_ns;
    }
    bool moves = !lateness.late.count && lateness.moving_ns > MOVING_SHARE * step_ns;
    lateness.moving_ns = moves ? lateness.moving_ns / matched : 0;
    lateness.waiting_ns = matched ? lateness.waiting_ns / matched : NAN;
    return lateness;
}

void tp_lateness_release(struct tp_lateness *lateness)
{
    tp_waits_release(&lateness->waits);
    free(lateness->late.items);
}
