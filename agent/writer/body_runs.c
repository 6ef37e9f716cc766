#include "agent/writer/body_runs.h"

#include "agent/core/bytes.h"

// By then CUPTI has delivered the records that were made before the run.
#define PATIENCE (2 * TP_SECOND)

enum {
    KEPT_REPLAYS = 1024,
    MAX_HELD_BYTES = 4 << 20,
};

struct replay {
    uint64_t executable;
    uint64_t launch_ns;
    uint32_t correlation;
    bool may_begin_with_body;
    // Of its work outside any body. All 0 until some has arrived.
    uint32_t graph;
    uint64_t start_ns, end_ns;
};

static struct {
    struct replay ring[KEPT_REPLAYS];
    uint64_t count;
    struct tp_bytes held;
} replays;

// The latest has age 0. NULL beyond the oldest.
static struct replay *replay_aged(uint64_t age)
{
    return age < tp_min(replays.count, (uint64_t)KEPT_REPLAYS)
               ? &replays.ring[(replays.count - 1 - age) % KEPT_REPLAYS]
               : NULL;
}

void tp_body_runs_note_launch(const struct tp_launch_record *launch)
{
    if (launch->bodies != TP_BODIES_NONE)
        replays.ring[replays.count++ % KEPT_REPLAYS] =
            (struct replay){.executable = launch->site.function,
                            .launch_ns = launch->time_ns,
                            .correlation = launch->correlation,
                            .may_begin_with_body = launch->bodies == TP_BODIES_ANYWHERE};
}

void tp_body_runs_note_work(const struct tp_gpu_event *event)
{
    struct replay *replay;
    for (uint64_t age = 0; event->graph && event->start_ns && (replay = replay_aged(age)); age++) {
        if (replay->correlation == event->correlation) {
            replay->start_ns = replay->graph ? tp_min(replay->start_ns, event->start_ns) : event->start_ns;
            replay->end_ns = tp_max(replay->end_ns, event->end_ns);
            replay->graph = event->graph;
            return;
        }
    }
}

bool tp_body_runs_hold(const struct tp_gpu_event *run)
{
    if (run->correlation || !run->node || !run->start_ns || replays.held.size >= MAX_HELD_BYTES)
        return false;
    tp_bytes_append(&replays.held, run, sizeof *run);
    return !replays.held.failed;
}

static bool had_begun(const struct replay *replay, const struct tp_gpu_event *run)
{
    return replay->graph == run->graph && replay->start_ns <= run->start_ns;
}

// The run belongs to the last replay that had begun, unless the next one can have begun unnoticed.
static uint32_t correlation_of(const struct tp_gpu_event *run)
{
    const struct replay *last;
    uint64_t age = 0;
    while ((last = replay_aged(age)) && !had_begun(last, run))
        age++;
    if (!last)
        return 0;
    while (run->start_ns >= last->end_ns && age--) {
        const struct replay *next = replay_aged(age);
        if (next->executable == last->executable && next->launch_ns <= run->start_ns)
            return next->graph && !next->may_begin_with_body ? last->correlation : 0;
    }
    return last->correlation;
}

void tp_body_runs_release(bool all, void (*write)(const struct tp_gpu_event *run))
{
    struct tp_gpu_event *runs = (struct tp_gpu_event *)replays.held.data;
    uint64_t now = tp_now();
    size_t kept = 0;
    for (size_t i = 0; i < replays.held.size / sizeof *runs; i++) {
        runs[i].correlation = correlation_of(&runs[i]);
        if (runs[i].correlation || all || runs[i].end_ns + PATIENCE < now)
            write(&runs[i]);
        else
            runs[kept++] = runs[i];
    }
    replays.held.size = kept * sizeof *runs;
}
