// Trace Event JSON as torch.profiler writes it: one file, or a folder with a file for each rank.
#include "converters/formats/chrome/file.h"
#include "converters/formats/context/first_look.h"

#include <sys/stat.h>

typedef TP_ARRAY(struct tp_process *) process_list;

static bool names_a_folder(const char *path)
{
    struct stat status;
    if (strcmp(path, "-") == 0)
        return false;
    return stat(path, &status) == 0 ? S_ISDIR(status.st_mode) : !strchr(tp_base_name(path), '.');
}

static bool export_file(const struct tp_export *request, process_list processes)
{
    struct tp_output *output = tp_output_open(request->output, request->gzip ? TP_OUTPUT_GZIP : 0);
    if (!output)
        return false;
    tp_write_chrome_file(output, request->trace, processes.items, processes.count);
    if (processes.count > 1)
        tp_warn("%s holds %zu processes, which Holistic Trace Analysis would take for one; give -o a folder "
                "to get a file for each",
                request->output, processes.count);
    return tp_output_commit(output);
}

static bool export_folder(const struct tp_export *request, process_list processes)
{
    struct tp_folder folder = {.path = request->output};
    TP_SCOPED(tp_map) ranks = {0};
    size_t repeated = 0;
    TP_EACH(process, processes) {
        size_t rank = (size_t)TP_MAX((*process)->header->rank, 0);
        bool is_first = tp_map_add(&ranks, &rank, sizeof rank);
        TP_FREED char *name = tp_sprintf("%s%zu.pt.trace.json%s", is_first ? "rank-" : "others/",
                                         is_first ? rank : ++repeated, request->gzip ? ".gz" : "");
        struct tp_output *output = tp_folder_add(&folder, name, request->gzip);
        if (!output)
            break;
        tp_write_chrome_file(output, request->trace, process, 1);
        folder.failed = !tp_output_finish(output);
    }
    bool done = tp_folder_commit(&folder);
    if (done && repeated)
        tp_warn("Holistic Trace Analysis reads one process for each rank, so %zu more went to %s/others",
                repeated, folder.path);
    return done;
}

static int export_chrome(const struct tp_export *request)
{
    // A launcher or a loader's worker has a trace too, and would hide the rank that it shares.
    TP_FREED process_list processes = {0};
    TP_EACH(process, request->trace->processes)
        if ((*process)->totals->runs)
            TP_PUSH(processes, *process);
    if (!processes.count)
        TP_PUSH(processes, request->trace->processes.items[0]);

    tp_take_first_look(request->trace, NULL);
    bool done =
        names_a_folder(request->output) ? export_folder(request, processes) : export_file(request, processes);
    bool is_partial = false;
    TP_EACH(process, processes)
        is_partial |= (*process)->header->n_kernel_globs || tp_process_coverage(*process) < 0.99;
    if (done && is_partial)
        tp_warn("part of the GPU's work was not recorded, and readers of this format take it for idle time");
    return done ? TP_EXIT_OK : TP_EXIT_FAILED;
}

const struct tp_format tp_format_chrome = {.export = export_chrome};
