// A pause is its place's level times its step's pace. Each is estimated from the other in turn, as in Tukey's
// median polish. Steps are fitted in batches, which bounds the memory.
#include "converters/collect/host_pace.h"

#include "converters/profile/load.h"
#include "converters/util/median.h"

enum {
    // Enough for the largest step to come some 30 times.
    BATCH_VISITS = 1 << 16,
    // Places that only some steps have begin with those steps' pace in their level. Each round takes out
    // more.
    ROUNDS = 4,
};

void tp_host_pace_release(struct tp_host_pace *pace)
{
    free(pace->visits.items);
    free(pace->steps.items);
}

void tp_pace_add_pause(struct tp_host_pace *pace, struct tp_paced_place *place, double ns)
{
    if (!place->open_count++)
        TP_PUSH(pace->visits, (struct tp_visit){.place = place});
    place->open_ns += ns;
}

static void fit_levels(struct tp_host_pace *pace)
{
    TP_EACH(visit, pace->visits)
        if (!visit->place->is_settled)
            visit->place->level = (struct tp_moments){0};
    TP_EACH(visit, pace->visits) {
        double factor = pace->steps.items[visit->step];
        if (!visit->place->is_settled)
            tp_moments_add(&visit->place->level, visit->log_ns - (factor > 0 ? log(factor) : 0));
    }
}

static void fit_steps(struct tp_host_pace *pace)
{
    TP_FREED TP_ARRAY(double) distances = {0};
    TP_EACH(visit, pace->visits) {
        const struct tp_moments *level = &visit->place->level;
        if (level->count >= TP_FEWEST_TIMES)
            TP_PUSH(distances, visit->log_ns - level->sum / level->count);
        if (visit + 1 < pace->visits.items + pace->visits.count && visit[1].step == visit->step)
            continue;
        if (distances.count >= TP_FEWEST_PLACES)
            pace->steps.items[visit->step] = (float)exp(tp_median(distances.items, distances.count));
        distances.count = 0;
    }
}

// Levels that went on changing would drift, and the paces of later steps with them.
static void fit_batch(struct tp_host_pace *pace)
{
    for (size_t rounds = pace->all.count ? 1 : ROUNDS; rounds; rounds--) {
        fit_steps(pace);
        fit_levels(pace);
    }
    TP_EACH(visit, pace->visits) {
        double factor = pace->steps.items[visit->step];
        struct tp_paced_place *place = visit->place;
        place->is_settled = place->level.count >= TP_FEWEST_TIMES;
        place->paces += visit->count * factor;
        place->unpaced += factor > 0 ? 0 : visit->count;
        if (factor > 0 && (visit == pace->visits.items || visit[-1].step != visit->step))
            tp_moments_add(&pace->all, factor);
    }
    pace->visits.count = 0;
}

void tp_pace_end_step(struct tp_host_pace *pace, size_t step)
{
    while (pace->steps.count <= step)
        TP_PUSH(pace->steps, 0);
    for (size_t i = pace->first_open; i < pace->visits.count; i++) {
        struct tp_paced_place *place = pace->visits.items[i].place;
        pace->visits.items[i] = (struct tp_visit){place, (uint32_t)step, (float)place->open_count,
                                                  (float)log(fmax(place->open_ns / place->open_count, 1))};
        place->open_count = place->open_ns = 0;
    }
    if (pace->visits.count >= BATCH_VISITS)
        fit_batch(pace);
    pace->first_open = pace->visits.count;
}

void tp_pace_finish(struct tp_host_pace *pace)
{
    fit_batch(pace);
}

static double mean_pace(const struct tp_host_pace *pace)
{
    return pace->all.count ? pace->all.sum / pace->all.count : 1;
}

double tp_pace_of_step(const struct tp_host_pace *pace, size_t step)
{
    return step < pace->steps.count && pace->steps.items[step] > 0 ? pace->steps.items[step] / mean_pace(pace)
                                                                   : 1;
}

double tp_paces_at(const struct tp_host_pace *pace, const struct tp_paced_place *place)
{
    return place->paces / mean_pace(pace) + place->unpaced;
}
