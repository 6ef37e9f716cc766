#include "agent/core/autotuners.h"

#include "common/count.h"
#include "common/text.h"

// Timing helpers such as do_bench are not listed, since programs also time their real work with them.
static const struct {
    const char *file_suffix;
    // "" for a file that launches nothing once a choice is made.
    const char *function_prefix;
} autotuners[] = {
    // Triton's, and the copies of it in other libraries.
    {"/autotuner.py", "_bench"},
    // FlashInfer's and TensorRT-LLM's.
    {"/autotuner.py", "_profile_single_kernel"},
    {"/helion/autotuner/base_search.py", ""},
    // Inductor's: a kernel's configurations, templates against cuBLAS, padding, fusions and overlap.
    {"/_inductor/runtime/triton_heuristics.py", "bench"},
    {"/_inductor/codegen/multi_kernel.py", "benchmark"},
    {"/_inductor/codegen/wrapper.py", "generate_and_run_autotune_block"},
    {"/_inductor/select_algorithm.py", ""},
    {"/_inductor/autotune_process.py", ""},
    {"/_inductor/fx_passes/pad_mm.py", ""},
    {"/_inductor/scheduler.py", ""},
    {"/_inductor/fx_passes/overlap_scheduling.py", ""},
};

bool tp_is_autotuner_frame(const char *function, const char *file)
{
    for (size_t i = 0; i < TP_COUNT(autotuners); i++)
        if (tp_starts_with(function, autotuners[i].function_prefix) &&
            tp_ends_with(file, autotuners[i].file_suffix))
            return true;
    return false;
}
