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

// NULL for a device beyond those that a summary can have.
static struct tp_gpu_ledger *ledger_of(struct tp_gpu_ledgers *ledgers, uint32_t device)
{
    for (size_t i = 0; i < ledgers->count; i++)
        if (ledgers->items[i].device == device)
            return &ledgers->items[i];
    if (ledgers->count == TP_COUNT(ledgers->items))
        return NULL;
    ledgers->items[ledgers->count].device = device;
    return &ledgers->items[ledgers->count++];
}

struct tp_gpu_ledgers tp_process_ledgers(const struct tp_process_summary *process)
{
    struct tp_gpu_ledgers ledgers = {0};
    struct tp_row row = {0};
    TP_EACH(stored, process->tables[TP_STEP_ROWS].rows) {
        struct tp_gpu_ledger *ledger = ledger_of(&ledgers, (uint32_t)stored->key->device);
        if (!ledger || stored->key->outlier)
            continue;
        tp_unpack_row(&process->tables[TP_STEP_ROWS], stored, &row);
        ledger->timed = row.stats.count;
        ledger->mean_ns = tp_stats_mean(&row.stats);
        ledger->longest_ns = row.stats.max_ns;
        ledger->accounted = tp_whole(row.sum.steps);
    }
    TP_EACH(stored, process->tables[TP_LEDGER_ROWS].rows) {
        struct tp_gpu_ledger *ledger = ledger_of(&ledgers, (uint32_t)stored->key->device);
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
    struct tp_gpu_ledgers ledgers = tp_process_ledgers(process);
    struct tp_gpu_ledger busiest = {0};
    TP_EACH(ledger, ledgers)
        if (ledger->timed && (!busiest.timed || ledger->ns[TP_ENTRY_COMPUTE] > busiest.ns[TP_ENTRY_COMPUTE]))
            busiest = *ledger;
    return busiest;
}

struct tp_slow_steps tp_slow_steps(const struct tp_process_summary *process, uint32_t device)
{
    struct tp_slow_steps slow = {0};
    TP_SCOPED(tp_table) rows = tp_unpack_table(&process->tables[TP_SLOW_STEP_ROWS]);
    TP_EACH(row, rows.rows) {
        bool is_next = !slow.count || slow.items[slow.count - 1].number != row->key.step;
        if (row->key.device != device || (is_next && slow.count == TP_KEPT_SLOW_STEPS))
            continue;
        if (is_next)
            slow.items[slow.count++] =
                (struct tp_step_ledger){.number = row->key.step, .start_ns = row->key.start_ns};
        slow.items[slow.count - 1].runs += tp_whole(row->sum.count);
        slow.items[slow.count - 1].ns[tp_entry_of(row->key.cause)] += tp_whole(row->sum.ns);
    }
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

void tp_add_gpu_ledger(struct tp_table tables[TP_BREAKDOWNS], const struct tp_gpu_ledger *ledger,
                       struct tp_stats durations[2])
{
    for (uint64_t outlier = 0; outlier < 2; outlier++) {
        struct tp_row row = {{.device = ledger->device, .outlier = outlier},
                             durations[outlier],
                             tp_observed_measures(&durations[outlier])};
        row.sum.steps = outlier ? 0 : (double)ledger->accounted;
        if (!outlier || row.stats.count)
            tp_table_add(&tables[TP_STEP_ROWS], &row.key, &row);
        tp_stats_release(&durations[outlier]);
    }
    struct tp_key compute = {.device = ledger->device, .cause = TP_CAUSE_COMPUTE};
    tp_table_row(&tables[TP_LEDGER_ROWS], &compute)->sum =
        (struct tp_measures){.count = (double)ledger->runs,
                             .ns = (double)ledger->ns[TP_ENTRY_COMPUTE],
                             .hidden_ns = (double)ledger->hidden_ns};
}

void tp_add_slow_step(struct tp_table tables[TP_BREAKDOWNS], uint32_t device,
                      const struct tp_step_ledger *step)
{
    struct tp_key key = {.device = device, .step = step->number, .start_ns = step->start_ns};
    for (enum tp_entry entry = TP_ENTRY_COMPUTE; entry <= TP_ENTRY_IDLE; entry++) {
        key.cause = tp_cause_of(entry);
        struct tp_measures sum = {.count = entry == TP_ENTRY_COMPUTE ? (double)step->runs : 0,
                                  .ns = (double)step->ns[entry]};
        if (entry == TP_ENTRY_COMPUTE || step->ns[entry])
            tp_table_row(&tables[TP_SLOW_STEP_ROWS], &key)->sum = sum;
    }
}
