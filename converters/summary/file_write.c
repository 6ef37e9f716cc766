// Each process becomes one frame, as proto/summary.proto describes. Encoding it gives an id to each name that
// the file lacks so far, and the frame then carries those names too. Tables are stored by column, with each
// value less the one before it, which compresses best.
#include "converters/summary/file.h"

#include "converters/util/output.h"
#include "converters/util/progress.h"
#include "proto/frame.h"

#include <endian.h>
#include <zlib.h>

// Whole numbers below this are stored as integers.
#define LARGEST_INTEGER 0x1p62

enum {
    // Beyond this many processes, time matters more than the last tenth of the size.
    FEW_PROCESSES = 64,
};

struct writer {
    // From each entry's address to its id. By type, the last id, and the highest text id in its list.
    struct tp_map ids;
    uint32_t counts[TP_FACTS + 1];
    uint32_t highest_texts[TP_FACTS + 1];
    // The entries that the frame being made is the first to use, and that frame's memory.
    struct tp_buffer texts;
    TP_ARRAY(uint32_t) calls;
    struct tp_buffer digests;
    TP_ARRAY(uint32_t) facts;
    struct tp_arena frame;
};

// Both live until the frame is written.
#define NEW_MESSAGE(writer, type) tp_arena_message(&(writer)->frame, &tpagent__##type##__descriptor)

static void *new_array(struct writer *writer, size_t count, size_t size)
{
    return tp_arena_alloc(&writer->frame, count * size);
}

// type is that of a text, a call or facts. 0 for NULL. A new entry is added to the frame.
static uint32_t name_id(struct writer *writer, enum tp_dimension_type type, const void *entry);

// Most texts are used first by the entry that they follow in the file, and a 0 for each compresses to
// nothing.
static uint32_t text_within(struct writer *writer, enum tp_dimension_type list, const char *text)
{
    uint32_t id = name_id(writer, TP_TEXT, text), highest = writer->highest_texts[list];
    writer->highest_texts[list] = TP_MAX(highest, id);
    return id == highest + 1 ? 0 : id;
}

static void add_call(struct writer *writer, const struct tp_call *call)
{
    uint32_t caller = name_id(writer, TP_CALL, call->caller);
    TP_PUSH(writer->calls, caller ? writer->counts[TP_CALL] + 1 - caller : 0);
    TP_PUSH(writer->calls, text_within(writer, TP_CALL, call->function));
    TP_PUSH(writer->calls, text_within(writer, TP_CALL, call->file));
    TP_PUSH(writer->calls, text_within(writer, TP_CALL, call->source));
    TP_PUSH(writer->calls, call->line);
    tp_buffer_char(&writer->digests, (char)call->source_digest);
}

static void add_facts(struct writer *writer, const struct tp_facts *facts)
{
    TP_PUSH(writer->facts, (uint32_t)facts->count);
    for (size_t i = 0; i < facts->count; i++) {
        TP_PUSH(writer->facts, text_within(writer, TP_FACTS, facts->items[i].name));
        TP_PUSH(writer->facts, text_within(writer, TP_FACTS, facts->items[i].value));
    }
}

static uint32_t name_id(struct writer *writer, enum tp_dimension_type type, const void *entry)
{
    if (!entry)
        return 0;
    uint32_t *id = tp_map_value(&writer->ids, (const void *)&entry, sizeof entry, sizeof *id);
    if (*id)
        return *id;
    if (type == TP_CALL)
        add_call(writer, entry);
    else if (type == TP_FACTS)
        add_facts(writer, entry);
    else
        tp_buffer_add(&writer->texts, entry, strlen(entry) + 1);
    return *id = ++writer->counts[type];
}

static void writer_release(struct writer *writer)
{
    tp_map_release(&writer->ids);
    tp_buffer_release(&writer->texts);
    free(writer->calls.items);
    tp_buffer_release(&writer->digests);
    free(writer->facts.items);
    tp_arena_release(&writer->frame);
}

// Takes values from the frame's memory.
static void add_dimension(struct writer *writer, Tpagent__Table *to, uint32_t tag, uint64_t *values)
{
    bool is_used = false;
    for (size_t i = to->rows; i-- > 0;) {
        is_used |= values[i] != 0;
        values[i] -= i ? values[i - 1] : 0;
    }
    if (!is_used)
        return;
    Tpagent__Column *column = to->dimensions[to->n_dimensions++] = NEW_MESSAGE(writer, column);
    column->tag = tag;
    column->values = (int64_t *)values;
    column->n_values = to->rows;
}

static void add_dimensions(struct writer *writer, Tpagent__Table *to, const struct tp_table *table,
                           bool with_entries)
{
    size_t rows = table->rows.count;
    to->dimensions = new_array(writer, TP_DIMENSIONS + 1, sizeof(void *));
    uint64_t *values = new_array(writer, (TP_DIMENSIONS + 1) * rows, sizeof *values);
    for (size_t dimension = 0; dimension < TP_DIMENSIONS; dimension++, values += rows) {
        enum tp_dimension_type type = tp_dimensions[dimension].type;
        for (size_t i = 0; i < rows; i++) {
            union tp_key_part part;
            memcpy(&part, (const char *)&table->rows.items[i].key + dimension * sizeof part, sizeof part);
            values[i] = type <= TP_FACTS ? name_id(writer, type, part.text) : part.number;
        }
        add_dimension(writer, to, tp_dimensions[dimension].tag, values);
    }
    for (size_t i = 0; with_entries && i < rows; i++)
        values[i] = 1 + tp_entry_of(table->rows.items[i].key.cause);
    add_dimension(writer, to, TP_ENTRY_TAG, values);
}

static void add_measure(struct writer *writer, Tpagent__Table *to, const struct tp_table *table, uint32_t tag)
{
    double *reals = new_array(writer, to->rows, sizeof *reals);
    bool is_used = false, is_whole = true;
    for (size_t i = 0; i < to->rows; i++) {
        const struct tp_row *row = &table->rows.items[i];
        union tp_measure_values sum = {row->sum}, observed = {tp_observed_measures(&row->stats)};
        reals[i] = TP_MIN(TP_LARGEST_MEASURE, sum.values[tag]) - observed.values[tag];
        is_used |= reals[i] != 0;
        is_whole &= reals[i] == round(reals[i]) && fabs(reals[i]) < LARGEST_INTEGER;
    }
    if (!is_used)
        return;
    Tpagent__Column *column = to->measures[to->n_measures++] = NEW_MESSAGE(writer, column);
    column->tag = tag;
    column->reals = reals;
    column->n_reals = is_whole ? 0 : to->rows;
    column->values = new_array(writer, to->rows, sizeof *column->values);
    for (; is_whole && column->n_values < to->rows; column->n_values++)
        column->values[column->n_values] = (int64_t)reals[column->n_values];
}

static Tpagent__Table *encode_table(struct writer *writer, enum tp_breakdown breakdown,
                                    const struct tp_packed_table *packed)
{
    TP_SCOPED(tp_table) table = tp_unpack_table(packed);
    Tpagent__Table *to = NEW_MESSAGE(writer, table);
    to->breakdown = breakdown;
    to->rows = (uint32_t)table.rows.count;
    add_dimensions(writer, to, &table,
                   breakdown == TP_LEDGER_ROWS || breakdown == TP_SLOW_STEP_ROWS ||
                       breakdown == TP_EXCESS_ROWS);
    to->measures = new_array(writer, TP_STORED_MEASURES, sizeof(void *));
    for (uint32_t tag = 0; tag < TP_STORED_MEASURES; tag++)
        add_measure(writer, to, &table, tag);
    TP_SCOPED(tp_buffer) durations = {0};
    TP_EACH(row, table.rows)
        tp_stats_pack(&row->stats, &durations);
    // A row without any takes one byte.
    if (durations.size > to->rows)
        to->durations = (ProtobufCBinaryData){durations.size,
                                              tp_arena_copy(&writer->frame, durations.data, durations.size)};
    return to;
}

static Tpagent__Activity *encode_activity(struct writer *writer, const struct tp_activity *activity)
{
    Tpagent__Activity *to = NEW_MESSAGE(writer, activity);
    to->runs = activity->runs;
    to->kernel_ns = activity->kernel_ns;
    to->communication_ns = activity->communication_ns;
    to->busy_ns = activity->busy_ns;
    to->idle_ns = activity->idle_ns;
    to->uncertain_ns = activity->uncertain_ns;
    to->no_work_ns = activity->no_work_ns;
    to->gaps = new_array(writer, activity->gap_count, sizeof(void *));
    for (const struct tp_gap *from = activity->gaps; to->n_gaps < activity->gap_count; from++) {
        Tpagent__Gap *gap = to->gaps[to->n_gaps++] = NEW_MESSAGE(writer, gap);
        gap->start_ns = from->start_ns;
        gap->duration_ns = from->duration_ns;
        gap->kernel = name_id(writer, TP_TEXT, from->kernel);
        gap->stack = name_id(writer, TP_CALL, from->stack);
    }
    to->transfers = new_array(writer, TP_TRANSFER_KINDS, sizeof(uint64_t));
    to->transfer_bytes = new_array(writer, TP_TRANSFER_KINDS, sizeof(uint64_t));
    to->transfer_ns = new_array(writer, TP_TRANSFER_KINDS, sizeof(uint64_t));
    for (size_t kind = 0; kind < TP_TRANSFER_KINDS; kind++) {
        to->transfers[kind] = activity->transfers[kind].count;
        to->transfer_bytes[kind] = activity->transfers[kind].bytes;
        to->transfer_ns[kind] = activity->transfers[kind].total_ns;
        if (to->transfers[kind])
            to->n_transfers = to->n_transfer_bytes = to->n_transfer_ns = TP_TRANSFER_KINDS;
    }
    return to;
}

static void encode_devices(struct writer *writer, const struct tp_process_summary *process,
                           Tpagent__ProcessSummary *to)
{
    to->devices = new_array(writer, process->devices.count, sizeof(void *));
    TP_EACH(from, process->devices) {
        Tpagent__DeviceSummary *device = to->devices[to->n_devices++] = NEW_MESSAGE(writer, device_summary);
        device->index = from->index;
        device->all = encode_activity(writer, &from->all);
        device->steady = encode_activity(writer, &from->steady);
    }
}

static Tpagent__ProcessSummary *encode_process(struct writer *writer, struct tp_process_summary *process)
{
    Tpagent__ProcessSummary *to = NEW_MESSAGE(writer, process_summary);
    to->header = process->header;
    to->totals = process->totals;
    if (process->ended) {
        to->end = NEW_MESSAGE(writer, end);
        to->end->exit_status = process->exit_status;
    }
    to->wall_ns = process->wall_ns;
    to->first_segment = process->first_segment;
    to->last_segment = process->last_segment;
    to->segments = process->segments;
    to->selection = (char *)process->selection;
    to->untimed = process->untimed;
    to->missing = process->missing;
    to->unfinished = process->unfinished;
    to->tables = new_array(writer, TP_BREAKDOWNS, sizeof(void *));
    for (size_t i = 0; i < TP_BREAKDOWNS; i++)
        if (process->tables[i].rows.count)
            to->tables[to->n_tables++] = encode_table(writer, (enum tp_breakdown)i, &process->tables[i]);
    to->steps = process->sought_steps ? &process->steps : NULL;
    to->operators = process->tables[TP_OPERATOR_ROWS].rows.count ? &process->operators : NULL;
    to->job = process->job;
    to->milestones = process->milestones;
    to->settings = name_id(writer, TP_FACTS, process->settings);
    encode_devices(writer, process, to);
    return to;
}

static Tpagent__SummaryContents *encode_contents(struct writer *writer, const struct tp_summary *summary)
{
    Tpagent__SummaryContents *to = NEW_MESSAGE(writer, summary_contents);
    to->processes = (uint32_t)summary->processes.count;
    to->failures = new_array(writer, summary->failures.count, sizeof(void *));
    TP_EACH(from, summary->failures) {
        Tpagent__Failure *failure = to->failures[to->n_failures++] = NEW_MESSAGE(writer, failure);
        failure->reason = (char *)from->reason;
        failure->wall_ns = from->wall_ns;
        failure->n_labels = from->labels ? from->labels->count : 0;
        failure->labels = new_array(writer, failure->n_labels, sizeof(void *));
        for (size_t i = 0; from->labels && i < from->labels->count; i++) {
            failure->labels[i] = NEW_MESSAGE(writer, pair);
            failure->labels[i]->key = (char *)from->labels->items[i].name;
            failure->labels[i]->value = (char *)from->labels->items[i].value;
        }
    }
    return to;
}

// Adds the names that the frame is the first to use.
static bool write_frame(struct writer *writer, Tpagent__SummaryFrame frame, int level, struct tp_buffer *out)
{
    Tpagent__Names *names = frame.names = NEW_MESSAGE(writer, names);
    names->joined_texts = (ProtobufCBinaryData){writer->texts.size, (uint8_t *)writer->texts.data};
    names->calls = writer->calls.items;
    names->n_calls = writer->calls.count;
    names->source_digests = (ProtobufCBinaryData){writer->digests.size, (uint8_t *)writer->digests.data};
    names->facts = writer->facts.items;
    names->n_facts = writer->facts.count;
    size_t size = 0;
    TP_FREED uint8_t *bytes = tp_frame_encode(&frame.base, level, &size);
    if (!bytes)
        return false;
    tp_buffer_add(out, bytes, size);
    writer->texts.size = writer->calls.count = writer->digests.size = writer->facts.count = 0;
    tp_arena_reset(&writer->frame);
    return true;
}

bool tp_summary_write(const struct tp_summary *summary, const char *path)
{
    struct tp_output *output = tp_output_open(path, 0);
    if (!output)
        return false;
    struct tp_buffer *out = tp_output_buffer(output);
    uint32_t version = htole32(TP_SUMMARY_VERSION);
    tp_buffer_add(out, TP_SUMMARY_MAGIC, TP_MAGIC_BYTES);
    tp_buffer_add(out, &version, sizeof version);
    int level = summary->processes.count <= FEW_PROCESSES ? Z_BEST_COMPRESSION : Z_BEST_SPEED;
    tp_progress_begin("writing", summary->processes.count);
    TP_SCOPED(writer) writer = {0};
    Tpagent__SummaryFrame frame = TPAGENT__SUMMARY_FRAME__INIT;
    frame.contents = encode_contents(&writer, summary);
    bool encoded = true;
    for (size_t i = 0;
         encoded && (frame.contents || i < summary->processes.count) && !tp_output_failed(output); i++) {
        frame.process =
            i < summary->processes.count ? encode_process(&writer, summary->processes.items[i]) : NULL;
        encoded = write_frame(&writer, frame, level, out);
        frame.contents = NULL;
        tp_progress_advance(1);
    }
    if (!encoded) {
        tp_error("cannot write %s: %s", path, strerror(errno));
        tp_output_discard(output);
    }
    tp_progress_end();
    return encoded && tp_output_commit(output);
}
