#include "converters/trace/trace.h"

#include "converters/trace/opening.h"

enum {
    MAX_FILE_WARNINGS = 20,
};

static void free_process(struct tp_process *process)
{
    free(process->segments.items);
    free(process->steps.list.items);
    free(process->steps.overlapping.items);
    free(process->steps.no_work.list.items);
    free(process->weights.list.items);
    tp_names_free(process->names);
    tp_arena_release(&process->memory);
    free(process);
}

static void keep_selected_processes(struct tp_trace *trace)
{
    size_t count = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        struct tp_process *process = trace->processes.items[i];
        if (process->run &&
            tp_selects_process(&trace->selection, process->header->host, process->header->rank))
            trace->processes.items[count++] = process;
        else
            free_process(process);
    }
    trace->processes.count = count;
    TP_SORT_BY(process, trace->processes, (*process)->header->pid, (*process)->header->process);
    TP_SORT_BY(process, trace->processes, (*process)->header->rank, (*process)->header->host);
    TP_SORT_BY(process, trace->processes, (*process)->run->start_ns, (*process)->run->id);
    for (size_t i = 0; i < count; i++)
        trace->processes.items[i]->index = i;
}

static void explain_emptiness(const struct tp_opening *opening, const char *path)
{
    if (opening->problems.count > 1)
        tp_error("%s (and %zu more cannot be read)", opening->problems.items[0], opening->problems.count - 1);
    else if (opening->problems.count)
        tp_error("%s", opening->problems.items[0]);
    else if (opening->trace->summaries.count)
        tp_error("%s holds only summaries, and this command needs the trace itself", path);
    else if (opening->strays)
        tp_error("%s is not a trace folder: it has no .tpt segment, only files such as %s", path,
                 opening->first_stray);
    else
        tp_error("%s is empty: no process recorded a trace there; 'tpagent doctor' checks the set-up", path);
}

static void warn_of_skipped_files(const struct tp_opening *opening)
{
    size_t count = opening->problems.count;
    opening->trace->damaged += count;
    for (size_t i = 0; i < count && i < MAX_FILE_WARNINGS; i++)
        tp_warn("skipped %s", opening->problems.items[i]);
    if (count > MAX_FILE_WARNINGS)
        tp_warn("skipped %zu more files that cannot be read", count - MAX_FILE_WARNINGS);
    if (opening->strays == 1)
        tp_warn("skipped %s, which is no part of a trace", opening->first_stray);
    else if (opening->strays)
        tp_warn("skipped %s and %zu more that are no part of a trace", opening->first_stray,
                opening->strays - 1);
}

static bool is_acceptable(const struct tp_trace *trace, unsigned flags)
{
    return trace->processes.count || (trace->summaries.count && flags & TP_TRACE_SUMMARIES) ||
           flags & TP_TRACE_MAY_BE_EMPTY;
}

static bool load(struct tp_opening *opening, const char *const *paths, size_t count)
{
    struct tp_trace *trace = opening->trace;
    if (!tp_find_inputs(opening, paths, count))
        return false;
    tp_gather_processes(opening);
    if (!is_acceptable(trace, opening->flags)) {
        explain_emptiness(opening, count ? paths[0] : "the input");
        return false;
    }
    if (!(opening->flags & TP_TRACE_SUMMARIES))
        trace->summaries.count = 0;
    if (!(opening->flags & TP_TRACE_QUIET))
        warn_of_skipped_files(opening);
    tp_choose_runs(opening);
    keep_selected_processes(trace);
    if (is_acceptable(trace, opening->flags))
        return true;
    tp_unmatched_error(trace->selection.unmatched);
    return false;
}

struct tp_trace *tp_trace_open(const char *const *paths, size_t count, const struct tp_selection *selection,
                               unsigned flags)
{
    struct tp_trace *trace = tp_alloc(1, sizeof *trace);
    trace->selection = selection ? *selection : TP_SELECT_DEFAULT;
    struct tp_opening opening = {.trace = trace, .flags = flags};
    if (!load(&opening, paths, count)) {
        tp_trace_close(trace);
        trace = NULL;
    }
    free(opening.problems.items);
    free(opening.files.items);
    return trace;
}

void tp_trace_close(struct tp_trace *trace)
{
    if (!trace)
        return;
    TP_EACH(process, trace->processes)
        free_process(*process);
    free(trace->processes.items);
    free(trace->runs.items);
    free(trace->summaries.items);
    tp_arena_release(&trace->memory);
    free(trace);
}

uint64_t tp_trace_bytes(const struct tp_trace *trace)
{
    uint64_t bytes = 0;
    TP_EACH(process, trace->processes)
        TP_EACH(segment, (*process)->segments)
            bytes += segment->size;
    return bytes;
}

const char *tp_pair_value(Tpagent__Pair *const *pairs, size_t count, const char *key)
{
    for (size_t i = count; i--;)
        if (strcmp(pairs[i]->key, key) == 0)
            return pairs[i]->value;
    return NULL;
}

bool tp_launches_block(const Tpagent__Header *header)
{
    const char *value = tp_pair_value(header->environment, header->n_environment, "CUDA_LAUNCH_BLOCKING");
    return value && strtol(value, NULL, 10) == 1;
}

bool tp_selects_period(const struct tp_selection *selection, const struct tp_process *process,
                       uint64_t start_ns, uint64_t end_ns)
{
    if (selection->steady && end_ns < process->steps.steady_from_ns)
        return false;
    if (selection->from >= 0 &&
        tp_run_ns(process, end_ns) < (int64_t)(selection->from * TP_NS_PER_SECOND + 0.5))
        return false;
    return selection->to < 0 ||
           tp_run_ns(process, start_ns) < (int64_t)(selection->to * TP_NS_PER_SECOND + 0.5);
}

bool tp_selects_time(const struct tp_selection *selection, const struct tp_process *process, uint64_t time_ns)
{
    return tp_selects_period(selection, process, time_ns, time_ns);
}
