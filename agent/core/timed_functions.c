#include "agent/core/timed_functions.h"

#include "common/text.h"

// clang-format off
#define BLOCKING(name, api) {#name, TPAGENT__API__API_##api, false}
#define ASYNCHRONOUS(name, api) {#name, TPAGENT__API__API_##api, true}
// clang-format on

static const struct tp_timed_function listed[] = {
    BLOCKING(cuStreamSynchronize, STREAM_SYNCHRONIZE),
    BLOCKING(cuEventSynchronize, EVENT_SYNCHRONIZE),
    BLOCKING(cuCtxSynchronize, DEVICE_SYNCHRONIZE),
    BLOCKING(cuMemAlloc, ALLOCATE),
    BLOCKING(cuMemAllocPitch, ALLOCATE),
    BLOCKING(cuMemAllocManaged, ALLOCATE),
    BLOCKING(cuMemCreate, ALLOCATE),
    BLOCKING(cuMemMap, ALLOCATE),
    BLOCKING(cuMemSetAccess, ALLOCATE),
    ASYNCHRONOUS(cuMemAllocAsync, ALLOCATE),
    ASYNCHRONOUS(cuMemAllocFromPoolAsync, ALLOCATE),
    BLOCKING(cuMemFree, FREE),
    BLOCKING(cuMemUnmap, FREE),
    BLOCKING(cuMemRelease, FREE),
    BLOCKING(cuMemPoolTrimTo, FREE),
    ASYNCHRONOUS(cuMemFreeAsync, FREE),
    BLOCKING(cuMemAllocHost, ALLOCATE_HOST),
    BLOCKING(cuMemHostAlloc, ALLOCATE_HOST),
    BLOCKING(cuMemHostRegister, ALLOCATE_HOST),
    BLOCKING(cuMemFreeHost, FREE_HOST),
    BLOCKING(cuMemHostUnregister, FREE_HOST),
    ASYNCHRONOUS(cuDevicePrimaryCtxRetain, CREATE_CONTEXT),
    ASYNCHRONOUS(cuCtxCreate, CREATE_CONTEXT),
};

// Those that have a number.
static struct {
    uint8_t count;
    struct tp_timed_function functions[UINT8_MAX];
} numbered;

// Each release of CUDA adds ways to copy, so those and the memsets go by their family.
static bool describe(struct tp_timed_function *function)
{
    for (size_t i = 0; i < TP_COUNT(listed); i++) {
        if (strcmp(function->name, listed[i].name) == 0) {
            *function = listed[i];
            return true;
        }
    }
    bool is_memset = tp_starts_with(function->name, "cuMemset");
    function->is_asynchronous = is_memset || strstr(function->name, "Async");
    function->api = is_memset                   ? TPAGENT__API__API_MEMSET
                    : function->is_asynchronous ? TPAGENT__API__API_COPY_ASYNC
                                                : TPAGENT__API__API_COPY;
    return is_memset || tp_starts_with(function->name, "cuMemcpy");
}

uint8_t tp_timed_function_number(const char *symbol)
{
    struct tp_timed_function function = {0};
    memcpy(function.name, symbol, tp_min(strcspn(symbol, "_"), sizeof function.name - 1));
    for (uint8_t i = 0; i < numbered.count; i++)
        if (strcmp(function.name, numbered.functions[i].name) == 0)
            return i + 1;
    if (numbered.count == UINT8_MAX || !describe(&function))
        return 0;
    numbered.functions[numbered.count] = function;
    return ++numbered.count;
}

const struct tp_timed_function *tp_timed_function(uint8_t number)
{
    return &numbered.functions[number - 1];
}
