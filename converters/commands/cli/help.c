// The help, the manual page and bash's completion are all written from the same tables, so they cannot
// disagree.
#include "converters/commands/cli/cli.h"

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
     "Exit 3 if the run is slower than the accepted level of its workload."},
    {"accept", "history --newest --reason 'a larger model'", "Judge later runs against the newest."},
    {"dashboard", "history -o dashboard.html", "Show the history as a web page."},
    {"metrics", "trace -o tpagent.prom", "Write metrics for Prometheus."},
    {"dump", "trace -o dump.jsonl --to 2s", "List all that was recorded in the first two seconds."},
    {"ctl", "trace start --for 10s", "Let a paused job record for ten seconds."},
    {"parse", "seconds 1h30m", "Print a time in seconds, for a script."},
};

// Breaks text at blanks. The first line has reached column already.
static void write_wrapped(const char *text, size_t column, size_t indent)
{
    while (*text) {
        size_t length = strcspn(text, " \n");
        if (column > indent && column + 1 + length > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        size_t blanks = column < indent ? indent - column : column > indent;
        printf("%*s%.*s", (int)blanks, "", (int)length, text);
        column += blanks + length;
        text += length;
        if (*text == '\n') {
            printf("\n\n");
            column = 0;
        }
        text += strspn(text, " \n");
    }
    putchar('\n');
}

static void write_indented(const char *term, const char *help, size_t indent)
{
    // A long list of choices continues on the next line.
    for (const char *bar; 2 + strlen(term) > HELP_WIDTH && (bar = memrchr(term, '|', HELP_WIDTH - 8));
         term = bar + 1)
        printf("  %.*s\n     ", (int)(bar + 1 - term), term);
    size_t column = 2 + strlen(term);
    bool fits = column + 2 <= indent;
    printf("  %s%s", term, fits ? "" : "\n");
    write_wrapped(help, fits ? column : 0, indent);
}

// Writes a term and what it means, in one page's layout.
typedef void item_writer(const char *term, const char *help);

static void write_help_item(const char *term, const char *help)
{
    write_indented(term, help, HELP_INDENT);
}

static void write_help_example(const char *line, const char *purpose)
{
    write_indented(line, purpose, 6);
}

// Each term reads like "-o, --output FILE".
static void write_options(const struct tp_option *table, item_writer *write_item)
{
    for (const struct tp_option *option = table; option && option->name; option++) {
        const char *term =
            tp_text("%s--%s", option->letter ? tp_text("-%c, ", option->letter) : "", option->name);
        if (option->choices)
            term = tp_text("%s %s", term, tp_joined_words(option->choices, "|"));
        else if (option->type != TP_OPTION_FLAG)
            term = tp_text("%s %s", term, option->value_name ? option->value_name : "VALUE");
        write_item(term, option->variable ? tp_text("%s: %s", option->variable, option->help) : option->help);
    }
}

// command is NULL for all.
static void write_examples(const char *command, const char *heading, item_writer *write_item)
{
    for (size_t i = 0; i < TP_COUNT(examples); i++) {
        if (command && strcmp(command, examples[i].command) != 0)
            continue;
        fputs(heading, stdout);
        heading = "";
        write_item(tp_text("tpagent %s %s", examples[i].command, examples[i].arguments), examples[i].purpose);
    }
}

static void write_overview(void)
{
    printf("tpagent: " PURPOSE "\n\nUsage: tpagent COMMAND [options]\n"
           "       tpagent --help | --version | --manual | --completion\n\nCommands:\n");
    for (size_t i = 0; tp_commands[i]; i++)
        write_indented(tp_commands[i]->name, tp_commands[i]->summary, 14);
    printf("\nEnvironment:\n");
    for (size_t i = 0; i < TP_COUNT(variables); i++)
        write_help_item(variables[i].name, variables[i].help);
    putchar('\n');
    write_wrapped("Exit codes: " EXIT_CODES "\n'tpagent help COMMAND' lists a command's options.", 0, 0);
}

void tp_write_command_help(const struct tp_command *command)
{
    printf("Usage: tpagent %s %s\n\n", command->name, command->usage);
    write_wrapped(command->summary, 0, 0);
    if (command->description) {
        putchar('\n');
        write_wrapped(command->description, 0, 0);
    }
    printf("\nOptions:\n");
    write_options(command->options, write_help_item);
    write_help_item("-h, --help", "Print this help.");
    if (command->selects) {
        printf("\nSelection:\n");
        write_options(tp_selection_options, write_help_item);
    }
    write_examples(command->name, "\nExamples:\n", write_help_example);
}

// Writes a request such as ".PP", and then text that roff takes literally.
static void write_roff(const char *request, const char *text)
{
    printf("%s\\&", request);
    for (; *text; text++) {
        if (*text == '\n')
            printf("\n.PP\n\\&");
        else if (*text == '-' || *text == '\\')
            fputs(*text == '-' ? "\\-" : "\\e", stdout);
        else if (*text == '\'')
            printf("\\(aq");
        else
            putchar(*text);
    }
    putchar('\n');
}

static void write_manual_item(const char *term, const char *help)
{
    write_roff(".TP\n.B ", term);
    write_roff("", help);
}

static void write_manual(void)
{
    printf(".TH TPAGENT 1 \"\" \"tpagent " TPAGENT_VERSION "\"\n.ad l\n.SH NAME\ntpagent \\- " PURPOSE
           "\n.SH SYNOPSIS\n");
    for (size_t i = 0; tp_commands[i]; i++) {
        printf("%s.B tpagent %s\n", i ? ".br\n" : "", tp_commands[i]->name);
        write_roff("", tp_commands[i]->usage);
    }
    printf(".SH COMMANDS\n");
    for (size_t i = 0; tp_commands[i]; i++) {
        const struct tp_command *command = tp_commands[i];
        write_roff(".SS ", command->name);
        write_roff("", command->summary);
        if (command->description)
            write_roff(".PP\n", command->description);
        if (command->selects)
            write_roff(".PP\n", "It takes the options under SELECTION.");
        write_options(command->options, write_manual_item);
    }
    printf(".SH SELECTION\n");
    write_options(tp_selection_options, write_manual_item);
    printf(".SH ENVIRONMENT\n");
    for (size_t i = 0; i < TP_COUNT(variables); i++)
        write_manual_item(variables[i].name, variables[i].help);
    write_roff(".SH EXIT STATUS\n", EXIT_CODES);
    write_examples(NULL, ".SH EXAMPLES\n", write_manual_item);
}

static void write_completion_options(const struct tp_option *table)
{
    for (const struct tp_option *option = table; option && option->name; option++) {
        printf("        options+=' --%s'\n", option->name);
        if (option->choices)
            printf("        [[ $previous == --%s ]] && words='%s'\n", option->name,
                   tp_joined_words(option->choices, " "));
    }
}

// For bash.
static void write_completion(void)
{
    printf("# shellcheck shell=bash\n_tpagent() {\n"
           "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
           "    local options=--help words=\n    case ${COMP_WORDS[1]} in\n");
    for (size_t i = 0; tp_commands[i]; i++) {
        printf("    %s)\n", tp_commands[i]->name);
        write_completion_options(tp_commands[i]->options);
        if (tp_commands[i]->selects)
            write_completion_options(tp_selection_options);
        printf("        ;;\n");
    }
    printf("    esac\n    [[ $current == -* ]] && words=$options\n"
           "    [[ $COMP_CWORD == 1 || $previous == help ]] && words='--help --version help %s'\n"
           "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n}\n"
           "complete -o default -F _tpagent tpagent\n",
           tp_joined_words(tp_command_names, " "));
}

int tp_write_page_named(const char *argument)
{
    const char *commands = tp_joined_words(tp_command_names, " ");
    if (tp_equals_any(argument, TP_WORDS("--help", "-h", "help")))
        write_overview();
    else if (strcmp(argument, "--version") == 0)
        puts("tpagent " TPAGENT_VERSION);
    else if (strcmp(argument, "--manual") == 0)
        write_manual();
    else if (strcmp(argument, "--completion") == 0)
        write_completion();
    else
        return tp_refuse_word(argument,
                              tp_text("%s --help -h help --version --manual --completion", commands), "");
    return TP_EXIT_OK;
}
