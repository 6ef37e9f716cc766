// The frame that is being filled.
//
// Protobuf merges messages that are written end to end, so small parts are packed as they come, and only the
// columns wait for the end of the frame.
#pragma once

#include "agent/core/channel/records.h"
#include "agent/writer/columns.h"

struct tp_batch {
    // Packed Frame and Dictionary messages.
    struct tp_bytes parts;
    struct tp_bytes dictionary;
    struct tp_columns columns;
    size_t rows;
    bool has_news;
    // Outlives the frame.
    Tpagent__Totals totals;
};

extern struct tp_batch tp_batch;

static inline void tp_batch_count_row(void)
{
    tp_batch.rows++;
    tp_batch.has_news = true;
}

// Packs the message at the end of the buffer, after replacing invalid UTF-8 in its strings, in place.
void tp_pack(struct tp_bytes *buffer, ProtobufCMessage *message);

#define TP_PACK_ONE(buffer, Type, initializer, field, item)                                                  \
    do {                                                                                                     \
        Type holder = initializer;                                                                           \
        __typeof__(*holder.field) only = item;                                                               \
        holder.field = &only;                                                                                \
        holder.n_##field = 1;                                                                                \
        tp_pack(buffer, &holder.base);                                                                       \
        tp_batch.has_news = true;                                                                            \
    } while (0)

// Each adds one item to a repeated field, of the Frame or of its Dictionary.
#define TP_BATCH_ADD(field, item)                                                                            \
    TP_PACK_ONE(&tp_batch.parts, Tpagent__Frame, TPAGENT__FRAME__INIT, field, item)
#define TP_BATCH_DEFINE(field, item)                                                                         \
    TP_PACK_ONE(&tp_batch.dictionary, Tpagent__Dictionary, TPAGENT__DICTIONARY__INIT, field, item)

void tp_batch_add_transfer(const struct tp_gpu_event *transfer);
void tp_batch_add_span(const struct tp_span_record *span, uint32_t range);

uint64_t tp_batch_runs(void);
bool tp_batch_is_full(void);

// Returns the frame's bytes, which the caller frees, or NULL with errno set. end may be NULL.
uint8_t *tp_batch_encode(Tpagent__End *end, size_t *size);
void tp_batch_count_as_lost(void);
void tp_batch_clear(void);
