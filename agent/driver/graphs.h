// Follows graphs through creation, cloning, instantiation, update and destruction, and tells the writer where
// each kernel node came from. The callbacks run on the program's threads.
#pragma once

#include "agent/core/thread.h"
#include "agent/sources/cupti/api.h"

void tp_on_node_resource(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_ResourceData *resource);
void tp_on_instantiate_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call);
// Every other call that changes a graph.
void tp_on_graph_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call);

void tp_graph_add_kernel_node(uint64_t node, bool device_updatable);

// Sets how many kernels one replay runs. False, with 0, if that is not known.
bool tp_graph_runs(uint64_t executable, uint32_t *runs);
