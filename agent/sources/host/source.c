// The sampler's thread. It sends no signal, never takes the GIL, and reads Python's memory through the
// kernel.
#include "agent/sources/source.h"

#include "agent/context/python/stack.h"
#include "agent/context/python/threads.h"
#include "agent/core/identity.h"
#include "agent/core/log.h"
#include "agent/core/progress.h"
#include "agent/core/settings.h"
#include "agent/core/step_clock.h"
#include "agent/core/worker.h"
#include "agent/sources/host/conditions.h"
#include "agent/sources/host/pace.h"
#include "agent/sources/host/round.h"

// How soon the usual rate returns when a quiet program calls the driver again.
#define LONGEST_SLEEP (100 * TP_MILLISECOND)
// Any thread wakes a little late on a busy host.
#define LEAST_DELAY (10 * TP_MILLISECOND)

enum {
    // Reading the thread's CPU time is a system call.
    ROUNDS_IN_A_COSTING = 16,
};

struct cost {
    unsigned rounds;
    uint64_t sum_ns;
    uint64_t round_ns;
};

static struct {
    struct tp_worker worker;
    // The control thread's own.
    bool has_tried_to_start;
    _Atomic Tpagent__State state;

    // The rest is the sampler thread's own.
    struct tp_interpreter interpreter;
    struct tp_stack_reader reader;
    uint64_t random;
    uint64_t driver_calls;
    uint64_t last_driver_call_ns;
    // Of its rounds while recording, and of its looks between windows.
    struct cost costs[2];
    uint64_t cpu_ns;
    // Between windows: up to when samples stand for the time.
    uint64_t sampled_ns;
} sampler = {.state = TP_STATE(PAUSED)};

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
    return tp_sample_period(sampler.costs[false].round_ns,
                            now_ns - tp_min(now_ns, sampler.last_driver_call_ns));
}

static void charge(struct cost *cost)
{
    uint64_t cpu_ns = (uint64_t)tp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    cost->sum_ns += cpu_ns - sampler.cpu_ns;
    sampler.cpu_ns = cpu_ns;
}

static void count_round(struct cost *cost)
{
    if (++cost->rounds < ROUNDS_IN_A_COSTING)
        return;
    charge(cost);
    *cost = (struct cost){.round_ns = cost->sum_ns / ROUNDS_IN_A_COSTING};
}

// Returns the time, or 0 if the state is no longer that one.
static uint64_t sleep_in(Tpagent__State state, uint64_t until_ns)
{
    tp_worker_sleep(&sampler.worker, until_ns);
    uint64_t now_ns = tp_now();
    if (now_ns > until_ns + LEAST_DELAY)
        tp_add_relaxed(&tp_program_progress.sampler_delay_ns, now_ns - until_ns);
    return tp_load_relaxed(&sampler.state) == state ? now_ns : 0;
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

// False if sampling cannot work. flight_ns is as for tp_sample_threads.
static bool run_round(uint64_t flight_ns)
{
    struct tp_thread *own = tp_thread();
    if (!own || !tp_python_frames_are_readable())
        return true;
    if (!sampler.interpreter.gil && !find_interpreter())
        return false;
    tp_sample_threads(own, &sampler.reader, &sampler.interpreter, flight_ns);
    return true;
}

// Intervals are random, so that they cannot fall into step with the program.
static uint64_t about(uint64_t period_ns)
{
    return period_ns / 2 + random_below(period_ns);
}

// These two return false if sampling cannot work.
static bool sample_while_recording(void)
{
    uint64_t now_ns = tp_now();
    uint64_t due_ns = now_ns + random_below(tp_sample_period(sampler.costs[false].round_ns, 0));
    while ((now_ns = sleep_in(TP_STATE(RECORDING), tp_min(due_ns, now_ns + LONGEST_SLEEP)))) {
        if (look_for_driver_calls(now_ns))
            due_ns = tp_min(due_ns, now_ns + 2 * period_at(now_ns));
        if (now_ns < due_ns)
            continue;
        if (!run_round(0))
            return false;
        count_round(&sampler.costs[false]);
        now_ns = tp_now();
        due_ns = now_ns + about(period_at(now_ns));
    }
    return true;
}

static bool sample_between_windows(void)
{
    struct cost *cost = &sampler.costs[true];
    uint64_t looked_ns = tp_now(), sleep_ns = random_below(tp_look_period(cost->round_ns));
    for (uint64_t now_ns; (now_ns = sleep_in(TP_STATE(BETWEEN_WINDOWS), tp_now() + sleep_ns));
         looked_ns = now_ns) {
        struct tp_step_count steps = tp_step_clock_read();
        uint64_t began_ns = tp_min(tp_max(steps.last_ns, tp_identity.start_ns), now_ns);
        uint64_t look_ns = tp_look_period(cost->round_ns),
                 period_ns = tp_flight_period(steps, now_ns - began_ns);
        if (tp_steps_are_brisk(steps, looked_ns)) {
            sampler.sampled_ns = began_ns;
        } else if (now_ns > sampler.sampled_ns + tp_max(period_ns, TP_MILLISECOND)) {
            // Of a time in which this thread was held up itself, a sample says nothing.
            if (!run_round(tp_min(now_ns - sampler.sampled_ns, period_ns + sleep_ns + LEAST_DELAY)))
                return false;
            sampler.sampled_ns = now_ns;
        }
        count_round(cost);
        // Without marks no step can begin, so there is nothing to look for until the next sample.
        sleep_ns = about(steps.last_ns ? look_ns : tp_max(look_ns, tp_min(period_ns, LONGEST_SLEEP)));
    }
    return true;
}

static void *run(void *unused)
{
    (void)unused;
    sampler.last_driver_call_ns = tp_identity.start_ns;
    for (bool works = true; works;) {
        Tpagent__State state = tp_load_relaxed(&sampler.state);
        bool is_between = state == TP_STATE(BETWEEN_WINDOWS);
        if (is_between || state == TP_STATE(RECORDING)) {
            works = is_between ? sample_between_windows() : sample_while_recording();
            charge(&sampler.costs[is_between]);
        } else {
            tp_worker_sleep(&sampler.worker, tp_now() + 3600 * TP_SECOND);
        }
    }
    return NULL;
}

// Python is found only after the sources have started, so the thread starts with the first level.
static bool start(void)
{
    return true;
}

static bool set_level(Tpagent__State state)
{
    tp_store_relaxed(&sampler.state, state);
    if (!sampler.has_tried_to_start && tp_collects(TP_COLLECT_HOST) && tp_collects(TP_COLLECT_PYTHON) &&
        tp_py.layout.minor) {
        tp_identity.sample_period_ns = TP_SAMPLE_PERIOD;
        if (!tp_worker_start(&sampler.worker, "tpagent-sampler", run))
            return false;
    }
    sampler.has_tried_to_start = true;
    tp_worker_wake(&sampler.worker);
    return true;
}

static void stop(void)
{
    tp_store_relaxed(&sampler.state, TP_STATE(FAILED));
}

const struct tp_source tp_host_source = {.start = start, .set_level = set_level, .stop = stop};
