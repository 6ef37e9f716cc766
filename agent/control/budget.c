#include "agent/control/budget.h"

#include "agent/core/identity.h"
#include "agent/core/log.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"

// The cost model, in nanoseconds, rounded up from measurements on an H200.
#define RUN_COST 1000.0
#define AWAITED_LAUNCH_COST 1000.0
// What an attached CUPTI charges even between windows. Only cuptiFinalize ends that, and it breaks graphs.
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

static _Atomic uint64_t new_runs;
static _Atomic uint64_t new_awaited_launches;
static _Atomic uint64_t new_awaited_nodes;
static atomic_bool uses_graphs;

// Decaying sums over past windows.
static double recorded_ns = ASSUMED_FOR_NS;
static double recorded_cost = ASSUMED_FOR_NS * ASSUMED_SLOWDOWN;
static double residual_cost;
static double debt_ns;

static struct {
    uint64_t start_ns;
    uint64_t opens_ns;
    uint64_t closes_ns;
    uint64_t end_ns;
    double weight;
} cycle;
static bool is_open;
static uint32_t window_count;

void tp_budget_observe(struct tp_budget_load load)
{
    if (load.has_replays)
        tp_store_relaxed(&uses_graphs, true);
    tp_add_relaxed(&new_runs, load.runs);
    tp_add_relaxed(&new_awaited_launches, load.awaited_launches);
    tp_add_relaxed(&new_awaited_nodes, load.nodes_of_awaited_replays);
}

static double random_fraction(void)
{
    static uint64_t draws;
    return (double)(tp_mix(tp_mix(tp_identity.random, ++draws), 0) & UINT32_MAX) / 0x1p32;
}

static double clamp(double value, double low, double high)
{
    return value < low ? low : value > high ? high : value;
}

// Books the cycle that has ended, and returns the share of time that the next may record.
static double affordable_share(uint64_t now_ns)
{
    double awaited = (double)atomic_exchange(&new_awaited_launches, 0);
    double cost = (double)atomic_exchange(&new_runs, 0) * RUN_COST + awaited * AWAITED_LAUNCH_COST;
    double window_ns = (double)(cycle.closes_ns - cycle.opens_ns);
    double keep = MEMORY_NS / (MEMORY_NS + window_ns);
    recorded_ns = recorded_ns * keep + window_ns;
    recorded_cost = recorded_cost * keep + cost;
    residual_cost = residual_cost * keep + awaited * RESIDUAL_LAUNCH_COST +
                    (double)atomic_exchange(&new_awaited_nodes, 0) * RESIDUAL_NODE_COST;

    double budget = tp_settings.budget;
    double residual = residual_cost / recorded_ns;
    if (residual > budget && window_count >= 4)
        tp_warn_once(
            "TPAGENT_BUDGET=%g%% cannot be met: the GPU waits for this program's launches, and CUPTI slows "
            "those by more than that even between windows. Recording goes on at a low rate",
            budget * 100);
    double spendable = clamp(budget - residual, budget / 4, budget);

    double passed_ns = cycle.start_ns ? (double)(now_ns - cycle.start_ns) : 0;
    debt_ns = clamp(debt_ns + cost - spendable * passed_ns, 0, 3 * spendable * HORIZON_NS);
    spendable /= 1 + debt_ns / (spendable * HORIZON_NS);

    double slowdown = clamp(recorded_cost / recorded_ns, 0, 1);
    // Recording without a break needs no switches.
    return slowdown <= spendable ? 1 : spendable / (slowdown + SWITCH_COST_SHARE);
}

static void plan_cycle(uint64_t now_ns)
{
    double weight = 1 / affordable_share(now_ns);
    double mean_ns = tp_load_relaxed(&uses_graphs) ? GRAPH_WINDOW_NS : PLAIN_WINDOW_NS;
    double window_ns = weight == 1 ? UNBROKEN_WINDOW_NS : mean_ns * (0.5 + random_fraction());
    cycle.start_ns = now_ns;
    cycle.opens_ns = now_ns + (uint64_t)(random_fraction() * window_ns * (weight - 1));
    cycle.closes_ns = cycle.opens_ns + (uint64_t)window_ns;
    cycle.end_ns = now_ns + (uint64_t)(window_ns * weight);
    cycle.weight = weight;
}

void tp_budget_restart(uint64_t now_ns)
{
    cycle.start_ns = cycle.opens_ns = cycle.closes_ns = 0;
    plan_cycle(now_ns);
}

bool tp_budget_is_open(uint64_t now_ns, uint64_t *wake_ns)
{
    static uint64_t numbered_cycle_ns;
    bool has_had_window = numbered_cycle_ns == cycle.start_ns;
    if (has_had_window && now_ns >= cycle.end_ns && (!is_open || cycle.weight == 1)) {
        plan_cycle(now_ns);
        has_had_window = false;
    }
    // A late wake-up moves the window; it does not skip it.
    if (!has_had_window && now_ns >= cycle.opens_ns) {
        numbered_cycle_ns = cycle.start_ns;
        tp_window_set((struct tp_budget_window){++window_count, (float)cycle.weight});
        *wake_ns = 0;
        return true;
    }
    bool open = has_had_window && now_ns < cycle.closes_ns;
    *wake_ns = tp_min(*wake_ns, open ? cycle.closes_ns : has_had_window ? cycle.end_ns : cycle.opens_ns);
    return open;
}

void tp_budget_switched(bool on, uint64_t time_ns)
{
    is_open = on;
    if (on) {
        cycle.closes_ns = time_ns + (cycle.closes_ns - cycle.opens_ns);
        cycle.opens_ns = time_ns;
    } else if (time_ns > cycle.opens_ns) {
        // The weight is already in the window's launches, so the cycle stretches to keep it true.
        cycle.closes_ns = time_ns;
        cycle.end_ns = cycle.start_ns + (uint64_t)((double)(time_ns - cycle.opens_ns) * cycle.weight);
    }
}
