// What a test program may use of the fake driver, beyond cuda.h. Any thread may call.
#pragma once

#include <cuda.h>
#include <stdint.h>

// A synthetic kernel takes (uint64_t duration_ns, uint32_t tag). These durations are special.
#define FAKE_ENDLESS UINT64_MAX
#define FAKE_ASSERT (UINT64_MAX - 1)

enum {
    FAKE_REGISTERS = 24,
    FAKE_LOCAL_BYTES = 16,
    FAKE_STATIC_SHARED_BYTES = 128,
    FAKE_FATBIN_MAGIC = 0xba55ed50,
    FAKE_WRAPPER_MAGIC = 0x466243b1,
};

// An image is PTX text, a real cubin, a synthetic one (an ELF file with one section header, in which every
// kernel name exists), a fat binary header followed by either, or the runtime's wrapper around a fat binary.
struct fake_fatbin {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t size;
};

struct fake_wrapper {
    uint32_t magic;
    uint32_t version;
    const struct fake_fatbin *fatbin;
    const void *unused;
};

// Settings and counters, listed in hooks.h. FAKE_CUDA=name=value,... sets them at load.
void fake_set(const char *name, uint64_t value);
uint64_t fake_get(const char *name);

// CUPTI reports a fatal error and finalises itself.
void fake_fatal_error(void);

// A start routine for pthread_create: launches a synthetic CUfunction once, on device 0.
void *fake_launch_alone(void *function);

// cuda.h declares these only in programs built for per-thread default streams.
__typeof__(cuLaunchKernel) cuLaunchKernel_ptsz;
__typeof__(cuLaunchKernelEx) cuLaunchKernelEx_ptsz;
__typeof__(cuLaunchCooperativeKernel) cuLaunchCooperativeKernel_ptsz;
__typeof__(cuGraphLaunch) cuGraphLaunch_ptsz;

// cuStreamBeginRecaptureToGraph of CUDA 13.3, with the parameters that matter here.
CUresult fake_begin_recapture(CUstream stream, CUgraph graph);

// From cudaProfiler.h, which NVIDIA ships apart from the other headers.
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);
