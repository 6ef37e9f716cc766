// The folder of an export: a log for each rank, and the source files and tensors that the logs refer to.
#include "converters/formats/tritonparse/rank.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>
#include <zlib.h>

#define LOG_PREFIX "dedicated_log_triton_trace_"
#define OUR_FIRST_BYTES "{\"event_type\":\"compilation\",\"exporter\":\"" TP_EXPORTER

enum {
    MAX_NAME_PART = 64,
    MAX_SOURCE_PATH = 1024,
};

// The parser finds rank, pid and host between underscores.
static void add_name_part(struct tp_buffer *name, const char *text)
{
    for (size_t i = 0; text[i] && i < MAX_NAME_PART; i++)
        tp_buffer_char(name, isalnum((unsigned char)text[i]) ? text[i] : '-');
    if (!*text)
        tp_buffer_text(name, "unknown");
}

struct tp_output *tp_add_log(struct tp_log_export *shared, const Tpagent__Header *header, bool gzip)
{
    TP_FREED char *rank = header->rank < 0 ? tp_strdup("none") : tp_sprintf("%d", header->rank);
    TP_SCOPED(tp_buffer) name = {0};
    tp_buffer_text(&name, LOG_PREFIX);
    add_name_part(&name, header->user);
    tp_buffer_printf(&name, "_rank_%s_pid_%u_host_", rank, header->pid);
    add_name_part(&name, header->host);
    tp_buffer_text(&name, gzip ? "_.bin.ndjson" : "_.ndjson");

    pthread_mutex_lock(&shared->lock);
    tp_map_put_text(&shared->files, tp_buffer_string(&name))->value = "";
    tp_map_put_text(&shared->logged_ranks, rank)->value = "";
    struct tp_output *output = tp_folder_add(&shared->folder, name.data, gzip);
    pthread_mutex_unlock(&shared->lock);
    return output;
}

// Call with the lock held.
static void add_file(struct tp_folder *folder, const char *name, const char *content, size_t size)
{
    struct tp_output *output = tp_folder_add(folder, name, false);
    if (output) {
        tp_buffer_add(tp_output_buffer(output), content, size);
        folder->failed |= !tp_output_finish(output);
    }
}

// Puts a recorded path below sources/, whatever it holds. False if it names no file that can be made.
static bool write_source_path(struct tp_buffer *inside, const char *path)
{
    tp_buffer_text(inside, "sources");
    size_t longest = 0;
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length <= 2 && strspn(path, ".") >= length)
            continue;
        tp_buffer_printf(inside, "/%.*s", (int)length, path);
        longest = TP_MAX(longest, length);
    }
    return longest && longest <= NAME_MAX && inside->size <= MAX_SOURCE_PATH;
}

char *tp_add_source(struct tp_log_export *shared, const struct tp_process *process, const Tpagent__File *file)
{
    TP_SCOPED(tp_buffer) name = {0};
    if (!*file->blob || !write_source_path(&name, file->path))
        return NULL;
    pthread_mutex_lock(&shared->lock);
    struct tp_map_entry *entry = tp_map_put_text(&shared->files, tp_buffer_string(&name));
    if (!entry->value) {
        size_t size;
        TP_FREED char *content = tp_blob_read(process, file, &size);
        if (content)
            add_file(&shared->folder, name.data, content, size);
        entry->value = tp_arena_strdup(&shared->files.keys, content ? file->blob : "");
    }
    // Another process may have had other content at the same path.
    bool is_there = strcmp(entry->value, file->blob) == 0;
    pthread_mutex_unlock(&shared->lock);
    return is_there ? tp_buffer_take(&name) : NULL;
}

char *tp_add_tensor(struct tp_log_export *shared, const char *hash, const struct tp_buffer *file)
{
    TP_FREED char *name = tp_sprintf("saved_tensors/%.2s/%s.bin", hash, hash);
    pthread_mutex_lock(&shared->lock);
    if (tp_map_add(&shared->files, name, strlen(name)))
        add_file(&shared->folder, name, file->data, file->size);
    pthread_mutex_unlock(&shared->lock);
    // The reproducer opens it from its own folder.
    TP_FREED char *absolute = realpath(shared->folder.path, NULL);
    return absolute ? tp_sprintf("%s/%s", absolute, name) : NULL;
}

static bool is_earlier_export(const struct tp_log_export *shared, int folder_fd, const char *name)
{
    const char *rank = strstr(name, "_rank_");
    if (!rank ||
        !tp_map_get(&shared->logged_ranks, rank + strlen("_rank_"), strcspn(rank + strlen("_rank_"), "_")))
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
void tp_remove_earlier_exports(const struct tp_log_export *shared)
{
    DIR *listing = opendir(shared->folder.path);
    size_t others = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (!tp_starts_with(name, LOG_PREFIX) || tp_map_get_text(&shared->files, name))
            continue;
        if (is_earlier_export(shared, dirfd(listing), name) && unlinkat(dirfd(listing), name, 0) == 0)
            tp_note("replaced the earlier export %s", name);
        else
            others++;
    }
    if (listing)
        closedir(listing);
    if (others)
        tp_warn("%s also holds %zu other log%s, which tritonparse will read with this export",
                shared->folder.path, others, tp_plural(others));
}
