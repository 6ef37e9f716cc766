// The help, the manual page and bash's completion are all written from the same tables, so they cannot
// disagree.
#include "converters/commands/cli/help.h"

#include "converters/commands/cli/options.h"
#include "converters/util/memory.h"

enum {
    HELP_WIDTH = 80,
    HELP_INDENT = 26,
};

#define PURPOSE "a GPU profiler that a cluster can leave on"
#define EXIT_CODES                                                                                           \
    "0 done, 1 failed, 2 wrong usage, 3 regression found. run returns the status of its command."

static const struct variable {
    const char *name;
    const char *help;
} variables[] = {
    {"CUDA_INJECTION64_PATH", "Set it to libtpagent.so to record any CUDA program."},
    {"NVTX_INJECTION64_PATH", "Set it likewise, to record NVTX calls made before CUDA starts."},
    {"TPAGENT_DIR", "The trace folder; %h, %j, %r and %u expand to host, job, rank and user. Default: "
                    "TRITON_TRACE, else ./tpagent-trace."},
    {"TPAGENT_COLLECT", "Comma list of python, native, args, nvtx, ir, host, ops, nccl and gpu, which all "
                        "(the default) stands for, and of lines and tensors; -NAME removes one; none keeps "
                        "timings only; off leaves the process untouched."},
    {"TPAGENT_KERNELS", "Comma list of name globs to keep. Default: TRITONPARSE_KERNEL_ALLOWLIST, else all."},
    {"TPAGENT_STEP", "A glob for the NVTX ranges that are steps. Default: the turns of the program's loop."},
    {"TPAGENT_BUDGET", "Record in windows, slowing the program by at most this much, such as 0.5%."},
    {"TPAGENT_EVERY", "Record the start-up, and then a few steps at about this interval, such as 10m. In "
                      "between it costs nothing."},
    {"TPAGENT_START", "now (the default); paused until tpagent ctl or cudaProfilerStart; or dormant, which "
                      "leaves CUPTI untouched until tpagent ctl or a window."},
    {"TPAGENT_HANG_AFTER",
     "How long steps or kernels may stand still before the stacks are written. Default: 10s."},
    {"TPAGENT_MAX_DISK", "The cap per process; the oldest segments go first. Default: 2G."},
    {"TPAGENT_MAX_MODULE_MEMORY",
     "What CUPTI may keep of loaded modules. Beyond it, lazy loads are not recorded. Default: 32M."},
    {"TPAGENT_LABELS", "key=value,... kept with the trace."},
    {"TPAGENT_DEFAULT_BUDGET, TPAGENT_DEFAULT_EVERY, TPAGENT_DEFAULT_LABELS",
     "A site's mode and labels, over which a user's own win."},
    {"TPAGENT_RUN, TPAGENT_JOB", "Run and job identity. Default: from the scheduler."},
    {"TPAGENT_CUPTI", "The path of libcupti, where the search does not find it."},
    {"TPAGENT_LOG", "error, warn (the default), info or debug."},
    {"TPAGENT_UMASK", "The octal permissions that traces and output files lack. Default: 077."},
};

// Each is shown in the manual page, and in the help of the command that it begins with.
static const struct example {
    const char *command;
    const char *arguments;
    const char *purpose;
} examples[] = {
    {"run", "-o trace -- python train.py", "Record a program."},
    {"report", "trace --by stack --kernel '*gemm*'", "Find the lines that launch some kernels."},
    {"report", "trace --by rank --rank 0-3", "Compare four ranks."},
    {"view", "trace -o run.html", "Look at one run in a browser."},
    {"kernel", "trace 'triton_*'", "Look into one kernel."},
    {"kernel", "base trace 'triton_*'", "See how its source and IR changed."},
    {"export", "trace -o logs", "Convert a trace for tritonparse."},
    {"export", "trace -o runs.csv", "List every kernel run."},
    {"summarize", "trace -o history/1.tps --labels workload=gpt",
     "Keep a run as a small file, with a label."},
    {"diff", "history trace --fail-above 5%",
     "Exit 3 if the run is slower than the recent ones of its workload."},
    {"dashboard", "history -o dashboard.html", "Show the history as a web page."},
    {"metrics", "trace -o tpagent.prom", "Write metrics for Prometheus."},
    {"dump", "trace -o dump.jsonl --to 2s", "List all that was recorded in the first two seconds."},
    {"ctl", "trace start --for 10s", "Let a paused job record for ten seconds."},
    {"parse", "seconds 1h30m", "Print a time in seconds, for a script."},
};

// Breaks text at blanks. The first line has reached column already.
static void write_wrapped(struct tp_buffer *out, const char *text, size_t column, size_t indent)
{
    while (*text) {
        size_t length = strcspn(text, " \n");
        if (column > indent && column + 1 + length > HELP_WIDTH) {
            tp_buffer_char(out, '\n');
            column = 0;
        }
        size_t blanks = column < indent ? indent - column : column > indent;
        tp_buffer_printf(out, "%*s%.*s", (int)blanks, "", (int)length, text);
        column += blanks + length;
        text += length;
        if (*text == '\n') {
            tp_buffer_text(out, "\n\n");
            column = 0;
        }
        text += strspn(text, " \n");
    }
    tp_buffer_char(out, '\n');
}

static void write_indented(struct tp_buffer *out, const char *term, const char *help, size_t indent)
{
    // A long list of choices continues on the next line.
    for (const char *bar; 2 + strlen(term) > HELP_WIDTH && (bar = memrchr(term, '|', HELP_WIDTH - 8));
         term = bar + 1)
        tp_buffer_printf(out, "  %.*s\n     ", (int)(bar + 1 - term), term);
    size_t column = 2 + strlen(term);
    bool fits = column + 2 <= indent;
    tp_buffer_printf(out, "  %s%s", term, fits ? "" : "\n");
    write_wrapped(out, help, fits ? column : 0, indent);
}

// Writes a term and what it means, in one page's layout.
typedef void item_writer(struct tp_buffer *out, const char *term, const char *help);

static void write_help_item(struct tp_buffer *out, const char *term, const char *help)
{
    write_indented(out, term, help, HELP_INDENT);
}

static void write_help_example(struct tp_buffer *out, const char *line, const char *purpose)
{
    write_indented(out, line, purpose, 6);
}

// Each term reads like "-o, --output FILE".
static void write_options(struct tp_buffer *out, const struct tp_option *table, item_writer *write_item)
{
    for (const struct tp_option *option = table; option && option->name; option++) {
        struct tp_buffer term = {0};
        if (option->letter)
            tp_buffer_printf(&term, "-%c, ", option->letter);
        tp_buffer_printf(&term, "--%s%s", option->name, option->type == TP_OPTION_FLAG ? "" : " ");
        if (option->type == TP_OPTION_CHOICE)
            tp_write_words(&term, option->choices, "|");
        else if (option->type != TP_OPTION_FLAG)
            tp_buffer_text(&term, option->value_name ? option->value_name : "VALUE");
        write_item(out, tp_buffer_string(&term), option->help);
        tp_buffer_release(&term);
    }
}

// command is NULL for all.
static void write_examples(struct tp_buffer *out, const char *command, const char *heading,
                           item_writer *write_item)
{
    for (size_t i = 0; i < TP_COUNT(examples); i++) {
        if (command && strcmp(command, examples[i].command) != 0)
            continue;
        char *line = tp_sprintf("tpagent %s %s", examples[i].command, examples[i].arguments);
        tp_buffer_text(out, heading);
        heading = "";
        write_item(out, line, examples[i].purpose);
        free(line);
    }
}

void tp_write_overview(struct tp_buffer *out)
{
    tp_buffer_text(out, "tpagent: " PURPOSE "\n\nUsage: tpagent COMMAND [options]\n"
                        "       tpagent --help | --version | --manual | --completion\n\nCommands:\n");
    for (size_t i = 0; tp_commands[i]; i++)
        write_indented(out, tp_commands[i]->name, tp_commands[i]->summary, 14);
    tp_buffer_text(out, "\nEnvironment:\n");
    for (size_t i = 0; i < TP_COUNT(variables); i++)
        write_help_item(out, variables[i].name, variables[i].help);
    tp_buffer_char(out, '\n');
    write_wrapped(out, "Exit codes: " EXIT_CODES "\n'tpagent help COMMAND' lists a command's options.", 0, 0);
}

void tp_write_command_help(struct tp_buffer *out, const struct tp_command *command)
{
    tp_buffer_printf(out, "Usage: tpagent %s %s\n\n", command->name, command->usage);
    write_wrapped(out, command->summary, 0, 0);
    if (command->description) {
        tp_buffer_char(out, '\n');
        write_wrapped(out, command->description, 0, 0);
    }
    tp_buffer_text(out, "\nOptions:\n");
    write_options(out, command->options, write_help_item);
    write_help_item(out, "-h, --help", "Print this help.");
    if (command->selects) {
        tp_buffer_text(out, "\nSelection:\n");
        write_options(out, tp_selection_options, write_help_item);
    }
    write_examples(out, command->name, "\nExamples:\n", write_help_example);
}

// Writes a request such as ".PP", and then text that roff takes literally.
static void write_roff(struct tp_buffer *out, const char *request, const char *text)
{
    tp_buffer_printf(out, "%s\\&", request);
    for (; *text; text++) {
        if (*text == '\n')
            tp_buffer_text(out, "\n.PP\n\\&");
        else if (*text == '-' || *text == '\\')
            tp_buffer_text(out, *text == '-' ? "\\-" : "\\e");
        else if (*text == '\'')
            tp_buffer_text(out, "\\(aq");
        else
            tp_buffer_char(out, *text);
    }
    tp_buffer_char(out, '\n');
}

static void write_manual_item(struct tp_buffer *out, const char *term, const char *help)
{
    write_roff(out, ".TP\n.B ", term);
    write_roff(out, "", help);
}

void tp_write_manual(struct tp_buffer *out)
{
    tp_buffer_text(out, ".TH TPAGENT 1 \"\" \"tpagent " TPAGENT_VERSION
                        "\"\n.ad l\n.SH NAME\ntpagent \\- " PURPOSE "\n.SH SYNOPSIS\n");
    for (size_t i = 0; tp_commands[i]; i++) {
        tp_buffer_printf(out, "%s.B tpagent %s\n", i ? ".br\n" : "", tp_commands[i]->name);
        write_roff(out, "", tp_commands[i]->usage);
    }
    tp_buffer_text(out, ".SH COMMANDS\n");
    for (size_t i = 0; tp_commands[i]; i++) {
        const struct tp_command *command = tp_commands[i];
        write_roff(out, ".SS ", command->name);
        write_roff(out, "", command->summary);
        if (command->description)
            write_roff(out, ".PP\n", command->description);
        if (command->selects)
            write_roff(out, ".PP\n", "It takes the options under SELECTION.");
        write_options(out, command->options, write_manual_item);
    }
    tp_buffer_text(out, ".SH SELECTION\n");
    write_options(out, tp_selection_options, write_manual_item);
    tp_buffer_text(out, ".SH ENVIRONMENT\n");
    for (size_t i = 0; i < TP_COUNT(variables); i++)
        write_manual_item(out, variables[i].name, variables[i].help);
    write_roff(out, ".SH EXIT STATUS\n", EXIT_CODES);
    write_examples(out, NULL, ".SH EXAMPLES\n", write_manual_item);
}

static void write_completion_options(struct tp_buffer *out, const struct tp_option *table)
{
    for (const struct tp_option *option = table; option && option->name; option++) {
        tp_buffer_printf(out, "        options+=' --%s'\n", option->name);
        if (option->type != TP_OPTION_CHOICE)
            continue;
        tp_buffer_printf(out, "        [[ $previous == --%s ]] && words='", option->name);
        tp_write_words(out, option->choices, " ");
        tp_buffer_text(out, "'\n");
    }
}

void tp_write_completion(struct tp_buffer *out)
{
    tp_buffer_text(out, "# shellcheck shell=bash\n_tpagent() {\n"
                        "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
                        "    local options=--help words=\n    case ${COMP_WORDS[1]} in\n");
    for (size_t i = 0; tp_commands[i]; i++) {
        tp_buffer_printf(out, "    %s)\n", tp_commands[i]->name);
        write_completion_options(out, tp_commands[i]->options);
        if (tp_commands[i]->selects)
            write_completion_options(out, tp_selection_options);
        tp_buffer_text(out, "        ;;\n");
    }
    tp_buffer_text(out, "    esac\n    [[ $current == -* ]] && words=$options\n"
                        "    [[ $COMP_CWORD == 1 || $previous == help ]] && words='--help --version help ");
    tp_write_words(out, tp_command_names, " ");
    tp_buffer_text(out, "'\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n}\n"
                        "complete -o default -F _tpagent tpagent\n");
}
