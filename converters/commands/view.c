#include "converters/pages/view/view.h"
#include "converters/commands/cli/command.h"

static int view(const struct tp_invocation *invocation)
{
    TP_SCOPED(tp_kernel_input) input = {.source_folder = tp_option(invocation, "source")->text};
    if (!tp_kernel_input_open(&input, invocation->operands, invocation->operand_count,
                              &invocation->selection))
        return TP_EXIT_FAILED;
    return tp_write_view_page(tp_option(invocation, "output")->text, &input) ? TP_EXIT_OK : TP_EXIT_FAILED;
}

static const struct tp_option option_table[] = {
    {"output", 'o', TP_OPTION_PATH, "FILE.html", .required = true,
     .help = "The page to write, or - for standard output."},
    {"source", 0, TP_OPTION_PATH, "FOLDER",
     .help = "Where to find the source of CUDA C kernels, as for kernel."},
    {0},
};

const struct tp_command tp_command_view = {
    .name = "view",
    .usage = "[BASE] INPUT -o FILE.html",
    .summary = "Turn one run into one HTML page.",
    .description =
        "The page needs no server and no network. It opens on the job's parts, the step's ledger and "
        "the findings, and has "
        "timelines of a typical and of the slowest step, the module tree, a flame graph and a page for each "
        "kernel. With BASE, a kernel's page also shows how its source and IR differ from that run's.",
    .options = option_table,
    .selects = true,
    .min_operands = 1,
    .max_operands = 2,
    .run = view,
};
