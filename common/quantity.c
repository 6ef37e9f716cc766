#include "common/quantity.h"

#include "common/words.h"

#include <float.h>
#include <locale.h>
#include <stdlib.h>

// Keeps counts exact as doubles, and sizes and nanoseconds within 63 bits.
#define LARGEST_COUNT 9e15
#define LARGEST_BYTES 9e18
#define LARGEST_SECONDS 4e9

enum {
    MAX_SPELLINGS = 6,
    MAX_AMOUNT_BYTES = 64,
};

// A table ends with a factor of 0.
struct unit {
    double factor;
    const char *spellings[MAX_SPELLINGS];
};

// Reads a number and the word after it, which may be empty, and moves *text past both. NULL if there is no
// number, or the word is not among the units.
static const struct unit *read_term(const char **text, const struct unit *units, double *number)
{
    const char *start = *text + strspn(*text, TP_BLANKS);
    char *end;
    // glibc returns its built-in "C" locale, which cannot fail and needs no freeing.
    *number = strtod_l(start, &end, newlocale(LC_ALL_MASK, "C", NULL));
    // strtod also reads "nan", "inf" and hex.
    if (end == start || end > start + strspn(start, TP_DIGITS ".eE+-") || *number < 0)
        return NULL;
    const char *word = end + strspn(end, TP_BLANKS);
    size_t length = strcspn(word, TP_BLANKS TP_DIGITS);
    *text = word + length + strspn(word + length, TP_BLANKS);
    for (; units->factor > 0; units++)
        for (size_t i = 0; i < MAX_SPELLINGS && units->spellings[i]; i++)
            if (tp_is_word(word, length, units->spellings[i]))
                return units;
    return NULL;
}

static bool parse_quantity(const char *text, const struct unit *units, double largest, double *value)
{
    double number;
    const struct unit *unit = read_term(&text, units, &number);
    if (!unit || *text)
        return false;
    *value = number * unit->factor;
    return *value <= largest;
}

static const struct unit no_unit[] = {{1, {""}}, {.factor = 0}};

bool tp_parse_number(const char *text, double *number)
{
    return parse_quantity(text, no_unit, LARGEST_COUNT, number);
}

bool tp_parse_count(const char *text, int64_t *count)
{
    double value;
    if (!tp_parse_number(text, &value))
        return false;
    *count = (int64_t)value;
    return (double)*count == value;
}

bool tp_parse_amount(const char *text, double *amount)
{
    text += strspn(text, TP_BLANKS);
    size_t length = strspn(text, TP_DIGITS);
    // Only whole groups of three are thousands: "1,5" and "0,125" have a decimal comma.
    if (length < 1 || length > 3 || *text == '0' || strlen(text) >= MAX_AMOUNT_BYTES)
        return parse_quantity(text, no_unit, DBL_MAX, amount);
    char plain[MAX_AMOUNT_BYTES];
    char *end = mempcpy(plain, text, length);
    for (text += length; (*text == ',' || *text == '_') && strspn(text + 1, TP_DIGITS) == 3; text += 4)
        end = mempcpy(end, text + 1, 3);
    memcpy(end, text, strlen(text) + 1);
    return parse_quantity(plain, no_unit, DBL_MAX, amount);
}

bool tp_parse_bytes(const char *text, int64_t *bytes)
{
    static const struct unit units[] = {
        {1, {"", "b"}},
        {0x1p10, {"k", "kb", "ki", "kib"}},
        {0x1p20, {"m", "mb", "mi", "mib"}},
        {0x1p30, {"g", "gb", "gi", "gib"}},
        {0x1p40, {"t", "tb", "ti", "tib"}},
        {.factor = 0},
    };
    double value;
    if (!parse_quantity(text, units, LARGEST_BYTES, &value))
        return false;
    *bytes = (int64_t)value;
    return true;
}

// Each term has a unit, and a smaller one than the term before: "1h30" and "5m1h" are slips.
static bool parse_terms(const char *text, double *seconds)
{
    static const struct unit units[] = {
        {7 * 86400, {"w", "week", "weeks"}},
        {86400, {"d", "day", "days"}},
        {3600, {"h", "hr", "hrs", "hour", "hours"}},
        {60, {"m", "min", "mins", "minute", "minutes"}},
        {1, {"s", "sec", "secs", "second", "seconds"}},
        {1e-3, {"ms", "msec", "millisecond", "milliseconds"}},
        {1e-6, {"us", "µs", "usec", "microsecond", "microseconds"}},
        {.factor = 0},
    };
    *seconds = 0;
    const struct unit *allowed = units;
    do {
        double number;
        const struct unit *unit = read_term(&text, allowed, &number);
        if (!unit)
            return false;
        *seconds += number * unit->factor;
        allowed = unit + 1;
    } while (*text);
    return true;
}

// Reads digits and the mark after them, and moves *text past both. False leaves it as it was.
static bool read_field(const char **text, char mark, double *value)
{
    size_t length = strspn(*text, TP_DIGITS);
    if (!length || (*text)[length] != mark)
        return false;
    *value = (double)strtoull(*text, NULL, 10);
    *text += length + 1;
    return true;
}

// All three fields must be there: "10:00" is ten minutes to Slurm, and ten hours on a clock.
static bool parse_clock(const char *text, double *seconds)
{
    double days = 0, hours, minutes, rest;
    text += strspn(text, TP_BLANKS);
    read_field(&text, '-', &days);
    if (!read_field(&text, ':', &hours) || !read_field(&text, ':', &minutes) || !tp_parse_number(text, &rest))
        return false;
    *seconds = ((days * 24 + hours) * 60 + minutes) * 60 + rest;
    return true;
}

bool tp_parse_duration(const char *text, double bare_seconds, double *seconds)
{
    double value;
    if (tp_parse_number(text, &value))
        value *= bare_seconds;
    else if (!parse_terms(text, &value) && !parse_clock(text, &value))
        return false;
    *seconds = value;
    return value <= LARGEST_SECONDS;
}

bool tp_parse_seconds(const char *text, double *seconds)
{
    return tp_parse_duration(text, 1, seconds);
}

bool tp_parse_percent(const char *text, double *fraction)
{
    static const struct unit units[] = {{1, {"", "%"}}, {.factor = 0}};
    double percent;
    if (!parse_quantity(text, units, LARGEST_COUNT, &percent) ||
        (percent > 0 && percent < 1 && !strchr(text, '%')))
        return false;
    *fraction = percent / 100;
    return true;
}
