#include "converters/kernel/study.h"

#include <inttypes.h>
#include <math.h>

#include "common/short_names.h"
#include "common/text.h"
#include "converters/collect/facts.h"
#include "converters/knowledge/naming.h"
#include "converters/util/demangle.h"
#include "converters/util/text.h"
#include "converters/util/units.h"

static void group_runs(struct tp_study *study, const struct tp_row *const *groups, size_t count)
{
    struct tp_table places = {0}, shapes = {0}, builds = {0};
    for (size_t i = 0; i < count; i++) {
        const struct tp_key *key = &groups[i]->key;
        const struct tp_call *path = tp_user_path(study->subject->summary.names, key->stack);
        tp_table_add(&places, &(struct tp_key){.stack = path}, groups[i]);
        tp_table_add(&shapes, &(struct tp_key){.shape = key->shape}, groups[i]);
        tp_table_add(&builds, &(struct tp_key){.build = key->build, .shape = key->shape}, groups[i]);
    }
    tp_table_sort_observed(&places);
    tp_table_sort_observed(&shapes);
    tp_table_sort_observed(&builds);
    study->places = places;
    study->shapes = shapes;
    study->main = builds.rows.count ? builds.rows.items[0].key : (struct tp_key){0};
    tp_table_release(&builds);
}

static struct tp_key by_call(struct tp_names *names, const struct tp_row *row)
{
    return (struct tp_key){.module = tp_fold_layers(names, row->key.module),
                           .op = row->key.op,
                           .inputs = row->key.inputs,
                           .lines = row->key.lines,
                           .stack = tp_user_path(names, row->key.stack),
                           .phase = row->key.phase};
}

static void group_operators(struct tp_study *study, const struct tp_kernel_rows *rows)
{
    struct tp_operator_group whole = {
        .rows = {.items = rows->operators.items, .count = rows->operators.count}};
    study->operators = tp_group_operators(study->subject->summary.names, &whole, by_call);
    for (size_t i = 0; i < rows->operators.count; i++)
        tp_measures_add(&study->effort, &rows->operators.items[i]->sum, 1);
}

// Of a number, or of sizes as in "8x4". 0 if the fact is absent.
static uint64_t product_of(const struct tp_facts *facts, const char *name)
{
    char *rest = (char *)tp_facts_get(facts, name);
    uint64_t product = rest ? strtoull(rest, &rest, 10) : 0;
    while (rest && *rest == 'x')
        product *= strtoull(rest + 1, &rest, 10);
    return product;
}

static void find_occupancy(struct tp_study *study)
{
    const struct tp_key *main = &study->main;
    const struct tp_summary *summary = &study->subject->summary;
    bool is_mixed = false;
    for (size_t p = 0; p < summary->processes.count; p++) {
        for (size_t d = 0; d < summary->processes.items[p]->devices.count; d++) {
            const Tpagent__Device *gpu = tp_process_gpu(summary->processes.items[p],
                                                        summary->processes.items[p]->devices.items[d].index);
            is_mixed |= gpu && study->gpu && strcmp(gpu->model, study->gpu->model) != 0;
            study->gpu = gpu ? gpu : study->gpu;
        }
    }
    study->gpu = is_mixed ? NULL : study->gpu;
    study->needs = (struct tp_block_needs){
        product_of(main->shape, TP_FACT_BLOCK), product_of(main->build, TP_FACT_REGISTERS),
        product_of(main->build, TP_FACT_STATIC_SHARED) + product_of(main->shape, TP_FACT_DYNAMIC_SHARED)};
    study->occupancy = tp_occupancy_of(study->gpu, study->needs);
    study->grid_blocks = product_of(main->shape, TP_FACT_GRID);
}

// Those of the facts that pass, and that common does not have.
static const struct tp_facts *pick_facts(struct tp_names *names, const struct tp_facts *facts,
                                         bool (*passes)(const char *name), const struct tp_facts *common)
{
    TP_ARRAY(struct tp_fact) kept = {0};
    for (size_t i = 0; facts && i < facts->count; i++)
        if (passes(facts->items[i].name) && !tp_facts_get(common, facts->items[i].name))
            TP_PUSH(kept, facts->items[i]);
    const struct tp_facts *picked = tp_names_facts(names, kept.items, kept.count);
    free(kept.items);
    return picked;
}

static bool is_option(const char *name)
{
    return tp_starts_with(name, TP_FACT_CONSTEXPR_PREFIX) || tp_starts_with(name, "num_") ||
           strcmp(name, "maxnreg") == 0;
}

static int by_tensors_and_time(const void *left, const void *right)
{
    const struct tp_trial *a = left, *b = right;
    int order = tp_facts_order(a->tensors, b->tensors);
    order = order ? order : TP_COMPARE(a->median_ns, b->median_ns);
    return order ? order : tp_facts_order(a->options, b->options);
}

static void list_trials(struct tp_study *study, const struct tp_kernel_rows *rows)
{
    struct tp_names *names = study->subject->summary.names;
    struct tp_table timed = {0}, used = {0};
    const struct tp_facts *common = rows->trials.count ? rows->trials.items[0]->key.build : NULL;
    for (size_t i = 0; i < rows->trials.count + rows->runs.count && rows->trials.count; i++) {
        bool is_trial = i < rows->trials.count;
        const struct tp_row *group =
            is_trial ? rows->trials.items[i] : rows->runs.items[i - rows->trials.count];
        const struct tp_facts *tensors = pick_facts(names, group->key.shape, tp_is_tensor_fact, NULL);
        tp_table_add(is_trial ? &timed : &used, &(struct tp_key){.build = group->key.build, .shape = tensors},
                     group);
        common = is_trial ? tp_names_common_facts(names, common, group->key.build) : common;
    }
    for (size_t i = 0; i < timed.rows.count; i++) {
        const struct tp_row *row = &timed.rows.items[i];
        const struct tp_facts *options = pick_facts(names, row->key.build, is_option, common);
        // A kernel without options, such as one that clears the cache between trials, is not being tuned.
        if (options && row->stats.count)
            TP_PUSH(study->trials, (struct tp_trial){row->key.shape, options, row->stats.count,
                                                     tp_stats_quantile(&row->stats, 0.5),
                                                     tp_table_find(&used, &row->key) != NULL});
    }
    TP_SORT(study->trials, by_tensors_and_time);
    tp_table_release(&timed);
    tp_table_release(&used);
}

struct tp_study tp_study_kernel(const struct tp_subject *subject, const struct tp_row *kernel,
                                const char *source_folder)
{
    struct tp_study study = {.subject = subject, .kernel = kernel};
    const struct tp_kernel_rows *rows = tp_map_get_text(&subject->rows, kernel->key.kernel);
    if (rows->runs.count)
        group_runs(&study, rows->runs.items, rows->runs.count);
    else
        group_runs(&study, rows->trials.items, rows->trials.count);
    group_operators(&study, rows);
    find_occupancy(&study);
    list_trials(&study, rows);
    const char *hash = tp_facts_get(study.main.build, TP_FACT_HASH);
    const struct tp_held_build *build = tp_held_build_of(&subject->holdings, kernel->key.kernel, hash);
    // A program without PyTorch's operators still has a Triton kernel's tensors.
    if (build && study.effort.flops_ns + study.effort.bytes_ns <= 0)
        study.effort = tp_effort_of_moving(build->bytes, build->bytes_ns, tp_peak_of(study.gpu));
    study.code = tp_read_kernel_code(&subject->holdings, kernel->key.kernel, hash, source_folder);
    return study;
}

void tp_study_release(struct tp_study *study)
{
    tp_table_release(&study->places);
    tp_table_release(&study->shapes);
    tp_operator_groups_release(&study->operators);
    free(study->trials.items);
    tp_kernel_code_release(&study->code);
}

char *tp_rate_sentence(const struct tp_study *study)
{
    const struct tp_measures *effort = &study->effort;
    bool computes = effort->flops_ns >= effort->bytes_ns;
    struct tp_rate rate = computes ? tp_flop_rate(effort) : tp_byte_rate(effort);
    if (rate.per_second <= 0)
        return NULL;
    struct tp_buffer text = {0};
    tp_buffer_printf(&text, "It %s %s, derived from shapes", computes ? "does" : "moves",
                     tp_amount_figure(rate.per_second, computes ? "FLOP/s" : "B/s").text);
    if (!isnan(rate.of_peak))
        tp_buffer_printf(&text, ": %.0f%% of the GPU's published peak", 100 * rate.of_peak);
    double rated_ns = fmax(effort->flops_ns, effort->bytes_ns);
    if (rated_ns < 0.99 * effort->ns)
        tp_buffer_printf(&text, ", in the %s of its time whose work is known",
                         tp_share_figure(rated_ns, effort->ns).text);
    tp_buffer_char(&text, '.');
    return tp_buffer_take(&text);
}

char *tp_occupancy_sentence(const struct tp_study *study)
{
    const struct tp_block_needs *needs = &study->needs;
    const struct tp_occupancy *occupancy = &study->occupancy;
    if (!needs->threads || !needs->registers)
        return NULL;
    struct tp_buffer text = {0};
    tp_buffer_printf(
        &text, "A block has %" PRIu64 " thread%s with %" PRIu64 " registers each, and %s of shared memory.",
        needs->threads, tp_plural(needs->threads), needs->registers,
        tp_bytes_figure(needs->shared_bytes).text);
    if (!occupancy->most_warps)
        return tp_buffer_take(&text);
    tp_buffer_printf(&text,
                     " An SM holds at most %" PRIu64 " block%s, %" PRIu64 " of its %" PRIu64 " warps%s%s.",
                     occupancy->blocks, tp_plural(occupancy->blocks), occupancy->warps, occupancy->most_warps,
                     occupancy->limit ? ", limited by " : "", occupancy->limit ? occupancy->limit : "");
    if (study->grid_blocks && study->grid_blocks < study->gpu->sm_count)
        tp_buffer_printf(&text, " Its grid has work for only %" PRIu64 " of the %u SMs.", study->grid_blocks,
                         study->gpu->sm_count);
    return tp_buffer_take(&text);
}

static void write_shell_word(struct tp_buffer *out, const char *text, size_t length)
{
    char *part = tp_memdup(text, length), *word = tp_shell_word(part);
    tp_buffer_printf(out, " %s", word);
    free(word);
    free(part);
}

// The launches before the steady ones, in the first process that ran the kernel. Sets *command to its own.
static uint64_t count_early_runs(const struct tp_study *study, const char **command)
{
    const struct tp_summary *summary = &study->subject->summary;
    uint64_t counts[2] = {0};
    for (size_t p = 0; p < summary->processes.count && !counts[0] && !counts[1]; p++) {
        struct tp_table rows = {0};
        tp_add_rows(&rows, summary->processes.items[p], TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(stage),
                    TP_IN_ANY_STAGE);
        *command = summary->processes.items[p]->header->command;
        TP_EACH(row, rows.rows)
            counts[row->key.stage == TP_STAGE_STEADY] +=
                row->key.kernel == study->kernel->key.kernel ? row->stats.count : 0;
        tp_table_release(&rows);
    }
    return counts[1] ? counts[0] : 0;
}

char *tp_ncu_command(const struct tp_study *study)
{
    const char *command = "", *symbol = study->code.symbol;
    uint64_t skipped = count_early_runs(study, &command);
    char *function = tp_function_name(study->kernel->key.kernel);
    tp_drop_namespaces(function);
    bool is_mangled = symbol && strcmp(symbol, study->kernel->key.kernel) != 0;
    struct tp_buffer text = {0};
    tp_buffer_printf(&text, "ncu --set full --import-source yes%s --kernel-name",
                     is_mangled ? " --kernel-name-base mangled" : "");
    write_shell_word(&text, is_mangled ? symbol : function, strlen(is_mangled ? symbol : function));
    tp_buffer_printf(&text, " --launch-skip %" PRIu64 " --launch-count 1 -o kernel", skipped);
    const char *script = strchr(command, ' ');
    write_shell_word(&text, command, strcspn(command, " "));
    if (script)
        write_shell_word(&text, script + 1, strlen(script + 1));
    free(function);
    return tp_buffer_take(&text);
}
