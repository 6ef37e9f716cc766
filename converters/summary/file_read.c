#include "converters/summary/file.h"

#include "converters/knowledge/nccl.h"
#include "converters/summary/ledger_file.h"
#include "converters/summary/operator_file.h"
#include "converters/util/arena.h"
#include "converters/util/frame_file.h"
#include "converters/util/memory.h"
#include "proto/format_limits.h"
#include "proto/frame.h"

#include <math.h>

enum {
    MAX_DECODED_BYTES = 256 << 20,
};

static void read_rows(struct tp_summary_reader *reader, const Tpagent__Rows *from, enum tp_table table,
                      struct tp_process_summary *process)
{
    if (!from || !from->figures.len)
        return;
    struct tp_rows *rows = &process->tables[table];
    struct tp_read_column name = {from->name, from->n_name, 0};
    struct tp_read_column build = {from->build, from->n_build, 0};
    struct tp_read_column shape = {from->shape, from->n_shape, 0};
    struct tp_read_column scalars = {from->scalars, from->n_scalars, 0};
    struct tp_read_column stack = {from->stack, from->n_stack, 0};
    struct tp_read_column phase = {from->phase, from->n_phase, 0};
    // Rows differ in at least one column, unless there is only one.
    size_t count = TP_MAX(TP_MAX(name.count, stack.count), TP_MAX(phase.count, 1));
    if (count > TP_MAX_ROWS || count > from->figures.len) {
        reader->malformed = true;
        return;
    }
    rows->items = tp_alloc(count, sizeof *rows->items);
    rows->figures = tp_memdup(from->figures.data, from->figures.len);
    rows->figures_size = from->figures.len;
    const uint8_t *next = rows->figures;
    for (size_t i = 0; i < count && next; i++) {
        struct tp_row *row = &rows->items[rows->count++];
        struct tp_key key = {.name = tp_look_up(reader, &reader->texts, tp_next_value(reader, &name, i)),
                             .build = tp_look_up(reader, &reader->facts, tp_next_value(reader, &build, i)),
                             .shape = tp_look_up(reader, &reader->facts, tp_next_value(reader, &shape, i)),
                             .scalars =
                                 tp_look_up(reader, &reader->facts, tp_next_value(reader, &scalars, i)),
                             .stack = tp_look_up(reader, &reader->calls, tp_next_value(reader, &stack, i))};
        reader->malformed |= tp_next_value(reader, &phase, i) >= TP_PHASES ||
                             (table != TP_TABLE_RANGES && table != TP_TABLE_SPANS && !key.name);
        row->key = tp_names_key(reader->contents.names, key);
        row->phase = (Tpagent__Phase)phase.value;
        row->offset = (uint32_t)(next - rows->figures);
        next = tp_stats_unpack(&reader->stats, tp_process_is_sampled(process), next,
                               rows->figures + rows->figures_size);
    }
    reader->malformed |= next != rows->figures + rows->figures_size;
}

static void read_activity(struct tp_summary_reader *reader, const Tpagent__Activity *from,
                          struct tp_activity *activity)
{
    if (!from)
        return;
    *activity = (struct tp_activity){.runs = from->runs,
                                     .kernel_ns = from->kernel_ns,
                                     .communication_ns = from->communication_ns,
                                     .busy_ns = from->busy_ns,
                                     .idle_ns = from->idle_ns,
                                     .uncertain_ns = from->uncertain_ns,
                                     .gap_count = TP_MIN(from->n_gaps, (size_t)TP_KEPT_GAPS)};
    for (size_t i = 0; i < activity->gap_count; i++)
        activity->gaps[i] = (struct tp_gap){from->gaps[i]->start_ns, from->gaps[i]->duration_ns,
                                            tp_look_up(reader, &reader->texts, from->gaps[i]->kernel),
                                            tp_look_up(reader, &reader->calls, from->gaps[i]->stack)};
    reader->malformed |=
        from->n_transfer_bytes != from->n_transfers || from->n_transfer_ns != from->n_transfers;
    for (size_t kind = 0; !reader->malformed && kind < from->n_transfers && kind < TP_TRANSFER_KINDS; kind++)
        activity->transfers[kind] = (struct tp_transfer_totals){
            from->transfers[kind], from->transfer_bytes[kind], from->transfer_ns[kind]};
}

static void read_lists(struct tp_summary_reader *reader, const Tpagent__ProcessSummary *from,
                       struct tp_process_summary *process)
{
    process->device_count = from->n_devices;
    process->devices = tp_alloc(from->n_devices, sizeof *process->devices);
    for (size_t i = 0; i < from->n_devices; i++) {
        process->devices[i].index = from->devices[i]->index;
        read_activity(reader, from->devices[i]->all, &process->devices[i].all);
        read_activity(reader, from->devices[i]->steady, &process->devices[i].steady);
    }
    process->error_count = from->n_errors;
    process->errors = tp_alloc(from->n_errors, sizeof *process->errors);
    for (size_t i = 0; i < from->n_errors; i++) {
        const Tpagent__EstimateError *error = from->errors[i];
        process->errors[i] =
            (struct tp_estimate_error){tp_look_up(reader, &reader->texts, error->kernel), error->error_ns,
                                       error->error_ns && error->covariance == 0 ? NAN : error->covariance};
    }
    process->last_launch_count = TP_MIN(from->n_last_launches, (size_t)TP_KEPT_LAUNCHES);
    for (size_t i = 0; i < process->last_launch_count; i++) {
        const Tpagent__LastLaunch *launch = from->last_launches[i];
        process->last_launches[i] = (struct tp_kept_launch){
            tp_look_up(reader, &reader->texts, launch->kernel),
            tp_look_up(reader, &reader->calls, launch->stack), launch->time_ns, launch->finished};
    }
}

static void read_process(struct tp_summary_reader *reader, const Tpagent__ProcessSummary *from)
{
    if (!from->header || !from->totals || from->n_devices > TP_MAX_SUMMARY_DEVICES + 1) {
        reader->malformed = true;
        return;
    }
    struct tp_process_summary *process = tp_alloc(1, sizeof *process);
    tp_summary_add_process(&reader->contents, process);
    *process =
        (struct tp_process_summary){.header = tp_message_copy(&from->header->base),
                                    .totals = tp_message_copy(&from->totals->base),
                                    .job = from->job ? tp_message_copy(&from->job->base) : NULL,
                                    .ended = from->end != NULL,
                                    .exit_status = from->end ? from->end->exit_status : 0,
                                    .wall_ns = from->wall_ns,
                                    .first_segment = from->first_segment,
                                    .last_segment = from->last_segment,
                                    .segments = from->segments,
                                    .selection = tp_names_text(reader->contents.names, from->selection),
                                    .untimed = from->untimed,
                                    .missing = from->missing,
                                    .unfinished = from->unfinished};
    if (!process->header || !process->totals || (from->job && !tp_job_part_is_valid(process->job))) {
        reader->malformed = true;
        return;
    }
    read_rows(reader, from->kernels, TP_TABLE_KERNELS, process);
    read_rows(reader, from->ranges, TP_TABLE_RANGES, process);
    read_rows(reader, from->graphs, TP_TABLE_GRAPHS, process);
    read_rows(reader, from->replays, TP_TABLE_REPLAYS, process);
    read_rows(reader, from->spans, TP_TABLE_SPANS, process);
    tp_steps_decode(reader, from->steps, &process->steps);
    tp_operators_decode(reader, from->operators, &process->operators);
    read_lists(reader, from, process);
}

static void read_failure(struct tp_summary_reader *reader, const Tpagent__Failure *from)
{
    struct tp_names *names = reader->contents.names;
    struct tp_fact *labels = tp_alloc(from->n_labels, sizeof *labels);
    for (size_t i = 0; i < from->n_labels; i++)
        labels[i] = (struct tp_fact){tp_names_text(names, from->labels[i]->key),
                                     tp_names_text(names, from->labels[i]->value)};
    tp_summary_add_failure(&reader->contents,
                           (struct tp_failure){tp_names_text(names, from->reason), from->wall_ns,
                                               tp_names_facts(names, labels, from->n_labels)});
    free(labels);
}

static char *read_frames(struct tp_summary_reader *reader, struct tp_frame_file *file)
{
    struct tp_arena memory = {.limit = MAX_DECODED_BYTES};
    int64_t expected = -1;
    enum tp_read_status status = TP_READ_END;
    while (!reader->malformed && (status = tp_frame_file_next(file)) == TP_READ_FRAME) {
        const Tpagent__SummaryFrame *frame = tp_arena_unpack(&memory, &tpagent__summary_frame__descriptor,
                                                             file->message.data, file->message.size);
        reader->malformed = !frame || (frame->contents != NULL) != (expected < 0);
        if (reader->malformed)
            break;
        if (frame->contents)
            expected = frame->contents->processes;
        for (size_t i = 0; frame->contents && i < frame->contents->n_failures; i++)
            read_failure(reader, frame->contents->failures[i]);
        if (frame->names)
            tp_add_read_names(reader, frame->names);
        if (frame->process && !reader->malformed)
            read_process(reader, frame->process);
        tp_arena_reset(&memory);
    }
    tp_arena_free(&memory);
    if (reader->malformed)
        return tp_strdup("damaged summary: a frame is malformed");
    if (status == TP_READ_DAMAGED || status == TP_READ_TOO_LARGE)
        return tp_sprintf("damaged summary: %s", file->problem);
    if (status == TP_READ_TORN || expected != (int64_t)reader->contents.process_count)
        return tp_strdup("incomplete summary: it is cut short, or is still being copied");
    return NULL;
}

char *tp_summary_read(struct tp_summary *summary, const char *path)
{
    struct tp_summary_reader reader = {.contents = {.names = summary->names}};
    struct tp_frame_file file;
    bool opened = tp_frame_file_open(&file, path, TP_SUMMARY_MAGIC) == TP_FILE_OK;
    char *problem = opened ? read_frames(&reader, &file) : tp_strdup(file.problem);
    tp_frame_file_close(&file);
    if (!problem)
        tp_summary_move(summary, &reader.contents);
    tp_summary_release(&reader.contents);
    tp_stats_release(&reader.stats);
    free(reader.texts.by_id.items);
    free(reader.calls.by_id.items);
    free(reader.facts.by_id.items);
    return problem;
}
