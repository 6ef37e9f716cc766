// The sections of a stored cubin.
#include "converters/kernel/cubin.h"
#include "converters/util/memory.h"
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *cubin = tp_memdup(data, size);
    char *ptx = tp_cubin_ptx(cubin, size);
    if (ptx && strlen(ptx) > size)
        abort();
    free(ptx);
    free(cubin);
    return 0;
}
