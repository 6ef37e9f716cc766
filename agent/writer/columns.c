#include "agent/writer/columns.h"

#include "proto/trace.pb-c.h"

struct field {
    const char *table;
    const char *name;
    size_t offset;
    unsigned flags;
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): a member designator takes none.
#define FIELD(table, name, type, flags) {#table, #name, offsetof(struct tp_columns, table.name), flags},
#define FIELDS(table, kind, Message) TP_COLUMNS_##kind(FIELD, table)
static const struct field fields[] = {TP_FRAME_TABLES(FIELDS)};

static struct tp_column *column_of(const struct tp_columns *columns, const struct field *field)
{
    return (struct tp_column *)((const char *)columns + field->offset);
}

struct tp_column *tp_column_at(const struct tp_columns *columns, size_t index)
{
    return column_of(columns, &fields[index]);
}

unsigned tp_column_flags(size_t index)
{
    return fields[index].flags;
}

static uint32_t number_of(const ProtobufCFieldDescriptor *table, const struct field *field)
{
    return protobuf_c_message_descriptor_get_field_by_name(table->descriptor, field->name)->id;
}

// 0 for a column that is left out.
static size_t packed_size(const struct tp_columns *columns, const ProtobufCFieldDescriptor *table,
                          const struct field *field)
{
    const struct tp_column *column = column_of(columns, field);
    if (!(field->flags & TP_OPTIONAL ? column->has_nonzero : column->length))
        return 0;
    return tp_varint_size(number_of(table, field) << 3) + tp_varint_size(column->bytes.size) +
           column->bytes.size;
}

void tp_append_field_start(struct tp_bytes *packed, uint32_t number, size_t size)
{
    tp_append_varint(packed, number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    tp_append_varint(packed, size);
}

static size_t pack_table(const struct tp_columns *columns, const struct field *first, const struct field *end,
                         struct tp_bytes *packed, struct tp_noise *noise)
{
    const ProtobufCFieldDescriptor *table =
        protobuf_c_message_descriptor_get_field_by_name(&tpagent__frame__descriptor, first->table);
    size_t size = 0;
    size_t noise_count = 0;
    for (const struct field *field = first; field < end; field++)
        size += packed_size(columns, table, field);
    if (size)
        tp_append_field_start(packed, table->id, size);
    for (const struct field *field = first; field < end; field++) {
        const struct tp_bytes *bytes = &column_of(columns, field)->bytes;
        packed->failed |= bytes->failed;
        if (!packed_size(columns, table, field))
            continue;
        tp_append_field_start(packed, number_of(table, field), bytes->size);
        if (field->flags & TP_MEASURED)
            noise[noise_count++] = (struct tp_noise){packed->size, bytes->size};
        tp_bytes_append(packed, bytes->data, bytes->size);
    }
    return noise_count;
}

size_t tp_columns_pack(const struct tp_columns *columns, struct tp_bytes *packed,
                       struct tp_noise noise[TP_COLUMN_COUNT])
{
    size_t noise_count = 0;
    for (const struct field *first = fields, *end = first; first < fields + TP_COLUMN_COUNT; first = end) {
        while (end < fields + TP_COLUMN_COUNT && strcmp(end->table, first->table) == 0)
            end++;
        noise_count += pack_table(columns, first, end, packed, noise + noise_count);
    }
    return noise_count;
}

void tp_columns_clear(struct tp_columns *columns)
{
    for (const struct field *field = fields; field < fields + TP_COLUMN_COUNT; field++) {
        struct tp_column *column = column_of(columns, field);
        tp_bytes_recycle(&column->bytes);
        *column = (struct tp_column){.bytes = column->bytes};
    }
}
