// Each communicator is looked at alone, through the last state that each of its ranks wrote. The explanations
// are tried from the surest down: the ranks asked for different operations, one is dead, one has not asked
// yet, or all have. A rank that is missing from one operation because it waits in another is not the origin.
#include "converters/query/hangs.h"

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
static int64_t since_opening(const struct tp_participant *participant, uint64_t time_ns)
{
    return (int64_t)TP_MIN(time_ns - TP_MIN(time_ns, participant->communicator->opened_ns),
                           (uint64_t)INT64_MAX);
}

static int64_t last_heard_ns(const struct tp_participant *participant)
{
    return since_opening(participant, participant->process->job->last_frame_ns);
}

// Whether the other went on, in time and in collectives, further than it could have without the participant.
static bool lived_beyond_its_trace(const struct tp_participant *participant,
                                   const struct tp_participant *other)
{
    struct tp_gpu_ledger steps = tp_busiest_ledger(other->process);
    uint64_t asked = other->communicator->collectives;
    if (participant->process->ended || !steps.timed || asked <= participant->communicator->collectives)
        return false;
    double worked_ns =
        (double)(is_stalled(other->process) ? since_opening(other, other->process->job->hang->since_ns)
                                            : last_heard_ns(other));
    double stepping_ns =
        (double)(other->process->steps.warm_up + other->process->steps.steady) * steps.mean_ns;
    double lead_ns = stepping_ns * (double)(asked - participant->communicator->collectives) / (double)asked;
    double reach_ns = SILENCE_OF_THE_DEAD_NS + LONE_STEPS * (double)steps.longest_ns;
    return lead_ns > reach_ns && worked_ns - (double)last_heard_ns(participant) > reach_ns;
}

// A copy from an earlier moment says nothing of where its rank is now.
static void drop_outdated(struct tp_blockage *blockage)
{
    struct tp_participant furthest = blockage->participants.items[0];
    TP_EACH(participant, blockage->participants)
        if (participant->communicator->collectives > furthest.communicator->collectives)
            furthest = *participant;
    size_t kept = 0;
    TP_EACH(participant, blockage->participants)
        if (!lived_beyond_its_trace(participant, &furthest))
            blockage->participants.items[kept++] = *participant;
    blockage->participants.count = kept;
}

// Returns whether any is stalled or dead. That one trace goes on longer than another proves nothing, since
// each was read at its own moment. Only a rank that was left waiting, or failed, is a witness of a death.
static bool tell_fates(struct tp_blockage *blockage)
{
    int64_t living_until_ns = 0;
    TP_EACH(participant, blockage->participants) {
        // Whoever exits with an error had seen the end of a rank that has no end of its own.
        bool failed = participant->process->ended && participant->process->exit_status;
        if (failed || is_stalled(participant->process))
            living_until_ns =
                TP_MAX(living_until_ns, last_heard_ns(participant) - (failed ? 0 : SILENCE_OF_THE_DEAD_NS));
    }
    bool troubled = false;
    TP_EACH(participant, blockage->participants) {
        participant->fate = is_stalled(participant->process)               ? TP_FATE_STALLED
                            : participant->process->ended                  ? TP_FATE_EXITED
                            : last_heard_ns(participant) < living_until_ns ? TP_FATE_DEAD
                                                                           : TP_FATE_RUNNING;
        troubled |= participant->fate == TP_FATE_STALLED || participant->fate == TP_FATE_DEAD;
    }
    return troubled;
}

static bool is_counted_collective(const Tpagent__NcclOperation *operation)
{
    return operation->sequence && !tp_is_point_to_point(operation->function);
}

// Its latest form, so for one of a graph with the number of its last replay. NULL if it is not listed.
static const Tpagent__NcclOperation *collective_numbered(const struct tp_participant *participant,
                                                         uint64_t sequence)
{
    for (size_t i = participant->communicator->n_latest; i-- > 0;)
        if (participant->communicator->latest[i]->sequence == sequence &&
            is_counted_collective(participant->communicator->latest[i]))
            return participant->communicator->latest[i];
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
    TP_EACH(participant, blockage->participants) {
        TP_EACH_OF(operation, participant->communicator, latest) {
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

// Whether, the last time that the participant asked for the operation, `next` followed it.
static bool usually_precedes(const struct tp_participant *participant,
                             const Tpagent__NcclOperation *operation, const Tpagent__NcclOperation *next)
{
    const Tpagent__NcclOperation *later = operation;
    for (uint64_t sequence = operation->sequence - 1; later && sequence; sequence--) {
        const Tpagent__NcclOperation *earlier = collective_numbered(participant, sequence);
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
    const struct tp_participant *usual = NULL;
    size_t lead = 0;
    // Boyer and Moore's vote finds what most ranks asked for.
    TP_EACH(participant, blockage->participants) {
        participant->instead = collective_numbered(participant, sequence);
        if (participant->instead && !lead)
            usual = participant;
        if (participant->instead)
            lead += are_alike(participant->instead, usual->instead) ? 1 : -1;
    }
    if (!usual)
        return false;
    blockage->kind = TP_BLOCKAGE_MISMATCH;
    blockage->operation = usual->instead;
    TP_EACH(participant, blockage->participants) {
        participant->entered = participant->instead && are_alike(participant->instead, blockage->operation);
        participant->instead = participant->entered ? NULL : participant->instead;
        blockage->skipped |=
            participant->instead && usually_precedes(usual, blockage->operation, participant->instead);
    }
    return true;
}

static const Tpagent__NcclOperation *last_operation(const struct tp_participant *participant)
{
    return participant->communicator->n_latest
               ? participant->communicator->latest[participant->communicator->n_latest - 1]
               : NULL;
}

static bool is_gone(const struct tp_participant *participant)
{
    return participant->fate == TP_FATE_DEAD ||
           (participant->fate == TP_FATE_EXITED && participant->process->exit_status);
}

static bool find_dead(struct tp_blockage *blockage)
{
    const struct tp_participant *first = NULL, *furthest = NULL;
    TP_EACH(participant, blockage->participants)
        if (is_gone(participant) && (!first || last_heard_ns(participant) < last_heard_ns(first)))
            first = participant;
    if (!first)
        return false;
    // Those that went later were taken down by the first.
    TP_EACH(participant, blockage->participants) {
        participant->entered = participant != first && !participant->communicator->closed;
        if (participant->entered &&
            (!furthest || participant->communicator->collectives > furthest->communicator->collectives))
            furthest = participant;
    }
    blockage->kind = TP_BLOCKAGE_DEAD;
    blockage->operation = furthest ? last_operation(furthest) : NULL;
    return furthest != NULL;
}

static bool find_missing_collective(struct tp_blockage *blockage)
{
    uint64_t sequence = UINT64_MAX, most = 0, replay = 0;
    TP_EACH(participant, blockage->participants) {
        sequence = TP_MIN(sequence, participant->communicator->collectives);
        most = TP_MAX(most, participant->communicator->collectives);
    }
    bool by_replay = sequence == most;
    sequence = by_replay ? first_disagreement(blockage, true) : sequence + 1;
    TP_EACH(participant, blockage->participants) {
        const Tpagent__NcclOperation *operation = collective_numbered(participant, sequence);
        replay = TP_MAX(replay, operation ? operation->replay : 0);
    }
    bool waited_for = false;
    blockage->kind = TP_BLOCKAGE_MISSING;
    blockage->operation = NULL;
    TP_EACH(participant, blockage->participants) {
        const Tpagent__NcclOperation *operation = collective_numbered(participant, sequence);
        participant->entered = by_replay ? operation && operation->replay == replay
                                         : participant->communicator->collectives >= sequence;
        waited_for |= participant->entered && participant->fate == TP_FATE_STALLED;
        blockage->operation = participant->entered && operation ? operation : blockage->operation;
    }
    return waited_for;
}

static const Tpagent__PeerCount *count_with(const struct tp_participant *participant, uint32_t peer)
{
    static const Tpagent__PeerCount none = TPAGENT__PEER_COUNT__INIT;
    for (size_t i = 0; i < participant->communicator->n_peers; i++)
        if (participant->communicator->peers[i]->peer == peer)
            return participant->communicator->peers[i];
    return &none;
}

// The participant's first send or receive that its peer has not answered, or NULL. Sets *peer.
static const Tpagent__NcclOperation *unanswered(const struct tp_participant *participant,
                                                const struct tp_map *by_rank,
                                                const struct tp_participant **peer)
{
    for (size_t i = 0; participant->fate == TP_FATE_STALLED && i < participant->communicator->n_latest; i++) {
        const Tpagent__NcclOperation *operation = participant->communicator->latest[i];
        *peer = tp_map_get(by_rank, &operation->peer, sizeof operation->peer);
        if (!tp_is_point_to_point(operation->function) || !*peer || (*peer)->fate != TP_FATE_STALLED)
            continue;
        const Tpagent__PeerCount *answers = count_with(*peer, participant->communicator->rank);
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
    TP_EACH(participant, blockage->participants)
        tp_map_put(&by_rank, &participant->communicator->rank, sizeof participant->communicator->rank)
            ->value = participant;
    const struct tp_participant *waiter = NULL, *peer = NULL, *next = NULL;
    for (size_t i = 0; !waiter && i < blockage->participants.count; i++)
        if ((blockage->operation = unanswered(&blockage->participants.items[i], &by_rank, &peer)))
            waiter = &blockage->participants.items[i];
    for (size_t i = 0; waiter && i < blockage->participants.count; i++) {
        const Tpagent__NcclOperation *further = unanswered(peer, &by_rank, &next);
        if (!further)
            break;
        blockage->operation = further;
        waiter = peer;
        peer = next;
    }
    if (!waiter)
        return false;
    struct tp_participant pair[] = {*waiter, *peer};
    pair[0].entered = true;
    pair[1].entered = false;
    blockage->kind = TP_BLOCKAGE_MISSING;
    blockage->unrecorded = blockage->participants.count = 0;
    TP_PUSH(blockage->participants, pair[0]);
    TP_PUSH(blockage->participants, pair[1]);
    return true;
}

static bool find_unfinished(struct tp_blockage *blockage)
{
    bool waits = false;
    blockage->kind = TP_BLOCKAGE_UNKNOWN;
    TP_EACH(participant, blockage->participants) {
        participant->entered = true;
        waits |= participant->fate == TP_FATE_STALLED && participant->process->job->hang->open_launches;
        blockage->operation = last_operation(participant);
    }
    return waits && blockage->operation;
}

static bool diagnose(struct tp_blockage *blockage)
{
    TP_SORT_BY(participant, blockage->participants, participant->process->header->rank);
    size_t size = blockage->participants.items[0].communicator->size;
    drop_outdated(blockage);
    blockage->unrecorded = size - TP_MIN(size, blockage->participants.count);
    bool counted = true;
    TP_EACH(participant, blockage->participants)
        counted &= !participant->communicator->uncounted;
    return tell_fates(blockage) &&
           (find_mismatch(blockage) || find_dead(blockage) ||
            (counted && (find_missing_collective(blockage) || find_missing_peer(blockage))) ||
            find_unfinished(blockage));
}

static bool waits_only_for_the_blocked(const struct tp_blockage *blockage)
{
    TP_EACH(participant, blockage->participants)
        if (!participant->entered && !participant->blocked)
            return false;
    return true;
}

static void put_origin_first(struct tp_hangs *hangs)
{
    TP_SCOPED(tp_map) waiting = {0};
    TP_EACH(blockage, hangs->blockages)
        TP_EACH(participant, blockage->participants)
            if (participant->entered && blockage->kind != TP_BLOCKAGE_UNKNOWN)
                tp_map_put_text(&waiting, participant->process->header->process)->value = participant;
    TP_EACH(blockage, hangs->blockages)
        TP_EACH(participant, blockage->participants)
            participant->blocked =
                !participant->entered && tp_map_get_text(&waiting, participant->process->header->process);
    TP_SORT_BY(blockage, hangs->blockages, blockage->participants.items->communicator->id,
               blockage->participants.items->process->run);
    TP_SORT_BY(blockage, hangs->blockages, waits_only_for_the_blocked(blockage));
    TP_SORT_BY(blockage, hangs->blockages, blockage->kind);
}

struct tp_hangs tp_find_hangs(const struct tp_summary *summary)
{
    struct tp_hangs hangs = {0};
    TP_SCOPED(tp_map) groups = {0};
    TP_EACH(process, summary->processes) {
        const Tpagent__JobPart *job = (*process)->job;
        if (is_stalled(*process))
            TP_PUSH(hangs.stalled, *process);
        for (size_t i = 0; job && i < job->n_communicators; i++) {
            if (job->communicators[i]->size <= 1)
                continue;
            const uint64_t key[] = {job->communicators[i]->id, (uintptr_t)(*process)->run};
            struct tp_blockage *blockage = tp_map_value(&groups, key, sizeof key, sizeof *blockage);
            TP_PUSH(blockage->participants,
                    (struct tp_participant){*process, .communicator = job->communicators[i]});
        }
    }
    TP_EACH(group, groups.entries) {
        struct tp_blockage *blockage = group->value;
        if (diagnose(blockage))
            TP_PUSH(hangs.blockages, *blockage);
        else
            free(blockage->participants.items);
    }
    put_origin_first(&hangs);
    return hangs;
}

void tp_hangs_release(struct tp_hangs *hangs)
{
    TP_EACH(blockage, hangs->blockages)
        free(blockage->participants.items);
    free(hangs->blockages.items);
    free((void *)hangs->stalled.items);
}
