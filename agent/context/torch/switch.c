#include "agent/context/torch/switch.h"

#include "agent/context/torch/libtorch.h"
#include "agent/context/torch/module_paths.h"
#include "agent/context/torch/readings.h"
#include "agent/core/channel/queue.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    // Compiling a large model runs about this many, on stand-ins for tensors.
    MAX_OPERATORS_WITHOUT_LAUNCH = 200000,
};

static struct {
    pthread_mutex_t lock;
    // 0 while there is nothing to switch.
    _Atomic uint64_t handle;
    atomic_bool on;
    // Counted without the lock, and so only roughly.
    _Atomic uint32_t operators_without_launch;
    unsigned captures;
} operators = {.lock = PTHREAD_MUTEX_INITIALIZER};

// Under the same lock. It stands apart because it is large, and all zeros at first.
static struct tp_sampling sampling;

static bool is_recording(void)
{
    Tpagent__State state = tp_coverage().state;
    return state == TP_STATE(RECORDING) || (state == TP_STATE(BETWEEN_WINDOWS) && !tp_settings.every_ns);
}

// With the lock. A time of 0 is now.
static void apply(uint64_t time_ns)
{
    bool on = sampling.on || operators.captures;
    uint64_t handle = tp_load_relaxed(&operators.handle);
    if (on == tp_load_relaxed(&operators.on) || !handle)
        return;
    time_ns = time_ns ? time_ns : tp_now();
    // Without its change in the trace, a sampled step would pass for an ordinary one.
    if (!tp_send(TP_MESSAGE_OPERATOR_CHANGE, on, &time_ns, sizeof time_ns) && on)
        return;
    tp_module_paths_doubt();
    if (!on)
        tp_readings_end_sample();
    tp_store_relaxed(&operators.operators_without_launch, 0);
    tp_store_relaxed(&operators.on, on);
    (on ? tp_libtorch.enable_callback : tp_libtorch.disable_callback)(handle);
}

// PyTorch's list of callbacks was made before this was registered, so it is destroyed after this has run.
static void stop_switching(void)
{
    tp_store_relaxed(&operators.handle, 0);
}

void tp_operators_take_callback(uint64_t handle)
{
    tp_libtorch.disable_callback(handle);
    if (atexit(stop_switching) != 0)
        return;
    pthread_mutex_lock(&operators.lock);
    tp_store_relaxed(&operators.handle, handle);
    tp_sampling_begin(&sampling);
    apply(0);
    pthread_mutex_unlock(&operators.lock);
}

bool tp_operators_are_on(void)
{
    return tp_load_relaxed(&operators.on);
}

void tp_operators_note_launch(struct tp_sampled_launch launch)
{
    if (!tp_load_relaxed(&operators.handle) || pthread_mutex_trylock(&operators.lock) != 0)
        return;
    tp_store_relaxed(&operators.operators_without_launch, 0);
    tp_sampling_launch(&sampling, launch);
    apply(0);
    pthread_mutex_unlock(&operators.lock);
}

void tp_operators_note_operator(void)
{
    enum tp_mode mode = tp_mode_of(tp_mode_word());
    if (mode == TP_MODE_OFF) {
        // A forked child, such as a data loader's worker. The lock may have been held at the fork.
        uint64_t handle = atomic_exchange(&operators.handle, 0);
        tp_store_relaxed(&operators.on, false);
        if (handle)
            tp_libtorch.disable_callback(handle);
        return;
    }
    uint32_t count = tp_load_relaxed(&operators.operators_without_launch) + 1;
    tp_store_relaxed(&operators.operators_without_launch, count);
    bool has_stopped = mode == TP_MODE_COUNT || (mode == TP_MODE_IGNORE && tp_settings.every_ns);
    if (!has_stopped && count < MAX_OPERATORS_WITHOUT_LAUNCH)
        return;
    pthread_mutex_lock(&operators.lock);
    if (sampling.on)
        tp_sampling_end(&sampling);
    apply(0);
    pthread_mutex_unlock(&operators.lock);
}

void tp_operators_note_step(uint64_t marker, uint64_t time_ns)
{
    if (!tp_load_relaxed(&operators.handle))
        return;
    bool is_counted = is_recording();
    pthread_mutex_lock(&operators.lock);
    if (is_counted)
        tp_sampling_mark(&sampling, marker);
    else if (sampling.on)
        tp_sampling_end(&sampling);
    apply(time_ns);
    pthread_mutex_unlock(&operators.lock);
    tp_readings_note_step();
}

void tp_operators_note_capture(bool begins)
{
    pthread_mutex_lock(&operators.lock);
    if (begins || operators.captures)
        operators.captures += begins ? 1 : -1U;
    apply(0);
    pthread_mutex_unlock(&operators.lock);
}

void tp_operators_forget_captures(void)
{
    pthread_mutex_lock(&operators.lock);
    operators.captures = 0;
    apply(0);
    pthread_mutex_unlock(&operators.lock);
}

void tp_operators_sample_step(uint32_t step)
{
    pthread_mutex_lock(&operators.lock);
    tp_sampling_aim(&sampling, step);
    pthread_mutex_unlock(&operators.lock);
}
