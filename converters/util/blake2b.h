// BLAKE2b with a 64-byte digest and no key, as RFC 7693 defines it. Callable from any thread.
#pragma once

#include <stddef.h>

enum {
    TP_BLAKE2B_DIGITS = 128,
};

void tp_blake2b(const void *data, size_t size, char hex[static TP_BLAKE2B_DIGITS + 1]);
