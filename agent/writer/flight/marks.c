#include "agent/writer/flight/marks.h"

#include "agent/writer/batch.h"
#include "agent/writer/dictionary.h"
#include "agent/writer/flight/allowance.h"

#define MARK_KIND(name) TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_##name
// Readers of a live trace learn of steps, and of a server's rest, within this time.
#define LONGEST_WAIT (10 * TP_SECOND)

enum {
    // A short job has all of its marks, and a long one about 10 MB of them a day.
    BURST = 64 << 10,
    MARKS_A_SECOND = 20,
    // Enough in a row to hold whole steps of many graphs each.
    RUN = 256,
    RING_MARKS = 64,
    RING_STEPS = 4,
};

struct waiting_mark {
    struct tp_step_record mark;
    bool counts_step;
    bool is_slow;
};

static struct {
    struct tp_allowance allowance;
    // When the ring was last empty.
    uint64_t since_ns;
    struct waiting_mark ring[RING_MARKS];
    size_t first;
    size_t count;
    size_t steps;
    // Its start is 0 while nothing is omitted.
    struct tp_step_mark_row omitted;
} marks = {.allowance = {BURST, .token_ns = TP_SECOND / MARKS_A_SECOND}};

static void write_mark(const struct tp_step_record *mark)
{
    tp_batch_add_step_marks(&(struct tp_step_mark_row){.kind = mark->kind,
                                                       .start_ns = mark->start_ns,
                                                       .duration_ns = mark->end_ns - mark->start_ns,
                                                       .thread = mark->thread,
                                                       .key = mark->key,
                                                       .name = tp_dictionary_id(tp_definition(mark->name)),
                                                       .requests = mark->requests,
                                                       .tokens = mark->tokens,
                                                       .samples = mark->samples,
                                                       .padded_tokens = mark->padded_tokens});
}

static const struct waiting_mark *take_oldest(void)
{
    const struct waiting_mark *oldest = &marks.ring[marks.first];
    marks.first = (marks.first + 1) % RING_MARKS;
    marks.count--;
    marks.steps -= oldest->counts_step;
    return oldest;
}

// At least one mark stays.
static void omit_oldest(void)
{
    const struct waiting_mark *oldest = take_oldest();
    struct tp_step_mark_row *omitted = &marks.omitted;
    uint64_t start_ns = oldest->mark.start_ns,
             next_ns = tp_max(marks.ring[marks.first].mark.start_ns, start_ns);
    if (!omitted->start_ns)
        *omitted = (struct tp_step_mark_row){
            .kind = MARK_KIND(OMITTED), .start_ns = start_ns, .thread = oldest->mark.thread};
    omitted->duration_ns = next_ns - tp_min(next_ns, omitted->start_ns);
    omitted->omitted_steps += oldest->counts_step;
    omitted->omitted_slow_steps += oldest->is_slow;
    omitted->omitted_no_work_ns += oldest->mark.kind == MARK_KIND(NO_WORK) ? next_ns - start_ns : 0;
}

static void write_waiting(uint64_t now_ns)
{
    if (marks.omitted.start_ns)
        tp_batch_add_step_marks(&marks.omitted);
    marks.omitted.start_ns = 0;
    tp_allowance_spend(&marks.allowance, now_ns, marks.count);
    while (marks.count)
        write_mark(&take_oldest()->mark);
}

void tp_marks_add(const struct tp_step_record *mark, const struct tp_mark_verdict *verdict,
                  bool is_between_windows)
{
    uint64_t now_ns = mark->end_ns;
    if (!is_between_windows) {
        write_waiting(now_ns);
        write_mark(mark);
        return;
    }
    int64_t left = tp_allowance_left(&marks.allowance, now_ns);
    bool is_slow = verdict->step.end_ns || verdict->gap.end_ns, is_omitting = marks.count > 0;
    while (marks.count == RING_MARKS || (marks.count > 1 && marks.steps >= RING_STEPS))
        omit_oldest();
    marks.since_ns = is_omitting ? marks.since_ns : now_ns;
    marks.ring[(marks.first + marks.count++) % RING_MARKS] =
        (struct waiting_mark){*mark, verdict->counts_step, verdict->step.end_ns != 0};
    marks.steps += verdict->counts_step;
    // Slow steps may borrow another burst.
    if (left > (is_slow ? -BURST : is_omitting ? RUN : 0))
        write_waiting(now_ns);
}

void tp_marks_release(uint64_t now_ns, bool process_ends)
{
    if (process_ends || now_ns > marks.since_ns + LONGEST_WAIT)
        write_waiting(now_ns);
}
