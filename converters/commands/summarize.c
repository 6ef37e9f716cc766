#include "common/clock.h"
#include "converters/cli/command.h"
#include "converters/summary/file.h"
#include "converters/summary/inputs.h"
#include "converters/summary/losses.h"
#include "converters/trace/trace.h"

#include <inttypes.h>
#include <sys/stat.h>

struct options {
    const char *output;
    const char *failed;
    const char *labels;
};

static const char *trimmed(struct tp_names *names, char *text)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    return tp_names_text(names, text);
}

static bool parse_labels(struct tp_names *names, const char *text, const struct tp_facts **labels)
{
    TP_ARRAY(struct tp_fact) pairs = {0};
    char *copy = tp_strdup(text ? text : "");
    bool valid = true;
    for (char *rest = copy, *pair; valid && (pair = strsep(&rest, ","));) {
        const char *key = trimmed(names, strsep(&pair, "="));
        valid = (pair != NULL) == (key[0] != '\0');
        if (valid && pair)
            TP_PUSH(pairs, (struct tp_fact){key, trimmed(names, pair)});
    }
    *labels = tp_names_facts(names, pairs.items, pairs.count);
    free(pairs.items);
    free(copy);
    return valid;
}

// A run may have failed before it made its trace folder.
static int load_failed(struct tp_summary *summary, const struct tp_invocation *invocation)
{
    const struct options *options = invocation->options;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct tp_failure failure = {.reason = tp_names_text(summary->names, options->failed),
                                 .wall_ns = (uint64_t)(now.tv_sec * TP_NS_PER_SECOND + now.tv_nsec)};
    if (!parse_labels(summary->names, options->labels, &failure.labels))
        return tp_usage_error("--labels takes KEY=VALUE,..., not '%s'", options->labels);
    TP_ARRAY(const char *) paths = {0};
    struct stat status;
    for (size_t i = 0; i < invocation->operand_count; i++)
        if (stat(invocation->operands[i], &status) == 0)
            TP_PUSH(paths, invocation->operands[i]);
    bool loaded = !paths.count || tp_summary_load(summary, paths.items, paths.count, &invocation->selection,
                                                  TP_TRACE_MAY_BE_EMPTY);
    free(paths.items);
    tp_summary_add_failure(summary, failure);
    tp_summary_settle(summary);
    return loaded ? TP_EXIT_OK : TP_EXIT_FAILED;
}

static void warn_of_gaps(const struct tp_summary *summary, const struct tp_selection *selection)
{
    struct tp_loss_totals losses = tp_summary_losses(summary);
    if (losses.dropped || losses.untimed)
        tp_warn("%" PRIu64 " runs were dropped and %" PRIu64 " are untimed; the summary records that",
                losses.dropped, losses.untimed);
    if (losses.unclean_processes)
        tp_warn("%zu of %zu processes did not end cleanly, or are still running", losses.unclean_processes,
                summary->process_count);
    size_t rows = 0;
    for (size_t i = 0; i < summary->process_count; i++)
        rows += summary->processes[i]->tables[TP_TABLE_KERNELS].count;
    if (!rows && tp_selection_is_partial(selection))
        tp_warn("no kernel run matches the selection");
}

static int run(const struct tp_invocation *invocation)
{
    const struct options *options = invocation->options;
    if (options->labels && !options->failed)
        return tp_usage_error("--labels needs --failed; a recording gets its labels from TPAGENT_LABELS");
    if (!invocation->operand_count && !options->failed)
        return tp_usage_error("no INPUT given; see 'tpagent summarize --help'");
    struct tp_summary summary = {.names = tp_names_new()};
    int status = TP_EXIT_OK;
    if (options->failed)
        status = load_failed(&summary, invocation);
    else if (!tp_summary_load(&summary, invocation->operands, invocation->operand_count,
                              &invocation->selection, 0))
        status = TP_EXIT_FAILED;
    if (status == TP_EXIT_OK) {
        warn_of_gaps(&summary, &invocation->selection);
        status = tp_summary_write(&summary, options->output) ? TP_EXIT_OK : TP_EXIT_FAILED;
    }
    tp_summary_release(&summary);
    tp_names_free(summary.names);
    return status;
}

static const struct tp_option option_table[] = {
    {"output", 'o', TP_OPTION_PATH, offsetof(struct options, output), "FILE.tps", .required = true,
     .help = "The summary to write."},
    {"failed", 0, TP_OPTION_TEXT, offsetof(struct options, failed), "REASON",
     .help = "Mark the run as failed, so that it never enters a baseline. The inputs may then be missing or "
             "empty."},
    {"labels", 0, TP_OPTION_TEXT, offsetof(struct options, labels), "KEY=VALUE,...",
     .help = "With --failed: the run's labels, in case it recorded none."},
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
    .options_size = sizeof(struct options),
    .selects = true,
    .max_operands = SIZE_MAX,
    .run = run,
};
