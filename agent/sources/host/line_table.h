// CPython's co_linetable. PyCode_Addr2Line needs the live code object, which the sampler may not touch.
#pragma once

#include "agent/core/base.h"

struct tp_line_table {
    // Of the CPython that wrote it.
    unsigned minor;
    uint32_t first_line;
    const uint8_t *bytes;
    size_t size;
};

// The line of the instruction at a byte offset. One without a line, such as the jump that closes a loop, gets
// the line before it. 0 beyond the table. Any bytes are safe to pass.
uint32_t tp_line_at(const struct tp_line_table *table, int offset);
