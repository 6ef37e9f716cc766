#include "converters/commands/cli/command.h"
#include "converters/commands/recording/recording.h"
#include "converters/knowledge/launchers.h"
#include "converters/report/report.h"

#include <dlfcn.h>
#include <glob.h>
#include <signal.h>
#include <unistd.h>

static const char *choose_agent(const char *given)
{
    const char *agent = given ? tp_temporary(realpath(given, NULL)) : tp_find_own_agent();
    const char *injected = tp_variable("CUDA_INJECTION64_PATH");
    bool is_ours = injected && strcmp(tp_base_name(injected), TP_AGENT_FILE) == 0;
    if (!agent && given)
        tp_error("cannot use the agent %s: %s", given, strerror(errno));
    else if (!agent && is_ours)
        agent = injected;
    else if (!agent)
        tp_error("cannot find " TP_AGENT_FILE " beside tpagent or in ../lib; name it with --agent");
    else if (injected && !is_ours)
        tp_warn("CUDA loads only one tool, so the agent takes the place of %s", injected);
    return agent;
}

// Ranks that each start their own tpagent would each invent another id.
static bool is_one_of_many_ranks(void)
{
    for (const char *const *name = TP_WORLD_SIZE_VARIABLES; *name; name++) {
        const char *size = getenv(*name);
        if (size && strtol(size, NULL, 10) > 1)
            return true;
    }
    return false;
}

static const char *invent_run_id(void)
{
    char date[32];
    time_t now = time(NULL);
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", gmtime(&now));
    // Containers repeat pids, so the suffix comes from the clock.
    return tp_text("%s-%06x", date, (unsigned)(tp_monotonic_ns() ^ getpid()) & 0xffffff);
}

static void prepare_environment(const struct tp_invocation *invocation, const char *agent,
                                const char *pattern)
{
    // An option replaces an inherited mode of either kind, which may be a site's.
    if (tp_option(invocation, "budget")->given || tp_option(invocation, "every")->given) {
        unsetenv("TPAGENT_BUDGET");
        unsetenv("TPAGENT_EVERY");
        unsetenv("TPAGENT_SLURM_SET");
    }
    tp_set_variable("CUDA_INJECTION64_PATH", agent);
    tp_set_variable("NVTX_INJECTION64_PATH", agent);
    tp_set_variable("TPAGENT_DIR", pattern);
    // The agent reads the values, so that an option and its variable take the same forms.
    TP_EACH(option, invocation->options)
        if (option->variable)
            tp_set_variable(option->variable, option->value.text);
    const char *labels = tp_variable("TPAGENT_LABELS");
    TP_EACH(more, tp_option(invocation, "labels")->list.texts)
        labels = labels && *labels ? tp_text("%s,%s", labels, *more) : *more;
    tp_set_variable("TPAGENT_LABELS", labels && *labels ? labels : NULL);
    if (!tp_option(invocation, "run")->given && !tp_variable("TPAGENT_RUN") && !is_one_of_many_ranks())
        tp_set_variable("TPAGENT_RUN", invent_run_id());
}

// Opens every folder that the pattern can stand for. NULL if there is none.
static struct tp_trace *open_matching_folders(const char *pattern)
{
    TP_SCOPED(tp_buffer) wildcard = {0};
    for (const char *at = pattern; *at; at++) {
        if (at[0] == '%' && at[1] && strchr("hjru%", at[1]))
            tp_buffer_char(&wildcard, *++at == '%' ? '%' : '*');
        else
            tp_buffer_printf(&wildcard, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    }
    while (wildcard.size && wildcard.data[wildcard.size - 1] == '/')
        wildcard.size--;
    tp_buffer_text(&wildcard, "/.");
    glob_t found;
    struct tp_trace *trace = NULL;
    if (glob(tp_buffer_string(&wildcard), 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            found.gl_pathv[i][strlen(found.gl_pathv[i]) - 1] = '\0';
        trace =
            tp_trace_open((const char *const *)found.gl_pathv, found.gl_pathc, NULL,
                          TP_TRACE_MAY_BE_EMPTY | TP_TRACE_QUIET | TP_TRACE_EVERY_RUN | TP_TRACE_KEEP_GOING);
    }
    globfree(&found);
    return trace;
}

// A set of the processes that are there before the command begins. Their times could not tell: clocks step
// back.
static void list_earlier_processes(const char *pattern, struct tp_map *earlier)
{
    TP_SCOPED_TRACE *trace = open_matching_folders(pattern);
    for (size_t i = 0; trace && i < trace->processes.count; i++)
        tp_map_put_text(earlier, trace->processes.items[i]->header->process)->value = earlier;
}

static bool is_of_this_run(const struct tp_process *process, const struct tp_map *earlier)
{
    const char *id = tp_variable("TPAGENT_RUN");
    return (!id || strcmp(id, process->header->run) == 0) &&
           !tp_map_get_text(earlier, process->header->process);
}

static void explain_empty_trace(const char *folder, const char *agent, const char *command)
{
    int folder_error = tp_check_writable(folder);
    if (tp_collection_is_off())
        tp_note("nothing was recorded: TPAGENT_COLLECT is off");
    else if (folder_error)
        tp_warn("nothing was recorded: cannot write to %s: %s", folder, strerror(folder_error));
    else if (!dlopen(agent, RTLD_LAZY))
        tp_warn("nothing was recorded: the agent does not load: %s", dlerror());
    else if (!dlopen("libcuda.so.1", RTLD_LAZY))
        tp_warn(
            "nothing was recorded: this machine has no NVIDIA driver (libcuda.so.1), so no CUDA kernel ran");
    else
        tp_warn("nothing was recorded: %s loaded no CUDA kernel, or ran them without its environment, or the "
                "agent printed a warning above; 'tpagent doctor' checks the set-up",
                command);
}

// False if the run left no process.
static bool report_on_run(const char *pattern, const char *fixed_folder, const struct tp_map *earlier)
{
    TP_SCOPED_TRACE *trace = open_matching_folders(pattern);
    const struct tp_run *run = NULL;
    const char *folder = NULL;
    for (size_t i = 0; trace && i < trace->processes.count; i++) {
        const struct tp_process *process = trace->processes.items[i];
        if (!is_of_this_run(process, earlier))
            continue;
        const char *path = process->segments.items[0].path;
        const char *own = tp_text("%.*s", (int)(tp_base_name(path) - path) - 1, path);
        folder = !folder || strcmp(folder, own) == 0 ? own : fixed_folder;
        run = process->run;
    }
    if (run) {
        tp_print_short_report(folder, run->id, stderr);
        tp_note("to look at it: tpagent view %s -o run.html", tp_temporary(tp_shell_word(folder)));
        tp_note("recorded run %s in %s", run->id, folder);
    }
    return run != NULL;
}

static int record(const struct tp_invocation *invocation)
{
    const char *agent = choose_agent(tp_option(invocation, "agent")->text);
    const char *pattern = agent ? tp_trace_pattern(tp_option(invocation, "output")->text) : NULL;
    if (!pattern)
        return TP_EXIT_FAILED;
    prepare_environment(invocation, agent, pattern);
    TP_SCOPED(tp_map) earlier = {0};
    bool quiet = tp_option(invocation, "quiet")->given;
    if (!quiet)
        list_earlier_processes(pattern, &earlier);
    bool started;
    int status = tp_supervise(invocation->operands, &started);
    if (started && !quiet) {
        // A closed standard error must not replace the command's status.
        signal(SIGPIPE, SIG_IGN);
        const char *folder = tp_fixed_folder(pattern);
        if (!report_on_run(pattern, folder, &earlier))
            explain_empty_trace(folder, agent, invocation->operands[0]);
    }
    return status;
}

static const struct tp_option option_table[] = {
    {"output", 'o', TP_OPTION_PATH, "TRACE",
     .help = "TPAGENT_DIR: the trace folder. Default: TRITON_TRACE, else ./tpagent-trace."},
    {"collect", 0, TP_OPTION_TEXT, "LIST", .variable = "TPAGENT_COLLECT",
     .help = "all, none or off, or a list such as all,lines or all,-native."},
    {"kernels", 0, TP_OPTION_TEXT, "GLOBS", .variable = "TPAGENT_KERNELS", .help = "the names to keep."},
    {"step", 0, TP_OPTION_TEXT, "NAME", .variable = "TPAGENT_STEP",
     .help =
         "what marks a step: a Python function, as package.module:Class.method, or a glob of NVTX ranges."},
    {"budget", 0, TP_OPTION_TEXT, "PERCENT", .variable = "TPAGENT_BUDGET",
     .help = "record in windows, slowing the command by at most this much, such as 0.5%."},
    {"every", 0, TP_OPTION_TEXT, "TIME", .variable = "TPAGENT_EVERY",
     .help = "record a few steps at about this interval, such as 10m."},
    {"start", 0, TP_OPTION_TEXT, "now|paused|dormant", .variable = "TPAGENT_START",
     .help = "paused and dormant wait for tpagent ctl, and dormant costs nothing meanwhile."},
    {"max-disk", 0, TP_OPTION_TEXT, "SIZE", .variable = "TPAGENT_MAX_DISK", .help = "the cap per process."},
    {"labels", 'l', TP_OPTION_LIST, "KEY=VALUE,...", .help = "Add to TPAGENT_LABELS. May be repeated."},
    {"run", 0, TP_OPTION_TEXT, "ID", .variable = "TPAGENT_RUN", .help = "the run's id. Default: a new one."},
    {"job", 0, TP_OPTION_TEXT, "ID", .variable = "TPAGENT_JOB", .help = "the job's id."},
    {"cupti", 0, TP_OPTION_PATH, "FILE", .variable = "TPAGENT_CUPTI", .help = "the path of libcupti."},
    {"log", 0, TP_OPTION_TEXT, "LEVEL", .variable = "TPAGENT_LOG", .help = "error, warn, info or debug."},
    {"agent", 0, TP_OPTION_PATH, "FILE", .help = "Default: " TP_AGENT_FILE " beside tpagent or in ../lib."},
    {"quiet", 'q', TP_OPTION_FLAG, .help = "Print no report, and do not read the trace."},
    {0},
};

const struct tp_command tp_command_run = {
    .name = "run",
    .usage = "[-o TRACE] [options] -- COMMAND...",
    .summary = "Record a command, then print a short report on standard error.",
    .description =
        "It sets the injection variables, forwards signals and returns the command's status: 128 plus "
        "the signal's number if one killed it, and 126 or 127 if it could not be started.",
    .options = option_table,
    .runs_program = true,
    .checks_variables = true,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = record,
};
