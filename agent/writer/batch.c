#include "agent/writer/batch.h"

#include "agent/core/settings.h"
#include "common/utf8.h"

#include <errno.h>

enum {
    MAX_ROWS = 1 << 16,
    MAX_PACKED_BYTES = 2 << 20,
    DEFLATE_LEVEL = 1,
    // Of Frame.dictionary.
    DICTIONARY_FIELD = 4,
};

static struct {
    // Packed Frame and Dictionary messages.
    struct tp_bytes parts;
    struct tp_bytes dictionary;
    struct tp_columns columns;
    size_t rows;
    bool has_news;
    struct tp_bytes packed;
} batch;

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

static void pack(struct tp_bytes *buffer, ProtobufCMessage *message)
{
    repair_strings(message);
    uint8_t *space = tp_bytes_extend(buffer, protobuf_c_message_get_packed_size(message));
    if (space)
        protobuf_c_message_pack(message, space);
}

void tp_batch_add_part(Tpagent__Frame *part)
{
    pack(&batch.parts, &part->base);
    batch.has_news = true;
}

void tp_batch_add_entries(Tpagent__Dictionary *entries)
{
    pack(&batch.dictionary, &entries->base);
    batch.has_news = true;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADD_VALUE(table, name, type, flags)                                                                  \
    if (!((flags)&TP_LIST))                                                                                  \
        tp_column_add(&batch.columns.table.name, row->name, flags);
// NOLINTEND(bugprone-macro-parentheses)
#define DEFINE_ADD(table, kind, Message)                                                                     \
    void tp_batch_add_##table(const struct tp_##kind##_row *row)                                             \
    {                                                                                                        \
        TP_COLUMNS_##kind(ADD_VALUE, table) batch.rows++;                                                    \
        batch.has_news = true;                                                                               \
    }
TP_ROW_TABLES(DEFINE_ADD)

void tp_batch_add_carried(const struct tp_launch_row *row)
{
    TP_COLUMNS_launch(ADD_VALUE, carried)
}

void tp_batch_add_to_list(size_t column, uint64_t value)
{
    tp_column_add(tp_column_at(&batch.columns, column), value, tp_column_flags(column));
}

uint32_t tp_batch_length(size_t column)
{
    return tp_column_at(&batch.columns, column)->length;
}

void tp_batch_spoil(void)
{
    batch.dictionary.failed = true;
}

size_t tp_batch_dictionary_size(void)
{
    return batch.dictionary.size;
}

bool tp_batch_take_news(void)
{
    bool has_news = batch.has_news;
    batch.has_news = false;
    return has_news;
}

// Under a small disk cap, a frame must still be a small part of it.
bool tp_batch_is_full(void)
{
    return batch.rows >= tp_min(MAX_ROWS, tp_settings.max_disk / 128) ||
           batch.parts.size + batch.dictionary.size >= tp_min(MAX_PACKED_BYTES, tp_settings.max_disk / 2);
}

static void pack_totals(Tpagent__Totals *totals, Tpagent__End *end)
{
    Tpagent__Frame frame = TPAGENT__FRAME__INIT;
    frame.monotonic_ns = tp_now();
    frame.wall_ns = tp_clock_ns(CLOCK_REALTIME);
    frame.totals = totals;
    frame.end = end;
    pack(&batch.packed, &frame.base);
}

uint8_t *tp_batch_encode(Tpagent__Totals *totals, Tpagent__End *end, size_t *size)
{
    tp_bytes_append(&batch.packed, batch.parts.data, batch.parts.size);
    tp_append_field_start(&batch.packed, DICTIONARY_FIELD, batch.dictionary.size);
    tp_bytes_append(&batch.packed, batch.dictionary.data, batch.dictionary.size);
    pack_totals(totals, end);
    struct tp_noise noise[TP_COLUMN_COUNT];
    size_t noise_count = tp_columns_pack(&batch.columns, &batch.packed, noise);
    errno = ENOMEM;
    if (batch.packed.failed || batch.parts.failed || batch.dictionary.failed)
        return NULL;
    return tp_frame_encode_packed(
        &(struct tp_packed){batch.packed.data, batch.packed.size, noise, noise_count}, DEFLATE_LEVEL, size);
}

void tp_batch_clear(void)
{
    tp_bytes_recycle(&batch.packed);
    tp_bytes_recycle(&batch.parts);
    tp_bytes_recycle(&batch.dictionary);
    tp_columns_clear(&batch.columns);
    batch.rows = 0;
}
