#include "converters/collect/whole_job/lengths.h"

#define LAST_RESORT 1e-9

struct measuring {
    const struct tp_evidence *evidence;
    const struct tp_steps *steps;
    struct tp_life_lengths lengths;
    // Time with steps that are not listed, and time in which steps could not be seen.
    double unlisted_ns;
    double unseen_ns;
    // What the listed steps and gaps stand for, by part.
    double like_ns[TP_PARTS];
};

// Takes the time without work and the time that was not recorded out of a gap. Returns the rest.
static double rest_of(struct measuring *measuring, uint64_t start_ns, uint64_t end_ns)
{
    if (start_ns >= end_ns)
        return 0;
    double ns = (double)(end_ns - start_ns);
    double paused_ns = (double)tp_periods_time(&measuring->evidence->paused, start_ns, end_ns);
    double no_work_ns =
        fmin((double)tp_periods_time(&measuring->steps->no_work, start_ns, end_ns), ns - paused_ns);
    measuring->lengths.unrecorded_ns += paused_ns;
    measuring->lengths.no_work_ns += no_work_ns;
    return ns - paused_ns - no_work_ns;
}

// The same after the start-up, where what no mark shows is unseen between windows.
static double seen_rest_of(struct measuring *measuring, uint64_t start_ns, uint64_t end_ns)
{
    double ns = rest_of(measuring, start_ns, end_ns);
    double unseen_ns =
        measuring->steps->are_marked
            ? 0
            : fmin((double)tp_periods_time(&measuring->evidence->between_windows, start_ns, end_ns), ns);
    measuring->unseen_ns += unseen_ns;
    return ns - unseen_ns;
}

static void measure_beginning(struct measuring *measuring, uint64_t start_ns, uint64_t end_ns)
{
    const struct tp_process *process = measuring->evidence->process;
    if (measuring->evidence->piece.is_under_way) {
        measuring->lengths.between_ns += seen_rest_of(measuring, start_ns, end_ns);
        return;
    }
    if (process->segments.items[0].sequence) {
        measuring->lengths.unrecorded_ns += (double)(end_ns - start_ns);
        return;
    }
    // After a pause, the program may be anywhere.
    const struct tp_period *pause =
        tp_periods_meeting(&measuring->evidence->paused, process->header->start_ns, end_ns);
    uint64_t seen_until_ns = pause ? TP_MAX(pause->start_ns, start_ns) : end_ns;
    measuring->lengths.start_up_ns += rest_of(measuring, start_ns, seen_until_ns);
    double rest_ns = rest_of(measuring, seen_until_ns, end_ns);
    measuring->lengths.unrecorded_ns += rest_ns;
}

static void measure_turn(struct measuring *measuring, size_t at, uint64_t last_ns, uint64_t began_ns,
                         uint64_t done_ns)
{
    const struct tp_step *step = &measuring->steps->list.items[at];
    const struct tp_turn *turn = &measuring->evidence->turns.items[at];
    struct tp_life_lengths *lengths = &measuring->lengths;
    enum tp_part part = tp_part_of_step(measuring->steps, step);
    double ns = (double)(done_ns - began_ns);
    // Steps that stand for unlisted ones tell what those were. The others count only for lack of such steps.
    double weight = fmax(step->weight - 1, LAST_RESORT);
    if (part == TP_PART_START_UP) {
        lengths->start_up_ns += rest_of(measuring, last_ns, began_ns);
        lengths->warm_up_ns += ns;
        return;
    }
    lengths->steps_ns[part] += ns;
    measuring->like_ns[part] += weight * (double)(turn->done_ns - turn->began_ns);
    double no_work_ns = lengths->no_work_ns, gap_ns = seen_rest_of(measuring, last_ns, began_ns);
    if (!tp_follows_directly(measuring->steps, at)) {
        measuring->unlisted_ns += gap_ns;
        return;
    }
    lengths->between_ns += gap_ns;
    measuring->like_ns[TP_PART_OTHER] += weight * gap_ns;
    measuring->like_ns[TP_PART_NO_WORK] += weight * (lengths->no_work_ns - no_work_ns);
}

static void measure_end(struct measuring *measuring, uint64_t start_ns, uint64_t end_ns)
{
    const struct tp_evidence *evidence = measuring->evidence;
    const struct tp_steps *steps = measuring->steps;
    struct tp_life_lengths *lengths = &measuring->lengths;
    uint64_t worked_ns = TP_MIN(TP_MAX(evidence->worked_ns, start_ns), end_ns);
    // No launch follows the last step, to say where it ends.
    if (steps->list.count && tp_steps_begin_at_launch(steps)) {
        const struct tp_turn *last = &evidence->turns.items[steps->list.count - 1];
        uint64_t ns = TP_MIN(worked_ns - start_ns, last->done_ns - last->began_ns);
        lengths->steps_ns[TP_PART_STEPS] += (double)ns;
        start_ns += ns;
    }
    // A server says when it has no work, and not when it stops waiting for more. One that polls has stopped
    // for sure only once its Python has.
    uint64_t left_ns = evidence->waited_ns ? evidence->waited_ns : evidence->last_sample_ns;
    bool has_left =
        left_ns && evidence->process->end && tp_periods_meeting(&steps->no_work, end_ns - 1, end_ns);
    lengths->last_from_ns = TP_MIN(TP_MAX(has_left ? left_ns : 0, worked_ns), end_ns);
    lengths->after_ns = seen_rest_of(measuring, start_ns, lengths->last_from_ns);
    lengths->last_ns = has_left ? (double)(end_ns - lengths->last_from_ns)
                                : seen_rest_of(measuring, lengths->last_from_ns, end_ns);
}

static void share_out(struct measuring *measuring)
{
    struct tp_life_lengths *lengths = &measuring->lengths;
    // Waits that are too many to list lie in those two.
    double *holders[] = {&measuring->unlisted_ns, &lengths->between_ns};
    double waits_ns = (double)measuring->steps->no_work.dropped_ns, *like_ns = measuring->like_ns, all_ns = 0;
    TP_EACH_IN(holder, holders, TP_COUNT(holders)) {
        double ns = fmin(**holder, waits_ns);
        **holder -= ns;
        waits_ns -= ns;
        lengths->no_work_ns += ns;
    }
    for (size_t part = 0; part < TP_PARTS; part++)
        all_ns += like_ns[part];
    double busy_ns = all_ns - like_ns[TP_PART_NO_WORK];
    if (busy_ns <= 0) {
        lengths->unrecorded_ns += measuring->unseen_ns + measuring->unlisted_ns;
        return;
    }
    for (size_t part = 0; part < TP_PARTS; part++) {
        lengths->estimated_ns[part] = measuring->unseen_ns * like_ns[part] / all_ns;
        if (part != TP_PART_NO_WORK)
            *(part == TP_PART_OTHER ? &lengths->between_ns : &lengths->steps_ns[part]) +=
                measuring->unlisted_ns * like_ns[part] / busy_ns;
    }
}

struct tp_life_lengths tp_measure_life(const struct tp_evidence *evidence)
{
    const struct tp_process *process = evidence->process;
    struct measuring measuring = {evidence, .steps = &process->steps};
    uint64_t start_ns = TP_MAX(process->header->start_ns, evidence->piece.start_ns);
    uint64_t end_ns = TP_MAX(TP_MIN(process->last_frame_ns, evidence->piece.end_ns), start_ns);
    measuring.lengths.all_ns = (double)(end_ns - start_ns);
    uint64_t last_ns = process->steps.list.count ? evidence->turns.items[0].began_ns : evidence->steady_ns;
    last_ns = TP_MIN(TP_MAX(last_ns, start_ns), end_ns);
    measure_beginning(&measuring, start_ns, last_ns);
    for (size_t i = 0; i < process->steps.list.count; i++) {
        const struct tp_turn *turn = &evidence->turns.items[i];
        uint64_t began_ns = TP_MIN(TP_MAX(turn->began_ns, last_ns), end_ns),
                 done_ns = TP_MIN(TP_MAX(turn->done_ns, began_ns), end_ns);
        measure_turn(&measuring, i, last_ns, began_ns, done_ns);
        last_ns = done_ns;
    }
    measure_end(&measuring, last_ns, end_ns);
    share_out(&measuring);
    return measuring.lengths;
}
