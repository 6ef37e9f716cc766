// Once the list is full, it becomes a sample: each time it fills, half of the usual steps or of the long ones
// are dropped, and their weight passes to the next listed step of the same kind. So the weights always add up
// to the number of steps.
#include "converters/steps/step_list.h"

#include "proto/hash.h"

enum {
    MAX_LISTED = 256 << 10,
    // Warm-up is told from these, so none of them is left out.
    FIRST_STEPS = 1024,
    // A long step takes this many times the mean of those before it.
    LONG_FACTOR = 2,
    MAX_WAITING = 64 << 10,
};

// By a hash, since every n-th step could be the one that logs or saves.
static bool is_drawn(const struct tp_step_draw *draw, uint64_t number)
{
    return number < FIRST_STEPS || !draw->thinning ||
           !(XXH3_64bits(&number, sizeof number) & ((UINT64_C(1) << draw->thinning) - 1));
}

static void offer(struct tp_step_list *list, struct tp_step step)
{
    struct tp_step_draw *draw = &list->draws[step.favoured];
    draw->unlisted += step.weight;
    if (!is_drawn(draw, step.number))
        return;
    step.weight = draw->unlisted;
    draw->unlisted = 0;
    draw->listed++;
    TP_PUSH(list->steps.list, step);
}

// Halves the more numerous kind, in place.
static void thin(struct tp_step_list *list)
{
    size_t count = list->steps.list.count;
    uint32_t unlisted[] = {list->draws[0].unlisted, list->draws[1].unlisted};
    list->draws[list->draws[1].listed > list->draws[0].listed].thinning++;
    for (size_t kind = 0; kind < TP_COUNT(list->draws); kind++)
        list->draws[kind] = (struct tp_step_draw){.thinning = list->draws[kind].thinning};
    list->steps.list.count = 0;
    for (size_t i = 0; i < count; i++)
        offer(list, list->steps.list.items[i]);
    for (size_t kind = 0; kind < TP_COUNT(list->draws); kind++)
        list->draws[kind].unlisted += unlisted[kind];
}

void tp_step_list_add(struct tp_step_list *list, uint64_t start_ns, uint64_t end_ns)
{
    if (start_ns < list->last_ns || end_ns <= start_ns || list->count == UINT32_MAX)
        return;
    if (list->steps.list.count >= MAX_LISTED)
        thin(list);
    bool is_long = list->count && (end_ns - start_ns) / LONG_FACTOR > list->total_ns / list->count;
    offer(list, (struct tp_step){start_ns, end_ns, (uint32_t)list->count, .weight = 1, .favoured = is_long});
    list->first_ns = list->count++ ? list->first_ns : start_ns;
    list->last_ns = end_ns;
    list->total_ns += end_ns - start_ns;
}

struct tp_steps tp_step_list_take(struct tp_step_list *list)
{
    struct tp_steps steps = list->steps;
    list->steps = (struct tp_steps){0};
    steps.is_sample = steps.list.count < list->count;
    for (size_t i = steps.list.count; i-- > 0;) {
        struct tp_step *step = &steps.list.items[i];
        // The last of each kind also stands for those after it.
        step->weight += list->draws[step->favoured].unlisted;
        list->draws[step->favoured].unlisted = 0;
        step->favoured &= !is_drawn(&list->draws[0], step->number);
    }
    return steps;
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
        if (opens && cutter->openings++ % cutter->delimiters.stride == 0)
            tp_step_list_cut(&cutter->list, cuts[i].time_ns);
        cutter->closed = cuts[i].closes || (cutter->closed && !opens);
    }
    TP_DROP_FIRST(cutter->waiting, count);
}

bool tp_cutter_add(struct tp_step_cutter *cutter, const struct tp_launch_key *key, uint64_t time_ns)
{
    const struct tp_launch_key *opener = cutter->delimiters.opener, *closer = cutter->delimiters.closer;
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
}
