#include "agent/core/channel/chunks.h"

#include "agent/core/channel/queue.h"

#include <stdalign.h>
#include <stdlib.h>

enum {
    CLOSED = 1 << 30,
    WORDS = TP_CHUNK_COUNT / 64,
    // The records lie in another core's cache.
    PREFETCH_BYTES = 1024,
};

struct tp_chunk {
    // Bytes that hold whole records, plus CLOSED once no more will come. Released by the thread that appends,
    // and acquired by tp_chunks_snapshot.
    alignas(64) _Atomic uint32_t published;
    // When it was borrowed, relative to other chunks. Written before the first record is published.
    uint64_t serial;
};

static struct {
    struct tp_chunk chunks[TP_CHUNK_COUNT];
    // Untouched chunks cost no memory, and the lowest free one is always taken.
    alignas(4096) uint8_t memory[TP_CHUNK_COUNT][TP_CHUNK_BYTES];
    _Atomic uint64_t borrowed[WORDS];
    _Atomic uint64_t next_serial;
} pool;

// The writer's own.
static struct {
    uint32_t consumed[TP_CHUNK_COUNT];
    struct pending {
        uint32_t index;
        uint32_t published;
    } snapshot[TP_CHUNK_COUNT];
    size_t snapshot_count;
} reader;

static struct tp_chunk *borrow(void)
{
    for (unsigned word = 0; word < WORDS; word++) {
        uint64_t taken = tp_load_relaxed(&pool.borrowed[word]);
        while (~taken) {
            unsigned bit = (unsigned)__builtin_ctzll(~taken);
            taken = atomic_fetch_or(&pool.borrowed[word], UINT64_C(1) << bit);
            if (taken >> bit & 1)
                continue;
            // Under pressure, one system call in 2 MB is better than a loss.
            if (word > 0 && bit == 0)
                tp_worker_wake(&tp_writer_worker);
            struct tp_chunk *chunk = &pool.chunks[word * 64 + bit];
            chunk->serial = atomic_fetch_add(&pool.next_serial, 1);
            return chunk;
        }
    }
    return NULL;
}

void tp_chunks_close(struct tp_chunk_cursor *cursor)
{
    if (cursor->chunk)
        tp_store_release(&cursor->chunk->published, cursor->used | CLOSED);
    *cursor = (struct tp_chunk_cursor){0};
}

bool tp_chunks_append(struct tp_chunk_cursor *cursor, const struct tp_record *record)
{
    if (!cursor->chunk || cursor->used + record->size > TP_CHUNK_BYTES) {
        tp_chunks_close(cursor);
        cursor->chunk = borrow();
        if (!cursor->chunk)
            return false;
    }
    memcpy(pool.memory[cursor->chunk - pool.chunks] + cursor->used, record, record->size);
    cursor->used += record->size;
    tp_store_release(&cursor->chunk->published, cursor->used);
    return true;
}

static int by_serial(const void *left, const void *right)
{
    uint64_t a = pool.chunks[((const struct pending *)left)->index].serial;
    uint64_t b = pool.chunks[((const struct pending *)right)->index].serial;
    return (a > b) - (a < b);
}

void tp_chunks_snapshot(void)
{
    reader.snapshot_count = 0;
    for (unsigned word = 0; word < WORDS; word++) {
        for (uint64_t taken = tp_load_acquire(&pool.borrowed[word]); taken; taken &= taken - 1) {
            uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(taken);
            uint32_t published = tp_load_acquire(&pool.chunks[index].published);
            if (published != reader.consumed[index])
                reader.snapshot[reader.snapshot_count++] = (struct pending){index, published};
        }
    }
    qsort(reader.snapshot, reader.snapshot_count, sizeof *reader.snapshot, by_serial);
}

void tp_chunks_read_snapshot(void (*consume)(const struct tp_record *record))
{
    for (size_t i = 0; i < reader.snapshot_count; i++) {
        uint32_t index = reader.snapshot[i].index;
        while (reader.consumed[index] < (reader.snapshot[i].published & ~CLOSED)) {
            const struct tp_record *record = (const void *)(pool.memory[index] + reader.consumed[index]);
            if (reader.consumed[index] + PREFETCH_BYTES + 64 < (reader.snapshot[i].published & ~CLOSED)) {
                __builtin_prefetch((const char *)record + PREFETCH_BYTES);
                __builtin_prefetch((const char *)record + PREFETCH_BYTES + 64);
            }
            consume(record);
            reader.consumed[index] += record->size;
        }
        if (reader.snapshot[i].published & CLOSED) {
            reader.consumed[index] = 0;
            tp_store_relaxed(&pool.chunks[index].published, 0);
            atomic_fetch_and(&pool.borrowed[index / 64], ~(UINT64_C(1) << index % 64));
        }
    }
}

void tp_chunks_reset(void)
{
    for (unsigned i = 0; i < TP_CHUNK_COUNT; i++)
        tp_store_relaxed(&pool.chunks[i].published, 0);
    for (unsigned word = 0; word < WORDS; word++)
        tp_store_relaxed(&pool.borrowed[word], 0);
}
