#include "converters/profile/groups.h"

#include "converters/util/memory.h"

#include <stdlib.h>

struct tp_groups tp_summary_group(const struct tp_summary *summary, enum tp_table table, unsigned by,
                                  unsigned phases)
{
    struct tp_tally tally = {0};
    struct tp_stats stats = {0};
    for (size_t i = 0; i < summary->process_count; i++) {
        const struct tp_rows *rows = &summary->processes[i]->tables[table];
        for (size_t k = 0; k < rows->count; k++) {
            const struct tp_row *row = &rows->items[k];
            if (!(phases & (1U << row->phase)))
                continue;
            struct tp_key key = {.name = by & TP_BY_NAME ? row->key->name : NULL,
                                 .build = by & TP_BY_BUILD ? row->key->build : NULL,
                                 .shape = by & TP_BY_SHAPE ? row->key->shape : NULL,
                                 .scalars = by & TP_BY_SCALARS ? row->key->scalars : NULL,
                                 .stack = by & TP_BY_STACK ? row->key->stack : NULL};
            tp_process_row_stats(summary->processes[i], table, row, &stats);
            tp_stats_merge(&tp_tally_row(&tally, &key, TPAGENT__PHASE__PHASE_STEADY)->stats, &stats);
        }
    }
    tp_stats_release(&stats);
    return tp_groups_from_tally(&tally);
}

struct tp_groups tp_groups_from_tally(struct tp_tally *tally)
{
    tp_tally_sort(tally);
    struct tp_groups groups = {.items = tp_alloc(tally->count, sizeof *groups.items), .count = tally->count};
    for (size_t i = 0; i < tally->count; i++) {
        struct tp_tally_row *row = tally->rows[i];
        groups.items[i] = (struct tp_group){.key = row->key, .stats = row->stats};
        groups.runs += row->stats.count;
        groups.total_ns += row->stats.total_ns;
        groups.estimated_ns += row->stats.estimated_ns;
        row->stats = (struct tp_stats){0};
    }
    tp_tally_release(tally);
    return groups;
}

void tp_groups_release(struct tp_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        tp_stats_release(&groups->items[i].stats);
        tp_stats_release(&groups->items[i].companion);
    }
    free(groups->items);
    *groups = (struct tp_groups){0};
}
