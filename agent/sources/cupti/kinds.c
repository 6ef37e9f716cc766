#include "agent/sources/cupti/kinds.h"

#include "agent/core/mailbox.h"

#define PATIENCE (250 * TP_MILLISECOND)
#define POLL_PERIOD (TP_MILLISECOND / 20)

// Kernel records alone leak GPU memory under graphs that also hold copies or memsets. And these keep the last
// kind from going off, which is as harmful as the first coming on.
static const CUpti_ActivityKind permanent_kinds[] = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                                     CUPTI_ACTIVITY_KIND_MEMSET};

static struct {
    // Cleared once the kinds are on.
    atomic_bool is_pending;
    // Set by the first thread that waits, and shared by all. Otherwise 0.
    _Atomic uint64_t deadline_ns;
    // The control thread's own.
    bool has_kernels;
} deferral;

static bool enable(CUpti_ActivityKind kind)
{
    return tp_timing_is_granted(tp_cupti.cuptiActivityEnable(kind));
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

bool tp_kinds_enable_kernels(void)
{
    deferral.has_kernels = true;
    return tp_kinds_are_deferred() || enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void tp_kinds_disable_kernels(void)
{
    deferral.has_kernels = false;
    if (!tp_kinds_are_deferred())
        tp_cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void tp_kinds_defer(void)
{
    deferral.has_kernels = true;
    atomic_store(&deferral.deadline_ns, 0);
    atomic_store(&deferral.is_pending, true);
}

bool tp_kinds_are_awaited(void)
{
    return tp_kinds_are_deferred() && atomic_load(&deferral.deadline_ns);
}

void tp_kinds_catch_up(void)
{
    if (tp_kinds_are_deferred() &&
        !(enable_permanent() && (!deferral.has_kernels || enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))))
        tp_post_failure();
    atomic_store(&deferral.is_pending, false);
}

void tp_kinds_are_gone(void)
{
    atomic_store(&deferral.is_pending, false);
}

bool tp_kinds_are_deferred(void)
{
    // Pairs with tp_kinds_catch_up: a thread that does not wait finds the kinds on.
    return tp_load_acquire(&deferral.is_pending);
}

void tp_kinds_await(void)
{
    if (atomic_compare_exchange_strong(&deferral.deadline_ns, &(uint64_t){0}, tp_now() + PATIENCE))
        tp_worker_wake(&tp_mailbox.worker);
    while (tp_kinds_are_deferred() && tp_now() < atomic_load(&deferral.deadline_ns))
        tp_sleep(POLL_PERIOD);
}

bool tp_kind_is_permanent(CUpti_ActivityKind kind)
{
    for (size_t i = 0; i < TP_COUNT(permanent_kinds); i++)
        if (kind == permanent_kinds[i])
            return true;
    return false;
}
