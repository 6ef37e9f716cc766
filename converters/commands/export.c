#include "converters/commands/cli/command.h"
#include "converters/formats/format.h"
#include "converters/steps/step_finder.h"

#include <fnmatch.h>
#include <sys/stat.h>

enum {
    DEFAULT_LAUNCHES = 200,
};

// The format that files of this name usually have: "" for one that we do not write, or else NULL.
static const char *format_by_name(const char *output)
{
    static const char *const endings[][2] = {
        {"*.csv?(.gz)", "csv"},
        {"*.@(jsonl|ndjson)?(.gz)", "jsonl"},
        {"*.json?(.gz)", "chrome"},
        {"*.@(pftrace|perfetto|perfetto-trace)?(.gz)", "perfetto"},
        {"*.@(pprof|prof|pb)?(.gz)", "pprof"},
        {"*.@(folded|collapsed)?(.gz)", "folded"},
        {"*.@(arrow|db|feather|htm|html|md|parquet|pdf|png|prom|sqlite|svg|tps|tpt|tsv|txt|xls|xlsx|xml)",
         ""},
        {"*.@(bz2|gz|tar|tgz|xz|zip|zst)", ""},
        {"-", ""},
    };
    for (size_t i = 0; i < TP_COUNT(endings); i++)
        if (fnmatch(endings[i][0], output, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            return endings[i][1];
    return NULL;
}

static bool is_format(const struct tp_export *request, const char *name)
{
    return strcmp(tp_format_names[request->format], name) == 0;
}

// Fills in what the output's name says and the options do not. Returns the exit code.
static int follow_name(struct tp_export *request)
{
    const char *output = request->output;
    if (request->format < 0) {
        struct stat status;
        bool is_folder = strcmp(output, "-") != 0 && stat(output, &status) == 0 && S_ISDIR(status.st_mode);
        const char *name = is_folder ? NULL : format_by_name(output);
        if (name && !*name)
            return tp_usage_error("-o %s names no format that export writes; give --format", output);
        name = name ? name : "tritonparse";
        request->format = tp_find_word(name, strlen(name), tp_format_names);
    }
    const struct tp_format *format = tp_formats[request->format];
    request->gzip |= format->is_always_compressed ||
                     (!is_format(request, "tritonparse") && fnmatch("*.gz", output, FNM_CASEFOLD) == 0);
    if ((request->gzip || format->is_binary) && tp_is_terminal(output))
        return tp_usage_error("this export is binary, so it is not written to a terminal; give -o a file");
    return TP_EXIT_OK;
}

static void warn_of_surprises(const struct tp_export *request)
{
    const char *format = tp_format_names[request->format];
    if (request->table != TP_EXPORT_KERNELS && !is_format(request, "csv") && !is_format(request, "jsonl"))
        tp_warn("--table does nothing for --format %s", format);
    if (is_format(request, "tritonparse"))
        return;
    if (request->launches != DEFAULT_LAUNCHES || request->full_source || request->max_source_size >= 0 ||
        request->sass)
        tp_warn("--launches, --full-source, --max-source-size and --sass do nothing for --format %s", format);
}

static void warn_of_sampled_steps(const struct tp_trace *trace)
{
    size_t sampled = 0;
    TP_EACH(process, trace->processes)
        sampled += (*process)->steps.is_sample;
    if (sampled)
        tp_warn("%zu process%s had too many steps to list: the export numbers only a sample of them", sampled,
                sampled == 1 ? "" : "es");
}

static int write_output(struct tp_export *request)
{
    const struct tp_format *format = tp_formats[request->format];
    if (format->export)
        return format->export(request);
    request->file = tp_output_open(request->output, request->gzip ? TP_OUTPUT_GZIP : 0);
    if (!request->file)
        return TP_EXIT_FAILED;
    format->write(request);
    return tp_output_commit(request->file) ? TP_EXIT_OK : TP_EXIT_FAILED;
}

static int export(const struct tp_invocation *invocation)
{
    struct tp_export request = {
        .output = tp_option(invocation, "output")->text,
        .format = (int)tp_option(invocation, "format")->integer,
        .table = (int)tp_option(invocation, "table")->integer,
        .all = tp_option(invocation, "all")->given,
        .launches = tp_option(invocation, "launches")->integer,
        .gzip = tp_option(invocation, "gzip")->given,
        .full_source = tp_option(invocation, "full-source")->given,
        .max_source_size = tp_option(invocation, "max-source-size")->integer,
        .sass = tp_option(invocation, "sass")->given,
    };
    int status = follow_name(&request);
    if (status != TP_EXIT_OK)
        return status;
    TP_SCOPED_TRACE *trace =
        tp_trace_open(invocation->operands, invocation->operand_count, &invocation->selection, 0);
    if (!trace)
        return TP_EXIT_FAILED;
    if (trace->selection.steady)
        tp_find_all_steps(trace);
    request.trace = trace;
    status = write_output(&request);
    if (status == TP_EXIT_OK) {
        warn_of_surprises(&request);
        warn_of_sampled_steps(trace);
        tp_trace_warn_of_losses(trace);
    }
    return status;
}

static const struct tp_option option_table[] = {
    {"output", 'o', TP_OPTION_PATH, "OUT", .required = true,
     .help = "A folder for tritonparse, and a file or - for the other formats."},
    {"format", 0, TP_OPTION_CHOICE, .choices = tp_format_names, .value.integer = -1,
     .help = "Default: by the extension of OUT, such as .csv, .json or .pftrace, else tritonparse."},
    {"table", 0, TP_OPTION_CHOICE, .choices = TP_WORDS("kernels", "copies", "waits", "steps"),
     .help = "csv and jsonl: what each row is. Default: kernels."},
    {"all", 0, TP_OPTION_FLAG, .help = "Keep every launch, not a representative set."},
    {"launches", 0, TP_OPTION_COUNT, "N", .value.integer = DEFAULT_LAUNCHES,
     .help = "tritonparse: keep at most this many launches of each kernel. Default: 200."},
    {"gzip", 0, TP_OPTION_FLAG,
     .help = "Compress the output, as TRITON_TRACE_GZIP=1 or a file's ending .gz does."},
    {"full-source", 0, TP_OPTION_FLAG,
     .help = "tritonparse: give each kernel its whole source file, as TRITON_FULL_PYTHON_SOURCE=1 does."},
    {"max-source-size", 0, TP_OPTION_BYTES, "SIZE", .value.integer = -1,
     .help = "tritonparse: the largest such file. Default: TRITON_MAX_SOURCE_SIZE, else 10M."},
    {"sass", 0, TP_OPTION_FLAG,
     .help = "tritonparse: add SASS from nvdisasm, as TRITONPARSE_DUMP_SASS=1 does."},
    {0},
};

const struct tp_command tp_command_export = {
    .name = "export",
    .usage = "TRACE... -o OUT [--format FORMAT] [--all]",
    .summary = "Convert a trace for tritonparse, Perfetto, pprof or a table tool.",
    .description =
        "For tritonparse, export keeps a bounded set of each kernel's launches: the slowest, those "
        "with distinct stacks and arguments, and an even sample. The per-kernel statistics cover "
        "every run. Output appears by rename, so a failed export leaves an earlier one whole.",
    .options = option_table,
    .selects = true,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = export,
};
