// Adds the rows of a whole job to the counters of its parts, its stalls and its start-up.
#include "converters/findings/job_text.h"
#include "converters/metrics/metrics.h"

bool tp_is_bystander(const struct tp_counted_process *entry, const Tpagent__Header *header, bool has_worked)
{
    return !has_worked && !entry->life.has_stepped && header->rank < 0 && entry->job->processes > 1;
}

static size_t counter_of(const struct tp_key *key)
{
    return tp_has_activity(key, TP_NOT_RECORDED) ? TP_COUNTER_UNRECORDED_NS : TP_COUNTER_PART_NS + key->part;
}

static void count_row(struct tp_counted_process *entry, const struct tp_row *row, double share)
{
    double ns = share * row->sum.ns;
    entry->from_trace.values[counter_of(&row->key)] += ns;
    if (ns <= 0 || (row->key.part != TP_PART_STALL && row->key.part != TP_PART_START_UP))
        return;
    const char *title = tp_job_cause_title(&row->key);
    TP_FREED char *label = tp_metric_label(title ? title : "unknown");
    double *tallies = tp_tallies_of(
        &entry->job->past, row->key.part == TP_PART_STALL ? TP_SERIES_STALLS : TP_SERIES_START_UP, label);
    tallies[TP_TALLY_COUNT] += round(share * row->sum.count);
    tallies[TP_TALLY_NS] += ns;
}

void tp_count_piece(struct tp_counted_process *entry, const struct tp_tail_profile *tail,
                    const struct tp_process_summary *process)
{
    TP_SCOPED(tp_table) rows = tp_job_rows_of(tail, process);
    TP_EACH(row, rows.rows)
        count_row(entry, row, 1);
}

// A summary does not say when each part was. So the rest goes to the parts of which it has more than has been
// counted.
void tp_count_rest_of_life(struct tp_counted_process *entry, const struct tp_tail_profile *tail,
                           const struct tp_process_summary *process)
{
    uint64_t divided_ns = entry->life.until_ns;
    if (!process->milestones || process->milestones->end_ns <= divided_ns ||
        (entry->has_trace && !process->ended) ||
        tp_is_bystander(entry, process->header, process->totals->runs || process->steps.steady))
        return;
    TP_SCOPED(tp_table) rows = tp_job_rows_of(tail, process);
    double *counted = entry->from_trace.values, whole[TP_COUNTERS] = {0}, lacking[TP_COUNTERS] = {0};
    double counted_ns = 0, lacking_ns = 0;
    TP_EACH(row, rows.rows)
        whole[counter_of(&row->key)] += row->sum.ns;
    for (size_t i = TP_COUNTER_PART_NS; i <= TP_COUNTER_UNRECORDED_NS; i++) {
        lacking[i] = fmax(whole[i] - counted[i], 0);
        lacking_ns += lacking[i];
        counted_ns += counted[i];
    }
    double rest_ns = divided_ns ? (double)(process->milestones->end_ns - divided_ns) : lacking_ns;
    entry->life = (struct tp_divided_life){process->milestones->end_ns, .has_started = true,
                                           .has_stepped = process->steps.steady > 0};
    // If its past was passed over, what the summary has more of may as well lie there.
    if (round(counted_ns) < (double)divided_ns || lacking_ns <= 0) {
        counted[TP_COUNTER_UNRECORDED_NS] += rest_ns;
        return;
    }
    TP_EACH(row, rows.rows) {
        size_t counter = counter_of(&row->key);
        if (lacking[counter] > 0)
            count_row(entry, row, rest_ns / lacking_ns * lacking[counter] / whole[counter]);
    }
}
