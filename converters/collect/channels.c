#include "converters/collect/channels.h"

#include "converters/knowledge/nccl.h"
#include "proto/hash.h"

enum {
    MAX_CHANNELS = 256,
    MAX_BLOCKS = 32,
    MAX_SAMPLE = 192,
    // Over all channels, in the summary.
    KEPT_BLOCKS = 512,
    KEPT_SAMPLE = 1536,
};

// Without padding, so that it can be a map's key.
struct key {
    uint64_t communicator;
    uint32_t sender;
    uint32_t receiver;
    uint64_t replayed;
};

struct channel {
    uint64_t total_ns;
    uint32_t shift;
    size_t block_count;
    size_t sample_count;
    struct tp_piece blocks[MAX_BLOCKS + 1];
    struct tp_piece sample[MAX_SAMPLE + 1];
};

size_t tp_widen_blocks(struct tp_piece *blocks, size_t count, uint32_t shift)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct tp_piece block = {blocks[i].key >> shift, blocks[i].duration_ns, blocks[i].tag};
        if (kept && blocks[kept - 1].key == block.key) {
            blocks[kept - 1].duration_ns += block.duration_ns;
            blocks[kept - 1].tag += block.tag;
        } else {
            blocks[kept++] = block;
        }
    }
    return kept;
}

static void limit_blocks(struct channel *channel, size_t most)
{
    for (; channel->block_count > most; channel->shift++)
        channel->block_count = tp_widen_blocks(channel->blocks, channel->block_count, 1);
}

// The piece with that key, which is inserted if it is new. There must be room for one more.
static struct tp_piece *piece_of(struct tp_piece *pieces, size_t *count, uint64_t key)
{
    size_t at;
    TP_FIRST_WHERE(at, *count, pieces[at].key >= key);
    if (at == *count || pieces[at].key != key) {
        memmove(&pieces[at + 1], &pieces[at], ((*count)++ - at) * sizeof *pieces);
        pieces[at] = (struct tp_piece){.key = key};
    }
    return &pieces[at];
}

static struct key key_of(const struct tp_collective *operation)
{
    struct key key = {.communicator = operation->communicator, .replayed = operation->replay != 0};
    if (tp_is_point_to_point(operation->function)) {
        bool sends = operation->function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_SEND;
        key.sender = 1 + (sends ? operation->group_rank : operation->peer);
        key.receiver = 1 + (sends ? operation->peer : operation->group_rank);
    }
    return key;
}

void tp_channels_add(struct tp_channels *channels, const struct tp_collective *operation, uint32_t row)
{
    struct key key = key_of(operation);
    channels->total_ns += operation->more ? 0 : operation->duration_ns;
    if (!operation->sequence || operation->group_size < 2 || (key.sender && key.sender == key.receiver))
        return;
    if (channels->by_key.entries.count == MAX_CHANNELS && !tp_map_get(&channels->by_key, &key, sizeof key))
        return;
    struct channel *channel = tp_map_value(&channels->by_key, &key, sizeof key, sizeof *channel);
    channel->total_ns += operation->duration_ns;

    const uint64_t place[] = {operation->sequence, operation->replay};
    uint64_t hash = XXH3_64bits(place, sizeof place);
    struct tp_piece *block =
        piece_of(channel->blocks, &channel->block_count, place[key.replayed] >> channel->shift);
    block->duration_ns += operation->duration_ns;
    block->tag += (uint32_t)hash;
    limit_blocks(channel, MAX_BLOCKS);

    *piece_of(channel->sample, &channel->sample_count, hash) =
        (struct tp_piece){hash, operation->duration_ns, row};
    channel->sample_count = TP_MIN(channel->sample_count, (size_t)MAX_SAMPLE);
}

static Tpagent__Pieces *encode_pieces(struct tp_arena *arena, const struct tp_piece *pieces, size_t count)
{
    Tpagent__Pieces *to = tp_arena_message(arena, &tpagent__pieces__descriptor);
    to->n_key = to->n_duration_ns = to->n_tag = count;
    to->key = tp_arena_alloc(arena, count * sizeof *to->key);
    to->duration_ns = tp_arena_alloc(arena, count * sizeof *to->duration_ns);
    to->tag = tp_arena_alloc(arena, count * sizeof *to->tag);
    for (size_t i = 0; i < count; i++) {
        to->key[i] = pieces[i].key;
        to->duration_ns[i] = pieces[i].duration_ns;
        to->tag[i] = pieces[i].tag;
    }
    return to;
}

void tp_channels_finish(struct tp_channels *channels, struct tp_arena *arena, Tpagent__JobPart *part)
{
    size_t count = part->n_channels = channels->by_key.entries.count;
    part->channels = tp_arena_alloc(arena, count * sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        const struct key *key = (const struct key *)channels->by_key.entries.items[i].key;
        struct channel *channel = channels->by_key.entries.items[i].value;
        limit_blocks(channel, KEPT_BLOCKS / count);
        Tpagent__Channel *to = part->channels[i] = tp_arena_message(arena, &tpagent__channel__descriptor);
        to->communicator = key->communicator;
        to->sender = key->sender;
        to->receiver = key->receiver;
        to->replayed = key->replayed != 0;
        to->total_ns = channel->total_ns;
        to->all_channels_ns = channels->total_ns;
        to->block_shift = channel->shift;
        to->blocks = encode_pieces(arena, channel->blocks, channel->block_count);
        to->sample =
            encode_pieces(arena, channel->sample, TP_MIN(channel->sample_count, KEPT_SAMPLE / count));
    }
    tp_map_release(&channels->by_key);
}
