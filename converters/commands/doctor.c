// Loading a driver or the agent can crash or hang, so children do that: this command with --probe, and a
// Python script. They print lines that begin with a keyword, and each check reads its own.
#include "common/counter_access.h"
#include "common/variables.h"
#include "converters/commands/cli/command.h"
#include "converters/commands/recording/recording.h"
#include "converters/util/program.h"

#include <dlfcn.h>
#include <linux/capability.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROBE_SECONDS = 120,
    MAX_LINE_BYTES = 2048,
    OLDEST_CUDA = 12000,
    OLDEST_PYTHON_MINOR = 10,
    NEWEST_PYTHON_MINOR = 15,
};

#define AGENT_LINE "tpagent: "
#define CUPTI_LINE AGENT_LINE "using CUPTI "
#define CUPTI_FIX                                                                                            \
    "pip install nvidia-cuda-cupti (nvidia-cuda-cupti-cu12 for CUDA 12), or set TPAGENT_CUPTI to the path "  \
    "of libcupti.so"

// PyTorch is imported because its wheels bring the CUPTI that the agent would use.
static const char python_probe[] =
    "import ctypes, platform, sys\n"
    "print('python', platform.python_implementation(), *sys.version_info[:2], flush=True)\n"
    "if sys.argv[1] == 'cuda':\n"
    "    try:\n"
    "        import torch\n"
    "    except Exception:\n"
    "        pass\n"
    "    ctypes.CDLL('libcuda.so.1').cuInit(0)\n";

enum verdict {
    FINE,
    DOUBTFUL,
    BROKEN,
};

struct examination {
    // The agent that CUDA_INJECTION64_PATH names, and the one beside this command. Either may be NULL.
    const char *injected;
    const char *own;
    bool is_broken;
};

// The fix, which may be NULL, is not shown for what is fine.
TP_PRINTF(5)
static void say(struct examination *exam, enum verdict verdict, const char *subject, const char *fix,
                const char *format, ...)
{
    static const char *const words[] = {[FINE] = "ok", [DOUBTFUL] = "warning", [BROKEN] = "FAILED"};
    va_list values;
    va_start(values, format);
    TP_FREED char *finding = tp_vsprintf(format, values);
    va_end(values);
    tp_print_line("%-8s %-7s %s", words[verdict], subject, finding);
    if (fix && verdict != FINE)
        tp_print_line("%17sfix: %s", "", fix);
    exam->is_broken |= verdict == BROKEN;
}

static int probe(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char *path = tp_variable("CUDA_INJECTION64_PATH");
    void *agent = path ? dlopen(path, RTLD_NOW) : NULL;
    if (!agent)
        tp_print_line("agent-error %s", path ? dlerror() : "CUDA_INJECTION64_PATH is not set");
    else if (!dlsym(agent, "InitializeInjection") || !dlsym(agent, "InitializeInjectionNvtx2"))
        tp_print_line("agent-error %s is not tpagent's agent", path);

    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
    if (!driver) {
        tp_print_line("driver-error %s", dlerror());
        return TP_EXIT_FAILED;
    }
    int (*initialize)(unsigned) = (int (*)(unsigned))dlsym(driver, "cuInit");
    int (*get_version)(int *) = (int (*)(int *))dlsym(driver, "cuDriverGetVersion");
    int (*count_devices)(int *) = (int (*)(int *))dlsym(driver, "cuDeviceGetCount");
    int (*name_error)(int, const char **) = (int (*)(int, const char **))dlsym(driver, "cuGetErrorName");
    if (!initialize || !get_version || !count_devices || !name_error) {
        puts("driver-error libcuda.so.1 lacks the driver's functions");
        return TP_EXIT_FAILED;
    }
    int version = 0, devices = 0, error = initialize(0);
    if (error || (error = get_version(&version)) || (error = count_devices(&devices))) {
        const char *name = NULL;
        name_error(error, &name);
        printf("driver-error CUDA does not start: %s (%d)\n", name ? name : "error", error);
        return TP_EXIT_FAILED;
    }
    printf("driver %d %d\n", version, devices);
    return TP_EXIT_OK;
}

static const char *rest_of_line(const char *text)
{
    return tp_text("%.*s", (int)TP_MIN(strcspn(text, "\n"), (size_t)MAX_LINE_BYTES), text);
}

// What follows the keyword on the last line that begins with it, or NULL. text may be NULL.
static const char *line_after(const char *text, const char *keyword)
{
    const char *last = NULL;
    for (const char *line = text; line && *line; line = strchrnul(line, '\n'), line += *line == '\n')
        if (tp_starts_with(line, keyword))
            last = line + strlen(keyword);
    return last ? rest_of_line(last) : NULL;
}

// Whether it loads.
static bool check_agent(struct examination *exam, const char *printed)
{
    const char *error = line_after(printed, "agent-error ");
    const char *injected = exam->injected;
    const char *fix =
        tp_text("export CUDA_INJECTION64_PATH=%s", exam->own ? exam->own : "/path/to/" TP_AGENT_FILE);
    if (!injected && !exam->own)
        say(exam, BROKEN, "agent", fix, TP_AGENT_FILE " is neither beside tpagent nor in ../lib");
    else if (error)
        say(exam, BROKEN, "agent", fix, "CUDA would ignore it without a word: %s", error);
    else if (injected && *injected != '/' && strchr(injected, '/'))
        say(exam, DOUBTFUL, "agent", fix, "%s loads only from this working directory", injected);
    else if (injected)
        say(exam, FINE, "agent", NULL, "%s loads", injected);
    else
        say(exam, FINE, "agent", NULL, "%s loads; use tpagent run, or set CUDA_INJECTION64_PATH to it",
            exam->own);
    return !error;
}

// Whether there is a GPU to record.
static bool check_driver(struct examination *exam, const char *printed, int status)
{
    const char *facts = line_after(printed, "driver ");
    const char *error = line_after(printed, "driver-error ");
    char *rest;
    long version = strtol(facts ? facts : "", &rest, 10);
    long devices = strtol(rest, NULL, 10);
    bool has_gpu = version >= OLDEST_CUDA && devices > 0;
    if (error)
        say(exam, BROKEN, "driver",
            "install NVIDIA's driver, and give a container its GPUs; nvidia-smi must work", "%s", error);
    else if (!facts || WIFSIGNALED(status))
        say(exam, BROKEN, "driver", "run a CUDA program without the agent, to tell whether the driver works",
            "starting CUDA crashed or hung");
    else
        say(exam, has_gpu ? FINE : BROKEN, "driver",
            "use a driver for CUDA 12 or later, and check CUDA_VISIBLE_DEVICES",
            "CUDA %ld.%ld with %ld GPU%s", version / 1000, version % 1000 / 10, devices,
            tp_plural((unsigned long long)devices));
    return has_gpu;
}

// A CUPTI that only one kind of program finds is enough to record that kind.
static void check_cupti(struct examination *exam, const char *printed, const char *printed_elsewhere,
                        const char *who)
{
    const char *cupti = line_after(printed, CUPTI_LINE);
    const char *complaint = line_after(printed, AGENT_LINE);
    if (cupti)
        say(exam, FINE, "CUPTI", NULL, "%s: the agent starts with CUPTI %s", who, cupti);
    else
        say(exam, strstr(printed_elsewhere, CUPTI_LINE) ? DOUBTFUL : BROKEN, "CUPTI", CUPTI_FIX, "%s: %s",
            who, complaint ? complaint : "the driver did not start the agent");
}

// Whether it runs.
static bool check_python(struct examination *exam, const char *python, const char *printed)
{
    static const char fix[] = "use CPython 3.10 to 3.15, or name the program's interpreter with --python";
    const char *facts = line_after(printed, "python ");
    char *numbers = facts ? strchr(facts, ' ') : NULL;
    if (!numbers) {
        say(exam, DOUBTFUL, "Python", fix,
            "%s does not run; programs without Python are recorded all the same", python);
        return false;
    }
    const char *implementation = tp_text("%.*s", (int)(numbers - facts), facts);
    long major = strtol(numbers, &numbers, 10);
    long minor = strtol(numbers, NULL, 10);
    bool is_known = strcmp(implementation, "CPython") == 0 && major == 3 && minor >= OLDEST_PYTHON_MINOR &&
                    minor <= NEWEST_PYTHON_MINOR;
    say(exam, is_known ? FINE : DOUBTFUL, "Python", fix, "%s is %s %ld.%ld%s", python, implementation, major,
        minor, is_known ? "" : ", whose stacks the agent cannot read");
    return true;
}

static void check_settings(struct examination *exam, const char *printed)
{
    if (tp_collection_is_off())
        say(exam, BROKEN, "setting", "unset TPAGENT_COLLECT",
            "TPAGENT_COLLECT is off, so nothing is recorded");
    for (const char *at = printed; (at = strstr(at, AGENT_LINE)); at++) {
        const char *message = rest_of_line(at + strlen(AGENT_LINE));
        if (strstr(message, " is not valid"))
            say(exam, DOUBTFUL, "setting", NULL, "%s", message);
    }
    struct tp_complaint complaint;
    for (char **entry = environ; *entry; entry++)
        if (tp_is_unknown_variable(*entry, &complaint))
            say(exam, DOUBTFUL, "setting", NULL, "%s", complaint.text);
}

static void check_folder(struct examination *exam, const char *given)
{
    const char *pattern = tp_trace_pattern(given);
    const char *folder = pattern ? tp_fixed_folder(pattern) : NULL;
    int error = folder ? tp_check_writable(folder) : 0;
    if (folder && !error)
        say(exam, FINE, "folder", NULL, "%s can be written", pattern);
    else
        say(exam, BROKEN, "folder", "set TPAGENT_DIR to a folder that you can write",
            "cannot write to %s: %s", folder ? folder : "the working directory",
            error ? strerror(error) : "it is gone");
}

// Only the lines collector needs the counters, so a machine without them can record all the same.
static void check_counters(struct examination *exam)
{
    const char *restricted =
        line_after(tp_temporary(tp_read_text("/proc/driver/nvidia/params")), "RmProfilingAdminOnly:");
    const char *held = line_after(tp_temporary(tp_read_text("/proc/self/status")), "CapEff:");
    bool is_admin =
        held && strtoull(held, NULL, 16) & (UINT64_C(1) << CAP_SYS_ADMIN | UINT64_C(1) << CAP_PERFMON);
    if (restricted && (is_admin || strtol(restricted, NULL, 10) == 0))
        say(exam, FINE, "lines", NULL, "this user may read the GPU's performance counters");
    else if (restricted)
        say(exam, DOUBTFUL, "lines", TP_COUNTER_ACCESS_FIX,
            "this user may not read the GPU's performance counters, which only TPAGENT_COLLECT=all,lines "
            "needs");
}

static void start_agent_in_children(struct examination *exam, const char *python)
{
    const char *agent = exam->injected ? exam->injected : exam->own;
    tp_set_variable("CUDA_INJECTION64_PATH", agent ? agent : "");
    tp_set_variable("TPAGENT_LOG", "info");
    TP_SCOPED(tp_buffer) native = {0}, scripted = {0};
    const char *own_arguments[] = {"/proc/self/exe", "doctor", "--probe", NULL};
    int status = tp_capture_program(own_arguments, -1, PROBE_SECONDS, &native);
    bool agent_loads = check_agent(exam, tp_buffer_string(&native));
    bool has_gpu = check_driver(exam, native.data, status);

    bool can_start = agent_loads && has_gpu && !tp_collection_is_off();
    const char *python_arguments[] = {python, "-c", python_probe, can_start ? "cuda" : "version", NULL};
    tp_capture_program(python_arguments, -1, PROBE_SECONDS, &scripted);
    bool has_python = check_python(exam, python, tp_buffer_string(&scripted));
    if (can_start)
        check_cupti(exam, native.data, scripted.data, "without Python");
    else
        say(exam, DOUBTFUL, "CUPTI", NULL, "not checked, because the agent cannot start");
    if (can_start && has_python)
        check_cupti(exam, scripted.data, native.data, python);
    check_settings(exam, native.data);
}

static int examine(const struct tp_invocation *invocation)
{
    if (tp_option(invocation, "probe")->given)
        return probe();
    struct examination exam = {.injected = tp_variable("CUDA_INJECTION64_PATH"), .own = tp_find_own_agent()};
    start_agent_in_children(&exam, tp_option(invocation, "python")->text);
    check_counters(&exam);
    check_folder(&exam, tp_option(invocation, "output")->text);
    puts(exam.is_broken
             ? "\nThis machine cannot record yet. The commands that read a trace need none of the above."
             : "\nThis machine can record.");
    return exam.is_broken ? TP_EXIT_FAILED : TP_EXIT_OK;
}

static const struct tp_option option_table[] = {
    {"output", 'o', TP_OPTION_PATH, "TRACE",
     .help = "The trace folder to check. Default: the one that the agent would use."},
    {"python", 0, TP_OPTION_PATH, "PROGRAM", .value.text = "python3",
     .help = "The interpreter to check. Default: python3."},
    {"probe", 0, TP_OPTION_FLAG,
     .help = "Only start CUDA, as doctor's own child does, and print the raw answers."},
    {0},
};

const struct tp_command tp_command_doctor = {
    .name = "doctor",
    .usage = "[--python PROGRAM]",
    .summary = "Check what a recording needs, and name the fix for what is missing.",
    .description =
        "It starts CUDA with the agent in a child process, once alone and once under Python, and tries the "
        "trace folder. It exits 1 if a check fails.",
    .options = option_table,
    .checks_variables = true,
    .run = examine,
};
