// Creates a context so that its last moments meet the attaching of CUPTI.
#include "tests/workloads/cuda/scenario.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>

static thread_local long requests, held_request = -1;
static bool was_held;

// The driver's requests to the kernel come here. They tell how far a creation has got, on any machine.
extern "C" int ioctl(int file, unsigned long request, ...) noexcept
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (requests++ == held_request) {
        std::string cupti = "libcupti.so." + std::to_string(CUDA_VERSION / 1000);
        for (; !dlopen(cupti.c_str(), RTLD_LAZY | RTLD_NOLOAD); was_held = true)
            usleep(200);
    }
    return (int)syscall(SYS_ioctl, file, request, argument);
}

// KIND REQUEST. Creates the "primary" context, its "own", or a "second" beside the primary, and then launches
// for a while. The creation stops at that request until CUPTI is loaded. Prints how many requests it took,
// and whether it had to stop.
SCENARIO(create_context)
{
    std::string kind = arguments[0];
    CHECK(cuInit(0));
    if (kind == "second")
        launch_counted(1);
    requests = 0;
    held_request = atol(arguments[1]);
    if (kind == "primary")
        CHECK(cudaFree(nullptr));
    else
        new_context();
    held_request = -1;
    printf("%ld %d\n", requests, was_held);
    for (int i = 0; i < 100; i++) {
        launch_counted(1);
        usleep(5000);
    }
    return 0;
}
