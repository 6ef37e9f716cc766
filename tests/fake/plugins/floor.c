// An injection library that is a bare CUPTI subscriber: the baseline for the agent's time and memory.
#include "tests/fake/hooks.h"

#include <stdlib.h>

enum {
    BUFFER_BYTES = 1 << 20,
};

int InitializeInjection(void);

static void on_callback(void *user_data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
}

static void on_request(uint8_t **records, size_t *size, size_t *max_records)
{
    *records = malloc(BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *max_records = 0;
}

static void on_complete(CUcontext context, uint32_t stream, uint8_t *records, size_t size, size_t used)
{
    free(records);
}

int InitializeInjection(void)
{
    CUpti_SubscriberHandle subscriber = NULL;
    return cuptiSubscribe(&subscriber, on_callback, NULL) == CUPTI_SUCCESS &&
           cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API) == CUPTI_SUCCESS &&
           cuptiActivityRegisterCallbacks(on_request, on_complete) == CUPTI_SUCCESS &&
           cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS;
}
