#include "converters/kernel/details.h"

#include "common/short_names.h"
#include "converters/collect/facts.h"
#include "converters/knowledge/triton.h"

static struct tp_key by_place(struct tp_names *names, const struct tp_row *row)
{
    return (struct tp_key){.stack = tp_user_path(names, row->key.stack)};
}

// Those of the facts that pass, and that common does not have.
static const struct tp_facts *pick_facts(struct tp_names *names, const struct tp_facts *facts,
                                         bool (*passes)(const char *name), const struct tp_facts *common)
{
    TP_FREED TP_ARRAY(struct tp_fact) kept = {0};
    for (size_t i = 0; facts && i < facts->count; i++)
        if (passes(facts->items[i].name) && !tp_facts_get(common, facts->items[i].name))
            TP_PUSH(kept, facts->items[i]);
    return tp_names_facts(names, kept.items, kept.count);
}

static struct tp_key by_build_and_tensors(struct tp_names *names, const struct tp_row *row)
{
    return (struct tp_key){.build = row->key.build,
                           .shape = pick_facts(names, row->key.shape, tp_is_tensor_fact, NULL)};
}

static bool is_option(const char *name)
{
    return tp_starts_with(name, TP_FACT_CONSTEXPR_PREFIX) || tp_is_tuning_option(name);
}

static int by_tensors_and_time(const void *left, const void *right)
{
    const struct tp_trial *a = left, *b = right;
    int order = tp_facts_order(a->tensors, b->tensors);
    order = order ? order : TP_COMPARE(a->median_ns, b->median_ns);
    return order ? order : tp_facts_order(a->options, b->options);
}

static void list_trials(struct tp_kernel_details *details, const struct tp_table *trials,
                        const struct tp_table *runs)
{
    struct tp_names *names = details->input->summary.names;
    TP_SCOPED(tp_table) timed = tp_table_group(trials, names, by_build_and_tensors);
    TP_SCOPED(tp_table) used = tp_table_group(runs, names, by_build_and_tensors);
    const struct tp_facts *common = trials->rows.items[0].key.build;
    TP_EACH(row, timed.rows)
        common = tp_names_common_facts(names, common, row->key.build);
    TP_EACH(row, timed.rows) {
        const struct tp_facts *options = pick_facts(names, row->key.build, is_option, common);
        // A kernel without options, such as one that clears the cache between trials, is not being tuned.
        if (options && row->stats.count)
            TP_PUSH(details->trials, (struct tp_trial){row->key.shape, options, row->stats.count,
                                                       tp_stats_quantile(&row->stats, 0.5),
                                                       tp_table_find(&used, &row->key) != NULL});
    }
    TP_SORT(details->trials, by_tensors_and_time);
}

static const char *rate_text(const struct tp_kernel_input *input, const struct tp_key *key,
                             const Tpagent__Device *gpu)
{
    struct tp_table operators = tp_rows_of_kernel(&input->operators, key->kernel);
    struct tp_measures work = tp_table_total(&operators);
    // A program without PyTorch's operators still has a Triton kernel's tensors.
    if (tp_limiting_rate(&work).per_second <= 0)
        work = tp_effort_of_moving(tp_find_build(input, key).moved, tp_peak_of(gpu));
    struct tp_rate rate = tp_limiting_rate(&work);
    if (rate.per_second <= 0)
        return NULL;
    const char *text =
        tp_text("It %s %s, derived from shapes", rate.of_memory ? "moves" : "does", tp_rate_text(rate));
    if (rate.cached)
        text = tp_text("%s: more than the GPU's memory can, so the L2 cache held some of its data", text);
    else if (!isnan(rate.of_peak))
        text = tp_text("%s: %.0f%% of the GPU's published peak", text, 100 * rate.of_peak);
    if (rate.ns < 0.99 * work.ns)
        text = tp_text("%s, in the %s of its time that %s is known to limit", text,
                       tp_share_figure(rate.ns, work.ns).text, rate.of_memory ? "memory" : "arithmetic");
    return tp_text("%s.", text);
}

// The launches before the steady ones, in the first process that ran the kernel. Sets *command to its own.
static uint64_t count_early_runs(const struct tp_summary *summary, const char *kernel, const char **command)
{
    uint64_t early = 0, steady = 0;
    struct tp_row row = {0};
    for (size_t i = 0; i < summary->processes.count && !early && !steady; i++) {
        const struct tp_packed_table *runs = &summary->processes.items[i]->tables[TP_KERNEL_ROWS];
        *command = summary->processes.items[i]->header->command;
        // A page asks for each of thousands of kernels, so the others' rows stay packed.
        TP_EACH(stored, runs->rows) {
            if (stored->key->kernel != kernel)
                continue;
            tp_unpack_row(runs, stored, &row);
            *(row.key.stage == TP_STAGE_STEADY ? &steady : &early) += row.stats.count;
        }
    }
    tp_stats_release(&row.stats);
    return steady ? early : 0;
}

static const char *shell_word(const char *text)
{
    return tp_temporary(tp_shell_word(text));
}

static const char *ncu_command(const struct tp_summary *summary, const char *kernel, const char *symbol)
{
    const char *command = "";
    uint64_t skipped = count_early_runs(summary, kernel, &command);
    TP_FREED char *function = tp_function_name(kernel);
    tp_drop_namespaces(function);
    bool is_mangled = symbol && strcmp(symbol, kernel) != 0;
    const char *script = strchr(command, ' ');
    const char *program = tp_text("%.*s", (int)strcspn(command, " "), command);
    return tp_text("ncu --set full --import-source yes%s --kernel-name %s --launch-skip %" PRIu64
                   " --launch-count 1 -o kernel %s%s%s",
                   is_mangled ? " --kernel-name-base mangled" : "",
                   shell_word(is_mangled ? symbol : function), skipped, shell_word(program),
                   script ? " " : "", script ? shell_word(script + 1) : "");
}

// The kernel of that name, or else the only one that Inductor has merely numbered otherwise, or NULL.
static const struct tp_row *counterpart_in(const struct tp_table *kernels, const char *name)
{
    size_t length = tp_kernel_family_length(name), relatives = 0;
    const struct tp_row *relative = NULL;
    TP_EACH(row, kernels->rows) {
        if (strcmp(row->key.kernel, name) == 0)
            return row;
        if (name[length] && strncmp(row->key.kernel, name, length) == 0 &&
            tp_kernel_family_length(row->key.kernel) == length) {
            relative = row;
            relatives++;
        }
    }
    return relatives == 1 ? relative : NULL;
}

static void add_differences(struct tp_kernel_details *details, const struct tp_facts *before,
                            const struct tp_facts *after)
{
    for (size_t i = 0; after && i < after->count; i++) {
        const struct tp_fact *fact = &after->items[i];
        const char *old = tp_facts_get(before, fact->name);
        if (!old || strcmp(old, fact->value) != 0)
            TP_PUSH(details->differences, (struct tp_difference){fact->name, old, fact->value});
    }
    for (size_t i = 0; before && i < before->count; i++)
        if (!tp_facts_get(after, before->items[i].name))
            TP_PUSH(details->differences,
                    (struct tp_difference){before->items[i].name, before->items[i].value, NULL});
}

struct tp_kernel_details tp_query_kernel(const struct tp_kernel_input *input, const struct tp_row *kernel)
{
    const char *name = kernel->key.kernel;
    struct tp_table runs = tp_rows_of_kernel(&input->runs, name);
    struct tp_table trials = tp_rows_of_kernel(&input->trials, name);
    const struct tp_table *rows = runs.rows.count ? &runs : &trials;
    struct tp_kernel_details details = {input, kernel,
                                        .places = tp_table_group(rows, input->summary.names, by_place),
                                        .shapes = tp_table_by(rows, TP_BY(shape))};
    TP_SCOPED(tp_table) builds = tp_table_by(rows, TP_BY(kernel) | TP_BY(build) | TP_BY(shape));
    tp_note_libraries(&details.places, rows, input->summary.names);
    tp_table_sort_observed(&details.places);
    tp_table_sort_observed(&details.shapes);
    tp_table_sort_observed(&builds);
    if (trials.rows.count)
        list_trials(&details, &trials, &runs);

    const Tpagent__Device *gpu = tp_summary_gpu(&input->summary);
    details.main = builds.rows.items[0].key;
    details.rate = rate_text(input, &details.main, gpu);
    details.occupancy = tp_occupancy_of(gpu, &details.main);
    details.code = tp_read_kernel_code(input, &details.main);
    details.ncu_command = ncu_command(&input->summary, name, details.code.symbol);
    const struct tp_row *earlier = input->base ? counterpart_in(&input->base->report.kernels, name) : NULL;
    if (earlier) {
        details.base = tp_alloc(1, sizeof *details.base);
        *details.base = tp_query_kernel(input->base, earlier);
        add_differences(&details, details.base->main.shape, details.main.shape);
        add_differences(&details, details.base->main.build, details.main.build);
    }
    return details;
}

void tp_kernel_details_release(struct tp_kernel_details *details)
{
    if (details->base)
        tp_kernel_details_release(details->base);
    free(details->base);
    tp_table_release(&details->places);
    tp_table_release(&details->shapes);
    free(details->trials.items);
    free(details->differences.items);
    tp_kernel_code_release(&details->code);
}
