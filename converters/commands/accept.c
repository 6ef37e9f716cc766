#include "converters/collect/inputs.h"
#include "converters/commands/cli/command.h"
#include "converters/history/accepted.h"
#include "converters/history/history.h"
#include "converters/history/runs.h"

#include <sys/stat.h>

enum {
    // A commit may be cut to this, as git prints it. Less could be a part of any other.
    SHORT_COMMIT = 7,
};

// Either label may be the short one.
static bool is_commit(const char *label, const char *typed)
{
    size_t length = TP_MIN(strlen(label), strlen(typed));
    return (label[0] && strcmp(label, typed) == 0) ||
           (length >= SHORT_COMMIT && !strncmp(label, typed, length));
}

// The newest that fits, and a sound one if there is any. All fit without a summary and a commit.
static const struct tp_workload_run *find_run(const struct tp_workload *workload,
                                              const struct tp_summary *summary, const char *commit)
{
    const struct tp_workload_run *found = NULL;
    TP_EACH_IN(run, workload->runs, workload->run_count) {
        bool fits =
            summary ? tp_is_same_run(&run->summary, summary) : !commit || is_commit(run->commit, commit);
        if (fits && (!found || found->problem || !run->problem))
            found = run;
    }
    return found;
}

static int accept_runs(const struct tp_history *history, const struct tp_invocation *invocation,
                       const struct tp_summary *summary)
{
    const char *folder = invocation->operands[0], *wanted = invocation->operands[1];
    const char *only = tp_option(invocation, "workload")->text;
    int status = TP_EXIT_OK;
    size_t found = 0;
    TP_EACH(workload, history->workloads) {
        const struct tp_workload_run *run = find_run(workload, summary, wanted);
        if (!run || (only && strcmp(only, workload->name) != 0))
            continue;
        found++;
        const char *path =
            run->problem ? NULL : tp_write_acceptance(folder, run, tp_option(invocation, "reason")->text);
        if (path)
            tp_print_line("The level of %s now begins at %s. To undo that, remove %s",
                          tp_workload_title(workload), run->path, path);
        else if (run->problem)
            status = tp_error("%s cannot be accepted: %s", run->path, run->problem);
        else
            return TP_EXIT_FAILED;
    }
    if (found)
        return status;
    const char *none = tp_text("%s has no run%s", folder, only ? tp_text(" of the workload '%s'", only) : "");
    if (summary)
        return tp_error("%s like %s; `tpagent summarize` adds one", none, wanted);
    return wanted ? tp_error("%s with the commit '%s', and no file has that name", none, wanted)
                  : tp_error("%s", none);
}

static int accept_level(const struct tp_invocation *invocation)
{
    const char *wanted = invocation->operands[1];
    if (!wanted == !tp_option(invocation, "newest")->given)
        return tp_usage_error("give one of a run, a commit and --newest");
    if (!tp_option(invocation, "reason")->text[0])
        return tp_usage_error("--reason takes a text that says why the level is accepted");
    TP_SCOPED(tp_history) history = {0};
    if (!tp_history_load(&history, invocation->operands[0]))
        return TP_EXIT_FAILED;
    if (!wanted || stat(wanted, &(struct stat){0}) != 0)
        return accept_runs(&history, invocation, NULL);
    TP_SCOPED(tp_summary) summary = {.names = history.names};
    if (!tp_summary_load(&summary, &wanted, 1, &invocation->selection, 0))
        return TP_EXIT_FAILED;
    if (tp_summary_run_count(&summary) > 1 && tp_is_history(wanted))
        return tp_error("%s holds several runs; give one of them", wanted);
    return accept_runs(&history, invocation, &summary);
}

static const struct tp_option option_table[] = {
    {"reason", 0, TP_OPTION_TEXT, "TEXT", .required = true, .help = "Why. The dashboard shows it."},
    {"workload", 0, TP_OPTION_TEXT, "NAME", .help = "Only this workload. Default: each that has such a run."},
    {"newest", 0, TP_OPTION_FLAG, .help = "Accept the newest sound run of each workload and branch."},
    {0},
};

const struct tp_command tp_command_accept = {
    .name = "accept",
    .usage = "HISTORY_DIR RUN|COMMIT|--newest --reason TEXT",
    .summary = "Accept a slower level, so that later runs are judged against it.",
    .description =
        "RUN is a summary in the history, or its trace. A COMMIT stands for its newest run in each "
        "workload. The command adds a small file to the folder, and changes no summary.",
    .options = option_table,
    .min_operands = 1,
    .max_operands = 2,
    .run = accept_level,
};
