// The NVTX functions. Each library in the process has its own copy of NVTX, and each copy attaches by itself.
#pragma once

#include <stdbool.h>

// get_export_table is what NVTX passes to InitializeInjectionNvtx2.
bool tp_nvtx_attach(const void *(*get_export_table)(unsigned id));
