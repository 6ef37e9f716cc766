#include "converters/collect/whole_job/tail.h"

#include "converters/knowledge/places.h"
#include "converters/profile/job.h"

enum {
    // These bound a summary's size. Further groups have no place.
    MOST_PLACED_GROUPS = 48,
    MOST_SPOTS = 64,
    LONGEST_LISTED = 128,
};

struct tp_tail_group {
    struct tp_key key;
    tp_spots spots;
    const struct tp_call *focus;
    size_t later_steps;
};

struct tp_tail_step {
    size_t group;
    const struct tp_call *focus;
    const char *kind;
    uint64_t number;
    uint64_t start_ns;
    double ns;
    double usual_ns;
    double weight;
    bool is_listed;
};

static bool has_line(const tp_spots *spots, const struct tp_call *line)
{
    TP_EACH(spot, *spots)
        for (const struct tp_call *call = spot->stack; line && call && call->depth >= line->depth;
             call = call->caller)
            if (call == line || (call == spot->stack && tp_is_one_line(call, line)))
                return true;
    return false;
}

// The few samples of one step may fall on other lines of a loop than those of the next. The collector starts
// at whichever line happens to allocate. Work that is usual has no one place, nor has an evaluation or the
// saving of a checkpoint.
static bool belongs_to(const struct tp_tail_group *group, const struct tp_slow_cause *cause,
                       const struct tp_call *focus)
{
    return tp_key_order(&group->key, &cause->key) == 0 &&
           (cause->key.cause == TP_CAUSE_GARBAGE_COLLECTION || tp_has_activity(&cause->key, TP_USUAL_WORK) ||
            cause->key.part == TP_PART_EVALUATION || cause->key.part == TP_PART_CHECKPOINT ||
            focus == group->focus || has_line(&group->spots, focus) || has_line(&cause->spots, group->focus));
}

void tp_tail_add(struct tp_tail *tail, const struct tp_slow_cause *cause, const struct tp_row *step)
{
    const struct tp_call *focus = tp_focus_of(&cause->spots);
    size_t at = 0;
    while (at < tail->groups.count &&
           !belongs_to(&tail->groups.items[at], cause, at < MOST_PLACED_GROUPS ? focus : NULL))
        at++;
    if (at == tail->groups.count)
        TP_PUSH(tail->groups, (struct tp_tail_group){.key = cause->key});
    struct tp_tail_group *group = &tail->groups.items[at];
    TP_EACH(spot, cause->spots)
        if (at < MOST_PLACED_GROUPS && group->spots.count < MOST_SPOTS)
            tp_add_spot(&group->spots, *spot);
    group->focus = tp_focus_of(&group->spots);
    TP_PUSH(tail->steps,
            (struct tp_tail_step){at, focus, step->key.step_kind, step->key.step, step->key.start_ns,
                                  step->sum.ns, step->sum.usual_ns, .weight = step->sum.count});
}

static struct tp_key placed_key(const struct tp_tail_group *group)
{
    struct tp_key key = group->key;
    *(key.cause == TP_CAUSE_GIL ? &key.other : &key.stack) = group->focus;
    return key;
}

static void choose_listed(struct tp_tail *tail)
{
    for (size_t i = tail->steps.count; i-- > 0;)
        tail->steps.items[i].is_listed =
            tail->groups.items[tail->steps.items[i].group].later_steps++ < TP_LATEST_SLOW_STEPS;
    TP_SORT_BY(step, tail->steps, -step->ns);
    TP_EACH_IN(step, tail->steps.items, TP_MIN(tail->steps.count, (size_t)LONGEST_LISTED))
        step->is_listed = true;
    TP_SORT_BY(step, tail->steps, step->start_ns);
}

void tp_tail_store(struct tp_tail *tail, struct tp_table tables[TP_BREAKDOWNS])
{
    choose_listed(tail);
    TP_EACH(step, tail->steps) {
        struct tp_key key = placed_key(&tail->groups.items[step->group]);
        struct tp_row *group = tp_table_row(&tables[TP_TAIL_ROWS], &key);
        tp_row_observe(group, tp_whole(step->ns), step->weight);
        if (!step->is_listed)
            continue;
        key.step = step->number;
        key.step_kind = step->kind;
        key.start_ns = step->start_ns;
        key.other = key.cause == TP_CAUSE_GARBAGE_COLLECTION ? step->focus : key.other;
        tp_table_row(&tables[TP_TAIL_STEP_ROWS], &key)->sum =
            (struct tp_measures){.count = 1, .ns = (double)tp_whole(step->ns), .usual_ns = step->usual_ns};
    }
}

void tp_tail_release(struct tp_tail *tail)
{
    TP_EACH(group, tail->groups)
        free(group->spots.items);
    free(tail->groups.items);
    free(tail->steps.items);
}
