#include "agent/core/channel/queue.h"

#include "agent/core/losses.h"

#include <stdlib.h>

enum {
    MAX_QUEUE_BYTES = 12 << 20,
    WAKE_STEP_BYTES = 1 << 20,
    DEFINED_SETS = 1 << 14,
    DEFINED_WAYS = 4,
};

struct tp_worker tp_writer_worker;

static struct {
    struct queue {
        // Newest first.
        _Atomic(struct tp_message *) top;
        _Atomic size_t bytes;
    } queues[2];

    // A key that was pushed out is only sent again. tp_define_once releases a key after sending it, and
    // tp_is_defined acquires it, so whoever sees the key publishes records after its definition.
    alignas(64) _Atomic uint64_t defined[DEFINED_SETS][DEFINED_WAYS];
    _Atomic uint32_t generation;
    _Atomic int exit_status;
    atomic_bool has_end;
} channel;

static struct queue *queue_for(enum tp_message_kind kind)
{
    return &channel.queues[kind == TP_MESSAGE_GPU_EVENTS ? TP_QUEUE_GPU : TP_QUEUE_CONTEXT];
}

bool tp_send(enum tp_message_kind kind, uint64_t key, const void *data, size_t size)
{
    struct queue *queue = queue_for(kind);
    size_t cost = sizeof(struct tp_message) + size;
    // The check leaves out the message's own size, so that one large module still gets through.
    size_t before = atomic_fetch_add(&queue->bytes, cost);
    // A run without its name is worth little, so names get room when all else is refused.
    bool vital = kind == TP_MESSAGE_GEOMETRY || kind == TP_MESSAGE_STATE || kind == TP_MESSAGE_MODULE_UNLOAD;
    struct tp_message *message = before < (vital ? 2U : 1U) * MAX_QUEUE_BYTES ? malloc(cost) : NULL;
    if (!message) {
        atomic_fetch_sub(&queue->bytes, cost);
        return false;
    }
    *message = (struct tp_message){tp_load_relaxed(&queue->top), kind, key, size};
    memcpy(message->data, data, size);
    while (!atomic_compare_exchange_weak(&queue->top, &message->next, message))
        continue;
    if (before / WAKE_STEP_BYTES != (before + cost) / WAKE_STEP_BYTES)
        tp_worker_wake(&tp_writer_worker);
    return true;
}

bool tp_is_defined(uint64_t key)
{
    _Atomic uint64_t *set = channel.defined[key % DEFINED_SETS];
    for (unsigned way = 0; way < DEFINED_WAYS; way++)
        if (tp_load_acquire(&set[way]) == key)
            return true;
    return false;
}

uint64_t tp_define_once(enum tp_message_kind kind, uint64_t key, const struct tp_bytes *definition)
{
    if (!definition->failed && tp_is_defined(key))
        return key;
    if (definition->failed || !tp_send(kind, key, definition->data, definition->size)) {
        tp_add_relaxed(&tp_lost.contexts, 1);
        return 0;
    }
    _Atomic uint64_t *set = channel.defined[key % DEFINED_SETS];
    unsigned way = 0;
    while (way < DEFINED_WAYS && tp_load_relaxed(&set[way]))
        way++;
    tp_store_release(&set[way < DEFINED_WAYS ? way : (key >> 32) % DEFINED_WAYS], key);
    return key;
}

uint32_t tp_definition_generation(void)
{
    return tp_load_acquire(&channel.generation);
}

void tp_forget_definitions(void)
{
    for (unsigned set = 0; set < DEFINED_SETS; set++)
        for (unsigned way = 0; way < DEFINED_WAYS; way++)
            if (tp_load_relaxed(&channel.defined[set][way]))
                tp_store_relaxed(&channel.defined[set][way], 0);
    atomic_fetch_add(&channel.generation, 1);
}

struct tp_message *tp_queue_take(enum tp_queue queue)
{
    struct tp_message *oldest = NULL;
    for (struct tp_message *message = atomic_exchange(&channel.queues[queue].top, NULL), *older; message;
         message = older) {
        older = message->next;
        message->next = oldest;
        oldest = message;
    }
    return oldest;
}

struct tp_message *tp_message_free(struct tp_message *message)
{
    struct tp_message *next = message->next;
    atomic_fetch_sub(&queue_for(message->kind)->bytes, sizeof *message + message->size);
    free(message);
    return next;
}

bool tp_send_end(int exit_status, uint64_t deadline_ns)
{
    atomic_store(&channel.exit_status, exit_status);
    atomic_store(&channel.has_end, true);
    return tp_worker_ask_and_wait(&tp_writer_worker, deadline_ns);
}

bool tp_take_end(int *exit_status)
{
    bool has_end = atomic_exchange(&channel.has_end, false);
    *exit_status = atomic_load(&channel.exit_status);
    return has_end;
}

void tp_queues_reset(void)
{
    for (struct tp_message *message = tp_queue_take(TP_QUEUE_CONTEXT); message;)
        message = tp_message_free(message);
    tp_forget_definitions();
}
