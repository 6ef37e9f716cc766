#include "converters/report/view.h"

// A group's companion holds its replays, and is empty if their calls were not observed.
static struct tp_groups by_graph(const struct tp_report *report)
{
    struct tp_tally graphs = tp_tally_by_user_path(report->summary, TP_TABLE_GRAPHS);
    struct tp_tally replays = tp_tally_by_user_path(report->summary, TP_TABLE_REPLAYS);
    struct tp_groups groups = tp_groups_from_tally(&graphs);
    for (size_t i = 0; i < groups.count; i++)
        tp_stats_merge(&groups.items[i].companion,
                       &tp_tally_row(&replays, &groups.items[i].key, TPAGENT__PHASE__PHASE_STEADY)->stats);
    tp_tally_release(&replays);
    return groups;
}

static char *replays_text(const struct tp_stats *replays)
{
    if (!replays->count)
        return tp_strdup("its replays were not observed");
    return tp_sprintf("%s replay%s, from first kernel to last: mean %s, p50 %s, p99 %s",
                      tp_count_figure(replays->count).text, tp_plural(replays->count),
                      tp_duration_figure((double)replays->total_ns / (double)replays->count).text,
                      tp_duration_figure((double)tp_stats_quantile(replays, 0.5)).text,
                      tp_duration_figure((double)tp_stats_quantile(replays, 0.99)).text);
}

static void details(const struct tp_group *group, struct tp_table_row *row)
{
    row->details[0] = replays_text(&group->companion);
    row->details[1] = tp_path_text("at", group->key.stack);
}

static void group_json(const struct tp_group *group, struct tp_json *json)
{
    tp_place_json(json, group->key.stack);
    tp_companion_json(json, "replays", group);
}

const struct tp_view tp_view_graph = {.group = by_graph,
                                      .heading = "Graph",
                                      .empty = "No kernel ran inside a CUDA graph.",
                                      .details = details,
                                      .group_json = group_json,
                                      .lacks_kernels = true};
