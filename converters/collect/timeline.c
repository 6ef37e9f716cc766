#include "converters/collect/timeline.h"

#include "converters/util/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PLACED = 128 << 10,
    MAX_LATE = 32 << 10,
    // Stretches that stay exact at either end: the last for late records, the first for the segment before.
    EXACT_HEAD = 16 << 10,
    EXACT_TAIL = 64 << 10,
    // At most this many gaps of the middle stay open.
    OPEN_GAPS = 4 << 10,
    GAP_CLASSES = 64 * 8,
};

static void push(struct tp_stretches *list, struct tp_stretch stretch)
{
    if (list->count == list->capacity)
        list->items = tp_grow(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] = stretch;
}

static double empty_share(const struct tp_stretch *stretch)
{
    return stretch->empty_ns ? (double)stretch->empty_ns / (double)(stretch->end_ns - stretch->start_ns) : 0;
}

// Absorbs next, which begins inside stretch. Where either has gaps, they are taken to be spread evenly.
static void overlap(struct tp_timeline *timeline, struct tp_stretch *stretch, const struct tp_stretch *next)
{
    if (stretch->empty_ns || next->empty_ns) {
        uint64_t shared_ns = TP_MIN(stretch->end_ns, next->end_ns) - next->start_ns;
        double mine = empty_share(stretch);
        double theirs = empty_share(next);
        uint64_t empty_ns = stretch->empty_ns + next->empty_ns;
        uint64_t filled_ns =
            TP_MIN(empty_ns, (uint64_t)((double)shared_ns * (mine + theirs - mine * theirs)));
        uint64_t idle_ns = stretch->idle_ns + next->idle_ns;
        if (stretch->empty_ns || next->end_ns > stretch->end_ns)
            timeline->uncertain_ns += TP_MIN(shared_ns, empty_ns);
        else
            filled_ns = empty_ns;
        stretch->empty_ns = empty_ns - filled_ns;
        stretch->idle_ns = idle_ns - TP_MIN(idle_ns, filled_ns);
    }
    if (next->end_ns > stretch->end_ns)
        stretch->end_ns = next->end_ns;
    if (!stretch->first)
        stretch->first = next->first;
}

// stretch begins no earlier than the last of list.
static void place(struct tp_timeline *timeline, struct tp_stretches *list, struct tp_stretch stretch)
{
    if (list->count && stretch.start_ns <= list->items[list->count - 1].end_ns)
        overlap(timeline, &list->items[list->count - 1], &stretch);
    else
        push(list, stretch);
}

static int by_start(const void *left, const void *right)
{
    const struct tp_stretch *a = left;
    const struct tp_stretch *b = right;
    return a->start_ns != b->start_ns ? TP_COMPARE(a->start_ns, b->start_ns)
                                      : TP_COMPARE(b->end_ns, a->end_ns);
}

static void place_late(struct tp_timeline *timeline)
{
    struct tp_stretches *late = &timeline->late;
    struct tp_stretches *placed = &timeline->placed;
    if (!late->count)
        return;
    qsort(late->items, late->count, sizeof *late->items, by_start);
    // Moving the placed ones back by the number of late ones lets the merge write in front of what it reads.
    size_t end = placed->count + late->count;
    size_t untouched = placed->count;
    while (untouched && by_start(&placed->items[untouched - 1], &late->items[0]) > 0)
        untouched--;
    placed->items = tp_grow(placed->items, &placed->capacity, end, sizeof *placed->items);
    size_t next = untouched + late->count;
    memmove(placed->items + next, placed->items + untouched, (end - next) * sizeof *placed->items);
    placed->count = untouched;
    for (size_t i = 0; i < late->count || next < end;) {
        bool take_late =
            next == end || (i < late->count && by_start(&late->items[i], &placed->items[next]) < 0);
        place(timeline, placed, take_late ? late->items[i++] : placed->items[next++]);
    }
    late->count = 0;
}

// The length of the gap that follows stretch, or 0 if recording was off during it.
static inline uint64_t idle_after(const struct tp_timeline *timeline, const struct tp_stretch *stretch)
{
    size_t low = 0;
    for (size_t high = timeline->resume_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (timeline->resumes[middle] <= stretch->end_ns)
            low = middle + 1;
        else
            high = middle;
    }
    bool observed = low == timeline->resume_count || timeline->resumes[low] > stretch[1].start_ns;
    return observed ? stretch[1].start_ns - stretch->end_ns : 0;
}

// Eight classes to each doubling.
static size_t gap_class(uint64_t gap_ns)
{
    if (gap_ns < 8)
        return gap_ns;
    int shift = 60 - __builtin_clzll(gap_ns);
    return (size_t)shift * 8 + (gap_ns >> shift);
}

static void fuse_middle(struct tp_timeline *timeline)
{
    struct tp_stretch *items = timeline->placed.items;
    size_t end = timeline->placed.count - EXACT_TAIL;
    size_t gaps[GAP_CLASSES] = {0};
    for (size_t i = EXACT_HEAD; i < end; i++)
        gaps[gap_class(idle_after(timeline, &items[i]))]++;
    // Gaps above this class stay open. Of the class itself, those stay that beat the shortest of the longest.
    size_t edge = GAP_CLASSES - 1;
    for (size_t open = 0; edge && (open += gaps[edge]) <= OPEN_GAPS;)
        edge--;
    uint64_t longest[TP_KEPT_GAPS] = {0};
    size_t shortest = 0;
    size_t last = EXACT_HEAD;
    for (size_t i = EXACT_HEAD; i < end; i++) {
        uint64_t idle_ns = idle_after(timeline, &items[i]);
        const struct tp_stretch *next = &items[i + 1];
        bool among_longest = idle_ns > longest[shortest];
        if (among_longest) {
            longest[shortest] = idle_ns;
            for (size_t k = 0; k < TP_KEPT_GAPS; k++)
                shortest = longest[k] < longest[shortest] ? k : shortest;
        }
        if (gap_class(idle_ns) > edge || (among_longest && last < EXACT_HEAD + 2 * OPEN_GAPS)) {
            items[++last] = *next;
            continue;
        }
        items[last].empty_ns += next->start_ns - items[last].end_ns + next->empty_ns;
        items[last].idle_ns += idle_ns + next->idle_ns;
        items[last].end_ns = next->end_ns;
        if (!items[last].first)
            items[last].first = next->first;
    }
    memmove(items + last + 1, items + end + 1, (EXACT_TAIL - 1) * sizeof *items);
    timeline->placed.count = last + EXACT_TAIL;
}

void tp_timeline_release(struct tp_timeline *timeline)
{
    free(timeline->placed.items);
    free(timeline->late.items);
    free(timeline->resumes);
    *timeline = (struct tp_timeline){0};
}

void tp_timeline_add(struct tp_timeline *timeline, struct tp_stretch stretch)
{
    struct tp_stretches *placed = &timeline->placed;
    if (placed->count && stretch.start_ns < placed->items[placed->count - 1].start_ns)
        push(&timeline->late, stretch);
    else
        place(timeline, placed, stretch);
    if (timeline->late.count < MAX_LATE && placed->count + timeline->late.count < MAX_PLACED)
        return;
    place_late(timeline);
    if (placed->count >= MAX_PLACED - MAX_LATE)
        fuse_middle(timeline);
}

void tp_timeline_resume(struct tp_timeline *timeline, uint64_t time_ns)
{
    if (timeline->resume_count && time_ns <= timeline->resumes[timeline->resume_count - 1])
        return;
    timeline->resumes = tp_grow(timeline->resumes, &timeline->resume_capacity, timeline->resume_count + 1,
                                sizeof *timeline->resumes);
    timeline->resumes[timeline->resume_count++] = time_ns;
}

void tp_timeline_merge(struct tp_timeline *timeline, struct tp_timeline *other)
{
    place_late(other);
    for (size_t i = 0; i < other->resume_count; i++)
        tp_timeline_resume(timeline, other->resumes[i]);
    for (size_t i = 0; i < other->placed.count; i++) {
        struct tp_stretch stretch = other->placed.items[i];
        if (stretch.first && stretch.first->merged)
            stretch.first = stretch.first->merged;
        tp_timeline_add(timeline, stretch);
    }
    timeline->uncertain_ns += other->uncertain_ns;
}

static void keep_if_long(struct tp_activity *activity, struct tp_gap gap)
{
    size_t at = activity->gap_count;
    while (at && activity->gaps[at - 1].duration_ns <= gap.duration_ns)
        at--;
    if (at == TP_KEPT_GAPS)
        return;
    if (activity->gap_count < TP_KEPT_GAPS)
        activity->gap_count++;
    memmove(activity->gaps + at + 1, activity->gaps + at, (activity->gap_count - at - 1) * sizeof gap);
    activity->gaps[at] = gap;
}

void tp_timeline_measure(struct tp_timeline *timeline, uint64_t origin_ns, struct tp_activity *activity)
{
    place_late(timeline);
    activity->uncertain_ns = timeline->uncertain_ns;
    // Backwards, so that a gap that ends in a transfer still knows the next kernel.
    struct tp_key next = {0};
    for (size_t i = timeline->placed.count; i-- > 0;) {
        const struct tp_stretch *stretch = &timeline->placed.items[i];
        uint64_t gap_ns = i + 1 < timeline->placed.count ? idle_after(timeline, stretch) : 0;
        // Copies may precede the first kernel by all of the start-up.
        if (gap_ns && stretch->end_ns >= origin_ns)
            keep_if_long(activity, (struct tp_gap){(int64_t)(stretch->end_ns - origin_ns), gap_ns, next.name,
                                                   next.stack});
        activity->busy_ns += stretch->end_ns - stretch->start_ns - stretch->empty_ns;
        activity->idle_ns += stretch->idle_ns + gap_ns;
        if (stretch->first)
            next = stretch->first->key;
    }
}
