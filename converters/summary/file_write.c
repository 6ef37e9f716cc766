#include "converters/summary/file.h"

#include "converters/summary/ledger_file.h"
#include "converters/summary/operator_file.h"
#include "converters/util/output.h"
#include "converters/util/progress.h"
#include "proto/frame.h"

#include <errno.h>
#include <zlib.h>

enum {
    // Beyond this many processes, time matters more than the last tenth of the size.
    FEW_PROCESSES = 64,
};

static void *allocate(void *context, size_t size)
{
    (void)context;
    return tp_alloc(size, 1);
}

static void release(void *context, void *memory)
{
    (void)context;
    free(memory);
}

void *tp_message_copy(const ProtobufCMessage *message)
{
    ProtobufCAllocator allocator = {allocate, release, NULL};
    uint8_t *bytes = tp_alloc(protobuf_c_message_get_packed_size(message), 1);
    size_t size = protobuf_c_message_pack(message, bytes);
    void *copy = protobuf_c_message_unpack(message->descriptor, &allocator, size, bytes);
    free(bytes);
    return copy;
}

static Tpagent__Rows *encode_rows(struct tp_summary_writer *writer, const struct tp_rows *rows)
{
    if (!rows->count)
        return NULL;
    Tpagent__Rows *to = tp_new_message(writer, &tpagent__rows__descriptor);
    int32_t **columns[] = {&to->name, &to->build, &to->shape, &to->scalars, &to->stack, &to->phase};
    size_t *sizes[] = {&to->n_name, &to->n_build, &to->n_shape, &to->n_scalars, &to->n_stack, &to->n_phase};
    for (size_t i = 0; i < TP_COUNT(columns); i++)
        *columns[i] = tp_new_array(writer, rows->count, sizeof(int32_t));
    for (size_t i = 0; i < rows->count; i++) {
        const struct tp_key *key = rows->items[i].key;
        to->name[i] = (int32_t)tp_text_id(writer, key->name);
        to->build[i] = (int32_t)tp_facts_id(writer, key->build);
        to->shape[i] = (int32_t)tp_facts_id(writer, key->shape);
        to->scalars[i] = (int32_t)tp_facts_id(writer, key->scalars);
        to->stack[i] = (int32_t)tp_call_id(writer, key->stack);
        to->phase[i] = (int32_t)rows->items[i].phase;
    }
    for (size_t i = 0; i < TP_COUNT(columns); i++)
        *sizes[i] = tp_take_differences(*columns[i], rows->count);
    to->figures = (ProtobufCBinaryData){rows->figures_size, rows->figures};
    return to;
}

static Tpagent__Activity *encode_activity(struct tp_summary_writer *writer,
                                          const struct tp_activity *activity)
{
    Tpagent__Activity *to = tp_new_message(writer, &tpagent__activity__descriptor);
    to->runs = activity->runs;
    to->kernel_ns = activity->kernel_ns;
    to->communication_ns = activity->communication_ns;
    to->busy_ns = activity->busy_ns;
    to->idle_ns = activity->idle_ns;
    to->uncertain_ns = activity->uncertain_ns;
    to->gaps = tp_new_array(writer, activity->gap_count, sizeof(void *));
    for (const struct tp_gap *from = activity->gaps; to->n_gaps < activity->gap_count; from++) {
        Tpagent__Gap *gap = to->gaps[to->n_gaps++] = tp_new_message(writer, &tpagent__gap__descriptor);
        gap->start_ns = from->start_ns;
        gap->duration_ns = from->duration_ns;
        gap->kernel = tp_text_id(writer, from->kernel);
        gap->stack = tp_call_id(writer, from->stack);
    }
    to->transfers = tp_new_array(writer, TP_TRANSFER_KINDS, sizeof(uint64_t));
    to->transfer_bytes = tp_new_array(writer, TP_TRANSFER_KINDS, sizeof(uint64_t));
    to->transfer_ns = tp_new_array(writer, TP_TRANSFER_KINDS, sizeof(uint64_t));
    for (size_t kind = 0; kind < TP_TRANSFER_KINDS; kind++) {
        to->transfers[kind] = activity->transfers[kind].count;
        to->transfer_bytes[kind] = activity->transfers[kind].bytes;
        to->transfer_ns[kind] = activity->transfers[kind].total_ns;
        if (to->transfers[kind])
            to->n_transfers = to->n_transfer_bytes = to->n_transfer_ns = TP_TRANSFER_KINDS;
    }
    return to;
}

static void encode_lists(struct tp_summary_writer *writer, const struct tp_process_summary *process,
                         Tpagent__ProcessSummary *to)
{
    to->devices = tp_new_array(writer, process->device_count, sizeof(void *));
    for (const struct tp_device_summary *from = process->devices; to->n_devices < process->device_count;
         from++) {
        Tpagent__DeviceSummary *device = to->devices[to->n_devices++] =
            tp_new_message(writer, &tpagent__device_summary__descriptor);
        device->index = from->index;
        device->all = encode_activity(writer, &from->all);
        device->steady = encode_activity(writer, &from->steady);
    }
    to->errors = tp_new_array(writer, process->error_count, sizeof(void *));
    for (const struct tp_estimate_error *from = process->errors; to->n_errors < process->error_count;
         from++) {
        Tpagent__EstimateError *error = to->errors[to->n_errors++] =
            tp_new_message(writer, &tpagent__estimate_error__descriptor);
        error->kernel = tp_text_id(writer, from->kernel);
        error->error_ns = from->error_ns;
        error->covariance = from->covariance;
    }
    to->last_launches = tp_new_array(writer, process->last_launch_count, sizeof(void *));
    for (const struct tp_kept_launch *from = process->last_launches;
         to->n_last_launches < process->last_launch_count; from++) {
        Tpagent__LastLaunch *launch = to->last_launches[to->n_last_launches++] =
            tp_new_message(writer, &tpagent__last_launch__descriptor);
        launch->kernel = tp_text_id(writer, from->kernel);
        launch->stack = tp_call_id(writer, from->stack);
        launch->time_ns = from->time_ns;
        launch->finished = from->finished;
    }
}

static Tpagent__ProcessSummary *encode_process(struct tp_summary_writer *writer,
                                               const struct tp_process_summary *process)
{
    Tpagent__ProcessSummary *to = tp_new_message(writer, &tpagent__process_summary__descriptor);
    to->header = process->header;
    to->totals = process->totals;
    if (process->ended) {
        to->end = tp_new_message(writer, &tpagent__end__descriptor);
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
    to->kernels = encode_rows(writer, &process->tables[TP_TABLE_KERNELS]);
    to->ranges = encode_rows(writer, &process->tables[TP_TABLE_RANGES]);
    to->graphs = encode_rows(writer, &process->tables[TP_TABLE_GRAPHS]);
    to->replays = encode_rows(writer, &process->tables[TP_TABLE_REPLAYS]);
    to->spans = encode_rows(writer, &process->tables[TP_TABLE_SPANS]);
    to->steps = tp_steps_encode(writer, &process->steps);
    to->operators = tp_operators_encode(writer, &process->operators);
    to->job = process->job;
    encode_lists(writer, process, to);
    return to;
}

static Tpagent__SummaryContents *encode_contents(struct tp_summary_writer *writer,
                                                 const struct tp_summary *summary)
{
    Tpagent__SummaryContents *to = tp_new_message(writer, &tpagent__summary_contents__descriptor);
    to->processes = (uint32_t)summary->process_count;
    to->failures = tp_new_array(writer, summary->failure_count, sizeof(void *));
    for (const struct tp_failure *from = summary->failures; to->n_failures < summary->failure_count; from++) {
        Tpagent__Failure *failure = to->failures[to->n_failures++] =
            tp_new_message(writer, &tpagent__failure__descriptor);
        failure->reason = (char *)from->reason;
        failure->wall_ns = from->wall_ns;
        failure->n_labels = from->labels ? from->labels->count : 0;
        failure->labels = tp_new_array(writer, failure->n_labels, sizeof(void *));
        for (size_t i = 0; from->labels && i < from->labels->count; i++) {
            failure->labels[i] = tp_new_message(writer, &tpagent__pair__descriptor);
            failure->labels[i]->key = (char *)from->labels->items[i].name;
            failure->labels[i]->value = (char *)from->labels->items[i].value;
        }
    }
    return to;
}

static bool write_frame(struct tp_summary_writer *writer, Tpagent__SummaryContents *contents,
                        Tpagent__ProcessSummary *process, int level)
{
    Tpagent__Names names = TPAGENT__NAMES__INIT;
    names.texts = writer->texts.items;
    names.n_texts = writer->texts.count;
    names.calls = writer->calls.items;
    names.n_calls = writer->calls.count;
    names.source_digests = (ProtobufCBinaryData){writer->source_digests.count, writer->source_digests.items};
    names.facts = writer->facts.items;
    names.n_facts = writer->facts.count;
    Tpagent__SummaryFrame frame = TPAGENT__SUMMARY_FRAME__INIT;
    frame.contents = contents;
    frame.names = &names;
    frame.process = process;
    size_t size = 0;
    uint8_t *bytes = tp_frame_encode(&frame.base, level, &size);
    if (!bytes)
        return false;
    tp_buffer_add(writer->out, bytes, size);
    free(bytes);
    writer->texts.count = writer->calls.count = writer->source_digests.count = writer->facts.count = 0;
    tp_arena_reset(&writer->frame);
    return true;
}

bool tp_summary_write(const struct tp_summary *summary, const char *path)
{
    struct tp_output *output = tp_output_open(path, 0);
    if (!output)
        return false;
    struct tp_summary_writer writer = {.out = tp_output_buffer(output)};
    uint8_t header[TP_FILE_HEADER_BYTES];
    tp_file_header_write(header, TP_SUMMARY_MAGIC);
    tp_buffer_add(writer.out, header, sizeof header);
    int level = summary->process_count <= FEW_PROCESSES ? Z_BEST_COMPRESSION : Z_BEST_SPEED;
    tp_progress_begin("writing", summary->process_count);
    bool encoded = write_frame(&writer, encode_contents(&writer, summary), NULL, level);
    for (size_t i = 0; encoded && i < summary->process_count && !tp_output_failed(output); i++) {
        encoded = write_frame(&writer, NULL, encode_process(&writer, summary->processes[i]), level);
        tp_progress_advance(1);
    }
    if (!encoded) {
        tp_error("cannot write %s: %s", path, strerror(errno));
        tp_output_discard(output);
    }
    tp_progress_end();
    tp_map_free(&writer.ids, NULL);
    tp_arena_free(&writer.frame);
    tp_arena_free(&writer.id_memory);
    free(writer.texts.items);
    free(writer.calls.items);
    free(writer.source_digests.items);
    free(writer.facts.items);
    return encoded && tp_output_commit(output);
}
