// What Triton calls the facts of a compilation.
#pragma once

#include "common/words.h"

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
