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

struct options {
    bool json;
    bool markdown;
    // Negative unless given.
    double fail_above;
    // An enum tp_judge.
    int judge;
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
    for (size_t i = 0; i < history->workload_count; i++) {
        struct tp_workload *workload = &history->workloads[i];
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
    for (size_t i = 0; i < history->skipped_count; i++)
        tp_warn("skipped %s: %s", history->skipped[i].path, history->skipped[i].reason);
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

static bool add_base(struct tp_workload *workload, struct tp_names *names,
                     const struct tp_invocation *invocation)
{
    TP_SCOPED(tp_summary) base = {.names = names};
    if (!load_side(&base, invocation, 0))
        return false;
    tp_workload_add_run(workload, &base, invocation->operands[0]);
    return true;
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

static void explain_and_print(struct tp_diff *diff, const struct options *options)
{
    const struct tp_workload *workload = diff->workload;
    struct tp_page page = tp_page_for(stdout);
    diff->kernel_names = page.kernels = tp_workload_kernel_names(workload);
    if (tp_has_figures(diff))
        diff->findings =
            tp_explain(workload, &diff->comparison, diff->baseline.indices[diff->baseline.count - 1],
                       workload->run_count - 1, diff->kernel_names);
    if (options->json)
        tp_diff_json(diff, &(struct tp_json){.out = &page.text});
    else if (options->markdown)
        tp_diff_markdown(diff, &page.text);
    else
        tp_diff_text(diff, &page);
    tp_page_print(&page, stdout);
    free(diff->findings.list.items);
}

// Without a baseline a run passes, so there must be none that went unread.
static const char *unread_baseline(const struct tp_history *history)
{
    for (size_t i = 0; history && i < history->skipped_count; i++)
        if (history->skipped[i].unreadable)
            return tp_text("the history has no readable earlier run, and %s cannot be read: %s",
                           history->skipped[i].path, history->skipped[i].reason);
    return NULL;
}

static int compare(const struct tp_workload *workload, const struct tp_history *history,
                   const struct options *options)
{
    size_t last = workload->run_count - 1;
    size_t indices[TP_MAX_BASELINE_RUNS];
    double threshold = options->fail_above < 0 ? TP_DEFAULT_THRESHOLD : options->fail_above;
    struct tp_diff diff = {.workload = workload,
                           .baseline = {indices, choose_baseline(workload, history, indices)},
                           .comparison = {.threshold = threshold},
                           .kernels_wanted = options->judge == TP_JUDGE_KERNELS};
    bool unread = false;
    if (diff.baseline.count) {
        diff.comparison = tp_compare(workload, diff.baseline, (struct tp_run_set){&last, 1}, threshold);
    } else if (workload->runs[last].problem) {
        diff.comparison.verdict = TP_VERDICT_NOT_COMPARABLE;
        diff.comparison.refusal = tp_text("the new run is unsound: %s", workload->runs[last].problem);
    } else if ((diff.comparison.refusal = unread_baseline(history))) {
        unread = true;
        diff.comparison.verdict = TP_VERDICT_NOT_COMPARABLE;
    }
    explain_and_print(&diff, options);
    int status = TP_EXIT_OK;
    if ((options->fail_above >= 0 || unread) && diff.comparison.refusal)
        status = tp_error("cannot pass or fail: %s", diff.comparison.refusal);
    else if (options->fail_above >= 0 && diff.comparison.verdict == TP_VERDICT_REGRESSION)
        status = TP_EXIT_REGRESSION;
    tp_comparison_release(&diff.comparison);
    return status;
}

// history is NULL where the first operand is one run.
static int load_and_compare(const struct tp_invocation *invocation, struct tp_history *history,
                            struct tp_names *names)
{
    const struct options *options = invocation->options;
    TP_SCOPED(tp_summary) summary = {.names = names};
    TP_SCOPED(tp_workload) workload = {.partial_ranks = tp_selection_picks_processes(&invocation->selection)};
    if (!load_side(&summary, invocation, 1))
        return TP_EXIT_FAILED;
    tp_summary_workload(&summary, &workload.name, &workload.branch);
    if (history ? !add_history(&workload, history, &summary, invocation->selection)
                : !add_base(&workload, names, invocation))
        return TP_EXIT_FAILED;
    tp_workload_add_run(&workload, &summary, invocation->operands[1]);
    tp_workload_match(&workload);
    if (options->judge == TP_JUDGE_STEP)
        tp_measure_steps(&workload);
    return compare(&workload, history, options);
}

static int run(const struct tp_invocation *invocation)
{
    const struct options *options = invocation->options;
    if (options->json && options->markdown)
        return tp_usage_error("give --json or --markdown, not both");
    struct tp_history *history = NULL;
    if (tp_is_history(invocation->operands[0]) && !(history = tp_history_load(invocation->operands[0])))
        return TP_EXIT_FAILED;
    struct tp_names *own_names = history ? NULL : tp_names_new();
    int status = load_and_compare(invocation, history, history ? history->names : own_names);
    tp_names_free(own_names);
    tp_history_free(history);
    return status;
}

static const struct tp_option option_table[] = {
    {"json", 0, TP_OPTION_FLAG, offsetof(struct options, json),
     .help = "Print one JSON object, with every change."},
    {"markdown", 0, TP_OPTION_FLAG, offsetof(struct options, markdown),
     .help = "Print Markdown for a pull request."},
    {"fail-above", 0, TP_OPTION_FRACTION, offsetof(struct options, fail_above), "PERCENT",
     .help = "Exit 3 if the new run is this much slower, and 1 if the runs cannot be compared."},
    {"judge", 0, TP_OPTION_CHOICE, offsetof(struct options, judge), .choices = tp_judge_names,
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
    .options_size = sizeof(struct options),
    .defaults = &(const struct options){.fail_above = -1},
    .selects = true,
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
