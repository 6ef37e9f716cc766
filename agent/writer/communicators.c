#include "agent/writer/communicators.h"

#include "agent/core/hash_table.h"
#include "agent/core/losses.h"
#include "agent/writer/batch.h"

#include <stdlib.h>

enum {
    // The host runs ahead of the GPU, so the operation that hangs may be many before the last.
    KEPT_OPERATIONS = 256,
    FUNCTIONS = TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_RECV + 1,
};

struct peer {
    uint64_t sends;
    uint64_t receives;
};

struct communicator {
    uint64_t key;
    struct tp_communicator_message facts;
    bool closed;
    bool changed;
    uint64_t by_function[FUNCTIONS];
    uint64_t collectives;
    // One for each rank, or NULL before the first send or receive.
    struct peer *peers;
    uint64_t operation_count;
    // Of NCCL's events, when the last operation came. After another, that one may not be the latest.
    uint64_t losses;
    struct tp_nccl_operation latest[KEPT_OPERATIONS];
};

static struct tp_hash_table communicators;

void tp_communicators_open(const struct tp_message *message)
{
    struct communicator *communicator = calloc(1, sizeof *communicator);
    if (!communicator || !tp_hash_table_put(&communicators, message->key, communicator)) {
        free(communicator);
        return;
    }
    communicator->key = message->key;
    communicator->facts = *(const struct tp_communicator_message *)message->data;
    communicator->changed = true;
}

void tp_communicators_close(uint64_t key)
{
    struct communicator *communicator = tp_hash_table_get(&communicators, key);
    if (communicator)
        communicator->closed = communicator->changed = true;
}

const struct tp_communicator_message *tp_communicator(uint64_t key)
{
    struct communicator *communicator = tp_hash_table_get(&communicators, key);
    return communicator ? &communicator->facts : NULL;
}

bool tp_has_communicators(void)
{
    return communicators.count;
}

static uint64_t count_transfer(struct communicator *communicator, const struct tp_nccl_operation *operation)
{
    if (!communicator->peers)
        communicator->peers = calloc(communicator->facts.size, sizeof(struct peer));
    if (!communicator->peers || operation->peer >= communicator->facts.size) {
        tp_add_relaxed(&tp_lost.nccl_events, 1);
        return 0;
    }
    struct peer *peer = &communicator->peers[operation->peer];
    return operation->function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_SEND ? ++peer->sends
                                                                             : ++peer->receives;
}

static uint64_t count_collective(struct communicator *communicator, const struct tp_nccl_operation *operation,
                                 bool by_function)
{
    uint64_t *count = &communicator->by_function[operation->function];
    uint64_t added = by_function ? operation->sequence + 1 - *count : 1;
    *count += added;
    return communicator->collectives += added;
}

void tp_communicators_count(uint64_t key, struct tp_nccl_operation *operation, bool by_function)
{
    struct communicator *communicator = tp_hash_table_get(&communicators, key);
    if (!communicator)
        return;
    uint64_t sequence = tp_has_peer(operation) ? count_transfer(communicator, operation)
                                               : count_collective(communicator, operation, by_function);
    communicator->losses = tp_load_relaxed(&tp_lost.nccl_events);
    operation->sequence = communicator->losses ? 0 : sequence;
    communicator->latest[communicator->operation_count++ % KEPT_OPERATIONS] = *operation;
    communicator->changed = true;
}

// Room for count messages of that size, after an array of pointers to them. The caller frees it.
static void **new_messages(size_t count, size_t size)
{
    void **pointers = malloc(count * (sizeof(void *) + size) + 1);
    for (size_t i = 0; pointers && i < count; i++)
        pointers[i] = (char *)(pointers + count) + i * size;
    return pointers;
}

static void add_operations(Tpagent__Communicator *message, const struct tp_bytes *list)
{
    const struct tp_nccl_operation *operations = (const struct tp_nccl_operation *)list->data;
    size_t count = list->size / sizeof *operations;
    message->latest = (Tpagent__NcclOperation **)new_messages(count, sizeof **message->latest);
    for (size_t i = 0; message->latest && i < count; i++) {
        Tpagent__NcclOperation *entry = message->latest[message->n_latest++];
        tpagent__nccl_operation__init(entry);
        entry->function = operations[i].function;
        entry->data_type = operations[i].data_type;
        entry->bytes = operations[i].bytes;
        entry->peer = operations[i].peer;
        entry->sequence = operations[i].sequence;
        entry->replay = operations[i].replay;
    }
}

static void add_peers(Tpagent__Communicator *message, const struct peer *peers)
{
    message->peers = (Tpagent__PeerCount **)new_messages(message->size, sizeof **message->peers);
    for (uint32_t rank = 0; message->peers && rank < message->size; rank++) {
        if (!peers[rank].sends && !peers[rank].receives)
            continue;
        Tpagent__PeerCount *entry = message->peers[message->n_peers++];
        tpagent__peer_count__init(entry);
        entry->peer = rank;
        entry->sends = peers[rank].sends;
        entry->receives = peers[rank].receives;
    }
}

// list_replayed is NULL for the short form.
static void write_communicator(struct communicator *communicator, tp_replayed_lister *list_replayed)
{
    Tpagent__Communicator message = TPAGENT__COMMUNICATOR__INIT;
    message.id = communicator->facts.id;
    message.size = communicator->facts.size;
    message.rank = communicator->facts.rank;
    message.name = communicator->facts.name;
    message.opened_ns = communicator->facts.time_ns;
    message.closed = communicator->closed;
    message.collectives = communicator->collectives;
    uint64_t losses = tp_load_relaxed(&tp_lost.nccl_events);
    message.uncounted = losses != 0;
    struct tp_bytes operations = {0};
    uint64_t end = losses == communicator->losses ? communicator->operation_count : 0;
    for (uint64_t i = end - tp_min(end, list_replayed ? KEPT_OPERATIONS : 1); i < end; i++)
        tp_bytes_append(&operations, &communicator->latest[i % KEPT_OPERATIONS],
                        sizeof *communicator->latest);
    if (list_replayed)
        list_replayed(communicator->key, &operations);
    add_operations(&message, &operations);
    if (list_replayed && communicator->peers)
        add_peers(&message, communicator->peers);
    TP_BATCH_ADD(communicators, &message);
    communicator->changed = false;
    free((void *)message.latest);
    free((void *)message.peers);
    tp_bytes_free(&operations);
}

static bool write_and_keep_if_open(void *value, void *unused)
{
    (void)unused;
    struct communicator *communicator = value;
    if (communicator->changed)
        write_communicator(communicator, NULL);
    if (!communicator->closed)
        return true;
    free(communicator->peers);
    free(communicator);
    return false;
}

void tp_communicators_write_changes(void)
{
    tp_hash_table_filter(&communicators, write_and_keep_if_open, NULL);
}

static bool mark_changed(void *value, void *unused)
{
    (void)unused;
    ((struct communicator *)value)->changed = true;
    return true;
}

void tp_communicators_restart(void)
{
    tp_hash_table_filter(&communicators, mark_changed, NULL);
}

static bool write_in_full(void *value, void *list_replayed)
{
    write_communicator(value, *(tp_replayed_lister **)list_replayed);
    return true;
}

void tp_communicators_write_in_full(tp_replayed_lister *list_replayed)
{
    tp_hash_table_filter(&communicators, write_in_full, (void *)&list_replayed);
}
