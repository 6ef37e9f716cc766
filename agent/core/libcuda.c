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
