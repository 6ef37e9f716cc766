// The frame that is being filled.
//
// Protobuf merges messages that are written end to end, so small parts are packed as they come, and only the
// columns wait for the end of the frame.
#pragma once

#include "agent/core/channel/records.h"
#include "agent/writer/columns.h"

// tp_batch_add_TABLE(row) for each table of proto/tables.h.
#define TP_DECLARE_ADD(table, kind, Message) void tp_batch_add_##table(const struct tp_##kind##_row *row);
TP_ROW_TABLES(TP_DECLARE_ADD)
// Unlike the others, it is no news.
void tp_batch_add_carried(const struct tp_launch_row *row);

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments name members.
#define TP_COLUMN(table, name) (offsetof(struct tp_columns, table.name) / sizeof(struct tp_column))
// Each takes a TP_COLUMN.
void tp_batch_add_to_list(size_t column, uint64_t value);
uint32_t tp_batch_length(size_t column);

// These replace invalid UTF-8 in the message's strings, in place.
void tp_batch_add_part(Tpagent__Frame *part);
void tp_batch_add_entries(Tpagent__Dictionary *entries);

// Each adds one item to a repeated field, of the Frame or of its Dictionary.
#define TP_BATCH_ADD(field, item)                                                                            \
    tp_batch_add_part(                                                                                       \
        &(Tpagent__Frame){PROTOBUF_C_MESSAGE_INIT(&tpagent__frame__descriptor), TP_ONE(Frame, field, item)})
#define TP_BATCH_DEFINE(field, item)                                                                         \
    tp_batch_add_entries(&(Tpagent__Dictionary){PROTOBUF_C_MESSAGE_INIT(&tpagent__dictionary__descriptor),   \
                                                TP_ONE(Dictionary, field, item)})
#define TP_ONE(Type, field, item)                                                                            \
    .n_##field = 1, .field = &(__typeof__(*((Tpagent__##Type *)0)->field))                                   \
    {                                                                                                        \
        item                                                                                                 \
    }

// Memory ran out for an entry that rows refer to, so the frame must not be written.
void tp_batch_spoil(void);
size_t tp_batch_dictionary_size(void);
bool tp_batch_is_full(void);
// Whether anything was added since the last call.
bool tp_batch_take_news(void);

// Returns the frame's bytes, which the caller frees, or NULL with errno set. end may be NULL.
uint8_t *tp_batch_encode(Tpagent__Totals *totals, Tpagent__End *end, size_t *size);
void tp_batch_clear(void);
