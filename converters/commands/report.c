#include "converters/collect/inputs.h"
#include "converters/commands/cli/command.h"
#include "converters/report/view.h"
#include "converters/util/output.h"

static int print_json(const struct tp_report *report, int view)
{
    if (!report->kernels.rows.count && report->selection[0])
        tp_warn("no kernel run matches the selection");
    struct tp_output *output = tp_output_open(NULL, 0);
    if (!output)
        return TP_EXIT_FAILED;
    tp_report_json(report, view, &(struct tp_json){.out = tp_output_buffer(output)});
    return tp_output_commit(output) ? TP_EXIT_OK : TP_EXIT_FAILED;
}

static int run(const struct tp_invocation *invocation)
{
    TP_SCOPED(tp_summary) summary = {.names = invocation->names};
    int view = (int)tp_option(invocation, "by")->integer;
    if (!tp_summary_load(&summary, invocation->operands, invocation->operand_count, &invocation->selection,
                         tp_views[view]->of_whole_job ? TP_TRACE_WHOLE_JOB : 0))
        return TP_EXIT_FAILED;
    const char *kind = tp_option(invocation, "step-kind")->text;
    if (kind && !tp_summary_keep_kind(&summary, kind))
        return TP_EXIT_FAILED;
    TP_SCOPED(tp_report) report = tp_report_make(&summary, &invocation->selection);
    if (report.kernels_only && tp_views[view]->lacks_kernels)
        return tp_error("--by %s with --kernel needs a trace: a summary does not keep the two together",
                        tp_view_names[view]);
    if (tp_option(invocation, "json")->given)
        return print_json(&report, view);
    struct tp_page page = tp_page_for(stdout);
    tp_report_text(&report, view, (size_t)tp_option(invocation, "top")->integer, false, &page);
    tp_page_print(&page, stdout);
    return TP_EXIT_OK;
}

static const struct tp_option option_table[] = {
    {"by", 0, TP_OPTION_CHOICE, .choices = tp_view_names, .help = "What each row is. Default: kernel."},
    {"json", 0, TP_OPTION_FLAG, .help = "Print one JSON object, with every row."},
    {"step-kind", 0, TP_OPTION_TEXT, "NAME", .help = "Keep only the steps of this kind, such as decode."},
    {"top", 0, TP_OPTION_COUNT, "N", .value.integer = 25,
     .help = "Rows in the table, or 0 for all. Default: 25."},
    {0},
};

const struct tp_command tp_command_report = {
    .name = "report",
    .usage = "INPUT... [--by VIEW] [--json]",
    .summary = "Show where the GPU time went.",
    .description =
        "An INPUT is a trace folder, a segment, a summary, or a folder of those. Besides the table, the "
        "report has busy and idle time, the longest gaps, copies, losses, stragglers, and kernels that "
        "spill or were compiled more than once.",
    .options = option_table,
    .selects = true,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run,
};
