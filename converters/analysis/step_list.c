#include "converters/analysis/step_list.h"

#include "proto/hash.h"

enum {
    MAX_LISTED = 256 << 10,
    // Warm-up is told from these, so none of them is left out.
    FIRST_STEPS = 1024,
    MAX_WAITING = 64 << 10,
};

// By a hash, since every n-th step could be the one that logs or saves.
static bool is_kept(const struct tp_step_list *list, uint64_t number)
{
    return number < FIRST_STEPS ||
           !(XXH3_64bits(&number, sizeof number) & ((UINT64_C(1) << list->thinning) - 1));
}

static void thin(struct tp_step_list *list)
{
    struct tp_step *steps = list->steps.list.items;
    size_t kept = 0;
    list->thinning++;
    for (size_t i = 0; i < list->steps.list.count; i++)
        if (is_kept(list, steps[i].number))
            steps[kept++] = steps[i];
    list->steps.list.count = kept;
}

void tp_step_list_add(struct tp_step_list *list, uint64_t start_ns, uint64_t end_ns)
{
    if (start_ns < list->last_ns || end_ns <= start_ns || list->count == UINT32_MAX)
        return;
    if (list->steps.list.count == MAX_LISTED)
        thin(list);
    if (is_kept(list, list->count))
        TP_PUSH(list->steps.list,
                (struct tp_step){.start_ns = start_ns, .end_ns = end_ns, .number = (uint32_t)list->count});
    list->first_ns = list->count++ ? list->first_ns : start_ns;
    list->last_ns = end_ns;
}

void tp_step_list_cut(struct tp_step_list *list, uint64_t time_ns)
{
    if (list->last_ns)
        tp_step_list_add(list, list->last_ns, time_ns);
    else
        list->first_ns = list->last_ns = time_ns;
}

static int by_time(const void *left, const void *right)
{
    const struct tp_cut *a = left, *b = right;
    return a->time_ns != b->time_ns ? TP_COMPARE(a->time_ns, b->time_ns) : TP_COMPARE(a->opens, b->opens);
}

static void cut_oldest(struct tp_step_cutter *cutter, size_t count)
{
    struct tp_cut *cuts = cutter->waiting.items;
    size_t in_order = 1;
    while (in_order < cutter->waiting.count && cuts[in_order - 1].time_ns <= cuts[in_order].time_ns)
        in_order++;
    if (in_order < cutter->waiting.count)
        TP_SORT(cutter->waiting, by_time);
    for (size_t i = 0; i < count; i++) {
        bool opens = cuts[i].opens && cutter->closed;
        if (opens && cutter->openings++ % cutter->rhythm.stride == 0)
            tp_step_list_cut(&cutter->list, cuts[i].time_ns);
        cutter->closed = cuts[i].closes || (cutter->closed && !opens);
    }
    cutter->waiting.count -= count;
    if (cutter->waiting.count)
        memmove(cuts, cuts + count, cutter->waiting.count * sizeof *cuts);
}

bool tp_cutter_add(struct tp_step_cutter *cutter, const struct tp_launch_key *key, uint64_t time_ns)
{
    const struct tp_launch_key *opener = cutter->rhythm.opener, *closer = cutter->rhythm.closer;
    struct tp_cut cut = {time_ns, key == opener || key->coarse == opener,
                         key == closer || key->coarse == closer};
    if (!cut.opens && !cut.closes)
        return false;
    TP_PUSH(cutter->waiting, cut);
    if (cutter->waiting.count == MAX_WAITING)
        cut_oldest(cutter, MAX_WAITING / 2);
    return true;
}

void tp_cutter_finish(struct tp_step_cutter *cutter)
{
    cut_oldest(cutter, cutter->waiting.count);
    free(cutter->waiting.items);
    cutter->waiting.items = NULL;
    cutter->waiting.capacity = 0;
}
