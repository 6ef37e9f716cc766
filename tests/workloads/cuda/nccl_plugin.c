// A site's own NCCL profiler plugin, of interface VERSION. It aborts on a context or handle that is not its
// own, and as a communicator closes prints how many events of each type it got since the last did.
// SITE_EVENTS is its mask.
#include "agent/sources/nccl/interface.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    TYPES = 16,
};

static char own_context;
// An event's handle is the counter of its type.
static atomic_uint counts[TYPES];

static void expect_own(const void *handle)
{
    if ((uintptr_t)handle - (uintptr_t)counts >= sizeof counts)
        abort();
}

static int start_event(void *context, void **handle, struct tp_nccl_event *event)
{
    if (context != &own_context)
        abort();
    if (event->parent)
        expect_own(event->parent);
    atomic_uint *count = &counts[__builtin_ctz(VERSION >= 5 ? (unsigned)event->type : event->type_v4)];
    ++*count;
    *handle = count;
    return 0;
}

static int stop_event(void *handle)
{
    expect_own(handle);
    return 0;
}

static int change_event(void *handle, int state, void *arguments)
{
    (void)state, (void)arguments;
    return stop_event(handle);
}

static int close_communicator(void *context)
{
    if (context != &own_context)
        abort();
    char line[256] = "site plugin:";
    for (unsigned type = 0; type < TYPES; type++)
        snprintf(line + strlen(line), sizeof line - strlen(line), " %u", atomic_exchange(&counts[type], 0));
    fprintf(stderr, "%s\n", line);
    return 0;
}

// What follows the mask does not matter here, nor in version 3 what an event holds.
#if VERSION >= 5
static int open_communicator(void **context, uint64_t id, int *mask)
{
    (void)id;
#else
static int open_communicator(void **context, int *mask)
{
#endif
    const char *events = getenv("SITE_EVENTS");
    *mask = events ? (int)strtol(events, NULL, 0) : TP_NCCL_PLANNED_COLLECTIVE;
    *context = &own_context;
    return 0;
}

#define NAMED(version) ncclProfiler_v##version
#define TABLE(version) NAMED(version)

const struct tp_nccl_plugin TABLE(VERSION) = {
    "site",       {.open = (__typeof__(((struct tp_nccl_plugin *)0)->open))(void (*)(void))open_communicator},
    start_event,  stop_event,
    change_event, close_communicator};

// The newest stands for a plugin that also serves older releases of NCCL.
#if VERSION == 9
extern const struct tp_nccl_plugin ncclProfiler_v7 __attribute__((alias("ncclProfiler_v9")));
extern const struct tp_nccl_plugin ncclProfiler_v8 __attribute__((alias("ncclProfiler_v9")));
#endif
