#include "converters/query/waits.h"

#include "converters/collect/channels.h"
#include "converters/knowledge/nccl.h"
#include "converters/query/step_profile.h"

#include <math.h>

// Of a channel's waiting. If no rank is to blame for this much, the lateness moves around.
#define STEADY_BLAME 0.6

enum {
    KEPT_HOLDERS = 3,
    STEPS_FOR_EACH_UNUSUAL = 8,
    MOST_UNUSUAL_STEPS = 2,
};

// One rank's side of a channel.
struct side {
    size_t member;
    const char *run;
    const Tpagent__Channel *channel;
};

// A piece that all sides have.
struct common_piece {
    uint64_t key;
    uint32_t tag;
    uint64_t least_ns;
    double sum_ns;
    // The side on which it was shortest.
    size_t last;
};

// The blocks of a channel, or its sample, over all sides.
struct match {
    const struct side *sides;
    size_t side_count;
    bool by_blocks;
    uint32_t shift;
    TP_ARRAY(struct common_piece) common;
    double matched_ns;
    double waiting_ns;
    // The sides that are most to blame, and the share of the first.
    size_t holders[KEPT_HOLDERS];
    double top_share;
    TP_ARRAY(struct tp_piece) pieces;
};

static void read_pieces(struct match *match, size_t side)
{
    const Tpagent__Channel *channel = match->sides[side].channel;
    const Tpagent__Pieces *from = match->by_blocks ? channel->blocks : channel->sample;
    match->pieces.count = 0;
    for (size_t i = 0; i < from->n_key; i++)
        TP_PUSH(match->pieces, (struct tp_piece){from->key[i], from->duration_ns[i], from->tag[i]});
    if (match->by_blocks)
        match->pieces.count =
            tp_widen_blocks(match->pieces.items, match->pieces.count, match->shift - channel->block_shift);
}

// The piece of the side last read that has the key, or NULL. Keys must rise from call to call.
static const struct tp_piece *seek(const struct match *match, size_t *position, uint64_t key)
{
    while (*position < match->pieces.count && match->pieces.items[*position].key < key)
        ++*position;
    return *position < match->pieces.count && match->pieces.items[*position].key == key
               ? &match->pieces.items[*position]
               : NULL;
}

static void intersect(struct match *match, size_t side)
{
    read_pieces(match, side);
    for (size_t i = 0; !side && i < match->pieces.count; i++)
        TP_PUSH(match->common, (struct common_piece){.key = match->pieces.items[i].key,
                                                     .tag = match->pieces.items[i].tag,
                                                     .least_ns = UINT64_MAX});
    size_t kept = 0, position = 0;
    for (size_t i = 0; i < match->common.count; i++) {
        struct common_piece common = match->common.items[i];
        const struct tp_piece *piece = seek(match, &position, common.key);
        if (!piece || (match->by_blocks && piece->tag != common.tag))
            continue;
        common.last = piece->duration_ns < common.least_ns ? side : common.last;
        common.least_ns = TP_MIN(common.least_ns, piece->duration_ns);
        common.sum_ns += (double)piece->duration_ns;
        match->common.items[kept++] = common;
    }
    match->common.count = kept;
}

static void find_holders(struct match *match)
{
    double *blames = tp_alloc(match->side_count, sizeof *blames);
    for (size_t i = 0; i < match->common.count; i++) {
        const struct common_piece *piece = &match->common.items[i];
        double waiting_ns = piece->sum_ns - (double)match->side_count * (double)piece->least_ns;
        blames[piece->last] += waiting_ns;
        match->waiting_ns += waiting_ns;
        match->matched_ns += piece->sum_ns;
    }
    for (size_t place = 0; place < KEPT_HOLDERS; place++) {
        size_t top = 0;
        for (size_t side = 1; side < match->side_count; side++)
            top = blames[side] > blames[top] ? side : top;
        match->holders[place] = blames[top] > 0 ? top : SIZE_MAX;
        if (!place)
            match->top_share = blames[top] > 0 ? blames[top] / match->waiting_ns : 1;
        blames[top] = 0;
    }
    free(blames);
}

static struct match match_pieces(const struct side *sides, size_t count, bool by_blocks)
{
    struct match match = {.sides = sides, .side_count = count, .by_blocks = by_blocks};
    for (size_t i = 0; i < count; i++)
        match.shift = TP_MAX(match.shift, sides[i].channel->block_shift);
    for (size_t i = 0; i < count; i++)
        intersect(&match, i);
    find_holders(&match);
    return match;
}

// Shares of the time of one side's matched pieces.
struct shares {
    double waiting;
    // The part of it in operations that have a root. Only the sample tells.
    double rooted;
    double held[KEPT_HOLDERS];
};

static struct shares shares_of(struct match *match, size_t side, struct tp_member *member)
{
    struct shares shares = {0};
    double total_ns = 0;
    size_t position = 0;
    read_pieces(match, side);
    for (size_t i = 0; i < match->common.count; i++) {
        const struct common_piece *common = &match->common.items[i];
        const struct tp_piece *piece = seek(match, &position, common->key);
        double waiting_ns = (double)(piece->duration_ns - common->least_ns);
        total_ns += (double)piece->duration_ns;
        shares.waiting += waiting_ns;
        for (size_t place = 0; place < KEPT_HOLDERS; place++)
            shares.held[place] += match->holders[place] == common->last ? waiting_ns : 0;
        if (match->by_blocks)
            continue;
        shares.rooted +=
            tp_has_root(member->process->job->collectives[piece->tag]->function) ? waiting_ns : 0;
        struct tp_matched_operations *operations = &member->operations[piece->tag];
        operations->count++;
        operations->total_ns += (double)piece->duration_ns;
        operations->waiting_ns += waiting_ns;
    }
    shares.waiting /= fmax(total_ns, 1);
    shares.rooted /= fmax(total_ns, 1);
    for (size_t place = 0; place < KEPT_HOLDERS; place++)
        shares.held[place] /= fmax(total_ns, 1);
    return shares;
}

// The time that the side's channel takes of a step, hidden or not.
static double step_part_ns(const struct tp_member *member, const Tpagent__Channel *channel)
{
    if (member->step_ns <= 0 || !channel->all_channels_ns)
        return 0;
    struct tp_gpu_ledger ledger = tp_busiest_ledger(member->process);
    return (member->communication_ns + (double)ledger.hidden_ns / (double)ledger.accounted) *
           (double)channel->total_ns / (double)channel->all_channels_ns;
}

static void match_channel(struct tp_waits *waits, const struct side *sides, size_t count)
{
    struct match sample = match_pieces(sides, count, false), blocks = match_pieces(sides, count, true);
    double total_ns = 0;
    size_t *members = tp_arena_alloc(&waits->memory, count * sizeof *members);
    for (size_t i = 0; i < count; i++) {
        total_ns += (double)sides[i].channel->total_ns;
        members[i] = sides[i].member;
    }
    // Blocks miss no rare long wait, but they match only where the ranks recorded the same operations.
    struct match *blaming = blocks.matched_ns > fmax(sample.matched_ns, total_ns / 2) ? &blocks : &sample;
    bool is_collective = !sides[0].channel->sender;
    for (size_t i = 0; blaming->common.count && i < count; i++) {
        struct tp_member *member = &waits->members[sides[i].member];
        double part_ns = step_part_ns(member, sides[i].channel);
        struct shares sampled = shares_of(&sample, i, member);
        struct shares blamed = blaming == &sample ? sampled : shares_of(&blocks, i, member);
        member->matched = true;
        // Within a block, waits for different ranks cancel out.
        bool moves = sample.top_share < STEADY_BLAME;
        double waiting = moves ? fmax(sampled.waiting, blamed.waiting) : blamed.waiting;
        member->waiting_ns += part_ns * waiting;
        member->rooted_ns += part_ns * fmin(sampled.rooted, waiting);
        member->moving_ns += is_collective && moves ? part_ns * (sampled.waiting - sampled.rooted) : 0;
        for (size_t place = 0; place < KEPT_HOLDERS; place++)
            if (blamed.held[place] > 0)
                TP_PUSH(member->holds, (struct tp_hold){sides[blaming->holders[place]].member,
                                                        part_ns * blamed.held[place]});
        if (is_collective && count > member->widest.count)
            member->widest = (struct tp_group_members){members, count};
    }
    free(sample.common.items);
    free(sample.pieces.items);
    free(blocks.common.items);
    free(blocks.pieces.items);
}

static int by_channel(const struct side *a, const struct side *b)
{
    int order = TP_COMPARE(a->channel->communicator, b->channel->communicator);
    order = order ? order : TP_COMPARE(a->channel->sender, b->channel->sender);
    order = order ? order : TP_COMPARE(a->channel->receiver, b->channel->receiver);
    order = order ? order : TP_COMPARE(a->channel->replayed, b->channel->replayed);
    return order ? order : strcmp(a->run, b->run);
}

static int by_channel_and_member(const void *left, const void *right)
{
    const struct side *a = left, *b = right;
    int order = by_channel(a, b);
    return order ? order : TP_COMPARE(a->member, b->member);
}

static void measure_step(struct tp_member *member)
{
    struct tp_gpu_ledger ledger = tp_busiest_ledger(member->process);
    if (!ledger.accounted || member->process->header->n_kernel_globs)
        return;
    double own_ns = (double)tp_entries_sum(ledger.ns) - (double)ledger.ns[TP_ENTRY_COMMUNICATION];
    member->step_ns = (double)tp_entries_sum(ledger.ns) / (double)ledger.accounted;
    member->communication_ns = (double)ledger.ns[TP_ENTRY_COMMUNICATION] / (double)ledger.accounted;
    struct tp_slow_steps slow = tp_slow_steps(member->process, ledger.device);
    size_t unusual = TP_MIN(slow.count, (size_t)MOST_UNUSUAL_STEPS);
    unusual = TP_MIN(unusual, ledger.accounted / STEPS_FOR_EACH_UNUSUAL);
    for (const struct tp_step_ledger *step = slow.items; step < slow.items + unusual; step++)
        own_ns -= (double)tp_entries_sum(step->ns) - (double)step->ns[TP_ENTRY_COMMUNICATION];
    member->usual_own_ns = own_ns / (double)(ledger.accounted - unusual);
}

// Waiting that compute hides costs nothing, and operations that share a kernel wait together.
static void limit_to_ledger(struct tp_member *member)
{
    if (member->waiting_ns <= member->communication_ns)
        return;
    double scale = member->communication_ns / member->waiting_ns;
    member->waiting_ns *= scale;
    member->moving_ns *= scale;
    member->rooted_ns *= scale;
    for (size_t i = 0; i < member->holds.count; i++)
        member->holds.items[i].ns *= scale;
}

struct tp_waits tp_match_collectives(const struct tp_summary *summary)
{
    struct tp_waits waits = {.members = tp_alloc(summary->processes.count, sizeof *waits.members),
                             .count = summary->processes.count};
    TP_ARRAY(struct side) sides = {0};
    for (size_t i = 0; i < waits.count; i++) {
        struct tp_process_summary *process = waits.members[i].process = summary->processes.items[i];
        measure_step(&waits.members[i]);
        if (!process->job)
            continue;
        waits.members[i].operations =
            tp_arena_alloc(&waits.memory, process->job->n_collectives * sizeof(struct tp_matched_operations));
        for (size_t k = 0; k < process->job->n_channels; k++)
            TP_PUSH(sides, (struct side){i, process->run, process->job->channels[k]});
    }
    TP_SORT(sides, by_channel_and_member);
    for (size_t first = 0, end = 0; first < sides.count; first = end) {
        while (end < sides.count && by_channel(&sides.items[first], &sides.items[end]) == 0)
            end++;
        if (end - first > 1)
            match_channel(&waits, sides.items + first, end - first);
    }
    for (size_t i = 0; i < waits.count; i++)
        limit_to_ledger(&waits.members[i]);
    free(sides.items);
    return waits;
}

void tp_waits_release(struct tp_waits *waits)
{
    for (size_t i = 0; i < waits->count; i++)
        free(waits->members[i].holds.items);
    free(waits->members);
    tp_arena_release(&waits->memory);
    *waits = (struct tp_waits){0};
}
