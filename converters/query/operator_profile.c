#include "converters/query/operator_profile.h"

#include "converters/knowledge/naming.h"

// A kernel that seems to move its tensors this many times faster than memory allows touches only a part of
// them. Below that, the cache can explain it.
#define PLAUSIBLE_OVER_PEAK 2.0

static struct tp_rate rate_of(double amount, double ns, double at_peak_ns)
{
    return amount > 0 && ns > 0 ? (struct tp_rate){1e9 * amount / ns, at_peak_ns / ns}
                                : (struct tp_rate){0, NAN};
}

struct tp_rate tp_flop_rate(const struct tp_measures *effort)
{
    return rate_of(effort->rated_flops, effort->flops_ns, effort->flops_at_peak_ns);
}

struct tp_rate tp_byte_rate(const struct tp_measures *effort)
{
    return rate_of(effort->bytes, effort->bytes_ns, effort->bytes_at_peak_ns);
}

bool tp_is_fused(const struct tp_key *key)
{
    return key->op && key->kernel && !key->inputs &&
           tp_kernel_family_length(key->kernel) < strlen(key->kernel);
}

// Its GPUs that ran something, if they are of one model.
static const Tpagent__Device *gpu_of(const struct tp_process_summary *process)
{
    const Tpagent__Device *first =
        process->devices.count ? tp_header_device(process->header, process->devices.items[0].index) : NULL;
    for (size_t i = 1; first && i < process->devices.count; i++) {
        const Tpagent__Device *gpu = tp_header_device(process->header, process->devices.items[i].index);
        if (!gpu || strcmp(gpu->model, first->model) != 0)
            return NULL;
    }
    return first;
}

// An operator's kernels share its work. Without inputs, the work is that of the kernel's own arguments.
static struct tp_key by_call(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return tp_key_by(&row->key, row->key.inputs ? ~TP_BY(kernel) : TP_BY_ALL);
}

// call has the sums of all kernels of the row's operator. The row gets its share of their work, by time.
static void derive_work(struct tp_row *row, struct tp_measures call, const struct tp_gpu_peak *peak)
{
    struct tp_measures *own = &row->sum;
    double share = call.ns > 0 ? own->ns / call.ns : 0;
    double peak_bytes = peak ? 1e12 * peak->terabytes : NAN;
    bool touches_a_part = 1e9 * call.bytes > PLAUSIBLE_OVER_PEAK * peak_bytes * call.ns;
    own->flops = share * call.flops;
    own->masked_flops = share * call.masked_flops;
    own->bytes = touches_a_part ? 0 : share * call.bytes;
    own->phase_ns[row->key.phase] = own->ns;
    // A row that has given up its inputs may hold only some of the kernels that did its work.
    const struct tp_facts *inputs = row->key.inputs;
    if (own->flops > 0 && inputs) {
        // A bias comes first, and may be of another type than the operands.
        double peak_flops = tp_peak_flops(peak, inputs->items[inputs->count > 1].value);
        own->flops_ns = own->ns;
        own->rated_flops = own->flops - own->masked_flops;
        own->flops_at_peak_ns = peak_flops > 0 ? 1e9 * own->rated_flops / peak_flops : NAN;
    }
    if (own->bytes > 0) {
        own->bytes_ns = own->ns;
        own->bytes_at_peak_ns = 1e9 * own->bytes / peak_bytes;
    }
}

struct tp_measures tp_effort_of_moving(double bytes, double ns, const struct tp_gpu_peak *peak)
{
    struct tp_row row = {.sum = {.ns = ns, .bytes = bytes}};
    derive_work(&row, row.sum, peak);
    return row.sum;
}

static void add_process(struct tp_operator_profile *profile, const struct tp_process_summary *process)
{
    const Tpagent__Device *gpu = gpu_of(process);
    const struct tp_gpu_peak *peak = tp_peak_of(gpu);
    bool alike =
        gpu && (!profile->processes || (profile->gpu_model && strcmp(profile->gpu_model, gpu->model) == 0));
    profile->gpu_model = alike ? gpu->model : NULL;
    profile->peak = alike ? peak : NULL;
    profile->example = profile->processes++ ? profile->example : process;
    profile->steps += process->operators.steps;

    TP_SCOPED(tp_table) rows = {0};
    tp_add_rows(&rows, process, TP_OPERATOR_ROWS, TP_BY_ALL, TP_IN_ANY_STAGE);
    TP_SCOPED(tp_table) calls = tp_table_group(&rows, NULL, by_call);
    TP_EACH(row, rows.rows) {
        struct tp_key call = by_call(NULL, row);
        derive_work(row, tp_table_row(&calls, &call)->sum, peak);
    }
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
