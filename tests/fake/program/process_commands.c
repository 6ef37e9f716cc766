// Commands for control flow, threads, processes, plug-ins and measuring.
#include "tests/fake/hooks.h"
#include "tests/fake/program/script.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_THREADS = 256,
    AWAIT_TIMEOUT_MS = 20000,
    FRAME_ALIGNMENT = 16,
};

static void run_repeat(const struct statement *statement)
{
    uint64_t outer = loop_index;
    uint64_t count = number(word(statement, 1));
    for (uint64_t i = 0; i < count; i++) {
        loop_index = i;
        run_body(statement);
    }
    loop_index = outer;
}

static void run_during(const struct statement *statement)
{
    uint64_t outer = loop_index;
    uint64_t end = fake_now() + number(word(statement, 1)) * 1000000;
    for (uint64_t i = 0; fake_now() < end; i++) {
        loop_index = i;
        run_body(statement);
    }
    loop_index = outer;
}

static void run_until(const struct statement *statement)
{
    uint64_t end = fake_now() + AWAIT_TIMEOUT_MS * UINT64_C(1000000);
    while (fake_get(word(statement, 1)) < number(word(statement, 2))) {
        if (fake_now() > end)
            fail("waited in vain for", word(statement, 1));
        run_body(statement);
    }
}

// Frames with names that a test can look for. alpha and beta have one size, so only the return addresses tell
// their stacks apart; elastic has a size that the script chooses.
static void descend(const struct statement *statement, const char *path);

#define FRAME(name, setup)                                                                                   \
    __attribute__((noinline)) static void name(const struct statement *statement, const char *path)          \
    {                                                                                                        \
        setup;                                                                                               \
        descend(statement, path);                                                                            \
        __asm__ volatile("# " #name ::: "memory");                                                           \
    }

FRAME(frame_alpha, )
FRAME(frame_beta, )
FRAME(frame_elastic, char room[(option_number(statement, "room", 0) + 1) * FRAME_ALIGNMENT];
      __asm__ volatile("" ::"r"(room)
                       : "memory"))

static void descend(const struct statement *statement, const char *path)
{
    if (!*path)
        run_body(statement);
    else
        (*path == 'a' ? frame_alpha : *path == 'b' ? frame_beta : frame_elastic)(statement, path + 1);
}

static void run_via(const struct statement *statement)
{
    descend(statement, statement->words[1] ? statement->words[1] : "");
}

struct thread {
    const struct statement *statement;
    uint64_t index, loop_index;
};

static void *run_thread(void *argument)
{
    struct thread thread = *(struct thread *)argument;
    free(argument);
    thread_index = thread.index;
    loop_index = thread.loop_index;
    run_body(thread.statement);
    atomic_fetch_add(&fake_values[FAKE_threads_finished], 1);
    return NULL;
}

static void run_threads(const struct statement *statement)
{
    pthread_t threads[MAX_THREADS];
    uint64_t count = number(word(statement, 1));
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    uint64_t stack_bytes = option_number(statement, "stack", 0);
    if (stack_bytes && pthread_attr_setstacksize(&attributes, stack_bytes) != 0)
        fail("the stack is too small", word(statement, 1));
    for (uint64_t i = 0; i < count; i++) {
        struct thread *thread = malloc(sizeof *thread);
        if (!thread || i == MAX_THREADS)
            fail("too many threads", word(statement, 1));
        *thread = (struct thread){statement, i, loop_index};
        if (pthread_create(&threads[i], &attributes, run_thread, thread) != 0)
            fail("too many threads", word(statement, 1));
    }
    pthread_attr_destroy(&attributes);
    for (uint64_t i = 0; i < count; i++) {
        if (option_number(statement, "detach", 0))
            pthread_detach(threads[i]);
        else
            pthread_join(threads[i], NULL);
    }
}

static void run_fork(const struct statement *statement)
{
    pid_t child = fork();
    if (child == 0) {
        run_body(statement);
        exit(0);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
        fail("fork", strerror(errno));
    if (status != 0)
        printf("child status %d\n", status);
}

static void run_exec(const struct statement *statement)
{
    execv(word(statement, 1), statement->words + 1);
    fail(word(statement, 1), strerror(errno));
}

static void run_registered(int status, void *statement)
{
    run_body(statement);
}

static void run_atexit(const struct statement *statement)
{
    on_exit(run_registered, (void *)statement);
}

static const struct statement *destructor;

__attribute__((destructor)) static void run_deferred(void)
{
    if (destructor)
        run_body(destructor);
}

static void run_destructor(const struct statement *statement)
{
    destructor = statement;
}

static void run_exit(const struct statement *statement)
{
    (option_number(statement, "now", 0) ? _exit : exit)((int)number(word(statement, 1)));
}

static void run_raise(const struct statement *statement)
{
    kill(getpid(), (int)number(word(statement, 1)));
}

// Blocks the signal in this thread alone, so it would end the program if another thread took it.
static void run_block(const struct statement *statement)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, (int)number(word(statement, 1)));
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static void run_sigwait(const struct statement *statement)
{
    sigset_t blocked;
    int received = 0;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    sigwait(&blocked, &received);
    printf("signal %d\n", received);
}

static void run_sleep(const struct statement *statement)
{
    usleep((useconds_t)(number(word(statement, 1)) * 1000));
}

static void await(const char *name, uint64_t least, uint64_t most)
{
    for (int waited = 0;; waited++) {
        uint64_t value = fake_get(name);
        if (value >= least && value <= most)
            return;
        if (waited == AWAIT_TIMEOUT_MS)
            fail("waited in vain for", name);
        usleep(1000);
    }
}

static void run_await(const struct statement *statement)
{
    uint64_t value = number(word(statement, 2));
    await(word(statement, 1), value, value);
}

static void run_await_more(const struct statement *statement)
{
    await(word(statement, 1), fake_get(word(statement, 1)) + number(word(statement, 2)), UINT64_MAX);
}

static void run_echo(const struct statement *statement)
{
    puts(word(statement, 1));
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void run_time(const struct statement *statement)
{
    const clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_THREAD_CPUTIME_ID, CLOCK_PROCESS_CPUTIME_ID};
    uintmax_t spent[3];
    for (size_t i = 0; i < 3; i++)
        spent[i] = read_clock(clocks[i]);
    run_body(statement);
    for (size_t i = 0; i < 3; i++)
        spent[i] = read_clock(clocks[i]) - spent[i];
    printf("wall_ns %ju\nthread_ns %ju\nprocess_ns %ju\n", spent[0], spent[1], spent[2]);
}

static void run_now(const struct statement *statement)
{
    printf("now_ns %ju\n", (uintmax_t)fake_now());
}

static void *load_plugin(const char *name)
{
    void *plugin = named(name);
    if (plugin)
        return plugin;
    char path[4096];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path / 2);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash)
        fail("cannot find the program's folder", name);
    (void)snprintf(slash, sizeof path / 2, "/lib%s.so", name);
    if (!(plugin = dlopen(path, RTLD_LAZY)))
        fail(name, dlerror());
    give_name(name, plugin);
    return plugin;
}

void *plugin_function(const char *name, const char *function)
{
    void *found = dlsym(load_plugin(name), function);
    if (!found)
        fail(name, function);
    return found;
}

static void run_plugin(const struct statement *statement)
{
    load_plugin(word(statement, 1));
}

static void run_call(const struct statement *statement)
{
    void (*function)(uint64_t) = (void (*)(uint64_t))plugin_function(word(statement, 1), word(statement, 2));
    function(statement->count > 3 ? number(word(statement, 3)) : 0);
}

const struct command process_commands[] = {
    {"repeat", run_repeat, true},
    {"during", run_during, true},
    {"until", run_until, true},
    {"via", run_via, true},
    {"threads", run_threads, true},
    {"fork", run_fork, true},
    {"atexit", run_atexit, true},
    {"destructor", run_destructor, true},
    {"time", run_time, true},
    {"exec", run_exec},
    {"exit", run_exit},
    {"raise", run_raise},
    {"block", run_block},
    {"sigwait", run_sigwait},
    {"sleep", run_sleep},
    {"await", run_await},
    {"await-more", run_await_more},
    {"echo", run_echo},
    {"now", run_now},
    {"plugin", run_plugin},
    {"call", run_call},
    {0},
};
