#include "converters/collect/host_pace.h"

#include "converters/collect/idle.h"
#include "converters/util/interval.h"

enum {
    MAX_PAUSES = 2048,
    KEPT_PAUSES = 96,
    // The mean of a rarer pause says more about chance than about the host.
    FEWEST_TIMES = 10,
    LONGEST_BRIEF_NS = 1000000,
    // The driver queues about 1,024 launches, and then makes the next one wait for the GPU.
    QUEUE_STRIDE = 256,
    // Work that the program does now and then has a place or two, and what the machine does has many.
    OWN_PLACES = 2,
};

struct pause {
    // Of the times that were not interrupted.
    struct tp_moments usual;
    double count[TP_STEP_BLOCKS];
    double ns[TP_STEP_BLOCKS];
    double interrupted_ns;
};

static uint32_t identity_of(const struct tp_work *work)
{
    return work->origin->identity + work->kernel;
}

// Returns when the host could go on: once its last wait for the GPU was served, or else after its last
// launch.
static uint64_t pass_waits(struct tp_host_pace *pace, const struct tp_host_log *log,
                           const struct tp_work *work, uint64_t idle_from_ns)
{
    uint64_t from_ns = pace->launched_ns;
    for (; pace->next_call < log->calls.count; pace->next_call++) {
        const struct tp_host_call *call = &log->calls.items[pace->next_call];
        if (call->end_ns > work->launched_ns)
            break;
        pace->sees_waits |= call->drains;
        if (call->end_ns <= from_ns || !(call->drains || call->drains_if_pageable) ||
            (call->thread != pace->thread && call->thread != work->origin->thread))
            continue;
        // What the host did before it had to wait cost nothing.
        if (TP_MIN(call->end_ns, idle_from_ns) > call->start_ns + TP_LAUNCH_NS)
            pace->pending = (struct tp_host_time){0};
        if (idle_from_ns > call->start_ns)
            from_ns = TP_MAX(from_ns, TP_MIN(call->end_ns, idle_from_ns));
    }
    return from_ns;
}

static void count_pause(struct tp_host_pace *pace, uint32_t key, uint64_t ns, size_t block)
{
    struct pause *pause = pace->pauses.entries.count < MAX_PAUSES
                              ? tp_map_value(&pace->pauses, &key, sizeof key, sizeof *pause)
                              : tp_map_get(&pace->pauses, &key, sizeof key);
    if (!pause)
        return;
    double usual_ns = pause->usual.sum / pause->usual.count;
    if ((double)ns > 2 * usual_ns + LONGEST_BRIEF_NS) {
        pause->interrupted_ns += (double)ns - usual_ns;
        return;
    }
    tp_moments_add(&pause->usual, (double)ns);
    pause->count[block]++;
    pause->ns[block] += (double)ns;
}

void tp_pace_note(struct tp_host_pace *pace, const struct tp_host_log *log, const struct tp_work *work,
                  uint64_t idle_from_ns, size_t block)
{
    if (!work->origin || work->guessed || work->launched_ns <= pace->launched_ns)
        return;
    uint64_t ns = work->launched_ns - pass_waits(pace, log, work, idle_from_ns);
    if (work->launched_ns < pace->started_ns[0]) {
        pace->pending = (struct tp_host_time){0};
    } else if (pace->launches) {
        // Without timed calls, any pause may be a wait for as long as the GPU was busy.
        uint64_t idle_ns = work->launched_ns - TP_MIN(work->launched_ns, idle_from_ns);
        *(ns <= LONGEST_BRIEF_NS ? &pace->pending.brief_ns : &pace->pending.long_ns) +=
            pace->sees_waits ? ns : TP_MIN(ns, idle_ns);
        if (block != TP_NO_BLOCK)
            count_pause(pace, 31 * pace->identity + identity_of(work), ns, block);
    }
    // The work started as soon as it could, so the GPU was waiting for this launch.
    if (work->start_ns > idle_from_ns && work->launched_ns + TP_LAUNCH_NS > idle_from_ns) {
        pace->critical.brief_ns += pace->pending.brief_ns;
        pace->critical.long_ns += pace->pending.long_ns;
        pace->pending = (struct tp_host_time){0};
    }
    if (++pace->launches % QUEUE_STRIDE == 0) {
        pace->started_ns[0] = pace->started_ns[1];
        pace->started_ns[1] = work->start_ns;
    }
    pace->launched_ns = work->launched_ns;
    pace->identity = identity_of(work);
    pace->thread = work->origin->thread;
}

double tp_interrupted_ns(const struct tp_host_pace *pace)
{
    TP_FREED TP_ARRAY(double) places = {0};
    TP_EACH(entry, pace->pauses.entries)
        TP_PUSH(places, ((const struct pause *)entry->value)->interrupted_ns);
    TP_SORT_BY(ns, places, -*ns);
    double largest_ns = 0, others_ns = 0;
    for (size_t i = 0; i < places.count; i++)
        *(i < OWN_PLACES ? &largest_ns : &others_ns) += places.items[i];
    // The largest have their part of it too.
    return (others_ns + fmin(largest_ns, others_ns)) / fmax((double)pace->steps, 1);
}

void tp_pace_of_blocks(const struct tp_host_pace *pace, double factors[TP_STEP_BLOCKS])
{
    struct {
        double ns;
        double usual_ns;
    } sums[TP_STEP_BLOCKS] = {0};
    TP_EACH(entry, pace->pauses.entries) {
        const struct pause *pause = entry->value;
        struct tp_moments all = pause->usual;
        for (size_t block = 0; all.sum <= all.count * LONGEST_BRIEF_NS && block < TP_STEP_BLOCKS; block++) {
            sums[block].ns += pause->ns[block];
            sums[block].usual_ns += pause->count[block] * all.sum / all.count;
        }
    }
    for (size_t block = 0; block < TP_STEP_BLOCKS; block++)
        factors[block] = sums[block].ns > 0 ? sums[block].ns / sums[block].usual_ns : 1;
}

void tp_store_pauses(const struct tp_host_pace *pace, struct tp_table *rows)
{
    TP_SCOPED(tp_table) own = {0};
    TP_EACH(entry, pace->pauses.entries) {
        const struct tp_moments *usual = &((const struct pause *)entry->value)->usual;
        if (usual->count >= FEWEST_TIMES)
            TP_PUSH(own.rows, (struct tp_row){{.pause = *(const uint32_t *)entry->key},
                                              .sum = {.count = usual->count, .ns = usual->sum}});
    }
    // Among equals by their hash, so that two runs keep the same.
    TP_SORT_BY(row, own.rows, row->key.pause);
    TP_SORT_BY(row, own.rows, -row->sum.count);
    tp_table_truncate(&own, KEPT_PAUSES);
    TP_SORT_BY(row, own.rows, row->key.pause);
    tp_table_merge(rows, &own);
}
