#include "converters/report/view.h"

static struct tp_table by_graph(const struct tp_report *report)
{
    return tp_query_by_user_path(report->summary, TP_GRAPH_ROWS);
}

// A graph has none if their calls were not observed.
static struct tp_table replays_of(const struct tp_report *report)
{
    return tp_query_by_user_path(report->summary, TP_REPLAY_ROWS);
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

static void details(const struct tp_row *group, const struct tp_stats *companion, struct tp_table_row *row)
{
    row->details[0] = replays_text(companion);
    row->details[1] = tp_path_text("at", group->key.stack);
}

static void group_json(const struct tp_row *group, const struct tp_stats *companion, struct tp_json *json)
{
    tp_place_json(json, group->key.stack);
    tp_companion_json(json, "replays", companion);
}

const struct tp_view tp_view_graph = {.group = by_graph,
                                      .companions = replays_of,
                                      .heading = "Graph",
                                      .empty = "No kernel ran inside a CUDA graph.",
                                      .details = details,
                                      .group_json = group_json,
                                      .lacks_kernels = true};
