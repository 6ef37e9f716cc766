// Capped queues of messages from any thread to the writer, for what is rare or large. Sending allocates, but
// never waits: a full queue refuses. Messages arrive in the order in which they were sent.
#pragma once

#include "agent/core/bytes.h"
#include "agent/core/channel/records.h"
#include "agent/core/worker.h"

#include <stdalign.h>

struct tp_message {
    struct tp_message *next;
    enum tp_message_kind kind;
    uint64_t key;
    size_t size;
    alignas(8) uint8_t data[];
};

enum tp_queue {
    TP_QUEUE_CONTEXT,
    // TP_MESSAGE_GPU_EVENTS alone, which the writer takes at another moment than the rest.
    TP_QUEUE_GPU,
};

extern struct tp_worker tp_writer_worker;

// Copies data. False when the queue is full or memory ran out.
bool tp_send(enum tp_message_kind kind, uint64_t key, const void *data, size_t size);

// True if the writer already has this key's definition, or will have it before it reads what is sent next.
bool tp_is_defined(uint64_t key);
// Sends a definition unless it is defined. Returns its key, or 0 after counting the loss.
uint64_t tp_define_once(enum tp_message_kind kind, uint64_t key, const struct tp_bytes *definition);

// Changes when the writer has forgotten which keys are defined. A cache that skips tp_is_defined compares it.
uint32_t tp_definition_generation(void);

// For the writer: the waiting messages, oldest first. Each goes back through tp_message_free.
struct tp_message *tp_queue_take(enum tp_queue queue);
// Returns the next one.
struct tp_message *tp_message_free(struct tp_message *message);
// For the writer: makes every thread send each definition again before its next use.
void tp_forget_definitions(void);

// From the exiting thread: has everything written, with the end of the process. False if the deadline passed.
bool tp_send_end(int exit_status, uint64_t deadline_ns);
// For the writer. True once for each such call.
bool tp_take_end(int *exit_status);

// For a forked child, which has one thread.
void tp_queues_reset(void);
