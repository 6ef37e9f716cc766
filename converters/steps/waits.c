// Both may block on the very same queue. But requests come when they will, while a stage that is too slow
// takes about as long for each batch.
#include "converters/steps/waits.h"

#include "converters/util/median.h"

// A usual wait is within this factor of the median. Of the time between random arrivals, less than half lies
// in those.
#define USUAL_FACTOR 1.5

struct lengths {
    TP_ARRAY(uint64_t) ns;
};

bool tp_waits_are_steady(uint64_t *lengths_ns, size_t count)
{
    double median_ns = (double)tp_quantile_of(lengths_ns, count, 0.5);
    uint64_t all_ns = 0, usual_ns = 0;
    TP_EACH_IN(ns, lengths_ns, count) {
        all_ns += *ns;
        bool is_usual = (double)*ns <= USUAL_FACTOR * median_ns && median_ns <= USUAL_FACTOR * (double)*ns;
        usual_ns += is_usual ? *ns : 0;
    }
    return count >= TP_FEWEST_TURNS && tp_is_most(usual_ns, all_ns);
}

void tp_find_waits_for_work(const struct tp_loop_tree *tree, bool is_pool, uint64_t from_ns)
{
    TP_SCOPED(tp_map) waits = {0};
    const struct tp_event *last = NULL;
    struct tp_point *blocked = NULL;
    TP_EACH(event, tree->events) {
        if (!tp_is_in_loops(event)) {
            blocked = event->point->deed == TP_DEED_BLOCKED ? event->point : blocked;
            continue;
        }
        if (blocked && last && event->point && last->thread == event->thread && last->end_ns >= from_ns &&
            event->time_ns > last->end_ns) {
            struct lengths *lengths =
                tp_map_value(&waits, &blocked->index, sizeof blocked->index, sizeof *lengths);
            TP_PUSH(lengths->ns, event->time_ns - last->end_ns);
        }
        blocked = NULL;
        last = event->point ? event : NULL;
    }
    TP_EACH(entry, waits.entries) {
        struct lengths *lengths = entry->value;
        if (lengths->ns.count >= TP_FEWEST_TURNS)
            tree->points->all.items[*(const uint32_t *)entry->key]->role.no_work =
                is_pool || !tp_waits_are_steady(lengths->ns.items, lengths->ns.count);
        free(lengths->ns.items);
    }
}
