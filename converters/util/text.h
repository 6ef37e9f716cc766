// Text from a trace, which may hold any bytes. Callable from any thread; the caller frees each new string.
#pragma once

#include "common/text.h"
#include "common/utf8.h"
#include "common/words.h"

#define TP_REPLACEMENT_CHARACTER "\xef\xbf\xbd"

// Each list ends with NULL, as those of TP_WORDS do.
bool tp_equals_any(const char *text, const char *const *words);
bool tp_contains_any(const char *text, const char *const *parts);

char *tp_lower_case(const char *text);

// A copy with U+FFFD for each malformed byte.
char *tp_valid_utf8(const char *text);

// A copy made by tp_escape_controls.
char *tp_terminal_text(const char *text);

// A copy that a shell reads as one word.
char *tp_shell_word(const char *text);

// A C++ symbol's whole signature, or a copy of one that is not mangled.
char *tp_demangle(const char *symbol);
// The qualified name in a demangled signature: no return type, template arguments or parameters.
char *tp_function_name(const char *signature);

// Writes two digits for each byte, and a NUL. Returns digits.
char *tp_write_hex(const uint8_t *bytes, size_t size, char *digits);

// A text file's content, or NULL if it is empty or cannot be read.
char *tp_read_text(const char *path);

// What a mistyped word was probably meant to be. It starts zeroed, and text is NULL until something has been
// offered.
struct tp_nearest {
    char *text;
    struct tp_distance distance;
};

// Keeps a copy of the candidate if it is the nearest so far. Letter case and glob stars do not count.
void tp_nearest_offer(struct tp_nearest *nearest, const char *typed, const char *candidate);
