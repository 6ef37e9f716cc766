#include "converters/kernel/subject.h"

#include "converters/collect/inputs.h"
#include "converters/knowledge/naming.h"
#include "converters/trace/trace.h"

static struct tp_kernel_rows *rows_of(struct tp_subject *subject, const char *name)
{
    struct tp_map_entry *entry = tp_map_put_text(&subject->rows, name);
    return entry->value = entry->value ? entry->value : tp_alloc(1, sizeof(struct tp_kernel_rows));
}

static void sort_rows_by_kernel(struct tp_subject *subject)
{
    unsigned by = TP_BY(kernel) | TP_BY(build) | TP_BY(shape) | TP_BY(stack);
    struct tp_table *runs = &subject->groups[0], *trials = &subject->groups[1];
    *runs = tp_query(&subject->summary, TP_KERNEL_ROWS, by, TP_IN_STEADY | TP_IN_WARM_UP);
    *trials = tp_query(&subject->summary, TP_KERNEL_ROWS, by, TP_IN_AUTOTUNING);
    for (size_t i = 0; i < runs->rows.count; i++) {
        struct tp_kernel_rows *rows = rows_of(subject, runs->rows.items[i].key.kernel);
        TP_PUSH(rows->runs, &runs->rows.items[i]);
    }
    for (size_t i = 0; i < trials->rows.count; i++) {
        struct tp_kernel_rows *rows = rows_of(subject, trials->rows.items[i].key.kernel);
        TP_PUSH(rows->trials, &trials->rows.items[i]);
    }
    const struct tp_operator_profile *profile = &subject->report.operators;
    for (size_t i = 0; profile->example && i < profile->all.rows.count; i++) {
        const struct tp_row *row = profile->all.rows.items[i];
        struct tp_kernel_rows *rows = rows_of(subject, row->key.kernel ? row->key.kernel : "");
        TP_PUSH(rows->operators, row);
    }
}

struct tp_subject *tp_subject_open(const char *path, const struct tp_selection *selection)
{
    struct tp_subject *subject = tp_alloc(1, sizeof *subject);
    subject->summary.names = tp_names_new();
    subject->trace = tp_trace_open(&path, 1, selection, TP_TRACE_SUMMARIES);
    if (!subject->trace || !tp_summary_load_opened(&subject->summary, subject->trace, 0)) {
        tp_subject_close(subject);
        return NULL;
    }
    subject->report = tp_report_make(&subject->summary);
    // Ranks that were not asked for are not missing.
    if (tp_selection_picks_processes(selection))
        subject->report.ranks.missing_count = 0;
    subject->holdings = tp_find_holdings(subject->trace, subject->summary.names);
    subject->kernel_names = tp_report_kernel_names(&subject->report);
    sort_rows_by_kernel(subject);
    return subject;
}

static void free_rows(void *value)
{
    struct tp_kernel_rows *rows = value;
    free(rows->runs.items);
    free(rows->trials.items);
    free(rows->operators.items);
    free(rows);
}

void tp_subject_close(struct tp_subject *subject)
{
    if (!subject)
        return;
    tp_map_free(&subject->rows, free_rows);
    tp_table_release(&subject->groups[0]);
    tp_table_release(&subject->groups[1]);
    tp_kernel_set_free(subject->kernel_names);
    tp_holdings_release(&subject->holdings);
    tp_report_release(&subject->report);
    tp_summary_release(&subject->summary);
    tp_names_free(subject->summary.names);
    tp_trace_close(subject->trace);
    free(subject);
}

const struct tp_row *tp_counterpart_in(const struct tp_subject *subject, const char *name)
{
    size_t length = tp_kernel_family_length(name), relatives = 0;
    const struct tp_row *relative = NULL;
    for (size_t i = 0; i < subject->report.kernels.rows.count; i++) {
        const struct tp_row *kernel = &subject->report.kernels.rows.items[i];
        if (strcmp(kernel->key.kernel, name) == 0)
            return kernel;
        if (name[length] && strncmp(kernel->key.kernel, name, length) == 0 &&
            tp_kernel_family_length(kernel->key.kernel) == length) {
            relative = kernel;
            relatives++;
        }
    }
    return relatives == 1 ? relative : NULL;
}
