// Puts the verdict on a step into words, with what was taken out of it and what would settle it.
#include "converters/diff/answer.h"

// What the load or the host did to a step is worth a line from this share on.
#define NOTED_SHARE 0.02
// The agent's cost is nearly always there, and the ledger has it.
#define NOTED_OWN_SHARE 0.05

const char *tp_step_times_phrase(const struct tp_change *step)
{
    return tp_text("A step takes %s, and took %s", tp_duration_figure(step->after.time_ns).text,
                   tp_duration_figure(step->before.time_ns).text);
}

const char *tp_step_verdict_phrase(const struct tp_step_change *step)
{
    static const char *const figures[TP_FIGURES] = {"", " outside the usual steps", " without the long steps",
                                                    " in p99", " for the whole loop"};
    return tp_text("%s%s: %s%s (95%%: %s to %s). %s", tp_verdict_titles[step->verdict], figures[step->figure],
                   tp_signed_percent(step->change.relative),
                   step->figure == TP_FIGURE_LOOP ? "" : " like for like", tp_signed_percent(step->low),
                   tp_signed_percent(step->high), tp_step_times_phrase(&step->change));
}

// As a logarithm: what remains of the mean steps' ratio, beside the host, the agent and the change like for
// like.
static double load_effect(const struct tp_step_change *step)
{
    const struct tp_run_pair *pair = &step->pair;
    return pair->holds_the_rest
               ? 0
               : log(step->change.after.time_ns / step->change.before.time_ns) - pair->host_effect -
                     pair->own_effect - pair->figures[TP_FIGURE_STEP].log;
}

const char *tp_step_excuse(const struct tp_diff *diff)
{
    const struct tp_step_change *step = &diff->comparison.step;
    if (step->verdict || diff->comparison.refusal ||
        step->change.effect_ns <= diff->comparison.threshold * step->change.before.time_ns)
        return NULL;
    if (step->pair.holds_the_rest)
        return "interludes";
    return load_effect(step) > step->pair.host_effect ? "load"
           : step->pair.host_effect > 0               ? "host_noise"
                                                      : NULL;
}

static const char *neighbours_note(struct tp_neighbours neighbours)
{
    const char *where = neighbours.on_gpu > neighbours.on_host ? "GPU" : "host";
    return tp_text("Other processes on the %s may make %s. To settle it, give both runs a %s of their own.",
                   where, tp_signed_percent(expm1(fmax(neighbours.on_gpu, neighbours.on_host))), where);
}

static const char *doubt_note(const struct tp_diff *diff)
{
    const struct tp_step_change *step = &diff->comparison.step;
    const struct tp_doubt *doubt = &step->doubt;
    if (step->figure == TP_FIGURE_LOOP)
        return "It has more steps with smaller grids. To settle it, give samples to tpagent.step(), or a "
               "work label.";
    if (doubt->source == TP_DOUBT_LOAD)
        return "To settle it, give both runs the same load.";
    if (doubt->source == TP_DOUBT_NEIGHBOURS)
        return neighbours_note(step->pair.neighbours);
    if (doubt->source == TP_DOUBT_HOST)
        return "The hosts differ in speed. To settle it, run both on quiet hosts of one kind.";
    const char *runs = tp_text("%s runs of each commit, in a history", tp_count_phrase(doubt->runs));
    if (isinf(doubt->steps))
        return tp_text("To settle it, record about %s. More steps would not.", runs);
    return tp_text("To settle it, record about %s steps in each run, or %s.", tp_count_phrase(doubt->steps),
                   runs);
}

static const char *load_note(const struct tp_diff *diff)
{
    const struct tp_workload_run *old = tp_typical_run(diff), *now = tp_new_run(diff);
    const char *loads = tp_load_phrase(old) && tp_load_phrase(now) && !now->has_work
                            ? tp_text("a step has %s, and had %s", tp_load_phrase(now), tp_load_phrase(old))
                            : NULL;
    if (old->steps.scale != now->steps.scale)
        return loads
                   ? tp_text("The load differs: %s. The baseline's figures are scaled to match.", loads)
                   : tp_text(
                         "A step does the work of %.3g of the baseline's, whose figures are scaled to match.",
                         old->steps.scale);
    double effect = expm1(load_effect(&diff->comparison.step));
    if (fabs(effect) < NOTED_SHARE)
        return NULL;
    return tp_text("The load differs, which makes %s: %s.", tp_signed_percent(effect),
                   loads ? loads : "the steps have another mix of sizes");
}

static const char *kinds_note(const struct tp_run_pair *pair)
{
    struct tp_phrases kinds = {0};
    TP_EACH(kind, pair->kinds)
        tp_add_phrase(&kinds, tp_concat(kind->name, " ", tp_signed_percent(kind->relative)));
    const char *note = kinds.count > 1 ? tp_text("By kind: %s.", tp_joined(&kinds, ", ")) : "";
    if (pair->load.share > 1 - NOTED_SHARE)
        return note;
    return tp_concat(
        note, " ",
        tp_text("%.0f%% of the steps have a load that both runs have.", ceil(100 * pair->load.share)));
}

static const char *host_note(const struct tp_run_pair *pair)
{
    if (fabs(pair->host_effect) < NOTED_SHARE)
        return NULL;
    return tp_text(
        "The machine, and not the commit, makes %s: its host takes %.2f times as long for everything.",
        tp_signed_percent(expm1(pair->host_effect)), pair->host.factor);
}

static const char *own_cost_note(const struct tp_diff *diff)
{
    const struct tp_run_pair *pair = &diff->comparison.step.pair;
    const struct tp_workload_run *old = tp_typical_run(diff), *now = tp_new_run(diff);
    double before_ns = tp_entry_ns(old, TP_ENTRY_OWN), after_ns = tp_entry_ns(now, TP_ENTRY_OWN);
    if (!pair->without_own_cost &&
        fmax(before_ns / tp_step_ns(old), after_ns / tp_step_ns(now)) >= NOTED_SHARE)
        return "tpagent's own cost is left in: an older agent recorded one run, where it is a part of idle.";
    if (fabs(pair->own_effect) < NOTED_OWN_SHARE)
        return NULL;
    return tp_text("Less tpagent's own cost, which is not judged, a step takes %s, and took %s.",
                   tp_duration_figure(tp_step_ns(now) - after_ns).text,
                   tp_duration_figure(tp_step_ns(old) - before_ns).text);
}

struct tp_phrases tp_step_verdict_notes(const struct tp_diff *diff)
{
    const struct tp_step_change *step = &diff->comparison.step;
    struct tp_phrases notes = tp_growth_notes(diff);
    if (diff->comparison.refusal)
        return notes;
    if (step->verdict == TP_VERDICT_INCONCLUSIVE)
        tp_add_phrase(&notes, doubt_note(diff));
    tp_add_phrase(&notes, load_note(diff));
    tp_add_phrase(&notes, host_note(&step->pair));
    tp_add_phrase(&notes, own_cost_note(diff));
    tp_add_phrase(&notes, kinds_note(&step->pair));
    if (step->pair.holds_the_rest)
        tp_add_phrase(&notes,
                      "The runs set other work apart from their steps, so all of it is judged with them.");
    return notes;
}
