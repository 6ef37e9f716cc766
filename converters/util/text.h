// Text from a trace, which may hold any bytes. Callable from any thread; the caller frees each new string.
#pragma once

#include "converters/util/characters.h"

// A copy with U+FFFD for each malformed byte.
char *tp_valid_utf8(const char *text);

// A copy made by tp_escape_controls.
char *tp_terminal_text(const char *text);

bool tp_starts_with(const char *text, const char *prefix);
bool tp_ends_with(const char *text, const char *suffix);

// What follows the last slash, within path.
const char *tp_base_name(const char *path);
