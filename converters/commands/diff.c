#include "converters/collect/inputs.h"
#include "converters/commands/cli/command.h"
#include "converters/diff/answer.h"
#include "converters/findings/explain.h"
#include "converters/history/baseline.h"
#include "converters/history/history.h"
#include "converters/history/runs.h"

enum {
    // Enough to find a full baseline among failed nights.
    RECENT_RUNS = 4 * TP_MAX_BASELINE_RUNS,
};

static bool is_trunk(const char *branch)
{
    return !branch[0] || strcmp(branch, "main") == 0 || strcmp(branch, "master") == 0;
}

// How many of the runs are before summary's own. All of them, if it is not among them.
static size_t earlier_runs(const struct tp_workload *workload, const struct tp_summary *summary)
{
    size_t count = 0;
    while (count < workload->run_count && !tp_is_same_run(&workload->runs[count].summary, summary))
        count++;
    return count;
}

// The run's own branch. A branch without a history, as for a pull request, goes by the trunk, or by any
// other.
static struct tp_workload *history_of(const struct tp_history *history, const struct tp_workload *wanted,
                                      const struct tp_summary *summary)
{
    struct tp_workload *best = NULL;
    int best_fit = 0;
    TP_EACH(workload, history->workloads) {
        int fit = workload->branch == wanted->branch ? 3
                  : is_trunk(workload->branch)       ? 2
                                                     : !is_trunk(wanted->branch);
        if (workload->name == wanted->name && fit > best_fit && earlier_runs(workload, summary)) {
            best = workload;
            best_fit = fit;
        }
    }
    return best;
}

static bool add_history(struct tp_workload *workload, struct tp_history *history,
                        const struct tp_summary *summary, struct tp_selection selection)
{
    struct tp_workload *past = history_of(history, workload, summary);
    size_t end = past ? earlier_runs(past, summary) : 0;
    selection.runs = (struct tp_text_list){0};
    for (size_t i = end - TP_MIN(end, (size_t)RECENT_RUNS); i < end; i++) {
        if (!tp_summary_select(&past->runs[i].summary, &selection))
            return false;
        tp_workload_add_run(workload, &past->runs[i].summary, past->runs[i].path);
    }
    return true;
}

// Runs that are added up look like one slow run, so that must not happen unnoticed.
static bool load_side(struct tp_summary *summary, const struct tp_invocation *invocation, size_t operand)
{
    const char *path = invocation->operands[operand];
    if (!tp_summary_load(summary, &path, 1, &invocation->selection, 0))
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

static size_t choose_baseline(const struct tp_workload *workload, bool from_history,
                              size_t indices[TP_MAX_BASELINE_RUNS])
{
    size_t last = workload->run_count - 1;
    TP_SCOPED(tp_map) distances = {0};
    size_t count = from_history ? tp_choose_baseline(workload, last, indices, &distances) : 0;
    // A run that does not fit is still compared with, so that the refusal says why.
    for (size_t i = last; !count && i-- > 0;)
        if (!from_history || !workload->runs[i].problem)
            indices[count++] = i;
    return count;
}

static void explain_and_print(struct tp_diff *diff, const struct tp_invocation *invocation)
{
    const struct tp_workload *workload = diff->workload;
    struct tp_page page = tp_page_for(stdout);
    diff->kernel_names = page.kernels = tp_workload_kernel_names(workload);
    if (tp_has_figures(diff))
        diff->findings =
            tp_explain(workload, &diff->comparison, diff->baseline.indices[diff->baseline.count - 1],
                       workload->run_count - 1, diff->kernel_names);
    if (tp_option(invocation, "json")->given)
        tp_diff_json(diff, &(struct tp_json){.out = &page.text});
    else if (tp_option(invocation, "markdown")->given)
        tp_diff_markdown(diff, &page.text);
    else
        tp_diff_text(diff, &page);
    tp_page_print(&page, stdout);
    free(diff->findings.list.items);
}

// Without a baseline a run passes, so there must be none that went unread.
static bool refuse_if_unread(struct tp_comparison *comparison, const struct tp_history *history)
{
    TP_EACH(file, history->skipped) {
        if (file->unreadable) {
            comparison->refusal =
                tp_text("the history has no readable earlier run, and %s cannot be read: %s", file->path,
                        file->reason);
            return true;
        }
    }
    return false;
}

// history is NULL where the baseline is one run.
static int compare(struct tp_workload *workload, const struct tp_history *history,
                   const struct tp_invocation *invocation)
{
    int64_t judge = tp_option(invocation, "judge")->integer;
    tp_workload_measure(workload, judge, false);
    size_t indices[TP_MAX_BASELINE_RUNS];
    bool is_gate = tp_option(invocation, "fail-above")->given;
    struct tp_diff diff = {.workload = workload,
                           .baseline = {indices, choose_baseline(workload, history, indices)},
                           .repeats = {&(size_t){workload->run_count - 1}, 1},
                           .kernels_wanted = judge == TP_JUDGE_KERNELS};
    diff.comparison =
        tp_compare(workload, diff.baseline, diff.repeats, tp_option(invocation, "fail-above")->real);
    bool unread = history && !diff.baseline.count && !diff.comparison.refusal &&
                  refuse_if_unread(&diff.comparison, history);
    explain_and_print(&diff, invocation);
    tp_comparison_release(&diff.comparison);
    if ((is_gate || unread) && diff.comparison.refusal)
        return tp_error("cannot pass or fail: %s", diff.comparison.refusal);
    static const int exits[] = {[TP_VERDICT_PASS] = TP_EXIT_OK,
                                [TP_VERDICT_INCONCLUSIVE] = TP_EXIT_INCONCLUSIVE,
                                [TP_VERDICT_REGRESSION] = TP_EXIT_REGRESSION};
    return is_gate ? exits[diff.comparison.verdict] : TP_EXIT_OK;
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
    if (has_history ? !add_history(&workload, &history, &summary, invocation->selection)
                    : !load_side(&base, invocation, 0))
        return TP_EXIT_FAILED;
    if (!has_history)
        tp_workload_add_run(&workload, &base, invocation->operands[0]);
    tp_workload_add_run(&workload, &summary, invocation->operands[1]);
    return compare(&workload, has_history ? &history : NULL, invocation);
}

static const struct tp_option option_table[] = {
    {"json", 0, TP_OPTION_FLAG, .help = "Print one JSON object, with every change."},
    {"markdown", 0, TP_OPTION_FLAG, .help = "Print Markdown for a pull request."},
    {"fail-above", 0, TP_OPTION_FRACTION, "PERCENT", .value.real = TP_DEFAULT_THRESHOLD,
     .help = "Exit 3 if the new run is this much slower, and 1 if the runs cannot be compared."},
    {"judge", 0, TP_OPTION_CHOICE, .choices = tp_judge_names,
     .help = "What the verdict goes by: the step, where both runs have steps, or the total and each major "
             "kernel."},
    {0},
};

const struct tp_command tp_command_diff = {
    .name = "diff",
    .usage = "BASE|HISTORY_DIR NEW [--json|--markdown] [--fail-above 5%] [--judge step|kernels]",
    .summary = "Say what got slower or faster between runs, and why.",
    .description =
        "BASE and NEW are traces or summaries. With a folder of summaries, NEW is compared with the recent "
        "runs of its workload. It compares the steady step, and names the smallest part of the program that "
        "explains a change, with what changed there and its line. Runs without steps are compared by their "
        "kernels.",
    .options = option_table,
    .selects = true,
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
