// Each stretch has an exact length. Evidence moves time out of it, to a checkpoint or a stall for instance,
// and what is left goes to the stretch's own part. So the rows add up to the process's life whatever was
// sampled.
#include "converters/collect/whole_job/parts.h"

#include "converters/collect/whole_job/condense.h"
#include "converters/collect/whole_job/lengths.h"
#include "converters/collect/whole_job/tail.h"
#include "converters/knowledge/activities.h"
#include "converters/knowledge/start_up.h"
#include "converters/knowledge/step_kinds.h"
#include "converters/profile/job.h"
#include "converters/steps/waits.h"

// A function that runs for more of the usual steps is a part of them, whatever it is called.
#define MOST_EVALUATOR_SHARE 0.05
// An evaluation or a checkpoint with this much of a slow step's excess has all of it.
#define WHOLE_SHARE 0.75

struct dividing {
    struct tp_evidence *evidence;
    struct tp_life_lengths lengths;
    struct tp_routine routines[2];
    // By scope: what usual steps spend in functions that are named like an evaluation.
    struct tp_table usual_scopes;
    bool trains;
    bool waits_for_work;
    uint64_t saved_ns;
    // By whole keys, which are then reduced to a line for each activity.
    struct tp_table rows;
    struct tp_tail tail;
};

static void add_plain(struct dividing *dividing, enum tp_part part, const char *activity, double ns)
{
    if (ns > 0)
        tp_table_row(
            &dividing->rows,
            &(struct tp_key){.part = part,
                             .activity = tp_names_text(dividing->evidence->doings.causes.names, activity)})
            ->sum.ns += ns;
}

static void add_sighting(struct dividing *dividing, enum tp_part part, const struct tp_sighting *sighting,
                         double ns)
{
    struct tp_key key = tp_key_by(tp_key_of(dividing->evidence, sighting), ~(TP_BY(scope) | TP_BY(phase)));
    key.part = part;
    tp_table_row(&dividing->rows, &key)->sum.ns += ns;
    if (part == TP_PART_CHECKPOINT)
        dividing->saved_ns = TP_MAX(dividing->saved_ns, sighting->last_ns);
}

static bool is_in_evaluator(struct dividing *dividing, const struct tp_key *key)
{
    const struct tp_row *usual =
        tp_table_find(&dividing->usual_scopes, &(struct tp_key){.scope = key->scope});
    return dividing->trains && key->scope && !(usual && usual->sum.ns > MOST_EVALUATOR_SHARE);
}

// Which parts evidence may move a stretch's time to, as bits. A name alone makes no evaluation: a model must
// have run within that function.
static unsigned purposes_of(struct dividing *dividing, struct tp_sightings sightings, bool is_gap)
{
    unsigned purposes =
        1U << TP_PART_CHECKPOINT | (is_gap && dividing->waits_for_work ? 1U << TP_PART_NO_WORK : 0);
    TP_EACH(sighting, sightings) {
        const struct tp_key *key = tp_key_of(dividing->evidence, sighting);
        purposes |= key->phase && is_in_evaluator(dividing, key) ? 1U << TP_PART_EVALUATION : 0;
    }
    return purposes;
}

// TP_PART_OTHER if it has none of them.
static enum tp_part purpose_of(struct dividing *dividing, const struct tp_sighting *sighting,
                               unsigned purposes)
{
    const struct tp_key *key = tp_key_of(dividing->evidence, sighting);
    if (key->part && purposes >> key->part & 1)
        return key->part;
    return purposes >> TP_PART_EVALUATION & 1 && is_in_evaluator(dividing, key) ? TP_PART_EVALUATION
                                                                                : TP_PART_OTHER;
}

static double time_of(struct tp_sightings sightings)
{
    double ns = 0;
    TP_EACH(sighting, sightings)
        ns += sighting->ns;
    return ns;
}

// Gives each sighting a row, and the time that none stands for that activity. Without one, the sightings are
// a fair sample of all the time.
static void describe(struct dividing *dividing, enum tp_part part, struct tp_sightings sightings,
                     unsigned purposes, double ns, const char *rest)
{
    double seen_ns = time_of(sightings), scale = seen_ns > ns || !rest ? ns / seen_ns : 1;
    if (ns <= 0)
        return;
    TP_EACH(sighting, sightings) {
        enum tp_part purpose = purpose_of(dividing, sighting, purposes);
        add_sighting(dividing, purpose ? purpose : part, sighting, scale * sighting->ns);
    }
    add_plain(dividing, part, rest, ns - (seen_ns ? scale * seen_ns : 0));
}

// Takes what was seen of saving out of steps.
static void move_checkpoints(struct dividing *dividing, enum tp_stretch stretch, double *from_ns)
{
    struct tp_sightings sightings = tp_sightings_in(dividing->evidence, stretch);
    TP_EACH(sighting, sightings) {
        if (tp_key_of(dividing->evidence, sighting)->part != TP_PART_CHECKPOINT)
            continue;
        double ns = fmin(sighting->ns, *from_ns);
        add_sighting(dividing, TP_PART_CHECKPOINT, sighting, ns);
        *from_ns -= ns;
    }
}

static void list_slow(struct dividing *dividing, const struct tp_length *turn,
                      const struct tp_slow_cause *cause, double ns)
{
    const struct tp_process *process = dividing->evidence->process;
    const struct tp_step *step = &process->steps.list.items[turn->position / 2];
    struct tp_row row = {{.step_kind = process->steps.kinds.items[step->kind].name,
                          .step = step->number,
                          .start_ns = cause->start_ns - TP_MIN(cause->start_ns, process->header->start_ns)},
                         .sum = {.count = step->weight, .ns = ns, .usual_ns = (double)turn->usual_ns}};
    row.key.step_kind = tp_names_text(dividing->evidence->doings.causes.names, row.key.step_kind);
    tp_tail_add(&dividing->tail, cause, &row);
    double *from_ns = tp_is_gap(turn->position) ? &dividing->lengths.between_ns
                                                : &dividing->lengths.steps_ns[TP_PART_STEPS];
    *from_ns -= cause->key.part == TP_PART_STEPS ? 0 : row.sum.count * (double)tp_whole(ns);
}

static void divide_slow_turn(struct dividing *dividing, const struct tp_length *turn)
{
    struct tp_evidence *evidence = dividing->evidence;
    struct tp_sightings sightings = tp_sightings_of_turn(evidence, turn->position);
    bool is_gap = tp_is_gap(turn->position);
    unsigned purposes = purposes_of(dividing, sightings, is_gap);
    struct tp_slow_cause causes[TP_PARTS] = {0};
    TP_FREED TP_ARRAY(struct tp_sighting) others = {0};
    double excess_ns = (double)(turn->ns - turn->usual_ns), purposeful_ns = 0;
    TP_EACH(sighting, sightings) {
        enum tp_part part = purpose_of(dividing, sighting, purposes);
        if (!part) {
            TP_PUSH(others, *sighting);
            continue;
        }
        struct tp_slow_cause *cause = &causes[part];
        cause->start_ns = cause->start_ns ? TP_MIN(cause->start_ns, sighting->first_ns) : sighting->first_ns;
        TP_PUSH(cause->spots, (struct tp_spot){tp_key_of(evidence, sighting)->stack, sighting->ns});
        purposeful_ns += sighting->ns;
        dividing->saved_ns =
            part == TP_PART_CHECKPOINT ? TP_MAX(dividing->saved_ns, sighting->last_ns) : dividing->saved_ns;
    }
    bool is_whole = purposeful_ns >= WHOLE_SHARE * excess_ns;
    for (size_t part = TP_PART_EVALUATION; part <= TP_PART_NO_WORK; part++) {
        struct tp_slow_cause *cause = &causes[part];
        double ns = tp_time_within(&cause->spots, NULL) * (is_whole ? excess_ns / purposeful_ns : 1);
        cause->key = (struct tp_key){.part = part,
                                     .cause = TP_CAUSE_HOST_CODE,
                                     .activity = part == TP_PART_CHECKPOINT ? TP_SAVING : TP_EVALUATING};
        if (part == TP_PART_NO_WORK) {
            dividing->lengths.no_work_ns += ns;
            dividing->lengths.between_ns -= ns;
        } else if (ns) {
            list_slow(dividing, turn, cause, ns);
        }
        free(cause->spots.items);
    }
    if (is_whole)
        return;
    struct tp_slow_cause cause =
        tp_explain_slow_turn(evidence, &dividing->routines[is_gap], turn,
                             (struct tp_sightings){others.items, others.count}, excess_ns - purposeful_ns);
    if (!cause.is_dismissed)
        list_slow(dividing, turn, &cause, excess_ns - purposeful_ns);
    free(cause.spots.items);
}

// Requests come when they will, while a stage that is too slow takes about as long each time.
static bool waits_for_work(const struct tp_evidence *evidence)
{
    const struct tp_steps *steps = &evidence->process->steps;
    TP_FREED TP_ARRAY(uint64_t) gaps_ns = {0};
    bool has_requests = false;
    for (size_t i = 1; i < steps->list.count; i++) {
        const struct tp_step *step = &steps->list.items[i];
        has_requests |= step->load.requests || tp_is_serving_kind(steps->kinds.items[step->kind].name);
        if (!step->warm_up && tp_follows_directly(steps, i) && step->start_ns > step[-1].end_ns)
            TP_PUSH(gaps_ns, step->start_ns - step[-1].end_ns);
    }
    return has_requests || !tp_waits_are_steady(gaps_ns.items, gaps_ns.count);
}

static void learn_routines(struct dividing *dividing)
{
    const struct tp_evidence *evidence = dividing->evidence;
    const struct tp_steps *steps = &evidence->process->steps;
    dividing->trains = steps->source == TPAGENT__STEP_SOURCE__STEP_SOURCE_OPTIMIZER;
    TP_EACH(kind, steps->kinds)
        dividing->trains |= strcmp(kind->name, TP_KIND_TRAIN) == 0;
    dividing->waits_for_work = !dividing->trains && waits_for_work(evidence);
    // A marked step has no name of its own unless it is given one.
    dividing->trains |= steps->source == TPAGENT__STEP_SOURCE__STEP_SOURCE_PYTHON ||
                        steps->source == TPAGENT__STEP_SOURCE__STEP_SOURCE_NAMED;
    dividing->routines[false] = tp_routine_in(evidence, TP_STRETCH_STEPS);
    dividing->routines[true] = tp_routine_in(evidence, TP_STRETCH_BETWEEN);
    struct tp_sightings usual = tp_sightings_in(evidence, TP_STRETCH_STEPS);
    double all_ns = time_of(usual);
    TP_EACH(sighting, usual)
        tp_table_row(&dividing->usual_scopes, &(struct tp_key){.scope = tp_key_of(evidence, sighting)->scope})
            ->sum.ns += sighting->ns / all_ns;
}

static void divide_end(struct dividing *dividing)
{
    const struct tp_evidence *evidence = dividing->evidence;
    const struct tp_life_lengths *lengths = &dividing->lengths;
    struct tp_sightings tail = tp_sightings_in(evidence, TP_STRETCH_TAIL);
    unsigned purposes = purposes_of(dividing, tail, false);
    TP_FREED TP_ARRAY(struct tp_sighting) after = {0}, last = {0};
    TP_EACH(sighting, tail) {
        if (sighting->last_ns > lengths->last_from_ns)
            TP_PUSH(last, *sighting);
        else
            TP_PUSH(after, *sighting);
    }
    describe(dividing, TP_PART_OTHER, (struct tp_sightings){after.items, after.count}, purposes,
             lengths->after_ns, TP_OUTSIDE_STEPS);
    uint64_t end_ns = evidence->process->last_frame_ns;
    // A process that went on to end well was only slow to shut down.
    bool has_failed = !evidence->process->end || evidence->process->end->exit_status;
    double hung_ns = evidence->hung_ns && has_failed
                         ? fmin((double)(end_ns - TP_MIN(end_ns, evidence->hung_ns)), lengths->last_ns)
                         : 0;
    tp_spots spots = {0};
    TP_EACH(sighting, last)
        TP_PUSH(spots, (struct tp_spot){tp_key_of(evidence, sighting)->stack, sighting->ns});
    if (hung_ns)
        tp_table_row(&dividing->rows,
                     &(struct tp_key){.part = TP_PART_STALL,
                                      .activity = tp_names_text(evidence->doings.causes.names, TP_HANG),
                                      .stack = tp_focus_of(&spots)})
            ->sum = (struct tp_measures){1, .ns = hung_ns};
    free(spots.items);
    // Between windows, only samples tell a shut-down from a last evaluation.
    bool shuts_down = evidence->process->end &&
                      (evidence->process->header->has_flight_recorder ||
                       !tp_periods_meeting(&evidence->between_windows, lengths->last_from_ns, end_ns));
    describe(dividing, shuts_down ? TP_PART_SHUT_DOWN : TP_PART_OTHER,
             (struct tp_sightings){last.items, last.count}, purposes, lengths->last_ns - hung_ns,
             shuts_down ? TP_NOT_SAMPLED : TP_OUTSIDE_STEPS);
}

static double before_cuda_ns(const struct tp_evidence *evidence)
{
    return evidence->piece.start_ns ? 0 : (double)evidence->process->header->age_ns;
}

static void divide_start(struct dividing *dividing)
{
    const struct tp_evidence *evidence = dividing->evidence;
    add_plain(dividing, TP_PART_START_UP, TP_BEFORE_CUDA, before_cuda_ns(evidence));
    describe(dividing, TP_PART_START_UP, tp_sightings_in(evidence, TP_STRETCH_START_UP), 0,
             dividing->lengths.start_up_ns, TP_NOT_SAMPLED);
    // Whatever else a step of warm-up does is that.
    struct tp_sightings sightings = tp_sightings_in(evidence, TP_STRETCH_WARM_UP);
    TP_FREED TP_ARRAY(struct tp_sighting) named = {0};
    TP_EACH(sighting, sightings)
        if (tp_key_of(evidence, sighting)->activity)
            TP_PUSH(named, *sighting);
    describe(dividing, TP_PART_START_UP, (struct tp_sightings){named.items, named.count}, 0,
             dividing->lengths.warm_up_ns, TP_WARMING_UP);
}

static void divide_steps(struct dividing *dividing, struct tp_table tables[TP_BREAKDOWNS])
{
    struct tp_evidence *evidence = dividing->evidence;
    struct tp_life_lengths *lengths = &dividing->lengths;
    TP_EACH(turn, evidence->slow)
        divide_slow_turn(dividing, turn);
    tp_tail_store(&dividing->tail, tables);
    // Where slow steps stand for unlisted ones, they may claim more than there is.
    lengths->steps_ns[TP_PART_STEPS] += fmin(lengths->between_ns, 0);
    double taken_ns = 0, lacking_ns = fmax(-lengths->steps_ns[TP_PART_STEPS], 0);
    TP_EACH(group, tables[TP_TAIL_ROWS].rows)
        taken_ns += group->key.part == TP_PART_STEPS ? 0 : group->sum.ns;
    TP_EACH(group, tables[TP_TAIL_ROWS].rows)
        if (group->key.part != TP_PART_STEPS)
            tp_measures_add(&tp_table_row(&dividing->rows, &group->key)->sum, &group->sum,
                            lacking_ns ? 1 - lacking_ns / taken_ns : 1);
    lengths->steps_ns[TP_PART_STEPS] += lacking_ns;

    move_checkpoints(dividing, TP_STRETCH_STEPS, &lengths->steps_ns[TP_PART_STEPS]);
    move_checkpoints(dividing, TP_STRETCH_BESIDE, &lengths->steps_ns[TP_PART_EVALUATION]);
    struct tp_sightings between = tp_sightings_in(evidence, TP_STRETCH_BETWEEN);
    describe(dividing, TP_PART_OTHER, between, purposes_of(dividing, between, true), lengths->between_ns,
             between.count ? NULL : TP_BETWEEN_STEPS);
    for (size_t part = 0; part < TP_PARTS; part++) {
        add_plain(dividing, part, NULL, lengths->steps_ns[part]);
        if (lengths->estimated_ns[part] > 0)
            tp_table_row(&dividing->rows, &(struct tp_key){.part = part, .inferred = true})->sum.ns +=
                lengths->estimated_ns[part];
    }
}

static Tpagent__Milestones *milestones_of(const struct dividing *dividing, struct tp_arena *memory)
{
    const struct tp_evidence *evidence = dividing->evidence;
    const struct tp_process *process = evidence->process;
    uint64_t start_ns = process->header->start_ns;
    Tpagent__Milestones milestones = TPAGENT__MILESTONES__INIT;
    for (size_t i = 0; i < process->steps.list.count; i++) {
        const struct tp_step *step = &process->steps.list.items[i];
        const struct tp_turn *turn = &evidence->turns.items[i];
        enum tp_part part = tp_part_of_step(&process->steps, step);
        if (part == TP_PART_CHECKPOINT)
            milestones.saved_ns = turn->done_ns;
        if (part != TP_PART_STEPS)
            continue;
        milestones.steady_ns = milestones.steady_ns ? milestones.steady_ns : turn->began_ns;
        milestones.last_step_ns = turn->done_ns;
    }
    milestones.saved_ns = TP_MAX(milestones.saved_ns, dividing->saved_ns);
    milestones.end_ns = process->last_frame_ns;
    uint64_t *times[] = {&milestones.steady_ns, &milestones.last_step_ns, &milestones.saved_ns,
                         &milestones.end_ns};
    TP_EACH_IN(time_ns, times, TP_COUNT(times))
        **time_ns = TP_MIN(**time_ns, process->last_frame_ns) -
                    TP_MIN(TP_MIN(**time_ns, process->last_frame_ns), start_ns);
    return tp_arena_copy(memory, &milestones, sizeof milestones);
}

void tp_store_whole_job(struct tp_evidence *evidence, struct tp_names *names,
                        struct tp_process_summary *result)
{
    tp_evidence_settle(evidence);
    struct dividing dividing = {evidence, .lengths = tp_measure_life(evidence)};
    struct tp_table tables[TP_BREAKDOWNS] = {0};
    learn_routines(&dividing);
    divide_start(&dividing);
    divide_steps(&dividing, tables);
    divide_end(&dividing);
    add_plain(&dividing, TP_PART_NO_WORK, NULL, dividing.lengths.no_work_ns);
    add_plain(&dividing, TP_PART_OTHER, TP_NOT_RECORDED, dividing.lengths.unrecorded_ns);
    result->milestones = milestones_of(&dividing, &result->memory);
    tables[TP_JOB_ROWS] =
        tp_condense_job_rows(&dividing.rows, names, dividing.lengths.all_ns + before_cuda_ns(evidence));
    for (size_t i = TP_JOB_ROWS; i <= TP_TAIL_STEP_ROWS; i++)
        tp_pack_foreign_table(&result->tables[i], names, &tables[i]);
    tp_routine_release(&dividing.routines[false]);
    tp_routine_release(&dividing.routines[true]);
    tp_table_release(&dividing.usual_scopes);
    tp_table_release(&dividing.rows);
    tp_tail_release(&dividing.tail);
}
