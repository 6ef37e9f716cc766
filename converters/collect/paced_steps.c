#include "converters/collect/paced_steps.h"

struct pacing {
    const struct tp_host_pace *pace;
    const struct tp_step_loads *loads;
    // By size: the steps that have a pace, and their host time at the mean pace.
    struct tp_table sizes;
};

static void pacing_release(struct pacing *pacing)
{
    tp_table_release(&pacing->sizes);
}

// 0 for a step that stays as it is.
static double pace_of(const struct pacing *pacing, const struct tp_swept_step *own)
{
    size_t index = (size_t)(own->step - pacing->loads->steps->list.items);
    return own->in_step_time && own->was_seen ? tp_pace_of_step(pacing->pace, index) : 0;
}

// A program may capture a new graph for each step, so those are left out.
static struct tp_measures *host_time_of_size(struct pacing *pacing, const struct tp_swept_step *own)
{
    struct tp_key size = tp_size_of_step(pacing->loads, own);
    size.graph = 0;
    return &tp_table_row(&pacing->sizes, &size)->sum;
}

static void measure_sizes(struct pacing *pacing, const tp_step_series *series)
{
    TP_EACH(own, *series) {
        double pace = pace_of(pacing, own);
        if (!(pace > 0))
            continue;
        struct tp_measures host = {.count = 1,
                                   .brief_host_ns = (double)own->host.brief_ns / pace,
                                   .long_host_ns = (double)own->host.long_ns / pace};
        tp_measures_add(host_time_of_size(pacing, own), &host, own->step->weight);
    }
}

// It goes by the code of the size's mean step. The GPU waits for more of a slow step's code than of a fast
// one's, so by their own the slow steps would lose more than the fast ones gain.
static struct tp_swept_step paced(struct pacing *pacing, struct tp_swept_step own, bool long_is_code)
{
    double pace = pace_of(pacing, &own);
    if (!(pace > 0))
        return own;
    const struct tp_measures *size = host_time_of_size(pacing, &own);
    double code_ns = size->brief_host_ns + (long_is_code ? size->long_host_ns : 0);
    own.ns = tp_whole(fmax((double)own.ns - (pace - 1) * code_ns / size->count, (double)own.compute_ns));
    own.own_ns /= (float)pace;
    own.host.brief_ns = tp_whole((double)own.host.brief_ns / pace);
    if (long_is_code)
        own.host.long_ns = tp_whole((double)own.host.long_ns / pace);
    return own;
}

// How unlike each other it leaves the steps of a size.
static double spread_left(struct pacing *pacing, const tp_step_series *series, bool long_is_code)
{
    TP_SCOPED(tp_table) rows = {0};
    TP_EACH(own, *series) {
        struct tp_swept_step step = paced(pacing, *own, long_is_code);
        tp_file_step_load(pacing->loads, &rows, &step);
    }
    double squares = 0;
    TP_EACH(row, rows.rows) {
        struct tp_step_spread spread = tp_step_spread_of(&row->stats);
        squares += spread.squares / pow(fmax(spread.usual_ns, 1), 2);
    }
    return squares;
}

// A step that begins at a launch ends with the host's preparation of the next, which is longer for a large
// one.
static void note_next_sizes(tp_step_series *series, const struct tp_step_loads *loads)
{
    const struct tp_steps *steps = loads->steps;
    TP_EACH(own, *series) {
        size_t next = (size_t)(own->step - steps->list.items) + 1;
        if (next < steps->list.count && own->step[1].observed && own->step[1].number == own->step->number + 1)
            own->next_blocks = tp_coarse_size_class(loads->launches[next].blocks);
    }
}

void tp_pace_steps(tp_step_series *series, const struct tp_host_pace *pace, const struct tp_step_loads *loads,
                   struct tp_table *rows)
{
    if (tp_steps_begin_at_launch(loads->steps))
        note_next_sizes(series, loads);
    TP_SCOPED(pacing) pacing = {.pace = pace, .loads = loads};
    measure_sizes(&pacing, series);
    // A long pause follows the host's pace if it is code. A sleep, or a wait for input, does not.
    bool long_is_code = spread_left(&pacing, series, true) < spread_left(&pacing, series, false);
    TP_EACH(own, *series) {
        *own = paced(&pacing, *own, long_is_code);
        tp_file_step_load(loads, rows, own);
    }
}
