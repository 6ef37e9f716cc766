#include "converters/collect/whole_job/condense.h"

#include "converters/collect/whole_job/focus.h"
#include "converters/knowledge/places.h"

// A cause with less of its part, or less time, keeps no line. That bounds a summary's size.
#define PLACED_SHARE 0.01
#define LEAST_PLACED_NS (20.0 * TP_NS_PER_MS)

// One row for each activity, at its focus. What has no name is told apart by its function. Slow steps have
// been grouped already.
static struct tp_table reduce(const struct tp_table *rows, struct tp_names *names)
{
    double parts_ns[TP_PARTS] = {0};
    struct tp_table reduced = {0};
    TP_SCOPED(tp_table) groups = {0};
    TP_FREED tp_spots *spots = tp_alloc(rows->rows.count, sizeof *spots);
    TP_EACH(row, rows->rows) {
        parts_ns[row->key.part] += row->sum.ns;
        if (row->sum.count) {
            struct tp_key key = tp_key_copy(names, &row->key);
            tp_table_add(&reduced, &key, row);
            continue;
        }
        struct tp_key key =
            tp_key_by(&row->key, TP_BY(part) | TP_BY(cause) | TP_BY(activity) | TP_BY(inferred));
        const struct tp_call *stack = row->key.stack ? row->key.stack : row->key.other;
        key.detail = row->key.cause == TP_CAUSE_LOADING ? row->key.detail : NULL;
        key.cause = key.activity ? TP_CAUSE_UNKNOWN : key.cause;
        const struct tp_call *line = key.cause == TP_CAUSE_HOST_CODE ? tp_stored_place_of(stack).line : NULL;
        key.scope = line ? line->function : NULL;
        if (key.part == TP_PART_NO_WORK || key.part == TP_PART_EVALUATION)
            key = tp_key_by(&key, TP_BY(part) | TP_BY(inferred));
        size_t at = tp_table_position(&groups, &key);

        groups.rows.items[at].sum.ns += row->sum.ns;
        if (stack && key.part != TP_PART_NO_WORK && key.part != TP_PART_EVALUATION)
            TP_PUSH(spots[at], (struct tp_spot){stack, row->sum.ns});
    }
    for (size_t i = 0; i < groups.rows.count; i++) {
        const struct tp_row *group = &groups.rows.items[i];
        struct tp_key key = tp_key_by(&group->key, ~TP_BY(scope));
        key.stack = group->sum.ns >= fmax(PLACED_SHARE * parts_ns[key.part], LEAST_PLACED_NS)
                        ? tp_focus_of(&spots[i])
                        : NULL;
        key = tp_key_copy(names, &key);
        tp_table_add(&reduced, &key, group);
        free(spots[i].items);
    }
    return reduced;
}

// Whole numbers store in fewer bytes. The longest row takes what the others lose.
static void round_to_life(struct tp_table *rows, double life_ns)
{
    assert(tp_adds_up(tp_table_total(rows).ns, life_ns, life_ns));
    tp_table_sort(rows);
    while (rows->rows.count && rows->rows.items[rows->rows.count - 1].sum.ns < 1)
        tp_table_truncate(rows, rows->rows.count - 1);
    TP_EACH(row, rows->rows)
        row->sum =
            (struct tp_measures){(double)tp_whole(row->sum.count), .ns = (double)tp_whole(row->sum.ns)};
    if (rows->rows.count)
        rows->rows.items[0].sum.ns = fmax(rows->rows.items[0].sum.ns + life_ns - tp_table_total(rows).ns, 0);
}

struct tp_table tp_condense_job_rows(const struct tp_table *rows, struct tp_names *names, double life_ns)
{
    struct tp_table condensed = reduce(rows, names);
    round_to_life(&condensed, life_ns);
    return condensed;
}
