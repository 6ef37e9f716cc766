#include "converters/trace/blob.h"

#include "converters/util/frame_file.h"
#include "converters/util/text.h"
#include "proto/format_limits.h"
#include "proto/frame.h"
#include "proto/hash.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

// Follows no link, which could lead out of the trace.
static int open_in_folder(const char *trace_folder, const char *blobs, const char *name)
{
    char *path = tp_sprintf("%s/%s", trace_folder, blobs);
    int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    free(path);
    if (folder < 0)
        return -1;
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    int error = errno;
    close(folder);
    errno = error;
    return fd;
}

// Copying a trace changes its owners, so the blob may be in any user's folder.
static int open_blob(const char *segment_path, const char *name)
{
    char *folder = tp_sprintf("%.*s.", (int)(tp_base_name(segment_path) - segment_path), segment_path);
    int fd = open_in_folder(folder, "blobs", name);
    int error = errno;
    DIR *listing = fd < 0 ? opendir(folder) : NULL;
    for (const struct dirent *entry; fd < 0 && listing && (entry = readdir(listing));)
        if (tp_starts_with(entry->d_name, TP_USER_BLOBS))
            fd = open_in_folder(folder, entry->d_name, name);
    if (listing)
        closedir(listing);
    free(folder);
    errno = error;
    return fd;
}

// NULL unless the file inflates to the content that its name promises.
static char *inflate_blob(int fd, const Tpagent__File *file)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size > compressBound(TP_MAX_BLOB_BYTES))
        return NULL;
    size_t stored_size = (size_t)status.st_size;
    Bytef *stored = tp_alloc(stored_size, 1);
    char *content = tp_alloc(file->size + 1, 1);
    uLongf size = file->size;
    char hash[TP_CONTENT_HASH_DIGITS + 1] = "";
    if (tp_read_at(fd, stored, stored_size, 0) &&
        uncompress((Bytef *)content, &size, stored, stored_size) == Z_OK && size == file->size)
        tp_content_hash(content, size, hash);
    free(stored);
    if (strcmp(hash, file->blob) == 0)
        return content;
    free(content);
    return NULL;
}

// Returns the problem, or NULL.
static const char *read_blob(const struct tp_process *process, const Tpagent__File *file, char **content)
{
    if (strlen(file->blob) != TP_CONTENT_HASH_DIGITS || file->blob[strspn(file->blob, "0123456789abcdef")])
        return "that is not the name of a blob";
    if (file->size > TP_MAX_BLOB_BYTES)
        return "it exceeds the size limit";
    int fd = open_blob(process->segments.items[0].path, file->blob);
    if (fd < 0)
        return errno == ENOENT ? "it is missing" : strerror(errno);
    *content = inflate_blob(fd, file);
    close(fd);
    return *content ? NULL : "it is damaged";
}

char *tp_blob_read(const struct tp_process *process, const Tpagent__File *file, size_t *size)
{
    char *content = NULL;
    const char *problem = *file->blob ? read_blob(process, file, &content) : NULL;
    if (problem)
        tp_warn("cannot read %s from blobs/%s: %s", *file->name ? file->name : file->path, file->blob,
                problem);
    if (content && size)
        *size = file->size;
    return content;
}

const Tpagent__File *tp_module_file(const Tpagent__Module *module, const char *suffix)
{
    for (size_t i = 0; i < module->n_files; i++)
        if (tp_ends_with(module->files[i]->name, suffix))
            return module->files[i];
    return NULL;
}
