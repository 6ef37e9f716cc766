#include "agent/core/mode.h"

#include "agent/core/channel/queue.h"
#include "agent/core/losses.h"

#include <pthread.h>

_Atomic uint32_t tp_current_mode;
_Atomic uint32_t tp_current_edges;
_Atomic uint64_t tp_current_window;

static struct {
    pthread_mutex_t lock;
    struct tp_coverage coverage;
    uint64_t time_ns;
} last_change = {PTHREAD_MUTEX_INITIALIZER, {.state = TP_STATE(PAUSED)}, 0};

static struct tp_coverage coverage_at(uint64_t time_ns)
{
    struct tp_coverage coverage = last_change.coverage;
    uint64_t passed = last_change.time_ns ? time_ns - tp_min(time_ns, last_change.time_ns) : 0;
    coverage.elapsed_ns += passed;
    coverage.recording_ns += coverage.state == TP_STATE(RECORDING) ? passed : 0;
    return coverage;
}

struct tp_coverage tp_coverage(void)
{
    pthread_mutex_lock(&last_change.lock);
    struct tp_coverage coverage = coverage_at(tp_now());
    pthread_mutex_unlock(&last_change.lock);
    return coverage;
}

void tp_state_announce(Tpagent__State state, uint64_t time_ns)
{
    pthread_mutex_lock(&last_change.lock);
    last_change.coverage = coverage_at(time_ns);
    last_change.coverage.state = state;
    last_change.coverage.windows = tp_window_now().number;
    last_change.time_ns = time_ns;
    pthread_mutex_unlock(&last_change.lock);
    struct tp_state_message change = {time_ns, state,
                                      state == TP_STATE(RECORDING) ? tp_window_now().cause : 0};
    if (!tp_send(TP_MESSAGE_STATE, 0, &change, sizeof change))
        tp_add_relaxed(&tp_lost.contexts, 1);
}

void tp_mode_set(enum tp_mode mode)
{
    tp_add_relaxed(&tp_current_edges, (mode == TP_MODE_RECORD) != tp_recording_edges() % 2);
    atomic_store(&tp_current_mode, (tp_load_relaxed(&tp_current_mode) | 7) + 1 + mode);
}

void tp_window_set(struct tp_budget_window window)
{
    uint64_t packed;
    memcpy(&packed, &window, sizeof packed);
    tp_store_relaxed(&tp_current_window, packed);
}
