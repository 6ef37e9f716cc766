// A level is a stretch of runs that differ for no recorded reason. The baseline is the newest level that has
// lasted, so that a change raises one alarm, and one bad night hides nothing.
#include "converters/history/baseline.h"

#include "converters/compare/compare.h"

enum {
    // This many runs in a row may be passed over as one-night changes.
    MOST_LONE_RUNS = 3,
    CANDIDATES = 2 * TP_MAX_BASELINE_RUNS,
};

enum distance {
    SAME = 1,
    // Beyond the noise that the two runs show, but perhaps only by chance.
    APART,
    // For a recorded reason: they are runs of different programs.
    OTHER_LEVEL,
};

struct search {
    const struct tp_workload *workload;
    struct tp_map *distances;
    // The judged run, and then the candidates, newest first.
    size_t runs[1 + CANDIDATES];
    size_t count;
};

static enum distance distance_between(const struct tp_workload *workload, size_t older, size_t newer)
{
    struct tp_run_set before = {&older, 1};
    enum distance distance = SAME;
    if (tp_all_have_steps(workload, before, newer)) {
        struct tp_step_change step =
            tp_compare_steps(workload, before, (struct tp_run_set){&newer, 1}, TP_DEFAULT_THRESHOLD);
        if (step.change.kind != TP_CHANGE_NONE && fabs(step.change.relative) > TP_DEFAULT_THRESHOLD)
            distance = step.has_host_cause ? OTHER_LEVEL : APART;
    }
    TP_FREED tp_track_list tracks = tp_tracks_in(workload, before, newer);
    for (size_t i = 0; distance != OTHER_LEVEL && i < tracks.count; i++) {
        size_t track = tracks.items[i];
        struct tp_change change = tp_compare_track(workload, track, before, newer, TP_DEFAULT_THRESHOLD);
        if (change.kind == TP_CHANGE_NONE ||
            !tp_change_matters(&workload->runs[older], track, fabs(change.effect_ns), TP_DEFAULT_THRESHOLD))
            continue;
        if (change.kind == TP_CHANGE_NEW || change.kind == TP_CHANGE_VANISHED || change.causes.count)
            distance = OTHER_LEVEL;
        else if (fabs(change.relative) > TP_DEFAULT_THRESHOLD && !workload->tracks[track].communication)
            distance = APART;
    }
    return distance;
}

bool tp_is_other_level(const struct tp_workload *workload, size_t older, size_t newer)
{
    return distance_between(workload, older, newer) == OTHER_LEVEL;
}

// Between two of the search's runs.
static enum distance distance_at(const struct search *search, size_t older, size_t newer)
{
    const size_t pair[] = {search->runs[older], search->runs[newer]};
    enum distance *distance = tp_map_value(search->distances, pair, sizeof pair, sizeof *distance);
    if (!*distance)
        *distance = distance_between(search->workload, pair[0], pair[1]);
    return *distance;
}

static size_t faster_of(const struct search *search, size_t a, size_t b)
{
    const struct tp_workload_run *first = &search->workload->runs[search->runs[a]];
    const struct tp_workload_run *second = &search->workload->runs[search->runs[b]];
    if (first->steps.profile.has_steps && second->steps.profile.has_steps)
        return tp_step_ns(second) < tp_step_ns(first) ? b : a;
    return second->total.time_ns < first->total.time_ns ? b : a;
}

// The position of the newest run of the newest level that has lasted: that has two runs in a row, of which
// the judged one may be the second. Where every night is another, the fastest, which can hide nothing.
static size_t newest_lasting(const struct search *search)
{
    size_t fastest = 1;
    for (size_t i = 1; i < search->count && i <= 1 + MOST_LONE_RUNS; i++) {
        if ((i + 1 < search->count && distance_at(search, i + 1, i) != OTHER_LEVEL) ||
            (i == 1 && distance_at(search, 1, 0) == SAME))
            return i;
        fastest = faster_of(search, fastest, i);
    }
    return fastest;
}

static void list_candidates(struct search *search)
{
    const struct tp_workload_run *runs = search->workload->runs, *judged = &runs[search->runs[0]];
    for (size_t i = search->runs[0]; i-- > 0 && search->count <= CANDIDATES;) {
        // Once a history has steps, the runs without them leave the baseline.
        bool lacks_steps = search->count > 1 && judged->steps.profile.has_steps &&
                           runs[search->runs[1]].steps.profile.has_steps && !runs[i].steps.profile.has_steps;
        if (runs[i].problem || lacks_steps)
            continue;
        TP_FREED char *mismatch = judged->problem ? NULL : tp_run_mismatch(&runs[i], judged);
        if (!mismatch)
            search->runs[search->count++] = i;
    }
}

size_t tp_choose_baseline(const struct tp_workload *workload, size_t index,
                          size_t indices[TP_MAX_BASELINE_RUNS], struct tp_map *distances)
{
    struct search search = {.workload = workload, .distances = distances, .runs = {index}, .count = 1};
    list_candidates(&search);
    if (search.count == 1)
        return 0;
    size_t level[TP_MAX_BASELINE_RUNS] = {newest_lasting(&search)};
    size_t count = 1;
    // One run of another level in between does not end this one.
    for (size_t i = level[0] + 1;
         i < search.count && count < TP_MAX_BASELINE_RUNS && i <= level[count - 1] + 2; i++)
        if (distance_at(&search, i, level[count - 1]) != OTHER_LEVEL)
            level[count++] = i;
    // The median of two runs lies halfway to a bad night.
    if (count == 2 && distance_at(&search, level[1], level[0]) == APART) {
        level[0] =
            level[0] == 1 && distance_at(&search, 1, 0) == SAME ? 1 : faster_of(&search, level[0], level[1]);
        count = 1;
    }
    for (size_t i = 0; i < count; i++)
        indices[i] = search.runs[level[count - 1 - i]];
    return count;
}
