// What rows of steps by size (TP_LOAD_ROWS) say together: their mean size, and what each part of it costs.
// One thread at a time.
#pragma once

#include "converters/profile/load.h"

enum tp_load_unit {
    TP_UNIT_REQUEST,
    TP_UNIT_SAMPLE,
    TP_UNIT_TOKEN,
};

enum {
    TP_LOAD_UNITS = TP_UNIT_TOKEN + 1,
};

// Such as "request".
extern const char *const tp_load_unit_names[TP_LOAD_UNITS];

// Each is over the steps that tell it, and NAN if none does.
struct tp_load_figures {
    double mean[TP_LOAD_UNITS];
    // The share of the computed tokens that were padding.
    double padding;
    // These are of the steps in the ledger: the share that replayed no graph, and means.
    double outside_graphs;
    double replays;
    double compute_ns;
};

struct tp_load_figures tp_load_figures_of(const struct tp_table *loads);
// Its outside_graphs, for the steps with that key's tp_leading_size.
double tp_share_outside_graphs(const struct tp_table *loads, const struct tp_key *size);

enum tp_fit_state {
    // No mark gives it.
    TP_FIT_ABSENT,
    // Cannot tell: it does not vary, or there are too few steps.
    TP_FIT_CONSTANT,
    // Cannot tell: it follows from another unit, as tokens do from requests in pure decoding.
    TP_FIT_FOLLOWS,
    // That other unit. Its cost is that of both.
    TP_FIT_JOINT,
    TP_FIT_KNOWN,
};

struct tp_fitted_cost {
    enum tp_fit_state state;
    // For the last two states. The error is half the width of a range that holds the truth 95 times in 100.
    double ns;
    double error_ns;
};

// Without stalls, a step takes about step + requests * units[TP_UNIT_REQUEST] and so on.
struct tp_load_fit {
    // It includes the units that do not vary, and is known only if another does.
    struct tp_fitted_cost step;
    struct tp_fitted_cost units[TP_LOAD_UNITS];
    // What a step that replays no graph takes on top. It is known only where others of its kind replay one.
    struct tp_fitted_cost outside_graphs;
    // How far the sizes' times lie from the fit on average, as a fraction. NAN without a fit.
    double misfit;
};

// The rows are those of one kind, summed over that many GPUs.
struct tp_load_fit tp_fit_load(const struct tp_table *loads, size_t gpus);
