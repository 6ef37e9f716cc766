// The tables of a frame. A column holds the bytes of its packed field, so a value is encoded once, as it
// comes.
#pragma once

#include "agent/core/bytes.h"
#include "proto/frame.h"
#include "proto/varint.h"

struct tp_column {
    struct tp_bytes bytes;
    // The value that the next delta refers to.
    uint64_t last;
    uint32_t length;
    bool has_nonzero;
};

struct tp_launch_columns {
    struct tp_column correlation, time_ns, site, arguments, range;
};

// Named as the fields in trace.proto.
struct tp_columns {
    struct tp_launch_columns carried, launches;
    struct {
        struct tp_column correlation, gap_ns, duration_ns, geometry, node, window, untimed;
    } executions;
    struct {
        struct tp_column failed, captured, finished, abandoned;
    } closures;
    struct {
        struct tp_column start_ns, duration_ns, bytes, kind, device, stream, graph;
    } transfers;
    struct {
        struct tp_column start_ns, duration_ns, range, thread, kind;
    } spans;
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

// For a uint32 field.
static inline void tp_column_add_unsigned(struct tp_column *column, uint64_t value)
{
    tp_append_varint(&column->bytes, value);
    column->length++;
    column->has_nonzero |= value != 0;
}

// For a sint64 field.
static inline void tp_column_add(struct tp_column *column, uint64_t value)
{
    tp_column_add_unsigned(column, value << 1 ^ -(value >> 63));
}

static inline void tp_column_add_delta(struct tp_column *column, uint64_t value)
{
    tp_column_add(column, value - column->last);
    column->last = value;
}

// Starts a length-prefixed field. The caller appends its content.
void tp_append_field_start(struct tp_bytes *packed, uint32_t number, size_t size);

// Appends the tables as fields of a Frame, and lists where their measured times lie. Returns how many places
// that is. Sets packed->failed if a column is incomplete.
size_t tp_columns_pack(const struct tp_columns *columns, struct tp_bytes *packed,
                       struct tp_noise noise[TP_COLUMN_COUNT]);
void tp_columns_clear(struct tp_columns *columns);
