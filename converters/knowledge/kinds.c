#include "converters/knowledge/kinds.h"

#include "common/glob.h"
#include "converters/knowledge/naming.h"

enum {
    // The tensor cores load 16 bytes at a time.
    ALIGNED_BYTES = 16,
};

const char *const tp_work_kind_names[TP_WORK_KINDS] = {"other",       "GEMM",          "attention",
                                                       "convolution", "normalization", "elementwise",
                                                       "reduction",   "communication"};

struct rule {
    enum tp_work_kind kind;
    // In lower case. The first rule with a match decides.
    const char *globs[14];
};

// Whole operators, whatever kernels they run.
static const struct rule operator_rules[] = {
    {TP_KIND_COMMUNICATION, {"c10d::*", "_c10d_functional::*", "nccl:*"}},
    {TP_KIND_ATTENTION, {"*attention*", "*flash_attn*"}},
    {TP_KIND_CONVOLUTION,
     {"*convolution*", "aten::conv[123]d", "aten::conv_*", "aten::_conv_*", "aten::*slow_conv*",
      "aten::thnn_conv*"}},
    {TP_KIND_NORMALIZATION,
     {"*layer_norm*", "*batch_norm*", "*group_norm*", "*rms_norm*", "*instance_norm*", "*softmax*"}},
    {TP_KIND_GEMM,
     {"aten::mm", "aten::bmm", "aten::addmm", "aten::baddbmm", "aten::mv", "aten::addmv",
      "aten::_addmm_activation", "aten::_*_mm", "aten::_*_mm_v?"}},
};

static const struct rule kernel_rules[] = {
    {TP_KIND_ELEMENTWISE,
     {"triton_poi_*", "triton_for_*", "*elementwise_kernel*", "*multi_tensor_apply_kernel*",
      "*catarraybatchedcopy*"}},
    {TP_KIND_NORMALIZATION,
     {"*layer_norm*", "*layernorm*", "*batch_norm*", "*batchnorm*", "*group_norm*", "*groupnorm*",
      "*rms_norm*", "*rmsnorm*", "*cudnn::bn_*", "*softmax*"}},
    // Inductor names a kernel after the operators that it serves, though it only prepares their inputs.
    {TP_KIND_REDUCTION, {"triton_red_*", "triton_per_*"}},
    {TP_KIND_ATTENTION, {"*attention*", "*attn*", "*sdpa*", "*fmha*", "*flash_fwd*", "*flash_bwd*"}},
    {TP_KIND_CONVOLUTION,
     {"*convol*", "*conv[123]d*", "*conv_*", "*fprop*", "*dgrad*", "*wgrad*", "*winograd*", "*im2col*",
      "*col2im*"}},
    {TP_KIND_GEMM,
     {"*gemm*", "*gemv*", "nvjet_*", "*matmul*", "*splitkreduce*", "triton_tem_*mm*", "triton_mm*",
      "triton_bmm*"}},
    {TP_KIND_REDUCTION, {"*reduce*", "*reduction*"}},
    {TP_KIND_ELEMENTWISE, {"loop_*fusion*", "wrapped_*", "*elementwise*"}},
};

static const char *const float32_kernels[] = {"*_sgemm_*", "*_f32f32_f32f32_*_ffma*"};
#define COPYING_OPERATORS TP_WORDS("aten::copy_", "aten::_local_scalar_dense")
// All of Inductor's templates multiply matrices, though it may name one after its neighbours or after
// nothing.
#define TEMPLATE_PREFIX "triton_tem_"

static enum tp_work_kind kind_by(const struct rule *rules, size_t count, const char *name)
{
    TP_FREED char *lower = tp_lower_case(name ? name : "");
    TP_EACH_IN(rule, rules, count)
        for (const char *const *glob = rule->globs; *glob; glob++)
            if (tp_glob_match(*glob, lower))
                return rule->kind;
    return TP_KIND_OTHER;
}

enum tp_work_kind tp_work_kind(const char *outer, const char *operator_name, const char *kernel)
{
    if (kernel && tp_is_communication_kernel(kernel))
        return TP_KIND_COMMUNICATION;
    // A fused kernel's operators are of several kinds, and its name tells what Inductor made of them.
    bool fused = kernel && tp_kernel_family_length(kernel) < strlen(kernel);
    // Attention on the math back end is made of products and elementwise operators.
    if (!fused && kind_by(operator_rules, TP_COUNT(operator_rules), outer) == TP_KIND_ATTENTION)
        return TP_KIND_ATTENTION;
    enum tp_work_kind kind =
        fused ? TP_KIND_OTHER : kind_by(operator_rules, TP_COUNT(operator_rules), operator_name);
    return kind != TP_KIND_OTHER ? kind : kind_by(kernel_rules, TP_COUNT(kernel_rules), kernel);
}

bool tp_multiplies_matrices(const char *operator_name, const char *kernel)
{
    enum tp_work_kind kind = tp_work_kind(NULL, operator_name, kernel);
    return kind == TP_KIND_GEMM || kind == TP_KIND_CONVOLUTION || kind == TP_KIND_ATTENTION ||
           (kernel && tp_starts_with(kernel, TEMPLATE_PREFIX));
}

bool tp_only_copies(const char *operator_name)
{
    return tp_equals_any(operator_name, COPYING_OPERATORS);
}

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
