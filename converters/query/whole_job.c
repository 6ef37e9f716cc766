// A job is a series of attempts, each the processes that made steps side by side. Others, such as a server's
// front end, only show that the job began earlier or ended later.
#include "converters/query/whole_job.h"

#include "converters/query/losses.h"

const enum tp_part tp_listed_parts[TP_PARTS] = {TP_PART_START_UP,   TP_PART_STEPS,   TP_PART_EVALUATION,
                                                TP_PART_CHECKPOINT, TP_PART_NO_WORK, TP_PART_STALL,
                                                TP_PART_SHUT_DOWN,  TP_PART_OTHER};

// Times are since the job's start.
struct life {
    const struct tp_process_summary *process;
    double start_ns;
    double end_ns;
};

typedef TP_ARRAY(struct life) life_list;

struct attempt {
    struct life *items;
    size_t count;
    double start_ns;
    double end_ns;
};

typedef TP_ARRAY(struct attempt) attempt_list;

struct sum {
    struct tp_whole_job *job;
    struct tp_names *names;
};

static double time_in(const struct life *life, uint64_t since_agent_ns)
{
    return life->start_ns + (double)life->process->header->age_ns + (double)since_agent_ns;
}

static void add(struct sum sum, enum tp_part part, const char *activity, double ns)
{
    if (ns >= 1)
        tp_table_row(&sum.job->rows,
                     &(struct tp_key){.part = part, .activity = tp_names_text(sum.names, activity)})
            ->sum.ns += ns;
}

// Sorts them by their starts.
static attempt_list attempts_in(life_list lives)
{
    TP_SORT_BY(life, lives, life->start_ns);
    attempt_list attempts = {0};
    TP_EACH(life, lives) {
        if (!attempts.count || time_in(life, 0) > attempts.items[attempts.count - 1].end_ns)
            TP_PUSH(attempts, (struct attempt){life, 0, life->start_ns, life->end_ns});
        struct attempt *attempt = &attempts.items[attempts.count - 1];
        attempt->count++;
        attempt->end_ns = fmax(attempt->end_ns, life->end_ns);
    }
    return attempts;
}

// A process that takes the place of one that has ended has the same seat.
static void add_attempt(struct sum sum, struct attempt attempt)
{
    TP_FREED life_list by_end = {tp_memdup(attempt.items, attempt.count * sizeof *attempt.items),
                                 attempt.count, attempt.count};
    TP_SORT_BY(life, by_end, life->end_ns);
    size_t seats = 1;
    for (size_t started = 0, ended = 0; started < attempt.count; started++) {
        while (ended < started && by_end.items[ended].end_ns <= attempt.items[started].start_ns)
            ended++;
        seats = TP_MAX(seats, started + 1 - ended);
    }
    double share = 1 / (double)seats, empty_ns = attempt.end_ns - attempt.start_ns;
    for (size_t i = 0; i < attempt.count; i++) {
        TP_SCOPED(tp_table) rows = tp_job_rows_of(&sum.job->tail, attempt.items[i].process);
        TP_EACH(row, rows.rows)
            tp_measures_add(&tp_table_row(&sum.job->rows, &row->key)->sum, &row->sum, share);
        double late_ns = i < seats ? attempt.items[i].start_ns - attempt.start_ns : 0;
        double early_ns = i + seats >= attempt.count ? attempt.end_ns - by_end.items[i].end_ns : 0;
        add(sum, TP_PART_START_UP, TP_OTHER_PROCESSES, share * late_ns);
        add(sum, by_end.items[i].process->ended ? TP_PART_SHUT_DOWN : TP_PART_OTHER, TP_OTHER_PROCESSES,
            share * early_ns);
        empty_ns -= share * (attempt.items[i].end_ns - attempt.items[i].start_ns + late_ns + early_ns);
    }
    add(sum, TP_PART_OTHER, TP_RESTARTING, attempt.count > seats ? empty_ns : 0);
    sum.job->workers = TP_MAX(sum.job->workers, seats);
}

// Returns false if the later attempt is just the job's next program.
static bool describe_restart(struct attempt before, struct attempt after, struct tp_restart *restart)
{
    double saved_ns = -1, stepped_ns = -1, steady_ns = -1, failed_ns = INFINITY;
    TP_EACH(life, before) {
        const Tpagent__Milestones *milestones = life->process->milestones;
        saved_ns = milestones->saved_ns ? fmax(saved_ns, time_in(life, milestones->saved_ns)) : saved_ns;
        stepped_ns =
            milestones->last_step_ns ? fmax(stepped_ns, time_in(life, milestones->last_step_ns)) : stepped_ns;
        if (life->end_ns < failed_ns && tp_process_failed(life->process)) {
            restart->failed = life->process;
            failed_ns = life->end_ns;
        }
    }
    TP_EACH(life, after)
        steady_ns = life->process->milestones->last_step_ns
                        ? fmax(steady_ns, time_in(life, life->process->milestones->steady_ns))
                        : steady_ns;
    restart->at_ns = stepped_ns >= 0 ? stepped_ns : before.end_ns;
    restart->lost_ns = (steady_ns >= 0 ? steady_ns : after.end_ns) - restart->at_ns;
    restart->down_ns = fmax(after.start_ns - before.end_ns, 0);
    restart->unsaved_ns = saved_ns >= 0 ? fmax(stepped_ns - saved_ns, 0) : NAN;
    return restart->failed ||
           before.items->process->header->restarts != after.items->process->header->restarts;
}

static bool meets_any(const attempt_list *attempts, const struct life *life)
{
    TP_EACH(attempt, *attempts)
        if (time_in(life, 0) <= attempt->end_ns && life->end_ns >= attempt->start_ns)
            return true;
    return false;
}

static void add_job(struct sum sum, const struct tp_process_summary *const *processes, size_t count)
{
    TP_FREED life_list all = {0}, stepping = {0}, working = {0};
    uint64_t origin_ns = UINT64_MAX;
    TP_EACH_IN(process, processes, count)
        origin_ns = TP_MIN(origin_ns, (*process)->wall_ns - (*process)->header->age_ns);
    double end_ns = 0;
    TP_EACH_IN(process, processes, count) {
        struct life life = {
            *process, .start_ns = (double)((*process)->wall_ns - (*process)->header->age_ns - origin_ns)};
        life.end_ns = time_in(&life, (*process)->milestones->end_ns);
        end_ns = fmax(end_ns, life.end_ns);
        TP_PUSH(all, life);
        if ((*process)->steps.steady)
            TP_PUSH(stepping, life);
    }
    TP_FREED attempt_list with_steps = attempts_in(stepping);
    TP_EACH(life, all)
        if (life->process->steps.steady || !meets_any(&with_steps, life))
            TP_PUSH(working, *life);
    TP_FREED attempt_list attempts = attempts_in(working);
    double last_ns = 0;
    TP_EACH(attempt, attempts) {
        struct tp_restart restart = {0};
        bool is_first = attempt == attempts.items,
             is_restart = !is_first && describe_restart(attempt[-1], *attempt, &restart);
        if (is_restart)
            TP_PUSH(sum.job->restarts, restart);
        add(sum, is_first ? TP_PART_START_UP : TP_PART_OTHER,
            is_restart ? TP_RESTARTING
            : is_first ? TP_OTHER_PROCESSES
                       : TP_BETWEEN_PROGRAMS,
            attempt->start_ns - last_ns);
        // A process may import while the one before it still runs, and that time must count once.
        struct tp_row *waited = tp_table_row(
            &sum.job->rows,
            &(struct tp_key){.part = TP_PART_START_UP, .activity = tp_names_text(sum.names, TP_BEFORE_CUDA)});
        waited->sum.ns -= fmax(last_ns - attempt->start_ns, 0);
        add_attempt(sum, *attempt);
        last_ns = attempt->end_ns;
    }
    add(sum, TP_PART_SHUT_DOWN, TP_OTHER_PROCESSES, end_ns - last_ns);
}

static const char *job_of(const struct tp_process_summary *process)
{
    return process->header->job[0] ? process->header->job : process->run;
}

struct tp_whole_job tp_summary_whole_job(const struct tp_summary *summary)
{
    struct tp_whole_job job = {
        .is_known = summary->processes.count > 0, .knows_beginning = true, .goodput = NAN};
    TP_FREED TP_ARRAY(const struct tp_process_summary *) processes = {0};
    bool has_steps = false;
    TP_EACH(process, summary->processes) {
        if (!(*process)->milestones)
            return (struct tp_whole_job){.goodput = NAN};
        TP_PUSH(processes, *process);
        job.knows_beginning &= (*process)->header->age_ns > 0;
        has_steps |= (*process)->steps.steady > 0;
    }
    job.tail = tp_summary_tail(summary);
    // Runs that are different jobs add up, without the time between them.
    TP_SORT_BY(process, processes, 0, job_of(*process));
    for (size_t first = 0, end = 0; first < processes.count; first = end) {
        while (end < processes.count &&
               strcmp(job_of(processes.items[end]), job_of(processes.items[first])) == 0)
            end++;
        add_job((struct sum){&job, summary->names}, processes.items + first, end - first);
    }
    tp_table_sort(&job.rows);
    while (job.rows.rows.count && job.rows.rows.items[job.rows.rows.count - 1].sum.ns < 1)
        tp_table_truncate(&job.rows, job.rows.rows.count - 1);
    TP_EACH(row, job.rows.rows) {
        row->sum.ns = round(row->sum.ns);
        job.wall_ns += row->sum.ns;
        job.ns[row->key.part] += row->sum.ns;
        job.unrecorded_ns += tp_has_activity(&row->key, TP_NOT_RECORDED) ? row->sum.ns : 0;
        job.estimated_ns += tp_is_estimate(&row->key) ? row->sum.ns : 0;
    }
    if (has_steps && job.wall_ns > job.unrecorded_ns)
        job.goodput = job.ns[TP_PART_STEPS] / (job.wall_ns - job.unrecorded_ns);
    return job;
}

void tp_whole_job_release(struct tp_whole_job *job)
{
    tp_table_release(&job->rows);
    free(job->restarts.items);
    tp_tail_profile_release(&job->tail);
}
