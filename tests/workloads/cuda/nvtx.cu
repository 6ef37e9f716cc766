// Every kind of NVTX annotation. The kernel's tag says which ranges should be open around it.
#include "tests/workloads/cuda/scenario.h"

#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <thread>

extern "C" __global__ void annotated(int)
{
}

static nvtxEventAttributes_t registered_message(nvtxDomainHandle_t domain, const char *text)
{
    nvtxEventAttributes_t attributes = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    attributes.message.registered = nvtxDomainRegisterStringA(domain, text);
    return attributes;
}

SCENARIO(nvtx)
{
    CHECK(cudaFree(nullptr));
    nvtxRangePushA("outer");
    annotated<<<1, 1>>>(1);
    nvtxRangePushW(L"wide");
    annotated<<<1, 1>>>(2);
    nvtxRangePop();
    nvtxMarkA("mark");

    void *library = dlopen(beside_program("libnvtx_user.so").c_str(), RTLD_NOW);
    CHECK(!library);
    ((void (*)(void (*)()))dlsym(library, "call_inside_range"))([] { annotated<<<1, 1>>>(3); });
    nvtxRangePop();

    nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
    nvtxEventAttributes_t message = registered_message(domain, "registered");
    nvtxDomainRangePushEx(domain, &message);
    annotated<<<1, 1>>>(4);
    nvtxDomainRangePop(domain);

    nvtxRangeId_t range = nvtxRangeStartA("across threads");
    annotated<<<1, 1>>>(5);
    usleep(20000);
    std::thread([range] { nvtxRangeEnd(range); }).join();
    CHECK(cudaDeviceSynchronize());
    return 0;
}

SCENARIO(nvtx_before_cuda)
{
    nvtxRangePushA("early");
    annotated<<<1, 1>>>(1);
    nvtxRangePop();
    CHECK(cudaDeviceSynchronize());
    return 0;
}
