// Each communicator is looked at alone, through the last state that each of its ranks wrote. The explanations
// are tried from the surest down: the ranks asked for different operations, one is dead, one has not asked
// yet, or all have. A rank that is missing from one operation because it waits in another is not the origin.
#include "converters/query/hangs.h"

#include "common/clock.h"
#include "converters/knowledge/nccl.h"

// A live rank writes a frame every second.
#define SILENCE_OF_THE_DEAD_NS (2 * TP_NS_PER_SECOND)

enum {
    // A rank's host can get this far without the others, by running ahead of its GPU.
    LONE_STEPS = 3,
};

static bool is_stalled(const struct tp_process_summary *process)
{
    // One that exits as it should had only finished its work on the GPU.
    return process->job && process->job->hang && process->job->hang->since_ns &&
           !(process->ended && !process->exit_status);
}

// Ranks open a communicator together, which gives their clocks one origin.
static int64_t since_opening(const struct tp_party *party, uint64_t time_ns)
{
    return (int64_t)TP_MIN(time_ns - TP_MIN(time_ns, party->communicator->opened_ns), (uint64_t)INT64_MAX);
}

static int64_t last_heard_ns(const struct tp_party *party)
{
    return since_opening(party, party->process->job->last_frame_ns);
}

// Whether the other went on, in time and in collectives, further than it could have without the party.
static bool lived_beyond_its_trace(const struct tp_party *party, const struct tp_party *other)
{
    struct tp_gpu_ledger steps = tp_busiest_ledger(other->process);
    uint64_t asked = other->communicator->collectives;
    if (party->process->ended || !steps.timed || asked <= party->communicator->collectives)
        return false;
    double worked_ns =
        (double)(is_stalled(other->process) ? since_opening(other, other->process->job->hang->since_ns)
                                            : last_heard_ns(other));
    double stepping_ns =
        (double)(other->process->steps.warm_up + other->process->steps.steady) * steps.mean_ns;
    double lead_ns = stepping_ns * (double)(asked - party->communicator->collectives) / (double)asked;
    double reach_ns = SILENCE_OF_THE_DEAD_NS + LONE_STEPS * (double)steps.longest_ns;
    return lead_ns > reach_ns && worked_ns - (double)last_heard_ns(party) > reach_ns;
}

// A copy from an earlier moment says nothing of where its rank is now.
static void drop_outdated(struct tp_blockage *blockage)
{
    struct tp_party furthest = blockage->parties.items[0];
    TP_EACH(party, blockage->parties)
        if (party->communicator->collectives > furthest.communicator->collectives)
            furthest = *party;
    size_t kept = 0;
    TP_EACH(party, blockage->parties)
        if (!lived_beyond_its_trace(party, &furthest))
            blockage->parties.items[kept++] = *party;
    blockage->parties.count = kept;
}

// Returns whether any is stalled or dead. That one trace goes on longer than another proves nothing, since
// each was read at its own moment. Only a rank that was left waiting, or failed, is a witness of a death.
static bool tell_fates(struct tp_blockage *blockage)
{
    int64_t living_until_ns = 0;
    TP_EACH(party, blockage->parties) {
        // Whoever exits with an error had seen the end of a rank that has no end of its own.
        bool failed = party->process->ended && party->process->exit_status;
        if (failed || is_stalled(party->process))
            living_until_ns =
                TP_MAX(living_until_ns, last_heard_ns(party) - (failed ? 0 : SILENCE_OF_THE_DEAD_NS));
    }
    bool troubled = false;
    TP_EACH(party, blockage->parties) {
        party->fate = is_stalled(party->process)               ? TP_FATE_STALLED
                      : party->process->ended                  ? TP_FATE_EXITED
                      : last_heard_ns(party) < living_until_ns ? TP_FATE_DEAD
                                                               : TP_FATE_RUNNING;
        troubled |= party->fate == TP_FATE_STALLED || party->fate == TP_FATE_DEAD;
    }
    return troubled;
}

static bool is_counted_collective(const Tpagent__NcclOperation *operation)
{
    return operation->sequence && !tp_is_point_to_point(operation->function);
}

// Its latest form, so for one of a graph with the number of its last replay. NULL if it is not listed.
static const Tpagent__NcclOperation *collective_numbered(const struct tp_party *party, uint64_t sequence)
{
    for (size_t i = party->communicator->n_latest; i-- > 0;)
        if (party->communicator->latest[i]->sequence == sequence &&
            is_counted_collective(party->communicator->latest[i]))
            return party->communicator->latest[i];
    return NULL;
}

static bool are_alike(const Tpagent__NcclOperation *a, const Tpagent__NcclOperation *b)
{
    return a->function == b->function && a->bytes == b->bytes && a->peer == b->peer &&
           (a->data_type == b->data_type || !a->data_type || !b->data_type);
}

// The first collective on which two ranks disagree: in what it is, or with by_replay in how often it was
// replayed.
static uint64_t first_disagreement(const struct tp_blockage *blockage, bool by_replay)
{
    TP_SCOPED(tp_map) seen = {0};
    uint64_t first = UINT64_MAX;
    TP_EACH(party, blockage->parties) {
        for (size_t i = 0; i < party->communicator->n_latest; i++) {
            Tpagent__NcclOperation *operation = party->communicator->latest[i];
            if (!is_counted_collective(operation) || (by_replay && !operation->replay))
                continue;
            struct tp_map_entry *entry = tp_map_put(&seen, &operation->sequence, sizeof operation->sequence);
            const Tpagent__NcclOperation *other = entry->value = entry->value ? entry->value : operation;
            if (by_replay ? other->replay != operation->replay : !are_alike(other, operation))
                first = TP_MIN(first, operation->sequence);
        }
    }
    return first;
}

// Whether, the last time that the party asked for the operation, `next` followed it.
static bool usually_precedes(const struct tp_party *party, const Tpagent__NcclOperation *operation,
                             const Tpagent__NcclOperation *next)
{
    const Tpagent__NcclOperation *later = operation;
    for (uint64_t sequence = operation->sequence - 1; later && sequence; sequence--) {
        const Tpagent__NcclOperation *earlier = collective_numbered(party, sequence);
        if (earlier && are_alike(earlier, operation))
            return are_alike(later, next);
        later = earlier;
    }
    return false;
}

static bool find_mismatch(struct tp_blockage *blockage)
{
    uint64_t sequence = first_disagreement(blockage, false);
    if (sequence == UINT64_MAX)
        return false;
    const struct tp_party *usual = NULL;
    size_t lead = 0;
    // Boyer and Moore's vote finds what most ranks asked for.
    TP_EACH(party, blockage->parties) {
        party->instead = collective_numbered(party, sequence);
        if (party->instead && !lead)
            usual = party;
        if (party->instead)
            lead += are_alike(party->instead, usual->instead) ? 1 : -1;
    }
    if (!usual)
        return false;
    blockage->kind = TP_BLOCKAGE_MISMATCH;
    blockage->operation = usual->instead;
    TP_EACH(party, blockage->parties) {
        party->entered = party->instead && are_alike(party->instead, blockage->operation);
        party->instead = party->entered ? NULL : party->instead;
        blockage->skipped |= party->instead && usually_precedes(usual, blockage->operation, party->instead);
    }
    return true;
}

static const Tpagent__NcclOperation *last_operation(const struct tp_party *party)
{
    return party->communicator->n_latest ? party->communicator->latest[party->communicator->n_latest - 1]
                                         : NULL;
}

static bool is_gone(const struct tp_party *party)
{
    return party->fate == TP_FATE_DEAD || (party->fate == TP_FATE_EXITED && party->process->exit_status);
}

static bool find_dead(struct tp_blockage *blockage)
{
    const struct tp_party *first = NULL, *furthest = NULL;
    TP_EACH(party, blockage->parties)
        if (is_gone(party) && (!first || last_heard_ns(party) < last_heard_ns(first)))
            first = party;
    if (!first)
        return false;
    // Those that went later were taken down by the first.
    TP_EACH(party, blockage->parties) {
        party->entered = party != first && !party->communicator->closed;
        if (party->entered &&
            (!furthest || party->communicator->collectives > furthest->communicator->collectives))
            furthest = party;
    }
    blockage->kind = TP_BLOCKAGE_DEAD;
    blockage->operation = furthest ? last_operation(furthest) : NULL;
    return furthest != NULL;
}

static bool find_missing_collective(struct tp_blockage *blockage)
{
    uint64_t sequence = UINT64_MAX, most = 0, replay = 0;
    TP_EACH(party, blockage->parties) {
        sequence = TP_MIN(sequence, party->communicator->collectives);
        most = TP_MAX(most, party->communicator->collectives);
    }
    bool by_replay = sequence == most;
    sequence = by_replay ? first_disagreement(blockage, true) : sequence + 1;
    TP_EACH(party, blockage->parties) {
        const Tpagent__NcclOperation *operation = collective_numbered(party, sequence);
        replay = TP_MAX(replay, operation ? operation->replay : 0);
    }
    bool waited_for = false;
    blockage->kind = TP_BLOCKAGE_MISSING;
    blockage->operation = NULL;
    TP_EACH(party, blockage->parties) {
        const Tpagent__NcclOperation *operation = collective_numbered(party, sequence);
        party->entered = by_replay ? operation && operation->replay == replay
                                   : party->communicator->collectives >= sequence;
        waited_for |= party->entered && party->fate == TP_FATE_STALLED;
        blockage->operation = party->entered && operation ? operation : blockage->operation;
    }
    return waited_for;
}

static const Tpagent__PeerCount *count_with(const struct tp_party *party, uint32_t peer)
{
    static const Tpagent__PeerCount none = TPAGENT__PEER_COUNT__INIT;
    for (size_t i = 0; i < party->communicator->n_peers; i++)
        if (party->communicator->peers[i]->peer == peer)
            return party->communicator->peers[i];
    return &none;
}

// The party's first send or receive that its peer has not answered, or NULL. Sets *peer.
static const Tpagent__NcclOperation *unanswered(const struct tp_party *party, const struct tp_map *by_rank,
                                                const struct tp_party **peer)
{
    for (size_t i = 0; party->fate == TP_FATE_STALLED && i < party->communicator->n_latest; i++) {
        const Tpagent__NcclOperation *operation = party->communicator->latest[i];
        *peer = tp_map_get(by_rank, &operation->peer, sizeof operation->peer);
        if (!tp_is_point_to_point(operation->function) || !*peer || (*peer)->fate != TP_FATE_STALLED)
            continue;
        const Tpagent__PeerCount *answers = count_with(*peer, party->communicator->rank);
        bool sends = operation->function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_SEND;
        if (operation->sequence > (sends ? answers->receives : answers->sends))
            return operation;
    }
    return NULL;
}

// Follows the waits to a peer that waits for no other, and keeps that pair.
static bool find_missing_peer(struct tp_blockage *blockage)
{
    TP_SCOPED(tp_map) by_rank = {0};
    TP_EACH(party, blockage->parties)
        tp_map_put(&by_rank, &party->communicator->rank, sizeof party->communicator->rank)->value = party;
    const struct tp_party *waiter = NULL, *peer = NULL, *next = NULL;
    for (size_t i = 0; !waiter && i < blockage->parties.count; i++)
        if ((blockage->operation = unanswered(&blockage->parties.items[i], &by_rank, &peer)))
            waiter = &blockage->parties.items[i];
    for (size_t i = 0; waiter && i < blockage->parties.count; i++) {
        const Tpagent__NcclOperation *further = unanswered(peer, &by_rank, &next);
        if (!further)
            break;
        blockage->operation = further;
        waiter = peer;
        peer = next;
    }
    if (!waiter)
        return false;
    struct tp_party pair[] = {*waiter, *peer};
    pair[0].entered = true;
    pair[1].entered = false;
    blockage->kind = TP_BLOCKAGE_MISSING;
    blockage->unrecorded = blockage->parties.count = 0;
    TP_PUSH(blockage->parties, pair[0]);
    TP_PUSH(blockage->parties, pair[1]);
    return true;
}

static bool find_unfinished(struct tp_blockage *blockage)
{
    bool waits = false;
    blockage->kind = TP_BLOCKAGE_UNKNOWN;
    TP_EACH(party, blockage->parties) {
        party->entered = true;
        waits |= party->fate == TP_FATE_STALLED && party->process->job->hang->open_launches;
        blockage->operation = last_operation(party);
    }
    return waits && blockage->operation;
}

static bool diagnose(struct tp_blockage *blockage)
{
    bool counted = true;
    TP_EACH(party, blockage->parties)
        counted &= !party->communicator->uncounted;
    return tell_fates(blockage) &&
           (find_mismatch(blockage) || find_dead(blockage) ||
            (counted && (find_missing_collective(blockage) || find_missing_peer(blockage))) ||
            find_unfinished(blockage));
}

static int by_communicator(const struct tp_party *a, const struct tp_party *b)
{
    int order = TP_COMPARE(a->communicator->id, b->communicator->id);
    return order ? order : strcmp(a->process->run, b->process->run);
}

static int by_communicator_and_rank(const void *left, const void *right)
{
    const struct tp_party *a = left, *b = right;
    int order = by_communicator(a, b);
    order = order ? order : TP_COMPARE(a->process->header->rank, b->process->header->rank);
    return order ? order : strcmp(a->process->header->process, b->process->header->process);
}

static bool waits_only_for_the_blocked(const struct tp_blockage *blockage)
{
    TP_EACH(party, blockage->parties)
        if (!party->entered && !party->blocked)
            return false;
    return true;
}

static int by_nearness_to_origin(const void *left, const void *right)
{
    const struct tp_blockage *a = left, *b = right;
    int order = TP_COMPARE(a->kind, b->kind);
    order = order ? order : TP_COMPARE(waits_only_for_the_blocked(a), waits_only_for_the_blocked(b));
    return order ? order : by_communicator(a->parties.items, b->parties.items);
}

static void put_origin_first(struct tp_hangs *hangs)
{
    TP_SCOPED(tp_map) waiting = {0};
    TP_EACH(blockage, hangs->blockages)
        TP_EACH(party, blockage->parties)
            if (party->entered && blockage->kind != TP_BLOCKAGE_UNKNOWN)
                tp_map_put_text(&waiting, party->process->header->process)->value = party;
    TP_EACH(blockage, hangs->blockages)
        TP_EACH(party, blockage->parties)
            party->blocked = !party->entered && tp_map_get_text(&waiting, party->process->header->process);
    TP_SORT(hangs->blockages, by_nearness_to_origin);
}

struct tp_hangs tp_find_hangs(const struct tp_summary *summary)
{
    struct tp_hangs hangs = {0};
    TP_FREED TP_ARRAY(struct tp_party) parties = {0};
    for (size_t i = 0; i < summary->processes.count; i++) {
        const struct tp_process_summary *process = summary->processes.items[i];
        if (is_stalled(process))
            TP_PUSH(hangs.stalled, process);
        for (size_t k = 0; process->job && k < process->job->n_communicators; k++)
            if (process->job->communicators[k]->size > 1)
                TP_PUSH(parties, (struct tp_party){.process = process,
                                                   .communicator = process->job->communicators[k]});
    }
    TP_SORT(parties, by_communicator_and_rank);
    for (size_t first = 0, end = 0; first < parties.count; first = end) {
        struct tp_blockage blockage = {0};
        do
            TP_PUSH(blockage.parties, parties.items[end]);
        while (++end < parties.count && by_communicator(&parties.items[first], &parties.items[end]) == 0);
        drop_outdated(&blockage);
        size_t size = parties.items[first].communicator->size;
        blockage.unrecorded = size - TP_MIN(size, blockage.parties.count);
        if (diagnose(&blockage))
            TP_PUSH(hangs.blockages, blockage);
        else
            free(blockage.parties.items);
    }
    put_origin_first(&hangs);
    return hangs;
}

void tp_hangs_release(struct tp_hangs *hangs)
{
    TP_EACH(blockage, hangs->blockages)
        free(blockage->parties.items);
    free(hangs->blockages.items);
    free((void *)hangs->stalled.items);
}
