// GPUs that communicate wait for the one whose own part of a step is the longest. So a fix gains what it
// takes off the longest, and one in any other rank gains nothing. Independent GPUs gain their mean.
#include "converters/query/job_savings.h"

#include "converters/knowledge/fixes.h"

struct fix {
    struct tp_key shown;
    double sum_ns;
    // The GPUs that have it, counted from the slowest up to the first that does not.
    size_t slowest;
    // The longest own part among those, once it is fixed.
    double longest_ns;
};

static double own_ns(const struct tp_stepping_gpu *gpu)
{
    return gpu->step_ns - gpu->communication_ns;
}

static void add_gpu(struct tp_map *fixes, struct tp_names *names, const tp_stepping_gpus *gpus, size_t index,
                    const char *kind)
{
    const struct tp_stepping_gpu *gpu = &gpus->items[index];
    TP_SCOPED(tp_table) rows = tp_unpack_table(&gpu->process->tables[TP_SAVING_ROWS]), gains = {0};
    TP_EACH(row, rows.rows) {
        if (row->key.device != gpu->device || !tp_is_of_kind(&row->key, kind))
            continue;
        struct tp_key key = tp_by_fix(names, row);
        struct fix *fix = tp_map_value(fixes, &key, sizeof key, sizeof *fix);
        fix->shown = fix->shown.cause ? fix->shown : tp_key_by(&row->key, ~(TP_BY(device) | TP_BY_KIND));
        tp_table_add(&gains, &key, row);
    }
    TP_EACH(gain, gains.rows) {
        struct fix *fix = tp_map_get(fixes, &gain->key, sizeof gain->key);
        double ns = gain->sum.ns / fmax(gpu->steps, 1);
        fix->sum_ns += gain->sum.ns;
        if (fix->slowest != index)
            continue;
        fix->slowest++;
        // A collective is no own part. It gains what it does in the rank that waits least.
        double left_ns =
            gain->key.cause == TP_CAUSE_COMMUNICATION ? own_ns(gpus->items) - ns : own_ns(gpu) - ns;
        fix->longest_ns = index ? fmax(fix->longest_ns, left_ns) : left_ns;
    }
}

struct tp_table tp_job_savings(struct tp_names *names, tp_stepping_gpus *gpus, const char *kind)
{
    TP_SORT_BY(gpu, *gpus, -own_ns(gpu));
    TP_SCOPED(tp_map) fixes = {0};
    double steps = 0;
    bool communicate = true;
    for (size_t i = 0; i < gpus->count; i++) {
        add_gpu(&fixes, names, gpus, i, kind);
        steps += gpus->items[i].steps;
        communicate &= gpus->items[i].communication_ns > 0;
    }
    struct tp_table savings = {0};
    TP_EACH(entry, fixes.entries) {
        const struct fix *fix = entry->value;
        double longest_ns = fix->slowest < gpus->count
                                ? fmax(fix->longest_ns, own_ns(&gpus->items[fix->slowest]))
                                : fix->longest_ns;
        tp_table_row(&savings, &fix->shown)->sum.ns =
            communicate ? own_ns(gpus->items) - longest_ns : fix->sum_ns / fmax(steps, 1);
    }
    return savings;
}
