#include "converters/trace/blob.h"

#include "converters/util/frame_file.h"
#include "proto/format_limits.h"
#include "proto/frame.h"
#include "proto/hash.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

// Follows no link, which could lead out of the trace.
static int open_in_folder(const char *trace_folder, const char *blobs, const char *name)
{
    TP_FREED char *path = tp_sprintf("%s/%s", trace_folder, blobs);
    TP_CLOSED int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder < 0 ? -1 : openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

// Copying a trace changes its owners, so the blob may be in any user's folder.
static int open_blob(const char *segment_path, const char *name)
{
    TP_FREED char *folder =
        tp_sprintf("%.*s.", (int)(tp_base_name(segment_path) - segment_path), segment_path);
    int fd = open_in_folder(folder, "blobs", name);
    int error = errno;
    DIR *listing = fd < 0 ? opendir(folder) : NULL;
    for (const struct dirent *entry; fd < 0 && listing && (entry = readdir(listing));)
        if (tp_starts_with(entry->d_name, TP_USER_BLOBS))
            fd = open_in_folder(folder, entry->d_name, name);
    if (listing)
        closedir(listing);
    errno = error;
    return fd;
}

// Whether the file inflates to the content that its name promises.
static bool inflate_blob(int fd, const Tpagent__File *file, char *content)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size > compressBound(TP_MAX_BLOB_BYTES))
        return false;
    size_t stored_size = (size_t)status.st_size;
    TP_FREED Bytef *stored = tp_alloc(stored_size, 1);
    uLongf size = file->size;
    char hash[TP_CONTENT_HASH_DIGITS + 1] = "";
    if (tp_read_at(fd, stored, stored_size, 0) &&
        uncompress((Bytef *)content, &size, stored, stored_size) == Z_OK && size == file->size)
        tp_content_hash(content, size, hash);
    return strcmp(hash, file->blob) == 0;
}

static char *refuse(const Tpagent__File *file, const char *problem)
{
    tp_warn("cannot read %s from blobs/%s: %s", *file->name ? file->name : file->path, file->blob, problem);
    return NULL;
}

char *tp_blob_read(const struct tp_process *process, const Tpagent__File *file, size_t *size)
{
    if (!*file->blob)
        return NULL;
    if (strlen(file->blob) != TP_CONTENT_HASH_DIGITS || file->blob[strspn(file->blob, "0123456789abcdef")])
        return refuse(file, "that is not the name of a blob");
    if (file->size > TP_MAX_BLOB_BYTES)
        return refuse(file, "it exceeds the size limit");
    TP_CLOSED int fd = open_blob(process->segments.items[0].path, file->blob);
    if (fd < 0)
        return refuse(file, errno == ENOENT ? "it is missing" : strerror(errno));
    char *content = tp_alloc(file->size + 1, 1);
    if (!inflate_blob(fd, file, content)) {
        free(content);
        return refuse(file, "it is damaged");
    }
    if (size)
        *size = file->size;
    return content;
}

const Tpagent__File *tp_module_file(const Tpagent__Module *module, const char *suffix)
{
    TP_EACH_OF(file, module, files)
        if (tp_ends_with(file->name, suffix))
            return file;
    return NULL;
}
