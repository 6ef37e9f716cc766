#include "converters/formats/tritonparse/folder.h"

#include "converters/trace/blob.h"
#include "converters/util/map.h"
#include "converters/util/text.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <unistd.h>
#include <zlib.h>

#define LOG_PREFIX "dedicated_log_triton_trace_"
#define OUR_FIRST_BYTES "{\"event_type\":\"compilation\",\"exporter\":\"" TP_EXPORTER

enum {
    MAX_NAME_PART = 64,
    MAX_SOURCE_PATH = 1024,
};

struct source {
    char *blob;
    bool is_copied;
};

struct tp_export_folder {
    char *path;
    pthread_mutex_t lock;
    TP_ARRAY(struct tp_output *) outputs;
    // Sets: the names of the logs, and their ranks as the names have them.
    struct tp_map logs;
    struct tp_map ranks;
    // From paths within the folder to struct source.
    struct tp_map sources;
    // A set of hashes.
    struct tp_map tensors;
    bool failed;
};

struct tp_export_folder *tp_export_folder_open(const char *path)
{
    if (!tp_make_folders(path, 0))
        return NULL;
    struct tp_export_folder *folder = tp_alloc(1, sizeof *folder);
    folder->path = tp_strdup(path);
    pthread_mutex_init(&folder->lock, NULL);
    return folder;
}

// Call with the lock held.
static struct tp_output *add_output(struct tp_export_folder *folder, const char *name, unsigned flags)
{
    char *path = tp_sprintf("%s/%s", folder->path, name);
    struct tp_output *output = folder->failed ? NULL : tp_output_open(path, flags | TP_OUTPUT_REPLACES_LINK);
    free(path);
    if (output)
        TP_PUSH(folder->outputs, output);
    folder->failed |= !output;
    return output;
}

// The parser finds rank, pid and host between underscores.
static void add_name_part(struct tp_buffer *name, const char *text)
{
    for (size_t i = 0; text[i] && i < MAX_NAME_PART; i++)
        tp_buffer_char(name, isalnum((unsigned char)text[i]) ? text[i] : '-');
    if (!*text)
        tp_buffer_text(name, "unknown");
}

struct tp_output *tp_export_folder_add_log(struct tp_export_folder *folder, const struct tp_process *process,
                                           bool gzip)
{
    const Tpagent__Header *header = process->header;
    char *rank = header->rank < 0 ? tp_strdup("none") : tp_sprintf("%d", header->rank);
    struct tp_buffer name = {0};
    tp_buffer_text(&name, LOG_PREFIX);
    add_name_part(&name, header->user);
    tp_buffer_printf(&name, "_rank_%s_pid_%u_host_", rank, header->pid);
    add_name_part(&name, header->host);
    tp_buffer_text(&name, gzip ? "_.bin.ndjson" : "_.ndjson");

    pthread_mutex_lock(&folder->lock);
    tp_map_put_text(&folder->logs, tp_buffer_string(&name))->value = folder;
    tp_map_put_text(&folder->ranks, rank)->value = folder;
    struct tp_output *output = add_output(folder, name.data, gzip ? TP_OUTPUT_GZIP : 0);
    pthread_mutex_unlock(&folder->lock);
    tp_buffer_release(&name);
    free(rank);
    return output;
}

// A recorded path, below sources/ whatever it holds. NULL if it names no file that can be made.
static char *source_path(const char *path)
{
    struct tp_buffer inside = {0};
    tp_buffer_text(&inside, "sources");
    size_t parts = 0, longest = 0;
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length <= 2 && strspn(path, ".") >= length)
            continue;
        tp_buffer_printf(&inside, "/%.*s", (int)length, path);
        longest = TP_MAX(longest, length);
        parts++;
    }
    if (parts && longest <= NAME_MAX && inside.size <= MAX_SOURCE_PATH)
        return tp_buffer_take(&inside);
    tp_buffer_release(&inside);
    return NULL;
}

static bool copy_source(struct tp_export_folder *folder, const char *name, const struct tp_process *process,
                        const Tpagent__File *file)
{
    size_t size;
    char *content = tp_blob_read(process, file, &size);
    struct tp_output *output = content ? add_output(folder, name, 0) : NULL;
    if (output) {
        tp_buffer_add(tp_output_buffer(output), content, size);
        folder->failed |= !tp_output_finish(output);
    }
    free(content);
    return output != NULL;
}

char *tp_export_folder_add_source(struct tp_export_folder *folder, const struct tp_process *process,
                                  const Tpagent__File *file)
{
    char *name = *file->blob ? source_path(file->path) : NULL;
    if (!name)
        return NULL;
    pthread_mutex_lock(&folder->lock);
    struct tp_map_entry *entry = tp_map_put_text(&folder->sources, name);
    if (!entry->value) {
        struct source *fresh = entry->value = tp_arena_alloc(&folder->sources.keys, sizeof *fresh);
        fresh->blob = tp_arena_strdup(&folder->sources.keys, file->blob);
        fresh->is_copied = copy_source(folder, name, process, file);
    }
    // Another process may have had other content at the same path.
    const struct source *source = entry->value;
    bool is_there = source->is_copied && strcmp(source->blob, file->blob) == 0;
    pthread_mutex_unlock(&folder->lock);
    if (is_there)
        return name;
    free(name);
    return NULL;
}

char *tp_export_folder_add_tensor(struct tp_export_folder *folder, const char *hash,
                                  const struct tp_buffer *file)
{
    char *name = tp_sprintf("saved_tensors/%.2s/%s.bin", hash, hash);
    pthread_mutex_lock(&folder->lock);
    struct tp_output *output =
        tp_map_add(&folder->tensors, hash, strlen(hash)) ? add_output(folder, name, 0) : NULL;
    if (output) {
        tp_buffer_add(tp_output_buffer(output), file->data, file->size);
        folder->failed |= !tp_output_finish(output);
    }
    pthread_mutex_unlock(&folder->lock);
    // The reproducer opens it from its own folder.
    char *absolute = realpath(folder->path, NULL);
    char *path = absolute ? tp_sprintf("%s/%s", absolute, name) : NULL;
    free(absolute);
    free(name);
    return path;
}

static bool is_earlier_export(const struct tp_export_folder *folder, int folder_fd, const char *name)
{
    const char *rank = strstr(name, "_rank_");
    if (!rank || !tp_map_get(&folder->ranks, rank + strlen("_rank_"), strcspn(rank + strlen("_rank_"), "_")))
        return false;
    int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    gzFile file = fd < 0 ? NULL : gzdopen(fd, "rb");
    char first[sizeof OUR_FIRST_BYTES] = "";
    if (file) {
        gzread(file, first, sizeof first - 1);
        gzclose(file);
    }
    return strcmp(first, OUR_FIRST_BYTES) == 0;
}

// The parser would merge them with this export, and count launches twice or mix two runs.
static void remove_earlier_exports(const struct tp_export_folder *folder)
{
    DIR *listing = opendir(folder->path);
    size_t others = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (!tp_starts_with(name, LOG_PREFIX) || tp_map_get_text(&folder->logs, name))
            continue;
        if (is_earlier_export(folder, dirfd(listing), name) && unlinkat(dirfd(listing), name, 0) == 0)
            tp_note("replaced the earlier export %s", name);
        else
            others++;
    }
    if (listing)
        closedir(listing);
    if (others)
        tp_warn("%s also holds %zu other log%s, which tritonparse will read with this export", folder->path,
                others, tp_plural(others));
}

bool tp_export_folder_commit(struct tp_export_folder *folder)
{
    bool done = !folder->failed;
    for (size_t i = 0; i < folder->outputs.count; i++)
        done = done && tp_output_finish(folder->outputs.items[i]);
    for (size_t i = 0; i < folder->outputs.count; i++) {
        if (done)
            done = tp_output_commit(folder->outputs.items[i]);
        else
            tp_output_discard(folder->outputs.items[i]);
    }
    if (done)
        remove_earlier_exports(folder);
    tp_map_release(&folder->logs);
    tp_map_release(&folder->ranks);
    tp_map_release(&folder->sources);
    tp_map_release(&folder->tensors);
    pthread_mutex_destroy(&folder->lock);
    free(folder->outputs.items);
    free(folder->path);
    free(folder);
    return done;
}
