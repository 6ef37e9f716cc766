// A library with its own copy of NVTX, as every library that uses the header has.
#include <nvtx3/nvToolsExt.h>

void call_inside_range(void (*function)(void));

void call_inside_range(void (*function)(void))
{
    nvtxRangePushA("from library");
    function();
    nvtxRangePop();
}
