// A request is a file in each trace folder, with a random token. A process that obeys it leaves a file named
// after that token and itself among the folder's answers. proto/control.h has the formats. Other users may
// write to these folders, so no link in them is followed.
#include "converters/commands/cli/command.h"
#include "proto/control.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

// A process that has no segment yet cannot be expected, so it gets this long to answer unasked for.
#define SHORTEST_WAIT_NS (500 * TP_NS_PER_MS)
#define POLL_MICROSECONDS 20000

struct request {
    const char *token;
    // A set of the folders that processes write to.
    struct tp_map folders;
    // From each process to its answer, which is NULL for one that has neither ended nor answered.
    struct tp_map processes;
    size_t answered;
};

static void add_folder(struct request *request, const char *path, size_t length)
{
    while (length > 1 && path[length - 1] == '/')
        length--;
    tp_map_put(&request->folders, path, length);
}

// With %h or %r in TPAGENT_DIR, the processes write to folders below the one given.
static bool find_processes(struct request *request, const char *folder)
{
    TP_SCOPED_TRACE *trace =
        tp_trace_open(&folder, 1, NULL, TP_TRACE_EVERY_RUN | TP_TRACE_MAY_BE_EMPTY | TP_TRACE_QUIET);
    add_folder(request, folder, strlen(folder));
    for (size_t i = 0; trace && i < trace->processes.count; i++) {
        const struct tp_process *process = trace->processes.items[i];
        const char *path = process->segments.items[0].path;
        if (!process->end) {
            tp_map_put_text(&request->processes, process->header->process);
            add_folder(request, path, (size_t)(tp_base_name(path) - path));
        }
    }
    return trace != NULL;
}

// Whoever may write the trace folder may answer, as when an operator controls another user's job.
static bool make_answers_folder(int folder)
{
    struct stat status;
    if (fstat(folder, &status) != 0)
        return false;
    if (mkdirat(folder, TP_ANSWERS_FOLDER, 0700) != 0)
        return errno == EEXIST;
    TP_CLOSED int answers =
        openat(folder, TP_ANSWERS_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (answers < 0)
        return false;
    bool is_shared = fchown(answers, status.st_uid, status.st_gid) == 0 ||
                     fchown(answers, (uid_t)-1, status.st_gid) == 0 || status.st_mode & S_IWOTH;
    return !is_shared || fchmod(answers, status.st_mode & 07777) == 0;
}

static bool write_request(int folder, const char *token, const char *line)
{
    const char *temporary = tp_text("." TP_CONTROL_FILE ".%s", token);
    int file = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = file >= 0 && fchmod(file, 0644) == 0 && dprintf(file, "%s", line) > 0;
    written =
        file >= 0 && close(file) == 0 && written && renameat(folder, temporary, folder, TP_CONTROL_FILE) == 0;
    int error = errno;
    if (!written)
        unlinkat(folder, temporary, 0);
    errno = error;
    return written;
}

// Returns how many folders took it.
static size_t send_request(struct request *request, const char *line)
{
    size_t sent = 0;
    TP_EACH(path, request->folders.entries) {
        TP_CLOSED int folder = open(path->key, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0 && make_answers_folder(folder) && write_request(folder, request->token, line))
            sent++;
        else
            tp_error("cannot control the processes of %s: %s", path->key, strerror(errno));
    }
    return sent;
}

// The file's first line, for the caller to free. It is empty if the file cannot be read.
static char *read_line(int folder, const char *name)
{
    char line[128] = "";
    TP_CLOSED int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || read(file, line, sizeof line - 1) < 0)
        line[0] = '\0';
    return tp_memdup(line, strcspn(line, "\n"));
}

// Or a process that has yet to load a kernel would obey it later. Another ctl's request stays.
static void withdraw_request(const struct request *request, const char *folder)
{
    const char *path = tp_text("%s/" TP_CONTROL_FILE, folder);
    TP_FREED char *line = read_line(AT_FDCWD, path);
    if (tp_starts_with(line, request->token))
        unlink(path);
}

static void collect_answers(struct request *request, const char *folder)
{
    TP_FREED char *path = tp_sprintf("%s/" TP_ANSWERS_FOLDER, folder);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return;
    for (const struct dirent *file; (file = readdir(listing));) {
        if (!tp_starts_with(file->d_name, request->token) || file->d_name[TP_CONTROL_TOKEN_DIGITS] != '.')
            continue;
        struct tp_map_entry *process =
            tp_map_put_text(&request->processes, file->d_name + TP_CONTROL_TOKEN_DIGITS + 1);
        if (!process->value) {
            process->value = read_line(fd, file->d_name);
            request->answered++;
        }
        unlinkat(fd, file->d_name, 0);
    }
    closedir(listing);
}

static void await_answers(struct request *request, double timeout)
{
    int64_t start_ns = tp_monotonic_ns();
    for (int64_t waited_ns = 0; (double)waited_ns < timeout * TP_NS_PER_SECOND;) {
        usleep(POLL_MICROSECONDS);
        TP_EACH(folder, request->folders.entries)
            collect_answers(request, folder->key);
        waited_ns = tp_monotonic_ns() - start_ns;
        if (waited_ns >= SHORTEST_WAIT_NS && request->answered &&
            request->answered == request->processes.entries.count)
            return;
    }
}

static int by_key(const void *left, const void *right)
{
    return strverscmp(((const struct tp_map_entry *)left)->key, ((const struct tp_map_entry *)right)->key);
}

static void print_answer(const char *process, char *answer)
{
    char *numbers = answer;
    const char *state = strsep(&numbers, " ");
    if (!numbers) {
        tp_print_line("%s: answered, but the answer cannot be read", process);
        return;
    }
    long rank = strtol(numbers, &numbers, 10);
    unsigned long long runs = strtoull(numbers, NULL, 10);
    tp_print_line("%s: %s, %llu kernel run%s%s", process, state, runs, tp_plural(runs),
                  rank >= 0 ? tp_text(", rank %ld", rank) : "");
}

static int conclude(struct request *request, const char *folder, double timeout)
{
    if (!request->answered) {
        TP_EACH(path, request->folders.entries)
            withdraw_request(request, path->key);
        return tp_error(
            "no process answered within %g s, so the request is withdrawn: none is recording to %s, or "
            "has loaded a kernel yet",
            timeout, folder);
    }
    // Sorting ends the map's use for look-ups.
    TP_SORT(request->processes.entries, by_key);
    const char *silent = NULL;
    TP_EACH(process, request->processes.entries) {
        if (process->value)
            print_answer(process->key, process->value);
        else
            silent = process->key;
    }
    printf("%zu process%s answered\n", request->answered, request->answered == 1 ? "" : "es");
    if (silent)
        tp_warn("%zu more, such as %s, did not answer: killed, or stopped or slow and yet to obey",
                request->processes.entries.count - request->answered, silent);
    return TP_EXIT_OK;
}

static int control(const struct tp_invocation *invocation)
{
    const char *folder = invocation->operands[0];
    TP_FREED char *verb = tp_lower_case(invocation->operands[1]);
    if (!tp_equals_any(verb, TP_WORDS("start", "stop", "flush", "status")))
        return tp_usage_error("the request must be start, stop, flush or status, not '%s'",
                              invocation->operands[1]);
    const struct tp_option_value *duration = tp_option(invocation, "for");
    double timeout = tp_option(invocation, "timeout")->real;
    if (duration->given && !tp_equals_any(verb, TP_WORDS("start", "stop")))
        return tp_usage_error("--for goes with start and stop only");
    if (duration->given && duration->real == 0)
        return tp_usage_error("--for takes a time above 0, such as 10s");

    uint64_t random;
    if (getrandom(&random, sizeof random, 0) < 0)
        return tp_error("cannot make a token: %s", strerror(errno));
    struct request request = {.token = tp_text("%016" PRIx64, random)};
    const char *line = tp_text("%s %s %.0f\n", request.token, verb, ceil(duration->real * 1000));
    int status = TP_EXIT_FAILED;
    if (find_processes(&request, folder) && send_request(&request, line)) {
        await_answers(&request, timeout);
        status = conclude(&request, folder, timeout);
    }
    tp_map_release(&request.folders);
    tp_map_free(&request.processes, free);
    return status;
}

static const struct tp_option option_table[] = {
    {"for", 0, TP_OPTION_SECONDS, "TIME",
     .help = "Undo start or stop after this long, such as 10s. The command does not wait for that."},
    {"timeout", 0, TP_OPTION_SECONDS, "TIME", .value.real = 3,
     .help = "How long to wait for answers. Default: 3s."},
    {0},
};

const struct tp_command tp_command_ctl = {
    .name = "ctl",
    .usage = "TRACE start|stop|flush|status [--for TIME]",
    .summary = "Control the running processes that record to a folder.",
    .description =
        "The request goes through the folder, so it reaches every host that shares it, and only someone "
        "who may write there can make one. ctl lists the processes that answered, and exits 1 if none did.",
    .options = option_table,
    .min_operands = 2,
    .max_operands = 2,
    .run = control,
};
