// Text from a trace, which may hold any bytes. Callable from any thread; the caller frees each new string.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TP_REPLACEMENT_CHARACTER "\xef\xbf\xbd"

// The length of the UTF-8 character that begins the size bytes at text, or 0 if it is malformed.
size_t tp_utf8_decode(const char *text, size_t size, uint32_t *character);

// Whether a terminal or a reader of lines would act on it: C0, C1, line separators and direction overrides.
bool tp_is_control(uint32_t character);

// A copy with U+FFFD for each malformed byte.
char *tp_valid_utf8(const char *text);

// A copy on one line, with control characters and malformed bytes spelled as \n, \x1b or \u202e.
char *tp_terminal_text(const char *text);

bool tp_starts_with(const char *text, const char *prefix);
bool tp_ends_with(const char *text, const char *suffix);

// What follows the last slash, within path.
const char *tp_base_name(const char *path);
