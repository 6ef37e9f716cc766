#include "converters/collect/sample_pace.h"

#include "converters/util/median.h"

uint64_t tp_pace_sample(struct tp_sample_pace *pace, const struct tp_periods *unseen, uint64_t time_ns)
{
    uint64_t shortest_ns = pace->header->sample_period_ns;
    // A round samples its threads together, and the next is at least half a period later.
    if (time_ns > pace->round_ns && time_ns - pace->round_ns >= shortest_ns / 2) {
        if (pace->round_ns && !tp_periods_meeting(unseen, pace->round_ns, time_ns)) {
            pace->intervals[pace->count++ % TP_PACE_INTERVALS] = time_ns - pace->round_ns;
            uint64_t sorted[TP_PACE_INTERVALS];
            memcpy(sorted, pace->intervals, sizeof sorted);
            pace->median_ns = tp_quantile_of(sorted, TP_MIN(pace->count, (size_t)TP_PACE_INTERVALS), 0.5);
        }
        pace->round_ns = time_ns;
    }
    return TP_MAX(pace->median_ns, shortest_ns);
}
