#include "converters/util/program.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10,
    MAX_PRINTED_BYTES = 256 << 20,
};

char *tp_find_program(const char *name)
{
    const char *path = getenv("PATH");
    for (const char *folder = path ? path : "/usr/bin:/bin"; *folder; folder += *folder == ':') {
        size_t length = strcspn(folder, ":");
        TP_FREED char *candidate = tp_sprintf("%.*s/%s", (int)length, folder, name);
        struct stat status;
        if (length && stat(candidate, &status) == 0 && S_ISREG(status.st_mode) &&
            access(candidate, X_OK) == 0)
            return tp_strdup(candidate);
        folder += length;
    }
    return NULL;
}

// False if the deadline or the size limit came before the end.
static bool read_all(int fd, int64_t deadline_ns, struct tp_buffer *printed)
{
    for (int64_t left; (left = deadline_ns - tp_monotonic_ns()) > 0 && printed->size < MAX_PRINTED_BYTES;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)(left / TP_NS_PER_MS) + 1) <= 0)
            continue;
        ssize_t size = read(fd, tp_buffer_room(printed, READ_BYTES), READ_BYTES);
        if (size <= 0)
            return true;
        printed->size += (size_t)size;
    }
    return false;
}

int tp_capture_program(const char *const *arguments, int input, int timeout_seconds,
                       struct tp_buffer *printed)
{
    int pipe_ends[2];
    if (pipe2(pipe_ends, O_CLOEXEC) != 0)
        return -1;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, pipe_ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, pipe_ends[1], STDERR_FILENO);
    pid_t pid;
    int error = posix_spawnp(&pid, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(pipe_ends[1]);
    if (!error && !read_all(pipe_ends[0], tp_monotonic_ns() + timeout_seconds * TP_NS_PER_SECOND, printed))
        kill(pid, SIGKILL);
    close(pipe_ends[0]);
    errno = error;
    int status = -1;
    while (!error && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        ;
    return status;
}
