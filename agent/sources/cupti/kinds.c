#include "agent/sources/cupti/kinds.h"

#include "agent/core/log.h"
#include "agent/core/mailbox.h"

#include <pthread.h>

// Kernel records alone leak GPU memory under graphs that also hold copies or memsets. And these keep the last
// kind from going off, which is as harmful as the first coming on.
static const CUpti_ActivityKind permanent_kinds[] = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                                     CUPTI_ACTIVITY_KIND_MEMSET};

static struct {
    pthread_mutex_t lock;
    // Cleared under the lock, once the kinds are on.
    atomic_bool is_pending;
    bool has_kernels;
} deferral = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool enable(CUpti_ActivityKind kind)
{
    CUptiResult result = tp_cupti.cuptiActivityEnable(kind);
    if (result != CUPTI_SUCCESS)
        tp_error_once("not recording: CUPTI refuses to time kernels (%s)", tp_cupti_result_name(result));
    return result == CUPTI_SUCCESS;
}

static bool enable_permanent(void)
{
    bool works = true;
    for (size_t i = 0; works && i < TP_COUNT(permanent_kinds); i++)
        works = enable(permanent_kinds[i]);
    return works;
}

bool tp_kinds_enable_permanent(void)
{
    return tp_kinds_are_deferred() || enable_permanent();
}

void tp_kinds_disable_permanent(void)
{
    for (size_t i = 0; i < TP_COUNT(permanent_kinds); i++)
        tp_cupti.cuptiActivityDisable(permanent_kinds[i]);
}

// False if the switch is not deferred, and so falls to the caller.
static bool defer_kernels(bool are_wanted)
{
    pthread_mutex_lock(&deferral.lock);
    bool is_pending = tp_kinds_are_deferred();
    deferral.has_kernels = are_wanted;
    pthread_mutex_unlock(&deferral.lock);
    return is_pending;
}

bool tp_kinds_enable_kernels(void)
{
    return defer_kernels(true) || enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void tp_kinds_disable_kernels(void)
{
    if (!defer_kernels(false))
        tp_cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

static void set_deferral(bool is_pending)
{
    pthread_mutex_lock(&deferral.lock);
    deferral.has_kernels = true;
    atomic_store(&deferral.is_pending, is_pending);
    pthread_mutex_unlock(&deferral.lock);
}

void tp_kinds_defer(void)
{
    set_deferral(true);
}

void tp_kinds_are_gone(void)
{
    set_deferral(false);
}

bool tp_kinds_are_deferred(void)
{
    // Pairs with tp_kinds_catch_up: a thread that does not wait for the lock finds the kinds on.
    return tp_load_acquire(&deferral.is_pending);
}

void tp_kinds_catch_up(void)
{
    pthread_mutex_lock(&deferral.lock);
    if (tp_kinds_are_deferred() &&
        !(enable_permanent() && (!deferral.has_kernels || enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))))
        tp_post_failure();
    tp_store_release(&deferral.is_pending, false);
    pthread_mutex_unlock(&deferral.lock);
}

bool tp_kind_is_permanent(CUpti_ActivityKind kind)
{
    for (size_t i = 0; i < TP_COUNT(permanent_kinds); i++)
        if (kind == permanent_kinds[i])
            return true;
    return false;
}
