#include "converters/trace/periods.h"

enum {
    MAX_PERIODS = 256 << 10,
};

void tp_periods_add(struct tp_periods *periods, uint64_t start_ns, uint64_t end_ns)
{
    while (periods->list.count) {
        struct tp_period last = periods->list.items[periods->list.count - 1];
        if (last.end_ns < start_ns && periods->list.count < MAX_PERIODS)
            break;
        start_ns = TP_MIN(start_ns, last.start_ns);
        end_ns = TP_MAX(end_ns, last.end_ns);
        periods->list.count--;
    }
    TP_PUSH(periods->list, (struct tp_period){start_ns, end_ns});
}

void tp_periods_keep_longest(struct tp_periods *periods)
{
    size_t count = periods->list.count;
    if (count < MAX_PERIODS - 1)
        return;
    TP_SORT_BY(period, periods->list, period->end_ns - period->start_ns);
    TP_EACH_IN(period, periods->list.items, count / 2)
        periods->dropped_ns += period->end_ns - period->start_ns;
    TP_DROP_FIRST(periods->list, count / 2);
    TP_SORT_BY(period, periods->list, period->start_ns);
}

void tp_periods_switch(struct tp_periods *periods, uint64_t time_ns, bool on)
{
    struct tp_period *last = periods->list.count ? &periods->list.items[periods->list.count - 1] : NULL;
    if (on)
        tp_periods_add(periods, time_ns, UINT64_MAX);
    else if (last && last->end_ns == UINT64_MAX)
        last->end_ns = TP_MAX(time_ns, last->start_ns);
}

void tp_periods_note_unseen(struct tp_periods *unseen, const Tpagent__Frame *frame)
{
    TP_EACH_OF(change, frame, state_changes)
        tp_periods_switch(unseen, change->time_ns, change->state != TPAGENT__STATE__STATE_RECORDING);
}

void tp_periods_note_rests(struct tp_periods *between_windows, struct tp_periods *paused,
                           const Tpagent__Frame *frame)
{
    TP_EACH_OF(change, frame, state_changes) {
        bool between = change->state == TPAGENT__STATE__STATE_BETWEEN_WINDOWS;
        tp_periods_switch(between_windows, change->time_ns, between);
        tp_periods_switch(paused, change->time_ns,
                          !between && change->state != TPAGENT__STATE__STATE_RECORDING);
    }
}

const struct tp_period *tp_periods_meeting(const struct tp_periods *periods, uint64_t start_ns,
                                           uint64_t end_ns)
{
    const struct tp_period *list = periods->list.items;
    size_t at;
    TP_FIRST_WHERE(at, periods->list.count, list[at].end_ns > start_ns);
    return at < periods->list.count && list[at].start_ns < end_ns ? &list[at] : NULL;
}

uint64_t tp_periods_time(const struct tp_periods *periods, uint64_t start_ns, uint64_t end_ns)
{
    uint64_t ns = 0;
    for (const struct tp_period *period;
         start_ns < end_ns && (period = tp_periods_meeting(periods, start_ns, end_ns));
         start_ns = period->end_ns)
        ns += TP_MIN(period->end_ns, end_ns) - TP_MAX(period->start_ns, start_ns);
    return ns;
}
