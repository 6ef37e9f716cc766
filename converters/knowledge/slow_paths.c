#include "converters/knowledge/slow_paths.h"

#include "common/glob.h"

enum {
    // The tensor cores load 16 bytes at a time.
    ALIGNED_BYTES = 16,
};

static const char *const float32_kernels[] = {"*_sgemm_*", "*_f32f32_f32f32_*_ffma*"};

bool tp_is_off_tensor_cores(const char *kernel)
{
    return tp_any_glob_matches(float32_kernels, TP_COUNT(float32_kernels), kernel);
}

// CUTLASS names its kernels by their type, and by how many elements they load at a time.
bool tp_is_misaligned(const char *kernel)
{
    const char *align = strstr(kernel, "_align");
    long elements = align ? strtol(align + strlen("_align"), NULL, 10) : 0;
    long element_size = strstr(kernel, "f16") ? 2 : strstr(kernel, "_d884") ? 8 : 4;
    return strstr(kernel, "tensorop") && elements > 0 && elements < ALIGNED_BYTES / element_size;
}

const char *tp_bare_operator(const char *name)
{
    return tp_starts_with(name, "aten::") ? name + strlen("aten::") : name;
}
