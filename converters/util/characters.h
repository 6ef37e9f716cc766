// Escapes characters without allocating. Any thread may call.
#pragma once

#include "common/utf8.h"

#define TP_REPLACEMENT_CHARACTER "\xef\xbf\xbd"
#define TP_ESCAPE_GROWTH 4

// Writes text on one line, with control characters and malformed bytes spelled as \n, \x1b or \u202e.
// Returns safe, which must be TP_ESCAPE_GROWTH times as large as text.
char *tp_escape_controls(const char *text, char *safe);
