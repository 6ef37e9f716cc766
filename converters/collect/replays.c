#include "converters/collect/replays.h"

void tp_replay_widen(struct tp_replay *replay, uint64_t start_ns, uint64_t end_ns)
{
    replay->start_ns = TP_MIN(replay->start_ns, start_ns);
    replay->end_ns = TP_MAX(replay->end_ns, end_ns);
}

void tp_replays_count(struct tp_part *part, const struct tp_replay *replay)
{
    struct tp_tally_row *row =
        tp_part_row(part, &part->tables[TP_TABLE_REPLAYS], replay->graph->key, replay->graph->phase);
    tp_stats_add(&row->stats, replay->end_ns - replay->start_ns, replay->weight);
}

void tp_replays_hold(struct tp_part *part, uint64_t correlation, const struct tp_replay *replay)
{
    struct tp_map_entry *entry = tp_map_put(&part->held_replays, &correlation, sizeof correlation);
    if (entry->value)
        tp_replay_widen(entry->value, replay->start_ns, replay->end_ns);
    else
        entry->value = tp_memdup(replay, sizeof *replay);
}

void tp_replays_merge(struct tp_part *part, const struct tp_part *next)
{
    struct tp_map earlier = part->held_replays;
    part->held_replays = (struct tp_map){0};
    for (size_t i = 0; i < next->held_replays.entries.count; i++) {
        const struct tp_map_entry *entry = &next->held_replays.entries.items[i];
        struct tp_replay *replay = tp_memdup(entry->value, sizeof *replay);
        replay->graph = replay->graph->merged;
        tp_map_put(&part->held_replays, entry->key, entry->key_size)->value = replay;
    }
    for (size_t i = 0; i < earlier.entries.count; i++) {
        const struct tp_map_entry *entry = &earlier.entries.items[i];
        const struct tp_replay *replay = entry->value;
        struct tp_replay *rest = tp_map_get(&part->held_replays, entry->key, entry->key_size);
        if (rest)
            tp_replay_widen(rest, replay->start_ns, replay->end_ns);
        else
            tp_replays_count(part, replay);
    }
    tp_map_free(&earlier, free);
}

void tp_replays_settle(struct tp_part *part)
{
    for (size_t i = 0; i < part->held_replays.entries.count; i++)
        tp_replays_count(part, part->held_replays.entries.items[i].value);
    tp_map_free(&part->held_replays, free);
}
