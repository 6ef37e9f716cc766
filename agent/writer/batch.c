#include "agent/writer/batch.h"

#include "agent/base/utf8.h"
#include "agent/channel/losses.h"
#include "agent/settings.h"
#include "proto/frame.h"

#include <errno.h>

enum {
    MAX_ROWS = 1 << 16,
    MAX_PACKED_BYTES = 2 << 20,
    KEPT_BUFFER_BYTES = 1 << 20,
    DEFLATE_LEVEL = 1,
    // Frame.dictionary as a length-prefixed field.
    DICTIONARY_TAG = 4 << 3 | 2,
    COLUMN_COUNT = sizeof(struct tp_columns) / sizeof(struct tp_column),
};

struct tp_batch tp_batch = {.totals = TPAGENT__TOTALS__INIT};
static struct tp_buffer packed;
static uint64_t runs_before;

static struct tp_column *all_columns(void)
{
    return (struct tp_column *)&tp_batch.columns;
}

static size_t length_of(const struct tp_column *column)
{
    return column->values.size / sizeof(int64_t);
}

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

void tp_pack(struct tp_buffer *buffer, ProtobufCMessage *message)
{
    repair_strings(message);
    uint8_t *space = tp_buffer_extend(buffer, protobuf_c_message_get_packed_size(message));
    if (space)
        protobuf_c_message_pack(message, space);
}

void tp_batch_add_transfer(const struct tp_activity *transfer)
{
    if (!transfer->start_ns || transfer->end_ns < transfer->start_ns) {
        tp_add(&tp_losses.transfers, 1);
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

#define COLUMN(message, table, name)                                                                         \
    ((message).name = (int64_t *)(table).name.values.data, (message).n_##name = length_of(&(table).name))
#define OPTIONAL_COLUMN(message, table, name) ((table).name.has_nonzero ? COLUMN(message, table, name) : 0)

static Tpagent__Launches launches_of(const struct tp_launch_columns *table)
{
    Tpagent__Launches launches = TPAGENT__LAUNCHES__INIT;
    COLUMN(launches, *table, correlation);
    COLUMN(launches, *table, time_ns);
    COLUMN(launches, *table, site);
    OPTIONAL_COLUMN(launches, *table, arguments);
    OPTIONAL_COLUMN(launches, *table, range);
    return launches;
}

static Tpagent__Executions executions_of(const struct tp_columns *columns)
{
    Tpagent__Executions executions = TPAGENT__EXECUTIONS__INIT;
    COLUMN(executions, columns->executions, correlation);
    COLUMN(executions, columns->executions, gap_ns);
    COLUMN(executions, columns->executions, duration_ns);
    COLUMN(executions, columns->executions, geometry);
    OPTIONAL_COLUMN(executions, columns->executions, node);
    OPTIONAL_COLUMN(executions, columns->executions, window);
    executions.untimed = (uint32_t *)tp_batch.untimed.data;
    executions.n_untimed = tp_batch.untimed.size / sizeof(uint32_t);
    return executions;
}

static Tpagent__Closures closures_of(const struct tp_columns *columns)
{
    Tpagent__Closures closures = TPAGENT__CLOSURES__INIT;
    COLUMN(closures, columns->closures, failed);
    COLUMN(closures, columns->closures, captured);
    COLUMN(closures, columns->closures, finished);
    COLUMN(closures, columns->closures, abandoned);
    return closures;
}

static Tpagent__Transfers transfers_of(const struct tp_columns *columns)
{
    Tpagent__Transfers transfers = TPAGENT__TRANSFERS__INIT;
    COLUMN(transfers, columns->transfers, start_ns);
    COLUMN(transfers, columns->transfers, duration_ns);
    COLUMN(transfers, columns->transfers, bytes);
    OPTIONAL_COLUMN(transfers, columns->transfers, kind);
    OPTIONAL_COLUMN(transfers, columns->transfers, device);
    OPTIONAL_COLUMN(transfers, columns->transfers, stream);
    OPTIONAL_COLUMN(transfers, columns->transfers, graph);
    return transfers;
}

static Tpagent__Spans spans_of(const struct tp_columns *columns)
{
    Tpagent__Spans spans = TPAGENT__SPANS__INIT;
    COLUMN(spans, columns->spans, start_ns);
    OPTIONAL_COLUMN(spans, columns->spans, duration_ns);
    COLUMN(spans, columns->spans, range);
    COLUMN(spans, columns->spans, thread);
    OPTIONAL_COLUMN(spans, columns->spans, kind);
    return spans;
}

static void pack_tables(Tpagent__End *end)
{
    Tpagent__Launches carried = launches_of(&tp_batch.columns.carried);
    Tpagent__Launches launches = launches_of(&tp_batch.columns.launches);
    Tpagent__Executions executions = executions_of(&tp_batch.columns);
    Tpagent__Closures closures = closures_of(&tp_batch.columns);
    Tpagent__Transfers transfers = transfers_of(&tp_batch.columns);
    Tpagent__Spans spans = spans_of(&tp_batch.columns);
    Tpagent__Frame frame = TPAGENT__FRAME__INIT;
    frame.monotonic_ns = tp_now();
    frame.wall_ns = tp_clock_ns(CLOCK_REALTIME);
    frame.carried = carried.n_site ? &carried : NULL;
    frame.launches = launches.n_site ? &launches : NULL;
    frame.executions = executions.n_geometry ? &executions : NULL;
    frame.closures = &closures;
    frame.transfers = transfers.n_bytes ? &transfers : NULL;
    frame.spans = spans.n_range ? &spans : NULL;
    frame.totals = &tp_batch.totals;
    frame.end = end;
    tp_pack(&packed, &frame.base);
}

static void pack_dictionary(void)
{
    tp_buffer_append(&packed, &(uint8_t){DICTIONARY_TAG}, 1);
    size_t length = tp_batch.dictionary.size;
    do {
        tp_buffer_append(&packed, &(uint8_t){(length & 0x7f) | (length > 0x7f) << 7}, 1);
        length >>= 7;
    } while (length);
    tp_buffer_append(&packed, tp_batch.dictionary.data, tp_batch.dictionary.size);
}

uint8_t *tp_batch_encode(Tpagent__End *end, size_t *size)
{
    tp_buffer_append(&packed, tp_batch.parts.data, tp_batch.parts.size);
    pack_dictionary();
    pack_tables(end);
    bool failed =
        packed.failed || tp_batch.parts.failed || tp_batch.dictionary.failed || tp_batch.untimed.failed;
    for (unsigned i = 0; i < COLUMN_COUNT; i++)
        failed |= all_columns()[i].values.failed;
    errno = ENOMEM;
    return failed ? NULL : tp_frame_encode_packed(packed.data, packed.size, DEFLATE_LEVEL, size);
}

void tp_batch_count_as_lost(void)
{
    tp_batch.totals.unwritten_runs += tp_batch_runs();
    tp_add(&tp_losses.transfers, length_of(&tp_batch.columns.transfers.bytes));
    tp_add(&tp_losses.spans, length_of(&tp_batch.columns.spans.range));
}

static void empty(struct tp_buffer *buffer)
{
    if (buffer->capacity > KEPT_BUFFER_BYTES)
        tp_buffer_free(buffer);
    tp_buffer_clear(buffer);
}

void tp_batch_clear(void)
{
    empty(&packed);
    empty(&tp_batch.parts);
    empty(&tp_batch.dictionary);
    empty(&tp_batch.untimed);
    for (unsigned i = 0; i < COLUMN_COUNT; i++) {
        struct tp_column *column = &all_columns()[i];
        empty(&column->values);
        *column = (struct tp_column){.values = column->values};
    }
    tp_batch.rows = 0;
    tp_batch.has_news = false;
    runs_before = tp_batch.totals.runs;
}
