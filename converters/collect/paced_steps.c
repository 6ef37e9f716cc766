#include "converters/collect/paced_steps.h"

struct pacing {
    const struct tp_host_pace *pace;
    const struct tp_step_loads *loads;
    // Code follows the host's pace. A sleep, or a wait for input, does not.
    bool long_pauses_are_code;
    // Makes the steps add up to what they took. Where the GPU hides some of the host's time, a slow step
    // would otherwise lose more than a fast one gains.
    double correction;
};

// The part of a step that the pace applies to, and what it is multiplied by.
struct host_code {
    double ns;
    double factor;
};

// A faster host saves no more than the time in which the GPU did not compute.
static struct host_code code_in(const struct pacing *pacing, const struct tp_swept_step *own)
{
    double pace = tp_pace_of_step(pacing->pace, (size_t)(own->step - pacing->loads->steps->list.items));
    double ns = (double)(own->host.brief_ns + (pacing->long_pauses_are_code ? own->host.long_ns : 0));
    if (!(pace > 0 && ns > 0 && own->in_step_time))
        return (struct host_code){0, 1};
    return (struct host_code){ns, pacing->correction *
                                      fmax(1 / pace, 1 - (double)(own->ns - own->compute_ns) / ns)};
}

static struct tp_swept_step paced(const struct pacing *pacing, struct tp_swept_step own)
{
    struct host_code code = code_in(pacing, &own);
    own.ns = tp_whole((double)own.ns + (code.factor - 1) * code.ns);
    own.host.brief_ns = tp_whole(code.factor * (double)own.host.brief_ns);
    if (pacing->long_pauses_are_code)
        own.host.long_ns = tp_whole(code.factor * (double)own.host.long_ns);
    return own;
}

static double correction_for(const struct pacing *uncorrected, const tp_step_series *series)
{
    double ns = 0, paced_ns = 0;
    TP_EACH(own, *series) {
        struct host_code code = code_in(uncorrected, own);
        ns += own->step->weight * code.ns;
        paced_ns += own->step->weight * code.ns * code.factor;
    }
    return paced_ns > 0 ? ns / paced_ns : 1;
}

// How unlike each other it leaves the steps of a size.
static double spread_left(const struct pacing *pacing, const tp_step_series *series)
{
    TP_SCOPED(tp_table) rows = {0};
    TP_EACH(own, *series) {
        struct tp_swept_step step = paced(pacing, *own);
        tp_file_step_load(pacing->loads, &rows, &step);
    }
    double squares = 0;
    TP_EACH(row, rows.rows) {
        struct tp_step_spread spread = tp_step_spread_of(&row->stats);
        squares += spread.squares / pow(fmax(spread.usual_ns, 1), 2);
    }
    return squares;
}

void tp_pace_steps(tp_step_series *series, const struct tp_host_pace *pace, const struct tp_step_loads *loads,
                   struct tp_table *rows)
{
    struct pacing brief = {pace, loads, false, 1}, all = {pace, loads, true, 1};
    brief.correction = correction_for(&brief, series);
    all.correction = correction_for(&all, series);
    const struct pacing *pacing = spread_left(&all, series) < spread_left(&brief, series) ? &all : &brief;
    TP_EACH(own, *series) {
        *own = paced(pacing, *own);
        tp_file_step_load(loads, rows, own);
    }
}
