// Cuts a growing process's life into pieces, and divides each into the parts of a job once. A piece begins
// where the last one ended, and ends where the parts are not known yet: a step is slow only against those
// around it, and what follows the last step may turn out to be a step, a stall or the shut-down.
#include "converters/collect/whole_job/parts.h"
#include "converters/metrics/metrics.h"
#include "converters/trace/segment_reader.h"

// A mark may be a frame late, and its step's samples another. A busy writer is later still.
#define SETTLING_NS (5 * (uint64_t)TP_NS_PER_SECOND)
// A start-up has loops too, such as the one that loads the weights. Without marks, only time tells them
// apart.
#define LEAST_UNMARKED_LOOP_NS (60 * (uint64_t)TP_NS_PER_SECOND)

enum {
    // The neighbours that a step is set against. Those after it delay it, and a few show a change of level.
    STEPS_BEFORE = 32,
    STEPS_AFTER = 8,
};

struct frame_end {
    uint64_t time_ns;
    // Among the bytes of all segments.
    uint64_t position;
};

struct omitted_wait {
    uint64_t start_ns;
    uint64_t ns;
};

// What a call reads of a process.
struct outline {
    const struct tp_segment *segment;
    uint64_t segment_position;
    TP_ARRAY(struct frame_end) frames;
    TP_ARRAY(struct omitted_wait) omitted_waits;
    // The time of the oldest frame that there still is, or 0 if its segment is not read.
    uint64_t oldest_ns;
};

static void begin_segment(void *state, struct tp_segment *segment)
{
    ((struct outline *)state)->segment = segment;
}

static void note_frame(void *state, const Tpagent__Frame *frame)
{
    struct outline *outline = state;
    const struct tp_segment *segment = outline->segment;
    if (!outline->segment_position && !outline->oldest_ns)
        outline->oldest_ns = frame->monotonic_ns;
    if (segment->read_until > segment->resume_at)
        TP_PUSH(outline->frames,
                (struct frame_end){frame->monotonic_ns, outline->segment_position + segment->read_until});
}

static void note_mark(void *state, const struct tp_step_mark *mark)
{
    struct outline *outline = state;
    if (mark->omitted_no_work_ns)
        TP_PUSH(outline->omitted_waits, (struct omitted_wait){mark->start_ns, mark->omitted_no_work_ns});
}

static struct outline outline_of(const struct tp_process *process)
{
    static const struct tp_consumer consumer = {
        .begin_segment = begin_segment, .frame = note_frame, .step_mark = note_mark};
    struct outline outline = {0};
    TP_EACH(segment, process->segments) {
        tp_peek_at_segment(segment, &consumer, &outline);
        outline.segment_position += segment->size;
    }
    outline.segment = NULL;
    return outline;
}

static void outline_release(struct outline *outline)
{
    free(outline->frames.items);
    free(outline->omitted_waits.items);
}

// How far back from its end a later call must resume, to see all that happened from that time on.
static uint64_t bytes_since(const struct outline *outline, uint64_t time_ns)
{
    size_t at, count = outline->frames.count;
    TP_FIRST_WHERE(at, count, outline->frames.items[at].time_ns >= time_ns);
    return at < count ? outline->frames.items[count - 1].position - outline->frames.items[at].position + 1
                      : 0;
}

static size_t steps_ended_by(const struct tp_steps *steps, uint64_t time_ns)
{
    size_t count;
    TP_FIRST_WHERE(count, steps->list.count, steps->list.items[count].end_ns > time_ns);
    return count;
}

static uint64_t end_of_first(const struct tp_steps *steps, size_t count)
{
    return count ? steps->list.items[count - 1].end_ns : 0;
}

// Their count if there is none.
static size_t first_steady(const struct tp_steps *steps)
{
    size_t at = 0;
    while (at < steps->list.count && tp_part_of_step(steps, &steps->list.items[at]) != TP_PART_STEPS)
        at++;
    return at;
}

static bool has_found_its_loop(const struct tp_steps *steps)
{
    size_t first = first_steady(steps), count = steps->list.count;
    return count - first >= 2 * (size_t)STEPS_AFTER &&
           (steps->source >= TPAGENT__STEP_SOURCE__STEP_SOURCE_OPTIMIZER ||
            end_of_first(steps, count) - steps->list.items[first].start_ns >= LEAST_UNMARKED_LOOP_NS);
}

static bool waits_from(const struct tp_process *process, uint64_t time_ns)
{
    const struct tp_period *wait = tp_periods_meeting(&process->steps.no_work, time_ns, time_ns + 1);
    return wait && wait->end_ns >= process->last_frame_ns;
}

// Until when the parts of a live process are known. It may be earlier than the last time.
static uint64_t known_until(const struct tp_process *process, const struct tp_divided_life *life,
                            uint64_t settled_ns)
{
    const struct tp_steps *steps = &process->steps;
    size_t count = steps->list.count;
    if (waits_from(process, settled_ns) || (life->has_started && !life->has_stepped && !count))
        return settled_ns;
    if (life->has_started || has_found_its_loop(steps))
        return end_of_first(
            steps, TP_MIN(steps_ended_by(steps, settled_ns), count - TP_MIN(count, (size_t)STEPS_AFTER)));
    // This much is start-up, whether or not steps follow.
    uint64_t start_up_ns =
        count ? steps->list.items[0].start_ns : TP_MAX(steps->steady_from_ns, process->totals->first_run_ns);
    return start_up_ns ? TP_MIN(start_up_ns, settled_ns) : settled_ns;
}

// Moves the life on to the end of the next piece. Time does not wait for longer than a call can read again.
static void advance(struct tp_divided_life *life, const struct tp_process *process,
                    const struct outline *outline, bool is_over)
{
    const struct tp_steps *steps = &process->steps;
    uint64_t start_ns = process->header->start_ns, last_ns = process->last_frame_ns;
    uint64_t marked_ns = tp_marked_until_ns(process), settled_ns = marked_ns - TP_MIN(marked_ns, SETTLING_NS);
    uint64_t end_ns =
        TP_MAX(is_over ? last_ns : known_until(process, life, settled_ns), start_ns + life->until_ns);
    life->has_started |= first_steady(steps) < steps_ended_by(steps, end_ns);
    // Warm-up is told only from the beginning of a trace.
    if (!life->has_started && outline->segment_position <= TP_MOST_BYTES_READ_AGAIN) {
        life->needed_bytes = outline->segment_position;
    } else {
        const uint64_t later_ns[] = {end_of_first(steps, steps_ended_by(steps, settled_ns)), settled_ns};
        TP_EACH_IN(time_ns, later_ns, TP_COUNT(later_ns))
            if (bytes_since(outline, end_ns) > TP_MOST_BYTES_READ_AGAIN)
                end_ns = TP_MAX(end_ns, *time_ns);
        size_t ended = steps_ended_by(steps, end_ns);
        uint64_t context_ns =
            ended ? steps->list.items[ended - TP_MIN(ended, (size_t)STEPS_BEFORE)].start_ns : end_ns;
        life->has_started = true;
        life->needed_bytes = TP_MAX(bytes_since(outline, end_ns), TP_MIN(bytes_since(outline, context_ns),
                                                                         (uint64_t)TP_MOST_BYTES_READ_AGAIN));
    }
    life->has_stepped |= first_steady(steps) < steps_ended_by(steps, end_ns);
    life->waits = waits_from(process, end_ns);
    life->until_ns = end_ns - start_ns;
}

// The mark with which a long wait began may no longer be read.
static struct tp_periods waits_of(const struct tp_process *process, const struct tp_divided_life *life)
{
    const struct tp_periods *found = &process->steps.no_work;
    struct tp_periods waits = {.dropped_ns = found->dropped_ns};
    uint64_t since_ns = process->header->start_ns + life->until_ns;
    if (life->waits && !tp_periods_meeting(found, 0, since_ns + 1)) {
        struct tp_period wait = tp_rest_of_the_wait(process, since_ns);
        tp_periods_add(&waits, wait.start_ns, wait.end_ns);
    }
    TP_EACH(wait, found->list)
        tp_periods_add(&waits, wait->start_ns, wait->end_ns);
    return waits;
}

static void keep_omitted_waits_of(struct tp_periods *waits, const struct outline *outline,
                                  struct tp_piece piece)
{
    TP_EACH(omitted, outline->omitted_waits)
        if (omitted->start_ns < piece.start_ns || omitted->start_ns >= piece.end_ns)
            waits->dropped_ns -= TP_MIN(waits->dropped_ns, omitted->ns);
}

static struct tp_process_summary *divide(const struct tp_process *process, struct tp_piece piece,
                                         struct tp_names *names)
{
    TP_SCOPED(tp_evidence) evidence = {0};
    tp_evidence_init(&evidence, process);
    tp_evidence_narrow(&evidence, piece);
    TP_EACH(segment, process->segments)
        tp_peek_at_segment(segment, &tp_evidence_consumer, &evidence);
    struct tp_process_summary *result = tp_process_summary_new(process->header, process->totals);
    result->wall_ns = (uint64_t)tp_wall_ns(process, process->header->start_ns);
    result->selection = tp_names_text(names, "");
    tp_store_whole_job(&evidence, names, result);
    return result;
}

bool tp_life_is_over(const struct tp_process *process, int64_t now)
{
    return process->end ||
           tp_wall_ns(process, process->last_frame_ns) / TP_NS_PER_SECOND <= now - TP_ALIVE_SECONDS;
}

void tp_divide_new_time(const struct tp_process *process, struct tp_counted_process *entry, int64_t now,
                        struct tp_summary *pieces)
{
    const struct tp_divided_life before = entry->life;
    uint64_t start_ns = process->header->start_ns;
    bool is_over = tp_life_is_over(process, now);
    if (tp_is_bystander(entry, process->header, process->totals->runs || process->steps.list.count)) {
        entry->life.until_ns =
            is_over ? process->last_frame_ns - TP_MIN(process->last_frame_ns, start_ns) : before.until_ns;
        return;
    }
    TP_SCOPED(outline) outline = outline_of(process);
    struct tp_process with_waits = *process;
    with_waits.steps.no_work = waits_of(process, &before);
    advance(&entry->life, &with_waits, &outline, is_over);

    const struct tp_segment *oldest = process->segments.items;
    struct tp_piece piece = {.start_ns = before.until_ns ? start_ns + before.until_ns : 0,
                             .end_ns = start_ns + entry->life.until_ns};
    bool lacks_start = oldest->sequence && outline.oldest_ns > piece.start_ns && !before.waits;
    piece.is_under_way = before.has_started && (oldest->sequence || oldest->resume_at) && !lacks_start;
    keep_omitted_waits_of(&with_waits.steps.no_work, &outline, piece);
    if (entry->life.until_ns > before.until_ns)
        TP_PUSH(pieces->processes, divide(&with_waits, piece, pieces->names));
    free(with_waits.steps.no_work.list.items);
}
