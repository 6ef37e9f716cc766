#include "converters/trace/opening.h"

#include "converters/trace/decode.h"
#include "converters/util/frame_file.h"
#include "converters/util/parallel.h"
#include "proto/frame.h"

enum {
    // Frames that pass their CRC and then fail to decode are not damage, so there is no use in trying many.
    MAX_UNDECODABLE_FRAMES = 4,
};

// Sets the input's header, or else its problem.
static void read_header(void *context, size_t job)
{
    struct tp_input_file *input = (struct tp_input_file *)context + job;
    struct tp_frame_file file;
    enum tp_read_status status = TP_READ_DAMAGED;
    if (tp_frame_file_open(&file, input->segment.path, TP_SEGMENT_MAGIC) == TP_FILE_OK) {
        input->segment.size = file.size;
        status = tp_frame_file_next(&file);
    }
    TP_SCOPED(tp_arena) memory = {0};
    struct tp_frame_fault fault;
    const Tpagent__Frame *frame = NULL;
    if (status == TP_READ_END)
        input->problem = "the segment has no frame yet";
    else if (status != TP_READ_FRAME)
        input->problem = tp_arena_strdup(&input->memory, file.problem);
    else if (!(frame = tp_decode_frame(&memory, &file.message, &fault)))
        input->problem = tp_arena_strdup(&input->memory, fault.text);
    else if (!frame->header || !*frame->header->process)
        input->problem = "the first frame has no header";
    else
        input->header = tp_arena_clone(&input->memory, &frame->header->base, NULL);
    tp_frame_file_close(&file);
}

static void read_last_frame(struct tp_process *process, struct tp_segment *segment)
{
    struct tp_frame_file file;
    TP_SCOPED(tp_arena) memory = {0};
    const Tpagent__Frame *frame = NULL;
    if (tp_frame_file_open(&file, segment->path, TP_SEGMENT_MAGIC) == TP_FILE_OK) {
        file.frame_offset = file.size = TP_MIN(file.size, segment->size);
        struct tp_frame_fault fault;
        for (int i = 0; !frame && i < MAX_UNDECODABLE_FRAMES && tp_frame_file_last(&file, file.frame_offset);
             i++) {
            frame = tp_decode_frame(&memory, &file.message, &fault);
            if (!frame && fault.beyond_limit) {
                segment->excess = tp_arena_strdup(&process->memory, fault.text);
                segment->excess_at = file.frame_offset;
            }
        }
        file.offset = TP_FILE_HEADER_BYTES;
        if (!frame && tp_frame_file_next(&file) == TP_READ_FRAME)
            frame = tp_decode_frame(&memory, &file.message, &fault);
    }
    if (frame) {
        process->totals = tp_arena_clone(&process->memory, &frame->totals->base, NULL);
        process->end = frame->end ? tp_arena_clone(&process->memory, &frame->end->base, NULL) : NULL;
        process->last_frame_ns = frame->monotonic_ns;
        process->wall_offset_ns = (int64_t)(frame->wall_ns - frame->monotonic_ns);
    }
    tp_frame_file_close(&file);
}

static void read_totals(void *context, size_t job)
{
    static const Tpagent__Totals nothing = TPAGENT__TOTALS__INIT;
    struct tp_process *process = ((struct tp_trace *)context)->processes.items[job];
    for (size_t i = process->segments.count; i-- && !process->totals;)
        read_last_frame(process, &process->segments.items[i]);
    // Its files have just been deleted, which the join reports.
    if (!process->totals)
        process->totals = &nothing;
}

static void add_segment(struct tp_process *process, struct tp_segment *segment, uint32_t sequence)
{
    segment->process = process;
    segment->sequence = sequence;
    TP_PUSH(process->segments, *segment);
}

// A segment whose first frame is damaged still has its later ones, and its name says whose they are.
static bool adopt_by_name(const struct tp_map *processes, struct tp_segment *segment)
{
    const char *name = tp_base_name(segment->path);
    if (segment->size <= TP_FILE_HEADER_BYTES || !tp_ends_with(name, ".tpt"))
        return false;
    const char *dot = memrchr(name, '.', strlen(name) - strlen(".tpt"));
    struct tp_process *process = dot ? tp_map_get(processes, name, (size_t)(dot - name)) : NULL;
    if (!process)
        return false;
    char *end;
    unsigned long sequence = strtoul(dot + 1, &end, 10);
    if (end == dot + 1 || *end != '.' || sequence > UINT32_MAX)
        return false;
    add_segment(process, segment, (uint32_t)sequence);
    return true;
}

static void drop_copies(struct tp_process *process, struct tp_opening *opening)
{
    TP_SORT_BY(segment, process->segments, -(long double)segment->size, segment->path);
    TP_SORT_BY(segment, process->segments, segment->sequence);
    struct tp_segment *segments = process->segments.items;
    size_t count = 0;
    for (size_t i = 0; i < process->segments.count; i++) {
        if (!count || segments[i].sequence != segments[count - 1].sequence)
            segments[count++] = segments[i];
        else if (segments[i].size != segments[count - 1].size)
            TP_PUSH(opening->problems,
                    tp_text("%s: it is a shorter copy of %s", segments[i].path, segments[count - 1].path));
    }
    process->segments.count = count;
}

void tp_gather_processes(struct tp_opening *opening)
{
    struct tp_trace *trace = opening->trace;
    tp_parallel_for(opening->files.count, read_header, opening->files.items);
    TP_SCOPED(tp_map) by_name = {0};
    TP_EACH(input, opening->files) {
        if (!input->header)
            continue;
        struct tp_map_entry *entry = tp_map_put_text(&by_name, input->header->process);
        if (!entry->value) {
            struct tp_process *process = entry->value = tp_alloc(1, sizeof *process);
            process->header = tp_arena_clone(&process->memory, &input->header->base, NULL);
            process->names = tp_names_new();
            TP_PUSH(trace->processes, process);
        }
        add_segment(entry->value, &input->segment, input->header->sequence);
    }
    TP_EACH(input, opening->files) {
        if (!input->header && !adopt_by_name(&by_name, &input->segment))
            TP_PUSH(opening->problems, tp_text("%s: %s", input->segment.path, input->problem));
        tp_arena_release(&input->memory);
    }
    TP_EACH(process, trace->processes)
        drop_copies(*process, opening);
    tp_parallel_for(trace->processes.count, read_totals, trace);
}
