#include "converters/collect/savings.h"

#include "converters/knowledge/fixes.h"
#include "converters/knowledge/places.h"

enum {
    // A reel ends with the step in which it gets this long, or within a step that would make it far longer.
    REEL_MOVES = 16 << 10,
    MOST_REEL_MOVES = 4 * REEL_MOVES,
    MOST_REELS = 8,
    // Each is a replay of the tape: the ledger's largest costs, and the largest host code that it lacks.
    MOST_COSTS = 16,
    MOST_HIDDEN = 6,
};

static void thin(struct tp_tape *tape)
{
    for (size_t i = 0; i < tape->reels.count; i++)
        if (i % 2)
            free(tape->reels.items[i].moves.items);
        else
            tape->reels.items[i / 2] = tape->reels.items[i];
    tape->reels.count /= 2;
    tape->thinning++;
}

void tp_tape_add(struct tp_tape *tape, const struct tp_move *move)
{
    if (!tape->weight && !tape->reels.count)
        return;
    while (tape->ns.count <= move->cause)
        TP_PUSH(tape->ns, 0);
    if (move->kind != TP_MOVE_BOUNDARY)
        tape->ns.items[move->cause] += tape->weight * (move->end_ns - move->start_ns);
    if (tape->reel_number % (UINT64_C(1) << tape->thinning) == 0) {
        if (!tape->reel_moves && tape->reels.count == MOST_REELS)
            thin(tape);
        if (!tape->reel_moves)
            TP_PUSH(tape->reels, (struct tp_reel){0});
        struct tp_reel *reel = &tape->reels.items[tape->reels.count - 1];
        TP_PUSH(reel->moves, *move);
        reel->moves.items[tape->reel_moves].step_kind = tape->weight ? tape->kind + 1 : 0;
    }
    if (++tape->reel_moves >= (move->kind == TP_MOVE_BOUNDARY ? REEL_MOVES : MOST_REEL_MOVES)) {
        tape->reel_moves = 0;
        tape->reel_number++;
    }
}

// By the kind of step, counted from 1.
struct gains {
    double ns[TP_MAX_STEP_KINDS + 1];
};

static struct gains replay_tape(const struct tp_tape *tape, const struct tp_scenario *scenario)
{
    struct gains gains = {0};
    struct tp_replay replay = {0};
    double lead_ns = 0;
    TP_EACH(reel, tape->reels) {
        if (tape->thinning) {
            replay = (struct tp_replay){0};
            lead_ns = 0;
        }
        TP_EACH(move, reel->moves) {
            double new_ns = tp_replay_move(&replay, scenario, move);
            if (move->kind < TP_MOVE_KERNEL)
                continue;
            gains.ns[move->step_kind] += new_ns - lead_ns;
            lead_ns = new_ns;
        }
    }
    return gains;
}

struct trials {
    const struct tp_tape *tape;
    const struct tp_cause_index *causes;
    // By cause: the key of its fix, and its time on the tape.
    struct tp_key *fixes;
    double *taped_ns;
    struct gains without_agent;
    // By the keys of fixes.
    struct tp_table tried;
    // The ledger's kinds have a row.
    struct tp_table *kinds;
    const struct tp_key *owners;
    size_t owner_count;
    struct tp_table *rows;
};

static void trials_release(struct trials *trials)
{
    free(trials->fixes);
    free(trials->taped_ns);
    tp_table_release(&trials->tried);
}

// A line that no longer copies neither waits for the copy nor makes room for it.
static bool is_removed_by(struct trials *trials, uint32_t cause, const struct tp_key *fix)
{
    const struct tp_key *key = tp_cause_at(trials->causes, cause), *own = &trials->fixes[cause];
    if (fix->cause == TP_CAUSE_HOST_CODE && fix->brief)
        return key->cause == TP_CAUSE_HOST_CODE && tp_is_in_framework(key->stack) &&
               !tp_table_find(&trials->tried, own);
    if (fix->cause == TP_CAUSE_COPY && fix->stack && tp_entry_of(key->cause) == TP_ENTRY_IDLE)
        return tp_user_path(trials->causes->names, key->stack) == fix->stack;
    return memcmp(own, fix, sizeof *fix) == 0;
}

// What the tape shows stands for all steps, by the share that it has of the time that the fix is about.
// Stores nothing if it has none of that, or if the gain is below least_ns.
static void try_fix(struct trials *trials, const struct tp_key *fix, const struct tp_key *shown,
                    double least_ns)
{
    const struct tp_tape *tape = trials->tape;
    TP_FREED bool *removed = tp_alloc(tape->ns.count, sizeof *removed);
    struct tp_scenario scenario = {.without_latency = fix->cause == TP_CAUSE_LAUNCH_LATENCY};
    if (fix->cause == TP_CAUSE_COMPUTE)
        scenario.faster = fix->brief ? TP_SOME_COMPUTE : 1;
    else if (!scenario.without_latency)
        scenario.removed = removed;
    double all_ns = 0, taped_ns = 0;
    for (uint32_t cause = 0; cause < tape->ns.count; cause++) {
        removed[cause] = scenario.removed ? tape->ns.items[cause] > 0 && is_removed_by(trials, cause, fix)
                                          : trials->fixes[cause].cause == TP_CAUSE_COMPUTE;
        all_ns += removed[cause] ? tape->ns.items[cause] : 0;
        taped_ns += removed[cause] ? trials->taped_ns[cause] : 0;
    }
    if (!(taped_ns > 0))
        return;
    struct gains gains = replay_tape(tape, &scenario);
    double sum_ns = 0;
    for (size_t kind = 1; kind <= trials->owner_count; kind++)
        sum_ns += gains.ns[kind] =
            fmax(gains.ns[kind] - trials->without_agent.ns[kind], 0) * all_ns / taped_ns;
    for (size_t kind = 0; kind < trials->owner_count && sum_ns >= least_ns; kind++) {
        if (!tp_table_find(trials->kinds, &trials->owners[kind]))
            continue;
        struct tp_key key = *shown;
        key.device = trials->owners[kind].device;
        key.step_kind = trials->owners[kind].step_kind;
        key.beside = trials->owners[kind].beside;
        tp_table_row(trials->rows, &key)->sum.ns += round(fmin(gains.ns[kind + 1], 0x1p63));
    }
}

// Tries those of the largest fixes among rows that it has not tried.
static void try_largest(struct trials *trials, struct tp_table *rows, size_t most, double notable_ns,
                        double least_gain_ns)
{
    tp_table_sort(rows);
    TP_SCOPED(tp_table) fixes = {0}, largest = {0};
    TP_EACH(row, rows->rows) {
        struct tp_key fix = tp_by_fix(trials->causes->names, row);
        tp_table_add(&fixes, &fix, row);
        if (largest.rows.count < fixes.rows.count)
            TP_PUSH(largest.rows, (struct tp_row){.key = row->key});
    }
    TP_FREED TP_ARRAY(size_t) order = {0};
    for (size_t i = 0; i < fixes.rows.count; i++)
        if (fixes.rows.items[i].sum.ns >= notable_ns &&
            !tp_table_find(&trials->tried, &fixes.rows.items[i].key))
            TP_PUSH(order, i);
    TP_SORT_BY(i, order, -fixes.rows.items[*i].sum.ns);
    TP_EACH_IN(i, order.items, TP_MIN(order.count, most)) {
        tp_table_row(&trials->tried, &fixes.rows.items[*i].key);
        try_fix(trials, &fixes.rows.items[*i].key, &largest.rows.items[*i].key, least_gain_ns);
    }
}

void tp_store_savings(const struct tp_tape *tape, const struct tp_cause_index *causes,
                      const struct tp_key *owners, size_t kinds, struct tp_table tables[TP_BREAKDOWNS])
{
    TP_SCOPED(tp_table) costs = {0}, code = {0};
    TP_SCOPED(tp_table) ledgers = tp_table_by(&tables[TP_LEDGER_ROWS], TP_BY_KIND | TP_BY(device));
    TP_SCOPED(trials)
    trials = {tape,
              causes,
              tp_alloc(tape->ns.count, sizeof *trials.fixes),
              tp_alloc(tape->ns.count, sizeof *trials.taped_ns),
              replay_tape(tape, &(struct tp_scenario){0}),
              .kinds = &ledgers,
              .owners = owners,
              .owner_count = kinds,
              .rows = &tables[TP_SAVING_ROWS]};
    TP_EACH(reel, tape->reels)
        TP_EACH(move, reel->moves)
            if (move->step_kind && move->kind != TP_MOVE_BOUNDARY)
                trials.taped_ns[move->cause] += move->end_ns - move->start_ns;
    for (uint32_t cause = 0; cause < tape->ns.count; cause++) {
        struct tp_row row = {*tp_cause_at(causes, cause), .sum.ns = tape->ns.items[cause]};
        trials.fixes[cause] = row.sum.ns > 0 ? tp_by_fix(causes->names, &row) : (struct tp_key){0};
        if (tp_is_sampled_cause(row.key.cause) && row.sum.ns > 0)
            TP_PUSH(code.rows, row);
    }
    double notable_ns = 0;
    TP_EACH(row, tables[TP_LEDGER_ROWS].rows) {
        enum tp_cause cause = row->key.cause;
        notable_ns +=
            row->key.device == owners->device && !row->key.beside ? TP_NOTABLE_COST * row->sum.ns : 0;
        if (row->key.device == owners->device && cause > TP_CAUSE_COMPUTE && cause != TP_CAUSE_OWN)
            TP_PUSH(costs.rows, (struct tp_row){row->key, .sum = row->sum});
    }
    try_largest(&trials, &costs, MOST_COSTS, notable_ns, 0);
    try_largest(&trials, &code, MOST_HIDDEN, notable_ns, notable_ns);
    try_fix(&trials, &TP_FIX_OF_SMALL_PLACES, &TP_FIX_OF_SMALL_PLACES, 0);
    if (!tape->has_calls)
        return;
    try_fix(&trials, &TP_FIX_OF_ALL_COMPUTE, &TP_FIX_OF_ALL_COMPUTE, 0);
    try_fix(&trials, &TP_FIX_OF_SOME_COMPUTE, &TP_FIX_OF_SOME_COMPUTE, 0);
}

void tp_tape_release(struct tp_tape *tape)
{
    TP_EACH(reel, tape->reels)
        free(reel->moves.items);
    free(tape->reels.items);
    free(tape->ns.items);
}
