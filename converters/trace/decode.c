#include "converters/trace/decode.h"

#include "converters/util/message_json.h"
#include "proto/format_limits.h"

// A frame of empty messages would otherwise decode to fifty times its size.
#define MAX_DECODED_BYTES ((size_t)256 << 20)

static bool malformed(struct tp_frame_fault *fault, const char *what)
{
    snprintf(fault->text, sizeof fault->text, "a frame has %s", what);
    fault->beyond_limit = false;
    return false;
}

static bool within(size_t value, size_t limit, const char *what, struct tp_frame_fault *fault)
{
    if (value <= limit)
        return true;
    snprintf(fault->text, sizeof fault->text, "a frame exceeds the limit of %zu %s", limit, what);
    fault->beyond_limit = true;
    return false;
}

// The size of the longest string or bytes field. The schema has no cycle, so the recursion is shallow.
static size_t longest_string(const ProtobufCMessage *message)
{
    size_t longest = 0;
    for (unsigned f = 0; message && f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        const void *values;
        size_t count = tp_field_values(message, field, &values);
        for (size_t i = 0; i < count; i++) {
            size_t size;
            if (field->type == PROTOBUF_C_TYPE_MESSAGE)
                size = longest_string(((ProtobufCMessage *const *)values)[i]);
            else if (field->type == PROTOBUF_C_TYPE_STRING)
                size = strlen(((char *const *)values)[i]);
            else if (field->type == PROTOBUF_C_TYPE_BYTES)
                size = ((const ProtobufCBinaryData *)values)[i].len;
            else
                break;
            longest = TP_MAX(longest, size);
        }
    }
    return longest;
}

static bool check_column(const void *values, size_t length, size_t rows, unsigned flags,
                         struct tp_frame_fault *fault)
{
    if (flags & TP_LIST)
        return true;
    if (!within(rows, TP_MAX_ROWS, "rows in a table", fault))
        return false;
    if (length != rows && (length || !(flags & TP_OPTIONAL)))
        return malformed(fault, "columns of different lengths");
    int64_t signs = 0;
    for (size_t i = 0; flags & TP_AMOUNT && i < length; i++)
        signs |= ((const int64_t *)values)[i];
    return signs >= 0 || malformed(fault, "a negative duration or size");
}

#define CHECK_COLUMN(table, name, type, flags)                                                               \
    valid = valid && (!frame->table || !rows ||                                                              \
                      check_column(frame->table->name, frame->table->n_##name, rows, flags, fault));
#define CHECK_TABLE(table, kind, Message)                                                                    \
    rows = tp_##kind##_rows(frame->table);                                                                   \
    TP_COLUMNS_##kind(CHECK_COLUMN, table)

static bool check_tables(const Tpagent__Frame *frame, struct tp_frame_fault *fault)
{
    const Tpagent__Executions *runs = frame->executions;
    for (size_t i = 0; runs && i < runs->n_untimed; i++)
        if (runs->untimed[i] >= runs->n_correlation || (i && runs->untimed[i] <= runs->untimed[i - 1]))
            return malformed(fault, "untimed rows that are out of order");
    bool valid = true;
    size_t rows;
    CHECK_TABLE(carried, launch, Launches)
    TP_ROW_TABLES(CHECK_TABLE)
    return valid;
}

static bool is_triple_or_empty(size_t count)
{
    return count == 3 || count == 0;
}

static bool check_dictionary(const Tpagent__Dictionary *dictionary, struct tp_frame_fault *fault)
{
    if (!dictionary)
        return true;
    for (size_t i = 0; i < dictionary->n_stacks; i++)
        if (!within(dictionary->stacks[i]->n_locations, TP_MAX_STACK_DEPTH, "frames in a stack", fault))
            return false;
    TP_EACH_OF(site, dictionary, sites)
        if (!is_triple_or_empty(site->n_grid) || !is_triple_or_empty(site->n_block) ||
            !is_triple_or_empty(site->n_cluster))
            return malformed(fault, "a site without three dimensions");
    TP_EACH_OF(geometry, dictionary, geometries)
        if (geometry->n_grid != 3 || geometry->n_block != 3 || !is_triple_or_empty(geometry->n_cluster))
            return malformed(fault, "a geometry without three dimensions");
    for (size_t i = 0; i < dictionary->n_windows; i++)
        if (!isfinite(dictionary->windows[i]->weight) || dictionary->windows[i]->weight < 0)
            return malformed(fault, "a window without a valid weight");
    return true;
}

const Tpagent__Frame *tp_decode_frame(struct tp_arena *arena, const struct tp_buffer *message,
                                      struct tp_frame_fault *fault)
{
    arena->limit = MAX_DECODED_BYTES;
    tp_arena_reset(arena);
    const Tpagent__Frame *frame = tp_unpack_frame(arena, message);
    if (!frame || !frame->totals) {
        if (within(arena->exceeded ? SIZE_MAX : 0, MAX_DECODED_BYTES, "bytes once decoded", fault))
            malformed(fault, frame ? "no totals" : "no valid protobuf message");
        return NULL;
    }
    bool valid = within(longest_string(&frame->base), TP_MAX_STRING_BYTES, "bytes in a string", fault) &&
                 check_dictionary(frame->dictionary, fault) && check_tables(frame, fault);
    return valid ? frame : NULL;
}
