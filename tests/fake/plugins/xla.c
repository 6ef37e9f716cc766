// Uses CUPTI's second API through dlsym, as JAX's profiler does, and prints what it saw.
#include "tests/fake/hooks.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BUFFER_BYTES = 1 << 20,
    TIMESTAMP_CALLBACK = 22,
};

#define CLOCK_OFFSET ((uint64_t)1 << 60)
// NOLINTNEXTLINE(bugprone-macro-parentheses): `parameters` is part of a type.
#define CALL(name, parameters) ((CUptiResult(*) parameters)dlsym(dlopen("libcupti.so.13", RTLD_NOW), #name))

void profiler_start(void);
void profiler_stop(void);
void search_own_scope(void);

static CUpti_SubscriberHandle subscriber;
static _Atomic unsigned long kernels;

static void check(CUptiResult result)
{
    if (result != CUPTI_SUCCESS)
        printf("error %d\n", result);
}

static void on_callback(void *user_data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
}

static uint64_t own_clock(void)
{
    return fake_now() + CLOCK_OFFSET;
}

static void on_request(uint8_t **records, size_t *size, size_t *max_records, const size_t *information)
{
    *records = *information ? malloc(BUFFER_BYTES) : NULL;
    *size = BUFFER_BYTES;
    *max_records = 0;
}

static void on_complete(uint8_t *records, size_t size, size_t used, const size_t *information)
{
    for (CUpti_Activity *record = NULL;
         *information && CALL(cuptiActivityGetNextRecord_v2, (void *, void *, size_t, void *))(
                             subscriber, records, used, (void *)&record) == CUPTI_SUCCESS;)
        kernels += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
                   ((CUpti_ActivityKernel9 *)record)->start > CLOCK_OFFSET;
    free(records);
}

void profiler_start(void)
{
    CUpti_TimestampCallbackFunc clock = own_clock;
    check(CALL(cuptiSubscribe_v2, (void *, void *, void *, void *))((void *)&subscriber, on_callback, NULL,
                                                                    NULL));
    check(CALL(cuptiActivitySetAttribute_v2, (void *, int, size_t *, void *))(
        subscriber, TIMESTAMP_CALLBACK, &(size_t){sizeof clock}, (void *)&clock));
    check(CALL(cuptiActivityRegisterCallbacks_v2, (void *, void *, void *))(subscriber, on_request,
                                                                            on_complete));
    check(CALL(cuptiActivityEnable_v2, (void *, int, void *))(subscriber,
                                                              CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, NULL));
}

void profiler_stop(void)
{
    check(CALL(cuptiActivityDisable_v2, (void *, int, void *))(subscriber,
                                                               CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, NULL));
    check(CALL(cuptiActivityFlushAll, (uint32_t))(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    check(CALL(cuptiUnsubscribe, (void *))(subscriber));
    printf("profiled_kernels %lu\n", kernels);
}

// The program loads this library with RTLD_LOCAL, so only a search from inside it finds its functions.
void search_own_scope(void)
{
    printf("found_own %d\n", dlsym(RTLD_DEFAULT, "profiler_stop") != NULL);
    printf("found_next %d\n", dlsym(RTLD_NEXT, "cuInit") != NULL);
    printf("found_missing %d\n", dlsym(RTLD_DEFAULT, "cuptiNoSuchFunction") != NULL || !dlerror());
}
