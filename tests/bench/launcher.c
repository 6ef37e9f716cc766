// The benchmark's C worker: launches an empty kernel through the driver, from under 16 frames of its own.
//
//   launcher wall|cpu [IMAGE KERNEL]
//
// It prints "PID NANOSECONDS" once its first kernel has ended, and then answers each line of standard input:
//
//   c-launch, c-threads   nanoseconds a launch, on one thread and on each of eight
//   paced                 launches at 200,000 a second for two seconds, and prints how many it made
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// Loaded at run time, so that one binary serves the real driver and the fake one.
#define DRIVER_FUNCTIONS(X)                                                                                  \
    X(Init)                                                                                                  \
    X(DevicePrimaryCtxRetain)                                                                                \
    X(CtxSetCurrent)                                                                                         \
    X(ModuleLoad)                                                                                            \
    X(ModuleLoadData)                                                                                        \
    X(ModuleGetFunction)                                                                                     \
    X(StreamCreate)                                                                                          \
    X(StreamSynchronize)                                                                                     \
    X(LaunchKernel)

enum {
    THREADS = 8,
    // Short enough that the driver's queue never fills, so that the host's cost alone is timed.
    BATCH = 250,
    BATCHES = 8,
    THREAD_BATCHES = 2,
    // With main, the C library's three and the two below, that makes 16.
    DEPTH = 10,
    PACE_NS = 5000,
    PACED_LAUNCHES = 400000,
};

static const char empty_kernel[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                                   ".visible .entry empty(.param .u64 a, .param .u32 b) { ret; }\n";

static struct {
#define DECLARE(name) __typeof__ (&cu##name)(name);
    DRIVER_FUNCTIONS(DECLARE)
} cu;

static CUcontext context;
static CUfunction function;
static clockid_t timer = CLOCK_MONOTONIC;
static pthread_barrier_t turn, batch_start;

#define CHECK(call) check((int)(call), #call)

static void check(int status, const char *call)
{
    if (status) {
        fprintf(stderr, "launcher: %s gave %d\n", call, status);
        _exit(1);
    }
}

static int64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

// Returns the nanoseconds that a batch of launches took.
__attribute__((noinline)) static int64_t launch_batch(CUstream stream, int depth) // NOLINT(misc-no-recursion)
{
    if (depth > 0) {
        // Volatile, or the call would become a jump and leave no frame.
        volatile int64_t taken = launch_batch(stream, depth - 1);
        return taken;
    }
    uint64_t zero = 0;
    void *parameters[] = {&zero, &zero};
    int64_t start = now(timer);
    for (int i = 0; i < BATCH; i++)
        CHECK(cu.LaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL));
    return now(timer) - start;
}

// The first batch is not timed: it wins the GPU and the CPU's caches back from the worker before.
__attribute__((noinline)) static double time_launches(CUstream stream, int batches,
                                                      pthread_barrier_t *together)
{
    int64_t total = 0;
    for (int i = 0; i <= batches; i++) {
        if (together)
            pthread_barrier_wait(together);
        int64_t taken = launch_batch(stream, DEPTH);
        total += i ? taken : 0;
        CHECK(cu.StreamSynchronize(stream));
    }
    return (double)total / (batches * BATCH);
}

static CUstream new_stream(void)
{
    CUstream stream;
    CHECK(cu.CtxSetCurrent(context));
    CHECK(cu.StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static void *take_turns(void *result)
{
    CUstream stream = new_stream();
    for (;;) {
        pthread_barrier_wait(&turn);
        *(double *)result = time_launches(stream, THREAD_BATCHES, &batch_start);
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

// The threads stay, so that only the first turn pays for their start.
static double time_threads(void)
{
    static double results[THREADS];
    static pthread_t threads[THREADS];
    if (!threads[0]) {
        pthread_barrier_init(&turn, NULL, THREADS + 1);
        pthread_barrier_init(&batch_start, NULL, THREADS);
        for (int i = 0; i < THREADS; i++)
            CHECK(pthread_create(&threads[i], NULL, take_turns, &results[i]));
    }
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    double sum = 0;
    for (int i = 0; i < THREADS; i++)
        sum += results[i];
    return sum / THREADS;
}

static double launch_at_pace(CUstream stream)
{
    int64_t start = now(CLOCK_MONOTONIC);
    for (int64_t made = 0; made < PACED_LAUNCHES; made += BATCH) {
        while (now(CLOCK_MONOTONIC) < start + made * PACE_NS)
            continue;
        launch_batch(stream, DEPTH);
    }
    CHECK(cu.StreamSynchronize(stream));
    return PACED_LAUNCHES;
}

static void load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    CHECK(!library);
#define RESOLVE(name) CHECK(!(*(void **)&cu.name = dlsym(library, "cu" #name)));
    DRIVER_FUNCTIONS(RESOLVE)
}

int main(int argc, char **argv)
{
    int64_t start = now(CLOCK_MONOTONIC);
    if (argc != 2 && argc != 4) {
        fputs("usage: launcher wall|cpu [IMAGE KERNEL]\n", stderr);
        return 2;
    }
    if (!strcmp(argv[1], "cpu"))
        timer = CLOCK_THREAD_CPUTIME_ID;
    CUmodule module;
    load_driver();
    CHECK(cu.Init(0));
    CHECK(cu.DevicePrimaryCtxRetain(&context, 0));
    CUstream stream = new_stream();
    CHECK(argc == 4 ? cu.ModuleLoad(&module, argv[2]) : cu.ModuleLoadData(&module, empty_kernel));
    CHECK(cu.ModuleGetFunction(&function, module, argc == 4 ? argv[3] : "empty"));
    launch_batch(stream, DEPTH);
    CHECK(cu.StreamSynchronize(stream));
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d %lld\n", getpid(), (long long)(now(CLOCK_MONOTONIC) - start));

    char line[32];
    while (fgets(line, sizeof line, stdin)) {
        if (!strcmp(line, "c-threads\n"))
            printf("%.1f\n", time_threads());
        else if (!strcmp(line, "paced\n"))
            printf("%.0f\n", launch_at_pace(stream));
        else
            printf("%.1f\n", time_launches(stream, BATCHES, NULL));
    }
    return 0;
}
