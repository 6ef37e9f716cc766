// The sampler's thread. It sends no signal, never takes the GIL, and reads Python's memory through the
// kernel.
#include "agent/sources/source.h"

#include "agent/context/python/stack.h"
#include "agent/context/python/threads.h"
#include "agent/core/identity.h"
#include "agent/core/log.h"
#include "agent/core/settings.h"
#include "agent/core/worker.h"
#include "agent/sources/host/conditions.h"
#include "agent/sources/host/pace.h"
#include "agent/sources/host/round.h"

// How soon the usual rate returns when a quiet program calls the driver again.
#define LONGEST_SLEEP (100 * TP_MILLISECOND)

enum {
    // Reading the thread's CPU time is a system call.
    ROUNDS_IN_A_COSTING = 16,
};

static struct {
    struct tp_worker worker;
    // The control thread's own.
    bool has_tried_to_start;
    atomic_bool is_recording;

    // The rest is the sampler thread's own.
    struct tp_interpreter interpreter;
    struct tp_stack_reader reader;
    uint64_t random;
    uint64_t driver_calls;
    uint64_t last_driver_call_ns;
    unsigned rounds;
    uint64_t cpu_ns;
    uint64_t round_cpu_ns;
} sampler;

static uint64_t random_below(uint64_t limit)
{
    return tp_mix(tp_identity.random, sampler.random++) % limit;
}

// Returns whether the program has called the driver since the last look.
static bool look_for_driver_calls(uint64_t now_ns)
{
    uint64_t calls = 0;
    for (struct tp_thread *thread = tp_threads(); thread; thread = thread->next)
        calls += tp_python_thread_of(thread).driver_calls;
    if (calls == sampler.driver_calls)
        return false;
    sampler.driver_calls = calls;
    sampler.last_driver_call_ns = now_ns;
    return true;
}

static uint64_t period_at(uint64_t now_ns)
{
    return tp_sample_period(sampler.round_cpu_ns, now_ns - tp_min(now_ns, sampler.last_driver_call_ns));
}

static void count_cost_of_round(void)
{
    if (++sampler.rounds % ROUNDS_IN_A_COSTING)
        return;
    uint64_t cpu_ns = (uint64_t)tp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    sampler.round_cpu_ns = (cpu_ns - sampler.cpu_ns) / ROUNDS_IN_A_COSTING;
    sampler.cpu_ns = cpu_ns;
}

static bool find_interpreter(void)
{
    int readable = 0;
    if (!tp_memory_read(&(int){0}, &readable, sizeof readable)) {
        tp_warn_once(
            "this system refuses process_vm_readv (%m): Python is not sampled, so idle time has no line");
        return false;
    }
    sampler.interpreter.cancellation_handlers = tp_find_cancellation_handlers();
    if (!sampler.interpreter.cancellation_handlers)
        tp_warn_once("cannot find which threads wait for the GIL, for lack of a spare thread or a known "
                     "libc: Python is not sampled, so idle time has no line");
    else if (tp_interpreter_find(&sampler.interpreter))
        return true;
    // A short program may have begun to finalise the interpreter, which frees what is sought.
    else if (tp_py.Py_IsInitialized())
        tp_warn_once(
            "the GIL and the garbage collector of Python %s are not laid out as expected: Python is not "
            "sampled, so idle time has no line",
            tp_identity.python_version);
    return false;
}

// False if sampling cannot work.
static bool run_round(void)
{
    struct tp_thread *own = tp_thread();
    // Until it uses the GPU, a process may never have a trace.
    if (!own || !sampler.last_driver_call_ns || !tp_python_frames_are_readable())
        return true;
    if (!sampler.interpreter.gil && !find_interpreter())
        return false;
    tp_sample_threads(own, &sampler.reader, &sampler.interpreter);
    return true;
}

// Intervals are random, so that they cannot fall into step with the program. False if sampling cannot work.
static bool sample_while_recording(void)
{
    uint64_t now_ns = tp_now();
    uint64_t due_ns = now_ns + random_below(tp_sample_period(sampler.round_cpu_ns, 0));
    for (;;) {
        tp_worker_sleep(&sampler.worker, tp_min(due_ns, now_ns + LONGEST_SLEEP));
        if (!tp_load_relaxed(&sampler.is_recording))
            return true;
        now_ns = tp_now();
        if (look_for_driver_calls(now_ns))
            due_ns = tp_min(due_ns, now_ns + 2 * period_at(now_ns));
        if (now_ns < due_ns)
            continue;
        if (!run_round())
            return false;
        count_cost_of_round();
        uint64_t period_ns = period_at(now_ns);
        due_ns = now_ns + period_ns / 2 + random_below(period_ns);
    }
}

static void *run(void *unused)
{
    (void)unused;
    do {
        while (!tp_load_relaxed(&sampler.is_recording))
            tp_worker_sleep(&sampler.worker, tp_now() + 3600 * TP_SECOND);
    } while (sample_while_recording());
    return NULL;
}

// Python is found only after the sources have started, so the thread starts with the first level.
static bool start(void)
{
    return true;
}

static bool set_level(Tpagent__State state)
{
    tp_store_relaxed(&sampler.is_recording, state == TP_STATE(RECORDING));
    if (!sampler.has_tried_to_start && tp_collects(TP_COLLECT_HOST) && tp_collects(TP_COLLECT_PYTHON) &&
        tp_py.layout.minor) {
        tp_identity.sample_period_ns = TP_SAMPLE_PERIOD;
        if (!tp_worker_start(&sampler.worker, "tpagent-sampler", run))
            return false;
    }
    sampler.has_tried_to_start = true;
    if (state == TP_STATE(RECORDING))
        tp_worker_wake(&sampler.worker);
    return true;
}

static void stop(void)
{
    tp_store_relaxed(&sampler.is_recording, false);
}

const struct tp_source tp_host_source = {.start = start, .set_level = set_level, .stop = stop};
