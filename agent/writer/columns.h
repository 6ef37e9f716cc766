// The tables of a frame. A column holds the bytes of its packed field, so a value is encoded once, as it
// comes.
#pragma once

#include "agent/core/bytes.h"
#include "proto/frame.h"
#include "proto/tables.h"
#include "proto/varint.h"

struct tp_column {
    struct tp_bytes bytes;
    // The value that the next delta refers to.
    uint64_t last;
    uint32_t length;
    bool has_nonzero;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TP_COLUMN_MEMBER(table, name, type, flags) struct tp_column name;
#define TP_TABLE_MEMBER(table, kind, Message)                                                                \
    struct {                                                                                                 \
        TP_COLUMNS_##kind(TP_COLUMN_MEMBER, table)                                                           \
    } table;
// NOLINTEND(bugprone-macro-parentheses)

struct tp_columns {
    TP_FRAME_TABLES(TP_TABLE_MEMBER)
};

enum {
    TP_COLUMN_COUNT = sizeof(struct tp_columns) / sizeof(struct tp_column),
};

static inline void tp_append_varint(struct tp_bytes *buffer, uint64_t value)
{
    uint8_t *at = tp_bytes_extend(buffer, TP_MAX_VARINT_BYTES);
    if (!at)
        return;
    at = tp_varint_put(at, value);
    buffer->size = (size_t)(at - buffer->data);
}

static inline void tp_column_add(struct tp_column *column, uint64_t value, unsigned flags)
{
    uint64_t stored = flags & TP_DELTA ? value - column->last : value;
    column->last = value;
    // A list of plain numbers is a uint32 field. All others are sint64, which protobuf zigzag-codes.
    tp_append_varint(&column->bytes, flags == TP_LIST ? stored : stored << 1 ^ -(stored >> 63));
    column->length++;
    column->has_nonzero |= stored != 0;
}

struct tp_column *tp_column_at(const struct tp_columns *columns, size_t index);
unsigned tp_column_flags(size_t index);

// Starts a length-prefixed field. The caller appends its content.
void tp_append_field_start(struct tp_bytes *packed, uint32_t number, size_t size);

// Appends the tables as fields of a Frame, and lists where their measured times lie. Returns how many places
// that is. Sets packed->failed if a column is incomplete.
size_t tp_columns_pack(const struct tp_columns *columns, struct tp_bytes *packed,
                       struct tp_noise noise[TP_COLUMN_COUNT]);
void tp_columns_clear(struct tp_columns *columns);
