#include "agent/sources/nccl/events.h"

#include "agent/core/channel/queue.h"
#include "agent/core/losses.h"
#include "agent/driver/launches.h"

#include <stdio.h>

#define FUNCTION(name) TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_##name
#define TYPE(name) TPAGENT__NCCL_TYPE__NCCL_TYPE_##name

// The calls between ncclGroupStart and ncclGroupEnd, or a single call.
struct group {
    // 0 outside one.
    uint64_t number;
    // From then on, the thread's launches are NCCL's own.
    bool is_closing;
    uint64_t launches_before;
    // As if its latest kernel were its only one.
    struct tp_nccl_group_message kernel;
};

struct launching {
    struct group group;
    // The communicator whose kernel this thread is launching, or 0.
    uint64_t communicator;
    // As tp_take_last_launch gives them: of the launch that no plan has followed yet, and of the open plan.
    uint64_t unplanned_ns;
    uint64_t plan_ns;
};

static void forget(void *launching)
{
    *(struct launching *)launching = (struct launching){0};
}

TP_THREAD_PART(launching_of, struct launching, forget)

static _Atomic uint64_t last_group;

static void send(enum tp_message_kind kind, uint64_t key, const void *data, size_t size)
{
    if (!tp_send(kind, key, data, size))
        tp_add_relaxed(&tp_lost.nccl_events, 1);
}

void tp_nccl_opened(uint64_t key, uint64_t id, const char *name, int size, int rank)
{
    struct tp_communicator_message message = {
        .id = id, .time_ns = tp_now(), .size = (uint32_t)size, .rank = (uint32_t)rank};
    snprintf(message.name, sizeof message.name, "%s", name ? name : "");
    send(TP_MESSAGE_COMMUNICATOR, key, &message, sizeof message);
}

void tp_nccl_closed(uint64_t key)
{
    send(TP_MESSAGE_COMMUNICATOR_END, key, "", 0);
}

static struct tp_nccl_operation describe(const char *function, const char *data_type, size_t count, int peer)
{
    static const char *const functions[] = {
        [FUNCTION(ALL_REDUCE)] = "AllReduce",
        [FUNCTION(ALL_GATHER)] = "AllGather",
        [FUNCTION(REDUCE_SCATTER)] = "ReduceScatter",
        [FUNCTION(BROADCAST)] = "Broadcast",
        [FUNCTION(REDUCE)] = "Reduce",
        [FUNCTION(SEND)] = "Send",
        [FUNCTION(RECV)] = "Recv",
    };
    static const struct {
        const char *name;
        Tpagent__NcclType type;
        unsigned size;
    } types[] = {
        {"ncclBfloat16", TYPE(BFLOAT16), 2},
        {"ncclFloat32", TYPE(FLOAT32), 4},
        {"ncclFloat16", TYPE(FLOAT16), 2},
        {"ncclInt8", TYPE(INT8), 1},
        {"ncclUint8", TYPE(UINT8), 1},
        {"ncclInt32", TYPE(INT32), 4},
        {"ncclUint32", TYPE(UINT32), 4},
        {"ncclInt64", TYPE(INT64), 8},
        {"ncclUint64", TYPE(UINT64), 8},
        {"ncclFloat64", TYPE(FLOAT64), 8},
        {"ncclFloat8e4m3", TYPE(FLOAT8E4M3), 1},
        {"ncclFloat8e5m2", TYPE(FLOAT8E5M2), 1},
        // NCCL has a name for every type but this one.
        {"Unknown", TYPE(UINT8), 1},
    };
    struct tp_nccl_operation operation = {.peer = (uint32_t)peer};
    for (unsigned i = 1; function && !operation.function && i < TP_COUNT(functions); i++)
        if (strcmp(function, functions[i]) == 0)
            operation.function = i;
    for (size_t i = 0; data_type && !operation.data_type && i < TP_COUNT(types); i++) {
        if (strcmp(data_type, types[i].name) == 0) {
            operation.data_type = types[i].type;
            operation.bytes = count * types[i].size;
        }
    }
    return operation;
}

static struct tp_nccl_operation describe_planned(unsigned type, const struct tp_nccl_event *event)
{
    if (type == TP_NCCL_PLANNED_TRANSFER)
        return describe(event->transfer.function, event->transfer.data_type, event->transfer.count,
                        event->transfer.peer);
    struct tp_nccl_operation operation = describe(event->collective.function, event->collective.data_type,
                                                  event->collective.count, event->collective.root);
    // By now NCCL has turned their elements into bytes.
    if (operation.function == FUNCTION(ALL_GATHER) || operation.function == FUNCTION(BROADCAST))
        operation.data_type = TYPE(UNKNOWN);
    operation.sequence = event->collective.sequence;
    return operation;
}

static uint64_t take_launch(struct tp_thread *thread)
{
    uint64_t launch_ns = tp_take_last_launch(thread);
    if (launch_ns)
        launching_of(thread)->group.kernel.launch_ns = launch_ns;
    return launch_ns;
}

void tp_nccl_event_started(uint64_t key, unsigned type, const struct tp_nccl_event *event, const void *handle,
                           int version)
{
    struct tp_thread *thread = tp_thread();
    if (!thread) {
        tp_add_relaxed(&tp_lost.nccl_events, 1);
        return;
    }
    struct launching *launching = launching_of(thread);
    struct tp_nccl_message message = {.time_ns = tp_now()};
    if (type == TP_NCCL_GROUP_CALL) {
        *launching = (struct launching){.group.number = atomic_fetch_add(&last_group, 1) + 1};
    } else if (type & TP_NCCL_CALLS) {
        message.group = launching->group.number;
        message.call = (uintptr_t)handle;
        message.operation = describe(event->call.function, event->call.data_type, event->call.count,
                                     type == TP_NCCL_COLLECTIVE_CALL ? event->call.root : 0);
        send(TP_MESSAGE_NCCL_CALL, key, &message, sizeof message);
    } else if (type == TP_NCCL_KERNEL_LAUNCH) {
        tp_take_last_launch(thread);
        launching->communicator = key;
    } else if (type == TP_NCCL_PLAN) {
        // Launches have no event in version 4, nor under an operator's mask that leaves them out.
        launching->plan_ns = launching->unplanned_ns ? launching->unplanned_ns : take_launch(thread);
        launching->unplanned_ns = 0;
    } else if (type & TP_NCCL_PLANNED) {
        message.has_no_call = version == 4;
        message.call = (uintptr_t)event->parent;
        message.launch_ns = launching->plan_ns;
        message.operation = describe_planned(type, event);
        send(TP_MESSAGE_NCCL_PLANNED, key, &message, sizeof message);
    }
}

void tp_nccl_group_closing(void)
{
    struct tp_thread *thread = tp_thread();
    if (!thread)
        return;
    struct group *group = &launching_of(thread)->group;
    tp_take_last_launch(thread);
    group->is_closing = true;
    group->launches_before = tp_launches_seen(thread);
}

static void end_launch(struct tp_thread *thread, struct launching *launching)
{
    launching->unplanned_ns = take_launch(thread);
    send(TP_MESSAGE_NCCL_LAUNCH, launching->communicator, &launching->unplanned_ns,
         sizeof launching->unplanned_ns);
    launching->communicator = 0;
    launching->group.kernel.has_plan = true;
}

static void end_group(struct tp_thread *thread, struct group *group)
{
    take_launch(thread);
    if (!group->is_closing || tp_launches_seen(thread) != group->launches_before + 1)
        group->kernel.launch_ns = 0;
    send(TP_MESSAGE_NCCL_GROUP_END, group->number, &group->kernel, sizeof group->kernel);
    *group = (struct group){0};
}

void tp_nccl_event_stopped(bool is_group)
{
    struct tp_thread *thread = tp_thread();
    if (!thread)
        return;
    struct launching *launching = launching_of(thread);
    // No other event ends on a thread while its launch event is open.
    if (launching->communicator)
        end_launch(thread, launching);
    else if (is_group)
        end_group(thread, &launching->group);
}
