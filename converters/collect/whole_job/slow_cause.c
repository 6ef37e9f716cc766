#include "converters/collect/whole_job/slow_cause.h"

#include "converters/profile/job.h"

// A few samples stand for a stall, and the step around it has its own ups and downs. So a cause need not show
// for all of the excess.
#define SAMPLED_SHARE (1.0 / 3)
#define MEASURED_SHARE 0.5
// A function with more of the usual step is the step's work, however much it grows.
#define MOST_USUAL_SHARE 0.5
// Steps that wait for less may be running ahead, and catch up anywhere.
#define WAITING_SHARE 0.02
// The agent holds a step for half of this at most as a window opens, and for as long as it closes.
#define LONGEST_HOLD_NS (500.0 * TP_NS_PER_MS)
// The agent asks for the GPU's state after a slow step, and gets it within a second or so.
#define GPU_STATE_REACH_NS (2 * (uint64_t)TP_NS_PER_SECOND)

struct tp_routine tp_routine_in(const struct tp_evidence *evidence, enum tp_stretch stretch)
{
    struct tp_sightings usual = tp_sightings_in(evidence, stretch);
    size_t count = evidence->doings.causes.numbers.entries.count;
    struct tp_routine routine = {.causes = {tp_alloc(count, sizeof(double)), count, count}};
    double all_ns = 0, waits_ns = 0;
    TP_EACH(sighting, usual)
        all_ns += sighting->ns;
    TP_EACH(sighting, usual) {
        waits_ns += tp_key_of(evidence, sighting)->cause == TP_CAUSE_WAIT ? sighting->ns : 0;
        routine.causes.items[sighting->cause] += sighting->ns / all_ns;
        TP_PUSH(routine.stacks,
                (struct tp_spot){tp_key_of(evidence, sighting)->stack, sighting->ns / all_ns});
    }
    routine.waits_for_gpu = waits_ns > WAITING_SHARE * all_ns;
    return routine;
}

void tp_routine_release(struct tp_routine *routine)
{
    free(routine->causes.items);
    free(routine->stacks.items);
}

struct suspect {
    const struct tp_evidence *evidence;
    const struct tp_routine *routine;
    const struct tp_length *turn;
    struct tp_sightings sightings;
    double excess_ns;
    const struct tp_step *step;
    // On the host.
    uint64_t start_ns;
    uint64_t end_ns;
};

static double excess_of(const struct suspect *suspect, const struct tp_sighting *sighting)
{
    return sighting->ns - suspect->routine->causes.items[sighting->cause] * (double)suspect->turn->usual_ns;
}

// Only windows say which call waited.
static struct tp_key class_of(const struct tp_key *key)
{
    return tp_key_by(key, TP_BY(cause) | TP_BY(inferred) |
                              (key->cause == TP_CAUSE_WAIT ? 0 : TP_BY(detail) | TP_BY(activity)));
}

// Returns the time of the class of causes with the largest excess, among those that are inferred or those
// that are not. in_model_ns is the part of it within a model or an optimizer.
static double find_largest(const struct suspect *suspect, bool inferred, struct tp_slow_cause *cause,
                           double *in_model_ns)
{
    TP_SCOPED(tp_table) classes = {0};
    TP_EACH(sighting, suspect->sightings) {
        struct tp_key class = class_of(tp_key_of(suspect->evidence, sighting));
        if (class.inferred == inferred)
            tp_table_row(&classes, &class)->sum.ns += excess_of(suspect, sighting);
    }
    if (!classes.rows.count)
        return 0;
    tp_table_sort(&classes);
    cause->key = classes.rows.items[0].key;
    cause->start_ns = suspect->end_ns;
    cause->spots.count = 0;
    *in_model_ns = 0;
    TP_EACH(sighting, suspect->sightings) {
        const struct tp_key *key = tp_key_of(suspect->evidence, sighting);
        struct tp_key class = class_of(key);
        double ns = excess_of(suspect, sighting);
        if (ns <= 0 || tp_key_order(&class, &cause->key) != 0)
            continue;
        tp_add_spot(&cause->spots, (struct tp_spot){key->stack ? key->stack : key->other, ns});
        *in_model_ns += key->phase ? ns : 0;
    }
    const struct tp_call *focus = tp_focus_of(&cause->spots);
    TP_EACH(sighting, suspect->sightings) {
        const struct tp_key *key = tp_key_of(suspect->evidence, sighting);
        if (key->cause == cause->key.cause &&
            (!focus || tp_passes_through(key->stack ? key->stack : key->other, focus)))
            cause->start_ns = TP_MAX(TP_MIN(cause->start_ns, sighting->first_ns), suspect->start_ns);
    }
    return classes.rows.items[0].sum.ns;
}

static double usual_share_at(const struct tp_routine *routine, const struct tp_call *line)
{
    double share = 0;
    TP_EACH(spot, routine->stacks)
        share += spot->stack == line ? spot->ns : 0;
    return share;
}

// A large batch makes all of the step's code take longer. A stall is in one place, which is no large part of
// usual steps.
static bool is_in_one_place(const struct suspect *suspect, const tp_spots *spots, bool is_in_model)
{
    const struct tp_call *focus = tp_focus_of(spots);
    if (!focus)
        return false;
    double all_ns = tp_time_within(spots, NULL), line_ns = 0,
           line_share = usual_share_at(suspect->routine, focus);
    TP_EACH(spot, *spots)
        line_ns += spot->stack == focus ? spot->ns : 0;
    if (line_ns >= all_ns * (1 + line_share) / 2)
        return line_share <= MOST_USUAL_SHARE;
    double share = tp_time_within(&suspect->routine->stacks, focus);
    return share <= MOST_USUAL_SHARE && !is_in_model &&
           tp_time_within(spots, focus) >= all_ns * (1 + share) / 2;
}

// The rest of the step has its own ups and downs, which must not join it with another cause's group.
static void keep_focus(tp_spots *spots)
{
    const struct tp_call *focus = tp_focus_of(spots);
    size_t kept = 0;
    TP_EACH(spot, *spots)
        if (!focus || tp_passes_through(spot->stack, focus))
            spots->items[kept++] = *spot;
    spots->count = kept;
}

static Tpagent__CpuShortage shortage_of(const struct suspect *suspect)
{
    const struct tp_evidence *evidence = suspect->evidence;
    size_t at;
    uint64_t middle_ns = suspect->start_ns + (suspect->end_ns - suspect->start_ns) / 2;
    TP_FIRST_WHERE(at, evidence->shortages.count, evidence->shortages.items[at].end_ns > middle_ns);
    bool meets = at < evidence->shortages.count && evidence->shortages.items[at].start_ns <= middle_ns;
    return meets ? evidence->shortages.items[at] : (Tpagent__CpuShortage){0};
}

static const char *gpu_trouble_of(const struct suspect *suspect)
{
    const struct tp_evidence *evidence = suspect->evidence;
    size_t at;
    TP_FIRST_WHERE(at, evidence->gpu_troubles.count,
                   evidence->gpu_troubles.items[at].time_ns >= suspect->start_ns);
    bool meets = at < evidence->gpu_troubles.count &&
                 evidence->gpu_troubles.items[at].time_ns <= suspect->end_ns + GPU_STATE_REACH_NS;
    return meets ? evidence->gpu_troubles.items[at].text : NULL;
}

static void blame_without_place(const struct suspect *suspect, const char *activity,
                                struct tp_slow_cause *cause)
{
    cause->key = (struct tp_key){.activity = activity};
    cause->spots.count = 0;
    cause->start_ns = suspect->start_ns;
}

static bool blame_kernels(const struct suspect *suspect, struct tp_slow_cause *cause)
{
    size_t at = suspect->turn->position / 2;
    const struct tp_turn *turn = &suspect->evidence->turns.items[at];
    double usual_ns = (double)tp_usual_kernel_ns(&suspect->evidence->turns, at),
           least_ns = MEASURED_SHARE * suspect->excess_ns;
    if (tp_is_gap(suspect->turn->position) || !usual_ns || (double)turn->kernel_ns < usual_ns + least_ns)
        return false;
    const struct tp_key *longest = tp_cause_at(&suspect->evidence->doings.causes, turn->longest_cause);
    bool is_one_run = (double)turn->longest_ms * TP_NS_PER_MS >= least_ns;
    blame_without_place(suspect, NULL, cause);
    cause->key.cause = is_one_run ? longest->cause : TP_CAUSE_COMPUTE;
    TP_PUSH(cause->spots, (struct tp_spot){is_one_run ? longest->stack : NULL, suspect->excess_ns});
    return true;
}

// A thread is held up at whichever line it happens to be. That line matters only if the step needed the CPU
// for much more than usual, and there.
static void blame_system(const struct suspect *suspect, const Tpagent__CpuShortage *shortage,
                         bool was_stopped, struct tp_slow_cause *cause)
{
    double least_ns = MEASURED_SHARE * suspect->excess_ns;
    const char *activity = (double)shortage->throttled_ns >= least_ns  ? TP_THROTTLED
                           : (double)shortage->runnable_ns >= least_ns ? TP_RUNNABLE
                                                                       : TP_STOPPED;
    double own_ns = suspect->excess_ns - (double)TP_MAX(shortage->runnable_ns, shortage->throttled_ns);
    if (!was_stopped && own_ns > (double)suspect->turn->usual_ns &&
        is_in_one_place(suspect, &cause->spots, false))
        cause->key = (struct tp_key){.activity = activity};
    else
        blame_without_place(suspect, activity, cause);
}

// Then the step was slow only by when its kernels ended, as behind a long copy or another process's work.
static bool was_host_in_time(const struct suspect *suspect)
{
    return (double)(suspect->end_ns - suspect->start_ns) <
           (double)suspect->turn->usual_ns + MEASURED_SHARE * suspect->excess_ns;
}

// Returns whether the time lay within a model or an optimizer.
static bool blame_host(const struct suspect *suspect, struct tp_slow_cause *cause)
{
    Tpagent__CpuShortage shortage = shortage_of(suspect);
    double least_ns = MEASURED_SHARE * suspect->excess_ns, in_model_ns = 0;
    double sampled_ns = find_largest(suspect, false, cause, &in_model_ns);
    bool was_stopped = (double)shortage.stopped_ns >= least_ns && sampled_ns < (double)shortage.stopped_ns;
    // A group's quota also runs out while this thread sleeps, which then costs it nothing.
    if (was_stopped || (double)shortage.runnable_ns >= least_ns)
        blame_system(suspect, &shortage, was_stopped, cause);
    else if (sampled_ns < SAMPLED_SHARE * suspect->excess_ns &&
             find_largest(suspect, true, cause, &in_model_ns) < least_ns)
        blame_without_place(suspect, was_host_in_time(suspect) ? TP_LATE_GPU : TP_NO_EVIDENCE, cause);
    bool is_in_model = in_model_ns >= MEASURED_SHARE * tp_time_within(&cause->spots, NULL);
    if (cause->key.cause == TP_CAUSE_HOST_CODE && !cause->key.activity && !cause->key.inferred &&
        !is_in_one_place(suspect, &cause->spots, is_in_model))
        cause->key.activity = TP_USUAL_WORK;
    keep_focus(&cause->spots);
    return is_in_model;
}

static bool holds_a_switch(const struct suspect *suspect)
{
    const struct tp_periods *rests = &suspect->evidence->between_windows;
    const struct tp_step *step = suspect->step;
    // The GPU may still be working on the step before.
    uint64_t start_ns = suspect->turn->position / 2 ? step[-1].start_ns : step->start_ns;
    const struct tp_period *rest = tp_periods_meeting(rests, start_ns, suspect->end_ns);
    return suspect->evidence->process->header->every_ns && rest &&
           (rest->start_ns > start_ns || rest->end_ns < suspect->end_ns);
}

// The agent holds a thread within its own hooks, and reads a model's modules within an operator.
static bool is_own_cost(const struct suspect *suspect, const struct tp_key *key, bool is_in_model)
{
    bool is_plain = (key->cause == TP_CAUSE_HOST_CODE && !key->activity) ||
                    tp_has_activity(key, TP_USUAL_WORK) || tp_has_activity(key, TP_NO_EVIDENCE) ||
                    tp_has_activity(key, TP_LATE_GPU);
    return suspect->excess_ns <= LONGEST_HOLD_NS &&
           (((is_plain || key->cause == TP_CAUSE_WAIT) && holds_a_switch(suspect)) ||
            (is_plain && suspect->step->probed && (is_in_model || key->activity)) ||
            (suspect->step->slowed && tp_has_activity(key, TP_USUAL_WORK)));
}

static bool waits_at_unusual_line(const struct suspect *suspect, const struct tp_slow_cause *host)
{
    return host->key.cause == TP_CAUSE_WAIT && suspect->routine->waits_for_gpu &&
           !usual_share_at(suspect->routine, tp_focus_of(&host->spots));
}

static enum tp_part part_of(const struct suspect *suspect, const struct tp_key *key, bool waits_elsewhere)
{
    // Without evidence, a long step may have held an evaluation, unless it is a server's.
    if (tp_has_activity(key, TP_NO_EVIDENCE))
        return suspect->step->load.requests ? TP_PART_STALL : TP_PART_OTHER;
    // Without a size, a step that gives the GPU more to do cannot be told from a GPU that is slow. But a
    // large batch is waited for where every batch is.
    bool may_be_large_batch = (tp_waits_for_gpu(key) || tp_has_activity(key, TP_LATE_GPU)) &&
                              !suspect->turn->size && !waits_elsewhere;
    if (!tp_has_activity(key, TP_USUAL_WORK) && !may_be_large_batch)
        return TP_PART_STALL;
    return tp_is_gap(suspect->turn->position) ? TP_PART_OTHER : TP_PART_STEPS;
}

struct tp_slow_cause tp_explain_slow_turn(const struct tp_evidence *evidence,
                                          const struct tp_routine *routine, const struct tp_length *turn,
                                          struct tp_sightings sightings, double excess_ns)
{
    const struct tp_step *step = &evidence->process->steps.list.items[turn->position / 2];
    bool is_gap = tp_is_gap(turn->position);
    struct suspect suspect = {evidence,
                              routine,
                              turn,
                              sightings,
                              excess_ns,
                              step,
                              is_gap ? step[-1].end_ns : step->start_ns,
                              is_gap ? step->start_ns : step->end_ns};
    struct tp_slow_cause cause = {.start_ns = suspect.start_ns};
    bool is_in_model = blame_host(&suspect, &cause),
         waits_elsewhere = waits_at_unusual_line(&suspect, &cause);
    // Kernels that took longer overrule what the host was seen to do.
    cause.is_dismissed = !blame_kernels(&suspect, &cause) && is_own_cost(&suspect, &cause.key, is_in_model);
    if (tp_waits_for_gpu(&cause.key))
        cause.key.detail = gpu_trouble_of(&suspect);
    cause.key.part = part_of(&suspect, &cause.key, waits_elsewhere);
    return cause;
}
