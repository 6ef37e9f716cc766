#include "converters/collect/inputs.h"

#include "converters/collect/from_trace.h"
#include "converters/knowledge/naming.h"
#include "converters/profile/query.h"
#include "converters/summary/file.h"
#include "converters/util/progress.h"

// verdicts maps each name seen to itself if it is selected, and to the map if it is not.
static bool selects_name(const struct tp_selection *selection, const char *name, struct tp_map *verdicts)
{
    struct tp_map_entry *entry = tp_map_put(verdicts, (const void *)&name, sizeof name);
    if (!entry->value)
        entry->value = tp_selects_kernel(selection, name, name) ? (void *)name : verdicts;
    return entry->value == name;
}

static bool selects_row(const struct tp_selection *selection, enum tp_breakdown breakdown,
                        const struct tp_key *key, struct tp_map *verdicts)
{
    if (selection->steady && key->stage != TP_STAGE_STEADY)
        return false;
    if (!selection->kernels.texts.count || breakdown == TP_REGION_ROWS || breakdown == TP_LAST_LAUNCH_ROWS)
        return true;
    if (breakdown == TP_VARIANCE_ROWS && !key->kernel)
        return true;
    // The other rows do not say which kernels they hold.
    bool has_kernels =
        breakdown == TP_KERNEL_ROWS || breakdown == TP_OPERATOR_ROWS || breakdown == TP_VARIANCE_ROWS;
    return has_kernels && selects_name(selection, key->kernel, verdicts);
}

// The windows are gone, so what is known of the whole can only bound the error of a part.
static void bound_variances(struct tp_table *table, bool lost_kernels)
{
    double error_ns = 0;
    TP_EACH(row, table->rows) {
        row->sum.covariance = NAN;
        error_ns += row->key.kernel ? sqrt(row->sum.variance) : 0;
    }
    struct tp_row *all = tp_table_find(table, &(struct tp_key){0});
    if (all && lost_kernels)
        all->sum.variance = pow(fmin(error_ns, 0x1p62), 2);
}

static void select_rows(struct tp_names *names, struct tp_process_summary *process,
                        enum tp_breakdown breakdown, const struct tp_selection *selection,
                        struct tp_map *verdicts)
{
    struct tp_packed_table *packed = &process->tables[breakdown];
    struct tp_table kept = {0};
    TP_EACH(row, packed->rows)
        if (selects_row(selection, breakdown, row->key, verdicts))
            tp_unpack_row(packed, row, TP_APPEND(kept.rows));
    if (breakdown == TP_VARIANCE_ROWS)
        bound_variances(&kept, kept.rows.count < packed->rows.count);
    tp_pack_table(packed, names, &kept);
}

// Rows do not say which GPU they ran on or when, so only sums over the process remain.
static void recount_devices(struct tp_process_summary *process)
{
    if (!process->devices.count)
        return;
    struct tp_device_summary device = {.index = process->devices.count == 1 ? process->devices.items[0].index
                                                                            : UINT32_MAX};
    TP_SCOPED(tp_table) kernels = {0};
    tp_add_rows(&kernels, process, TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(stage), TP_IN_ANY_STAGE);
    TP_EACH(row, kernels.rows) {
        struct tp_activity own = {.runs = row->stats.count, .kernel_ns = row->stats.total_ns};
        own.communication_ns = tp_is_communication_kernel(row->key.kernel) ? own.kernel_ns : 0;
        tp_activity_add(&device.all, &own);
        if (row->key.stage == TP_STAGE_STEADY)
            tp_activity_add(&device.steady, &own);
    }
    process->devices.items[0] = device;
    process->devices.count = 1;
}

static void add_to_selection(struct tp_names *names, struct tp_process_summary *process, const char *added)
{
    TP_FREED char *both = tp_sprintf("%s%s%s", process->selection, process->selection[0] ? " " : "", added);
    process->selection = tp_names_text(names, both);
}

// A part of a process says nothing of its whole life.
static void drop_whole_job(struct tp_process_summary *process)
{
    for (size_t i = TP_JOB_ROWS; i <= TP_TAIL_STEP_ROWS; i++)
        tp_packed_table_release(&process->tables[i]);
    process->milestones = NULL;
}

static void select_within(struct tp_names *names, struct tp_process_summary *process,
                          const struct tp_selection *selection, struct tp_map *verdicts)
{
    drop_whole_job(process);
    for (size_t i = 0; i < TP_BREAKDOWNS; i++)
        select_rows(names, process, (enum tp_breakdown)i, selection, verdicts);
    if (!process->tables[TP_OPERATOR_ROWS].rows.count || (selection->steady && process->operators.warm_up)) {
        tp_packed_table_release(&process->tables[TP_OPERATOR_ROWS]);
        tp_packed_table_release(&process->tables[TP_REGION_ROWS]);
        process->operators = (Tpagent__Operators)TPAGENT__OPERATORS__INIT;
    }
    // Rows stay in place, since the samples refer to them by position.
    for (size_t i = 0; process->job && i < process->job->n_collectives; i++)
        if (selection->kernels.texts.count || process->job->collectives[i]->warm_up)
            process->job->collectives[i]->count = 0;
    TP_EACH(device, process->devices)
        device->all = selection->steady ? device->steady : device->all;
    if (selection->kernels.texts.count) {
        recount_devices(process);
        process->sought_steps = false;
        process->steps = (Tpagent__Steps)TPAGENT__STEPS__INIT;
    }
    TP_FREED char *added = tp_selection_text(selection);
    add_to_selection(names, process, added);
}

// The kind becomes the main loop.
static void keep_rows_of_kind(struct tp_names *names, struct tp_process_summary *process,
                              enum tp_breakdown breakdown, const char *kind)
{
    struct tp_packed_table *packed = &process->tables[breakdown];
    bool is_of_all =
        breakdown == TP_VARIANCE_ROWS || breakdown == TP_LAST_LAUNCH_ROWS || breakdown == TP_PAUSE_ROWS;
    struct tp_table kept = {0};
    TP_EACH(row, packed->rows)
        if (is_of_all || row->key->step_kind == kind)
            tp_unpack_row(packed, row, TP_APPEND(kept.rows));
    TP_EACH(row, kept.rows)
        row->key.beside = false;
    if (breakdown == TP_VARIANCE_ROWS)
        bound_variances(&kept, false);
    tp_pack_table(packed, names, &kept);
}

static void keep_coverage_of_kind(struct tp_process_summary *process, const char *name)
{
    Tpagent__Steps *steps = &process->steps;
    Tpagent__StepKind *kind = (Tpagent__StepKind *)tp_process_kind(process, name);
    steps->warm_up = steps->no_work_ns = steps->steady = steps->probed = steps->call_steps = steps->n_kinds =
        0;
    if (kind) {
        steps->all_probed = kind->beside ? kind->probed == kind->steady : steps->all_probed;
        // These describe the main loop.
        if (kind->beside) {
            steps->wander = steps->regularity = 0;
            steps->input_samples = steps->n_signatures = steps->interrupted_ns = 0;
        }
        kind->beside = false;
        steps->kinds[steps->n_kinds++] = kind;
        steps->steady = kind->steady;
        steps->probed = kind->probed;
        steps->call_steps = kind->call_steps;
    }
    Tpagent__Operators all = process->operators;
    process->operators = (Tpagent__Operators)TPAGENT__OPERATORS__INIT;
    TP_EACH_OF(sampled, &all, kinds) {
        if (strcmp(sampled->name, name) != 0)
            continue;
        process->operators.warm_up = all.warm_up;
        process->operators.steps = sampled->steps;
        process->operators.step_numbers = sampled->step_numbers;
        process->operators.n_step_numbers = TP_MIN(sampled->n_step_numbers, (size_t)TP_LISTED_STEPS);
    }
}

static bool has_kind(const struct tp_summary *summary, const char *kind)
{
    TP_SCOPED(tp_table) kinds = tp_query(summary, TP_KERNEL_ROWS, TP_BY(step_kind), TP_IN_STEADY);
    TP_EACH(process, summary->processes) {
        if ((*process)->steps.steady && !(*process)->steps.n_kinds) {
            tp_error("--step-kind needs a trace: this summary is from before steps had kinds");
            return false;
        }
        tp_add_rows(&kinds, *process, TP_STEP_ROWS, TP_BY(step_kind), TP_IN_ANY_STAGE);
    }
    const char *known = NULL;
    TP_EACH(row, kinds.rows) {
        if (row->key.step_kind == kind)
            return true;
        if (row->key.step_kind)
            known =
                tp_text("%s%s'%s'", known ? known : "the kinds are ", known ? ", " : "", row->key.step_kind);
    }
    tp_error("no steady step is of the kind '%s': %s", kind, known ? known : "none was found");
    return false;
}

bool tp_summary_keep_kind(struct tp_summary *summary, const char *name)
{
    const char *kind = tp_names_text(summary->names, name);
    if (!has_kind(summary, kind))
        return false;
    TP_EACH(process, summary->processes) {
        drop_whole_job(*process);
        for (size_t i = 0; i < TP_BREAKDOWNS; i++)
            keep_rows_of_kind(summary->names, *process, (enum tp_breakdown)i, kind);
        keep_coverage_of_kind(*process, kind);
        recount_devices(*process);
        // Collectives are not kept by kind.
        if ((*process)->job)
            (*process)->job->n_collectives = (*process)->job->n_channels = 0;
        add_to_selection(summary->names, *process, tp_text("--step-kind %s", kind));
    }
    return true;
}

bool tp_summary_select(struct tp_summary *summary, const struct tp_selection *selection)
{
    if (summary->processes.count &&
        (selection->ranges.texts.count || selection->from >= 0 || selection->to >= 0)) {
        tp_error("--nvtx, --from and --to need a trace: a summary does not keep single runs");
        return false;
    }
    for (size_t i = 0; selection->step && i < summary->processes.count; i++) {
        if (strcmp(summary->processes.items[i]->steps.glob, selection->step) != 0) {
            tp_error("--step needs a trace: a summary keeps only the steps that it was made with");
            return false;
        }
    }
    TP_SCOPED(tp_map) verdicts = {0};
    size_t kept = 0;
    for (size_t i = 0; i < summary->processes.count; i++) {
        struct tp_process_summary *process = summary->processes.items[i];
        if (!tp_selects_run(selection, process->run) ||
            !tp_selects_process(selection, process->header->host, process->header->rank)) {
            tp_process_summary_free(process);
            continue;
        }
        if (tp_selection_is_partial(selection))
            select_within(summary->names, process, selection, &verdicts);
        summary->processes.items[kept++] = process;
    }
    summary->processes.count = kept;
    return true;
}

static bool read_summaries(struct tp_summary *summary, const struct tp_trace *trace)
{
    TP_FREED char *problem = NULL;
    tp_progress_begin("reading summaries", trace->summaries.count);
    for (size_t i = 0; !problem && i < trace->summaries.count; i++) {
        problem = tp_summary_read(summary, trace->summaries.items[i]);
        if (problem)
            tp_error("%s: %s", trace->summaries.items[i], problem);
        tp_progress_advance(1);
    }
    tp_progress_end();
    tp_summary_settle(summary);
    return !problem && tp_summary_select(summary, &trace->selection);
}

bool tp_summary_load_opened(struct tp_summary *summary, struct tp_trace *trace, unsigned flags)
{
    if (!read_summaries(summary, trace))
        return false;
    tp_summary_add_trace(summary, trace);
    tp_summary_settle(summary);
    if (summary->processes.count || summary->failures.count || flags & TP_TRACE_MAY_BE_EMPTY)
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
