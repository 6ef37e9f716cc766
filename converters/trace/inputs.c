#include "converters/trace/opening.h"

#include "converters/util/frame_file.h"
#include "proto/control.h"
#include "proto/frame.h"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

enum {
    MAX_FOLDER_DEPTH = 32,
};

static bool is_bookkeeping(const char *name)
{
    return name[0] == '.' || fnmatch(TP_USER_BLOBS "[0-9]*", name, 0) == 0 ||
           tp_equals_any(name, TP_WORDS("blobs", TP_CONTROL_FILE, TP_ANSWERS_FOLDER));
}

static void add_segment(struct tp_opening *opening, const char *path, size_t folder)
{
    char *kept = tp_arena_strdup(&opening->trace->memory, path);
    TP_PUSH(opening->files, (struct tp_input_file){.segment.path = kept, .folder = folder});
}

static void add_file(struct tp_opening *opening, const char *path, size_t folder, mode_t mode)
{
    if (S_ISLNK(mode))
        TP_PUSH(opening->problems, tp_text("%s: links within a folder are not followed", path));
    else if (tp_ends_with(path, ".tpt"))
        add_segment(opening, path, folder);
    else if (tp_ends_with(path, ".tps"))
        TP_PUSH(opening->trace->summaries, tp_arena_strdup(&opening->trace->memory, path));
    else if (!opening->strays++)
        opening->first_stray = tp_text("%s", path);
}

// False, with errno set, if the folder cannot be listed.
static bool walk(struct tp_opening *opening, const char *folder, int depth)
{
    struct dirent **entries;
    errno = ELOOP;
    int count = depth > MAX_FOLDER_DEPTH ? -1 : scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        return false;
    size_t number = ++opening->folder_count;
    for (int i = 0; i < count; i++) {
        TP_FREED struct dirent *entry = entries[i];
        TP_FREED char *path =
            tp_sprintf("%s%s%s", folder, tp_ends_with(folder, "/") ? "" : "/", entry->d_name);
        struct stat status = {.st_mode = DTTOIF(entry->d_type)};
        if (is_bookkeeping(entry->d_name) || (entry->d_type == DT_UNKNOWN && lstat(path, &status) != 0))
            continue;
        if (!S_ISDIR(status.st_mode))
            add_file(opening, path, number, status.st_mode);
        else if (!walk(opening, path, depth + 1))
            TP_PUSH(opening->problems, tp_text("%s: %s", path, strerror(errno)));
    }
    free(entries);
    return true;
}

// A file that is named by itself counts by its content, not its name. Returns the problem, or NULL.
static const char *add_named_file(struct tp_opening *opening, const char *path)
{
    struct tp_frame_file file;
    enum tp_file_status status = tp_frame_file_open(&file, path, TP_SEGMENT_MAGIC);
    tp_frame_file_close(&file);
    if (status == TP_FILE_OK || status == TP_FILE_EMPTY) {
        add_segment(opening, path, 0);
        return NULL;
    }
    if (status == TP_FILE_FOREIGN) {
        status = tp_frame_file_open(&file, path, TP_SUMMARY_MAGIC);
        tp_frame_file_close(&file);
    }
    if (status != TP_FILE_OK)
        return tp_text("%s: %s", path, file.problem);
    if (!(opening->flags & TP_TRACE_SUMMARIES))
        return tp_text("%s is a summary, and this command needs the trace itself", path);
    TP_PUSH(opening->trace->summaries, tp_arena_strdup(&opening->trace->memory, path));
    return NULL;
}

static const char *add_input(struct tp_opening *opening, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || (S_ISDIR(status.st_mode) && !walk(opening, path, 0)))
        return tp_text(opening->flags & TP_TRACE_KEEP_GOING ? "%s: %s" : "cannot read %s: %s", path,
                       strerror(errno));
    return S_ISDIR(status.st_mode) ? NULL : add_named_file(opening, path);
}

bool tp_find_inputs(struct tp_opening *opening, const char *const *paths, size_t count)
{
    struct tp_trace *trace = opening->trace;
    for (size_t i = 0; i < count; i++) {
        size_t found = opening->files.count + trace->summaries.count;
        const char *problem = add_input(opening, paths[i]);
        if (problem)
            TP_PUSH(opening->problems, problem);
        if (opening->flags & TP_TRACE_KEEP_GOING) {
            trace->skipped_inputs += problem != NULL;
        } else if (problem) {
            tp_error("%s", problem);
            return false;
        } else if (count > 1 && found == opening->files.count + trace->summaries.count) {
            TP_PUSH(opening->problems, tp_text("%s: the folder holds no trace", paths[i]));
        }
    }
    TP_SORT_BY(path, trace->summaries, 0, *path);
    return true;
}
