#include "converters/summary/file.h"

#include "converters/knowledge/nccl.h"
#include "converters/summary/table_file.h"
#include "converters/summary/version_1.h"
#include "converters/util/frame_file.h"
#include "proto/format_limits.h"
#include "proto/frame.h"

enum {
    MAX_DECODED_BYTES = 256 << 20,
};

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
                                            tp_look_up(reader, TP_TEXT, from->gaps[i]->kernel),
                                            tp_look_up(reader, TP_CALL, from->gaps[i]->stack)};
    reader->malformed |=
        from->n_transfer_bytes != from->n_transfers || from->n_transfer_ns != from->n_transfers;
    for (size_t kind = 0; !reader->malformed && kind < from->n_transfers && kind < TP_TRANSFER_KINDS; kind++)
        activity->transfers[kind] = (struct tp_transfer_totals){
            from->transfers[kind], from->transfer_bytes[kind], from->transfer_ns[kind]};
}

static void read_lists(struct tp_summary_reader *reader, const Tpagent__ProcessSummary *from,
                       struct tp_process_summary *process)
{
    for (size_t i = 0; i < from->n_devices; i++) {
        struct tp_device_summary *device = TP_APPEND(process->devices);
        device->index = from->devices[i]->index;
        read_activity(reader, from->devices[i]->all, &device->all);
        read_activity(reader, from->devices[i]->steady, &device->steady);
    }
    process->last_launch_count = TP_MIN(from->n_last_launches, (size_t)TP_KEPT_LAUNCHES);
    for (size_t i = 0; i < process->last_launch_count; i++) {
        const Tpagent__LastLaunch *launch = from->last_launches[i];
        process->last_launches[i] = (struct tp_kept_launch){tp_look_up(reader, TP_TEXT, launch->kernel),
                                                            tp_look_up(reader, TP_CALL, launch->stack),
                                                            launch->time_ns, launch->finished};
    }
}

static struct tp_step_coverage read_steps(struct tp_summary_reader *reader, const Tpagent__Steps *from)
{
    bool is_known = (unsigned)from->source < TP_STEP_SOURCES;
    return (struct tp_step_coverage){.sought = true,
                                     .source =
                                         is_known ? from->source : TPAGENT__STEP_SOURCE__STEP_SOURCE_LAUNCHES,
                                     .opener = tp_look_up(reader, TP_TEXT, from->opener),
                                     .warm_up = from->warm_up,
                                     .steady = from->steady,
                                     .probed = from->probed,
                                     .all_probed = from->all_probed,
                                     .call_steps = from->call_steps,
                                     .sample = from->sample,
                                     .sample_period_ns = from->sample_period_ns};
}

static struct tp_operator_coverage read_operators(struct tp_summary_reader *reader,
                                                  const Tpagent__Operators *from)
{
    struct tp_operator_coverage coverage = {.steps = from->steps, .warm_up = from->warm_up};
    reader->malformed |= from->steps != 0 && !(from->steps >= 1 && from->steps <= UINT32_MAX);
    for (; coverage.listed_steps < TP_MIN(from->n_step_numbers, (size_t)TP_LISTED_STEPS);
         coverage.listed_steps++)
        coverage.step_numbers[coverage.listed_steps] = from->step_numbers[coverage.listed_steps];
    return coverage;
}

static void read_tables(struct tp_summary_reader *reader, const Tpagent__ProcessSummary *from,
                        struct tp_process_summary *process)
{
    if (reader->version == 1)
        tp_read_version_1(reader, from, process);
    for (size_t i = 0; i < from->n_tables; i++)
        tp_table_decode(reader, from->tables[i]);
    for (size_t i = 0; i < TP_BREAKDOWNS; i++) {
        TP_EACH(row, reader->tables[i].rows)
            reader->malformed |= !tp_row_is_valid((enum tp_breakdown)i, row);
        tp_pack_table(&process->tables[i], reader->contents.names, &reader->tables[i]);
    }
}

static void read_process(struct tp_summary_reader *reader, const Tpagent__ProcessSummary *from)
{
    if (!from->header || !from->totals || from->n_devices > TP_MAX_SUMMARY_DEVICES + 1) {
        reader->malformed = true;
        return;
    }
    struct tp_process_summary *process = tp_alloc(1, sizeof *process);
    TP_PUSH(reader->contents.processes, process);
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
    if (from->steps)
        process->steps = read_steps(reader, from->steps);
    if (from->operators)
        process->operators = read_operators(reader, from->operators);
    read_tables(reader, from, process);
    read_lists(reader, from, process);
}

static void read_failure(struct tp_summary_reader *reader, const Tpagent__Failure *from)
{
    struct tp_names *names = reader->contents.names;
    TP_FREED struct tp_fact *labels = tp_alloc(from->n_labels, sizeof *labels);
    for (size_t i = 0; i < from->n_labels; i++)
        labels[i] = (struct tp_fact){tp_names_text(names, from->labels[i]->key),
                                     tp_names_text(names, from->labels[i]->value)};
    TP_PUSH(reader->contents.failures, (struct tp_failure){tp_names_text(names, from->reason), from->wall_ns,
                                                           tp_names_facts(names, labels, from->n_labels)});
}

static char *read_frames(struct tp_summary_reader *reader, struct tp_frame_file *file)
{
    TP_SCOPED(tp_arena) memory = {.limit = MAX_DECODED_BYTES};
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
    if (reader->malformed)
        return tp_strdup("damaged summary: a frame is malformed");
    if (status == TP_READ_DAMAGED || status == TP_READ_TOO_LARGE)
        return tp_sprintf("damaged summary: %s", file->problem);
    if (status == TP_READ_TORN || expected != (int64_t)reader->contents.processes.count)
        return tp_strdup("incomplete summary: it is cut short, or is still being copied");
    return NULL;
}

char *tp_summary_read(struct tp_summary *summary, const char *path)
{
    struct tp_summary_reader reader = {.contents = {.names = summary->names}};
    struct tp_frame_file file;
    bool opened = tp_frame_file_open(&file, path, TP_SUMMARY_MAGIC) == TP_FILE_OK;
    reader.version = file.version;
    char *problem = opened ? read_frames(&reader, &file) : tp_strdup(file.problem);
    tp_frame_file_close(&file);
    if (!problem)
        tp_summary_move(summary, &reader.contents);
    tp_summary_release(&reader.contents);
    for (size_t type = 0; type < TP_COUNT(reader.entries); type++)
        free((void *)reader.entries[type].items);
    return problem;
}
