// NCCL's communicators, and the counts that give each operation its sequence number. A communicator is named
// by the key of its messages.
#pragma once

#include "agent/core/channel/queue.h"

void tp_communicators_open(const struct tp_message *message);
void tp_communicators_close(uint64_t key);
// NULL if it is not known. Valid until the next frame is written.
const struct tp_communicator_message *tp_communicator(uint64_t key);
bool tp_has_communicators(void);

// Sets the operation's sequence number. With by_function, it comes with NCCL's own, which counts one
// function.
void tp_communicators_count(uint64_t key, struct tp_nccl_operation *operation, bool by_function);

// Adds those that have changed to the frame.
void tp_communicators_write_changes(void);
// At the start of a segment.
void tp_communicators_restart(void);

// Appends a tp_nccl_operation for each of a communicator's operations in graphs.
typedef void tp_replayed_lister(uint64_t key, struct tp_bytes *operations);
// Adds them all to the frame, with what tells which ranks have reached an operation.
void tp_communicators_write_in_full(tp_replayed_lister *list_replayed);
