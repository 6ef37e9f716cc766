#include "converters/cli/values.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

// Keeps counts exact as doubles, and times within 64 bits of nanoseconds.
#define LARGEST_COUNT 9e15
#define LARGEST_SECONDS 4e9

struct unit {
    const char *name;
    double factor;
};

static bool parse_quantity(const char *text, const struct unit *units, double largest, double *value)
{
    text += strspn(text, " \t");
    char *end;
    double number = strtod(text, &end);
    // strtod also reads "nan", "inf" and hex.
    if (end == text || end > text + strspn(text, "0123456789.eE+-"))
        return false;
    end += strspn(end, " \t");
    size_t length = strcspn(end, " \t");
    if (end[length + strspn(end + length, " \t")])
        return false;
    for (; units->name; units++) {
        if (strlen(units->name) == length && strncasecmp(units->name, end, length) == 0) {
            *value = number * units->factor;
            return *value >= 0 && *value <= largest;
        }
    }
    return false;
}

bool tp_parse_count(const char *text, int64_t *count)
{
    static const struct unit units[] = {{"", 1}, {0}};
    double value;
    if (!parse_quantity(text, units, LARGEST_COUNT, &value))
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
    if (!parse_quantity(text, units, LARGEST_COUNT, &value))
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
