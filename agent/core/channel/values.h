// How a Triton launch's arguments are laid out in its record: one value for each parameter, end to end.
// The Triton script writes the same bytes as the fast path. Numbers are little-endian and unaligned.
#pragma once

// A value's first byte, and what follows it.
enum tp_value_tag {
    TP_VALUE_NONE = 'n',
    // One byte.
    TP_VALUE_BOOLEAN = 'b',
    // Eight bytes each.
    TP_VALUE_INTEGER = 'i',
    TP_VALUE_LARGE_INTEGER = 'u',
    TP_VALUE_REAL = 'f',
    // NUL-terminated UTF-8.
    TP_VALUE_TEXT = 's',
    TP_VALUE_JSON = 'j',
    // A one-byte count, then that many 64-bit integers.
    TP_VALUE_INTEGERS = 'l',
    // The dtype and the device as NUL-terminated text, and a byte of element size: together, its kind.
    // Then a byte with the number of dimensions, and 64-bit data pointer, storage offset, shape and strides.
    TP_VALUE_TENSOR = 't',
};
