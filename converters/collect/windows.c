#include "converters/collect/windows.h"

#include <math.h>

struct tp_window_sums *tp_windows_kernel(struct tp_windows *windows, const char *name)
{
    struct tp_map_entry *entry = tp_map_put_text(&windows->kernels, name);
    if (!entry->value)
        entry->value = tp_alloc(1, sizeof(struct tp_window_sums));
    return entry->value;
}

static void close_sums(struct tp_window_sums *sums, size_t position, double all_ns)
{
    double time_ns = sums->open[position];
    sums->sum += time_ns;
    sums->squares += time_ns * time_ns;
    sums->products += time_ns * all_ns;
    sums->open[position] = 0;
}

static void close_window(struct tp_windows *windows, size_t position)
{
    double all_ns = windows->all.open[position];
    close_sums(&windows->all, position, all_ns);
    for (size_t i = 0; i < windows->open[position].kernels.count; i++)
        close_sums(windows->open[position].kernels.items[i], position, all_ns);
    windows->open[position].kernels.count = 0;
}

void tp_windows_add(struct tp_windows *windows, struct tp_window_sums *kernel, uint32_t window,
                    double estimated_ns)
{
    size_t position = window % TP_OPEN_WINDOWS;
    if (!(estimated_ns > 0))
        return;
    if (windows->open[position].number != window)
        close_window(windows, position);
    windows->open[position].number = window;
    if (kernel->open[position] == 0)
        TP_PUSH(windows->open[position].kernels, kernel);
    kernel->open[position] += estimated_ns;
    windows->all.open[position] += estimated_ns;
}

static void add_closed(struct tp_window_sums *to, const struct tp_window_sums *from)
{
    to->sum += from->sum;
    to->squares += from->squares;
    to->products += from->products;
}

void tp_windows_merge(struct tp_windows *windows, const struct tp_windows *next)
{
    add_closed(&windows->all, &next->all);
    for (size_t i = 0; i < next->kernels.entries.count; i++) {
        const struct tp_window_sums *from = next->kernels.entries.items[i].value;
        struct tp_window_sums *to = tp_windows_kernel(windows, next->kernels.entries.items[i].key);
        add_closed(to, from);
        for (size_t position = 0; position < TP_OPEN_WINDOWS; position++)
            tp_windows_add(windows, to, next->open[position].number, from->open[position]);
    }
}

// Of two estimated totals, from the sums of their windows' times and of those times' products.
static double covariance(const Tpagent__Totals *totals, double first, double second, double products)
{
    double count = totals->windows;
    double unseen = totals->recording_ns < totals->elapsed_ns
                        ? 1 - (double)totals->recording_ns / (double)totals->elapsed_ns
                        : 0;
    // One window says nothing of the variance, so its error is as large as its estimate.
    return unseen * (count > 1 ? (products * count - first * second) / (count - 1) : products);
}

static void add_error(struct tp_process_summary *result, const char *kernel,
                      const struct tp_window_sums *sums, const struct tp_window_sums *all)
{
    double variance = covariance(result->totals, sums->sum, sums->sum, sums->squares);
    result->errors[result->error_count++] =
        (struct tp_estimate_error){kernel, (uint64_t)fmin(sqrt(fmax(0, variance)), 0x1p62),
                                   covariance(result->totals, sums->sum, all->sum, sums->products)};
}

void tp_windows_finish(struct tp_windows *windows, struct tp_names *names, struct tp_process_summary *result)
{
    for (size_t position = 0; position < TP_OPEN_WINDOWS; position++)
        close_window(windows, position);
    result->errors = tp_alloc(1 + windows->kernels.entries.count, sizeof *result->errors);
    if (windows->kernels.entries.count)
        add_error(result, NULL, &windows->all, &windows->all);
    for (size_t i = 0; i < windows->kernels.entries.count; i++) {
        const struct tp_map_entry *entry = &windows->kernels.entries.items[i];
        add_error(result, tp_names_text(names, entry->key), entry->value, &windows->all);
    }
}

void tp_windows_release(struct tp_windows *windows)
{
    tp_map_free(&windows->kernels, free);
    for (size_t position = 0; position < TP_OPEN_WINDOWS; position++)
        free((void *)windows->open[position].kernels.items);
}
