// Trace Event JSON as torch.profiler writes it: one file, or a folder with a file for each rank.
#include "converters/formats/chrome/process.h"
#include "converters/formats/format.h"
#include "converters/util/output.h"

#include <sys/stat.h>

struct processes {
    TP_ARRAY(struct tp_process *) list;
};

// A launcher or a loader's worker has a trace too, and would hide the rank that it shares.
static struct processes processes_with_work(const struct tp_trace *trace)
{
    struct processes found = {0};
    for (size_t i = 0; i < trace->processes.count; i++)
        if (trace->processes.items[i]->totals->runs)
            TP_PUSH(found.list, trace->processes.items[i]);
    if (!found.list.count)
        TP_PUSH(found.list, trace->processes.items[0]);
    return found;
}

static bool names_a_folder(const char *path)
{
    struct stat status;
    if (strcmp(path, "-") == 0)
        return false;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode);
    const char *slash = strrchr(path, '/');
    return !strchr(slash ? slash : path, '.');
}

static void write_file(struct tp_output *output, struct tp_trace *trace, struct tp_process **processes,
                       size_t count)
{
    struct tp_chrome_file file =
        tp_chrome_open(tp_output_buffer(output), processes[0], count == 1 && processes[0]->header->rank >= 0);
    for (size_t i = 0; i < count && !tp_output_failed(output); i++)
        tp_chrome_add_process(&file, trace, processes[i]);
    tp_chrome_close(&file);
}

static bool export_file(struct tp_trace *trace, const struct processes *processes, const char *path,
                        unsigned flags)
{
    struct tp_output *output = tp_output_open(path, flags);
    if (!output)
        return false;
    write_file(output, trace, processes->list.items, processes->list.count);
    if (processes->list.count > 1)
        tp_warn("%s holds %zu processes, which Holistic Trace Analysis would take for one; give -o a folder "
                "to get a file for each",
                path, processes->list.count);
    return tp_output_commit(output);
}

// No file changes until all are written.
static bool export_folder(struct tp_trace *trace, const struct processes *processes, const char *folder,
                          unsigned flags)
{
    TP_ARRAY(struct tp_output *) outputs = {0};
    struct tp_map ranks = {0};
    size_t repeated = 0;
    bool done = true;
    for (size_t i = 0; done && i < processes->list.count; i++) {
        int32_t rank = TP_MAX(processes->list.items[i]->header->rank, 0);
        bool is_first = tp_map_add(&ranks, &rank, sizeof rank);
        repeated += !is_first;
        char *path =
            tp_sprintf(is_first ? "%s/rank-%zu.pt.trace.json%s" : "%s/others/%zu.pt.trace.json%s", folder,
                       is_first ? (size_t)rank : repeated, flags & TP_OUTPUT_GZIP ? ".gz" : "");
        struct tp_output *output = tp_output_open(path, flags | TP_OUTPUT_REPLACES_LINK);
        free(path);
        if (output) {
            TP_PUSH(outputs, output);
            write_file(output, trace, &processes->list.items[i], 1);
        }
        done = output && tp_output_finish(output);
    }
    for (size_t i = 0; i < outputs.count; i++) {
        if (done)
            done = tp_output_commit(outputs.items[i]);
        else
            tp_output_discard(outputs.items[i]);
    }
    if (done && repeated)
        tp_warn("Holistic Trace Analysis reads one process for each rank, so %zu more went to %s/others",
                repeated, folder);
    tp_map_release(&ranks);
    free(outputs.items);
    return done;
}

static void warn_of_false_idle_time(const struct processes *processes)
{
    for (size_t i = 0; i < processes->list.count; i++) {
        const struct tp_process *process = processes->list.items[i];
        if (process->header->n_kernel_globs || tp_process_coverage(process) < 0.99) {
            tp_warn(
                "part of the GPU's work was not recorded, and readers of this format take it for idle time");
            return;
        }
    }
}

static int export_chrome(struct tp_trace *trace, const struct tp_export_options *options)
{
    struct processes processes = processes_with_work(trace);
    unsigned flags = options->gzip ? TP_OUTPUT_GZIP : 0;
    bool done = names_a_folder(options->output) ? export_folder(trace, &processes, options->output, flags)
                                                : export_file(trace, &processes, options->output, flags);
    if (done)
        warn_of_false_idle_time(&processes);
    free(processes.list.items);
    return done ? TP_EXIT_OK : TP_EXIT_FAILED;
}

const struct tp_format tp_format_chrome = {export_chrome};
