#include "agent/core/libcuda.h"

#include "agent/core/libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct tp_driver tp_driver;

void tp_driver_load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return;
#define X(name, parameters) tp_driver.name = dlsym(library, #name);
    TP_DRIVER_FUNCTIONS(X)
#undef X
    // No driver call gives the release; the library's real file name does.
    char path[PATH_MAX];
    const char *name = realpath(tp_library_path(library), path) ? tp_base_name(path) : "";
    if (tp_starts_with(name, "libcuda.so.") && strchr(name + strlen("libcuda.so."), '.'))
        snprintf(tp_driver.version, sizeof tp_driver.version, "%.31s", name + strlen("libcuda.so."));
}

bool tp_device_uuid(int index, char text[TP_UUID_BYTES])
{
    CUdevice device;
    CUuuid uuid;
    char model[128] = "";
    if (TP_DRIVER(cuDeviceGet, &device, index) != CUDA_SUCCESS ||
        TP_DRIVER(cuDeviceGetUuid_v2, &uuid, device) != CUDA_SUCCESS)
        return false;
    // The driver names a slice as in "NVIDIA H100 80GB HBM3 MIG 1g.10gb".
    TP_DRIVER(cuDeviceGetName, model, sizeof model - 1, device);
    text = stpcpy(text, strstr(model, " MIG ") ? "MIG" : "GPU");
    for (unsigned i = 0; i < sizeof uuid.bytes; i++)
        text += snprintf(text, 4, i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x",
                         (uint8_t)uuid.bytes[i]);
    return true;
}

bool tp_has_primary_context(void)
{
    int count = 0;
    int is_active = 0;
    TP_DRIVER(cuDeviceGetCount, &count);
    CUdevice device;
    for (int i = 0; i < count && !is_active && TP_DRIVER(cuDeviceGet, &device, i) == CUDA_SUCCESS; i++)
        TP_DRIVER(cuDevicePrimaryCtxGetState, device, &(unsigned){0}, &is_active);
    return is_active;
}
