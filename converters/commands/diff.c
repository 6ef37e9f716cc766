#include "converters/collect/inputs.h"
#include "converters/commands/cli/command.h"
#include "converters/diff/answer.h"
#include "converters/diff/history_notes.h"
#include "converters/findings/explain.h"
#include "converters/history/history.h"
#include "converters/history/runs.h"

// One judge's diff. Its workload borrows the runs that it compares, of which the last is the new one.
struct trial {
    struct tp_workload workload;
    struct tp_few_runs baseline;
    struct tp_few_runs repeats;
    struct tp_phrases history_notes;
    // A fault of the history, which left the run without a baseline. Else NULL.
    const char *fault;
};

static bool is_judged(const struct tp_invocation *invocation, enum tp_judge judge)
{
    return tp_option(invocation, "judge")->integer >> judge & 1;
}

// Runs that are added up look like one slow run, so that must not happen unnoticed.
static bool load_side(struct tp_summary *summary, const struct tp_invocation *invocation, size_t operand)
{
    const char *path = invocation->operands[operand];
    const char *kind = tp_option(invocation, "step-kind")->text;
    unsigned flags = is_judged(invocation, TP_JUDGE_JOB) ? TP_TRACE_WHOLE_JOB : 0;
    if (!tp_summary_load(summary, &path, 1, &invocation->selection, flags) ||
        (kind && !tp_summary_keep_kind(summary, kind)))
        return false;
    size_t runs = tp_summary_run_count(summary);
    if (runs < 2 || invocation->selection.runs.texts.count)
        return true;
    if (!tp_is_history(path)) {
        tp_warn("%s holds %zu runs, which are added up; --run picks one", path, runs);
        return true;
    }
    tp_error("%s holds %zu runs: a history goes first, and NEW is one run unless --run all is given", path,
             runs);
    return false;
}

static struct tp_diff diff_of(struct trial *trial, enum tp_judge judge,
                              const struct tp_invocation *invocation)
{
    struct tp_workload *workload = &trial->workload;
    tp_workload_measure(workload, judge, false);
    struct tp_diff diff = {workload,
                           TP_RUN_SET(trial->baseline),
                           trial->history_notes,
                           TP_RUN_SET(trial->repeats),
                           .job_is_judged = is_judged(invocation, TP_JUDGE_JOB),
                           .kernel_names = tp_workload_kernel_names(workload)};
    diff.comparison =
        tp_compare(workload, diff.baseline, diff.repeats, tp_option(invocation, "fail-above")->real);
    trial->fault = diff.comparison.refusal ? NULL : trial->fault;
    diff.comparison.refusal = trial->fault ? trial->fault : diff.comparison.refusal;
    if (tp_has_figures(&diff))
        diff.findings = tp_explain(workload, &diff.comparison, tp_newest_of(diff.baseline),
                                   workload->run_count - 1, diff.kernel_names);
    return diff;
}

static void print(const struct tp_diff *diffs, size_t count, const struct tp_invocation *invocation)
{
    struct tp_page page = tp_page_for(stdout);
    bool is_json = tp_option(invocation, "json")->given;
    if (is_json)
        tp_diff_json(diffs, count, &(struct tp_json){.out = &page.text});
    TP_EACH_IN(diff, diffs, is_json ? 0 : count) {
        tp_buffer_text(&page.text, diff == diffs ? "" : "\n");
        page.kernels = diff->kernel_names;
        if (tp_option(invocation, "markdown")->given)
            tp_diff_markdown(diff, &page.text);
        else
            tp_diff_text(diff, &page);
    }
    page.kernels = NULL;
    tp_page_print(&page, stdout);
}

static int exit_code(const struct tp_diff *worst, const char *fault, const struct tp_invocation *invocation)
{
    enum tp_diff_outcome outcome =
        tp_option(invocation, "fail-above")->given ? tp_outcome_of(worst) : TP_DIFF_PASS;
    if (outcome == TP_DIFF_REGRESSION)
        return TP_EXIT_REGRESSION;
    if (fault || outcome == TP_DIFF_NOT_COMPARABLE)
        return tp_error("cannot pass or fail: %s", fault ? fault : worst->comparison.refusal);
    return outcome == TP_DIFF_INCONCLUSIVE ? TP_EXIT_INCONCLUSIVE : TP_EXIT_OK;
}

// Without a baseline a run passes, so there must be none that went unread, or that another label would have
// found.
static const char *fault_of(const struct tp_history *history, const struct tp_workload *wanted,
                            bool allow_new)
{
    TP_EACH(file, history->skipped)
        if (file->unreadable)
            return tp_text("the history has no readable earlier run, and %s cannot be read: %s", file->path,
                           file->reason);
    TP_EACH_IN(run, wanted->runs, wanted->judge == TP_JUDGE_JOB ? wanted->run_count - 1 : 0)
        if (!run->problem && tp_lack_of_job(run))
            return tp_text("no earlier run has a whole job, and %s %s", run->path, tp_lack_of_job(run));
    const struct tp_summary *summary = &wanted->runs[wanted->run_count - 1].summary;
    struct tp_nearest nearest = {0};
    bool is_known = allow_new || wanted->run_count > 1;
    TP_EACH(workload, history->workloads) {
        TP_EACH_IN(run, workload->runs, workload->run_count) {
            if (tp_is_same_run(&run->summary, summary))
                continue;
            is_known |= workload->name == wanted->name && workload->branch == wanted->branch;
            if (!run->problem)
                tp_nearest_offer(&nearest, wanted->name, tp_workload_title(workload));
        }
    }
    const char *meant = tp_temporary(nearest.text);
    return is_known || !meant
               ? NULL
               : tp_text("the history has no run of '%s', and the nearest workload is '%s'; if "
                         "it is a new one, give --allow-new",
                         tp_workload_title(wanted), meant);
}

static bool has_kind(const struct tp_summary *summary, const char *kind)
{
    TP_EACH(process, summary->processes)
        if (tp_process_kind(*process, kind))
            return true;
    return false;
}

// Borrows the runs of past before end that have the steps which --step and --step-kind ask for.
static bool borrow_runs(struct tp_workload *workload, struct tp_workload *past, size_t end,
                        const struct tp_invocation *invocation)
{
    struct tp_selection selection = invocation->selection;
    const char *kind = tp_option(invocation, "step-kind")->text;
    size_t first = 0;
    for (size_t i = 0; selection.step && i + 1 < end; i++)
        TP_EACH(process, past->runs[i].summary.processes)
            first = strcmp((*process)->steps.glob, selection.step) != 0 ? i + 1 : first;
    selection.runs = (struct tp_text_list){0};
    for (size_t i = first; i < end; i++) {
        struct tp_summary *summary = &past->runs[i].summary;
        if (kind && !has_kind(summary, kind))
            continue;
        if (!tp_summary_select(summary, &selection) || (kind && !tp_summary_keep_kind(summary, kind)))
            return false;
        tp_borrow_run(workload, &past->runs[i]);
    }
    return true;
}

// Borrows the runs of the branch that the new one goes by, then the earlier ones of its own, and then itself.
static bool borrow_history(struct tp_workload *workload, struct tp_history *history,
                           struct tp_workload_run *new, const struct tp_invocation *invocation)
{
    struct tp_workload *own = &(struct tp_workload){0};
    TP_EACH(other, history->workloads)
        own = other->name == workload->name && other->branch == workload->branch ? other : own;
    size_t end = 0;
    while (end < own->run_count && !tp_is_same_run(&own->runs[end].summary, &new->summary))
        end++;
    bool is_stored = end < own->run_count;
    new->accepted = is_stored ? own->runs[end].accepted : NULL;
    struct tp_workload *parent = tp_parent_workload(history, workload->name, workload->branch,
                                                    own->runs ? own->runs->wall_ns : UINT64_MAX);
    size_t parent_end = 0;
    while (parent && parent_end < parent->run_count &&
           (!is_stored || parent->runs[parent_end].wall_ns <= own->runs[end].wall_ns) &&
           !tp_is_same_run(&parent->runs[parent_end].summary, &new->summary))
        parent_end++;
    if (!borrow_runs(workload, parent, parent_end, invocation) ||
        !borrow_runs(workload, own, end, invocation))
        return false;
    tp_borrow_run(workload, new);
    return true;
}

static struct tp_workload empty_like(const struct tp_workload *other)
{
    return (struct tp_workload){other->name, other->branch, .partial_ranks = other->partial_ranks};
}

static struct tp_few_runs borrow_few(struct tp_workload *workload, const struct tp_workload *from,
                                     struct tp_few_runs runs)
{
    TP_EACH_IN(run, runs.indices, runs.count) {
        tp_borrow_run(workload, &from->runs[*run]);
        *run = workload->run_count - 1;
    }
    return runs;
}

static struct trial trial_of_pair(const struct tp_workload *sides)
{
    struct trial trial = {.workload = empty_like(sides)};
    trial.baseline = borrow_few(&trial.workload, sides, (struct tp_few_runs){{0}, 1});
    trial.repeats = borrow_few(&trial.workload, sides, (struct tp_few_runs){{1}, 1});
    return trial;
}

// The whole history chooses the runs. Those are then measured by themselves, as if they had been named.
static struct trial trial_in_history(const struct tp_workload *runs, const struct tp_history *history,
                                     enum tp_judge judge, const struct tp_invocation *invocation)
{
    TP_BORROWED struct tp_workload all = empty_like(runs);
    TP_EACH_IN(run, runs->runs, runs->run_count)
        tp_borrow_run(&all, run);
    tp_workload_measure(&all, judge, false);
    double threshold = tp_option(invocation, "fail-above")->real;
    TP_FREED struct tp_judgement *judgements = tp_judge_runs(&all, 0, threshold);
    size_t last = all.run_count - 1;
    struct tp_few_runs baseline = judgements[last].baseline, repeats = judgements[last].repeats;
    bool accepted = runs->runs[last].accepted;
    // An unsound or unlike run still gets a baseline, so that it has figures and its refusal says why.
    if (!baseline.count || accepted) {
        baseline = accepted ? (struct tp_few_runs){0} : tp_last_baseline(judgements, last);
        repeats = (struct tp_few_runs){{last}, 1};
    }
    struct trial trial = {empty_like(runs), .history_notes = tp_history_notes(&all, judgements, threshold,
                                                                              invocation->operands[0])};
    trial.baseline = borrow_few(&trial.workload, &all, baseline);
    trial.repeats = borrow_few(&trial.workload, &all, repeats);
    // An accepted run is the level.
    trial.baseline = accepted ? trial.repeats : trial.baseline;
    if (!trial.baseline.count)
        trial.fault = fault_of(history, &all, tp_option(invocation, "allow-new")->given);
    return trial;
}

// The last of the runs is the new one. Without a history there is one other.
static int compare(const struct tp_workload *runs, const struct tp_history *history,
                   const struct tp_invocation *invocation)
{
    struct trial trials[TP_JUDGES] = {0};
    TP_FREED TP_ARRAY(struct tp_diff) diffs = {0};
    const char *fault = NULL;
    for (size_t judge = 0; judge < TP_JUDGES; judge++) {
        if (!is_judged(invocation, judge))
            continue;
        trials[judge] = history ? trial_in_history(runs, history, judge, invocation) : trial_of_pair(runs);
        TP_PUSH(diffs, diff_of(&trials[judge], judge, invocation));
        fault = fault ? fault : trials[judge].fault;
    }
    assert(diffs.count);
    TP_SORT_BY(diff, diffs, -(int)tp_outcome_of(diff));
    print(diffs.items, diffs.count, invocation);
    int code = exit_code(diffs.items, fault, invocation);
    TP_EACH(diff, diffs) {
        tp_comparison_release(&diff->comparison);
        free(diff->findings.list.items);
        tp_kernel_set_free(diff->kernel_names);
    }
    TP_EACH_IN(trial, trials, TP_JUDGES)
        tp_return_runs(&trial->workload);
    return code;
}

static int run(const struct tp_invocation *invocation)
{
    if (tp_option(invocation, "json")->given && tp_option(invocation, "markdown")->given)
        return tp_usage_error("give --json or --markdown, not both");
    bool has_history = tp_is_history(invocation->operands[0]);
    // Even an empty one holds the names.
    TP_SCOPED(tp_history) history = {.names = has_history ? NULL : tp_names_new()};
    if (has_history && !tp_history_load(&history, invocation->operands[0]))
        return TP_EXIT_FAILED;
    TP_SCOPED(tp_summary) base = {.names = history.names};
    TP_SCOPED(tp_summary) summary = {.names = history.names};
    TP_SCOPED(tp_workload) workload = {.partial_ranks = tp_selection_picks_processes(&invocation->selection)};
    if (!load_side(&summary, invocation, 1))
        return TP_EXIT_FAILED;
    tp_summary_workload(&summary, &workload.name, &workload.branch);
    if (!has_history && !load_side(&base, invocation, 0))
        return TP_EXIT_FAILED;
    if (!has_history)
        tp_workload_add_run(&workload, &base, invocation->operands[0]);
    tp_workload_add_run(&workload, &summary, invocation->operands[1]);
    if (!has_history)
        return compare(&workload, NULL, invocation);
    TP_BORROWED struct tp_workload all = empty_like(&workload);
    return borrow_history(&all, &history, workload.runs, invocation) ? compare(&all, &history, invocation)
                                                                     : TP_EXIT_FAILED;
}

static const struct tp_option option_table[] = {
    {"json", 0, TP_OPTION_FLAG, .help = "Print one JSON object, with every change."},
    {"markdown", 0, TP_OPTION_FLAG, .help = "Print Markdown for a pull request."},
    {"fail-above", 0, TP_OPTION_FRACTION, "PERCENT", .value.real = TP_DEFAULT_THRESHOLD,
     .help = "Exit 3 if the new run is this much slower, 4 if noise could explain that, and 1 if the runs "
             "cannot be compared."},
    {"allow-new", 0, TP_OPTION_FLAG, .help = "Pass a run of a workload that the history does not have yet."},
    {"step-kind", 0, TP_OPTION_TEXT, "NAME", .help = "Compare only the steps of this kind, such as decode."},
    {"judge", 0, TP_OPTION_CHOICES, .choices = tp_judge_names, .value.integer = 1 << TP_JUDGE_STEP,
     .help = "What the verdict goes by: the step, where both runs have steps; the total and each major "
             "kernel; or the whole job for the same work. With several, as in step,job, the worst counts."},
    {0},
};

const struct tp_command tp_command_diff = {
    .name = "diff",
    .usage = "BASE|HISTORY_DIR NEW [--json|--markdown] [--fail-above 5%] [--judge step|kernels|job]",
    .summary = "Say what got slower or faster between runs, and why.",
    .description =
        "BASE and NEW are traces or summaries. With a folder of summaries, NEW is compared with the last "
        "accepted level of its workload. It compares the steady step like for like, and names the smallest "
        "part of the program that explains a change, with what changed there and its line. Runs without "
        "steps are compared by their kernels.",
    .options = option_table,
    .selects = true,
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
