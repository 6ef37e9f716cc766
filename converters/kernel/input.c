#include "converters/kernel/input.h"

#include "converters/collect/inputs.h"

#include <unistd.h>

static struct tp_key by_call(struct tp_names *names, const struct tp_row *row)
{
    struct tp_key key =
        tp_key_by(&row->key, TP_BY(kernel) | TP_BY(phase) | TP_BY(op) | TP_BY(inputs) | TP_BY(lines));
    key.module = tp_fold_layers(names, row->key.module);
    key.stack = tp_user_path(names, row->key.stack);
    return key;
}

// A page asks for each of thousands of kernels, so the rows of one are put together.
static void query_rows(struct tp_kernel_input *input)
{
    uint64_t by = TP_BY(kernel) | TP_BY(build) | TP_BY(shape) | TP_BY(stack);
    input->runs = tp_query(&input->summary, TP_KERNEL_ROWS, by, TP_IN_STEADY | TP_IN_WARM_UP);
    input->trials = tp_query(&input->summary, TP_KERNEL_ROWS, by, TP_IN_AUTOTUNING);
    const struct tp_operator_profile *profile = &input->report.operators;
    if (profile->example) {
        TP_SCOPED(tp_operator_groups) groups = tp_group_operators(profile->names, &profile->all, by_call);
        TP_EACH(group, groups.list)
            TP_PUSH(input->operators.rows, (struct tp_row){group->key, .sum = group->sum});
    }
    struct tp_table *tables[] = {&input->runs, &input->trials, &input->operators};
    for (size_t i = 0; i < TP_COUNT(tables); i++)
        TP_SORT_BY(row, tables[i]->rows, (uintptr_t)row->key.kernel);
}

struct tp_table tp_rows_of_kernel(const struct tp_table *table, const char *kernel)
{
    size_t first, end;
    TP_FIRST_WHERE(first, table->rows.count,
                   (uintptr_t)table->rows.items[first].key.kernel >= (uintptr_t)kernel);
    TP_FIRST_WHERE(end, table->rows.count, (uintptr_t)table->rows.items[end].key.kernel > (uintptr_t)kernel);
    return (struct tp_table){.rows = {first < end ? &table->rows.items[first] : NULL, end - first}};
}

bool tp_has_collector(const struct tp_kernel_input *input, const char *name)
{
    TP_EACH(process, input->summary.processes)
        if (tp_header_has_collector((*process)->header, name))
            return true;
    return false;
}

bool tp_kernel_input_open(struct tp_kernel_input *input, const char *const *paths, size_t count,
                          const struct tp_selection *selection)
{
    if (input->source_folder && access(input->source_folder, X_OK) != 0) {
        tp_error("cannot use --source %s: %s", input->source_folder, strerror(errno));
        return false;
    }
    input->base = count > 1 ? tp_alloc(1, sizeof *input->base) : NULL;
    if (input->base && !tp_kernel_input_open(input->base, paths, 1, selection))
        return false;
    input->summary.names = tp_names_new();
    input->trace = tp_trace_open(&paths[count - 1], 1, selection, TP_TRACE_SUMMARIES);
    if (!input->trace || !tp_summary_load_opened(&input->summary, input->trace, 0))
        return false;
    input->report = tp_report_make(&input->summary, selection);
    tp_index_code(input);
    input->kernel_names = tp_report_kernel_names(&input->report);
    query_rows(input);
    return true;
}

void tp_kernel_input_release(struct tp_kernel_input *input)
{
    if (input->base)
        tp_kernel_input_release(input->base);
    free(input->base);
    tp_table_release(&input->runs);
    tp_table_release(&input->trials);
    tp_table_release(&input->operators);
    tp_kernel_set_free(input->kernel_names);
    TP_EACH(entry, input->sampled.entries)
        tp_map_release(&((struct tp_sampled_code *)entry->value)->instructions);
    tp_map_release(&input->sampled);
    tp_map_release(&input->builds);
    tp_report_release(&input->report);
    tp_summary_release(&input->summary);
    tp_names_free(input->summary.names);
    tp_trace_close(input->trace);
}
