#include "converters/collect/inputs.h"

#include "converters/collect/from_trace.h"
#include "converters/knowledge/naming.h"
#include "converters/summary/file.h"
#include "converters/util/map.h"
#include "converters/util/progress.h"

#include <math.h>

bool tp_process_has_kernels_only(const struct tp_process_summary *process)
{
    return process->tables[TP_TABLE_KERNELS].count && !process->tables[TP_TABLE_RANGES].count;
}

// verdicts maps each name seen to itself if it is selected, and to the map if it is not.
static bool selects_name(const struct tp_selection *selection, const char *name, struct tp_map *verdicts)
{
    struct tp_map_entry *entry = tp_map_put(verdicts, (const void *)&name, sizeof name);
    if (!entry->value)
        entry->value = tp_selects_kernel(selection, name, name) ? (void *)name : verdicts;
    return entry->value == name;
}

static void select_rows(struct tp_process_summary *process, enum tp_table table,
                        const struct tp_selection *selection, struct tp_map *verdicts)
{
    struct tp_rows *rows = &process->tables[table];
    size_t kept = 0;
    uint32_t size = 0;
    for (size_t i = 0; i < rows->count; i++) {
        struct tp_row row = rows->items[i];
        uint32_t length =
            (i + 1 < rows->count ? rows->items[i + 1].offset : (uint32_t)rows->figures_size) - row.offset;
        if (selection->steady && row.phase != TPAGENT__PHASE__PHASE_STEADY)
            continue;
        if (selection->kernels.texts.count &&
            (table != TP_TABLE_KERNELS || !selects_name(selection, row.key->name, verdicts)))
            continue;
        memmove(rows->figures + size, rows->figures + row.offset, length);
        row.offset = size;
        size += length;
        rows->items[kept++] = row;
    }
    rows->count = kept;
    rows->figures_size = size;
}

static void select_operators(struct tp_operators *operators, const struct tp_selection *selection,
                             struct tp_map *verdicts)
{
    struct tp_operator_row *rows = operators->kernels.rows.items;
    size_t kept = 0;
    for (size_t i = 0; i < operators->kernels.rows.count && !(selection->steady && operators->warm_up); i++)
        if (selects_name(selection, rows[i].key.kernel, verdicts))
            rows[kept++] = rows[i];
    operators->kernels.rows.count = kept;
    if (!kept)
        tp_operators_release(operators);
}

// Rows do not say which GPU they ran on or when, so only sums over the process remain.
static void recount_devices(struct tp_process_summary *process)
{
    if (!process->device_count)
        return;
    struct tp_device_summary device = {.index = process->device_count == 1 ? process->devices[0].index
                                                                           : UINT32_MAX};
    const struct tp_rows *rows = &process->tables[TP_TABLE_KERNELS];
    struct tp_stats stats = {0};
    for (const struct tp_row *row = rows->items; rows->count && row < rows->items + rows->count; row++) {
        tp_process_row_stats(process, TP_TABLE_KERNELS, row, &stats);
        struct tp_activity *activities[] = {&device.all, &device.steady};
        for (size_t i = 0; i < (row->phase == TPAGENT__PHASE__PHASE_STEADY ? 2 : 1); i++) {
            activities[i]->runs += stats.count;
            activities[i]->kernel_ns += stats.total_ns;
            activities[i]->communication_ns +=
                tp_is_communication_kernel(row->key->name) ? stats.total_ns : 0;
        }
    }
    tp_stats_release(&stats);
    process->devices[0] = device;
    process->device_count = 1;
}

// The windows are gone, so what is known of the whole can only bound the error of a part.
static void select_errors(struct tp_process_summary *process, const struct tp_selection *selection,
                          struct tp_map *verdicts)
{
    struct tp_estimate_error *total = NULL;
    double sum_ns = 0;
    size_t kept = 0;
    for (size_t i = 0; i < process->error_count; i++) {
        struct tp_estimate_error error = {process->errors[i].kernel, process->errors[i].error_ns, NAN};
        if (!error.kernel)
            total = &process->errors[kept];
        else if (!selection->kernels.texts.count || selects_name(selection, error.kernel, verdicts))
            sum_ns += (double)error.error_ns;
        else
            continue;
        process->errors[kept++] = error;
    }
    if (total && kept < process->error_count)
        total->error_ns = (uint64_t)fmin(sum_ns, 0x1p62);
    process->error_count = kept;
}

static void select_within(struct tp_names *names, struct tp_process_summary *process,
                          const struct tp_selection *selection, struct tp_map *verdicts)
{
    for (enum tp_table table = 0; table < TP_TABLES; table++)
        select_rows(process, table, selection, verdicts);
    select_operators(&process->operators, selection, verdicts);
    select_errors(process, selection, verdicts);
    // Rows stay in place, since the samples refer to them by position.
    for (size_t i = 0; process->job && i < process->job->n_collectives; i++)
        if (selection->kernels.texts.count || process->job->collectives[i]->warm_up)
            process->job->collectives[i]->count = 0;
    for (size_t i = 0; selection->steady && i < process->device_count; i++)
        process->devices[i].all = process->devices[i].steady;
    if (selection->kernels.texts.count) {
        recount_devices(process);
        tp_process_steps_release(&process->steps);
    }
    char *added = tp_selection_text(selection);
    char *both = tp_sprintf("%s%s%s", process->selection, process->selection[0] ? " " : "", added);
    process->selection = tp_names_text(names, both);
    free(both);
    free(added);
}

bool tp_summary_select(struct tp_summary *summary, const struct tp_selection *selection)
{
    if (summary->process_count &&
        (selection->ranges.texts.count || selection->from >= 0 || selection->to >= 0)) {
        tp_error("--nvtx, --from and --to need a trace: a summary does not keep single runs");
        return false;
    }
    for (size_t i = 0; selection->step && i < summary->process_count; i++) {
        if (summary->processes[i]->steps.opener != tp_names_text(summary->names, selection->step)) {
            tp_error("--step needs a trace: a summary keeps only the steps that it was made with");
            return false;
        }
    }
    struct tp_map verdicts = {0};
    size_t kept = 0;
    for (size_t i = 0; i < summary->process_count; i++) {
        struct tp_process_summary *process = summary->processes[i];
        if (!tp_selects_run(selection, process->run) ||
            !tp_selects_process(selection, process->header->host, process->header->rank)) {
            tp_process_summary_free(process);
            continue;
        }
        if (tp_selection_is_partial(selection))
            select_within(summary->names, process, selection, &verdicts);
        summary->processes[kept++] = process;
    }
    summary->process_count = kept;
    tp_map_free(&verdicts, NULL);
    return true;
}

static bool read_summaries(struct tp_summary *summary, const struct tp_trace *trace)
{
    char *problem = NULL;
    tp_progress_begin("reading summaries", trace->summaries.count);
    for (size_t i = 0; !problem && i < trace->summaries.count; i++) {
        problem = tp_summary_read(summary, trace->summaries.items[i]);
        if (problem)
            tp_error("%s: %s", trace->summaries.items[i], problem);
        tp_progress_advance(1);
    }
    tp_progress_end();
    bool read = !problem;
    free(problem);
    tp_summary_settle(summary);
    return read && tp_summary_select(summary, &trace->selection);
}

bool tp_summary_load_opened(struct tp_summary *summary, struct tp_trace *trace, unsigned flags)
{
    if (!read_summaries(summary, trace))
        return false;
    tp_summary_add_trace(summary, trace);
    tp_summary_settle(summary);
    if (summary->process_count || summary->failure_count || flags & TP_TRACE_MAY_BE_EMPTY)
        return true;
    tp_unmatched_error(trace->selection.unmatched);
    return false;
}

bool tp_summary_load(struct tp_summary *summary, const char *const *paths, size_t count,
                     const struct tp_selection *selection, unsigned flags)
{
    struct tp_trace *trace = tp_trace_open(paths, count, selection, flags | TP_TRACE_SUMMARIES);
    bool loaded = trace && tp_summary_load_opened(summary, trace, flags);
    tp_trace_close(trace);
    return loaded;
}
