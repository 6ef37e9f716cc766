#include "converters/collect/variances.h"

static void close_sums(struct tp_window_sums *sums, size_t position, double all_ns)
{
    double time_ns = sums->open[position];
    sums->sum += time_ns;
    sums->squares += time_ns * time_ns;
    sums->products += time_ns * all_ns;
    sums->open[position] = 0;
}

static void close_window(struct tp_variances *variances, size_t position)
{
    double all_ns = variances->all.open[position];
    close_sums(&variances->all, position, all_ns);
    for (size_t i = 0; i < variances->open[position].kernels.count; i++)
        close_sums(variances->open[position].kernels.items[i], position, all_ns);
    variances->open[position].kernels.count = 0;
}

void tp_variances_add(struct tp_variances *variances, struct tp_window_sums *kernel, uint32_t window,
                      double estimated_ns)
{
    size_t position = window % TP_OPEN_WINDOWS;
    if (!(estimated_ns > 0))
        return;
    if (variances->open[position].number != window)
        close_window(variances, position);
    variances->open[position].number = window;
    if (kernel->open[position] == 0)
        TP_PUSH(variances->open[position].kernels, kernel);
    kernel->open[position] += estimated_ns;
    variances->all.open[position] += estimated_ns;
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

static void add_row(struct tp_table *table, const char *kernel, const struct tp_window_sums *sums,
                    const struct tp_window_sums *all, const Tpagent__Totals *totals)
{
    // A whole number of nanoseconds is precise enough, and stores in fewer bytes.
    double error_ns =
        floor(fmin(sqrt(fmax(0, covariance(totals, sums->sum, sums->sum, sums->squares))), 0x1p62));
    tp_table_row(table, &(struct tp_key){.kernel = kernel})->sum =
        (struct tp_measures){.variance = error_ns * error_ns,
                             .covariance = covariance(totals, sums->sum, all->sum, sums->products)};
}

struct tp_table tp_variances_finish(struct tp_variances *variances, struct tp_names *names,
                                    const Tpagent__Totals *totals)
{
    for (size_t position = 0; position < TP_OPEN_WINDOWS; position++) {
        close_window(variances, position);
        free((void *)variances->open[position].kernels.items);
    }
    struct tp_table table = {0};
    if (variances->kernels.entries.count)
        add_row(&table, NULL, &variances->all, &variances->all, totals);
    TP_EACH(entry, variances->kernels.entries)
        add_row(&table, tp_names_text(names, entry->key), entry->value, &variances->all, totals);
    tp_map_release(&variances->kernels);
    return table;
}
