// Reads options and settings as people type them: any letter case, and blanks around the number and its unit.
// Each returns false for a negative, infinite or malformed value. Callable from any thread, in any locale.
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool tp_parse_number(const char *text, double *number);
bool tp_parse_count(const char *text, int64_t *count);
bool tp_parse_bytes(const char *text, int64_t *bytes);
bool tp_parse_seconds(const char *text, double *seconds);
// "5%" and "5" are both 0.05.
bool tp_parse_percent(const char *text, double *fraction);
