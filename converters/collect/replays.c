#include "converters/collect/replays.h"

enum {
    MAX_ROWS = 1024,
};

struct replay {
    // Among the rows of runs.
    size_t position;
    uint64_t start_ns;
    uint64_t end_ns;
    double weight;
};

static void widen(struct replay *replay, uint64_t start_ns, uint64_t end_ns)
{
    replay->start_ns = TP_MIN(replay->start_ns, start_ns);
    replay->end_ns = TP_MAX(replay->end_ns, end_ns);
}

void tp_collect_graph_run(struct tp_graph_rows *rows, struct tp_names *names, const struct tp_execution *run,
                          const struct tp_call *stack, const struct tp_loop_part *part)
{
    uint32_t graph = run->node->facts->graph;
    if (rows->last_part != part || rows->last_graph != graph || rows->last_stack != stack) {
        char name[32];
        snprintf(name, sizeof name, "graph %u", graph);
        struct tp_key key = tp_part_key(names, part);
        bool is_full = rows->runs.rows.count >= MAX_ROWS;
        tp_names_seal(names, is_full);
        key.kernel = tp_names_text(names, name);
        key.stack = stack;
        tp_names_seal(names, false);
        if (is_full && !tp_table_find(&rows->runs, &key)) {
            key.kernel = tp_names_text(names, TP_OVERFLOW_NAME);
            key.stack = NULL;
        }
        rows->last_part = part;
        rows->last_graph = graph;
        rows->last_stack = stack;
        rows->last_row = tp_table_position(&rows->runs, &key) + 1;
    }
    tp_row_observe(&rows->runs.rows.items[rows->last_row - 1], run->duration_ns, run->weight);
    if (!run->launch)
        return;
    if (!run->launch->slot)
        run->launch->slot = tp_memdup(&(struct replay){rows->last_row - 1, UINT64_MAX, 0, run->weight},
                                      sizeof(struct replay));
    widen(run->launch->slot, run->start_ns, tp_end_ns(run->start_ns, run->duration_ns));
}

// Frees the replay. Accepts NULL.
static void count_replay(struct tp_graph_rows *rows, struct replay *replay)
{
    if (replay)
        tp_row_observe(tp_table_row(&rows->replays, &rows->runs.rows.items[replay->position].key),
                       replay->end_ns - replay->start_ns, replay->weight);
    free(replay);
}

void tp_collect_replay(struct tp_graph_rows *rows, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    const uint64_t *id = &launch->correlation;
    struct replay *replay = launch->slot;
    struct replay *earlier = launch->carried ? tp_map_get(&rows->carried, id, sizeof *id) : NULL;
    if (earlier) {
        if (replay)
            widen(earlier, replay->start_ns, replay->end_ns);
        free(replay);
        replay = earlier;
        tp_map_put(&rows->carried, id, sizeof *id)->value = NULL;
    }
    if (replay && outcome == TP_LAUNCH_OPEN && !tp_map_get(&rows->open, id, sizeof *id))
        tp_map_put(&rows->open, id, sizeof *id)->value = replay;
    else
        count_replay(rows, replay);
}

void tp_graph_rows_end_segment(struct tp_graph_rows *rows)
{
    TP_EACH(entry, rows->carried.entries)
        count_replay(rows, entry->value);
    tp_map_release(&rows->carried);
    rows->carried = rows->open;
    rows->open = (struct tp_map){0};
}
