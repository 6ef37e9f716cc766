#include "converters/collect/pauses.h"

#include "converters/collect/idle.h"
#include "converters/util/interval.h"

enum {
    MAX_PLACES = 2048,
    KEPT_PLACES = 96,
    LONGEST_BRIEF_NS = 1000000,
    // The driver queues about 1,024 launches, and then makes the next one wait for the GPU.
    QUEUE_STRIDE = 256,
    // Work that the program does now and then has a place or two, and what the machine does has many.
    OWN_PLACES = 2,
};

struct place {
    // Of the times that were not interrupted.
    struct tp_moments usual;
    struct tp_paced_place paced;
    double interrupted_ns;
};

void tp_pauses_release(struct tp_pauses *pauses)
{
    tp_map_release(&pauses->places);
    tp_host_pace_release(&pauses->pace);
}

static uint32_t identity_of(const struct tp_work *work)
{
    return work->origin->identity + work->kernel;
}

// Returns when the host could go on: once its last wait for the GPU was served, or else after its last
// launch.
static uint64_t pass_waits(struct tp_pauses *pauses, const struct tp_host_log *log,
                           const struct tp_work *work, uint64_t idle_from_ns)
{
    uint64_t from_ns = pauses->launched_ns;
    if (pauses->launches_block)
        from_ns = TP_MAX(from_ns, TP_MIN(idle_from_ns, work->launched_ns));
    for (; pauses->next_call < log->calls.count; pauses->next_call++) {
        const struct tp_host_call *call = &log->calls.items[pauses->next_call];
        if (call->end_ns > work->launched_ns)
            break;
        pauses->sees_waits |= call->drains;
        if (call->end_ns <= from_ns || !(call->drains || call->drains_if_pageable) ||
            (call->thread != pauses->thread && call->thread != work->origin->thread))
            continue;
        // What the host did before it had to wait cost nothing.
        if (TP_MIN(call->end_ns, idle_from_ns) > call->start_ns + TP_LAUNCH_NS)
            pauses->pending = (struct tp_host_time){0};
        if (idle_from_ns > call->start_ns)
            from_ns = TP_MAX(from_ns, TP_MIN(call->end_ns, idle_from_ns));
    }
    return from_ns;
}

// Returns how long such a pause usually is, so that a slower host makes no brief pause a long one.
static double count_pause(struct tp_pauses *pauses, uint32_t key, uint64_t ns)
{
    struct place *place = pauses->places.entries.count < MAX_PLACES
                              ? tp_map_value(&pauses->places, &key, sizeof key, sizeof *place)
                              : tp_map_get(&pauses->places, &key, sizeof key);
    if (!place)
        return (double)ns;
    double usual_ns = place->usual.sum / place->usual.count;
    if ((double)ns > 2 * usual_ns + LONGEST_BRIEF_NS) {
        place->interrupted_ns += (double)ns - usual_ns;
        return (double)ns;
    }
    tp_moments_add(&place->usual, (double)ns);
    tp_pace_add_pause(&pauses->pace, &place->paced, (double)ns);
    return place->usual.sum / place->usual.count;
}

static void add_time(struct tp_host_time *time, uint64_t ns, bool is_brief)
{
    *(is_brief ? &time->brief_ns : &time->long_ns) += ns;
}

void tp_note_pause(struct tp_pauses *pauses, const struct tp_host_log *log, const struct tp_work *work,
                   uint64_t idle_from_ns, bool counts)
{
    if (!work->origin || work->guessed || work->launched_ns <= pauses->launched_ns)
        return;
    uint64_t from_ns = pass_waits(pauses, log, work, idle_from_ns), ns = work->launched_ns - from_ns;
    if (work->launched_ns < pauses->started_ns[0]) {
        pauses->pending = (struct tp_host_time){0};
    } else if (pauses->launches) {
        // After a launch that blocks, a pause lacks the launch itself, so it is another place.
        uint32_t key = 31 * pauses->identity + identity_of(work) + pauses->launches_block;
        bool is_brief =
            fmin((double)ns, counts ? count_pause(pauses, key, ns) : INFINITY) <= LONGEST_BRIEF_NS;
        from_ns = TP_MAX(from_ns, pauses->counted_ns);
        // Without timed calls, any pause may be a wait for as long as the GPU was busy.
        from_ns = pauses->sees_waits ? from_ns : TP_MAX(from_ns, idle_from_ns);
        add_time(&pauses->pending, work->launched_ns - TP_MIN(work->launched_ns, from_ns), is_brief);
    }
    // The work started as soon as it could, so the GPU was waiting for this launch.
    if (work->start_ns > idle_from_ns && work->launched_ns + TP_LAUNCH_NS > idle_from_ns) {
        pauses->critical.brief_ns += pauses->pending.brief_ns;
        pauses->critical.long_ns += pauses->pending.long_ns;
        pauses->pending = (struct tp_host_time){0};
        // And for the call itself, which takes the host hundreds of microseconds for a large graph.
        uint64_t call_ns = work->start_ns - TP_MIN(work->start_ns, TP_MAX(work->launched_ns, idle_from_ns));
        add_time(&pauses->critical, call_ns, call_ns <= LONGEST_BRIEF_NS);
        pauses->counted_ns = work->start_ns;
    }
    if (++pauses->launches % QUEUE_STRIDE == 0) {
        pauses->started_ns[0] = pauses->started_ns[1];
        pauses->started_ns[1] = work->start_ns;
    }
    pauses->launched_ns = work->launched_ns;
    pauses->identity = identity_of(work);
    pauses->thread = work->origin->thread;
}

double tp_interrupted_ns(const struct tp_pauses *pauses)
{
    TP_FREED TP_ARRAY(double) places = {0};
    TP_EACH(entry, pauses->places.entries)
        TP_PUSH(places, ((const struct place *)entry->value)->interrupted_ns);
    TP_SORT_BY(ns, places, -*ns);
    double largest_ns = 0, others_ns = 0;
    for (size_t i = 0; i < places.count; i++)
        *(i < OWN_PLACES ? &largest_ns : &others_ns) += places.items[i];
    // The largest have their part of it too.
    return (others_ns + fmin(largest_ns, others_ns)) / fmax((double)pauses->steps, 1);
}

void tp_store_pauses(const struct tp_pauses *pauses, struct tp_table *rows)
{
    TP_SCOPED(tp_table) own = {0};
    TP_EACH(entry, pauses->places.entries) {
        const struct place *place = entry->value;
        double count = place->usual.count, paces = tp_paces_at(&pauses->pace, &place->paced);
        if (count >= TP_FEWEST_TIMES)
            TP_PUSH(own.rows,
                    (struct tp_row){{.pause = *(const uint32_t *)entry->key},
                                    .sum = {.count = count, .ns = place->usual.sum * count / paces}});
    }
    // Among equals by their hash, so that two runs keep the same.
    TP_SORT_BY(row, own.rows, row->key.pause);
    TP_SORT_BY(row, own.rows, -row->sum.count);
    tp_table_truncate(&own, KEPT_PLACES);
    TP_SORT_BY(row, own.rows, row->key.pause);
    tp_table_merge(rows, &own);
}
