// Once the list is full, it becomes a sample: each time it fills, half of the usual steps or of the long ones
// are dropped, and their weight passes to the next listed step of the same kind. So the weights always add up
// to the number of steps.
#include "converters/steps/step_list.h"

#include "converters/profile/key.h"
#include "proto/hash.h"

enum {
    // It bounds the memory, and a sample of half as many still gives the mean to a fraction of a percent.
    MAX_LISTED = 256 << 10,
    // A long step takes this many times the mean of those before it. A sample must not miss a few stalls.
    LONG_FACTOR = 2,
    // The agent writes at least this many marks in a row, and their steps stand for the omitted ones before.
    SHARERS = 16,
};

// By a hash, since every n-th step could be the one that logs or saves.
static bool is_drawn(const struct tp_step_draw *draw, uint64_t number)
{
    return number <= TP_MOST_WARM_UP_STEPS || !draw->thinning ||
           !(XXH3_64bits(&number, sizeof number) & ((UINT64_C(1) << draw->thinning) - 1));
}

static struct tp_step_draw *draw_of(struct tp_step_list *list, const struct tp_step *step)
{
    return &list->draws[2 * step->kind + step->favoured];
}

static void offer(struct tp_step_list *list, struct tp_step step)
{
    struct tp_step_draw *draw = draw_of(list, &step);
    draw->unlisted += step.weight;
    // A draw's first step stays, so that there is one to bear its weight.
    if (draw->listed && !is_drawn(draw, step.number))
        return;
    step.weight = draw->unlisted;
    draw->unlisted = 0;
    draw->listed++;
    TP_PUSH(list->steps.list, step);
}

// Halves the draw with the most steps, in place.
static void thin(struct tp_step_list *list)
{
    size_t count = list->steps.list.count, fullest = 0;
    uint32_t unlisted[TP_COUNT(list->draws)];
    for (size_t i = 0; i < TP_COUNT(list->draws); i++)
        fullest = list->draws[i].listed > list->draws[fullest].listed ? i : fullest;
    for (size_t i = 0; i < TP_COUNT(list->draws); i++) {
        unlisted[i] = list->draws[i].unlisted;
        list->draws[i] = (struct tp_step_draw){.thinning = list->draws[i].thinning + (i == fullest)};
    }
    list->steps.list.count = 0;
    for (size_t i = 0; i < count; i++)
        offer(list, list->steps.list.items[i]);
    for (size_t i = 0; i < TP_COUNT(list->draws); i++)
        list->draws[i].unlisted += unlisted[i];
}

uint8_t tp_step_list_kind(struct tp_step_list *list, struct tp_arena *memory, const char *name)
{
    struct tp_steps *steps = &list->steps;
    TP_EACH(kind, steps->kinds)
        if (strcmp(kind->name, name) == 0)
            return (uint8_t)(kind - steps->kinds.items);
    if (steps->kinds.count < TP_MAX_STEP_KINDS) {
        name = steps->kinds.count < TP_MAX_STEP_KINDS - 1 ? name : TP_OVERFLOW_NAME;
        steps->kinds.items[steps->kinds.count++].name = tp_arena_copy(memory, name, strlen(name) + 1);
    }
    return (uint8_t)(steps->kinds.count - 1);
}

// Counts the omitted steps that came before this one. Returns whether its own time holds some of them.
static bool pass_omissions(struct tp_step_list *list, const struct tp_step *step)
{
    bool holds_some = false;
    for (; list->past_omissions < list->omissions->list.count; list->past_omissions++) {
        const struct tp_omission *omission = &list->omissions->list.items[list->past_omissions];
        if (omission->start_ns >= step->end_ns)
            break;
        holds_some |= omission->end_ns > step->start_ns;
        // The agent counts each replay of a graph that all layers share.
        uint64_t pieces = TP_MAX((omission->marked_before + list->added / 2) / TP_MAX(list->added, 1), 1);
        list->omitted_pieces += omission->steps[0];
        uint64_t usual = list->omitted_pieces / pieces;
        list->omitted_pieces %= pieces;
        list->omitted[0] += usual;
        list->omitted[1] += omission->steps[1];
        list->count = TP_MIN(list->count + usual + omission->steps[1], UINT32_MAX - 1);
        list->sharers = SHARERS;
    }
    return holds_some;
}

static uint32_t take_omitted(struct tp_step_list *list, bool is_slow)
{
    uint64_t share = is_slow ? list->omitted[1] : list->omitted[0] / TP_MAX(list->sharers, 1);
    list->sharers -= !is_slow && list->sharers;
    list->omitted[is_slow] -= share;
    return (uint32_t)TP_MIN(share, INT32_MAX);
}

void tp_step_list_add(struct tp_step_list *list, struct tp_step step)
{
    if (step.start_ns < list->last_ns || step.end_ns <= step.start_ns || list->count == UINT32_MAX)
        return;
    if (list->steps.list.count >= MAX_LISTED)
        thin(list);
    uint64_t duration_ns = step.end_ns - step.start_ns;
    // Only the end of such a step is known.
    if (pass_omissions(list, &step) && list->added) {
        list->omitted[0]++;
    } else {
        step.number = (uint32_t)list->count;
        bool is_slow = tp_periods_meeting(&list->omissions->slow_ends, step.start_ns, step.end_ns);
        step.favoured = is_slow || (list->added && duration_ns / LONG_FACTOR > list->total_ns / list->added);
        step.weight = 1 + take_omitted(list, is_slow);
        offer(list, step);
        list->first_ns = list->added++ ? list->first_ns : step.start_ns;
        list->total_ns += duration_ns;
    }
    list->count++;
    list->last_ns = step.end_ns;
}

void tp_step_list_add_overlapping(struct tp_step_list *list, struct tp_step step)
{
    if (list->count == UINT32_MAX)
        return;
    step.number = (uint32_t)list->count++;
    step.weight = 1;
    list->added++;
    list->total_ns += step.end_ns - step.start_ns;
    if (list->steps.overlapping.count < MAX_LISTED)
        TP_PUSH(list->steps.overlapping, step);
    else
        draw_of(list, &step)->unlisted++;
}

struct tp_steps tp_step_list_take(struct tp_step_list *list)
{
    struct tp_steps steps = list->steps;
    list->steps = (struct tp_steps){0};
    steps.is_sample = steps.list.count + steps.overlapping.count < list->count;
    if (steps.list.count)
        draw_of(list, &steps.list.items[steps.list.count - 1])->unlisted +=
            (uint32_t)(list->omitted[0] + list->omitted[1]);
    TP_SORT_BY(step, steps.overlapping, step->start_ns);
    for (size_t i = steps.list.count; i-- > 0;) {
        struct tp_step *step = &steps.list.items[i];
        // The last of each draw also stands for those after it.
        step->weight += draw_of(list, step)->unlisted;
        draw_of(list, step)->unlisted = 0;
        step->favoured &= !is_drawn(&list->draws[2 * (size_t)step->kind], step->number);
    }
    return steps;
}

void tp_step_list_release(struct tp_step_list *list)
{
    free(list->steps.list.items);
    free(list->steps.overlapping.items);
    free(list->steps.no_work.list.items);
}

void tp_step_list_cut(struct tp_step_list *list, uint64_t time_ns)
{
    if (list->last_ns)
        tp_step_list_add(list, (struct tp_step){.start_ns = list->last_ns, .end_ns = time_ns});
    else
        list->first_ns = list->last_ns = time_ns;
}
