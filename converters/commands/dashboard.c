#include "converters/pages/dashboard/dashboard.h"
#include "converters/commands/cli/command.h"

static int dashboard(const struct tp_invocation *invocation)
{
    const char *folder = invocation->operands[0];
    TP_SCOPED(tp_history) history = {0};
    if (!tp_history_load(&history, folder))
        return TP_EXIT_FAILED;
    if (!history.workloads.count)
        return tp_error("%s holds no readable summary; `tpagent summarize` writes one for each run", folder);
    bool written =
        tp_write_dashboard(tp_option(invocation, "output")->text, &history, folder,
                           tp_option(invocation, "judge")->integer, tp_option(invocation, "threshold")->real);
    return written ? TP_EXIT_OK : TP_EXIT_FAILED;
}

// The first of enum tp_judge.
static const char *const judges[] = {"step", "kernels", NULL};

static const struct tp_option option_table[] = {
    {"output", 'o', TP_OPTION_PATH, "FILE.html", .required = true,
     .help = "The page to write, or - for standard output."},
    {"threshold", 0, TP_OPTION_FRACTION, "PERCENT", .value.real = TP_DEFAULT_THRESHOLD,
     .help = "What counts as a regression, as for diff --fail-above. Default: 5%."},
    {"judge", 0, TP_OPTION_CHOICE, .choices = judges, .help = "What a regression goes by, as for diff."},
    {0},
};

const struct tp_command tp_command_dashboard = {
    .name = "dashboard",
    .usage = "HISTORY_DIR -o FILE.html",
    .summary = "Turn a folder of summaries into one HTML page.",
    .description =
        "The page needs no server and no network. It opens on what regressed, since which commit and "
        "why, and has the step's ledger over time, a page for each kernel, a flame graph and a view of the "
        "ranks. Each summary is one run; the labels workload and branch say which runs belong together.",
    .options = option_table,
    .min_operands = 1,
    .max_operands = 1,
    .run = dashboard,
};
