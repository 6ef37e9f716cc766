// Turns a segment's dictionary entries into a summary's names: compile facts, shapes and scalars.
#pragma once

#include "converters/profile/fact_names.h"
#include "converters/trace/join.h"
#include "converters/trace/stacks.h"

// kernel may be NULL. ir_digests remembers the blobs that were read: release it with tp_map_free(.., free).
const struct tp_facts *tp_describe_build(struct tp_names *names, const struct tp_process *process,
                                         const struct tp_kernel *kernel, const Tpagent__Geometry *geometry,
                                         struct tp_map *ir_digests);

// "bfloat16[8,64]", and then ":stride[1,8]" unless it is contiguous.
void tp_write_tensor_text(struct tp_buffer *out, const Tpagent__Tensor *tensor);
// Equal for arguments whose tensors differ only in their addresses. Never 0.
uint64_t tp_tensor_layout_hash(const Tpagent__Arguments *arguments);
const struct tp_facts *tp_describe_shape(struct tp_names *names, const struct tp_execution *execution);

// Bit N of each mask stands for parameter N, of the first 64. Returns the bits of mask that are equal scalars
// in a and b.
uint64_t tp_equal_scalars(const struct tp_kernel *kernel, const Tpagent__Arguments *a,
                          const Tpagent__Arguments *b, uint64_t mask);
// Leaves out those that build has as constexprs.
const struct tp_facts *tp_describe_scalars(struct tp_names *names, const struct tp_kernel *kernel,
                                           const Tpagent__Arguments *arguments, uint64_t mask,
                                           const struct tp_facts *build);

// Whether a shape fact describes a tensor.
bool tp_is_tensor_fact(const char *name);
