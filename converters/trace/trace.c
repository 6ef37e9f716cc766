#include "converters/trace/trace.h"

#include "common/clock.h"
#include "converters/trace/processes.h"
#include "converters/trace/runs.h"

enum {
    MAX_FILE_WARNINGS = 20,
};

static int compare_runs(const struct tp_run *a, const struct tp_run *b)
{
    return a->start_ns != b->start_ns ? TP_COMPARE(a->start_ns, b->start_ns) : strcmp(a->id, b->id);
}

static int by_start(const void *left, const void *right)
{
    return compare_runs(*(struct tp_run *const *)left, *(struct tp_run *const *)right);
}

static int by_run_rank_host_pid(const void *left, const void *right)
{
    const struct tp_process *a = *(struct tp_process *const *)left, *b = *(struct tp_process *const *)right;
    int order = compare_runs(a->run, b->run);
    if (!order)
        order = TP_COMPARE(a->header->rank, b->header->rank);
    if (!order)
        order = strcmp(a->header->host, b->header->host);
    if (!order)
        order = TP_COMPARE(a->header->pid, b->header->pid);
    return order ? order : strcmp(a->header->process, b->header->process);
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
            tp_process_free(process);
    }
    trace->processes.count = count;
    TP_SORT(trace->runs, by_start);
    TP_SORT(trace->processes, by_run_rank_host_pid);
    for (size_t i = 0; i < count; i++)
        trace->processes.items[i]->index = i;
}

static void explain_emptiness(const struct tp_inputs *inputs, const char *path)
{
    if (inputs->problems.count > 1)
        tp_error("%s (and %zu more cannot be read)", inputs->problems.items[0], inputs->problems.count - 1);
    else if (inputs->problems.count)
        tp_error("%s", inputs->problems.items[0]);
    else if (inputs->summaries.count)
        tp_error("%s holds only summaries, and this command needs the trace itself", path);
    else if (inputs->strays)
        tp_error("%s is not a trace folder: it has no .tpt segment, only files such as %s", path,
                 inputs->first_stray);
    else
        tp_error("%s is empty: no process recorded a trace there; 'tpagent doctor' checks the set-up", path);
}

static void warn_of_skipped_files(struct tp_trace *trace, const struct tp_inputs *inputs)
{
    size_t count = inputs->problems.count;
    trace->damaged += count;
    for (size_t i = 0; i < count && i < MAX_FILE_WARNINGS; i++)
        tp_warn("skipped %s", inputs->problems.items[i]);
    if (count > MAX_FILE_WARNINGS)
        tp_warn("skipped %zu more files that cannot be read", count - MAX_FILE_WARNINGS);
    if (inputs->strays == 1)
        tp_warn("skipped %s, which is no part of a trace", inputs->first_stray);
    else if (inputs->strays)
        tp_warn("skipped %s and %zu more that are no part of a trace", inputs->first_stray,
                inputs->strays - 1);
}

static bool is_acceptable(const struct tp_trace *trace, unsigned flags)
{
    return trace->processes.count || trace->summaries.count || flags & TP_TRACE_MAY_BE_EMPTY;
}

static bool load(struct tp_trace *trace, struct tp_inputs *inputs, const char *first_path, unsigned flags)
{
    for (size_t i = 0; flags & TP_TRACE_SUMMARIES && i < inputs->summaries.count; i++)
        TP_PUSH(trace->summaries, tp_strdup(inputs->summaries.items[i]));
    tp_gather_processes(trace, inputs);
    if (!is_acceptable(trace, flags)) {
        explain_emptiness(inputs, first_path);
        return false;
    }
    if (!(flags & TP_TRACE_QUIET))
        warn_of_skipped_files(trace, inputs);
    tp_choose_runs(trace, inputs, flags);
    keep_selected_processes(trace);
    trace->skipped_inputs = inputs->skipped;
    if (!is_acceptable(trace, flags))
        tp_unmatched_error(trace->selection.unmatched);
    return is_acceptable(trace, flags);
}

struct tp_trace *tp_trace_open(const char *const *paths, size_t count, const struct tp_selection *selection,
                               unsigned flags)
{
    struct tp_trace *trace = tp_alloc(1, sizeof *trace);
    trace->selection = selection ? *selection : TP_SELECT_DEFAULT;
    struct tp_inputs inputs;
    if (!tp_find_inputs(&inputs, paths, count, flags) ||
        !load(trace, &inputs, count ? paths[0] : "the input", flags)) {
        tp_trace_close(trace);
        trace = NULL;
    }
    tp_inputs_free(&inputs);
    return trace;
}

void tp_trace_close(struct tp_trace *trace)
{
    if (!trace)
        return;
    for (size_t i = 0; i < trace->processes.count; i++)
        tp_process_free(trace->processes.items[i]);
    for (size_t i = 0; i < trace->runs.count; i++)
        free(trace->runs.items[i]);
    for (size_t i = 0; i < trace->summaries.count; i++)
        free(trace->summaries.items[i]);
    free(trace->processes.items);
    free(trace->runs.items);
    free(trace->summaries.items);
    free(trace);
}

uint64_t tp_trace_bytes(const struct tp_trace *trace)
{
    uint64_t bytes = 0;
    for (size_t p = 0; p < trace->processes.count; p++)
        for (size_t i = 0; i < trace->processes.items[p]->segments.count; i++)
            bytes += trace->processes.items[p]->segments.items[i].size;
    return bytes;
}

const Tpagent__Device *tp_process_device(const struct tp_process *process, uint32_t index)
{
    for (size_t i = 0; i < process->header->n_devices; i++)
        if (process->header->devices[i]->index == index)
            return process->header->devices[i];
    return NULL;
}

const char *tp_pair_value(Tpagent__Pair *const *pairs, size_t count, const char *key)
{
    for (size_t i = count; i--;)
        if (strcmp(pairs[i]->key, key) == 0)
            return pairs[i]->value;
    return NULL;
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
