#include "agent/writer/batch.h"

#include "agent/core/losses.h"
#include "agent/core/settings.h"
#include "agent/core/utf8.h"

#include <errno.h>

enum {
    MAX_ROWS = 1 << 16,
    MAX_PACKED_BYTES = 2 << 20,
    DEFLATE_LEVEL = 1,
    // Of Frame.dictionary.
    DICTIONARY_FIELD = 4,
};

struct tp_batch tp_batch = {.totals = TPAGENT__TOTALS__INIT};
static struct tp_bytes packed;
static uint64_t runs_before;

// NOLINTNEXTLINE(misc-no-recursion): bounded by the schema.
static void repair_strings(ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_STRING && field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        void **items = (void **)((char *)message + field->offset);
        const void *quantifier = (char *)message + field->quantifier_offset;
        size_t count =
            field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF ? *(const uint32_t *)quantifier == field->id : 1;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(const size_t *)quantifier;
            items = (void **)*items;
        }
        for (size_t item = 0; item < count && items[item]; item++) {
            if (field->type == PROTOBUF_C_TYPE_STRING)
                tp_utf8_repair(items[item]);
            else
                repair_strings(items[item]);
        }
    }
}

void tp_pack(struct tp_bytes *buffer, ProtobufCMessage *message)
{
    repair_strings(message);
    uint8_t *space = tp_bytes_extend(buffer, protobuf_c_message_get_packed_size(message));
    if (space)
        protobuf_c_message_pack(message, space);
}

void tp_batch_add_transfer(const struct tp_gpu_event *transfer)
{
    if (!transfer->start_ns || transfer->end_ns < transfer->start_ns) {
        tp_add_relaxed(&tp_lost.transfers, 1);
        return;
    }
    __typeof__(tp_batch.columns.transfers) *table = &tp_batch.columns.transfers;
    tp_column_add_delta(&table->start_ns, transfer->start_ns);
    tp_column_add(&table->duration_ns, transfer->end_ns - transfer->start_ns);
    tp_column_add(&table->bytes, transfer->bytes);
    tp_column_add(&table->kind, transfer->transfer_kind);
    tp_column_add(&table->device, transfer->device);
    tp_column_add(&table->stream, transfer->stream);
    tp_column_add(&table->graph, transfer->graph);
    tp_batch_count_row();
}

void tp_batch_add_span(const struct tp_span_record *span, uint32_t range)
{
    __typeof__(tp_batch.columns.spans) *table = &tp_batch.columns.spans;
    tp_column_add_delta(&table->start_ns, span->start_ns);
    tp_column_add(&table->duration_ns, span->end_ns - span->start_ns);
    tp_column_add_delta(&table->range, range);
    tp_column_add_delta(&table->thread, span->thread);
    tp_column_add(&table->kind, span->kind);
    tp_batch_count_row();
}

uint64_t tp_batch_runs(void)
{
    return tp_batch.totals.runs - runs_before;
}

// Under a small disk cap, a frame must still be a small part of it.
bool tp_batch_is_full(void)
{
    return tp_batch.rows >= tp_min(MAX_ROWS, tp_settings.max_disk / 128) ||
           tp_batch.parts.size + tp_batch.dictionary.size >=
               tp_min(MAX_PACKED_BYTES, tp_settings.max_disk / 2);
}

static void pack_totals(Tpagent__End *end)
{
    Tpagent__Frame frame = TPAGENT__FRAME__INIT;
    frame.monotonic_ns = tp_now();
    frame.wall_ns = tp_clock_ns(CLOCK_REALTIME);
    frame.totals = &tp_batch.totals;
    frame.end = end;
    tp_pack(&packed, &frame.base);
}

uint8_t *tp_batch_encode(Tpagent__End *end, size_t *size)
{
    tp_bytes_append(&packed, tp_batch.parts.data, tp_batch.parts.size);
    tp_append_field_start(&packed, DICTIONARY_FIELD, tp_batch.dictionary.size);
    tp_bytes_append(&packed, tp_batch.dictionary.data, tp_batch.dictionary.size);
    pack_totals(end);
    struct tp_noise noise[TP_COLUMN_COUNT];
    size_t noise_count = tp_columns_pack(&tp_batch.columns, &packed, noise);
    errno = ENOMEM;
    if (packed.failed || tp_batch.parts.failed || tp_batch.dictionary.failed)
        return NULL;
    return tp_frame_encode_packed(&(struct tp_packed){packed.data, packed.size, noise, noise_count},
                                  DEFLATE_LEVEL, size);
}

void tp_batch_count_as_lost(void)
{
    tp_batch.totals.unwritten_runs += tp_batch_runs();
    tp_add_relaxed(&tp_lost.transfers, tp_batch.columns.transfers.bytes.length);
    tp_add_relaxed(&tp_lost.spans, tp_batch.columns.spans.range.length);
}

void tp_batch_clear(void)
{
    tp_bytes_recycle(&packed);
    tp_bytes_recycle(&tp_batch.parts);
    tp_bytes_recycle(&tp_batch.dictionary);
    tp_columns_clear(&tp_batch.columns);
    tp_batch.rows = 0;
    tp_batch.has_news = false;
    runs_before = tp_batch.totals.runs;
}
