// Matches collectives across ranks, and attributes each rank's waiting to the rank that came last.
//
// An operation ends on all its ranks at nearly one moment. So the rank on which it was shortest came last,
// that duration is its transfer, and the rest of every other rank's is waiting. No two clocks are compared.
// Broadcasts and reduces are the exception: a rank that outlasts another there may as well be moving data.
//
// A channel is what a fixed set of ranks does together: a communicator's collectives, or the sends from one
// rank to another. Each rank's side of it has two bounded lists of pieces (collect/channels.h): blocks of
// consecutive operations, and a sample of single ones. The pieces that all sides have give the share of a
// side's time that is waiting, and the ledger turns that share into time in a step.
#include "converters/collect/channels.h"
#include "converters/knowledge/nccl.h"
#include "converters/query/lateness.h"

// Of a channel's waiting. If no rank causes this much, the lateness moves around.
#define STEADY_HOLDER_SHARE 0.6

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
    // As it is on the side that was read last.
    struct tp_piece piece;
    uint64_t least_ns;
    double sum_ns;
    // The side on which it was shortest.
    size_t last;
};

// The blocks of a channel, or its sample, over all sides.
struct match {
    bool by_blocks;
    uint32_t shift;
    TP_ARRAY(struct common_piece) common;
    double matched_ns;
    // The sides that cause most waiting, and the share of the first.
    size_t holders[KEPT_HOLDERS];
    double top_share;
};

// Drops the common pieces that the side lacks, and gives the others its durations and tags.
static void read_side(struct match *match, const Tpagent__Channel *channel, bool is_first)
{
    const Tpagent__Pieces *from = match->by_blocks ? channel->blocks : channel->sample;
    size_t count = from->n_key, at = 0, kept = 0;
    TP_FREED struct tp_piece *pieces = tp_alloc(count, sizeof *pieces);
    for (size_t i = 0; i < count; i++)
        pieces[i] = (struct tp_piece){from->key[i], from->duration_ns[i], from->tag[i]};
    if (match->by_blocks)
        count = tp_widen_blocks(pieces, count, match->shift - channel->block_shift);
    for (size_t i = 0; is_first && i < count; i++)
        TP_PUSH(match->common, (struct common_piece){pieces[i], .least_ns = UINT64_MAX});
    TP_EACH(common, match->common) {
        while (at < count && pieces[at].key < common->piece.key)
            at++;
        if (at == count || pieces[at].key != common->piece.key ||
            (match->by_blocks && pieces[at].tag != common->piece.tag))
            continue;
        common->piece = pieces[at];
        match->common.items[kept++] = *common;
    }
    match->common.count = kept;
}

static void find_holders(struct match *match, size_t side_count)
{
    TP_FREED double *held_ns = tp_alloc(side_count, sizeof *held_ns);
    double all_ns = 0;
    TP_EACH(common, match->common) {
        double waiting_ns = common->sum_ns - (double)side_count * (double)common->least_ns;
        held_ns[common->last] += waiting_ns;
        all_ns += waiting_ns;
        match->matched_ns += common->sum_ns;
    }
    for (size_t place = 0; place < KEPT_HOLDERS; place++) {
        size_t top = 0;
        for (size_t side = 1; side < side_count; side++)
            top = held_ns[side] > held_ns[top] ? side : top;
        match->holders[place] = held_ns[top] > 0 ? top : SIZE_MAX;
        if (!place)
            match->top_share = held_ns[top] > 0 ? held_ns[top] / all_ns : 1;
        held_ns[top] = 0;
    }
}

static struct match match_pieces(const struct side *sides, size_t count, bool by_blocks)
{
    struct match match = {.by_blocks = by_blocks};
    for (size_t side = 0; side < count; side++)
        match.shift = TP_MAX(match.shift, sides[side].channel->block_shift);
    for (size_t side = 0; side < count; side++) {
        read_side(&match, sides[side].channel, side == 0);
        TP_EACH(common, match.common) {
            common->last = common->piece.duration_ns < common->least_ns ? side : common->last;
            common->least_ns = TP_MIN(common->least_ns, common->piece.duration_ns);
            common->sum_ns += (double)common->piece.duration_ns;
        }
    }
    find_holders(&match, count);
    return match;
}

// Shares of the time of one side's matched pieces.
struct shares {
    double waiting;
    // The part of it in operations that have a root. Only the sample tells.
    double rooted;
    double held[KEPT_HOLDERS];
};

static struct shares shares_of(struct match *match, const Tpagent__Channel *channel, struct tp_member *member)
{
    struct shares shares = {0};
    double total_ns = 0;
    read_side(match, channel, false);
    TP_EACH(common, match->common) {
        const struct tp_piece *piece = &common->piece;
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
    double all_ns = member->communication_ns + member->hidden_ns;
    return channel->all_channels_ns ? all_ns * (double)channel->total_ns / (double)channel->all_channels_ns
                                    : 0;
}

static void match_channel(struct tp_lateness *lateness, const struct side *sides, size_t count)
{
    struct match sample = match_pieces(sides, count, false), blocks = match_pieces(sides, count, true);
    double total_ns = 0;
    size_t *members = tp_arena_alloc(&lateness->memory, count * sizeof *members);
    for (size_t i = 0; i < count; i++) {
        total_ns += (double)sides[i].channel->total_ns;
        members[i] = sides[i].member;
    }
    // Blocks miss no rare long wait, but they match only where the ranks recorded the same operations.
    struct match *best = blocks.matched_ns > fmax(sample.matched_ns, total_ns / 2) ? &blocks : &sample;
    bool is_collective = !sides[0].channel->sender;
    for (size_t i = 0; best->common.count && i < count; i++) {
        struct tp_member *member = &lateness->members.items[sides[i].member];
        double part_ns = step_part_ns(member, sides[i].channel);
        struct shares sampled = shares_of(&sample, sides[i].channel, member);
        struct shares shares = best == &sample ? sampled : shares_of(&blocks, sides[i].channel, member);
        member->matched = true;
        // Within a block, waits for different ranks cancel out.
        bool moves = sample.top_share < STEADY_HOLDER_SHARE;
        double waiting = moves ? fmax(sampled.waiting, shares.waiting) : shares.waiting;
        member->waiting_ns += part_ns * waiting;
        member->rooted_ns += part_ns * fmin(sampled.rooted, waiting);
        member->moving_ns += is_collective && moves ? part_ns * (sampled.waiting - sampled.rooted) : 0;
        for (size_t place = 0; place < KEPT_HOLDERS; place++)
            if (shares.held[place] > 0)
                TP_PUSH(member->holds,
                        (struct tp_hold){sides[best->holders[place]].member, part_ns * shares.held[place]});
        if (is_collective && count > member->widest.count)
            member->widest = (struct tp_group_members){members, count};
    }
    free(sample.common.items);
    free(blocks.common.items);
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

// The ledger's mean step, without the first few of the slow ones. It has two rows: compute, which stands for
// all own time, and communication.
static struct tp_table mean_step(const struct tp_gpu_ledger *ledger, const struct tp_slow_steps *slow,
                                 size_t left_out)
{
    struct tp_table step = {.steps = (double)(ledger->accounted - left_out)};
    for (size_t entry = 0; entry < TP_ENTRIES; entry++) {
        struct tp_key key = {.cause =
                                 entry == TP_ENTRY_COMMUNICATION ? TP_CAUSE_COMMUNICATION : TP_CAUSE_COMPUTE};
        struct tp_measures *sum = &tp_table_row(&step, &key)->sum;
        sum->hidden_ns = (double)ledger->hidden_ns;
        sum->ns += (double)ledger->ns[entry];
        for (size_t i = 0; i < left_out; i++)
            sum->ns -= (double)slow->items[i].ns[entry];
    }
    tp_table_per_step(&step);
    return step;
}

struct tp_member tp_measure_member(struct tp_process_summary *process)
{
    struct tp_gpu_ledger ledger = tp_busiest_ledger(process);
    if (!ledger.accounted || process->header->n_kernel_globs)
        return (struct tp_member){.process = process};
    struct tp_slow_steps slow = tp_slow_steps(process, ledger.device);
    size_t unusual = TP_MIN(slow.count, (size_t)MOST_UNUSUAL_STEPS);
    unusual = TP_MIN(unusual, ledger.accounted / STEPS_FOR_EACH_UNUSUAL);
    TP_SCOPED(tp_table) mean = mean_step(&ledger, &slow, 0);
    TP_SCOPED(tp_table) usual = mean_step(&ledger, &slow, unusual);
    return (struct tp_member){.process = process,
                              .step_ns = tp_table_total(&mean).ns,
                              .communication_ns = mean.rows.items[TP_ENTRY_COMMUNICATION].sum.ns,
                              .hidden_ns = mean.rows.items[TP_ENTRY_COMMUNICATION].sum.hidden_ns,
                              .usual_own_ns = usual.rows.items[TP_ENTRY_COMPUTE].sum.ns};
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
    TP_EACH(hold, member->holds)
        hold->ns *= scale;
}

struct tp_lateness tp_match_collectives(const struct tp_summary *summary)
{
    struct tp_lateness lateness = {0};
    TP_FREED TP_ARRAY(struct side) sides = {0};
    for (size_t i = 0; i < summary->processes.count; i++) {
        struct tp_process_summary *process = summary->processes.items[i];
        TP_PUSH(lateness.members, tp_measure_member(process));
        if (!process->job)
            continue;
        lateness.members.items[i].operations = tp_arena_alloc(
            &lateness.memory, process->job->n_collectives * sizeof(struct tp_matched_operations));
        TP_EACH_OF(channel, process->job, channels)
            TP_PUSH(sides, (struct side){i, process->run, channel});
    }
    TP_SORT(sides, by_channel_and_member);
    for (size_t first = 0, end = 0; first < sides.count; first = end) {
        while (end < sides.count && by_channel(&sides.items[first], &sides.items[end]) == 0)
            end++;
        if (end - first > 1)
            match_channel(&lateness, sides.items + first, end - first);
    }
    TP_EACH(member, lateness.members)
        limit_to_ledger(member);
    return lateness;
}
