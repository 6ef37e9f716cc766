#include "converters/profile/ledger.h"

const char *const tp_entry_names[TP_ENTRIES] = {"compute", "communication", "copy", "idle"};
const char *const tp_cause_names[TP_CAUSES] = {
    "unknown",     "compute",        "communication", "copy",      "host_code",          "wait",
    "launch_rate", "launch_latency", "loading",       "allocator", "garbage_collection", "gil"};
const char *const tp_step_source_names[TP_STEP_SOURCES] = {"none", "launches", "replays", "optimizer",
                                                           "nvtx"};

enum tp_entry tp_entry_of(Tpagent__Cause cause)
{
    if (cause == TPAGENT__CAUSE__CAUSE_COMPUTE)
        return TP_ENTRY_COMPUTE;
    if (cause == TPAGENT__CAUSE__CAUSE_COMMUNICATION)
        return TP_ENTRY_COMMUNICATION;
    return cause == TPAGENT__CAUSE__CAUSE_COPY ? TP_ENTRY_COPY : TP_ENTRY_IDLE;
}

uint64_t tp_entries_sum(const uint64_t ns[TP_ENTRIES])
{
    return ns[TP_ENTRY_COMPUTE] + ns[TP_ENTRY_COMMUNICATION] + ns[TP_ENTRY_COPY] + ns[TP_ENTRY_IDLE];
}

struct tp_blame tp_blame_copy(struct tp_names *names, struct tp_blame blame)
{
    blame.detail = tp_names_text(names, blame.detail);
    blame.stack = tp_names_copy_call(names, blame.stack);
    blame.other = tp_names_copy_call(names, blame.other);
    return blame;
}

size_t tp_charge_position(struct tp_charges *charges, const struct tp_blame *blame)
{
    const struct tp_map_entry *entry = tp_map_put(&charges->positions, blame, sizeof *blame);
    size_t position = (size_t)(entry - charges->positions.entries.items);
    if (position == charges->rows.count)
        TP_PUSH(charges->rows, (struct tp_charge){.blame = *blame});
    return position;
}

void tp_charges_add(struct tp_charges *charges, const struct tp_charge *charge, double scale)
{
    size_t position = tp_charge_position(charges, &charge->blame);
    struct tp_charge *sum = &charges->rows.items[position];
    sum->ns += scale * charge->ns;
    sum->events += scale * charge->events;
    sum->bytes += scale * charge->bytes;
    sum->steps += scale * charge->steps;
}

static int by_falling_time(const void *left, const void *right)
{
    const struct tp_charge *a = *(const struct tp_charge *const *)left;
    const struct tp_charge *b = *(const struct tp_charge *const *)right;
    return a->ns != b->ns ? TP_COMPARE(b->ns, a->ns) : TP_COMPARE(a, b);
}

void tp_charges_sort(struct tp_charges *charges)
{
    TP_ARRAY(const struct tp_charge *) order = {0};
    for (size_t i = 0; i < charges->rows.count; i++)
        TP_PUSH(order, &charges->rows.items[i]);
    TP_SORT(order, by_falling_time);
    struct tp_charges sorted = {0};
    for (size_t i = 0; i < order.count; i++)
        TP_PUSH(sorted.rows, *order.items[i]);
    free(order.items);
    tp_charges_release(charges);
    *charges = sorted;
}

void tp_charges_release(struct tp_charges *charges)
{
    free(charges->rows.items);
    tp_map_free(&charges->positions, NULL);
    *charges = (struct tp_charges){0};
}

void tp_gpu_ledger_release(struct tp_gpu_ledger *ledger)
{
    tp_stats_release(&ledger->durations);
    tp_stats_release(&ledger->interludes);
    tp_charges_release(&ledger->charges);
}

void tp_process_steps_release(struct tp_process_steps *steps)
{
    for (size_t i = 0; i < steps->ledgers.count; i++)
        tp_gpu_ledger_release(&steps->ledgers.items[i]);
    free(steps->ledgers.items);
    tp_charges_release(&steps->calls);
    *steps = (struct tp_process_steps){0};
}
