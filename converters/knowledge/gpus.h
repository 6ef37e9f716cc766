// What NVIDIA publishes of its GPUs, their multiprocessors and their code. Callable from any thread.
#pragma once

#include "converters/util/base.h"
#include "proto/trace.pb-c.h"

enum {
    TP_WARP_THREADS = 32,
    // An SM's registers are split evenly among its schedulers, and a warp's are all in one part.
    TP_SM_SCHEDULERS = 4,
    TP_SCHEDULER_REGISTERS = 16384,
    TP_REGISTER_GRAIN = 256,
};

struct tp_sm_limits {
    uint32_t compute_capability;
    uint32_t warps;
    uint32_t blocks;
    uint32_t shared_kilobytes;
    // The system adds this to each block's shared memory, and rounds the sum up to the grain.
    uint32_t reserved_shared_bytes;
    uint32_t shared_grain;
};

// NULL if they are not known.
const struct tp_sm_limits *tp_sm_limits_of(uint32_t compute_capability);

// Why a sampled warp was waiting, in plain words. A reason that is not known here keeps NVIDIA's name.
const char *tp_stall_words(const char *reason);

// The dense peaks of a data-centre GPU. Rates are for a second, and 0 where the GPU lacks the type.
struct tp_gpu_peak {
    const char *model_glob;
    uint32_t sm_count;
    // On the tensor cores where they take the type, so for float32 that of TF32.
    double teraflops_16_bit;
    double teraflops_float32;
    double teraflops_float64;
    double teraflops_8_bit;
    double terabytes;
    // The size of its L2 cache.
    double cache_megabytes;
};

// NULL for NULL, for other models and for a slice of a GPU.
const struct tp_gpu_peak *tp_peak_of(const Tpagent__Device *device);
// FLOP/s for a tensor that is written as in "bfloat16[8,8]". 0 if it is unknown. Both may be NULL.
double tp_peak_flops(const struct tp_gpu_peak *peak, const char *tensor);

// Part of the path of any library's header, whose inlined code is not the user's own.
#define TP_HEADER_FOLDER "/include/"
// A glob for a cubin's sections with PTX, and the name of the table that leads from addresses to its lines.
#define TP_PTX_SECTIONS ".nv_debug_ptx_txt*"
#define TP_PTX_LINES_SECTION ".nv_debug_line_sass"
