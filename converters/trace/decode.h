// Decodes a segment's frame, and checks everything about it that needs no other frame.
#pragma once

#include "converters/util/base.h"
#include "proto/tables.h"
#include "proto/trace.pb-c.h"

struct tp_frame_fault {
    char text[96];
    // The frame exceeds one of the format's limits, and is not merely malformed.
    bool beyond_limit;
};

// As tp_arena_unpack, but several times as fast: see columns.c. A column of launches or runs ends with the
// first row beyond TP_MAX_ROWS.
const Tpagent__Frame *tp_unpack_frame(struct tp_arena *arena, const struct tp_buffer *message);

// Resets arena and decodes into it. The result has totals, and the columns of each table have one length
// unless they are optional and empty. Returns NULL and fills fault otherwise.
const Tpagent__Frame *tp_decode_frame(struct tp_arena *arena, const struct tp_buffer *message,
                                      struct tp_frame_fault *fault);

#define TP_LONGEST_COLUMN(table, name, type, flags)                                                          \
    rows = (flags)&TP_LIST ? rows : TP_MAX(rows, (table)->n_##name);
#define TP_STEP_COLUMN(table, name, type, flags)                                                             \
    if (!((flags)&TP_LIST) && (!((flags)&TP_OPTIONAL) || (table)->n_##name))                                 \
        row->name = ((flags)&TP_DELTA ? row->name : 0) + (uint64_t)(table)->name[index];

// tp_KIND_rows counts the rows of a table, which may be NULL. tp_next_KIND turns the row before index, or a
// zeroed one, into the row at index.
#define TP_ROW_READER(field, kind, Message)                                                                  \
    static inline size_t tp_##kind##_rows(const Tpagent__##Message *table)                                   \
    {                                                                                                        \
        size_t rows = 0;                                                                                     \
        if (!table)                                                                                          \
            return rows;                                                                                     \
        TP_COLUMNS_##kind(TP_LONGEST_COLUMN, table) return rows;                                             \
    }                                                                                                        \
    static inline void tp_next_##kind(const Tpagent__##Message *table, size_t index,                         \
                                      struct tp_##kind##_row *row)                                           \
    {                                                                                                        \
        TP_COLUMNS_##kind(TP_STEP_COLUMN, table)                                                             \
    }
TP_ROW_TABLES(TP_ROW_READER)
