// Nearly all of a trace is the columns of its launches and runs, on which protobuf-c is slow. So those
// columns are cut out of the message and read here. protobuf-c reads and checks all that is left, and the
// columns are then put in their places.
#include "converters/trace/decode.h"

#include "proto/format_limits.h"
#include "proto/varint.h"

struct field {
    // NULL if it is unknown.
    const ProtobufCFieldDescriptor *type;
    ProtobufCWireType wire_type;
    // Where its tag begins, and then its content.
    const uint8_t *start, *data, *end;
};

struct column {
    const ProtobufCFieldDescriptor *table, *type;
    int64_t *values;
    size_t count, capacity;
};

typedef TP_ARRAY(struct column) column_list;

// Moves on to the field that begins at field->end. False if that is malformed.
static bool next_field(struct field *field, const ProtobufCMessageDescriptor *message, const uint8_t *end)
{
    const uint8_t *at = field->start = field->end;
    uint64_t tag, size = 0;
    if (!tp_varint_get(&at, end, &tag) || tag / 8 > INT32_MAX)
        return false;
    field->type = protobuf_c_message_descriptor_get_field(message, (unsigned)(tag / 8));
    field->wire_type = tag % 8;
    field->data = at;
    if (field->wire_type == PROTOBUF_C_WIRE_TYPE_VARINT) {
        field->end = at;
        return tp_varint_get(&field->end, end, &size);
    }
    if (field->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        size = field->wire_type == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : 4;
    else if (!tp_varint_get(&field->data, end, &size))
        return false;
    field->end = field->data + TP_MIN(size, (size_t)(end - field->data));
    return size == (size_t)(field->end - field->data);
}

static struct column *column_of(column_list *columns, const struct field *table, const struct field *field)
{
    TP_EACH(column, *columns)
        if (column->type == field->type)
            return column;
    TP_PUSH(*columns, (struct column){.table = table->type, .type = field->type});
    return &columns->items[columns->count - 1];
}

// A column may come in any number of pieces, down to single values.
static bool append(struct tp_arena *arena, struct column *column, const uint8_t *at, const uint8_t *end)
{
    size_t count = column->count, most = TP_MIN(count + (size_t)(end - at), (size_t)TP_MAX_ROWS + 1);
    int64_t *values = column->values;
    if (most > column->capacity) {
        column->capacity = most + count;
        if (!(values = tp_arena_take(arena, column->capacity * sizeof *values)))
            return false;
        column->values = count ? memcpy(values, column->values, count * sizeof *values) : values;
    }
    while (at < end && count < most) {
        uint64_t zigzag = *at;
        if (zigzag < 0x80)
            at++;
        else if (!tp_varint_get(&at, end, &zigzag))
            return false;
        values[count++] = (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
    }
    column->count = count;
    return true;
}

// Takes the table's columns, and writes it to rest without them.
static bool cut_table(struct tp_arena *arena, column_list *columns, const struct field *table,
                      struct tp_buffer *rest)
{
    TP_SCOPED(tp_buffer) others = {0};
    for (struct field field = {.end = table->data}; field.end < table->end;) {
        if (!next_field(&field, table->type->descriptor, table->end))
            return false;
        bool has_varints = field.wire_type == PROTOBUF_C_WIRE_TYPE_VARINT ||
                           field.wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
        bool is_column = field.type && field.type->label == PROTOBUF_C_LABEL_REPEATED &&
                         field.type->type == PROTOBUF_C_TYPE_SINT64;
        if (!has_varints || !is_column)
            tp_buffer_add(&others, field.start, (size_t)(field.end - field.start));
        else if (!append(arena, column_of(columns, table, &field), field.data, field.end))
            return false;
    }
    uint8_t head[2 * TP_MAX_VARINT_BYTES];
    uint8_t *length = tp_varint_put(head, 8 * table->type->id + table->wire_type);
    tp_buffer_add(rest, head, (size_t)(tp_varint_put(length, others.size) - head));
    tp_buffer_add(rest, others.data, others.size);
    return true;
}

static bool is_large_table(const struct field *field)
{
    return field->type && field->wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED &&
           (field->type->offset == offsetof(Tpagent__Frame, launches) ||
            field->type->offset == offsetof(Tpagent__Frame, executions));
}

const Tpagent__Frame *tp_unpack_frame(struct tp_arena *arena, const struct tp_buffer *message)
{
    const uint8_t *start = (const uint8_t *)message->data, *end = start + message->size;
    TP_FREED column_list columns = {0};
    TP_SCOPED(tp_buffer) rest = {0};
    const uint8_t *uncopied = start;
    for (struct field field = {.end = start}; field.end < end;) {
        if (!next_field(&field, &tpagent__frame__descriptor, end))
            return NULL;
        if (!is_large_table(&field))
            continue;
        tp_buffer_add(&rest, uncopied, (size_t)(field.start - uncopied));
        uncopied = field.end;
        if (!cut_table(arena, &columns, &field, &rest))
            return NULL;
    }
    if (uncopied == start)
        return tp_arena_unpack(arena, &tpagent__frame__descriptor, start, message->size);
    tp_buffer_add(&rest, uncopied, (size_t)(end - uncopied));
    char *frame = tp_arena_unpack(arena, &tpagent__frame__descriptor, rest.data, rest.size);
    for (size_t i = 0; frame && i < columns.count; i++) {
        const struct column *column = &columns.items[i];
        char *table = *(char **)(frame + column->table->offset);
        *(int64_t **)(table + column->type->offset) = column->values;
        *(size_t *)(table + column->type->quantifier_offset) = column->count;
    }
    return (const Tpagent__Frame *)frame;
}
