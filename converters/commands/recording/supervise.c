#include "converters/commands/recording/recording.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128,
};

struct inherited {
    sigset_t mask;
    struct sigaction on_child;
};

static void restore(const struct inherited *inherited)
{
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
}

// Returns 0, or the errno of a failed start.
static int start(const char *const *arguments, const struct inherited *inherited, pid_t *child)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return errno;
    *child = fork();
    int error = *child < 0 ? errno : 0;
    if (*child == 0) {
        restore(inherited);
        execvp(arguments[0], (char *const *)arguments);
        error = errno;
        _exit(write(failure[1], &error, sizeof error) < 0 ? EXIT_NOT_EXECUTABLE : EXIT_NOT_FOUND);
    }
    close(failure[1]);
    if (*child > 0 && read(failure[0], &error, sizeof error) == sizeof error)
        waitpid(*child, NULL, 0);
    close(failure[0]);
    return error;
}

// The terminal signals the whole process group, and a second Ctrl-C would cut short the command's clean-up.
static bool has_reached_child(const siginfo_t *signal, pid_t child)
{
    bool is_from_keyboard =
        signal->si_code == SI_KERNEL && (signal->si_signo == SIGINT || signal->si_signo == SIGQUIT);
    return is_from_keyboard ? getpgid(child) == getpgrp() : signal->si_pid == child;
}

static int wait_and_forward(pid_t child, const sigset_t *signals)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t signal;
        if (sigwaitinfo(signals, &signal) > 0 && signal.si_signo != SIGCHLD &&
            !has_reached_child(&signal, child))
            kill(child, signal.si_signo);
    }
    // One that came as the command ended must not replace its status.
    while (sigtimedwait(signals, NULL, &(struct timespec){0}) > 0)
        ;
    return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

int tp_supervise(const char *const *arguments, bool *started)
{
    static const int awaited[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < TP_COUNT(awaited); i++)
        sigaddset(&signals, awaited[i]);
    struct inherited inherited;
    sigprocmask(SIG_BLOCK, &signals, &inherited.mask);
    // An ignored SIGCHLD would discard the command's status.
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);

    pid_t child = 0;
    int error = start(arguments, &inherited, &child);
    int status = error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    if (error)
        tp_error("cannot run %s: %s", arguments[0], strerror(error));
    else
        status = wait_and_forward(child, &signals);
    restore(&inherited);
    *started = !error;
    return status;
}
