#include "converters/profile/ledger.h"

uint64_t tp_entries_sum(const uint64_t ns[TP_ENTRIES])
{
    uint64_t sum = 0;
    for (size_t entry = 0; entry < TP_ENTRIES; entry++)
        sum += ns[entry];
    return sum;
}

struct tp_key tp_by_entry(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return (struct tp_key){.cause = tp_cause_of(tp_entry_of(row->key.cause))};
}

// NULL for a row of another kind, and for a device beyond those that a summary can have.
static struct tp_gpu_ledger *ledger_of(struct tp_gpu_ledgers *ledgers, const struct tp_key *key,
                                       const char *kind)
{
    if (!tp_is_of_kind(key, kind))
        return NULL;
    uint32_t device = (uint32_t)key->device;
    for (size_t i = 0; i < ledgers->count; i++)
        if (ledgers->items[i].device == device)
            return &ledgers->items[i];
    if (ledgers->count == TP_COUNT(ledgers->items))
        return NULL;
    ledgers->items[ledgers->count].device = device;
    return &ledgers->items[ledgers->count++];
}

struct tp_gpu_ledgers tp_process_ledgers(const struct tp_process_summary *process, const char *kind)
{
    struct tp_gpu_ledgers ledgers = {0};
    double total_ns[TP_COUNT(ledgers.items)] = {0};
    struct tp_row row = {0};
    TP_EACH(stored, process->tables[TP_STEP_ROWS].rows) {
        struct tp_gpu_ledger *ledger = ledger_of(&ledgers, stored->key, kind);
        if (!ledger)
            continue;
        tp_unpack_row(&process->tables[TP_STEP_ROWS], stored, &row);
        ledger->timed += row.stats.count;
        total_ns[ledger - ledgers.items] += (double)row.stats.total_ns;
        ledger->mean_ns = total_ns[ledger - ledgers.items] / (double)TP_MAX(ledger->timed, 1);
        ledger->longest_ns = TP_MAX(ledger->longest_ns, row.stats.max_ns);
        ledger->accounted += tp_whole(row.sum.steps);
    }
    TP_EACH(stored, process->tables[TP_LEDGER_ROWS].rows) {
        struct tp_gpu_ledger *ledger = ledger_of(&ledgers, stored->key, kind);
        if (!ledger)
            continue;
        tp_unpack_row(&process->tables[TP_LEDGER_ROWS], stored, &row);
        ledger->ns[tp_entry_of(row.key.cause)] += tp_whole(row.sum.ns);
        ledger->runs += row.key.cause == TP_CAUSE_COMPUTE ? tp_whole(row.sum.count) : 0;
        ledger->hidden_ns += tp_whole(row.sum.hidden_ns);
    }
    tp_stats_release(&row.stats);
    return ledgers;
}

struct tp_gpu_ledger tp_busiest_ledger(const struct tp_process_summary *process)
{
    struct tp_gpu_ledgers ledgers = tp_process_ledgers(process, NULL);
    struct tp_gpu_ledger busiest = {0};
    TP_EACH(ledger, ledgers)
        if (ledger->timed && (!busiest.timed || ledger->ns[TP_ENTRY_COMPUTE] > busiest.ns[TP_ENTRY_COMPUTE]))
            busiest = *ledger;
    return busiest;
}

struct tp_slow_steps tp_slow_steps(const struct tp_process_summary *process, uint32_t device)
{
    TP_FREED TP_ARRAY(struct tp_step_ledger) steps = {0};
    TP_SCOPED(tp_table) rows = tp_unpack_table(&process->tables[TP_SLOW_STEP_ROWS]);
    TP_EACH(row, rows.rows) {
        if (row->key.device != device || row->key.beside)
            continue;
        if (!steps.count || steps.items[steps.count - 1].number != row->key.step)
            TP_PUSH(steps,
                    (struct tp_step_ledger){row->key.step, row->key.start_ns, .kind = row->key.step_kind});
        steps.items[steps.count - 1].runs += tp_whole(row->sum.count);
        steps.items[steps.count - 1].ns[tp_entry_of(row->key.cause)] += tp_whole(row->sum.ns);
    }
    TP_SORT_BY(step, steps, -(long double)tp_entries_sum(step->ns));
    struct tp_slow_steps slow = {0};
    for (; slow.count < TP_MIN(steps.count, (size_t)TP_KEPT_SLOW_STEPS); slow.count++)
        slow.items[slow.count] = steps.items[slow.count];
    return slow;
}

struct tp_table tp_step_excesses(const struct tp_process_summary *process, uint32_t device, uint64_t step)
{
    struct tp_table excesses = {0};
    TP_EACH(stored, process->tables[TP_EXCESS_ROWS].rows)
        if (stored->key->device == device && stored->key->step == step &&
            excesses.rows.count < TP_KEPT_EXCESSES)
            tp_unpack_row(&process->tables[TP_EXCESS_ROWS], stored, TP_APPEND(excesses.rows));
    return excesses;
}

void tp_add_gpu_ledger(struct tp_table tables[TP_BREAKDOWNS], struct tp_key key,
                       const struct tp_gpu_ledger *ledger, const struct tp_stats *durations)
{
    struct tp_row row = {key, *durations, tp_observed_measures(durations)};
    row.sum.steps = (double)ledger->accounted;
    tp_table_add(&tables[TP_STEP_ROWS], &key, &row);
    key.cause = TP_CAUSE_COMPUTE;
    tp_table_row(&tables[TP_LEDGER_ROWS], &key)->sum =
        (struct tp_measures){.count = (double)ledger->runs,
                             .ns = (double)ledger->ns[TP_ENTRY_COMPUTE],
                             .hidden_ns = (double)ledger->hidden_ns};
}

void tp_add_slow_step(struct tp_table tables[TP_BREAKDOWNS], struct tp_key key,
                      const struct tp_step_ledger *step)
{
    key.step = step->number;
    key.start_ns = step->start_ns;
    for (enum tp_entry entry = TP_ENTRY_COMPUTE; entry <= TP_ENTRY_OWN; entry++) {
        key.cause = tp_cause_of(entry);
        struct tp_measures sum = {.count = entry == TP_ENTRY_COMPUTE ? (double)step->runs : 0,
                                  .ns = (double)step->ns[entry]};
        if (entry == TP_ENTRY_COMPUTE || step->ns[entry])
            tp_table_row(&tables[TP_SLOW_STEP_ROWS], &key)->sum = sum;
    }
}
