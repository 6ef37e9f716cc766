// The ways in which a process forks and ends.
#include "tests/workloads/cuda/scenario.h"

#include <assert.h>
#include <sys/wait.h>
#include <thread>

enum {
    STATUS = 7,
    LAUNCHES = 100,
    OVER_A_SECOND_US = 1100000
};

SCENARIO(return_from_main)
{
    launch_counted(LAUNCHES);
    puts("done");
    return STATUS;
}

SCENARIO(exit_from_thread)
{
    launch_counted(LAUNCHES);
    std::thread([] { exit(STATUS); }).join();
    return 0;
}

SCENARIO(device_reset)
{
    launch_counted(LAUNCHES / 2);
    CHECK(cudaDeviceReset());
    launch_counted(LAUNCHES / 2);
    CHECK(cudaDeviceReset());
    return STATUS;
}

SCENARIO(launch_in_exit_handler)
{
    launch_counted(LAUNCHES / 2);
    atexit([] { launch_counted(LAUNCHES / 2); });
    return STATUS;
}

// The driver API alone: the runtime takes its own state apart at exit, under the feet of late callers.
static CUfunction start_driver(CUcontext *context)
{
    CUmodule module;
    CUfunction function;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(context, 0));
    CHECK(cuCtxSetCurrent(*context));
    CHECK(cuModuleLoad(&module, beside_program("first.cubin").c_str()));
    CHECK(cuModuleGetFunction(&function, module, "first_kernel"));
    return function;
}

static bool try_launch(CUfunction function)
{
    int tag = 0;
    void *parameters[] = {&tag};
    return CUDA_SUCCESS == cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr);
}

// Made before CUDA starts, so destroyed after the exit handlers of the driver and the agent have run.
static struct LateLauncher {
    CUfunction function;

    ~LateLauncher()
    {
        if (function)
            printf("%d\n", try_launch(function) && cuCtxSynchronize() == CUDA_SUCCESS);
    }
} late_launcher;

// Prints 1 if the driver still ran the late kernel.
SCENARIO(launch_in_static_destructor)
{
    CUcontext context;
    late_launcher.function = start_driver(&context);
    launch_function(late_launcher.function, 0);
    CHECK(cuCtxSynchronize());
    return STATUS;
}

SCENARIO(return_while_launching)
{
    CUcontext context;
    CUfunction function = start_driver(&context);
    for (int i = 0; i < 4; i++)
        std::thread([=] {
            cuCtxSetCurrent(context);
            while (try_launch(function))
                usleep(50);
        }).detach();
    usleep(300000);
    return STATUS;
}

// Prints a line as main returns. To the agent, a kernel that outlasts its limit this far never ends.
SCENARIO(exit_behind_kernel)
{
    launch_counted(LAUNCHES);
    launch_spin(8);
    puts("returning");
    return STATUS;
}

SCENARIO(underscore_exit)
{
    launch_counted(LAUNCHES);
    _exit(STATUS);
}

SCENARIO(abort)
{
    launch_counted(LAUNCHES);
    usleep(OVER_A_SECOND_US);
    abort();
}

extern "C" __global__ void faulty(int value)
{
    assert(value == 0);
}

// With an argument it aborts after the fault, as a program with an uncaught exception does.
SCENARIO(device_assert)
{
    launch_counted(LAUNCHES);
    faulty<<<1, 1>>>(1);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
    if (arguments[0]) {
        usleep(OVER_A_SECOND_US);
        abort();
    }
    return STATUS;
}

// Forks while records are still in memory, where a careless child would write them a second time.
SCENARIO(fork)
{
    for (int child = 0; child < 4; child++) {
        launch_counted(LAUNCHES / 4);
        pid_t pid = fork();
        if (pid == 0 && child % 2)
            execlp("true", "true", nullptr);
        if (pid == 0)
            exit(0);
        int status;
        CHECK(waitpid(pid, &status, 0) != pid);
        printf("%d\n", status);
    }
    return STATUS;
}

SCENARIO(no_kernel)
{
    int count;
    CHECK(cuInit(0));
    CHECK(cuDeviceGetCount(&count));
    return STATUS;
}
