// Uses CUPTI as Kineto, the library behind torch.profiler, does, and prints what it saw.
#include "tests/fake/hooks.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BUFFER_BYTES = 1 << 20,
};

// With OWN_CUPTI it looks the functions up in that library, as Proton and JAX do.
#ifdef OWN_CUPTI
#define CUPTI(name) ((__typeof__(name) *)dlsym(dlopen(OWN_CUPTI, RTLD_NOW), #name))
#else
#define CUPTI(name) name
#endif

// Its clock is far from the agent's, as the cycle counter is.
#define CLOCK_OFFSET ((uint64_t)1 << 60)

void profiler_subscribe(void);
void profiler_unsubscribe(void);
void profiler_start(void);
void profiler_pause(void);
void profiler_stop(void);
void profiler_finalize(void);

struct buffer {
    uint64_t owner;
    uint8_t records[BUFFER_BYTES];
};

static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET,
                                           CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_RUNTIME};
static CUpti_SubscriberHandle subscriber;
static _Atomic unsigned long kernels, callbacks, destroyed;

static void check(CUptiResult result)
{
    const char *name = "unknown error";
    if (result == CUPTI_SUCCESS)
        return;
    CUPTI(cuptiGetResultString)(result, &name);
    puts(name);
}

static void destroy(void)
{
    destroyed = 1;
}

static void on_callback(void *user_data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    if (destroyed)
        fake_misuse("the profiler got a callback after its destructor");
    if (user_data != &callbacks || domain != CUPTI_CB_DOMAIN_DRIVER_API ||
        (id != CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel && id != CUPTI_DRIVER_TRACE_CBID_cuMemsetD8Async))
        fake_misuse("the profiler got a callback that it did not ask for");
    if (((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_EXIT)
        callbacks++;
}

static uint64_t own_clock(void)
{
    return fake_now() + CLOCK_OFFSET;
}

static void on_request(uint8_t **records, size_t *size, size_t *max_records)
{
    struct buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        fake_misuse("out of memory");
    buffer->owner = CLOCK_OFFSET;
    *records = buffer->records;
    *size = sizeof buffer->records;
    *max_records = 0;
}

static void on_complete(CUcontext context, uint32_t stream, uint8_t *records, size_t size, size_t used)
{
    struct buffer *buffer = (struct buffer *)(records - offsetof(struct buffer, records));
    if (size != sizeof buffer->records || buffer->owner != CLOCK_OFFSET)
        fake_misuse("the profiler got a buffer that is not its own");
    for (CUpti_Activity *record = NULL;
         CUPTI(cuptiActivityGetNextRecord)(records, used, &record) == CUPTI_SUCCESS;)
        kernels += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
                   ((CUpti_ActivityKernel9 *)record)->start > CLOCK_OFFSET;
    free(buffer);
}

void profiler_subscribe(void)
{
    // Kineto makes its singleton just before it subscribes.
    if (atexit(destroy))
        fake_misuse("out of memory");
    CUptiResult result = CUPTI(cuptiSubscribe)(&subscriber, on_callback, (void *)&callbacks);
    check(result);
    if (result != CUPTI_SUCCESS)
        return;
    // The agent listens to one of these itself, and not to the other.
    check(CUPTI(cuptiEnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                     CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
    check(CUPTI(cuptiEnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                     CUPTI_DRIVER_TRACE_CBID_cuMemsetD8Async));
}

void profiler_unsubscribe(void)
{
    check(CUPTI(cuptiEnableDomain)(0, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
    check(CUPTI(cuptiUnsubscribe)(subscriber));
}

void profiler_start(void)
{
    kernels = callbacks = 0;
    check(CUPTI(cuptiActivityRegisterTimestampCallback)(own_clock));
    check(CUPTI(cuptiActivityRegisterCallbacks)(on_request, on_complete));
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        check(CUPTI(cuptiActivityEnable)(kinds[i]));
}

void profiler_pause(void)
{
    check(CUPTI(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

void profiler_stop(void)
{
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        check(CUPTI(cuptiActivityDisable)(kinds[i]));
    check(CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    check(CUPTI(cuptiActivitySetAttribute)(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, &(size_t){1},
                                           &(uint8_t){0}));
    printf("profiled_kernels %lu\nprofiled_callbacks %lu\n", kernels, callbacks);
}

// Kineto does this under TEARDOWN_CUPTI=1.
void profiler_finalize(void)
{
    check(CUPTI(cuptiFinalize)());
}
