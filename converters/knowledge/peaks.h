// The dense peaks that NVIDIA publishes for its data-centre GPUs. Callable from any thread.
#pragma once

#include "proto/trace.pb-c.h"

// Rates are for a second, and 0 where the GPU lacks the type.
struct tp_gpu_peak {
    const char *model_glob;
    uint32_t sm_count;
    // On the tensor cores where they take the type, so for float32 that of TF32.
    double teraflops_16_bit;
    double teraflops_float32;
    double teraflops_float64;
    double teraflops_8_bit;
    double terabytes;
};

// NULL for NULL, for other models and for a slice of a GPU.
const struct tp_gpu_peak *tp_peak_of(const Tpagent__Device *device);
// FLOP/s for a tensor that is written as in "bfloat16[8,8]". 0 if it is unknown. Both may be NULL.
double tp_peak_flops(const struct tp_gpu_peak *peak, const char *tensor);
