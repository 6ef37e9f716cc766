#include "agent/sources/cupti/api.h"

#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/sources/cupti/locate.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    // The first API version whose kernel records have the layout that we read.
    CUPTI_OF_CUDA_12 = 18,
};

struct tp_cupti tp_cupti;
struct tp_driver tp_driver;

static const char *path_of(void *library)
{
    struct link_map *map = NULL;
    return dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) == 0 ? map->l_name : "";
}

static void load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return;
#define X(name, parameters) tp_driver.name = dlsym(library, #name);
    TP_DRIVER_FUNCTIONS(X)
#undef X
    // No driver call gives the release; the library's real file name does.
    char path[PATH_MAX];
    const char *name = realpath(path_of(library), path) ? tp_file_name(path) : "";
    if (tp_starts_with(name, "libcuda.so.") && strchr(name + strlen("libcuda.so."), '.'))
        snprintf(tp_driver.version, sizeof tp_driver.version, "%.31s", name + strlen("libcuda.so."));
}

bool tp_api_load(void)
{
    load_driver();
    // The driver is still initialising, but answers this one.
    int cuda_version = 0;
    if (TP_DRIVER(cuDriverGetVersion, &cuda_version) != CUDA_SUCCESS)
        cuda_version = 0;
    tp_cupti.library = tp_cupti_open(cuda_version / 1000);
    if (!tp_cupti.library)
        return false;
    tp_cupti.path = path_of(tp_cupti.library);
    const char *missing = NULL;
#define X(name) missing = (tp_cupti.name = dlsym(tp_cupti.library, #name)) ? missing : #name;
    TP_CUPTI_FUNCTIONS(X)
#undef X
    if (missing) {
        tp_error_once("not recording: %s has no %s. Set TPAGENT_CUPTI to the libcupti of CUDA 12 or 13",
                      tp_cupti.path, missing);
        return false;
    }
    if (tp_cupti.cuptiGetVersion(&tp_cupti.version) == CUPTI_SUCCESS && tp_cupti.version < CUPTI_OF_CUDA_12) {
        tp_error_once("not recording: the CUPTI at %s is older than CUDA 12", tp_cupti.path);
        return false;
    }
    return true;
}

const char *tp_cupti_result_name(CUptiResult result)
{
    const char *name = NULL;
    return tp_cupti.cuptiGetResultString(result, &name) == CUPTI_SUCCESS && name ? name : "an unknown error";
}

void tp_note_device_fault(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED: {
        const char *name = NULL;
        bool named = TP_DRIVER(cuGetErrorName, result, &name) == CUDA_SUCCESS && name;
        tp_store_release(&tp_lost.device_fault, named ? name : "a sticky CUDA error");
        break;
    }
    default:
        break;
    }
}
