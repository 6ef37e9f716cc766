#include "common/kernel_names.h"
#include "converters/commands/cli/command.h"
#include "converters/kernel/output.h"
#include "converters/util/demangle.h"
#include "converters/util/nearest.h"
#include "converters/util/output.h"
#include "converters/util/units.h"

struct options {
    const char *source;
    bool json;
    int64_t top;
};

struct matches {
    TP_ARRAY(const struct tp_row *) kernels;
};

static int refuse(const struct tp_subject *subject, const char *glob)
{
    struct tp_nearest nearest = {0};
    for (size_t i = 0; i < subject->report.kernels.rows.count; i++) {
        char *name = tp_unique_kernel_name(subject->kernel_names,
                                           subject->report.kernels.rows.items[i].key.kernel, 80);
        tp_nearest_offer(&nearest, glob, name);
        free(name);
    }
    if (nearest.text)
        tp_error("no kernel matches '%s'; the nearest is '%s'", glob, nearest.text);
    else
        tp_error("no kernel matches '%s': no kernel run was recorded or selected", glob);
    free(nearest.text);
    return TP_EXIT_FAILED;
}

static int print_json(const struct tp_subjects *subjects, const struct matches *matches)
{
    struct tp_output *output = tp_output_open(NULL, 0);
    if (!output)
        return TP_EXIT_FAILED;
    struct tp_json json = {.out = tp_output_buffer(output)};
    tp_json_object(&json, NULL);
    tp_json_array(&json, "kernels");
    for (size_t i = 0; i < matches->kernels.count; i++) {
        struct tp_portrait *portrait = tp_portray(subjects, matches->kernels.items[i]);
        tp_portrait_json(portrait, SIZE_MAX, true, &json);
        tp_portrait_free(portrait);
    }
    tp_json_end_array(&json);
    tp_json_end_object(&json);
    tp_json_end_line(&json);
    return tp_output_commit(output) ? TP_EXIT_OK : TP_EXIT_FAILED;
}

static void write_others(const struct matches *matches, size_t top, struct tp_page *page)
{
    struct tp_sheet sheet = {.page = page};
    size_t others = matches->kernels.count - 1;
    tp_page_blank(page);
    tp_sheet_begin(&sheet, NULL);
    for (size_t i = 1; i <= TP_MIN(others, top); i++) {
        tp_sheet_row(&sheet);
        tp_sheet_kernel(&sheet, "Smaller kernels that match", NULL, matches->kernels.items[i]->key.kernel);
        tp_sheet_duration(&sheet, "Total", NULL, matches->kernels.items[i]->stats.total_ns);
    }
    tp_sheet_end(&sheet);
    if (others > top)
        tp_page_line(page, TP_STYLE_FAINT, "%zu more. --top 0 shows all.", others - top);
}

static int print_text(const struct tp_subjects *subjects, const struct matches *matches, size_t top)
{
    struct tp_page page = tp_page_for(stdout);
    page.kernels = tp_report_kernel_names(&subjects->own->report);
    struct tp_portrait *portrait = tp_portray(subjects, matches->kernels.items[0]);
    tp_portrait_text(portrait, top, &page);
    if (subjects->base && !portrait->changes.base) {
        tp_page_blank(&page);
        tp_page_line(&page, TP_STYLE_PLAIN, "The base run does not have this kernel.");
    }
    if (matches->kernels.count > 1)
        write_others(matches, top, &page);
    tp_portrait_free(portrait);
    tp_page_print(&page, stdout);
    return TP_EXIT_OK;
}

static int describe(const struct tp_subjects *subjects, const char *typed, const struct options *options)
{
    // A summary keeps no symbols, so a pasted one is matched as its signature.
    char *signature = tp_demangle(typed);
    struct matches matches = {0};
    for (size_t i = 0; i < subjects->own->report.kernels.rows.count; i++) {
        const struct tp_row *kernel = &subjects->own->report.kernels.rows.items[i];
        if (strcmp(signature, kernel->key.kernel) == 0 ||
            tp_kernel_matches(&typed, 1, kernel->key.kernel, kernel->key.kernel))
            TP_PUSH(matches.kernels, kernel);
    }
    int status = !matches.kernels.count ? refuse(subjects->own, typed)
                 : options->json
                     ? print_json(subjects, &matches)
                     : print_text(subjects, &matches, options->top ? (size_t)options->top : SIZE_MAX);
    free(matches.kernels.items);
    free(signature);
    return status;
}

static int run(const struct tp_invocation *invocation)
{
    const struct options *options = invocation->options;
    size_t inputs = invocation->operand_count - 1;
    struct tp_subjects subjects = {.source_folder = options->source};
    int status = tp_subjects_open(&subjects, invocation->operands, inputs, &invocation->selection)
                     ? describe(&subjects, invocation->operands[inputs], options)
                     : TP_EXIT_FAILED;
    tp_subjects_close(&subjects);
    return status;
}

static const struct tp_option option_table[] = {
    {"source", 0, TP_OPTION_PATH, offsetof(struct options, source), "FOLDER",
     .help = "Where to find the source of CUDA C kernels, which a trace does not hold."},
    {"json", 0, TP_OPTION_FLAG, offsetof(struct options, json),
     .help = "Print one JSON object, with every kernel that matches and all its code."},
    {"top", 0, TP_OPTION_COUNT, offsetof(struct options, top), "N",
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
    .options_size = sizeof(struct options),
    .defaults = &(const struct options){.top = 5},
    .selects = true,
    .min_operands = 2,
    .max_operands = 3,
    .run = run,
};
