#include "common/quantity.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"
// Keeps counts exact as doubles, and sizes and nanoseconds within 63 bits.
#define LARGEST_COUNT 9e15
#define LARGEST_BYTES 9e18
#define LARGEST_SECONDS 4e9

struct unit {
    const char *name;
    double factor;
};

static bool parse_quantity(const char *text, const struct unit *units, double largest, double *value)
{
    text += strspn(text, BLANKS);
    // glibc returns its built-in "C" locale, which cannot fail and needs no freeing.
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    char *end;
    double number = strtod_l(text, &end, plain);
    // strtod also reads "nan", "inf" and hex.
    if (end == text || end > text + strspn(text, "0123456789.eE+-"))
        return false;
    end += strspn(end, BLANKS);
    size_t length = strcspn(end, BLANKS);
    if (end[length + strspn(end + length, BLANKS)])
        return false;
    for (; units->name; units++) {
        if (strlen(units->name) == length && strncasecmp_l(units->name, end, length, plain) == 0) {
            *value = number * units->factor;
            return *value >= 0 && *value <= largest;
        }
    }
    return false;
}

bool tp_parse_number(const char *text, double *number)
{
    static const struct unit units[] = {{"", 1}, {0}};
    return parse_quantity(text, units, LARGEST_COUNT, number);
}

bool tp_parse_count(const char *text, int64_t *count)
{
    double value;
    if (!tp_parse_number(text, &value))
        return false;
    *count = (int64_t)value;
    return (double)*count == value;
}

bool tp_parse_bytes(const char *text, int64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},         {"b", 1},       {"k", 0x1p10},   {"kb", 0x1p10},  {"kib", 0x1p10},
        {"m", 0x1p20},   {"mb", 0x1p20}, {"mib", 0x1p20}, {"g", 0x1p30},   {"gb", 0x1p30},
        {"gib", 0x1p30}, {"t", 0x1p40},  {"tb", 0x1p40},  {"tib", 0x1p40}, {0},
    };
    double value;
    if (!parse_quantity(text, units, LARGEST_BYTES, &value))
        return false;
    *bytes = (int64_t)value;
    return true;
}

bool tp_parse_seconds(const char *text, double *seconds)
{
    static const struct unit units[] = {
        {"", 1}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {0},
    };
    return parse_quantity(text, units, LARGEST_SECONDS, seconds);
}

bool tp_parse_percent(const char *text, double *fraction)
{
    static const struct unit units[] = {{"", 1}, {"%", 1}, {0}};
    double percent;
    if (!parse_quantity(text, units, LARGEST_COUNT, &percent))
        return false;
    *fraction = percent / 100;
    return true;
}
