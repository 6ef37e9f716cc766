// Puts the verdict on the whole job into words, and says under any judge what grew outside the steps.
#include "converters/diff/answer.h"
#include "converters/findings/job_causes.h"
#include "converters/findings/job_text.h"

// A start-up or the stalls are much longer from this factor on. A start-up must also have grown by a second.
#define MUCH_LONGER 2.0
// Stalls must also have grown by this share of the steps' time.
#define NOTED_STALL_SHARE 0.02
// A further cause is shown if it has this share of its part's change.
#define SHOWN_SHARE 0.1
// Where noise hides what made a verdict, a part with this share of the job's change is explained.
#define SUSPECT_SHARE 0.2
// Scaling is worth a line if it moved the job by this share.
#define NOTED_SCALING 0.005

enum {
    SHOWN_CAUSES = 3,
};

const char *tp_job_verdict_phrase(const struct tp_job_change *job)
{
    const struct tp_part_change *whole = &job->whole;
    return tp_text(
        "%s in the whole job: %s for the same work (95%%: %s to %s). It takes %s, and took %s",
        tp_verdict_titles[job->verdict], tp_signed_percent(tp_share_of_job(job, tp_part_effect_ns(whole))),
        tp_signed_percent(tp_share_of_job(job, whole->low_ns)),
        tp_signed_percent(tp_share_of_job(job, whole->high_ns)), tp_duration_figure(whole->ns[TP_AFTER]).text,
        tp_duration_figure(whole->ns[TP_BEFORE]).text);
}

size_t tp_parts_by_change(const struct tp_job_change *job, enum tp_part order[TP_PARTS])
{
    TP_ARRAY(enum tp_part) parts = {.items = order};
    TP_EACH_IN(part, tp_listed_parts, TP_PARTS)
        if (job->parts[*part].ns[TP_BEFORE] > 0 || job->parts[*part].ns[TP_AFTER] > 0)
            order[parts.count++] = *part;
    TP_SORT_BY(part, parts, -fabs(tp_part_effect_ns(&job->parts[*part])));
    return parts.count;
}

bool tp_is_explained(const struct tp_job_change *job, enum tp_part part)
{
    double share = tp_share_of_job(job, tp_part_effect_ns(&job->parts[part]));
    return job->parts[part].kind != TP_CHANGE_NONE ||
           (job->verdict != TP_VERDICT_PASS && job->sure_ns < tp_part_effect_ns(&job->whole) / 2 &&
            share >= SUSPECT_SHARE * tp_share_of_job(job, tp_part_effect_ns(&job->whole)));
}

struct tp_phrases tp_part_details(const struct tp_diff *diff, enum tp_part part)
{
    const struct tp_job_change *job = &diff->comparison.job;
    struct tp_phrases details = {0};
    // The steps' own comparison knows far more of them than the job's rows do.
    TP_EACH(finding, diff->findings.list) {
        if (part == TP_PART_STEPS && !details.count) {
            tp_add_phrase(&details, finding->title);
            tp_add_phrase(&details, finding->place);
        }
    }
    if (part == TP_PART_STEPS)
        return details;
    TP_FREED tp_job_causes causes = tp_explain_part(diff->workload, job, part);
    TP_EACH_IN(cause, causes.items, TP_MIN(causes.count, (size_t)SHOWN_CAUSES)) {
        if ((cause->ns[TP_AFTER] - cause->ns[TP_BEFORE]) / tp_part_effect_ns(&job->parts[part]) < SHOWN_SHARE)
            break;
        tp_add_phrase(&details, tp_job_cause_phrase(cause));
        tp_add_phrase(&details, tp_cache_phrase(cause));
    }
    return details;
}

static const char *work_note(const struct tp_diff *diff)
{
    const struct tp_job_change *job = &diff->comparison.job;
    const struct tp_workload_run *old = &diff->workload->runs[job->reference], *now = tp_new_run(diff);
    double scaled_ns = 0;
    TP_EACH_IN(part, tp_listed_parts, TP_PARTS)
        scaled_ns += now->job.ns[*part] * fabs(job->parts[*part].scale - 1);
    if (scaled_ns < NOTED_SCALING * job->measured_ns)
        return NULL;
    const char *measured = tp_text("%s", tp_duration_figure(job->measured_ns).text);
    if (fabs(job->work - 1) < NOTED_SCALING)
        return tp_text("The new run took %s. Its steps are taken like for like, on the baseline's host.",
                       measured);
    if (job->by_size)
        return tp_text(
            "The new run took %s under its own load. All but its start-up and shut-down is scaled to "
            "the baseline's steps, at their sizes.",
            measured);
    const char *steps = tp_text("%s steps against %s", tp_count_phrase(round(now->job.steps)),
                                tp_count_phrase(round(old->job.steps)));
    const char *work = tp_text("%.3g times the baseline's work", 1 / job->work);
    const struct tp_run_pair *pair = &diff->comparison.step.pair;
    if (diff->comparison.by_step && !isnan(pair->figures[TP_FIGURE_LOOP].log))
        work = tp_text("%s, which by their smaller grids are taken for %s", steps, work);
    else if (diff->comparison.by_step && pair->load.scale == 1 &&
             round(now->job.steps) != round(old->job.steps))
        work = steps;
    return tp_text("The new run took %s for %s. All but its start-up and shut-down is scaled to match.",
                   measured, work);
}

static const char *unjudged_note(const struct tp_diff *diff)
{
    const struct tp_job_change *job = &diff->comparison.job;
    const struct tp_run_job *old = &diff->workload->runs[job->reference].job, *now = &tp_new_run(diff)->job;
    struct tp_phrases times = {0};
    if (old->unjudged_ns + now->unjudged_ns >= NOTED_SCALING * job->measured_ns)
        tp_add_phrase(&times,
                      tp_text("time %s (%s)",
                              old->unrecorded_ns + now->unrecorded_ns > 0 ? "without work or not recorded"
                                                                          : "without work",
                              tp_durations_phrase(old->unjudged_ns, now->unjudged_ns)));
    if (!job->from_process_start)
        tp_add_phrase(&times, old->knows_beginning || now->knows_beginning
                                  ? "the time before CUDA started, which not all runs know"
                                  : "the time before CUDA started, which is not known");
    return times.count ? tp_text("Not judged: %s.", tp_joined(&times, ", and ")) : NULL;
}

static const char *doubt_note(const struct tp_diff *diff)
{
    const struct tp_job_change *job = &diff->comparison.job;
    if (job->verdict != TP_VERDICT_INCONCLUSIVE)
        return NULL;
    bool is_offset = tp_share_of_job(job, tp_part_effect_ns(&job->whole)) <= diff->comparison.threshold;
    return tp_concat(is_offset ? tp_text("The parts that surely changed make %s. The others may have made up "
                                         "for that by chance.",
                                         tp_signed_percent(tp_share_of_job(job, job->sure_ns)))
                               : "",
                     " ",
                     job->has_spread ? "To settle it, run it again."
                                     : tp_text("To settle it, compare with a history of %d runs or more.",
                                               TP_FEWEST_FOR_SPREAD));
}

struct tp_phrases tp_job_notes(const struct tp_diff *diff)
{
    struct tp_phrases notes = {0};
    tp_add_phrase(&notes, work_note(diff));
    tp_add_phrase(&notes, unjudged_note(diff));
    tp_add_phrase(&notes,
                  diff->comparison.job.has_spread
                      ? "Outside the steps, the interval goes by the spread of the baseline's runs."
                      : tp_text("Outside the steps, the interval allows equal runs to differ by %.0f%%.",
                                100 * (TP_HOST_ALLOWANCE - 1)));
    tp_add_phrase(&notes, doubt_note(diff));
    return notes;
}

// Empty if none is known.
static const char *largest_cause(const struct tp_diff *diff, const struct tp_job_change *job,
                                 enum tp_part part)
{
    if (job->refusal)
        return "";
    TP_FREED tp_job_causes causes = tp_explain_part(diff->workload, job, part);
    if (!causes.count || strcmp(causes.items->title, TP_NOT_SAMPLED) == 0)
        return "";
    const char *cache = tp_cache_phrase(causes.items);
    return tp_concat(tp_text(" The largest cause is %s.", tp_job_cause_phrase(causes.items)), " ",
                     cache ? cache : "");
}

static bool is_much_longer(const double ns[TP_SIDES], double least_growth_ns)
{
    return ns[TP_AFTER] >= fmax(MUCH_LONGER * ns[TP_BEFORE], ns[TP_BEFORE] + least_growth_ns);
}

// Long imports must not hide what doubled after CUDA started, which older summaries know too.
static const char *start_up_note(const struct tp_diff *diff, struct tp_job_change job)
{
    const double *ns = job.parts[TP_PART_START_UP].ns;
    const double since_cuda_ns[] = {(double)tp_typical_run(diff)->steps.profile.leader->steps.start_up_ns,
                                    (double)tp_new_run(diff)->steps.profile.leader->steps.start_up_ns};
    const char *since = "";
    if (!job.from_process_start || !is_much_longer(ns, TP_NOTABLE_START_UP_NS)) {
        since = job.from_process_start ? " after CUDA started" : "";
        job.from_process_start = false;
        memcpy(job.parts[TP_PART_START_UP].ns, since_cuda_ns, sizeof since_cuda_ns);
    }
    if (!ns[TP_BEFORE] || !is_much_longer(ns, TP_NOTABLE_START_UP_NS))
        return NULL;
    return tp_text("Start-up and warm-up take %s%s, and took %s. They are not judged.%s",
                   tp_duration_figure(ns[TP_AFTER]).text, since, tp_duration_figure(ns[TP_BEFORE]).text,
                   largest_cause(diff, &job, TP_PART_START_UP));
}

static const char *stall_note(const struct tp_diff *diff, const struct tp_job_change *job)
{
    const double *ns = job->parts[TP_PART_STALL].ns;
    if (job->refusal || !(ns[TP_AFTER] > 0) ||
        !is_much_longer(ns, NOTED_STALL_SHARE * job->parts[TP_PART_STEPS].ns[TP_BEFORE]))
        return NULL;
    return tp_text("Stalls take %s%s, and %s.%s", tp_duration_figure(ns[TP_AFTER]).text,
                   fabs(job->work - 1) < NOTED_SCALING ? "" : " for the baseline's work",
                   ns[TP_BEFORE] > 0 ? tp_text("took %s", tp_duration_figure(ns[TP_BEFORE]).text) : "are new",
                   largest_cause(diff, job, TP_PART_STALL));
}

struct tp_phrases tp_growth_notes(const struct tp_diff *diff)
{
    struct tp_phrases notes = {0};
    if (diff->job_is_judged)
        return notes;
    struct tp_job_change job =
        tp_compare_jobs(diff->workload, diff->baseline, diff->repeats, &diff->comparison.step, 0);
    tp_add_phrase(&notes, start_up_note(diff, job));
    tp_add_phrase(&notes, stall_note(diff, &job));
    return notes;
}
