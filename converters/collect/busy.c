#include "converters/collect/busy.h"

static void keep_if_long(struct tp_busy_time *busy, struct tp_gap gap)
{
    struct tp_activity *activity = &busy->activity;
    size_t at = activity->gap_count;
    while (at && activity->gaps[at - 1].duration_ns < gap.duration_ns)
        at--;
    if (at == TP_KEPT_GAPS)
        return;
    activity->gap_count += activity->gap_count < TP_KEPT_GAPS;
    memmove(activity->gaps + at + 1, activity->gaps + at, (activity->gap_count - at - 1) * sizeof gap);
    activity->gaps[at] = gap;
    busy->has_open_gap = true;
}

static void add_gap(struct tp_busy_time *busy, const struct tp_busy_inputs *inputs, uint64_t end_ns)
{
    // Work that was launched before a pause still runs in it, so only a gap in which one ends was not
    // observed.
    const struct tp_period *pause = tp_periods_meeting(inputs->unseen, busy->until_ns, end_ns);
    if (pause && pause->end_ns <= end_ns)
        return;
    busy->activity.idle_ns += end_ns - busy->until_ns;
    busy->activity.no_work_ns += tp_periods_time(inputs->no_work, busy->until_ns, end_ns);
    // Time without work is no fault, so only what lies around it is a gap.
    for (uint64_t start_ns = busy->until_ns; start_ns >= inputs->origin_ns && start_ns < end_ns;) {
        const struct tp_period *rest = tp_periods_meeting(inputs->no_work, start_ns, end_ns);
        uint64_t until_ns = rest ? rest->start_ns : end_ns;
        if (until_ns > start_ns)
            keep_if_long(busy, (struct tp_gap){.start_ns = (int64_t)(start_ns - inputs->origin_ns),
                                               .duration_ns = until_ns - start_ns});
        start_ns = rest ? rest->end_ns : end_ns;
    }
}

// The idle time so far is taken to be spread evenly.
static void add_late(struct tp_busy_time *busy, const struct tp_work *work)
{
    struct tp_activity *activity = &busy->activity;
    uint64_t from_ns = TP_MAX(work->start_ns, busy->first_ns), to_ns = TP_MIN(work->end_ns, busy->latest_ns);
    uint64_t shared_ns = to_ns - TP_MIN(from_ns, to_ns);
    double idle_share = (double)activity->idle_ns / (double)TP_MAX(busy->until_ns - busy->first_ns, 1);
    uint64_t filled_ns = TP_MIN(tp_whole(idle_share * (double)shared_ns), activity->idle_ns);
    activity->uncertain_ns += TP_MIN(shared_ns, activity->idle_ns);
    activity->busy_ns += filled_ns;
    activity->idle_ns -= filled_ns;
    if (work->start_ns >= busy->first_ns)
        return;
    uint64_t end_ns = TP_MIN(work->end_ns, busy->first_ns);
    activity->busy_ns += end_ns - work->start_ns;
    activity->idle_ns += busy->first_ns - end_ns;
    busy->first_ns = work->start_ns;
}

void tp_busy_add_any(struct tp_busy_time *busy, const struct tp_busy_inputs *inputs,
                     const struct tp_work *work)
{
    if (!busy->has_started)
        busy->first_ns = busy->until_ns = work->start_ns;
    else if (work->start_ns > busy->until_ns)
        add_gap(busy, inputs, work->start_ns);
    else if (work->start_ns < busy->latest_ns)
        add_late(busy, work);
    busy->has_started = true;
    busy->latest_ns = TP_MAX(busy->latest_ns, work->start_ns);
    if (work->end_ns > busy->until_ns)
        busy->activity.busy_ns += work->end_ns - TP_MAX(busy->until_ns, work->start_ns);
    busy->until_ns = TP_MAX(busy->until_ns, work->end_ns);
    if (!busy->has_open_gap || work->entry == TP_ENTRY_COPY || !inputs->kernels)
        return;
    const struct tp_key *next = &inputs->kernels->rows.items[work->row].key;
    TP_EACH_IN(gap, busy->activity.gaps, busy->activity.gap_count)
        if (!gap->kernel)
            *gap = (struct tp_gap){gap->start_ns, gap->duration_ns, next->kernel, next->stack};
    busy->has_open_gap = false;
}
