#include "converters/history/history.h"

#include "converters/history/accepted.h"
#include "converters/history/runs.h"
#include "converters/summary/file.h"
#include "converters/util/progress.h"

#include <fts.h>

static void skip(struct tp_history *history, const char *path, const char *reason, bool unreadable)
{
    TP_PUSH(history->skipped,
            (struct tp_skipped_file){tp_text("%s", path), tp_text("%s", reason), unreadable});
}

static void add_file(struct tp_history *history, const FTSENT *entry)
{
    if (entry->fts_info != FTS_F) {
        skip(history, entry->fts_path, entry->fts_errno ? strerror(entry->fts_errno) : "not a plain file",
             true);
    } else if (tp_ends_with(entry->fts_name, ".tps")) {
        TP_PUSH(history->summaries, tp_text("%s", entry->fts_path));
    } else if (tp_ends_with(entry->fts_name, TP_ACCEPTED_SUFFIX)) {
        const char *problem = tp_read_acceptance(&history->accepted, entry->fts_path);
        if (problem)
            skip(history, entry->fts_path, problem, false);
    } else if (tp_ends_with(entry->fts_name, ".tpt")) {
        history->has_segments = true;
        history->has_own_segments |= entry->fts_level == 1;
    } else {
        // Such as a summary that was compressed.
        skip(history, entry->fts_path, "not a summary", strstr(entry->fts_name, ".tps."));
    }
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

// Raw traces may lie beside the summaries, and are no foreign files. Returns an errno, or 0.
static int list_folder(const char *folder, struct tp_history *history)
{
    FTS *walk =
        fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    if (!walk)
        return errno;
    int error = 0;
    for (FTSENT *entry; !error && (entry = fts_read(walk));) {
        bool is_folder = entry->fts_info == FTS_D || entry->fts_info == FTS_DP;
        if (entry->fts_level == FTS_ROOTLEVEL)
            error = is_folder ? 0 : entry->fts_errno ? entry->fts_errno : ENOTDIR;
        else if (entry->fts_name[0] == '.' || (is_folder && strcmp(entry->fts_name, "blobs") == 0))
            fts_set(walk, entry, FTS_SKIP);
        else if (!is_folder)
            add_file(history, entry);
    }
    fts_close(walk);
    return error;
}

bool tp_is_history(const char *path)
{
    TP_SCOPED(tp_history) folder = {0};
    return !list_folder(path, &folder) &&
           !(folder.summaries.count ? folder.has_own_segments : folder.has_segments);
}

static void sort_into_workloads(struct tp_history *history, tp_stored_summaries *files)
{
    TP_FREED tp_stored_summaries runs = tp_gather_runs(files);
    TP_EACH(run, runs) {
        run->wall_ns = tp_summary_wall_ns(&run->summary);
        tp_summary_workload(&run->summary, &run->workload, &run->branch);
    }
    TP_SORT_BY(run, runs, run->wall_ns, run->path);
    TP_SORT_BY(run, runs, 0, run->branch);
    TP_SORT_BY(run, runs, 0, run->workload);
    struct tp_workload *workload = NULL;
    TP_EACH(run, runs) {
        if (!workload || workload->name != run->workload || workload->branch != run->branch) {
            workload = TP_APPEND(history->workloads);
            *workload = (struct tp_workload){.name = run->workload, .branch = run->branch};
        }
        const char *reason = tp_accepted_reason(&history->accepted, &run->summary);
        tp_workload_add_run(workload, &run->summary, run->path);
        workload->runs[workload->run_count - 1].accepted = reason;
    }
}

bool tp_history_load(struct tp_history *history, const char *folder)
{
    int error = list_folder(folder, history);
    if (error) {
        tp_error("cannot read the history folder %s: %s", folder, strerror(error));
        return false;
    }
    history->names = tp_names_new();
    TP_FREED tp_stored_summaries files = {0};
    tp_progress_begin("reading history", history->summaries.count);
    TP_EACH(path, history->summaries) {
        struct tp_stored_summary file = {.summary.names = history->names, .path = *path};
        TP_FREED char *problem = tp_summary_read(&file.summary, file.path);
        if (problem) {
            skip(history, file.path, problem, true);
        } else {
            tp_summary_settle(&file.summary);
            TP_PUSH(files, file);
        }
        tp_progress_advance(1);
    }
    tp_progress_end();
    sort_into_workloads(history, &files);
    TP_EACH(file, history->skipped)
        tp_warn("skipped %s: %s", file->path, file->reason);
    return true;
}

void tp_history_release(struct tp_history *history)
{
    TP_EACH(workload, history->workloads)
        tp_workload_release(workload);
    free(history->workloads.items);
    free(history->skipped.items);
    free(history->summaries.items);
    tp_map_release(&history->accepted);
    tp_names_free(history->names);
}

bool tp_is_trunk(const char *branch)
{
    return !branch[0] || strcmp(branch, "main") == 0 || strcmp(branch, "master") == 0;
}

const char *tp_workload_title(const struct tp_workload *workload)
{
    return workload->branch[0] ? tp_text("%s (%s)", workload->name, workload->branch) : workload->name;
}

// Of the trunk's names, the one that was taken up last. Without a trunk, the oldest branch stands in for it.
struct tp_workload *tp_parent_workload(const struct tp_history *history, const char *name, const char *branch,
                                       uint64_t start_ns)
{
    struct tp_workload *trunk = NULL, *oldest = NULL;
    TP_EACH(other, history->workloads) {
        if (other->name != name || other->branch == branch)
            continue;
        uint64_t began_ns = other->runs->wall_ns;
        if (!tp_is_trunk(other->branch)) {
            if (!tp_is_trunk(branch) && began_ns < (oldest ? oldest->runs->wall_ns : start_ns))
                oldest = other;
        } else if ((began_ns < start_ns || !tp_is_trunk(branch)) &&
                   (!trunk || began_ns > trunk->runs->wall_ns)) {
            trunk = other;
        }
    }
    return trunk ? trunk : oldest;
}

void tp_borrow_run(struct tp_workload *workload, const struct tp_workload_run *run)
{
    struct tp_summary summary = run->summary;
    tp_workload_add_run(workload, &summary, run->path);
    workload->runs[workload->run_count - 1].accepted = run->accepted;
}

void tp_return_runs(struct tp_workload *workload)
{
    TP_EACH_IN(run, workload->runs, workload->run_count)
        run->summary = (struct tp_summary){0};
    tp_workload_release(workload);
}
