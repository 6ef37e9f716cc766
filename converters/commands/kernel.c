#include "common/kernel_names.h"
#include "converters/commands/cli/command.h"
#include "converters/kernel/details.h"
#include "converters/util/output.h"

typedef TP_ARRAY(const struct tp_row *) kernel_list;

static int refuse(const struct tp_kernel_input *input, const char *glob)
{
    struct tp_nearest nearest = {0};
    TP_EACH(kernel, input->report.kernels.rows) {
        TP_FREED char *name = tp_unique_kernel_name(input->kernel_names, kernel->key.kernel, 80);
        tp_nearest_offer(&nearest, glob, name);
    }
    if (!nearest.text)
        return tp_error("no kernel matches '%s': no kernel run was recorded or selected", glob);
    return tp_error("no kernel matches '%s'; the nearest is '%s'", glob, tp_temporary(nearest.text));
}

static int print_json(const struct tp_kernel_input *input, const kernel_list *matches)
{
    struct tp_output *output = tp_output_open(NULL, 0);
    if (!output)
        return TP_EXIT_FAILED;
    struct tp_json json = {.out = tp_output_buffer(output)};
    TP_JSON_OBJECT(&json, NULL)
        TP_JSON_ARRAY(&json, "kernels")
            TP_EACH(kernel, *matches) {
                TP_SCOPED(tp_kernel_details) details = tp_query_kernel(input, *kernel);
                tp_kernel_json(&details, SIZE_MAX, true, &json);
            }
    tp_json_end_line(&json);
    return tp_output_commit(output) ? TP_EXIT_OK : TP_EXIT_FAILED;
}

static int print_text(const struct tp_kernel_input *input, const kernel_list *matches, size_t top)
{
    struct tp_page page = tp_page_for(stdout);
    page.kernels = tp_report_kernel_names(&input->report);
    TP_SCOPED(tp_kernel_details) details = tp_query_kernel(input, matches->items[0]);
    tp_kernel_text(&details, top, &page);
    if (input->base && !details.base) {
        tp_page_blank(&page);
        tp_page_line(&page, TP_STYLE_PLAIN, "The base run does not have this kernel.");
    }
    struct tp_sheet sheet = {.page = &page, .top = top};
    tp_sheet_begin(&sheet, NULL);
    for (size_t i = 1; i < matches->count; i++) {
        if (!tp_sheet_top_row(&sheet, 0))
            continue;
        tp_sheet_kernel(&sheet, "Smaller kernels that match", NULL, matches->items[i]->key.kernel);
        tp_sheet_duration(&sheet, "Total", NULL, matches->items[i]->stats.total_ns);
    }
    tp_end_kernel_table(&sheet);
    tp_page_print(&page, stdout);
    return TP_EXIT_OK;
}

static int run(const struct tp_invocation *invocation)
{
    size_t paths = invocation->operand_count - 1;
    TP_SCOPED(tp_kernel_input) input = {.source_folder = tp_option(invocation, "source")->text};
    if (!tp_kernel_input_open(&input, invocation->operands, paths, &invocation->selection))
        return TP_EXIT_FAILED;
    const char *glob = invocation->operands[paths];
    // A summary keeps no symbols, so a pasted one is matched as its signature.
    TP_FREED char *signature = tp_demangle(glob);
    TP_FREED kernel_list matches = {0};
    TP_EACH(row, input.report.kernels.rows)
        if (!strcmp(signature, row->key.kernel) ||
            tp_kernel_matches(&glob, 1, row->key.kernel, row->key.kernel))
            TP_PUSH(matches, row);
    if (!matches.count)
        return refuse(&input, glob);
    if (tp_option(invocation, "json")->given)
        return print_json(&input, &matches);
    size_t top = (size_t)tp_option(invocation, "top")->integer;
    return print_text(&input, &matches, top ? top : SIZE_MAX);
}

static const struct tp_option option_table[] = {
    {"source", 0, TP_OPTION_PATH, "FOLDER",
     .help = "Where to find the source of CUDA C kernels, which a trace does not hold."},
    {"json", 0, TP_OPTION_FLAG,
     .help = "Print one JSON object, with every kernel that matches and all its code."},
    {"top", 0, TP_OPTION_COUNT, "N", .value.integer = 5,
     .help = "Rows in each table, or 0 for all. Default: 5."},
    {0},
};

const struct tp_command tp_command_kernel = {
    .name = "kernel",
    .usage = "[BASE] INPUT GLOB [--json]",
    .summary = "Show one kernel in depth.",
    .description =
        "Of the kernels that match, it takes the one with the most GPU time, and gives its slow lines, "
        "callers, shapes, distance from the peak, occupancy and autotune trials. With BASE it also shows "
        "how the source and IR differ from that run's.",
    .options = option_table,
    .selects = true,
    .min_operands = 2,
    .max_operands = 3,
    .run = run,
};
