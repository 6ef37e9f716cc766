#include "converters/commands/cli/command.h"
#include "converters/pages/shared/page.h"
#include "converters/pages/view/data.h"
#include "converters/util/output.h"

struct options {
    const char *output;
    const char *source;
};

static int write_view(const struct tp_subjects *subjects, const char *path)
{
    struct tp_output *output = tp_output_open(path, 0);
    if (!output)
        return TP_EXIT_FAILED;
    struct tp_buffer data = {0};
    tp_write_view_data(&data, subjects);
    tp_write_page(tp_output_buffer(output), TP_WEB_VIEW, tp_buffer_string(&data));
    tp_buffer_release(&data);
    return tp_output_commit(output) ? TP_EXIT_OK : TP_EXIT_FAILED;
}

static int view(const struct tp_invocation *invocation)
{
    const struct options *options = invocation->options;
    struct tp_subjects subjects = {.source_folder = options->source};
    int status =
        tp_subjects_open(&subjects, invocation->operands, invocation->operand_count, &invocation->selection)
            ? write_view(&subjects, options->output)
            : TP_EXIT_FAILED;
    tp_subjects_close(&subjects);
    return status;
}

static const struct tp_option option_table[] = {
    {"output", 'o', TP_OPTION_PATH, offsetof(struct options, output), "FILE.html", .required = true,
     .help = "The page to write, or - for standard output."},
    {"source", 0, TP_OPTION_PATH, offsetof(struct options, source), "FOLDER",
     .help = "Where to find the source of CUDA C kernels, as for kernel."},
    {0},
};

const struct tp_command tp_command_view = {
    .name = "view",
    .usage = "[BASE] INPUT -o FILE.html",
    .summary = "Turn one run into one HTML page.",
    .description =
        "The page needs no server and no network. It opens on the findings and the step's ledger, and has "
        "timelines of a typical and of the slowest step, the module tree, a flame graph and a page for each "
        "kernel. With BASE, a kernel's page also shows how its source and IR differ from that run's.",
    .options = option_table,
    .options_size = sizeof(struct options),
    .selects = true,
    .min_operands = 1,
    .max_operands = 2,
    .run = view,
};
