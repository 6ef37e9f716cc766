// Protobuf's variable-length integers, for bytes that are packed by hand. Callable from any thread.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    TP_MAX_VARINT_BYTES = 10,
};

static inline unsigned tp_varint_size(uint64_t value)
{
    return (unsigned)(70 - __builtin_clzll(value | 1)) / 7;
}

// Returns the end of what it wrote.
static inline uint8_t *tp_varint_put(uint8_t *to, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        *to++ = (uint8_t)value | 0x80;
    *to++ = (uint8_t)value;
    return to;
}

// Moves from past what it read. False if the number is cut off or too long.
static inline bool tp_varint_get(const uint8_t **from, const uint8_t *end, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && *from < end; shift += 7) {
        uint8_t byte = *(*from)++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}
