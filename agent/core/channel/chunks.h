// One fixed pool of chunks. A thread borrows one and appends records to it without a lock; the writer reads
// behind it and returns the chunk to the pool once it is closed and read.
#pragma once

#include "agent/core/channel/records.h"

enum {
    TP_CHUNK_COUNT = 512,
    TP_CHUNK_BYTES = 32 << 10,
};

// Owned by one thread. A zeroed one holds no chunk.
struct tp_chunk_cursor {
    struct tp_chunk *chunk;
    uint32_t used;
};

// Copies a record into the thread's chunk. False, at once, when the pool is empty.
bool tp_chunks_append(struct tp_chunk_cursor *cursor, const struct tp_record *record);
void tp_chunks_close(struct tp_chunk_cursor *cursor);

// For the writer. Reading is split in two so that it can take in between the definitions that these records
// need.
void tp_chunks_snapshot(void);
void tp_chunks_read_snapshot(void (*consume)(const struct tp_record *record));

// For a forked child, which has one thread.
void tp_chunks_reset(void);
