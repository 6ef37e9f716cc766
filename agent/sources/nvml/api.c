#include "agent/sources/nvml/api.h"

#include <dlfcn.h>

bool tp_nvml_open(struct tp_nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return false;
#define X(name, parameters) *(void **)&nvml->name = dlsym(library, #name);
    TP_NVML_FUNCTIONS(X)
#undef X
    return nvml->nvmlInit_v2 && nvml->nvmlInit_v2() == 0;
}
