#include "agent/writer/flight/recorder.h"

#include "agent/core/identity.h"
#include "agent/core/losses.h"
#include "agent/core/progress.h"
#include "agent/core/settings.h"
#include "agent/writer/batch.h"
#include "agent/writer/dictionary.h"
#include "agent/writer/flight/allowance.h"
#include "agent/writer/flight/cpu.h"
#include "agent/writer/flight/marks.h"
#include "agent/writer/states.h"

// By then the sampler has sent all that it saw of a step, and has said if it was held up itself.
#define SETTLING (20 * TP_MILLISECOND)
// Of the usual steps before a slow one, which show what is not special to it.
#define MOST_CONTEXT (100 * TP_MILLISECOND)
// Samples of one stack in a row become one, so an open step is written only now and then.
#define OPEN_STEP_PERIOD TP_SECOND
// What follows a server's last wait for requests is its shut-down.
#define LONGEST_ENDING (30 * TP_SECOND)

enum {
    RING_SAMPLES = 2048,
    MOST_THREADS = 16,
    MOST_PENDING = 16,
    // A sample with a new stack takes about 100 bytes, so these allow about 5 MB a day.
    BURST_SAMPLES = 16 << 10,
    SECONDS_A_SAMPLE = 2,
    // As the allowance runs out, a step must be slower by up to this many doublings. So frequent hiccups
    // leave room for the rare stall.
    DOUBLINGS = 12,
};

struct pending {
    struct tp_slow_stretch stretch;
    bool is_gap;
};

static struct {
    struct tp_slow_rule rule;
    uint32_t thread;
    // A period of 0 marks one that has been written.
    struct tp_sample_record ring[RING_SAMPLES];
    size_t samples;
    struct pending pending[MOST_PENDING];
    size_t pending_count;
    // For steps, and for gaps. A server's waits between marked requests must not use up that of its steps.
    struct tp_allowance allowances[2];
    uint64_t open_step_written_ns;
    uint64_t slow_steps;
    uint64_t dropped_slow_steps;
} recorder = {.allowances = {{BURST_SAMPLES, .token_ns = SECONDS_A_SAMPLE * TP_SECOND},
                             {BURST_SAMPLES, .token_ns = SECONDS_A_SAMPLE * TP_SECOND}}};

static uint64_t start_of(const struct tp_sample_record *sample)
{
    return sample->time_ns - sample->period_us * UINT64_C(1000);
}

static struct tp_sample_record *sample_of_age(size_t age)
{
    return &recorder.ring[(recorder.samples - 1 - age) % RING_SAMPLES];
}

void tp_recorder_add_sample(const struct tp_sample_record *sample)
{
    struct tp_sample_record *last = NULL;
    for (size_t age = 0; !last && age < tp_min(recorder.samples, MOST_THREADS); age++)
        last = sample_of_age(age)->thread == sample->thread ? sample_of_age(age) : NULL;
    bool goes_on = last && last->period_us && last->period_us < INT32_MAX - sample->period_us &&
                   last->step == sample->step && last->stack == sample->stack &&
                   last->state == sample->state && last->holder_stack == sample->holder_stack &&
                   start_of(sample) < last->time_ns + TP_MILLISECOND;
    if (goes_on) {
        last->time_ns = sample->time_ns;
        last->period_us += sample->period_us;
    } else {
        recorder.ring[recorder.samples++ % RING_SAMPLES] = *sample;
    }
}

// Returns how many it wrote.
static size_t write_samples(uint64_t from_ns, uint64_t to_ns)
{
    size_t written = 0;
    for (size_t age = tp_min(recorder.samples, RING_SAMPLES); age-- > 0;) {
        struct tp_sample_record *sample = sample_of_age(age);
        if (!sample->period_us || sample->time_ns < from_ns || sample->time_ns > to_ns)
            continue;
        struct tp_flight_sample_row row = {
            .time_ns = sample->time_ns,
            .thread = sample->thread,
            .stack = tp_dictionary_id(tp_definition(sample->stack)),
            .state = sample->state,
            .holder_stack = tp_dictionary_id(tp_definition(sample->holder_stack)),
            .holder_name = tp_dictionary_id(tp_definition(sample->holder_name)),
            .period_us = sample->period_us};
        if (row.stack)
            tp_batch_add_flight_samples(&row);
        tp_add_relaxed(&tp_lost.samples, !row.stack);
        sample->period_us = 0;
        written++;
    }
    return written;
}

static bool write_if_allowed(struct pending slow, uint64_t now_ns)
{
    struct tp_allowance *allowance = &recorder.allowances[slow.is_gap];
    struct tp_slow_stretch stretch = slow.stretch;
    int64_t left = tp_allowance_left(allowance, now_ns);
    uint64_t excess_ns = stretch.end_ns - stretch.start_ns - stretch.usual_ns;
    if (left <= 0 || excess_ns < stretch.margin_ns << (DOUBLINGS * (BURST_SAMPLES - left) / BURST_SAMPLES))
        return false;
    tp_allowance_spend(
        allowance, now_ns,
        1 + write_samples(stretch.start_ns - tp_min(stretch.usual_ns, MOST_CONTEXT), stretch.end_ns));
    return true;
}

static bool was_between_windows(uint64_t time_ns)
{
    return tp_records_in_windows() && !tp_was_recording_at(time_ns);
}

static void note_slow(struct tp_slow_stretch stretch, bool is_gap)
{
    if (!stretch.end_ns || tp_has_paused_since(stretch.start_ns))
        return;
    bool has_room = recorder.pending_count < MOST_PENDING, counts = was_between_windows(stretch.end_ns);
    if (has_room)
        recorder.pending[recorder.pending_count++] = (struct pending){stretch, is_gap};
    recorder.slow_steps += counts;
    recorder.dropped_slow_steps += counts && !has_room;
}

void tp_recorder_add_mark(const struct tp_step_record *mark)
{
    struct tp_mark_verdict verdict = tp_judge_mark(&recorder.rule, mark);
    recorder.thread = verdict.counts_step ? mark->thread : recorder.thread;
    note_slow(verdict.gap, true);
    note_slow(verdict.step, false);
    tp_marks_add(mark, &verdict, tp_settings.every_ns && !tp_was_recording_at(mark->end_ns));
}

static void write_pending(uint64_t now_ns, uint64_t settled_ns)
{
    size_t done = 0;
    for (; done < recorder.pending_count && recorder.pending[done].stretch.end_ns <= settled_ns; done++) {
        struct pending slow = recorder.pending[done];
        if (tp_records_in_windows() && !write_if_allowed(slow, now_ns)) {
            recorder.dropped_slow_steps += was_between_windows(slow.stretch.end_ns);
            continue;
        }
        tp_cpu_write_shortage(&slow.stretch);
        tp_note_progress(&tp_program_progress.slow_step_ns, now_ns);
    }
    recorder.pending_count -= done;
    memmove(recorder.pending, recorder.pending + done, recorder.pending_count * sizeof *recorder.pending);
}

static void write_open_step(uint64_t now_ns)
{
    struct tp_slow_stretch open = tp_judge_open_step(&recorder.rule, tp_identity.start_ns, now_ns);
    bool has_news = recorder.samples && sample_of_age(0)->period_us;
    // Slow steps before it come first, to keep the samples in order.
    if (!open.end_ns || !has_news || recorder.pending_count ||
        now_ns < recorder.open_step_written_ns + OPEN_STEP_PERIOD)
        return;
    recorder.open_step_written_ns = now_ns;
    write_if_allowed((struct pending){open, tp_has_gaps(&recorder.rule)}, now_ns);
}

static void write_ending(uint64_t now_ns)
{
    struct tp_step_count steps = recorder.rule.counter.steps;
    write_samples(tp_max(steps.last_ns, steps.has_no_work ? now_ns - tp_min(now_ns, LONGEST_ENDING) : 0),
                  UINT64_MAX);
}

void tp_recorder_write(bool process_ends)
{
    uint64_t now_ns = tp_now();
    tp_marks_release(now_ns, process_ends);
    if (!tp_collects(TP_COLLECT_HOST))
        return;
    bool has_read = recorder.thread && tp_cpu_read(recorder.thread, now_ns);
    if (has_read || process_ends)
        write_pending(now_ns, process_ends ? UINT64_MAX : now_ns - SETTLING);
    if (process_ends)
        write_ending(now_ns);
    else
        write_open_step(now_ns);
}

void tp_recorder_fill_totals(Tpagent__Totals *totals)
{
    totals->slow_steps = recorder.slow_steps;
    totals->dropped_slow_steps = recorder.dropped_slow_steps;
}
