// Tells the writer of NCCL's events, which joins them. Called on whichever thread NCCL gives them.
#pragma once

#include "agent/sources/nccl/interface.h"

// key is the agent's own number for the communicator, since one process can hold several of its ranks.
void tp_nccl_opened(uint64_t key, uint64_t id, const char *name, int size, int rank);
void tp_nccl_closed(uint64_t key);

// handle is what NCCL keeps for the event, and names as the parent of later ones.
void tp_nccl_event_started(uint64_t key, unsigned type, const struct tp_nccl_event *event, const void *handle,
                           int version);
void tp_nccl_group_closing(void);
void tp_nccl_event_stopped(bool is_group);
