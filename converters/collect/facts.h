// Turns a segment's dictionary entries into a summary's names: stacks, compile facts, shapes and scalars.
#pragma once

#include "converters/profile/names.h"
#include "converters/trace/join.h"
#include "converters/util/buffer.h"
#include "converters/util/map.h"

// Names of build facts. Triton's options go by their own names.
#define TP_FACT_WARPS "num_warps"
#define TP_FACT_CONSTEXPR_PREFIX "constexpr "
// The parameters that Triton specialised as multiples of 16.
#define TP_FACT_ALIGNED "divisible_by_16"
#define TP_FACT_REGISTERS "registers"
#define TP_FACT_SPILLS "spilled_bytes"
#define TP_FACT_STATIC_SHARED "static_shared_bytes"
#define TP_FACT_TRITON "triton_version"
// Digests that leave out file names, line numbers and Inductor's numbering.
#define TP_FACT_SOURCE "source"
#define TP_FACT_IR "IR"
// Triton's hash of the compilation, else that of the module.
#define TP_FACT_HASH "hash"

// Names of shape facts, besides the tensors'.
#define TP_FACT_GRID "grid"
#define TP_FACT_BLOCK "block"
#define TP_FACT_CLUSTER "cluster"
#define TP_FACT_DYNAMIC_SHARED "dynamic_shared_bytes"

// The Python stack if there is one, else the native one. Either may be NULL.
const struct tp_call *tp_describe_stack(struct tp_names *names, const struct tp_stack *python,
                                        const struct tp_stack *native);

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
