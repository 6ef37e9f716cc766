// Each class of size is one point: its mean size, and its mean time without stalls. The fit is by weighted
// least squares, and its error follows from the points' distances from it.
#include "converters/query/load_fit.h"

#include "converters/util/median.h"

// Neighbouring steps share the state of the host, so more of one size tell little more.
#define MOST_WEIGHT 25.0
// Of a class's median. Sizes within a class differ by no more, so what is beyond it is a stall.
#define LONGEST_USUAL 1.25
// A point this many deviations from the fit had another cause, as when a size's only step compiled something.
#define STRAY_DEVIATIONS 5.0
// Of a column's sum of squares. Less is rounding.
#define NEGLIGIBLE 1e-9
#define BY_CLASS (TP_BY(requests) | TP_BY(samples) | TP_BY(tokens) | TP_BY(slowed))

// The columns: 1 for the step itself, the units, 1 for a step outside graphs, and the time.
enum {
    FIRST_UNIT = 1,
    OUTSIDE_GRAPHS = FIRST_UNIT + TP_LOAD_UNITS,
    TIME,
    COLUMNS,
    // Each takes another fit.
    MOST_STRAYS = 64,
};

const char *const tp_load_unit_names[TP_LOAD_UNITS] = {"request", "sample", "token"};

static bool has_unit(const struct tp_key *key, enum tp_load_unit unit)
{
    return (uint64_t[]){key->requests, key->samples, key->tokens}[unit] > 0;
}

static double amount_of(const struct tp_measures *sum, enum tp_load_unit unit)
{
    return (double[]){sum->requests, sum->samples, sum->tokens}[unit];
}

static double mean_of(double sum, double count)
{
    return count > 0 ? sum / count : NAN;
}

struct tp_load_figures tp_load_figures_of(const struct tp_table *loads)
{
    double sized[TP_LOAD_UNITS] = {0}, outside = 0;
    TP_EACH(row, loads->rows) {
        for (enum tp_load_unit unit = 0; unit <= TP_UNIT_TOKEN; unit++)
            sized[unit] += has_unit(&row->key, unit) ? row->sum.count : 0;
        outside += row->key.graph ? 0 : row->sum.steps;
    }
    struct tp_measures sum = tp_table_total(loads);
    struct tp_load_figures figures = {.padding = mean_of(sum.padding, sum.padded_tokens),
                                      .outside_graphs = mean_of(outside, sum.steps),
                                      .replays = mean_of(sum.calls, sum.steps),
                                      .compute_ns = mean_of(sum.compute_ns, sum.steps)};
    for (enum tp_load_unit unit = 0; unit <= TP_UNIT_TOKEN; unit++)
        figures.mean[unit] = mean_of(amount_of(&sum, unit), sized[unit]);
    return figures;
}

struct point {
    double values[COLUMNS];
    double weight;
    // Of one of its steps.
    double variance;
};

typedef TP_ARRAY(struct point) point_list;

// A bit for each unit that its marks gave.
static unsigned units_of(const struct tp_key *key)
{
    unsigned units = 0;
    for (enum tp_load_unit unit = 0; unit <= TP_UNIT_TOKEN; unit++)
        units |= (unsigned)has_unit(key, unit) << unit;
    return units;
}

static double usual_ns(const struct tp_stats *steps)
{
    double limit_ns = LONGEST_USUAL * (double)tp_stats_quantile(steps, 0.5), sum_ns = 0;
    if ((double)steps->max_ns <= limit_ns)
        return tp_stats_mean(steps);
    for (size_t i = 0; i < steps->bucket_count; i++)
        sum_ns += (double)steps->buckets[i].count * fmin((double)tp_stats_bucket_ns(steps, i), limit_ns);
    return sum_ns / (double)steps->count;
}

static struct tp_key by_class_and_use_of_graphs(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    struct tp_key key = tp_key_by(&row->key, BY_CLASS);
    key.graph = row->key.graph ? TP_SEVERAL_GRAPHS : 0;
    // Between windows, it is not known whether a step replayed one, and those of its size within must tell.
    key.inferred = !(row->sum.steps > 0);
    return key;
}

double tp_share_outside_graphs(const struct tp_table *loads, const struct tp_key *size)
{
    struct tp_key wanted = tp_leading_size(size);
    double outside = 0, seen = 0;
    TP_EACH(row, loads->rows) {
        struct tp_key own = tp_leading_size(&row->key);
        double steps = memcmp(&own, &wanted, sizeof own) == 0 ? row->sum.steps : 0;
        seen += steps;
        outside += row->key.graph ? 0 : steps;
    }
    return mean_of(outside, seen);
}

// A unit that a step lacks is unknown and not 0, so only the steps with the commonest set of units count.
static point_list points_of(const struct tp_table *loads, size_t gpus, unsigned *units)
{
    double outside = tp_load_figures_of(loads).outside_graphs;
    bool some_outside = outside > 0 && outside < 1;
    TP_SCOPED(tp_table)
    sizes =
        some_outside ? tp_table_group(loads, NULL, by_class_and_use_of_graphs) : tp_table_by(loads, BY_CLASS);
    double steps[1 << TP_LOAD_UNITS] = {0};
    *units = 0;
    TP_EACH(row, sizes.rows) {
        unsigned own = units_of(&row->key);
        steps[own] += own && !row->key.slowed ? row->sum.count : 0;
        *units = steps[own] > steps[*units] ? own : *units;
    }
    point_list points = {0};
    TP_EACH(row, sizes.rows) {
        if (!*units || units_of(&row->key) != *units || row->key.slowed || !(row->sum.count > 0))
            continue;
        // A normal distribution has one deviation on either side between these.
        double deviation =
            (double)(tp_stats_quantile(&row->stats, 0.84) - tp_stats_quantile(&row->stats, 0.16)) / 2;
        struct point point = {.values = {1, [TIME] = usual_ns(&row->stats)},
                              .weight = fmin(fmax(row->sum.count / (double)gpus, 1), MOST_WEIGHT),
                              .variance = deviation * deviation};
        for (enum tp_load_unit unit = 0; unit <= TP_UNIT_TOKEN; unit++)
            point.values[FIRST_UNIT + unit] = amount_of(&row->sum, unit) / row->sum.count;
        if (some_outside)
            point.values[OUTSIDE_GRAPHS] =
                row->key.inferred ? tp_share_outside_graphs(loads, &row->key) : !row->key.graph;
        if (!isnan(point.values[OUTSIDE_GRAPHS]))
            TP_PUSH(points, point);
    }
    return points;
}

struct solution {
    // The weighted products of the columns. Once a column is fitted, its row has its coefficient in each
    // other column, and on the diagonal the variance of that coefficient for a point with a variance of 1.
    double products[COLUMNS][COLUMNS];
    // Each column's squares around its mean.
    double variation[COLUMNS];
    bool is_fitted[COLUMNS];
    size_t fitted;
};

// The sweep operator: one step of Gauss-Jordan elimination that leaves the inverse in place.
static void fit_column(struct solution *solution, size_t column)
{
    double(*products)[COLUMNS] = solution->products, pivot = products[column][column];
    products[column][column] = 1;
    for (size_t k = 0; k < COLUMNS; k++)
        products[column][k] /= pivot;
    for (size_t i = 0; i < COLUMNS; i++) {
        if (i == column)
            continue;
        double factor = products[i][column];
        products[i][column] = 0;
        for (size_t k = 0; k < COLUMNS; k++)
            products[i][k] -= factor * products[column][k];
    }
    solution->is_fitted[column] = true;
    solution->fitted++;
}

static struct solution solve(const point_list *points)
{
    struct solution solution = {0};
    TP_EACH(point, *points)
        for (size_t i = 0; i < COLUMNS; i++)
            for (size_t k = 0; k < COLUMNS; k++)
                solution.products[i][k] += point->weight * point->values[i] * point->values[k];
    struct solution plain = solution;
    fit_column(&solution, 0);
    for (size_t i = FIRST_UNIT; i < TIME; i++)
        if (solution.products[i][i] > NEGLIGIBLE * plain.products[i][i])
            solution.variation[i] = solution.products[i][i];
    for (size_t i = FIRST_UNIT; i < TIME; i++)
        if (solution.variation[i] > 0 && solution.products[i][i] > NEGLIGIBLE * plain.products[i][i])
            fit_column(&solution, i);
    return solution;
}

static double distance_of(const struct solution *solution, const struct point *point)
{
    double ns = point->values[TIME];
    for (size_t i = 0; i < TIME; i++)
        ns -= solution->is_fitted[i] ? solution->products[i][TIME] * point->values[i] : 0;
    return ns;
}

// Drops the point that is furthest from the fit, if it is a stray one.
static bool drop_stray(point_list *points, const struct solution *solution)
{
    TP_FREED double *distances = tp_alloc(points->count, sizeof *distances);
    size_t worst = 0;
    for (size_t i = 0; i < points->count; i++) {
        distances[i] = distance_of(solution, &points->items[i]) * sqrt(points->items[i].weight);
        worst = distances[i] > distances[worst] ? i : worst;
    }
    // The stray point has pulled the fit away from the others, so they are taken around their own middle.
    double worst_ns = distances[worst], middle_ns = tp_median(distances, points->count);
    if (worst_ns - middle_ns <= STRAY_DEVIATIONS * tp_deviation(distances, points->count, middle_ns))
        return false;
    points->items[worst] = points->items[--points->count];
    return true;
}

// For a point with a weight of 1, and times the square of Student's t for 95%. NAN if nothing tells it.
static double variance_of(const point_list *points, const struct solution *solution)
{
    // With as many points as unknowns the fit meets them all, and only their steps' own spread is left.
    bool is_exact = points->count == solution->fitted;
    double squares = 0, freedom = (double)(points->count - solution->fitted);
    TP_EACH(point, *points) {
        squares += is_exact ? (point->weight - 1) * point->variance
                            : point->weight * pow(distance_of(solution, point), 2);
        freedom += is_exact ? point->weight - 1 : 0;
    }
    // Within 7% of the tables.
    double t = 2 + 10 / (freedom * freedom);
    return freedom >= 1 ? t * t * squares / freedom : NAN;
}

static enum tp_fit_state state_of(const struct solution *solution, size_t column)
{
    if (!solution->is_fitted[column])
        return solution->variation[column] > 0 ? TP_FIT_FOLLOWS : TP_FIT_CONSTANT;
    for (size_t other = FIRST_UNIT; column && other < TIME; other++)
        if (!solution->is_fitted[other] && solution->variation[other] > 0 &&
            pow(solution->products[column][other], 2) * solution->variation[column] >
                NEGLIGIBLE * solution->variation[other])
            return TP_FIT_JOINT;
    return TP_FIT_KNOWN;
}

static struct tp_fitted_cost cost_of(const struct solution *solution, size_t column, double variance)
{
    return (struct tp_fitted_cost){state_of(solution, column), solution->products[column][TIME],
                                   sqrt(fabs(variance * solution->products[column][column]))};
}

struct tp_load_fit tp_fit_load(const struct tp_table *loads, size_t gpus)
{
    unsigned units;
    TP_FREED point_list points = points_of(loads, gpus, &units);
    struct tp_load_fit fit = {.step.state = units ? TP_FIT_CONSTANT : TP_FIT_ABSENT, .misfit = NAN};
    for (size_t unit = 0; unit < TP_LOAD_UNITS; unit++)
        fit.units[unit].state = units >> unit & 1 ? TP_FIT_CONSTANT : TP_FIT_ABSENT;
    if (!points.count)
        return fit;
    struct solution solution = solve(&points);
    // Most points must stay, and enough to tell a stray one.
    size_t fewest = TP_MAX(points.count - TP_MIN(points.count / 4, (size_t)MOST_STRAYS), 2 * solution.fitted);
    while (points.count > fewest && drop_stray(&points, &solution))
        solution = solve(&points);
    double variance = variance_of(&points, &solution), distance_ns = 0, time_ns = 0, weight = 0;
    TP_EACH(point, points) {
        distance_ns += point->weight * fabs(distance_of(&solution, point));
        time_ns += point->weight * point->values[TIME];
        weight += point->weight;
    }
    // An error as large as a step tells nothing. Where sizes cannot be told from leaving the graphs, either
    // could be the reason for a step's time.
    if (solution.fitted < 2 || !(cost_of(&solution, 0, variance).error_ns < time_ns / weight) ||
        state_of(&solution, OUTSIDE_GRAPHS) == TP_FIT_FOLLOWS)
        return fit;
    fit.step = cost_of(&solution, 0, variance);
    for (size_t unit = 0; unit < TP_LOAD_UNITS; unit++)
        if (units >> unit & 1)
            fit.units[unit] = cost_of(&solution, FIRST_UNIT + unit, variance);
    fit.outside_graphs = cost_of(&solution, OUTSIDE_GRAPHS, variance);
    fit.misfit = distance_ns / time_ns;
    return fit;
}
