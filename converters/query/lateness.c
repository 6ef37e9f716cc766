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
static size_t origin_of(const struct tp_lateness *lateness, const size_t *main_holders, size_t waiter,
                        struct tp_hold hold)
{
    const struct tp_member *members = lateness->members.items;
    double enough_ns = members[waiter].usual_own_ns + hold.ns / 2;
    size_t at = hold.holder;
    for (size_t i = 0; i < TP_MIN(lateness->members.count, (size_t)LONGEST_CHAIN); i++) {
        size_t next = main_holders[at];
        if (members[at].usual_own_ns >= enough_ns || members[at].waiting_ns < hold.ns / 2 ||
            next == SIZE_MAX || next == waiter || next == hold.holder)
            break;
        at = next;
    }
    return at;
}

// The member for which the waiter waits longest, or SIZE_MAX. Given each one's main holder, it follows the
// waits to their origins.
static struct tp_hold longest_hold(const struct tp_lateness *lateness, const size_t *main_holders,
                                   size_t waiter)
{
    TP_SCOPED(tp_map) sums = {0};
    struct tp_hold longest = {SIZE_MAX, 0};
    TP_EACH(hold, lateness->members.items[waiter].holds) {
        size_t holder = main_holders ? origin_of(lateness, main_holders, waiter, *hold) : hold->holder;
        double *ns = tp_map_value(&sums, &holder, sizeof holder, sizeof *ns);
        *ns += hold->ns;
        if (*ns > longest.ns)
            longest = (struct tp_hold){holder, *ns};
    }
    return longest;
}

// Gives each member its waiters and the sum of their waits.
static void attribute_waits(struct tp_lateness *lateness)
{
    TP_FREED size_t *main_holders = tp_alloc(lateness->members.count, sizeof *main_holders);
    for (size_t i = 0; i < lateness->members.count; i++)
        main_holders[i] = longest_hold(lateness, NULL, i).holder;
    for (size_t i = 0; i < lateness->members.count; i++) {
        struct tp_hold origin = longest_hold(lateness, main_holders, i);
        if (origin.holder == SIZE_MAX)
            continue;
        struct tp_member *holder = &lateness->members.items[origin.holder];
        holder->waiters++;
        holder->held_ns += origin.ns;
        holder->through_others |= origin.holder != main_holders[i];
    }
}

// The member with the median own time, and of two the faster: in the group, or without one in the run.
// medians remembers the answers, since thousands of ranks ask the same.
static const struct tp_member *peer_of(const struct tp_lateness *lateness, struct tp_map *medians,
                                       struct tp_group_members group, const char *run)
{
    struct tp_map_entry *median =
        group.count ? tp_map_put(medians, &group, sizeof group) : tp_map_put_text(medians, run);
    if (median->value)
        return median->value;
    TP_FREED TP_ARRAY(struct tp_member *) peers = {0};
    for (size_t i = 0; i < (group.count ? group.count : lateness->members.count); i++) {
        struct tp_member *member = &lateness->members.items[group.count ? group.members[i] : i];
        if (member->communication_ns > 0 && strcmp(member->process->run, run) == 0)
            TP_PUSH(peers, member);
    }
    TP_SORT_BY(peer, peers, (*peer)->usual_own_ns);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the rank that asks is among them.
    return median->value = peers.items[(peers.count - 1) / 2];
}

static bool is_later(const struct tp_member *member, const struct tp_member *peer, double share)
{
    return tp_is_late((struct tp_delay){.excess_ns = member->usual_own_ns - peer->usual_own_ns,
                                        .least_ns = share * member->step_ns,
                                        .held_ns = member->held_ns});
}

static void find_late_ranks(struct tp_lateness *lateness, double share)
{
    TP_SCOPED(tp_map) medians = {0};
    TP_EACH(member, lateness->members) {
        if (!tp_may_be_late(member))
            continue;
        const struct tp_member *peer = peer_of(lateness, &medians, member->widest, member->process->run);
        member->waiters = TP_MAX(member->waiters, 1U);
        member->held_ns = member->matched ? member->held_ns / (double)member->waiters
                                          : peer->communication_ns - member->communication_ns;
        // Its whole group may be late, as a pipeline's heaviest stage is.
        if (!is_later(member, peer, share))
            peer = peer_of(lateness, &medians, (struct tp_group_members){0}, member->process->run);
        member->peer = is_later(member, peer, share) ? peer : NULL;
        if (member->peer)
            TP_PUSH(lateness->late, member);
    }
    TP_SORT_BY(late, lateness->late, -(*late)->held_ns * (double)(*late)->waiters);
}

struct tp_lateness tp_find_lateness(const struct tp_summary *summary, double share)
{
    struct tp_lateness lateness = tp_match_collectives(summary);
    attribute_waits(&lateness);
    find_late_ranks(&lateness, share);
    double matched = 0, step_ns = 0;
    TP_EACH(member, lateness.members) {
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
    TP_EACH(member, lateness->members)
        free(member->holds.items);
    free(lateness->members.items);
    free((void *)lateness->late.items);
    tp_arena_release(&lateness->memory);
}
