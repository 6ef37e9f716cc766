#include "converters/summary/file.h"

#include "converters/summary/table_file.h"
#include "converters/util/output.h"
#include "converters/util/progress.h"
#include "proto/frame.h"

#include <endian.h>
#include <zlib.h>

enum {
    // Beyond this many processes, time matters more than the last tenth of the size.
    FEW_PROCESSES = 64,
};

static Tpagent__Activity *encode_activity(struct tp_summary_writer *writer,
                                          const struct tp_activity *activity)
{
    Tpagent__Activity *to = TP_NEW_MESSAGE(writer, activity);
    to->runs = activity->runs;
    to->kernel_ns = activity->kernel_ns;
    to->communication_ns = activity->communication_ns;
    to->busy_ns = activity->busy_ns;
    to->idle_ns = activity->idle_ns;
    to->uncertain_ns = activity->uncertain_ns;
    to->gaps = tp_new_array(writer, activity->gap_count, sizeof(void *));
    for (const struct tp_gap *from = activity->gaps; to->n_gaps < activity->gap_count; from++) {
        Tpagent__Gap *gap = to->gaps[to->n_gaps++] = TP_NEW_MESSAGE(writer, gap);
        gap->start_ns = from->start_ns;
        gap->duration_ns = from->duration_ns;
        gap->kernel = tp_name_id(writer, TP_TEXT, from->kernel);
        gap->stack = tp_name_id(writer, TP_CALL, from->stack);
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
    to->devices = tp_new_array(writer, process->devices.count, sizeof(void *));
    TP_EACH(from, process->devices) {
        Tpagent__DeviceSummary *device = to->devices[to->n_devices++] =
            TP_NEW_MESSAGE(writer, device_summary);
        device->index = from->index;
        device->all = encode_activity(writer, &from->all);
        device->steady = encode_activity(writer, &from->steady);
    }
    to->last_launches = tp_new_array(writer, process->last_launch_count, sizeof(void *));
    for (const struct tp_kept_launch *from = process->last_launches;
         to->n_last_launches < process->last_launch_count; from++) {
        Tpagent__LastLaunch *launch = to->last_launches[to->n_last_launches++] =
            TP_NEW_MESSAGE(writer, last_launch);
        launch->kernel = tp_name_id(writer, TP_TEXT, from->kernel);
        launch->stack = tp_name_id(writer, TP_CALL, from->stack);
        launch->time_ns = from->time_ns;
        launch->finished = from->finished;
    }
}

static Tpagent__Steps *encode_steps(struct tp_summary_writer *writer, const struct tp_step_coverage *steps)
{
    Tpagent__Steps *to = TP_NEW_MESSAGE(writer, steps);
    to->source = steps->source;
    to->opener = tp_name_id(writer, TP_TEXT, steps->opener);
    to->warm_up = steps->warm_up;
    to->steady = steps->steady;
    to->probed = steps->probed;
    to->all_probed = steps->all_probed;
    to->call_steps = steps->call_steps;
    to->sample = steps->sample;
    to->sample_period_ns = steps->sample_period_ns;
    return to;
}

static Tpagent__Operators *encode_operators(struct tp_summary_writer *writer,
                                            const struct tp_operator_coverage *operators)
{
    Tpagent__Operators *to = TP_NEW_MESSAGE(writer, operators);
    to->steps = operators->steps;
    to->warm_up = operators->warm_up;
    to->step_numbers = (uint32_t *)operators->step_numbers;
    to->n_step_numbers = operators->listed_steps;
    return to;
}

static Tpagent__ProcessSummary *encode_process(struct tp_summary_writer *writer,
                                               const struct tp_process_summary *process)
{
    Tpagent__ProcessSummary *to = TP_NEW_MESSAGE(writer, process_summary);
    to->header = process->header;
    to->totals = process->totals;
    if (process->ended) {
        to->end = TP_NEW_MESSAGE(writer, end);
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
    to->tables = tp_new_array(writer, TP_BREAKDOWNS, sizeof(void *));
    for (size_t i = 0; i < TP_BREAKDOWNS; i++)
        if (process->tables[i].rows.count)
            to->tables[to->n_tables++] = tp_table_encode(writer, (enum tp_breakdown)i, &process->tables[i]);
    to->steps = process->steps.sought ? encode_steps(writer, &process->steps) : NULL;
    to->operators =
        process->tables[TP_OPERATOR_ROWS].rows.count ? encode_operators(writer, &process->operators) : NULL;
    to->job = process->job;
    encode_lists(writer, process, to);
    return to;
}

static Tpagent__SummaryContents *encode_contents(struct tp_summary_writer *writer,
                                                 const struct tp_summary *summary)
{
    Tpagent__SummaryContents *to = TP_NEW_MESSAGE(writer, summary_contents);
    to->processes = (uint32_t)summary->processes.count;
    to->failures = tp_new_array(writer, summary->failures.count, sizeof(void *));
    TP_EACH(from, summary->failures) {
        Tpagent__Failure *failure = to->failures[to->n_failures++] = TP_NEW_MESSAGE(writer, failure);
        failure->reason = (char *)from->reason;
        failure->wall_ns = from->wall_ns;
        failure->n_labels = from->labels ? from->labels->count : 0;
        failure->labels = tp_new_array(writer, failure->n_labels, sizeof(void *));
        for (size_t i = 0; from->labels && i < from->labels->count; i++) {
            failure->labels[i] = TP_NEW_MESSAGE(writer, pair);
            failure->labels[i]->key = (char *)from->labels->items[i].name;
            failure->labels[i]->value = (char *)from->labels->items[i].value;
        }
    }
    return to;
}

// Adds the names that the frame is the first to use.
static bool write_frame(struct tp_summary_writer *writer, Tpagent__SummaryFrame frame, int level,
                        struct tp_buffer *out)
{
    frame.names = TP_NEW_MESSAGE(writer, names);
    frame.names->joined_texts = (ProtobufCBinaryData){writer->texts.size, (uint8_t *)writer->texts.data};
    frame.names->calls = writer->calls.items;
    frame.names->n_calls = writer->calls.count;
    frame.names->source_digests =
        (ProtobufCBinaryData){writer->source_digests.size, (uint8_t *)writer->source_digests.data};
    frame.names->facts = writer->facts.items;
    frame.names->n_facts = writer->facts.count;
    size_t size = 0;
    TP_FREED uint8_t *bytes = tp_frame_encode(&frame.base, level, &size);
    if (!bytes)
        return false;
    tp_buffer_add(out, bytes, size);
    writer->texts.size = writer->calls.count = writer->source_digests.size = writer->facts.count = 0;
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
    TP_SCOPED(tp_summary_writer) writer = {0};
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
