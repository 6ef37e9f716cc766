#include "converters/util/units.h"

static struct tp_figure scaled(const char *sign, double value, const char *const units[], size_t count)
{
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < count; unit++)
        value /= 1000;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct tp_figure figure;
    snprintf(figure.text, sizeof figure.text, "%s%.*f %s", sign, decimals, value, units[unit]);
    return figure;
}

static const char *const time_units[] = {"ns", "us", "ms", "s"};

struct tp_figure tp_duration_figure(double ns)
{
    return scaled(ns < 0 ? "-" : "", fabs(ns), time_units, TP_COUNT(time_units));
}

struct tp_figure tp_change_figure(double ns)
{
    return scaled(ns < 0 ? "-" : "+", fabs(ns), time_units, TP_COUNT(time_units));
}

struct tp_figure tp_bytes_figure(uint64_t bytes)
{
    return scaled("", (double)bytes, (const char *const[]){"B", "kB", "MB", "GB"}, 4);
}

struct tp_figure tp_count_figure(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct tp_figure figure = {{0}};
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            figure.text[to++] = ',';
        figure.text[to++] = digits[from];
    }
    return figure;
}

struct tp_figure tp_mean_count_figure(double count)
{
    struct tp_figure figure = tp_count_figure((uint64_t)fmin(round(count), 0x1p63));
    if (count < 10 && fabs(count - round(count)) >= 0.05)
        snprintf(figure.text, sizeof figure.text, "%.1f", count);
    return figure;
}

struct tp_figure tp_amount_figure(double amount, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    struct tp_figure figure = scaled("", amount, prefixes, TP_COUNT(prefixes));
    size_t length = strlen(figure.text);
    snprintf(figure.text + length, sizeof figure.text - length, "%s", unit);
    return figure;
}

struct tp_figure tp_share_figure(double part, double whole)
{
    struct tp_figure figure;
    snprintf(figure.text, sizeof figure.text, "%.1f%%", whole > 0 ? 100 * part / whole : 0);
    return figure;
}
