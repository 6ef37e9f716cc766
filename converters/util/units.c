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

// A whole job lasts for more seconds than anyone can picture.
static struct tp_figure scaled_time(const char *sign, double ns)
{
    double minutes = ns / 60e9;
    if (ns < 999.5e9)
        return scaled(sign, ns, (const char *const[]){"ns", "us", "ms", "s"}, 4);
    bool in_hours = minutes >= 99.95;
    struct tp_figure figure;
    snprintf(figure.text, sizeof figure.text, "%s%.*f %s", sign, in_hours && minutes < 600 ? 2 : 1,
             in_hours ? minutes / 60 : minutes, in_hours ? "h" : "min");
    return figure;
}

struct tp_figure tp_duration_figure(double ns)
{
    return scaled_time(ns < 0 ? "-" : "", fabs(ns));
}

struct tp_figure tp_change_figure(double ns)
{
    return scaled_time(ns < 0 ? "-" : "+", fabs(ns));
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
