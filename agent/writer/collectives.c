#include "agent/writer/collectives.h"

#include "agent/core/hash_table.h"
#include "agent/core/mode.h"
#include "agent/core/progress.h"
#include "agent/writer/batch.h"
#include "agent/writer/communicators.h"
#include "agent/writer/dictionary.h"
#include "common/communication_kernels.h"

#include <stdlib.h>

enum {
    // In each table. Entries are left behind by graphs that are destroyed and by runs that never come.
    MAX_ENTRIES = 1 << 15,
};

// An operation that the program has asked for, and NCCL has not planned yet.
struct call {
    uint64_t active_ns;
    uint64_t communicator;
    // Of the communicator's next launch. That is the operation's own, unless its group needs several kernels.
    uint64_t launch_ns;
    struct tp_nccl_operation operation;
};

struct kernel {
    uint64_t active_ns;
    uint64_t communicator;
    uint64_t id;
    uint32_t size;
    uint32_t rank;
    // For a graph's kernel. Its runs are the number of its replays, unless recording has stopped meanwhile.
    uint32_t recording_edges;
    uint64_t runs;
    uint64_t last_replay_ns;
    uint64_t executable;
    size_t count;
    struct tp_nccl_operation operations[];
};

// A call that waits for a message with that key.
struct waiter {
    uint64_t key;
    uint64_t call;
};

static struct {
    struct tp_hash_table calls;
    struct tp_hash_table kernels;
    // Waiters for their communicator's launch, and for the end of their group.
    struct tp_bytes unlaunched;
    struct tp_bytes in_open_groups;
} known;

struct expiry {
    uint64_t before_ns;
    uint64_t oldest_ns;
};

// Both kinds of entry begin with active_ns.
static bool keep_if_recent(void *entry, void *argument)
{
    struct expiry *expiry = argument;
    uint64_t active_ns = *(const uint64_t *)entry;
    if (active_ns < expiry->before_ns) {
        free(entry);
        return false;
    }
    expiry->oldest_ns = tp_min(expiry->oldest_ns, active_ns);
    return true;
}

// Takes the entry. A full table loses the older half of its period, until it is half empty.
static void put(struct tp_hash_table *table, uint64_t key, void *entry)
{
    uint64_t now_ns = table->count >= MAX_ENTRIES ? tp_now() : 0;
    for (struct expiry expiry = {0}; now_ns && table->count > MAX_ENTRIES / 2;) {
        expiry.oldest_ns = now_ns;
        tp_hash_table_filter(table, keep_if_recent, &expiry);
        expiry.before_ns = expiry.oldest_ns + (now_ns - expiry.oldest_ns) / 2 + 1;
    }
    free(tp_hash_table_remove(table, key));
    if (!tp_hash_table_put(table, key, entry))
        free(entry);
}

static void add_waiter(struct tp_bytes *waiters, struct waiter waiter)
{
    if (waiters->size >= MAX_ENTRIES * sizeof waiter)
        tp_bytes_clear(waiters);
    tp_bytes_append(waiters, &waiter, sizeof waiter);
}

// Removes the waiters for the message, and serves those that are not planned yet. serve returns whether that
// is the end of the call.
static void serve_waiters(struct tp_bytes *waiters, const struct tp_message *message,
                          bool (*serve)(struct call *call, const void *data))
{
    struct waiter *list = (struct waiter *)waiters->data;
    size_t kept = 0;
    for (size_t i = 0; i < waiters->size / sizeof *list; i++) {
        struct call *call = tp_hash_table_get(&known.calls, list[i].call);
        if (call && list[i].key != message->key)
            list[kept++] = list[i];
        else if (call && serve(call, message->data))
            free(tp_hash_table_remove(&known.calls, list[i].call));
    }
    waiters->size = kept * sizeof *list;
}

void tp_collectives_read_call(const struct tp_message *message)
{
    const struct tp_nccl_message *event = (const struct tp_nccl_message *)message->data;
    struct call fields = {event->time_ns, message->key, 0, event->operation};
    tp_note_progress(&tp_program_progress.collective_ns, event->time_ns);
    // NCCL names a peer only in its plan.
    if (!tp_has_peer(&fields.operation))
        tp_communicators_count(message->key, &fields.operation, false);
    struct call *call = malloc(sizeof *call);
    if (!call)
        return;
    *call = fields;
    put(&known.calls, event->call, call);
    add_waiter(&known.unlaunched, (struct waiter){message->key, event->call});
    add_waiter(&known.in_open_groups, (struct waiter){event->group, event->call});
}

static bool note_launch(struct call *call, const void *launch_ns)
{
    call->launch_ns = call->launch_ns ? call->launch_ns : *(const uint64_t *)launch_ns;
    return false;
}

void tp_collectives_read_launch(const struct tp_message *message)
{
    serve_waiters(&known.unlaunched, message, note_launch);
}

static void add_to_kernel(uint64_t launch_ns, uint64_t key, const struct tp_nccl_operation *operation)
{
    const struct tp_communicator_message *communicator = tp_communicator(key);
    if (!launch_ns || !communicator)
        return;
    struct kernel *before = tp_hash_table_remove(&known.kernels, launch_ns);
    size_t count = before ? before->count : 0;
    struct kernel *kernel = realloc(before, sizeof *kernel + (count + 1) * sizeof *operation);
    if (!kernel) {
        free(before);
        return;
    }
    if (!count)
        *kernel = (struct kernel){launch_ns,          key,
                                  communicator->id,   communicator->size,
                                  communicator->rank, .recording_edges = tp_recording_edges()};
    kernel->operations[kernel->count++] = *operation;
    put(&known.kernels, launch_ns, kernel);
}

void tp_collectives_read_planned(const struct tp_message *message)
{
    const struct tp_nccl_message *event = (const struct tp_nccl_message *)message->data;
    struct tp_nccl_operation operation = event->operation;
    tp_note_progress(&tp_program_progress.collective_ns, event->time_ns);
    if (event->has_no_call) {
        tp_communicators_count(message->key, &operation, true);
        add_to_kernel(event->launch_ns, message->key, &operation);
        return;
    }
    // At a replay the call is gone, and the site's plugin may have given its handle to another.
    struct call *call = tp_hash_table_get(&known.calls, event->call);
    if (!call || call->communicator != message->key || call->operation.function != operation.function ||
        call->operation.bytes != operation.bytes)
        return;
    if (tp_has_peer(&operation))
        tp_communicators_count(message->key, &operation, false);
    else
        operation = call->operation;
    add_to_kernel(event->launch_ns ? event->launch_ns : call->launch_ns, message->key, &operation);
    free(tp_hash_table_remove(&known.calls, event->call));
}

// A group's only kernel holds all its operations, also those for which NCCL gives no plan event.
static bool tie_to_only_kernel(struct call *call, const void *data)
{
    const struct tp_nccl_group_message *kernel = data;
    if (!kernel->launch_ns)
        return false;
    call->launch_ns = kernel->launch_ns;
    // A plan leaves out only broadcasts. Others have a plan event to come, or run on copy engines.
    bool is_broadcast = call->operation.function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_BROADCAST;
    if (tp_has_peer(&call->operation) || (kernel->has_plan && !is_broadcast))
        return false;
    add_to_kernel(kernel->launch_ns, call->communicator, &call->operation);
    return true;
}

void tp_collectives_read_group_end(const struct tp_message *message)
{
    serve_waiters(&known.in_open_groups, message, tie_to_only_kernel);
}

static bool has_seen_every_replay(const struct kernel *kernel)
{
    return kernel->recording_edges % 2 && kernel->recording_edges == tp_recording_edges();
}

static void write_rows(const struct kernel *kernel, struct tp_collective_row row)
{
    row.communicator = kernel->id;
    row.group_size = kernel->size;
    row.group_rank = kernel->rank;
    bool is_numbered = !kernel->runs || has_seen_every_replay(kernel);
    row.replay = is_numbered ? kernel->runs : 0;
    for (size_t i = 0; i < kernel->count; i++) {
        const struct tp_nccl_operation *operation = &kernel->operations[i];
        row.function = operation->function;
        row.data_type = operation->data_type;
        row.bytes = operation->bytes;
        row.peer = operation->peer;
        row.sequence = is_numbered ? operation->sequence : 0;
        row.more = kernel->count - 1 - i;
        tp_batch_add_collectives(&row);
    }
}

static bool communicates(const struct tp_gpu_event *run)
{
    const struct tp_definition *geometry = tp_definition(run->geometry);
    return geometry && tp_may_communicate(((const struct tp_geometry_message *)tp_payload(geometry))->name);
}

static uint64_t executable_of(const struct tp_awaited_launch *replay)
{
    return replay && replay->is_replay && replay->context.site
               ? ((const struct tp_site_fields *)tp_payload(replay->context.site))->function
               : 0;
}

void tp_collectives_add_run(const struct tp_gpu_event *run, const struct tp_run_origin *origin,
                            const struct tp_awaited_launch *launch, bool is_timed)
{
    struct kernel *kernel = tp_hash_table_get(&known.kernels, origin->time_ns);
    if (!kernel)
        return;
    if (run->node) {
        kernel->runs++;
        kernel->active_ns = kernel->last_replay_ns = launch ? launch->time_ns : kernel->active_ns;
        kernel->executable = executable_of(launch);
    }
    // A plan that runs on copy engines has no kernel, and follows another's launch.
    if (is_timed && communicates(run))
        write_rows(
            kernel,
            (struct tp_collective_row){
                .correlation = launch ? launch->correlation : run->correlation,
                .start_ns = run->start_ns,
                .duration_ns = run->end_ns - run->start_ns,
                .queued_ns = launch ? run->start_ns - tp_min(run->start_ns, launch->time_ns) : 0,
                .device =
                    ((const struct tp_geometry_message *)tp_payload(tp_definition(run->geometry)))->device,
                .site = tp_dictionary_id(origin->context.site),
                .scope = tp_dictionary_id(origin->context.scope)});
    if (!run->node)
        free(tp_hash_table_remove(&known.kernels, origin->time_ns));
}

struct listing {
    uint64_t communicator;
    struct tp_bytes *operations;
    const struct kernel *kernel;
    uint64_t replays;
};

static bool count_if_later_replay(struct tp_awaited_launch *launch, void *argument)
{
    struct listing *listing = argument;
    listing->replays += executable_of(launch) == listing->kernel->executable &&
                        launch->time_ns > listing->kernel->last_replay_ns;
    return true;
}

static bool list_if_replayed(void *value, void *argument)
{
    struct listing *listing = argument;
    const struct kernel *kernel = listing->kernel = value;
    if (kernel->communicator != listing->communicator || !kernel->executable ||
        !has_seen_every_replay(kernel))
        return true;
    listing->replays = kernel->runs;
    tp_awaited_launches_filter(count_if_later_replay, listing);
    for (size_t i = 0; i < kernel->count; i++) {
        struct tp_nccl_operation operation = kernel->operations[i];
        operation.replay = listing->replays;
        tp_bytes_append(listing->operations, &operation, sizeof operation);
    }
    return true;
}

void tp_collectives_list_replayed(uint64_t key, struct tp_bytes *operations)
{
    tp_hash_table_filter(&known.kernels, list_if_replayed,
                         &(struct listing){.communicator = key, .operations = operations});
}
