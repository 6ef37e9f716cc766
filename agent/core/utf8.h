// UTF-8, whatever the program's locale. Callable from any thread.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    TP_MAX_UTF8_BYTES = 4,
};

// Returns the number of bytes written. NUL and numbers beyond Unicode become '?'.
size_t tp_utf8_encode(uint32_t character, char bytes[TP_MAX_UTF8_BYTES]);

// Overwrites each invalid byte with '?'. Valid text is not written to.
void tp_utf8_repair(char *text);
