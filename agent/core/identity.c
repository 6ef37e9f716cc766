#include "agent/core/identity.h"

#include "agent/core/files.h"
#include "agent/core/log.h"
#include "agent/core/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

struct tp_identity tp_identity;

#define SET(field, ...) ((void)snprintf(tp_identity.field, sizeof tp_identity.field, __VA_ARGS__))

static const char *either(const char *value, const char *fallback)
{
    return value ? value : fallback;
}

static int32_t whole_number(const char *name)
{
    const char *text = tp_getenv(name);
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : -1;
    return number >= 0 && number <= INT32_MAX && end != text && !end[strspn(end, " \t\r\n")] ? (int32_t)number
                                                                                             : -1;
}

static void read_rank(void)
{
    // The innermost launcher first: mpirun's ranks inherit the SLURM_PROCID of the script or daemon that
    // started them. Not SLURM_NTASKS: a batch script sees it too, and runs only once.
    static const char *const launchers[][2] = {
        {"RANK", "WORLD_SIZE"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
        {"JOB_COMPLETION_INDEX", "WORLD_SIZE"},
    };
    tp_identity.rank = -1;
    for (size_t i = 0; i < TP_COUNT(launchers) && tp_identity.rank < 0; i++) {
        tp_identity.rank = whole_number(launchers[i][0]);
        int32_t size = whole_number(launchers[i][1]);
        if (tp_identity.rank >= 0 && size > 0)
            tp_identity.world_size = (uint32_t)size;
    }
}

static void read_slurm_run(const char *job)
{
    const char *attempt = either(tp_getenv("SLURM_RESTART_COUNT"), "0");
    const char *launch = either(tp_getenv("PMIX_NAMESPACE"), tp_getenv("OMPI_MCA_ess_base_jobid"));
    // Slurm numbers the batch and interactive steps below 0 or above 2^31, if at all.
    int32_t step = whole_number("SLURM_STEP_ID");
    // Open MPI starts the ranks of its own node in the batch step, and the others in a step of its daemons.
    if (tp_getenv("OMPI_COMM_WORLD_RANK"))
        SET(run, "%s.%s.mpirun%s%s", job, attempt, launch ? "-" : "", either(launch, ""));
    else if (step < 0)
        SET(run, "%s.%s.batch", job, attempt);
    else
        SET(run, "%s.%s.%" PRId32, job, attempt, step);
}

static void read_job_and_run(void)
{
    const char *slurm = tp_getenv("SLURM_JOB_ID");
    const char *other = either(tp_getenv("PBS_JOBID"), tp_getenv("LSB_JOBID"));
    const char *array = tp_getenv("SLURM_ARRAY_JOB_ID");
    const char *task = tp_getenv("SLURM_ARRAY_TASK_ID");
    const char *job = tp_getenv("TPAGENT_JOB");
    if (!job && array && task)
        SET(job, "%s_%s", array, task);
    else
        SET(job, "%s", either(job, either(slurm, either(other, ""))));

    static const char *const restart_counts[] = {"SLURM_RESTART_COUNT", "TORCHELASTIC_RESTART_COUNT"};
    for (size_t i = 0; i < TP_COUNT(restart_counts); i++)
        tp_identity.restarts +=
            whole_number(restart_counts[i]) > 0 ? (uint32_t)whole_number(restart_counts[i]) : 0;

    const char *run = tp_getenv("TPAGENT_RUN");
    if (!run && slurm)
        read_slurm_run(slurm);
    else
        SET(run, "%s", either(run, either(other, "")));
}

// Job and host names are the user's text, and must stay one harmless part of a path.
static void make_file_name(char *name)
{
    for (char *at = name; *at; at++)
        if (*at == '/' || (unsigned char)*at < ' ' || (*at == '.' && at == name))
            *at = '_';
}

static void read_host(void)
{
    const char *node = tp_getenv("SLURMD_NODENAME");
    if (node)
        SET(host, "%s", node);
    else if (gethostname(tp_identity.host, sizeof tp_identity.host - 1) != 0 || !tp_identity.host[0])
        SET(host, "unknown");
    tp_identity.pid = (uint32_t)getpid();
    if (getrandom(&tp_identity.random, sizeof tp_identity.random, GRND_NONBLOCK) != sizeof tp_identity.random)
        tp_identity.random = tp_mix(tp_clock_ns(CLOCK_REALTIME), tp_identity.pid);
    SET(process, "%s.%" PRIu32 ".%08" PRIx32, tp_identity.host, tp_identity.pid,
        (uint32_t)tp_identity.random);
    make_file_name(tp_identity.process);
}

// Reads Python's command line. Options can be joined, as in -uc, and a value can follow its letter directly.
static const char *find_script(const char *program, const char *end)
{
    bool is_value = true;
    for (const char *word = program; word < end; word += strlen(word) + 1) {
        if (is_value) {
            is_value = false;
        } else if (word[0] != '-') {
            return word;
        } else if (word[1] == '-') {
            is_value = strcmp(word, "--check-hash-based-pycs") == 0;
        } else {
            const char *letter = word + strcspn(word, "cmWX");
            if (!word[1] || *letter == 'c')
                return NULL;
            if (*letter == 'm' && letter[1])
                return letter + 1;
            is_value = *letter && *letter != 'm' && !letter[1];
        }
    }
    return NULL;
}

// Arguments can hold secrets, so only the script or module that Python runs is kept.
static void read_command(void)
{
    const char *name = program_invocation_name;
    // A program that sets its title writes over its name, and the title may repeat its arguments.
    if (strchr(name, ' ') && access(name, F_OK) != 0) {
        char first_word[PATH_MAX];
        (void)snprintf(first_word, sizeof first_word, "%.*s", (int)strcspn(name, " "), name);
        SET(command, "%.*s", (int)sizeof tp_identity.command - 1, tp_base_name(first_word));
        return;
    }
    SET(command, "%s", tp_base_name(name));
    struct tp_bytes line = {0};
    if (tp_starts_with(tp_identity.command, "python") &&
        tp_read_file(AT_FDCWD, "/proc/self/cmdline", 0, 1 << 20, &line)) {
        const char *script = find_script((const char *)line.data, (const char *)line.data + line.size);
        if (script)
            SET(command, "%s %s", tp_base_name(name), tp_base_name(script));
    }
    tp_bytes_free(&line);
}

static void read_environment(void)
{
    static const char *const allowed[] = {
        "CUDA_VISIBLE_DEVICES",      "CUDA_MODULE_LOADING",
        "CUDA_LAUNCH_BLOCKING",      "LOCAL_RANK",
        "TRITON_FULL_PYTHON_SOURCE", "TRITON_MAX_SOURCE_SIZE",
        "TRITON_TRACE_GZIP",         "TRITON_TRACE_COMPRESSION",
        "TRITONPARSE_DUMP_SASS",     "TRITONPARSE_DERIVED_ARTIFACTS",
    };
    _Static_assert(TP_COUNT(allowed) <= TP_COUNT(tp_identity.environment), "room for each variable");
    for (size_t i = 0; i < TP_COUNT(allowed); i++) {
        const char *value = tp_getenv(allowed[i]);
        if (value) {
            size_t index = tp_identity.environment_count++;
            tp_identity.environment[index].name = allowed[i];
            SET(environment[index].value, "%s", value);
        }
    }
}

static bool expand_placeholder(char letter, char value[TP_NAME_BYTES])
{
    const char *text = letter == 'h'   ? tp_identity.host
                       : letter == 'j' ? tp_identity.job
                       : letter == 'u' ? tp_identity.user
                       : letter == 'r' ? ""
                       : letter == '%' ? "%"
                                       : NULL;
    if (!text)
        return false;
    if (letter == 'r' && tp_identity.rank >= 0)
        snprintf(value, TP_NAME_BYTES, "%" PRId32, tp_identity.rank);
    else
        snprintf(value, TP_NAME_BYTES, "%s", *text ? text : "none");
    make_file_name(value);
    return true;
}

static bool read_folder(void)
{
    const char *pattern =
        either(tp_getenv("TPAGENT_DIR"), either(tp_getenv("TRITON_TRACE"), "tpagent-trace"));
    char *folder = tp_identity.folder;
    const char *home = tp_getenv("HOME");
    if (home && tp_starts_with(pattern, "~/")) {
        SET(folder, "%s", home);
        pattern += 2;
    } else if (pattern[0] != '/' && !getcwd(folder, PATH_MAX)) {
        tp_error_once("cannot record to %s: the working directory is gone (%m)", pattern);
        return false;
    }
    size_t length = strlen(folder);
    if (length > 0 && folder[length - 1] != '/')
        folder[length++] = '/';
    for (const char *at = pattern; *at; at++) {
        char value[TP_NAME_BYTES] = {*at};
        if (*at == '%' && expand_placeholder(at[1], value))
            at++;
        if (length + strlen(value) >= PATH_MAX) {
            tp_error_once("cannot record: TPAGENT_DIR is too long");
            return false;
        }
        length = (size_t)(stpcpy(folder + length, value) - folder);
    }
    while (length > 1 && folder[length - 1] == '/')
        folder[--length] = '\0';
    return true;
}

// The start is the 22nd field, in ticks since the machine's. The second is a name, which may hold anything.
static uint64_t read_age(void)
{
    enum {
        START_FIELD = 22,
    };
    struct tp_bytes status = {0};
    const char *field = tp_read_file(AT_FDCWD, "/proc/self/stat", 0, PATH_MAX, &status)
                            ? strrchr((const char *)status.data, ')')
                            : NULL;
    for (int number = 2; field && number < START_FIELD; number++)
        field = strchr(field + 1, ' ');
    uint64_t start_ns = field ? strtoull(field, NULL, 10) * (TP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)) : 0;
    tp_bytes_free(&status);
    // From the kernel, as the start is: a preloaded library such as libfaketime moves only libc's clock.
    struct timespec now = {0};
    syscall(SYS_clock_gettime, CLOCK_BOOTTIME, &now);
    uint64_t now_ns = (uint64_t)now.tv_sec * TP_SECOND + (uint64_t)now.tv_nsec;
    return start_ns && start_ns < now_ns ? now_ns - start_ns : 0;
}

bool tp_identity_read(void)
{
    tp_identity.start_ns = tp_now();
    tp_identity.age_ns = read_age();
    // Not getpwuid: it can load plug-ins and wait on a directory server.
    const char *user = either(tp_getenv("USER"), tp_getenv("LOGNAME"));
    if (user)
        SET(user, "%s", user);
    else
        SET(user, "%u", getuid());
    read_host();
    read_rank();
    read_job_and_run();
    read_command();
    read_environment();
    return read_folder();
}
