#include "converters/findings/job_text.h"

#include "converters/findings/cause_text.h"
#include "converters/findings/phrase.h"
#include "converters/query/losses.h"

// The line of the whole job leaves out lesser parts.
#define NOTABLE_SHARE 0.005

const char *const tp_part_titles[TP_PARTS] = {"other",       "start-up", "steps",  "evaluation",
                                              "checkpoints", "no work",  "stalls", "shut-down"};

const char *tp_job_cause_title(const struct tp_key *key)
{
    if (tp_waits_for_gpu(key))
        return key->cause == TP_CAUSE_COMMUNICATION ? "waiting for a collective" : "waiting for the GPU";
    if (key->activity || (key->cause == TP_CAUSE_LOADING && key->detail))
        return key->activity ? key->activity : key->detail;
    return key->cause            ? tp_cause_titles[key->cause]
           : tp_is_estimate(key) ? "estimated from the windows"
                                 : NULL;
}

static const char *placed(const char *words, const char *preposition, const struct tp_call *stack)
{
    return stack ? tp_text("%s%s%s", words, preposition, tp_temporary(tp_place_text(stack, 2))) : words;
}

const char *tp_job_cause_text(const struct tp_key *key)
{
    const char *state = key->detail ? tp_text(". Just then, the GPU's state showed %s", key->detail) : "";
    // Outside slow steps, a wait is one of many things that the host does.
    bool is_slow_step = key->part == TP_PART_STALL || key->part == TP_PART_STEPS;
    if (key->cause == TP_CAUSE_WAIT && is_slow_step)
        return tp_text("%s%s", placed("the host was only waiting for the GPU", ", in ", key->stack), state);
    if (key->cause == TP_CAUSE_COMPUTE)
        return tp_text("%s%s",
                       placed("the host was only waiting for the GPU, whose kernels took longer",
                              ", most that from ", key->stack),
                       state);
    if (key->cause == TP_CAUSE_GIL)
        return tp_cause_text(
            &(struct tp_key){.cause = key->cause, .detail = key->detail, .other = tp_cause_stack(key)});
    if (key->cause == TP_CAUSE_GARBAGE_COLLECTION && key->other)
        return tp_cause_text(&(struct tp_key){.cause = key->cause, .stack = key->other});
    if (key->cause == TP_CAUSE_HOST_CODE && !key->activity)
        return key->stack ? tp_cause_text(key) : "host code in other places";
    const char *title = tp_job_cause_title(key);
    return title ? placed(title, tp_has_activity(key, TP_USUAL_WORK) ? ", most in " : ", in ", key->stack)
                 : tp_part_titles[key->part];
}

const char *tp_period_text(const struct tp_tail_cause *cause)
{
    return cause->every_steps ? tp_text("every %s steps", tp_count_figure(cause->every_steps).text)
           : cause->every_ns  ? tp_text("every %s", tp_duration_figure(cause->every_ns).text)
                              : NULL;
}

const char *tp_first_rank_text(const struct tp_tail_cause *cause)
{
    if (!cause->first)
        return NULL;
    size_t followers = 0;
    TP_EACH(event, cause->events)
        followers += (*event)->followers;
    const Tpagent__Header *header = cause->first->header;
    const char *verb = followers && cause->key.part == TP_PART_STALL ? "stalled first"
                       : followers                                   ? "was slow first"
                                                                     : "was slow";
    return tp_text("Rank %d on %s %s%s", header->rank, header->host, verb,
                   cause->first_count < cause->events.count
                       ? tp_text(" in %zu of %zu", cause->first_count, cause->events.count)
                       : "");
}

const char *tp_restart_text(const struct tp_restart *restart, size_t number)
{
    const char *text =
        tp_text("Restart %zu, at %s, lost %s from the last step to the first steady one, %s of it with "
                "nothing running.",
                number, tp_duration_figure(restart->at_ns).text, tp_duration_figure(restart->lost_ns).text,
                tp_duration_figure(restart->down_ns).text);
    if (restart->unsaved_ns > 0)
        text = tp_text("%s The %s before it were in no checkpoint.", text,
                       tp_duration_figure(restart->unsaved_ns).text);
    const struct tp_process_summary *failed = restart->failed;
    if (failed && !failed->ended && !failed->totals->device_fault[0])
        return tp_text("%s Before it, process %u on %s%s was killed or crashed.", text, failed->header->pid,
                       failed->header->host,
                       failed->header->rank >= 0 ? tp_text(" (rank %d)", failed->header->rank) : "");
    return failed ? tp_text("%s Before it, %s.", text, tp_process_trouble(failed)) : text;
}

const char *tp_whole_job_text(const struct tp_whole_job *job)
{
    struct tp_phrases parts = {0};
    TP_EACH_IN(part, tp_listed_parts, TP_PARTS) {
        double ns = job->ns[*part] - (*part == TP_PART_OTHER ? job->unrecorded_ns : 0);
        if (ns > NOTABLE_SHARE * job->wall_ns || (ns && *part == TP_PART_STALL))
            tp_add_phrase(&parts, tp_text("%s %s", tp_part_titles[*part], tp_duration_figure(ns).text));
    }
    if (job->unrecorded_ns)
        tp_add_phrase(&parts, tp_text("%s %s", TP_NOT_RECORDED, tp_duration_figure(job->unrecorded_ns).text));
    const char *goodput =
        isnan(job->goodput)
            ? ""
            : tp_text(", with a goodput of %s%s%s", job->estimated_ns ? "about " : "",
                      tp_share_figure(job->goodput, 1).text, job->unrecorded_ns ? " while recorded" : "");
    return tp_concat(tp_text("The job took %s%s%s", tp_duration_figure(job->wall_ns).text,
                             job->knows_beginning ? "" : " after CUDA started", goodput),
                     ": ", tp_joined(&parts, ", "));
}
