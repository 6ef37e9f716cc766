#include "converters/compare/run_job.h"

#include "converters/query/whole_job.h"

bool tp_is_programs_doing(const struct tp_key *key)
{
    return key->part != TP_PART_NO_WORK && !tp_has_activity(key, TP_NOT_RECORDED) &&
           !tp_has_activity(key, TP_RESTARTING);
}

bool tp_grows_with_work(const struct tp_key *key)
{
    return tp_is_programs_doing(key) && key->part != TP_PART_START_UP && key->part != TP_PART_SHUT_DOWN &&
           !tp_has_activity(key, TP_OUTSIDE_STEPS) && !tp_has_activity(key, TP_OTHER_PROCESSES);
}

struct tp_run_job tp_run_job_of(const struct tp_summary *summary, const struct tp_step_profile *steps)
{
    TP_SCOPED(tp_whole_job) whole = tp_summary_whole_job(summary);
    if (!whole.is_known)
        return (struct tp_run_job){0};
    struct tp_run_job job = {
        .is_known = true, .knows_beginning = whole.knows_beginning, .unrecorded_ns = whole.unrecorded_ns};
    TP_EACH(row, whole.rows.rows) {
        *(tp_is_programs_doing(&row->key) ? &job.ns[row->key.part] : &job.unjudged_ns) += row->sum.ns;
        job.growing_ns[row->key.part] += tp_grows_with_work(&row->key) ? row->sum.ns : 0;
        job.before_cuda_ns += tp_has_activity(&row->key, TP_BEFORE_CUDA) ? row->sum.ns : 0;
    }
    TP_EACH(cause, whole.tail.causes)
        if (cause->key.part == TP_PART_STALL && !cause->every_steps && !cause->every_ns)
            job.stall_squares += cause->ns * cause->ns / fmax(cause->count, 1);
    // A process that took another's place, as after a restart, went on with its steps.
    double workers = (double)TP_MAX(TP_MIN(whole.workers, steps->processes), (size_t)1);
    // Where steps could not be seen between windows, they could not be counted either.
    if (steps->has_steps)
        job.steps = whole.estimated_ns ? job.ns[TP_PART_STEPS] / steps->mean_ns
                                       : (double)steps->steady_steps / workers;
    return job;
}
