#include "converters/knowledge/peaks.h"

#include "common/glob.h"
#include "converters/util/base.h"

// The first match counts.
static const struct tp_gpu_peak peaks[] = {
    {"* B200*", 148, 2250, 1100, 37, 4500, 7.7},
    {"* GH200 144G*", 132, 989, 494, 67, 1979, 4.9},
    {"* GH200*", 132, 989, 494, 67, 1979, 4.0},
    {"* H200 NVL*", 132, 835, 417, 60, 1670, 4.8},
    {"* H200*", 132, 989, 494, 67, 1979, 4.8},
    {"* H100 NVL*", 132, 835, 417, 60, 1670, 3.9},
    {"* H100 PCIe*", 114, 756, 378, 51, 1513, 2.0},
    {"* H100*", 132, 989, 494, 67, 1979, 3.35},
    {"* A100-SXM4-80GB*", 108, 312, 156, 19.5, 624, 2.039},
    {"* A100 80GB PCIe*", 108, 312, 156, 19.5, 624, 1.935},
    {"* A100-*-40GB*", 108, 312, 156, 19.5, 624, 1.555},
    {"* L40S", 142, 362, 183, 0, 733, 0.864},
    {"* L4", 58, 121, 60, 0, 242, 0.3},
    {"* A10", 72, 125, 62.5, 0, 250, 0.6},
    {"* T4", 40, 65, 8.1, 0, 130, 0.32},
    {"* V100-SXM2*", 80, 125, 15.7, 7.8, 0, 0.9},
};

const struct tp_gpu_peak *tp_peak_of(const Tpagent__Device *device)
{
    for (size_t i = 0; device && i < TP_COUNT(peaks); i++)
        if (device->sm_count == peaks[i].sm_count && tp_glob_match(peaks[i].model_glob, device->model))
            return &peaks[i];
    return NULL;
}

double tp_peak_flops(const struct tp_gpu_peak *peak, const char *tensor)
{
    if (!peak || !tensor)
        return 0;
    if (tp_starts_with(tensor, "bfloat16[") || tp_starts_with(tensor, "float16["))
        return 1e12 * peak->teraflops_16_bit;
    if (tp_starts_with(tensor, "float32["))
        return 1e12 * peak->teraflops_float32;
    if (tp_starts_with(tensor, "float64["))
        return 1e12 * peak->teraflops_float64;
    return tp_starts_with(tensor, "float8_") || tp_starts_with(tensor, "int8[") ? 1e12 * peak->teraflops_8_bit
                                                                                : 0;
}
