#include "converters/history/history.h"

#include "common/text.h"
#include "converters/history/runs.h"
#include "converters/summary/file.h"
#include "converters/util/progress.h"
#include "converters/util/temporary.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

// Its texts are temporary.
struct listing {
    TP_ARRAY(const char *) summaries;
    TP_ARRAY(struct tp_skipped_file) skipped;
    bool has_segments;
    bool has_own_segments;
};

static void skip(struct listing *listing, const char *path, const char *reason, bool unreadable)
{
    TP_PUSH(listing->skipped,
            (struct tp_skipped_file){tp_text("%s", path), tp_text("%s", reason), unreadable});
}

static void add_file(struct listing *listing, const FTSENT *entry)
{
    if (entry->fts_info != FTS_F) {
        skip(listing, entry->fts_path, entry->fts_errno ? strerror(entry->fts_errno) : "not a plain file",
             true);
    } else if (tp_ends_with(entry->fts_name, ".tps")) {
        TP_PUSH(listing->summaries, tp_text("%s", entry->fts_path));
    } else if (tp_ends_with(entry->fts_name, ".tpt")) {
        listing->has_segments = true;
        listing->has_own_segments |= entry->fts_level == 1;
    } else {
        // Such as a summary that was compressed.
        skip(listing, entry->fts_path, "not a summary", strstr(entry->fts_name, ".tps."));
    }
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

// Raw traces may lie beside the summaries, and are no foreign files. Returns an errno, or 0.
static int list_folder(const char *folder, struct listing *listing)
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
            add_file(listing, entry);
    }
    fts_close(walk);
    return error;
}

static void listing_release(struct listing *listing)
{
    free(listing->summaries.items);
    free(listing->skipped.items);
}

bool tp_is_history(const char *path)
{
    TP_SCOPED(listing) listing = {0};
    return !list_folder(path, &listing) &&
           !(listing.summaries.count ? listing.has_own_segments : listing.has_segments);
}

struct run {
    struct tp_stored_summary *stored;
    const char *name;
    const char *branch;
    uint64_t wall_ns;
};

static int by_workload_and_time(const void *left, const void *right)
{
    const struct run *a = left;
    const struct run *b = right;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->branch, b->branch);
    order = order ? order : TP_COMPARE(a->wall_ns, b->wall_ns);
    return order ? order : strcmp(a->stored->path, b->stored->path);
}

static void sort_into_workloads(struct tp_history *history, struct tp_stored_summaries *files)
{
    TP_FREED struct tp_stored_summaries gathered = tp_gather_runs(files);
    TP_FREED TP_ARRAY(struct run) runs = {0};
    TP_EACH(stored, gathered.list) {
        struct run run = {.stored = stored, .wall_ns = tp_summary_wall_ns(&stored->summary)};
        tp_summary_workload(&stored->summary, &run.name, &run.branch);
        TP_PUSH(runs, run);
    }
    TP_SORT(runs, by_workload_and_time);
    history->workloads = tp_alloc(runs.count, sizeof *history->workloads);
    struct tp_workload *workload = NULL;
    TP_EACH(run, runs) {
        if (!workload || workload->name != run->name || workload->branch != run->branch) {
            workload = &history->workloads[history->workload_count++];
            *workload = (struct tp_workload){.name = run->name, .branch = run->branch};
        }
        tp_workload_add_run(workload, &run->stored->summary, run->stored->path);
    }
}

struct tp_history *tp_history_load(const char *folder)
{
    TP_SCOPED(listing) listing = {0};
    int error = list_folder(folder, &listing);
    if (error) {
        tp_error("cannot read the history folder %s: %s", folder, strerror(error));
        return NULL;
    }
    struct tp_history *history = tp_alloc(1, sizeof *history);
    history->names = tp_names_new();
    TP_FREED struct tp_stored_summaries files = {0};
    tp_progress_begin("reading history", listing.summaries.count);
    TP_EACH(path, listing.summaries) {
        struct tp_stored_summary file = {{.names = history->names}, *path};
        TP_FREED char *problem = tp_summary_read(&file.summary, file.path);
        if (problem) {
            skip(&listing, file.path, problem, true);
        } else {
            tp_summary_settle(&file.summary);
            TP_PUSH(files.list, file);
        }
        tp_progress_advance(1);
    }
    tp_progress_end();
    sort_into_workloads(history, &files);
    history->skipped = listing.skipped.items;
    history->skipped_count = listing.skipped.count;
    listing.skipped.items = NULL;
    return history;
}

void tp_history_free(struct tp_history *history)
{
    if (!history)
        return;
    for (size_t i = 0; i < history->workload_count; i++)
        tp_workload_release(&history->workloads[i]);
    free(history->workloads);
    free(history->skipped);
    tp_names_free(history->names);
    free(history);
}
