#include "converters/query/operator_profile.h"

#include "converters/knowledge/naming.h"
#include "converters/profile/groups.h"

#include <math.h>

// A kernel that seems to move its tensors this many times faster than memory allows touches only a part of
// them. Below that, the cache can explain it.
#define PLAUSIBLE_OVER_PEAK 2.0

void tp_effort_add(struct tp_effort *sum, const struct tp_effort *more)
{
    tp_operator_figures_add(&sum->figures, &more->figures, 1);
    for (size_t phase = 0; phase < TP_MODEL_PHASES; phase++)
        sum->phase_ns[phase] += more->phase_ns[phase];
    sum->flops_ns += more->flops_ns;
    sum->rated_flops += more->rated_flops;
    sum->bytes_ns += more->bytes_ns;
    sum->flops_at_peak_ns += more->flops_at_peak_ns;
    sum->bytes_at_peak_ns += more->bytes_at_peak_ns;
}

static struct tp_rate rate_of(double amount, double ns, double at_peak_ns)
{
    return amount > 0 && ns > 0 ? (struct tp_rate){1e9 * amount / ns, at_peak_ns / ns}
                                : (struct tp_rate){0, NAN};
}

struct tp_rate tp_flop_rate(const struct tp_effort *effort)
{
    return rate_of(effort->rated_flops, effort->flops_ns, effort->flops_at_peak_ns);
}

struct tp_rate tp_byte_rate(const struct tp_effort *effort)
{
    return rate_of(effort->figures.bytes, effort->bytes_ns, effort->bytes_at_peak_ns);
}

bool tp_is_fused(const struct tp_operator_key *key)
{
    return key->name && key->kernel && !key->inputs &&
           tp_kernel_family_length(key->kernel) < strlen(key->kernel);
}

// Its GPUs that ran something, if they are of one model.
static const Tpagent__Device *gpu_of(const struct tp_process_summary *process)
{
    const Tpagent__Device *first =
        process->device_count ? tp_process_gpu(process, process->devices[0].index) : NULL;
    for (size_t i = 1; first && i < process->device_count; i++) {
        const Tpagent__Device *gpu = tp_process_gpu(process, process->devices[i].index);
        if (!gpu || strcmp(gpu->model, first->model) != 0)
            return NULL;
    }
    return first;
}

// An operator's kernels share its work. Without inputs, the work is that of the kernel's own arguments.
static struct tp_operator_key call_of(struct tp_operator_key key)
{
    key.kernel = key.inputs ? NULL : key.kernel;
    return key;
}

// call has the figures of all kernels of the row's operator. The row gets its share of their work, by time.
static struct tp_effort effort_of(const struct tp_operator_row *row, const struct tp_operator_figures *call,
                                  const struct tp_gpu_peak *peak, double scale)
{
    struct tp_effort effort = {0};
    struct tp_operator_figures *own = &effort.figures;
    tp_operator_figures_add(own, &row->figures, scale);
    double share = call->total_ns > 0 ? own->total_ns / call->total_ns : 0;
    double peak_bytes = peak ? 1e12 * peak->terabytes : NAN;
    bool touches_a_part = 1e9 * call->bytes > PLAUSIBLE_OVER_PEAK * peak_bytes * call->total_ns;
    own->flops = share * call->flops;
    own->masked_flops = share * call->masked_flops;
    own->bytes = touches_a_part ? 0 : share * call->bytes;
    effort.phase_ns[row->key.phase] = own->total_ns;
    // A row that has given up its inputs may hold only some of the kernels that did its work.
    const struct tp_facts *inputs = row->key.inputs;
    if (own->flops > 0 && inputs) {
        // A bias comes first, and may be of another type than the operands.
        double peak_flops = tp_peak_flops(peak, inputs->items[inputs->count > 1].value);
        effort.flops_ns = own->total_ns;
        effort.rated_flops = own->flops - own->masked_flops;
        effort.flops_at_peak_ns = peak_flops > 0 ? 1e9 * effort.rated_flops / peak_flops : NAN;
    }
    if (own->bytes > 0) {
        effort.bytes_ns = own->total_ns;
        effort.bytes_at_peak_ns = 1e9 * own->bytes / peak_bytes;
    }
    return effort;
}

struct tp_effort tp_effort_of_moving(double bytes, double ns, const struct tp_gpu_peak *peak)
{
    struct tp_operator_row row = {.figures = {.total_ns = ns, .bytes = bytes}};
    return effort_of(&row, &row.figures, peak, 1);
}

static void add_row(struct tp_operator_profile *profile, struct tp_map *positions,
                    const struct tp_operator_key *key, const struct tp_effort *effort)
{
    const struct tp_map_entry *entry = tp_map_put(positions, key, sizeof *key);
    size_t position = (size_t)(entry - positions->entries.items);
    if (position == profile->storage.count)
        TP_PUSH(profile->storage, (struct tp_profile_row){
                                      .key = *key, .kind = tp_work_kind(key->outer, key->name, key->kernel)});
    tp_effort_add(&profile->storage.items[position].effort, effort);
}

static void add_process(struct tp_operator_profile *profile, struct tp_map *positions,
                        const struct tp_process_summary *process)
{
    const struct tp_operators *operators = &process->operators;
    const struct tp_gpu_peak *peak = tp_peak_of(gpu_of(process));
    double scale = profile->steps > 0 ? 1 / profile->steps : 1;
    const struct tp_operator_row *rows = operators->kernels.rows.items;
    struct tp_operator_table calls = {0};
    for (size_t i = 0; i < operators->kernels.rows.count; i++)
        tp_operator_table_add(&calls, &(struct tp_operator_row){call_of(rows[i].key), rows[i].figures}, 1);
    for (size_t i = 0; i < operators->kernels.rows.count; i++) {
        struct tp_operator_key call = call_of(rows[i].key);
        size_t position = tp_operator_position(&calls, &call);
        struct tp_effort effort = effort_of(&rows[i], &calls.rows.items[position].figures, peak, scale);
        add_row(profile, positions, &rows[i].key, &effort);
    }
    tp_operator_table_release(&calls);
    for (size_t i = 0; i < operators->regions.rows.count; i++)
        tp_operator_table_add(&profile->regions, &operators->regions.rows.items[i], scale);
}

static void add_kernels(struct tp_operator_profile *profile, struct tp_map *positions,
                        const struct tp_summary *summary)
{
    struct tp_groups groups =
        tp_summary_group(summary, TP_TABLE_KERNELS, TP_BY_NAME | TP_BY_STACK, TP_IN_ANY_PHASE);
    for (const struct tp_group *group = groups.items; group < groups.items + groups.count; group++) {
        double runs = (double)group->stats.count, ns = (double)group->stats.total_ns;
        struct tp_effort effort = {.figures = {.calls = runs, .runs = runs, .total_ns = ns},
                                   .phase_ns[TP_PHASE_UNKNOWN] = ns};
        add_row(profile, positions,
                &(struct tp_operator_key){.stack = group->key.stack, .kernel = group->key.name}, &effort);
    }
    tp_groups_release(&groups);
}

// Only the processes of the best quality count, since a step and a whole run have no mean.
static int quality_of(const struct tp_process_summary *process)
{
    const struct tp_operators *operators = &process->operators;
    return !operators->kernels.rows.count ? 0 : operators->steps <= 0 ? 1 : operators->warm_up ? 2 : 3;
}

static void count_process(struct tp_operator_profile *profile, const struct tp_process_summary *process)
{
    const Tpagent__Device *gpu = gpu_of(process);
    bool alike =
        gpu && (!profile->processes || (profile->gpu_model && strcmp(profile->gpu_model, gpu->model) == 0));
    profile->gpu_model = alike ? gpu->model : NULL;
    profile->peak = alike ? tp_peak_of(gpu) : NULL;
    profile->example = profile->processes++ ? profile->example : process;
    profile->steps += process->operators.steps;
}

static int rows_by_falling_time(const void *left, const void *right)
{
    const struct tp_profile_row *a = *(const struct tp_profile_row *const *)left;
    const struct tp_profile_row *b = *(const struct tp_profile_row *const *)right;
    int order = TP_COMPARE(b->effort.figures.total_ns, a->effort.figures.total_ns);
    return order ? order : TP_COMPARE(a, b);
}

static int regions_by_falling_calls(const void *left, const void *right)
{
    const struct tp_operator_row *a = left, *b = right;
    int order = TP_COMPARE(b->figures.calls, a->figures.calls);
    return order ? order : strverscmp(a->key.name ? a->key.name : "", b->key.name ? b->key.name : "");
}

struct tp_operator_profile tp_profile_operators(const struct tp_summary *summary)
{
    struct tp_operator_profile profile = {.names = summary->names};
    struct tp_map positions = {0};
    int best = 1;
    for (size_t i = 0; i < summary->process_count; i++)
        best = TP_MAX(best, quality_of(summary->processes[i]));
    for (size_t i = 0; i < summary->process_count; i++)
        if (quality_of(summary->processes[i]) == best)
            count_process(&profile, summary->processes[i]);
    for (size_t i = 0; i < summary->process_count; i++)
        if (quality_of(summary->processes[i]) == best)
            add_process(&profile, &positions, summary->processes[i]);
    if (!profile.example)
        add_kernels(&profile, &positions, summary);
    tp_map_free(&positions, NULL);
    for (size_t i = 0; i < profile.storage.count; i++) {
        TP_PUSH(profile.all.rows, &profile.storage.items[i]);
        tp_effort_add(&profile.all.effort, &profile.storage.items[i].effort);
    }
    TP_SORT(profile.all.rows, rows_by_falling_time);
    tp_map_free(&profile.regions.positions, NULL);
    TP_SORT(profile.regions.rows, regions_by_falling_calls);
    return profile;
}

void tp_operator_profile_release(struct tp_operator_profile *profile)
{
    free(profile->all.rows.items);
    free(profile->storage.items);
    tp_operator_table_release(&profile->regions);
}

static int groups_by_falling_time(const void *left, const void *right)
{
    const struct tp_operator_group *a = left, *b = right;
    int order = TP_COMPARE(b->effort.figures.total_ns, a->effort.figures.total_ns);
    return order ? order : TP_COMPARE(a->rows.items[0], b->rows.items[0]);
}

struct tp_operator_groups tp_group_operators(struct tp_names *names, const struct tp_operator_group *whole,
                                             tp_operator_grouping *key_of)
{
    struct tp_operator_groups groups = {0};
    struct tp_map positions = {0};
    for (size_t i = 0; i < whole->rows.count; i++) {
        const struct tp_profile_row *row = whole->rows.items[i];
        struct tp_operator_key key = key_of(names, row);
        const struct tp_map_entry *entry = tp_map_put(&positions, &key, sizeof key);
        size_t position = (size_t)(entry - positions.entries.items);
        if (position == groups.list.count)
            TP_PUSH(groups.list, (struct tp_operator_group){.key = key});
        struct tp_operator_group *group = &groups.list.items[position];
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a new position was pushed just above.
        TP_PUSH(group->rows, row);
        tp_effort_add(&group->effort, &row->effort);
    }
    tp_map_free(&positions, NULL);
    TP_SORT(groups.list, groups_by_falling_time);
    return groups;
}

void tp_operator_groups_release(struct tp_operator_groups *groups)
{
    for (size_t i = 0; i < groups->list.count; i++)
        free(groups->list.items[i].rows.items);
    free(groups->list.items);
}
