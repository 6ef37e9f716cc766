// A pause is its place's level times the pace of the places around it. Each is estimated from the other in
// turn, as in Tukey's median polish. Steps are fitted in batches, which bounds the memory.
#include "converters/collect/host_pace.h"

#include "converters/profile/load.h"
#include "converters/util/median.h"

// A common place is in this share of the steps that the commonest is in.
#define COMMON_SHARE 0.75

enum {
    // Enough for the largest step to come some 30 times.
    BATCH_VISITS = 1 << 16,
    // So many places in a row share a pace. A step can have several: its backward pass runs on another core.
    STRETCH = 2 * TP_FEWEST_PLACES,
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
    TP_EACH(visit, pace->visits)
        if (!visit->place->is_settled)
            tp_moments_add(&visit->place->level, visit->log_ns - (visit->pace > 0 ? logf(visit->pace) : 0));
}

// Code that follows the load varies most, and would make a large step look like a slow host. So the least
// steady quarter of the places is left out.
static void fit_stretch(struct tp_visit *visits, size_t count)
{
    double distances[2 * STRETCH], variances[2 * STRETCH];
    size_t known = 0;
    TP_EACH_IN(visit, visits, count) {
        const struct tp_moments *level = &visit->place->level;
        if (level->count < TP_FEWEST_TIMES || known == TP_COUNT(distances))
            continue;
        distances[known] = visit->log_ns - level->sum / level->count;
        variances[known++] = tp_variance_of(level);
    }
    size_t steady = known;
    while (steady > known - known / 4) {
        size_t least = --steady;
        for (size_t i = 0; i < steady; i++)
            least = variances[i] > variances[least] ? i : least;
        distances[least] = distances[steady];
        variances[least] = variances[steady];
    }
    float pace = known >= TP_FEWEST_PLACES ? (float)exp(tp_median(distances, steady)) : 0;
    TP_EACH_IN(visit, visits, count)
        visit->pace = pace;
}

// Returns the step's pace: that of its stretches, by their time. A stretch without one takes it.
static float fit_step(struct tp_visit *visits, size_t count, size_t stretch)
{
    for (size_t i = 0, stretches = TP_MAX(count / stretch, (size_t)1); i < stretches; i++) {
        size_t first = i * count / stretches;
        fit_stretch(visits + first, (i + 1) * count / stretches - first);
    }
    double ns = 0, paced_ns = 0;
    TP_EACH_IN(visit, visits, count) {
        ns += visit->pace > 0 ? visit->ns : 0;
        paced_ns += visit->pace > 0 ? visit->ns / visit->pace : 0;
    }
    float pace = paced_ns > 0 ? (float)(ns / paced_ns) : 0;
    TP_EACH_IN(visit, visits, count)
        visit->pace = visit->pace > 0 ? visit->pace : pace;
    return pace;
}

static void fit_steps(struct tp_host_pace *pace, size_t stretch)
{
    struct tp_visit *visits = pace->visits.items;
    for (size_t first = 0, next = 0; first < pace->visits.count; first = next) {
        while (next < pace->visits.count && visits[next].step == visits[first].step)
            next++;
        pace->steps.items[visits[first].step] = fit_step(visits + first, next - first, stretch);
    }
}

// A place that only some steps have would take their pace for its level. So the common ones give each step a
// first pace.
static void fit_first_levels(struct tp_host_pace *pace)
{
    fit_levels(pace);
    double most = 0;
    TP_EACH(visit, pace->visits)
        most = fmax(most, visit->place->level.count);
    TP_EACH(visit, pace->visits)
        if (visit->place->level.count < COMMON_SHARE * most)
            visit->place->level = (struct tp_moments){0};
    fit_steps(pace, SIZE_MAX);
    fit_levels(pace);
}

// Levels that went on changing would drift, and the paces of later steps with them.
static void fit_batch(struct tp_host_pace *pace)
{
    if (!(pace->paced > 0))
        fit_first_levels(pace);
    fit_steps(pace, STRETCH);
    fit_levels(pace);
    TP_EACH(visit, pace->visits) {
        struct tp_paced_place *place = visit->place;
        place->is_settled = place->level.count >= TP_FEWEST_TIMES;
        place->paces += visit->count * visit->pace;
        place->unpaced += visit->pace > 0 ? 0 : visit->count;
        pace->paces += visit->count * visit->pace;
        pace->paced += visit->pace > 0 ? visit->count : 0;
    }
    pace->visits.count = 0;
}

void tp_pace_end_step(struct tp_host_pace *pace, size_t step)
{
    while (pace->steps.count <= step)
        TP_PUSH(pace->steps, 0);
    for (size_t i = pace->first_open; i < pace->visits.count; i++) {
        struct tp_paced_place *place = pace->visits.items[i].place;
        pace->visits.items[i] =
            (struct tp_visit){place, (uint32_t)step, (float)place->open_count, (float)place->open_ns,
                              .log_ns = logf((float)fmax(place->open_ns / place->open_count, 1))};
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
    return pace->paced > 0 ? pace->paces / pace->paced : 1;
}

double tp_pace_of_step(const struct tp_host_pace *pace, size_t step)
{
    return step < pace->steps.count ? pace->steps.items[step] / mean_pace(pace) : 0;
}

double tp_paces_at(const struct tp_host_pace *pace, const struct tp_paced_place *place)
{
    return place->paces / mean_pace(pace) + place->unpaced;
}
