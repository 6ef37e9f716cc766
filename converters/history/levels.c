// One walk over the runs, oldest first. Each series has a level, whose early runs are the baseline. A run
// either agrees with that, or joins a stretch of runs that are all slower or all faster. A faster stretch
// that lasts is the next level. A slower one never is, however long it lasts, unless someone accepts it.
#include "converters/history/levels.h"

#include "converters/history/history.h"

// A run that is further from its level than this many median distances, which is three deviations, is an odd
// night. Nearer ones are the noise between runs, which the baseline must show.
#define ODD_DISTANCES 4.5

enum side {
    SAME,
    SLOWER,
    FASTER,
};

struct member {
    size_t run;
    // Against the baseline of its night.
    double relative;
    enum side side;
};

typedef TP_ARRAY(struct member) member_list;

struct level {
    // The run that began it.
    size_t first;
    // Nothing vouches for that run, but that it was the first of its series.
    bool by_default;
    // The runs that agreed with it, and one of each stretch that ended, until the baseline is full.
    member_list early;
    struct tp_few_runs baseline;
    // The newest runs, while they differ from the baseline on one side.
    member_list stretch;
    size_t newest;
};

struct walk {
    const struct tp_workload *workload;
    double threshold;
    struct tp_judgement *judgements;
    // By series.
    TP_ARRAY(struct level) levels;
};

static struct tp_step_change reading_of_job(const struct tp_job_change *job)
{
    const struct tp_part_change *whole = &job->whole;
    if (!(whole->ns[TP_BEFORE] > 0))
        return (struct tp_step_change){0};
    double effect_ns = tp_part_effect_ns(whole);
    double noise_ns = effect_ns < 0 ? whole->high_ns - effect_ns : effect_ns - whole->low_ns;
    return (struct tp_step_change){.verdict = job->verdict,
                                   .change = {.kind = whole->kind,
                                              .relative = tp_share_of_job(job, effect_ns),
                                              .noise = tp_share_of_job(job, noise_ns),
                                              .regression = job->verdict == TP_VERDICT_REGRESSION}};
}

struct tp_reading tp_read_runs(const struct tp_workload *workload, struct tp_run_set before,
                               struct tp_run_set after, double threshold)
{
    TP_SCOPED(tp_comparison) comparison = tp_compare(workload, before, after, threshold);
    struct tp_reading reading = {comparison.refusal, comparison.by_step, comparison.step};
    if (workload->judge == TP_JUDGE_JOB) {
        reading.step = reading_of_job(&comparison.job);
        return reading;
    }
    if (reading.by_step)
        return reading;
    reading.step = (struct tp_step_change){.verdict = comparison.verdict, .change = comparison.total};
    TP_EACH(change, comparison.changes)
        if (change->regression && change->relative > reading.step.change.relative)
            reading.step.change = *change;
    return reading;
}

static struct tp_step_change change_from(const struct walk *walk, struct tp_run_set before, size_t run)
{
    return tp_read_runs(walk->workload, before, tp_one_run(&run), walk->threshold).step;
}

static struct member member_for(size_t run, const struct tp_step_change *step)
{
    bool slower = step->verdict != TP_VERDICT_PASS || step->change.kind == TP_CHANGE_SLOWER;
    enum side side = slower ? SLOWER : step->change.kind == TP_CHANGE_FASTER ? FASTER : SAME;
    return (struct member){run, step->change.relative, side};
}

// Whether the run fails, and a kernel that matters is new or slower for a recorded reason. It is then of
// another program, and no matter of chance.
static bool fails_for_a_reason(const struct walk *walk, struct tp_run_set before, size_t run)
{
    TP_SCOPED(tp_comparison)
    comparison = tp_compare(walk->workload, before, tp_one_run(&run), walk->threshold);
    const struct tp_workload_run *old = &walk->workload->runs[tp_newest_of(before)];
    TP_EACH(change, comparison.changes) {
        bool has_reason =
            change->kind == TP_CHANGE_NEW || (change->kind == TP_CHANGE_SLOWER && change->causes.count);
        if (has_reason && tp_change_matters(old, change->track, change->effect_ns, walk->threshold))
            return comparison.verdict == TP_VERDICT_REGRESSION;
    }
    return false;
}

static const char *branch_of(const struct walk *walk, size_t run)
{
    const char *name, *branch;
    tp_summary_workload(&walk->workload->runs[run].summary, &name, &branch);
    return branch;
}

static bool have_one_commit(const struct walk *walk, size_t a, size_t b)
{
    const struct tp_workload_run *runs = walk->workload->runs;
    return runs[a].commit[0] && runs[a].commit == runs[b].commit;
}

static bool is_rerun(const struct walk *walk, size_t earlier, size_t later)
{
    return have_one_commit(walk, earlier, later) ||
           tp_summary_label(&walk->workload->runs[later].summary, "rerun");
}

static void begin_level(struct level *level, size_t run)
{
    level->first = run;
    level->by_default = false;
    level->early.count = level->stretch.count = 0;
    TP_PUSH(level->early, (struct member){.run = run});
    level->baseline = (struct tp_few_runs){{run}, 1};
}

static void add_early_run(const struct walk *walk, struct level *level, struct member member)
{
    TP_PUSH(level->early, member);
    TP_SORT_BY(one, level->early, fabs(one->relative));
    double usual = fabs(level->early.items[(level->early.count - 1) / 2].relative);
    TP_SORT_BY(one, level->early, one->run);
    level->baseline.count = 0;
    TP_EACH(one, level->early) {
        double limit = fmax(ODD_DISTANCES * usual, one->side == SAME ? walk->threshold : 0);
        if (fabs(one->relative) <= limit && level->baseline.count < TP_MAX_BASELINE_RUNS)
            level->baseline.indices[level->baseline.count++] = one->run;
    }
}

static void follow(const struct walk *walk, struct level *level, struct member member)
{
    // A full baseline stays as it is, or it would follow a drift.
    bool has_room = level->baseline.count < TP_MAX_BASELINE_RUNS;
    const struct member *head = level->stretch.items;
    if (level->stretch.count && head->side != member.side) {
        if (has_room && !fails_for_a_reason(walk, TP_RUN_SET(level->baseline), head->run))
            add_early_run(walk, level, *head);
        level->stretch.count = 0;
    }
    if (member.side != SAME)
        TP_PUSH(level->stretch, member);
    else if (has_room)
        add_early_run(walk, level, member);
}

// Makes a level of the stretch, around its run at that position.
static void adopt_stretch(const struct walk *walk, struct level *level, size_t position)
{
    TP_FREED member_list stretch = level->stretch;
    level->stretch = (member_list){0};
    begin_level(level, stretch.items[position].run);
    TP_SORT_BY(member, stretch, member->run);
    TP_EACH(member, stretch) {
        if (member->run == level->first)
            continue;
        struct tp_step_change step = change_from(walk, TP_RUN_SET(level->baseline), member->run);
        follow(walk, level, member_for(member->run, &step));
    }
}

// A level that is only the first run of its series gives way to the runs after it, of which this is the last.
static bool outvotes_first(const struct walk *walk, const struct level *level, struct member member)
{
    const struct member *others = level->stretch.items;
    size_t count = level->stretch.count;
    if (!level->by_default || level->baseline.count > 1 || !count || others->side != member.side)
        return false;
    if (member.side == FASTER)
        return member.relative < -walk->threshold;
    // A failing commit must not pass by being tried again.
    if (is_rerun(walk, others[count - 1].run, member.run) && !have_one_commit(walk, level->first, member.run))
        return false;
    if (tp_has_steps(walk->workload, others->run) && !tp_has_steps(walk->workload, level->first))
        return true;
    return count + 1 >= TP_LASTING_RUNS &&
           change_from(walk, tp_one_run(&others->run), others[1].run).change.kind == TP_CHANGE_NONE &&
           change_from(walk, tp_one_run(&others->run), member.run).change.kind == TP_CHANGE_NONE &&
           !fails_for_a_reason(walk, TP_RUN_SET(level->baseline), member.run);
}

// The earlier tries of the run's commit that did not pass, and the run.
static struct tp_few_runs repeats_of(const struct walk *walk, size_t previous, size_t run)
{
    const struct tp_judgement *earlier = &walk->judgements[previous];
    const struct tp_step_change *alone = &walk->judgements[run].reading.step;
    bool joins = earlier->reading.step.verdict != TP_VERDICT_PASS && is_rerun(walk, previous, run) &&
                 !walk->workload->runs[previous].accepted && earlier->reading.by_step &&
                 tp_has_steps(walk->workload, run);
    // What failed and is now clearly gone was an odd night, or lay outside the commit.
    if (joins && earlier->reading.step.verdict == TP_VERDICT_REGRESSION &&
        alone->verdict == TP_VERDICT_PASS) {
        struct tp_change change = change_from(walk, tp_one_run(&previous), run).change;
        joins = change.kind != TP_CHANGE_FASTER || change.relative > -walk->threshold;
    }
    struct tp_few_runs repeats = {.count =
                                      joins ? TP_MIN(earlier->repeats.count, TP_MAX_BASELINE_RUNS - 1) : 0};
    memcpy(repeats.indices, earlier->repeats.indices + earlier->repeats.count - repeats.count,
           repeats.count * sizeof(size_t));
    repeats.indices[repeats.count++] = run;
    return repeats;
}

// False if the run cannot be compared with that level.
static bool judge(const struct walk *walk, const struct level *level, size_t run)
{
    struct tp_judgement *judgement = &walk->judgements[run];
    TP_FREED char *mismatch =
        tp_run_mismatch(&walk->workload->runs[level->first], &walk->workload->runs[run]);
    if (mismatch)
        return false;
    struct tp_run_set baseline = TP_RUN_SET(level->baseline);
    struct tp_reading alone = tp_read_runs(walk->workload, baseline, tp_one_run(&run), walk->threshold);
    if (alone.refused)
        return false;
    judgement->baseline = level->baseline;
    judgement->reading = alone;
    judgement->repeats = repeats_of(walk, level->newest, run);
    if (judgement->repeats.count > 1)
        judgement->reading =
            tp_read_runs(walk->workload, baseline, TP_RUN_SET(judgement->repeats), walk->threshold);
    return true;
}

static void move_level(const struct walk *walk, struct level *level, size_t run)
{
    const struct tp_step_change *step = &walk->judgements[run].reading.step;
    bool has_steps = tp_has_steps(walk->workload, run);
    const char *branch = branch_of(walk, run);
    if ((branch != branch_of(walk, level->first) && !tp_is_trunk(branch)) ||
        (!has_steps && tp_has_steps(walk->workload, level->first)))
        return;
    if (outvotes_first(walk, level, member_for(run, step))) {
        size_t first = level->first, second = level->stretch.items->run;
        bool faster = level->stretch.items->side == FASTER;
        walk->judgements[first].odd = !faster || !fails_for_a_reason(walk, tp_one_run(&second), first);
        adopt_stretch(walk, level, 0);
        // The second night can be the odd one.
        level->by_default = faster;
        judge(walk, level, run);
    }
    if (has_steps && !tp_has_steps(walk->workload, level->first) && step->verdict == TP_VERDICT_PASS) {
        begin_level(level, run);
        return;
    }
    follow(walk, level, member_for(run, step));
    if (level->stretch.count == TP_LASTING_RUNS && level->stretch.items->side == FASTER) {
        // Around the middle one, as another may be odd.
        TP_SORT_BY(member, level->stretch, member->relative);
        adopt_stretch(walk, level, TP_LASTING_RUNS / 2);
    }
}

static void visit(struct walk *walk, size_t run, bool inherited)
{
    struct tp_judgement *judgement = &walk->judgements[run];
    *judgement = (struct tp_judgement){.repeats = {{run}, 1}};
    size_t series = 0;
    while (series < walk->levels.count && !inherited && !judge(walk, &walk->levels.items[series], run))
        series++;
    bool is_first = series == walk->levels.count, accepted = walk->workload->runs[run].accepted;
    struct level *level = is_first ? TP_APPEND(walk->levels) : &walk->levels.items[series];
    if (is_first || (accepted && !inherited)) {
        begin_level(level, run);
        level->by_default = !accepted;
    } else if (inherited) {
        add_early_run(walk, level, (struct member){.run = run});
    } else {
        move_level(walk, level, run);
    }
    level->newest = run;
    judgement->series = series + 1;
    judgement->next_baseline = level->baseline;
}

struct tp_judgement *tp_judge_runs(const struct tp_workload *workload, size_t inherited, double threshold)
{
    struct walk walk = {workload, threshold,
                        .judgements = tp_alloc(workload->run_count, sizeof *walk.judgements)};
    for (size_t run = 0; run < workload->run_count; run++)
        if (!workload->runs[run].problem &&
            (workload->judge != TP_JUDGE_JOB || workload->runs[run].job.is_known))
            visit(&walk, run, run < inherited);
    TP_EACH(level, walk.levels) {
        free(level->early.items);
        free(level->stretch.items);
    }
    free(walk.levels.items);
    return walk.judgements;
}

struct tp_few_runs tp_last_baseline(const struct tp_judgement *judgements, size_t end)
{
    while (end && !judgements[end - 1].series)
        end--;
    return end ? judgements[end - 1].next_baseline : (struct tp_few_runs){0};
}
