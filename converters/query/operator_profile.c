#include "converters/query/operator_profile.h"

#include "converters/knowledge/naming.h"

bool tp_is_fused(const struct tp_key *key)
{
    return key->op && key->kernel && !key->inputs &&
           tp_kernel_family_length(key->kernel) < strlen(key->kernel);
}

static void add_process(struct tp_operator_profile *profile, const struct tp_process_summary *process)
{
    const Tpagent__Device *gpu = tp_process_gpu(process);
    const struct tp_gpu_peak *peak = tp_peak_of(gpu);
    bool alike =
        gpu && (!profile->processes || (profile->gpu_model && strcmp(profile->gpu_model, gpu->model) == 0));
    profile->gpu_model = alike ? gpu->model : NULL;
    profile->peak = alike ? peak : NULL;
    profile->example = profile->processes++ ? profile->example : process;
    profile->steps += process->operators.steps;

    TP_SCOPED(tp_table) rows = {0};
    tp_add_rows(&rows, process, TP_OPERATOR_ROWS, TP_BY_ALL, TP_IN_ANY_STAGE);
    tp_derive_efforts(&rows, peak);
    TP_EACH(row, rows.rows)
        row->sum.phase_ns[row->key.phase] = row->sum.ns;
    tp_table_merge(&profile->storage, &rows);
    tp_add_rows(&profile->regions, process, TP_REGION_ROWS, TP_BY_ALL, TP_IN_ANY_STAGE);
}

static void add_kernels(struct tp_operator_profile *profile, const struct tp_summary *summary)
{
    profile->storage = tp_query(summary, TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(stack), TP_IN_ANY_STAGE);
    TP_EACH(row, profile->storage.rows) {
        row->sum = tp_observed_measures(&row->stats);
        row->sum.calls = row->sum.count;
        row->sum.phase_ns[TP_PHASE_UNKNOWN] = row->sum.ns;
    }
}

// Only the processes of the best quality count, since a step and a whole run have no mean.
static int quality_of(const struct tp_process_summary *process)
{
    if (!process->tables[TP_OPERATOR_ROWS].rows.count)
        return 0;
    return process->operators.steps <= 0 ? 1 : process->operators.warm_up ? 2 : 3;
}

static int regions_by_falling_calls(const void *left, const void *right)
{
    const struct tp_row *a = left, *b = right;
    int order = TP_COMPARE(b->sum.calls, a->sum.calls);
    return order ? order : strverscmp(a->key.op ? a->key.op : "", b->key.op ? b->key.op : "");
}

struct tp_operator_profile tp_profile_operators(const struct tp_summary *summary)
{
    struct tp_operator_profile profile = {.names = summary->names};
    int best = 1;
    TP_EACH(process, summary->processes)
        best = TP_MAX(best, quality_of(*process));
    TP_EACH(process, summary->processes)
        if (quality_of(*process) == best)
            add_process(&profile, *process);
    if (!profile.example)
        add_kernels(&profile, summary);
    tp_table_per_step(&profile.storage);
    tp_table_per_step(&profile.regions);
    TP_EACH(row, profile.storage.rows) {
        row->key.work_kind = tp_work_kind(row->key.outer, row->key.op, row->key.kernel);
        TP_PUSH(profile.all.rows, row);
    }
    profile.all.sum = tp_table_total(&profile.storage);
    TP_SORT_BY(row, profile.all.rows, -(*row)->sum.ns);
    TP_SORT(profile.regions.rows, regions_by_falling_calls);
    return profile;
}

void tp_operator_profile_release(struct tp_operator_profile *profile)
{
    free(profile->all.rows.items);
    tp_table_release(&profile->storage);
    tp_table_release(&profile->regions);
}

struct tp_operator_groups tp_group_operators(struct tp_names *names, const struct tp_operator_group *whole,
                                             tp_grouping *key_of)
{
    struct tp_operator_groups groups = {0};
    TP_SCOPED(tp_table) sums = {0};
    TP_EACH(row, whole->rows) {
        struct tp_key key = key_of(names, *row);
        const struct tp_row *sum = tp_table_add(&sums, &key, *row);
        size_t position = (size_t)(sum - sums.rows.items);
        struct tp_operator_group *group =
            position < groups.list.count ? &groups.list.items[position] : TP_APPEND(groups.list);
        group->key = key;
        group->sum = sum->sum;
        TP_PUSH(group->rows, *row);
    }
    assert(whole->sum.ns == 0 || tp_adds_up(tp_table_total(&sums).ns, whole->sum.ns, whole->sum.ns));
    TP_SORT_BY(group, groups.list, (uintptr_t)group->rows.items[0]);
    TP_SORT_BY(group, groups.list, -group->sum.ns);
    return groups;
}

void tp_operator_groups_release(struct tp_operator_groups *groups)
{
    TP_EACH(group, groups->list)
        free(group->rows.items);
    free(groups->list.items);
}
