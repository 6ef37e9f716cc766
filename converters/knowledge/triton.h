// What Triton calls the facts of a compilation.
#pragma once

#include "converters/profile/names.h"

// Keys of its metadata: the options that shape the code, and its own version.
#define TP_TRITON_OPTIONS                                                                                    \
    TP_WORDS("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion", "debug")
#define TP_TRITON_VERSION "triton_version"
// Keys of its source facts: the parameters that it made constants, and those that it took for aligned.
#define TP_TRITON_CONSTANTS "src_constants"
#define TP_TRITON_ATTRIBUTES "src_attrs"
// The suffix of the IR that has the layouts.
#define TP_TRITON_GPU_IR ".ttgir"
// Those of all its files that are text.
#define TP_TRITON_TEXT_FILES TP_WORDS(".ttir", TP_TRITON_GPU_IR, ".llir", ".ptx", ".json", ".sass")

// Whether autotuners vary the compile fact of that name, as they do num_warps.
static inline bool tp_is_tuning_option(const char *name)
{
    return tp_starts_with(name, "num_") || strcmp(name, "maxnreg") == 0;
}

// A constexpr's strings are literals of the launching line, and stay out of summaries. So this is its text if
// it has only numbers, truth values, types and functions, and otherwise "..." and two bytes of its hash,
// which let a diff see it change. is_string says that its JSON is a string, so that digits in it are no
// number. A second pass changes nothing.
const char *tp_names_constant(struct tp_names *names, const char *text, bool is_string);
