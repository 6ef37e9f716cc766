// Lets libFuzzer change whole fields, beside its own changes of bytes.
#include "tests/fuzz/mutate.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    struct tp_buffer input = {0};
    tp_buffer_add(&input, data, size);
    tp_fuzz_seed(seed);
    if (tp_fuzz_below(4) && tp_fuzz_mutate_field(&input) && input.size <= max_size) {
        size = input.size;
        memcpy(data, input.data, size);
    } else {
        size = LLVMFuzzerMutate(data, size, max_size);
    }
    tp_buffer_release(&input);
    return size;
}
