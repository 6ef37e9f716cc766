#include "agent/writer/columns.h"

#include "proto/trace.pb-c.h"

enum {
    // Left out when all its values are 0.
    OPTIONAL = 1,
    MEASURED = 2,
};

struct field {
    const char *table;
    const char *name;
    size_t offset;
    unsigned flags;
};

// NOLINTBEGIN(bugprone-macro-parentheses): a member designator takes none.
#define FIELD(table, name, flags)                                                                            \
    {                                                                                                        \
#table, #name, offsetof(struct tp_columns, table.name), flags                                        \
    }
// NOLINTEND(bugprone-macro-parentheses)

// A table's fields stand together.
static const struct field fields[] = {
    FIELD(carried, correlation, 0),
    FIELD(carried, time_ns, MEASURED),
    FIELD(carried, site, 0),
    FIELD(carried, arguments, OPTIONAL),
    FIELD(carried, range, OPTIONAL),

    FIELD(launches, correlation, 0),
    FIELD(launches, time_ns, MEASURED),
    FIELD(launches, site, 0),
    FIELD(launches, arguments, OPTIONAL),
    FIELD(launches, range, OPTIONAL),

    FIELD(executions, correlation, 0),
    FIELD(executions, gap_ns, MEASURED),
    FIELD(executions, duration_ns, MEASURED),
    FIELD(executions, geometry, 0),
    FIELD(executions, node, OPTIONAL),
    FIELD(executions, window, OPTIONAL),
    FIELD(executions, untimed, 0),

    FIELD(closures, failed, 0),
    FIELD(closures, captured, 0),
    FIELD(closures, finished, 0),
    FIELD(closures, abandoned, 0),

    FIELD(transfers, start_ns, MEASURED),
    FIELD(transfers, duration_ns, MEASURED),
    FIELD(transfers, bytes, 0),
    FIELD(transfers, kind, OPTIONAL),
    FIELD(transfers, device, OPTIONAL),
    FIELD(transfers, stream, OPTIONAL),
    FIELD(transfers, graph, OPTIONAL),

    FIELD(spans, start_ns, MEASURED),
    FIELD(spans, duration_ns, MEASURED | OPTIONAL),
    FIELD(spans, range, 0),
    FIELD(spans, thread, 0),
    FIELD(spans, kind, OPTIONAL),
};
_Static_assert(TP_COUNT(fields) == TP_COLUMN_COUNT, "every column has a field");

static struct tp_column *column_of(const struct tp_columns *columns, const struct field *field)
{
    return (struct tp_column *)((const char *)columns + field->offset);
}

static size_t varint_size(uint64_t value)
{
    size_t size = 1;
    for (; value > 0x7f; value >>= 7)
        size++;
    return size;
}

// 0 for a column that is left out. Field numbers below 16 take one byte.
static size_t packed_size(const struct tp_columns *columns, const struct field *field)
{
    const struct tp_column *column = column_of(columns, field);
    bool is_written = field->flags & OPTIONAL ? column->has_nonzero : column->length;
    return is_written ? 1 + varint_size(column->bytes.size) + column->bytes.size : 0;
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
        size += packed_size(columns, field);
    if (size)
        tp_append_field_start(packed, table->id, size);
    for (const struct field *field = first; field < end; field++) {
        const struct tp_bytes *bytes = &column_of(columns, field)->bytes;
        packed->failed |= bytes->failed;
        if (!packed_size(columns, field))
            continue;
        uint32_t number = protobuf_c_message_descriptor_get_field_by_name(table->descriptor, field->name)->id;
        tp_append_field_start(packed, number, bytes->size);
        if (field->flags & MEASURED)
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
