#include "converters/collect/inputs.h"
#include "converters/commands/cli/command.h"
#include "converters/query/losses.h"
#include "converters/summary/file.h"
#include "converters/util/output.h"

#include <sys/stat.h>

static bool load(struct tp_summary *summary, const struct tp_invocation *invocation, const char *failure)
{
    const struct tp_selection *selection = &invocation->selection;
    if (!failure)
        return tp_summary_load(summary, invocation->operands, invocation->operand_count, selection, 0);
    // A run may have failed before it made its trace folder.
    TP_FREED TP_ARRAY(const char *) paths = {0};
    for (size_t i = 0; i < invocation->operand_count; i++)
        if (stat(invocation->operands[i], &(struct stat){0}) == 0)
            TP_PUSH(paths, invocation->operands[i]);
    if (paths.count && !tp_summary_load(summary, paths.items, paths.count, selection, TP_TRACE_MAY_BE_EMPTY))
        return false;
    TP_PUSH(summary->failures, (struct tp_failure){.reason = tp_names_text(summary->names, failure),
                                                   .wall_ns = (uint64_t)tp_clock_ns(CLOCK_REALTIME)});
    return true;
}

static void warn_of_gaps(const struct tp_summary *summary, const struct tp_selection *selection)
{
    struct tp_loss_totals losses = tp_summary_losses(summary);
    if (losses.dropped || losses.untimed)
        tp_warn("%" PRIu64 " runs were dropped and %" PRIu64 " are untimed; the summary records that",
                losses.dropped, losses.untimed);
    if (losses.unclean_processes)
        tp_warn("%zu of %zu processes did not end cleanly, or are still running", losses.unclean_processes,
                summary->processes.count);
    size_t rows = 0;
    TP_EACH(process, summary->processes)
        rows += (*process)->tables[TP_KERNEL_ROWS].rows.count;
    if (!rows && tp_selection_is_partial(selection))
        tp_warn("no kernel run matches the selection");
}

static int summarize(const struct tp_invocation *invocation)
{
    const char *output = tp_option(invocation, "output")->text,
               *failure = tp_option(invocation, "failed")->text;
    if (!invocation->operand_count && !failure)
        return tp_usage_error("no INPUT given; see 'tpagent summarize --help'");
    if (tp_is_terminal(output))
        return tp_usage_error("a summary is binary, so it is not written to a terminal; give -o a file");
    const struct tp_facts *labels = NULL;
    TP_EACH(text, tp_option(invocation, "labels")->list.texts) {
        const char *fault = tp_labels_parse(invocation->names, *text, &labels);
        if (fault)
            return tp_usage_error("--labels takes KEY=VALUE,..., not '%s': %s", *text, fault);
    }
    TP_SCOPED(tp_summary) summary = {.names = invocation->names};
    if (!load(&summary, invocation, failure))
        return TP_EXIT_FAILED;
    tp_summary_relabel(&summary, labels);
    warn_of_gaps(&summary, &invocation->selection);
    return tp_summary_write(&summary, output) ? TP_EXIT_OK : TP_EXIT_FAILED;
}

static const struct tp_option option_table[] = {
    {"output", 'o', TP_OPTION_PATH, "FILE.tps", .required = true, .help = "The summary to write."},
    {"failed", 0, TP_OPTION_TEXT, "REASON",
     .help = "Mark the run as failed, so that it never enters a baseline. The inputs may then be missing or "
             "empty."},
    {"labels", 'l', TP_OPTION_LIST, "KEY=VALUE,...",
     .help = "Set these labels of the run, and keep its others. May be repeated."},
    {0},
};

const struct tp_command tp_command_summarize = {
    .name = "summarize",
    .usage = "INPUT... -o FILE.tps",
    .summary = "Reduce traces to a small summary, or merge summaries.",
    .description =
        "Counts and totals are exact, and quantiles are within 1%. Summaries merge in any order to the same "
        "bytes, and a process given twice counts once. report, diff, dashboard and metrics read them.",
    .options = option_table,
    .selects = true,
    .max_operands = SIZE_MAX,
    .run = summarize,
};
