#include "converters/summary/file.h"

#include "converters/knowledge/ways_in.h"
#include "converters/summary/reader.h"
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
                                     .no_work_ns = from->no_work_ns,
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

static bool are_valid(const Tpagent__Pieces *pieces, uint64_t tag_limit)
{
    if (!pieces || pieces->n_duration_ns != pieces->n_key || pieces->n_tag != pieces->n_key)
        return false;
    for (size_t i = 0; i < pieces->n_key; i++)
        if (pieces->tag[i] >= tag_limit || (i && pieces->key[i] <= pieces->key[i - 1]))
            return false;
    return true;
}

// Other code relies on columns of equal lengths, and on positions that exist.
static void check_job(struct tp_summary_reader *reader, const Tpagent__JobPart *job)
{
    for (size_t i = 0; job && i < job->n_channels; i++) {
        const Tpagent__Channel *channel = job->channels[i];
        reader->malformed |= channel->block_shift >= 64 || !are_valid(channel->blocks, UINT64_MAX) ||
                             !are_valid(channel->sample, job->n_collectives);
    }
}

// The copy lives as long as the process. Accepts NULL.
static void *keep(struct tp_summary_reader *reader, struct tp_process_summary *process, const void *message)
{
    void *copy = message ? tp_arena_clone(&process->memory, message, NULL) : NULL;
    reader->malformed |= message && !copy;
    return copy;
}

static void read_coverage(struct tp_summary_reader *reader, const Tpagent__ProcessSummary *from,
                          struct tp_process_summary *process)
{
    const Tpagent__Steps *steps = keep(reader, process, from->steps);
    process->sought_steps = steps != NULL;
    if (steps)
        process->steps = *steps;
    const Tpagent__Steps *own = &process->steps;
    reader->malformed |=
        !(fabs(own->wander) + fabs(own->series_error) <= TP_LARGEST_MEASURE && fabs(own->regularity) <= 1);
    if ((unsigned)process->steps.source >= TP_STEP_SOURCES)
        process->steps.source = TPAGENT__STEP_SOURCE__STEP_SOURCE_LAUNCHES;
    const Tpagent__Operators *operators = keep(reader, process, from->operators);
    if (!operators)
        return;
    reader->malformed |= operators->steps != 0 && !(operators->steps >= 1 && operators->steps <= UINT32_MAX);
    process->operators = *operators;
    process->operators.n_step_numbers = TP_MIN(operators->n_step_numbers, (size_t)TP_LISTED_STEPS);
}

// Each table is packed before the next is read, as it takes ten times the memory until then.
static void read_tables(struct tp_summary_reader *reader, const Tpagent__ProcessSummary *from,
                        struct tp_process_summary *process)
{
    for (size_t breakdown = 0; breakdown < TP_BREAKDOWNS; breakdown++) {
        for (size_t i = 0; i < from->n_tables; i++) {
            if (from->tables[i]->breakdown != breakdown)
                continue;
            reader->malformed |= reader->tables[breakdown].rows.count > 0;
            tp_read_table(reader, from->tables[i]);
        }
        tp_pack_table(&process->tables[breakdown], reader->contents.names, &reader->tables[breakdown]);
    }
}

static void read_process(struct tp_summary_reader *reader, Tpagent__ProcessSummary *from)
{
    reader->malformed |= !from->header || !from->totals || from->n_devices > TP_MAX_SUMMARY_DEVICES + 1;
    if (reader->malformed)
        return;
    if (reader->version == 1)
        tp_read_version_1(reader, from);
    struct tp_process_summary *process = tp_process_summary_new(from->header, from->totals);
    TP_PUSH(reader->contents.processes, process);
    reader->malformed |= !process->header || !process->totals;
    process->ended = from->end != NULL;
    process->exit_status = from->end ? from->end->exit_status : 0;
    process->wall_ns = from->wall_ns;
    process->first_segment = from->first_segment;
    process->last_segment = from->last_segment;
    process->segments = from->segments;
    process->selection = tp_names_text(reader->contents.names, from->selection);
    process->untimed = from->untimed;
    process->missing = from->missing;
    process->unfinished = from->unfinished;
    process->job = keep(reader, process, from->job);
    check_job(reader, process->job);
    process->milestones = keep(reader, process, from->milestones);
    process->settings = tp_look_up(reader, TP_FACTS, from->settings);
    read_coverage(reader, from, process);
    read_tables(reader, from, process);
    for (size_t i = 0; i < from->n_devices; i++) {
        struct tp_device_summary *device = TP_APPEND(process->devices);
        device->index = from->devices[i]->index;
        read_activity(reader, from->devices[i]->all, &device->all);
        read_activity(reader, from->devices[i]->steady, &device->steady);
    }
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
            tp_read_names(reader, frame->names);
        if (frame->process)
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
    if (!problem) {
        TP_EACH(process, reader.contents.processes) {
            tp_find_ways_in(*process);
            TP_PUSH(summary->processes, *process);
        }
        TP_EACH(failure, reader.contents.failures)
            TP_PUSH(summary->failures, *failure);
        reader.contents.processes.count = 0;
    }
    tp_summary_release(&reader.contents);
    for (size_t type = 0; type < TP_COUNT(reader.entries); type++)
        free((void *)reader.entries[type].items);
    return problem;
}
