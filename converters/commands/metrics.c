#include "converters/metrics/metrics.h"
#include "converters/commands/cli/command.h"
#include "converters/util/output.h"

#include <sys/stat.h>

// NULL for standard output, a device or a pipe.
static char *state_path(const char *output)
{
    struct stat status;
    if (!output || strcmp(output, "-") == 0 || (stat(output, &status) == 0 && !S_ISREG(status.st_mode)))
        return NULL;
    return tp_sprintf("%s.state", output);
}

static int run(const struct tp_invocation *invocation)
{
    const char *file = tp_option(invocation, "output")->text;
    TP_SCOPED_TRACE *trace =
        tp_trace_open(invocation->operands, invocation->operand_count, &invocation->selection,
                      TP_TRACE_SUMMARIES | TP_TRACE_MAY_BE_EMPTY | TP_TRACE_EVERY_RUN | TP_TRACE_KEEP_GOING);
    // Opened first, so that a folder that it makes is one that node_exporter may read.
    struct tp_output *output = trace ? tp_output_open(file, TP_OUTPUT_PUBLIC) : NULL;
    if (!output)
        return TP_EXIT_FAILED;
    int64_t now = time(NULL);
    TP_FREED char *path = state_path(file);
    TP_SCOPED(tp_metrics_state) state = {0};
    if (path)
        tp_metrics_state_load(&state, path);
    tp_metrics_update(&state, trace, now);
    tp_metrics_write(&state, trace->damaged, now, tp_output_buffer(output));
    // Counters that were published but not saved could fall at the next call.
    bool saved = !path || tp_metrics_state_save(&state, path);
    if (!saved)
        tp_output_discard(output);
    bool has_input = trace->skipped_inputs < invocation->operand_count;
    return saved && tp_output_commit(output) && has_input ? TP_EXIT_OK : TP_EXIT_FAILED;
}

static const struct tp_option option_table[] = {
    {"output", 'o', TP_OPTION_PATH, "FILE.prom",
     .help = "The file to replace. FILE.prom.state remembers what was counted. Default: standard output."},
    {0},
};

const struct tp_command tp_command_metrics = {
    .name = "metrics",
    .usage = "INPUT... [-o FILE.prom]",
    .summary = "Write metrics for node_exporter's textfile collector.",
    .description =
        "Gives goodput, start-up and stalls, step time and its ledger, GPU time and runs by job and top "
        "kernel, "
        "busy share, coverage and losses, for all runs of the "
        "inputs. With -o, a repeated call reads only what is new, and counters do not fall when old "
        "segments are deleted. An input that cannot be read is skipped and counted, and the exit code is 1 "
        "if all are.",
    .options = option_table,
    .selects = true,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run,
};
