// Gives definitions their ids in the current segment, and writes each one's entry before its first use there.
#pragma once

#include "agent/writer/definitions.h"

// Counts segments, so that ids of an earlier one are told by their stamp.
extern uint32_t tp_segment_stamp;

uint32_t tp_dictionary_assign_id(struct tp_definition *definition);

// 0 for NULL.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than NVTX ranges nest.
static inline uint32_t tp_dictionary_id(struct tp_definition *definition)
{
    if (!definition)
        return 0;
    return definition->entry.stamp == tp_segment_stamp ? definition->entry.id
                                                       : tp_dictionary_assign_id(definition);
}

// Graph nodes are entries too, but no definitions. Fills in the node's id.
struct tp_entry_id tp_dictionary_add_node(Tpagent__Node *node, const struct tp_context *context);

bool tp_dictionary_is_full(void);
void tp_dictionary_restart(void);
