// Decodes and escapes characters without allocating. Any thread may call.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TP_REPLACEMENT_CHARACTER "\xef\xbf\xbd"
#define TP_ESCAPE_GROWTH 4

// The length of the UTF-8 character that begins the size bytes at text, or 0 if it is malformed.
size_t tp_utf8_decode(const char *text, size_t size, uint32_t *character);

// Whether a terminal or a reader of lines would act on it: C0, C1, line separators and direction overrides.
bool tp_is_control(uint32_t character);

// Writes text on one line, with control characters and malformed bytes spelled as \n, \x1b or \u202e.
// Returns safe, which must be TP_ESCAPE_GROWTH times as large as text.
char *tp_escape_controls(const char *text, char *safe);
