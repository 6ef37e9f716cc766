#include "agent/sources/cupti/api.h"

#include "agent/core/identity.h"
#include "agent/core/libcuda.h"
#include "agent/core/libraries.h"
#include "agent/core/log.h"
#include "agent/sources/cupti/locate.h"

#include <dlfcn.h>
#include <pthread.h>

enum {
    // The first API version whose kernel records have the layout that we read.
    CUPTI_OF_CUDA_12 = 19,
};

struct tp_cupti tp_cupti;

static bool load(void)
{
    // The driver may still be initialising, but answers this one.
    int cuda_version = 0;
    if (TP_DRIVER(cuDriverGetVersion, &cuda_version) != CUDA_SUCCESS)
        cuda_version = 0;
    tp_cupti.library = tp_cupti_open(cuda_version / 1000);
    if (!tp_cupti.library)
        return false;
    tp_cupti.path = tp_library_path(tp_cupti.library);
    const char *missing = NULL;
#define X(name) missing = (tp_cupti.name = dlsym(tp_cupti.library, #name)) ? missing : #name;
    TP_CUPTI_FUNCTIONS(X)
#undef X
    if (missing) {
        tp_error_once("not recording: %s has no %s. Set TPAGENT_CUPTI to the libcupti of CUDA 12 or 13",
                      tp_cupti.path, missing);
        return false;
    }
    if (tp_cupti.cuptiGetVersion(&tp_identity.cupti_version) == CUPTI_SUCCESS &&
        tp_identity.cupti_version < CUPTI_OF_CUDA_12) {
        tp_error_once("not recording: the CUPTI at %s is older than CUDA 12", tp_cupti.path);
        return false;
    }
    return true;
}

static bool is_loaded;

static void load_once(void)
{
    is_loaded = load();
}

bool tp_cupti_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return is_loaded;
}

const char *tp_cupti_result_name(CUptiResult result)
{
    const char *name = NULL;
    return tp_cupti.cuptiGetResultString(result, &name) == CUPTI_SUCCESS && name ? name : "an unknown error";
}

bool tp_timing_is_granted(CUptiResult result)
{
    if (result != CUPTI_SUCCESS)
        tp_error_once("not recording: CUPTI refuses to time kernels (%s)", tp_cupti_result_name(result));
    return result == CUPTI_SUCCESS;
}
