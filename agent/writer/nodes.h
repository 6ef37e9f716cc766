// Where each graph kernel node came from. A node keeps its earlier versions for as long as runs of a replay
// from before its update or destruction can still arrive.
#pragma once

#include "agent/writer/definitions.h"

void tp_nodes_bind(uint64_t node, const struct tp_launch_record *launch);
void tp_nodes_clone(uint64_t node, uint64_t original);
void tp_nodes_forget(uint64_t node, uint64_t time_ns);
void tp_nodes_destroy(uint64_t node, uint64_t time_ns);
// Call after each round of messages.
void tp_nodes_drop_if_unreliable(void);

// The dictionary id for this run's node. replay_ns is when its replay was launched, or 0 if that is not
// known.
uint32_t tp_node_id(const struct tp_gpu_event *run, uint64_t replay_ns, struct tp_run_origin *origin);

// Frees the versions that no replay launched from this time on can use.
void tp_nodes_prune(uint64_t oldest_replay_ns);
void tp_nodes_mark(void);
