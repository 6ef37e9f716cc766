// Follows graphs through creation, cloning, instantiation, update and destruction, and tells the writer where
// each kernel node came from. Called on the program's threads. A node is the source's id for it, or 0.
#pragma once

#include "agent/driver/launch_record.h"

// The program has given a kernel node of a graph, or of an executable graph, these parameters.
void tp_graph_set_node(struct tp_thread *thread, uint64_t node, const CUDA_KERNEL_NODE_PARAMS_v1 *parameters);
void tp_graph_set_executable_node(struct tp_thread *thread, CUgraphExec handle, uint64_t node,
                                  const CUDA_KERNEL_NODE_PARAMS_v1 *parameters);
// A capture has made a node of this launch.
void tp_graph_bind_node(uint64_t node, const struct tp_launch_draft *draft);
void tp_graph_clone_node(struct tp_thread *thread, uint64_t node, uint64_t original);
void tp_graph_enable_node(CUgraphExec handle, uint64_t node, bool enabled);
void tp_graph_let_device_update_node(uint64_t node);
void tp_graph_destroy_node(uint64_t node);

// Ends a TP_IN_INSTANTIATE call. handle is NULL if it failed.
void tp_graph_instantiate_end(struct tp_thread *thread, CUgraphExec handle);
// Its nodes have changed, and the driver does not say which took which parameters.
void tp_graph_update_executable(CUgraphExec handle);
void tp_graph_destroy_executable(CUgraphExec handle);

// From now on, the number of kernels in a new graph cannot be told from the nodes that are known.
void tp_graph_distrust_counts(void);
// The program has added a conditional node to some graph.
void tp_graph_note_conditional(bool follows_other_nodes);
enum tp_bodies tp_graph_bodies(void);

// A capture begins that overwrites a graph's nodes, and so announces none.
void tp_graph_begin_recapture(void);
bool tp_graph_is_recapturing(CUstream stream, bool per_thread);

// Sets how many kernels one replay runs. False, with 0, if that is not known.
bool tp_graph_runs(uint64_t executable, uint32_t *runs);

// Graphs are made, changed and destroyed unseen from now on.
void tp_graphs_doubt(void);
