#include "converters/query/step_kinds.h"

enum {
    // Each takes a pass over all processes, and each of those may name its kinds differently.
    MOST_KINDS = 64,
};

struct tp_kind_profiles tp_summary_kinds(const struct tp_summary *summary,
                                         const struct tp_step_profile *main_loop)
{
    struct tp_kind_profiles kinds = {0};
    if (!main_loop->has_steps)
        return kinds;
    TP_SCOPED(tp_table) rows = tp_query(summary, TP_STEP_ROWS, TP_BY_KIND, TP_IN_ANY_STAGE);
    // A kind that one process has in its main loop belongs to that.
    TP_SORT_BY(row, rows.rows, row->key.beside);
    TP_SCOPED(tp_map) seen = {0};
    TP_EACH(row, rows.rows) {
        const char *name = row->key.step_kind;
        if (!name || seen.entries.count == MOST_KINDS || !tp_map_add(&seen, name, strlen(name)))
            continue;
        struct tp_step_profile steps = tp_kind_steps(summary, main_loop, name);
        if (steps.gpus)
            TP_PUSH(kinds.list,
                    (struct tp_kind_profile){steps, row->key.beside, tp_load_figures_of(&steps.loads),
                                             tp_fit_load(&steps.loads, steps.gpus)});
        else
            tp_step_profile_release(&steps);
    }
    return kinds;
}

void tp_kind_profiles_release(struct tp_kind_profiles *kinds)
{
    TP_EACH(kind, kinds->list)
        tp_step_profile_release(&kind->steps);
    free(kinds->list.items);
}
