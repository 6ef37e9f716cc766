#include "converters/query/tail.h"

#include "converters/profile/query.h"
#include "converters/util/median.h"

// A period holds if this many of the intervals are within that much of their median.
#define PERIODIC_SHARE 0.75
#define PERIOD_SLACK 0.1
// A rank that was held up for less than this much of another's wait is not what that one waited for.
#define LEADING_SHARE 0.5

enum {
    // Two are any distance apart.
    FEWEST_PERIODIC = 3,
};

typedef TP_ARRAY(struct tp_tail_event *) event_list;

static bool waits(const struct tp_tail_event *event)
{
    return event->key.cause == TP_CAUSE_WAIT || event->key.cause == TP_CAUSE_COMMUNICATION;
}

static double end_of(const struct tp_tail_event *event)
{
    return (double)event->start_wall_ns + event->ns;
}

static bool follow(struct tp_tail_event *event, struct tp_tail_event *leader)
{
    if (leader->process == event->process || leader->ns < LEADING_SHARE * event->ns)
        return false;
    event->leader = leader;
    leader->followers++;
    return true;
}

// Takes the events of one run's ranks, by time.
static void find_leaders(struct tp_tail_event *const *events, size_t count)
{
    TP_FREED event_list leaders = {0};
    TP_EACH_IN(event, events, count) {
        struct tp_tail_event *last = leaders.count ? leaders.items[leaders.count - 1] : NULL;
        if (!waits(*event) &&
            !(last && (double)(*event)->start_wall_ns < end_of(last) && follow(*event, last)))
            TP_PUSH(leaders, *event);
    }
    // A wait may begin before the stall that it is for, or up to a step after that has ended.
    TP_EACH_IN(event, events, count) {
        size_t at;
        TP_FIRST_WHERE(at, leaders.count,
                       (double)leaders.items[at]->start_wall_ns > end_of(*event) + (*event)->usual_ns);
        while (waits(*event) && at-- > 0 &&
               end_of(leaders.items[at]) + (*event)->usual_ns >= (double)(*event)->start_wall_ns)
            if (follow(*event, leaders.items[at]))
                break;
    }
}

static void join_ranks(struct tp_tail_profile *tail)
{
    TP_FREED event_list ranked = {0};
    TP_EACH(event, tail->events)
        if (event->process->header->rank >= 0)
            TP_PUSH(ranked, event);
    TP_SORT_BY(event, ranked, (*event)->start_wall_ns);
    TP_SORT_BY(event, ranked, 0, (*event)->process->run);
    for (size_t first = 0, end = 0; first < ranked.count; first = end) {
        while (end < ranked.count && ranked.items[end]->process->run == ranked.items[first]->process->run)
            end++;
        find_leaders(ranked.items + first, end - first);
    }
}

// The median of the intervals if most are within that share of it, or 0. Sorts them.
static double period_of(double *intervals, size_t count, double slack)
{
    double median = tp_median(intervals, count);
    size_t near = 0;
    TP_EACH_IN(interval, intervals, count)
        near += fabs(*interval - median) <= slack * median;
    return count + 1 >= FEWEST_PERIODIC && (double)near >= PERIODIC_SHARE * (double)count ? median : 0;
}

// Only the latest are sure to be listed without a gap.
static void find_period(struct tp_tail_cause *cause)
{
    double steps[TP_LATEST_SLOW_STEPS], ns[TP_LATEST_SLOW_STEPS];
    size_t count = TP_MIN(cause->events.count, (size_t)TP_LATEST_SLOW_STEPS);
    count -= count > 0;
    for (size_t i = 0; i < count; i++) {
        const struct tp_tail_event *const *event = cause->events.items + cause->events.count - 1 - i;
        steps[i] = (double)event[0]->key.step - (double)event[-1]->key.step;
        ns[i] = (double)event[0]->start_wall_ns - (double)event[-1]->start_wall_ns;
    }
    cause->every_steps = tp_whole(fmax(period_of(steps, count, 0), 0));
    // Steps in a row are one long trouble.
    if (cause->every_steps == 1)
        cause->every_steps = 0;
    else if (!cause->every_steps)
        cause->every_ns = period_of(ns, count, PERIOD_SLACK);
}

static void find_first_rank(struct tp_tail_cause *cause)
{
    TP_SCOPED(tp_map) counts = {0};
    TP_EACH(event, cause->events) {
        const struct tp_process_summary *process = (*event)->process;
        size_t *count =
            tp_map_value(&counts, &process->header->rank, sizeof process->header->rank, sizeof *count);
        if (process->header->rank >= 0 && ++*count > cause->first_count) {
            cause->first = process;
            cause->first_count = *count;
        }
    }
}

static void list_events(struct tp_tail_profile *tail, const struct tp_process_summary *process)
{
    TP_SCOPED(tp_table) steps = tp_unpack_table(&process->tables[TP_TAIL_STEP_ROWS]);
    TP_EACH(step, steps.rows)
        TP_PUSH(tail->events,
                (struct tp_tail_event){process, step->key, step->sum.ns, step->sum.usual_ns,
                                       .start_wall_ns = (int64_t)(process->wall_ns + step->key.start_ns)});
    tail->dropped += process->milestones ? process->totals->dropped_slow_steps : 0;
}

struct tp_tail_profile tp_summary_tail(const struct tp_summary *summary)
{
    struct tp_tail_profile tail = {0};
    size_t ranks = 0;
    TP_EACH(process, summary->processes) {
        list_events(&tail, *process);
        ranks += (*process)->header->rank >= 0;
    }
    join_ranks(&tail);
    TP_SCOPED(tp_table) groups = tp_query(summary, TP_TAIL_ROWS, TP_BY_ALL, TP_IN_ANY_STAGE);
    TP_EACH(group, groups.rows)
        TP_PUSH(tail.causes, (struct tp_tail_cause){group->key, group->sum.count, .ns = group->sum.ns});
    TP_EACH(event, tail.events) {
        struct tp_key key = tp_tail_group_of(&event->key);
        const struct tp_row *group = tp_table_find(&groups, &key);
        struct tp_tail_cause *cause = group ? &tail.causes.items[group - groups.rows.items] : NULL;
        if (cause && event->leader) {
            cause->count--;
            cause->ns -= event->ns;
        } else if (cause) {
            TP_PUSH(cause->events, event);
            cause->longest_ns = fmax(cause->longest_ns, event->ns);
        }
    }
    size_t kept = 0;
    TP_EACH(cause, tail.causes) {
        if (!cause->events.count)
            continue;
        TP_SORT_BY(event, cause->events, (*event)->start_wall_ns);
        find_period(cause);
        if (ranks > 1)
            find_first_rank(cause);
        tail.causes.items[kept++] = *cause;
    }
    tail.causes.count = kept;
    TP_SORT_BY(cause, tail.causes, -cause->ns);
    return tail;
}

void tp_tail_profile_release(struct tp_tail_profile *tail)
{
    TP_EACH(cause, tail->causes)
        free((void *)cause->events.items);
    free(tail->causes.items);
    free(tail->events.items);
}

struct tp_table tp_job_rows_of(const struct tp_tail_profile *tail, const struct tp_process_summary *process)
{
    struct tp_table rows = tp_unpack_table(&process->tables[TP_JOB_ROWS]);
    size_t at;
    TP_FIRST_WHERE(at, tail->events.count,
                   strcmp(tail->events.items[at].process->header->process, process->header->process) >= 0);
    for (; at < tail->events.count && tail->events.items[at].process == process; at++) {
        const struct tp_tail_event *event = &tail->events.items[at];
        if (!event->leader || !waits(event) || event->leader->key.part == TP_PART_STEPS)
            continue;
        // Time that counts as steps has no row of its own.
        struct tp_key own = event->key.part == TP_PART_STEPS ? (struct tp_key){.part = TP_PART_STEPS}
                                                             : tp_tail_group_of(&event->key);
        struct tp_key cause = tp_tail_group_of(&event->leader->key);
        struct tp_measures *from = &tp_table_row(&rows, &own)->sum;
        struct tp_measures moved = {1, .ns = fmin(event->ns, from->ns)};
        from->ns -= moved.ns;
        from->count = fmax(from->count - 1, 0);
        tp_measures_add(&tp_table_row(&rows, &cause)->sum, &moved, 1);
    }
    return rows;
}
