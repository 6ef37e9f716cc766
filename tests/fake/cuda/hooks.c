// Settings, handle pools and the way to the callbacks.
#include "tests/fake/cuda/driver.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct fake_hooks *_Atomic fake_hooks;

_Atomic uint64_t fake_values[FAKE_VALUE_COUNT] = {
#define X(name, initial) initial,
    FAKE_VALUES(X)
#undef X
};

static const char *const value_names[FAKE_VALUE_COUNT] = {
#define X(name, initial) #name,
    FAKE_VALUES(X)
#undef X
};

void fake_misuse(const char *what)
{
    (void)fprintf(stderr, "fake CUDA misused: %s\n", what);
    abort();
}

static enum fake_value value_named(const char *name)
{
    for (enum fake_value which = 0; which < FAKE_VALUE_COUNT; which++)
        if (strcmp(value_names[which], name) == 0)
            return which;
    fake_misuse(name);
}

void fake_set(const char *name, uint64_t value)
{
    fake_values[value_named(name)] = value;
}

uint64_t fake_get(const char *name)
{
    return fake_values[value_named(name)];
}

uint64_t fake_count_down(enum fake_value which)
{
    uint64_t value = fake_load(which);
    while (value && !atomic_compare_exchange_weak(&fake_values[which], &value, value - 1))
        ;
    return value;
}

__attribute__((constructor)) static void read_settings(void)
{
    const char *setting = getenv("FAKE_CUDA");
    char *text = strdup(setting ? setting : "");
    char *rest = text;
    for (char *item; (item = strsep(&rest, ",")) && *item;) {
        const char *name = strsep(&item, "=");
        fake_set(name, item ? strtoull(item, NULL, 0) : 1);
    }
    free(text);
}

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;

void *pool_take(struct pool *pool)
{
    pthread_mutex_lock(&pool_lock);
    void **handle = pool->free;
    if (handle)
        pool->free = *handle;
    pthread_mutex_unlock(&pool_lock);
    if (!handle && !(handle = malloc(pool->size)))
        fake_misuse("out of memory");
    return memset(handle, 0, pool->size);
}

void pool_give(struct pool *pool, void *handle)
{
    // A use after destruction then finds nothing plausible.
    memset(handle, 0xdd, pool->size);
    pthread_mutex_lock(&pool_lock);
    *(void **)handle = pool->free;
    pool->free = handle;
    pthread_mutex_unlock(&pool_lock);
}

// What CUPTI has got wrong about this thread. It lasts until CUPTI is finalised.
static _Thread_local struct {
    uint64_t finalized;
    bool is_lost;
    // Set once a launch callback is switched while this thread is inside that call.
    uint32_t stuck_correlation;
} harm;

static void heal_if_finalized(void)
{
    uint64_t finalized = fake_load(FAKE_finalized);
    if (harm.finalized != finalized)
        harm = (__typeof__(harm)){finalized};
}

bool thread_is_lost(void)
{
    return harm.is_lost;
}

static bool is_enabled(CUpti_CallbackId id)
{
    struct fake_hooks *hooks = atomic_load_explicit(&fake_hooks, memory_order_acquire);
    return hooks &&
           atomic_load_explicit(&hooks->enabled[CUPTI_CB_DOMAIN_DRIVER_API][id], memory_order_relaxed);
}

static bool is_launch(const struct call *call)
{
    return call->data.symbolName || call->id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch ||
           call->id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz;
}

static _Thread_local int depth;

bool fake_is_in_callback(void)
{
    return depth;
}

static void deliver(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    // Driver calls from inside a callback get none, though the resources that they make do.
    struct fake_hooks *hooks = atomic_load_explicit(&fake_hooks, memory_order_acquire);
    if (!hooks || !atomic_load_explicit(&hooks->enabled[domain][id], memory_order_acquire) ||
        (depth && domain == CUPTI_CB_DOMAIN_DRIVER_API))
        return;
    depth++;
    hooks->callback(domain, id, data);
    depth--;
}

void call_enter(struct call *call, CUpti_CallbackId id, const char *name, const void *params,
                const char *symbol)
{
    CUcontext context = context_current();
    heal_if_finalized();
    uint32_t correlation;
    do
        correlation = (uint32_t)fake_add(FAKE_correlation, 1);
    while (!correlation);
    call->id = id;
    call->was_enabled = is_enabled(id);
    call->correlation_data = 0;
    call->result = CUDA_ERROR_UNKNOWN;
    call->data = (CUpti_CallbackData){
        .callbackSite = CUPTI_API_ENTER,
        .functionName = name,
        .functionParams = params,
        .functionReturnValue = &call->result,
        .symbolName = symbol,
        .context = context,
        .contextUid = context ? context->id : 0,
        .correlationData = &call->correlation_data,
        .correlationId = harm.stuck_correlation ? harm.stuck_correlation : correlation,
    };
    deliver(CUPTI_CB_DOMAIN_DRIVER_API, id, &call->data);
    call->restarts = fake_load(FAKE_restarts);
    fake_add(FAKE_launching, is_launch(call));
}

CUresult call_exit(struct call *call, CUresult result)
{
    bool loads_or_launches = call->data.symbolName || call->id == CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData;
    if (loads_or_launches && fake_load(FAKE_signal))
        raise((int)atomic_exchange(&fake_values[FAKE_signal], 0));
    if (!harm.is_lost && call->restarts != fake_load(FAKE_restarts)) {
        harm.is_lost = true;
        fake_add(FAKE_lost_threads, 1);
    }
    if (!harm.stuck_correlation && is_launch(call) && call->was_enabled != is_enabled(call->id)) {
        harm.stuck_correlation = call->data.correlationId;
        fake_add(FAKE_stuck_threads, 1);
    }
    fake_add(FAKE_launching, -is_launch(call));
    call->result = result;
    call->data.callbackSite = CUPTI_API_EXIT;
    deliver(CUPTI_CB_DOMAIN_DRIVER_API, call->id, &call->data);
    return result;
}

void announce(CUpti_CallbackIdResource id, CUcontext context, void *descriptor)
{
    CUpti_ResourceData data = {.context = context, .resourceDescriptor = descriptor};
    deliver(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

void fake_fatal_error(void)
{
    CUpti_StateData data = {.notification = {CUPTI_ERROR_HARDWARE, "injected fatal error"}};
    deliver(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
    struct fake_hooks *hooks = fake_hooks;
    if (hooks)
        hooks->finalize();
}
