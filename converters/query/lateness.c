#include "converters/query/lateness.h"

#include <math.h>

// Of a step. A late rank holds others for this long, and its own part of a step is this much longer than
// theirs.
#define LATE_SHARE 0.05
#define MOVING_SHARE 0.1
// The waiting must be borne out by this much of it in the late rank's own ledger. A pipeline's first stage
// holds the others while they fill, but has no more to do than they have.
#define CONFIRMED_SHARE 0.33

enum {
    LONGEST_CHAIN = 1024,
};

// What is charged to one member.
struct account {
    size_t main_holder;
    size_t waiters;
    double held_ns;
    bool through_others;
};

// The holder for which the member waits longest, or SIZE_MAX. sums has one zero for each member, and keeps
// them.
static size_t main_holder(const struct tp_hold *holds, size_t count, double *sums, double *ns)
{
    size_t top = SIZE_MAX;
    *ns = 0;
    for (size_t i = 0; i < count; i++) {
        sums[holds[i].holder] += holds[i].ns;
        top = sums[holds[i].holder] > *ns ? holds[i].holder : top;
        *ns = fmax(*ns, sums[holds[i].holder]);
    }
    for (size_t i = 0; i < count; i++)
        sums[holds[i].holder] = 0;
    return top;
}

// A holder that has no more to do than the waiter is late only because it waited itself.
static size_t origin_of(const struct tp_waits *waits, const struct account *accounts, size_t waiter,
                        struct tp_hold hold)
{
    double enough_ns = waits->members[waiter].usual_own_ns + hold.ns / 2;
    size_t at = hold.holder;
    for (size_t i = 0; i < TP_MIN(waits->count, (size_t)LONGEST_CHAIN); i++) {
        size_t next = accounts[at].main_holder;
        if (waits->members[at].usual_own_ns >= enough_ns || waits->members[at].waiting_ns < hold.ns / 2 ||
            next == SIZE_MAX || next == waiter || next == hold.holder)
            break;
        at = next;
    }
    return at;
}

static struct account *charge_origins(const struct tp_waits *waits)
{
    struct account *accounts = tp_alloc(waits->count, sizeof *accounts);
    double *sums = tp_alloc(waits->count, sizeof *sums);
    double ns = 0;
    for (size_t i = 0; i < waits->count; i++)
        accounts[i].main_holder =
            main_holder(waits->members[i].holds.items, waits->members[i].holds.count, sums, &ns);
    TP_ARRAY(struct tp_hold) origins = {0};
    for (size_t i = 0; i < waits->count; i++) {
        const struct tp_member *member = &waits->members[i];
        origins.count = 0;
        for (const struct tp_hold *hold = member->holds.items; origins.count < member->holds.count; hold++)
            TP_PUSH(origins, (struct tp_hold){origin_of(waits, accounts, i, *hold), hold->ns});
        size_t origin = main_holder(origins.items, origins.count, sums, &ns);
        if (origin == SIZE_MAX)
            continue;
        accounts[origin].waiters++;
        accounts[origin].held_ns += ns;
        accounts[origin].through_others |= origin != accounts[i].main_holder;
    }
    free(origins.items);
    free(sums);
    return accounts;
}

static int by_own_time(const void *left, const void *right)
{
    const struct tp_member *a = *(const struct tp_member *const *)left;
    const struct tp_member *b = *(const struct tp_member *const *)right;
    return a->usual_own_ns != b->usual_own_ns ? TP_COMPARE(a->usual_own_ns, b->usual_own_ns)
                                              : TP_COMPARE(a, b);
}

// The member with the median own time, or NULL: of the group, or without one of all the run's. Of two, the
// faster.
static const struct tp_member *median_member(const struct tp_waits *waits, struct tp_group_members group,
                                             const char *run)
{
    TP_ARRAY(const struct tp_member *) peers = {0};
    for (size_t i = 0; i < (group.count ? group.count : waits->count); i++) {
        const struct tp_member *member = &waits->members[group.count ? group.members[i] : i];
        if (tp_waits_with_others(member) && strcmp(member->process->run, run) == 0)
            TP_PUSH(peers, member);
    }
    TP_SORT(peers, by_own_time);
    const struct tp_member *median = peers.count ? peers.items[(peers.count - 1) / 2] : NULL;
    free((void *)peers.items);
    return median;
}

// medians remembers the answers, since thousands of ranks ask the same.
static const struct tp_member *peer_of(const struct tp_waits *waits, struct tp_map *medians,
                                       struct tp_group_members group, const char *run)
{
    struct tp_map_entry *entry =
        group.count ? tp_map_put(medians, &group, sizeof group) : tp_map_put_text(medians, run);
    if (!entry->value)
        entry->value = (void *)median_member(waits, group, run);
    return entry->value;
}

static bool is_confirmed(const struct tp_late_rank *late)
{
    double least_ns = LATE_SHARE * late->member->step_ns;
    return late->peer && late->held_ns >= least_ns &&
           late->member->usual_own_ns - late->peer->usual_own_ns >=
               fmax(least_ns, CONFIRMED_SHARE * late->held_ns);
}

static int by_falling_cost(const void *left, const void *right)
{
    const struct tp_late_rank *a = left, *b = right;
    int order = TP_COMPARE(b->held_ns * (double)b->waiters, a->held_ns * (double)a->waiters);
    return order ? order : TP_COMPARE(a->member, b->member);
}

static void find_late_ranks(struct tp_lateness *lateness)
{
    const struct tp_waits *waits = &lateness->waits;
    struct account *accounts = charge_origins(waits);
    struct tp_map medians = {0};
    for (size_t i = 0; i < waits->count; i++) {
        const struct tp_member *member = &waits->members[i];
        const char *run = member->process->run;
        if (!tp_waits_with_others(member) || member->process->header->rank < 0)
            continue;
        struct tp_late_rank late = {.member = member,
                                    .peer = peer_of(waits, &medians, member->widest, run),
                                    .waiters = TP_MAX(accounts[i].waiters, 1U),
                                    .through_others = accounts[i].through_others,
                                    .inferred = !member->matched};
        if (late.inferred && !late.peer)
            continue;
        late.held_ns = late.inferred ? late.peer->communication_ns - member->communication_ns
                                     : accounts[i].held_ns / (double)late.waiters;
        // Its whole group may be late, as a pipeline's heaviest stage is.
        if (!is_confirmed(&late))
            late.peer = peer_of(waits, &medians, (struct tp_group_members){0}, run);
        if (is_confirmed(&late))
            TP_PUSH(lateness->late, late);
    }
    TP_SORT(lateness->late, by_falling_cost);
    tp_map_release(&medians);
    free(accounts);
}

struct tp_lateness tp_find_lateness(const struct tp_summary *summary)
{
    struct tp_lateness lateness = {.waits = tp_match_collectives(summary)};
    find_late_ranks(&lateness);
    double matched = 0, step_ns = 0;
    for (struct tp_member *member = lateness.waits.members;
         member < lateness.waits.members + summary->processes.count; member++) {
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
    *lateness = (struct tp_lateness){0};
}
