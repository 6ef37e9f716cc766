// Reads options and settings as people type them: any letter case, and blanks around the number and its unit.
// Each returns false for a negative, infinite or malformed value. Callable from any thread, in any locale.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// For messages, after "takes" or "use".
#define TP_DURATION_FORMS "a time such as 90s, 10m, 1h30m or 00:10:00"
#define TP_PERCENT_FORMS "a percentage with its sign, such as 5% or 0.5%"

bool tp_parse_number(const char *text, double *number);
bool tp_parse_count(const char *text, int64_t *count);
// A number of any size, whose thousands may be set off as in "1,000" or "1_000".
bool tp_parse_amount(const char *text, double *amount);
bool tp_parse_bytes(const char *text, int64_t *bytes);

// "90s", "1.5 hours", "1h30m", "01:30:00" or Slurm's "2-12:00:00". A bare number counts bare_seconds.
bool tp_parse_duration(const char *text, double bare_seconds, double *seconds);
// The same, where a bare number is seconds.
bool tp_parse_seconds(const char *text, double *seconds);

// "5%" and "5" are both 0.05. A bare number between 0 and 1 is refused, as it may be meant as a fraction.
bool tp_parse_percent(const char *text, double *fraction);
