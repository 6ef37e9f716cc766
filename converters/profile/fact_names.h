// The names of the facts in a key's build and shape.
#pragma once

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
