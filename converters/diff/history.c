#include "converters/diff/history.h"

#include "converters/summary/file.h"
#include "converters/util/memory.h"
#include "converters/util/progress.h"
#include "converters/util/text.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

struct listing {
    TP_ARRAY(char *) summaries;
    TP_ARRAY(struct tp_skipped_file) skipped;
    bool has_own_segments;
};

struct loaded {
    struct tp_summary summary;
    const char *path;
    const char *name;
    const char *branch;
    uint64_t wall_ns;
};

static void skip(struct listing *listing, const char *path, const char *reason)
{
    TP_PUSH(listing->skipped, (struct tp_skipped_file){tp_strdup(path), tp_strdup(reason)});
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
        else if (is_folder)
            continue;
        else if (entry->fts_info != FTS_F)
            skip(listing, entry->fts_path,
                 entry->fts_errno ? strerror(entry->fts_errno) : "not a plain file");
        else if (tp_ends_with(entry->fts_name, ".tps"))
            TP_PUSH(listing->summaries, tp_strdup(entry->fts_path));
        else if (tp_ends_with(entry->fts_name, ".tpt"))
            listing->has_own_segments |= entry->fts_level == 1;
        else
            skip(listing, entry->fts_path, "not a summary");
    }
    fts_close(walk);
    return error;
}

static void free_skipped(struct tp_skipped_file *skipped, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(skipped[i].path);
        free(skipped[i].reason);
    }
    free(skipped);
}

static void release_listing(struct listing *listing)
{
    for (size_t i = 0; i < listing->summaries.count; i++)
        free(listing->summaries.items[i]);
    free(listing->summaries.items);
    free_skipped(listing->skipped.items, listing->skipped.count);
}

bool tp_is_history(const char *path)
{
    struct listing listing = {0};
    bool is_history = !list_folder(path, &listing) && listing.summaries.count && !listing.has_own_segments;
    release_listing(&listing);
    return is_history;
}

static uint64_t end_of(const struct tp_summary *summary)
{
    uint64_t end_ns = 0;
    for (size_t i = 0; i < summary->process_count; i++)
        end_ns = TP_MAX(end_ns, summary->processes[i]->wall_ns + summary->processes[i]->totals->elapsed_ns);
    return end_ns;
}

bool tp_is_same_run(const struct tp_summary *a, const struct tp_summary *b)
{
    if (!a->process_count || !b->process_count)
        return a->process_count == b->process_count && tp_summary_wall_ns(a) == tp_summary_wall_ns(b);
    // Nothing stops a script from giving every night the same run id, so the times must agree too.
    return strcmp(a->processes[0]->header->run, b->processes[0]->header->run) == 0 &&
           (a->processes[0]->header->run[0] || a->processes[0]->run == b->processes[0]->run) &&
           tp_summary_wall_ns(a) <= end_of(b) && tp_summary_wall_ns(b) <= end_of(a);
}

static int by_workload_and_time(const void *left, const void *right)
{
    const struct loaded *a = left;
    const struct loaded *b = right;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->branch, b->branch);
    order = order ? order : TP_COMPARE(a->wall_ns, b->wall_ns);
    return order ? order : strcmp(a->path, b->path);
}

static void sort_into_workloads(struct tp_history *history, struct loaded *files, size_t count)
{
    qsort(files, count, sizeof *files, by_workload_and_time);
    history->workloads = tp_alloc(count, sizeof *history->workloads);
    struct tp_workload *workload = NULL;
    for (size_t i = 0, next = 1; i < count; i = next++) {
        struct loaded *file = &files[i];
        for (; next < count && files[next].name == file->name && files[next].branch == file->branch &&
               tp_is_same_run(&file->summary, &files[next].summary);
             next++)
            tp_summary_move(&file->summary, &files[next].summary);
        tp_summary_settle(&file->summary);
        if (!workload || workload->name != file->name || workload->branch != file->branch) {
            workload = &history->workloads[history->workload_count++];
            *workload = (struct tp_workload){.name = file->name, .branch = file->branch};
        }
        tp_workload_add_run(workload, &file->summary, file->path);
    }
    for (size_t i = 0; i < history->workload_count; i++)
        tp_workload_match(&history->workloads[i]);
}

struct tp_history *tp_history_load(const char *folder)
{
    struct listing listing = {0};
    int error = list_folder(folder, &listing);
    if (error) {
        tp_error("cannot read the history folder %s: %s", folder, strerror(error));
        release_listing(&listing);
        return NULL;
    }
    struct tp_history *history = tp_alloc(1, sizeof *history);
    history->names = tp_names_new();
    struct loaded *files = tp_alloc(listing.summaries.count, sizeof *files);
    size_t count = 0;
    tp_progress_begin("reading history", listing.summaries.count);
    for (size_t i = 0; i < listing.summaries.count; i++) {
        struct loaded *file = &files[count];
        *file = (struct loaded){.summary = {.names = history->names}, .path = listing.summaries.items[i]};
        char *problem = tp_summary_read(&file->summary, file->path);
        if (problem) {
            skip(&listing, file->path, problem);
        } else {
            tp_summary_settle(&file->summary);
            tp_summary_workload(&file->summary, &file->name, &file->branch);
            file->wall_ns = tp_summary_wall_ns(&file->summary);
            count++;
        }
        free(problem);
        tp_progress_advance(1);
    }
    tp_progress_end();
    sort_into_workloads(history, files, count);
    free(files);
    history->skipped = listing.skipped.items;
    history->skipped_count = listing.skipped.count;
    listing.skipped.items = NULL;
    listing.skipped.count = 0;
    release_listing(&listing);
    return history;
}

void tp_history_free(struct tp_history *history)
{
    if (!history)
        return;
    for (size_t i = 0; i < history->workload_count; i++)
        tp_workload_release(&history->workloads[i]);
    free(history->workloads);
    free_skipped(history->skipped, history->skipped_count);
    tp_names_free(history->names);
    free(history);
}
