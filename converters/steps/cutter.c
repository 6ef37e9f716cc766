// Each thread's time is cut without gaps, but for its waits for work. A step begins at its first launch, or
// with an optimizer's marks at the end of the step before. What lies between two kinds of step, such as
// starting an evaluation's loader, goes to the one that does not lead, so that the leading kind's steps are
// all alike. What lies before or after a loop that is apart is in no step.
#include "converters/steps/cutter.h"

#include "converters/knowledge/step_kinds.h"

enum {
    // It bounds the memory, and is far more than the events that a thread hands over at once.
    MAX_WAITING = 64 << 10,
};

static int by_time(const void *left, const void *right)
{
    const struct tp_event *a = left, *b = right;
    return a->time_ns != b->time_ns ? TP_COMPARE(a->time_ns, b->time_ns)
                                    : TP_COMPARE(a->point->index, b->point->index);
}

void tp_sort_events(struct tp_event *events, size_t count)
{
    size_t in_order = 1;
    while (in_order < count && events[in_order - 1].time_ns <= events[in_order].time_ns)
        in_order++;
    if (in_order < count)
        qsort(events, count, sizeof *events, by_time);
}

static int by_start(const void *left, const void *right)
{
    return TP_COMPARE(((const struct tp_cut_step *)left)->step.start_ns,
                      ((const struct tp_cut_step *)right)->step.start_ns);
}

static void list_steps(struct tp_cutter *cutter, size_t count)
{
    if (cutter->lane_count > 1)
        TP_SORT(cutter->steps, by_start);
    TP_EACH_IN(cut, cutter->steps.items, count) {
        tp_periods_keep_longest(&cutter->list.steps.no_work);
        if (cut->has_waited && cutter->busy_ns && cutter->busy_ns < cut->step.start_ns)
            tp_periods_add(&cutter->list.steps.no_work, cutter->busy_ns, cut->step.start_ns);
        cutter->busy_ns = TP_MAX(cutter->busy_ns, cut->step.end_ns);
        if (cut->step.start_ns < cutter->list.last_ns)
            tp_step_list_add_overlapping(&cutter->list, cut->step);
        else
            tp_step_list_add(&cutter->list, cut->step);
    }
    TP_DROP_FIRST(cutter->steps, count);
}

static uint8_t list_kind(struct tp_cutter *cutter, const struct tp_planned_kind *kind)
{
    uint8_t number = tp_step_list_kind(&cutter->list, cutter->memory, kind->name);
    cutter->list.steps.kinds.items[number].beside = kind->beside;
    cutter->list.steps.kinds.items[number].apart |= kind->apart;
    return number;
}

// Ends the open step as one of that kind, if it has any, and begins another at that time.
static void cut_as(struct tp_cutter *cutter, struct tp_lane *lane, const struct tp_planned_kind *kind,
                   uint64_t time_ns)
{
    if (lane->start_ns && kind->name && time_ns > lane->start_ns) {
        uint8_t number = list_kind(cutter, kind);
        TP_PUSH(cutter->steps, (struct tp_cut_step){
                                   {lane->start_ns, time_ns, .thread = lane->stepping_thread, .kind = number},
                                   lane->has_waited});
        if (cutter->steps.count == MAX_WAITING)
            list_steps(cutter, cutter->lane_count > 1 ? MAX_WAITING / 2 : MAX_WAITING);
        lane->has_waited = false;
    }
    lane->start_ns = time_ns;
    lane->forward = 0;
    lane->backward = lane->opening = false;
}

static void cut(struct tp_cutter *cutter, struct tp_lane *lane, uint64_t time_ns)
{
    cut_as(cutter, lane, &cutter->plan.kinds[lane->kind], time_ns);
}

static void commit_mark(struct tp_cutter *cutter, struct tp_lane *lane)
{
    if (lane->mark_ns)
        cut(cutter, lane, lane->mark_ns);
    lane->mark_ns = 0;
}

// Where the leading loop has one thread, what follows its last launch is no longer a step's.
static void end_lane(struct tp_cutter *cutter, struct tp_lane *lane)
{
    commit_mark(cutter, lane);
    bool leads = lane->kind == TP_LEADING_KIND;
    const struct tp_planned_kind *kind = &cutter->plan.kinds[lane->kind];
    if (lane->closed && (leads ? !tp_thread_of_steps(&cutter->plan) && !cutter->plan.by_marks : !kind->apart))
        cut(cutter, lane, lane->own_ns + 1);
    else if (lane->start_ns && (leads ? !cutter->plan.by_marks : kind->apart))
        cutter->list.steps.kinds.items[list_kind(cutter, kind)].steady_count++;
}

static struct tp_lane *lane_of(struct tp_cutter *cutter, uint32_t thread)
{
    struct tp_lane *lane = cutter->last_lane;
    if (lane && lane->thread == thread)
        return lane;
    struct tp_lane *oldest = cutter->lanes;
    for (lane = cutter->lanes; lane < cutter->lanes + cutter->lane_count; lane++) {
        if (lane->thread == thread)
            return cutter->last_lane = lane;
        oldest = lane->active_ns < oldest->active_ns ? lane : oldest;
    }
    if (cutter->lane_count == TP_LANES)
        end_lane(cutter, lane = oldest);
    else
        cutter->lane_count++;
    *lane = (struct tp_lane){.thread = thread, .closed = cutter->from_start || cutter->lane_count > 1};
    return cutter->last_lane = lane;
}

static void see_sample(struct tp_cutter *cutter, struct tp_lane *lane, const struct tp_event *event)
{
    if (!event->point->role.no_work || !(lane->closed || lane->idle)) {
        lane->woke_ns = lane->woke_ns ? lane->woke_ns : event->time_ns;
        lane->running_ns = event->time_ns;
        return;
    }
    cut(cutter, lane, TP_MAX(lane->active_ns, lane->running_ns) + 1);
    cutter->blocked_ns = lane->last_call ? event->time_ns : cutter->blocked_ns;
    lane->start_ns = lane->woke_ns = lane->kind = 0;
    lane->idle = lane->has_waited = lane->closed = true;
}

static void see_mark(struct tp_cutter *cutter, struct tp_lane *lane, const struct tp_event *event)
{
    const struct tp_point *last = cutter->plan.last_optimizer;
    if (lane->kind != TP_LEADING_KIND)
        cut(cutter, lane, lane->kind ? lane->active_ns + 1 : 0);
    lane->kind = TP_LEADING_KIND;
    lane->closed = !last || event->point->at[TP_GRAIN_CALL] == last;
    if (!last || !lane->closed)
        commit_mark(cutter, lane);
    lane->mark_ns = lane->closed ? event->time_ns : 0;
    lane->own_ns = event->end_ns;
}

static void change_kind(struct tp_cutter *cutter, struct tp_lane *lane, uint8_t kind,
                        const struct tp_event *event)
{
    bool leads = kind == TP_LEADING_KIND;
    if (cutter->plan.kinds[kind].apart || cutter->plan.kinds[lane->kind].apart) {
        end_lane(cutter, lane);
        lane->kind = 0;
        cut(cutter, lane, event->time_ns);
    }
    // What follows an optimizer's mark is the next step's. Here another kind comes next, so the last step
    // keeps it.
    lane->mark_ns = 0;
    if (lane->kind)
        cut(cutter, lane, (leads ? lane->active_ns : lane->own_ns) + 1);
    else if (!lane->start_ns && !(leads && cutter->plan.by_marks))
        lane->start_ns = event->time_ns;
    lane->kind = kind;
    lane->openings = 1;
    lane->closed = false;
}

// A call of the model that no backward pass answered was an evaluation.
static void see_pass(struct tp_cutter *cutter, struct tp_lane *lane, const struct tp_role *role,
                     const struct tp_event *event)
{
    static const struct tp_planned_kind evaluation = {TP_KIND_EVALUATE, .beside = true};
    bool calls = role->forward && lane->last_call != event->point->at[TP_GRAIN_CALL];
    if (calls && lane->forward == cutter->plan.forward_visits && !lane->backward) {
        commit_mark(cutter, lane);
        cut_as(cutter, lane, &evaluation, event->time_ns);
    }
    lane->forward += calls;
    lane->backward |= role->backward;
}

static void see_role(struct tp_cutter *cutter, struct tp_lane *lane, const struct tp_event *event)
{
    const struct tp_role *role = tp_role_of(event->point);
    bool leads = role->kind == TP_LEADING_KIND, by_marks = cutter->plan.by_marks;
    bool is_same_call =
        cutter->plan.kinds[role->kind].is_one_call && lane->last_call == event->point->at[TP_GRAIN_CALL];
    if (role->kind && role->kind != lane->kind) {
        // Another kind's point in the middle of a step is a branch of that step.
        bool may_begin =
            leads ? by_marks || (role->opens && (lane->kind ? !role->is_late : lane->closed)) : lane->closed;
        if (may_begin || cutter->plan.kinds[role->kind].apart)
            change_kind(cutter, lane, role->kind, event);
    } else if (role->opens && leads && by_marks) {
        if (!cutter->plan.last_optimizer)
            commit_mark(cutter, lane);
    } else if (role->opens && lane->closed && !is_same_call) {
        lane->opening = lane->openings++ % cutter->plan.kinds[role->kind].stride == 0;
    }
    if (lane->opening && tp_launches(event->point))
        cut(cutter, lane, event->time_ns);
    if (!role->kind || (role->kind != lane->kind && lane->kind))
        return;
    see_pass(cutter, lane, role, event);
    lane->closed = role->closes || (lane->closed && !role->opens);
    lane->own_ns = event->end_ns;
}

static void see(struct tp_cutter *cutter, const struct tp_event *event)
{
    enum tp_deed deed = event->point->deed;
    struct tp_lane *lane = lane_of(cutter, cutter->plan.by_marks ? 0 : event->thread);
    if (deed >= TP_DEED_BLOCKED) {
        see_sample(cutter, lane, event);
        return;
    }
    if (lane->idle)
        lane->start_ns = lane->woke_ns ? lane->woke_ns : event->time_ns;
    lane->idle = false;
    lane->stepping_thread = event->thread;
    if (deed == TP_DEED_MARK && cutter->plan.by_marks)
        see_mark(cutter, lane, event);
    else
        see_role(cutter, lane, event);
    lane->last_call = event->point->at[TP_GRAIN_CALL];
    lane->active_ns = TP_MAX(lane->active_ns, event->end_ns);
}

// Launches are nearly always in order, and the others are few, so the two are sorted apart and merged.
static void see_oldest(struct tp_cutter *cutter, size_t count)
{
    tp_sort_events(cutter->launches.items, cutter->launches.count);
    tp_sort_events(cutter->others.items, cutter->others.count);
    const struct tp_event *launches = cutter->launches.items, *others = cutter->others.items;
    size_t launch = 0, other = 0;
    while (launch + other < count) {
        bool is_launch = other == cutter->others.count || (launch < cutter->launches.count &&
                                                           launches[launch].time_ns <= others[other].time_ns);
        see(cutter, is_launch ? &launches[launch++] : &others[other++]);
    }
    TP_DROP_FIRST(cutter->launches, launch);
    TP_DROP_FIRST(cutter->others, other);
}

void tp_cutter_add(struct tp_cutter *cutter, const struct tp_event *event)
{
    const struct tp_plan *plan = &cutter->plan;
    enum tp_deed deed = event->point->deed;
    uint32_t thread = tp_thread_of_steps(plan);
    bool is_its_thread = !thread || event->thread == thread;
    if (!plan->source || deed == TP_DEED_FETCH || event->point->in_backward || event->point->role.is_inward ||
        (deed >= TP_DEED_BLOCKED && !plan->may_serve) || (!is_its_thread && deed != TP_DEED_MARK))
        return;
    if (tp_launches(event->point))
        TP_PUSH(cutter->launches, *event);
    else
        TP_PUSH(cutter->others, *event);
    if (cutter->launches.count + cutter->others.count == MAX_WAITING)
        see_oldest(cutter, MAX_WAITING / 2);
}

// The leading loop is known to decode only once a prefill has been seen to be a step of its own.
static void name_decoding(struct tp_cutter *cutter)
{
    bool has_prefill = false;
    TP_EACH(kind, cutter->list.steps.kinds)
        has_prefill |= !kind->beside && strcmp(kind->name, TP_KIND_PREFILL) == 0;
    if (has_prefill && !tp_is_serving_kind(cutter->list.steps.kinds.items[0].name))
        cutter->list.steps.kinds.items[0].name = TP_KIND_DECODE;
}

void tp_cutter_finish(struct tp_cutter *cutter)
{
    see_oldest(cutter, cutter->launches.count + cutter->others.count);
    bool has_no_work = true;
    TP_EACH_IN(lane, cutter->lanes, cutter->lane_count) {
        has_no_work &= !lane->kind;
        end_lane(cutter, lane);
    }
    list_steps(cutter, cutter->steps.count);
    if (has_no_work && cutter->busy_ns && cutter->blocked_ns > cutter->busy_ns)
        tp_periods_add(&cutter->list.steps.no_work, cutter->busy_ns, cutter->blocked_ns);
    name_decoding(cutter);
    cutter->list.steps.source = cutter->plan.source;
    free(cutter->launches.items);
    free(cutter->others.items);
    free(cutter->steps.items);
}
