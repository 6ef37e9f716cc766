// Seeded choices and mutations, for the driver and for libFuzzer.
#pragma once

#include "converters/util/buffer.h"

#include <stdbool.h>

void tp_fuzz_seed(uint64_t seed);
size_t tp_fuzz_below(size_t limit);

// Changes one protobuf field of an input that holds messages, as tp_fuzz_write_file describes, and keeps the
// lengths around it true. A changed byte seldom gets past the decoder. False for any other input.
bool tp_fuzz_mutate_field(struct tp_buffer *input);
