#include "agent/control/budget.h"

// The cost model, in nanoseconds, rounded up from measurements on an H200.
#define RUN_COST 1000.0
#define AWAITED_LAUNCH_COST 1000.0
// What an attached CUPTI charges even between windows. Only detaching it ends that.
#define RESIDUAL_LAUNCH_COST 600.0
#define RESIDUAL_NODE_COST 350.0

// Many short windows estimate better than a few long ones, until switching costs too much. It costs most with
// graphs, which CUPTI instruments anew in each window.
#define PLAIN_WINDOW_NS 2e6
#define GRAPH_WINDOW_NS 10e6
#define SWITCH_COST_SHARE 0.025
#define UNBROKEN_WINDOW_NS 100e6
// Until the program's rates are known, take it for as sensitive as a graph-bound server.
#define ASSUMED_SLOWDOWN 0.3
#define ASSUMED_FOR_NS 10e6
// Rates are averaged over about this much recorded time.
#define MEMORY_NS 300e6
// Overspending is paid back over about this long.
#define HORIZON_NS 10e9

struct tp_budget tp_budget_new(double share, uint64_t seed)
{
    return (struct tp_budget){share, seed, .recorded_ns = ASSUMED_FOR_NS,
                              .recorded_cost = ASSUMED_FOR_NS * ASSUMED_SLOWDOWN};
}

void tp_budget_observe(struct tp_budget *budget, struct tp_recorded_load load)
{
    budget->uses_graphs |= load.replayed_runs > 0;
    budget->unbooked.runs += load.runs;
    budget->unbooked.awaited_launches += load.awaited_launches;
    budget->unbooked.nodes_of_awaited_replays += load.nodes_of_awaited_replays;
}

static double random_fraction(struct tp_budget *budget)
{
    return (double)(tp_mix(tp_mix(budget->seed, ++budget->draws), 0) & UINT32_MAX) / 0x1p32;
}

static double clamp(double value, double low, double high)
{
    return value < low ? low : value > high ? high : value;
}

// Books the cycle that has ended, and returns the share of time that the next may record.
static double affordable_share(struct tp_budget *budget, uint64_t now_ns)
{
    double awaited = (double)budget->unbooked.awaited_launches;
    double cost = (double)budget->unbooked.runs * RUN_COST + awaited * AWAITED_LAUNCH_COST;
    double window_ns = (double)(budget->cycle.closes_ns - budget->cycle.opens_ns);
    double keep = MEMORY_NS / (MEMORY_NS + window_ns);
    budget->recorded_ns = budget->recorded_ns * keep + window_ns;
    budget->recorded_cost = budget->recorded_cost * keep + cost;
    budget->residual_cost = budget->residual_cost * keep + awaited * RESIDUAL_LAUNCH_COST +
                            (double)budget->unbooked.nodes_of_awaited_replays * RESIDUAL_NODE_COST;
    budget->unbooked = (struct tp_recorded_load){0};

    double residual = budget->residual_cost / budget->recorded_ns;
    budget->is_unmet |= residual > budget->share && budget->window.number >= 4;
    double spendable = clamp(budget->share - residual, budget->share / 4, budget->share);

    double passed_ns = budget->cycle.start_ns ? (double)(now_ns - budget->cycle.start_ns) : 0;
    budget->debt_ns = clamp(budget->debt_ns + cost - spendable * passed_ns, 0, 3 * spendable * HORIZON_NS);
    spendable /= 1 + budget->debt_ns / (spendable * HORIZON_NS);

    double slowdown = clamp(budget->recorded_cost / budget->recorded_ns, 0, 1);
    // Recording without a break needs no switches.
    return slowdown <= spendable ? 1 : spendable / (slowdown + SWITCH_COST_SHARE);
}

static void plan_cycle(struct tp_budget *budget, uint64_t now_ns)
{
    double weight = 1 / affordable_share(budget, now_ns);
    double mean_ns = budget->uses_graphs ? GRAPH_WINDOW_NS : PLAIN_WINDOW_NS;
    double window_ns = weight == 1 ? UNBROKEN_WINDOW_NS : mean_ns * (0.5 + random_fraction(budget));
    budget->cycle.start_ns = now_ns;
    budget->cycle.opens_ns = now_ns + (uint64_t)(random_fraction(budget) * window_ns * (weight - 1));
    budget->cycle.closes_ns = budget->cycle.opens_ns + (uint64_t)window_ns;
    budget->cycle.end_ns = now_ns + (uint64_t)(window_ns * weight);
    budget->cycle.weight = weight;
    budget->has_had_window = false;
}

void tp_budget_restart(struct tp_budget *budget, uint64_t now_ns)
{
    budget->cycle.start_ns = budget->cycle.opens_ns = budget->cycle.closes_ns = 0;
    plan_cycle(budget, now_ns);
}

bool tp_budget_is_open(struct tp_budget *budget, uint64_t now_ns, uint64_t *wake_ns)
{
    if (budget->has_had_window && now_ns >= budget->cycle.end_ns &&
        (!budget->is_open || budget->cycle.weight == 1))
        plan_cycle(budget, now_ns);
    // A late wake-up moves the window; it does not skip it.
    if (!budget->has_had_window && now_ns >= budget->cycle.opens_ns) {
        budget->has_had_window = true;
        budget->window =
            (struct tp_budget_window){budget->window.number + 1, .weight = (float)budget->cycle.weight};
        *wake_ns = 0;
        return true;
    }
    bool open = budget->has_had_window && now_ns < budget->cycle.closes_ns;
    *wake_ns = tp_min(*wake_ns, open                     ? budget->cycle.closes_ns
                                : budget->has_had_window ? budget->cycle.end_ns
                                                         : budget->cycle.opens_ns);
    return open;
}

void tp_budget_switched(struct tp_budget *budget, bool on, uint64_t time_ns)
{
    budget->is_open = on;
    if (on) {
        budget->cycle.closes_ns = time_ns + (budget->cycle.closes_ns - budget->cycle.opens_ns);
        budget->cycle.opens_ns = time_ns;
    } else if (time_ns > budget->cycle.opens_ns) {
        // The weight is already in the window's launches, so the cycle stretches to keep it true.
        budget->cycle.closes_ns = time_ns;
        budget->cycle.end_ns = budget->cycle.start_ns +
                               (uint64_t)((double)(time_ns - budget->cycle.opens_ns) * budget->cycle.weight);
    }
}
