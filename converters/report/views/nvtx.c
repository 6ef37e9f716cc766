#include "converters/knowledge/naming.h"
#include "converters/report/view.h"

// A group's companion holds the times for which its range was open on the host. A range that launches nothing
// itself, such as that of an input pipeline, has only those.
static struct tp_groups by_range(const struct tp_report *report)
{
    struct tp_groups groups =
        tp_summary_group(report->summary, TP_TABLE_RANGES, TP_BY_STACK, TP_IN_ANY_PHASE);
    struct tp_groups spans = tp_summary_group(report->summary, TP_TABLE_SPANS, TP_BY_STACK, TP_IN_ANY_PHASE);
    size_t capacity = groups.count;
    groups.items = tp_grow(groups.items, &capacity, groups.count + spans.count, sizeof *groups.items);
    struct tp_map by_range = {0};
    for (size_t i = 0; i < groups.count; i++)
        tp_map_put(&by_range, (const void *)&groups.items[i].key.stack, sizeof(void *))->value =
            &groups.items[i];
    for (size_t i = 0; i < spans.count; i++) {
        struct tp_group *group =
            tp_map_get(&by_range, (const void *)&spans.items[i].key.stack, sizeof(void *));
        if (!group) {
            group = &groups.items[groups.count++];
            *group = (struct tp_group){.key = spans.items[i].key};
        }
        tp_stats_merge(&group->companion, &spans.items[i].stats);
    }
    tp_map_free(&by_range, NULL);
    tp_groups_release(&spans);
    return groups;
}

static void group_json(const struct tp_group *group, struct tp_json *json)
{
    char *range = group->key.stack ? tp_range_text(group->key.stack) : NULL;
    tp_json_string(json, "range", range);
    free(range);
    tp_companion_json(json, "wall", group);
}

const struct tp_view tp_view_nvtx = {.group = by_range,
                                     .heading = "NVTX range",
                                     .companion = "Wall time",
                                     .label = tp_range_text,
                                     .group_json = group_json,
                                     .lacks_kernels = true};
