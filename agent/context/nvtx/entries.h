// The NVTX functions. Each library in the process has its own copy of NVTX, and each copy attaches by itself.
#pragma once

#include <stdbool.h>

// get_export_table is what NVTX passes to InitializeInjectionNvtx2.
bool tp_nvtx_attach(const void *(*get_export_table)(unsigned id));

// module_info is what NVTX passes to InitializeInjectionNvtxExtension. NCCL ends ranges through the payload
// extension. Other extensions are left as they are.
void tp_nvtx_attach_extension(void *module_info);
