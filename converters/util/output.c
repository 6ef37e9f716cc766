// An output is written to a temporary file in its final folder, and renamed when it is committed. Where the
// file system allows, the temporary has no name until it is complete, so even SIGKILL leaves nothing behind.
// Whatever a rename would harm, such as a pipe, a device or /dev/fd/3, is written in place.
#include "converters/util/output.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <zlib.h>

enum {
    MAX_LINKS = 40,
    BUFFER_BYTES = 256 << 10,
};

// Never freed, so that a signal handler can walk the list while other threads work.
struct temporary {
    struct temporary *older;
    atomic_bool exists;
    char *path;
};

static _Atomic(struct temporary *) temporaries;

struct tp_output {
    // First, so that drain can find its output.
    struct tp_buffer buffer;
    char *path;
    // NULL when writing in place.
    struct temporary *temporary;
    int fd;
    bool nameless;
    gzFile gzip;
    int error;
};

// TPAGENT_UMASK, or -1 where it is unset or does not apply.
static long chosen_mask(unsigned flags)
{
    static atomic_bool warned;
    const char *text = getenv("TPAGENT_UMASK");
    if (flags & TP_OUTPUT_PUBLIC || !text || !text[strspn(text, TP_BLANKS)])
        return -1;
    char *end;
    unsigned long mask = strtoul(text, &end, 8);
    if (end != text && !end[strspn(end, TP_BLANKS)] && mask <= 077)
        return (long)mask;
    if (!atomic_exchange(&warned, true))
        tp_warn("TPAGENT_UMASK=%s is not an octal mask from 000 to 077, so the output is private", text);
    return -1;
}

static mode_t permitted(mode_t mode, unsigned flags)
{
    long mask = chosen_mask(flags);
    return flags & TP_OUTPUT_PUBLIC ? mode : mode & ~(mode_t)(mask < 0 ? 077 : mask);
}

// TPAGENT_UMASK replaces the process's own mask, which has just been applied. A set-group-id bit stays.
static void undo_own_mask(int fd, mode_t mode, unsigned flags)
{
    struct stat status;
    if (fd >= 0 && chosen_mask(flags) >= 0 && fstat(fd, &status) == 0)
        fchmod(fd, permitted(mode, flags) | (status.st_mode & S_ISGID));
}

// Returns 0 if the folder is there now, or an errno.
static int make_folder(const char *path, unsigned flags)
{
    if (mkdir(path, permitted(0777, flags)) != 0) {
        int error = errno == EEXIST ? ENOTDIR : errno;
        struct stat status;
        return stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? 0 : error;
    }
    TP_CLOSED int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    undo_own_mask(fd, 0777, flags);
    return 0;
}

bool tp_make_folders(const char *path, unsigned flags)
{
    size_t length = strlen(path);
    int error = length ? 0 : ENOENT;
    for (size_t end = 0; end < length && !error;) {
        end += 1 + strcspn(path + end + 1, "/");
        TP_FREED char *partial = tp_memdup(path, end);
        error = make_folder(partial, flags);
    }
    if (error)
        tp_error("cannot make the folder %s: %s", path, strerror(error));
    return !error;
}

static void drain(struct tp_buffer *buffer)
{
    struct tp_output *output = (struct tp_output *)buffer;
    for (size_t done = 0; done < buffer->size && !output->error;) {
        size_t size = TP_MIN(buffer->size - done, (size_t)INT_MAX);
        errno = 0;
        ssize_t written = output->gzip ? gzwrite(output->gzip, buffer->data + done, (unsigned)size)
                                       : write(output->fd, buffer->data + done, size);
        if (written > 0)
            done += (size_t)written;
        else if (errno != EINTR)
            output->error = errno ? errno : EIO;
    }
    buffer->size = 0;
}

// The name is hidden and unlike the final one, so that nothing which watches the folder picks it up.
static int create_temporary(struct tp_output *output, unsigned flags)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) < 0)
        return -1;
    TP_FREED char *folder =
        tp_sprintf("%.*s.", (int)(tp_base_name(output->path) - output->path), output->path);
    struct temporary *temporary = tp_alloc(1, sizeof *temporary);
    temporary->path = tp_sprintf("%s/.tpagent-%016" PRIx64 ".tmp", folder, random);
    temporary->exists = true;
    temporary->older = temporaries;
    while (!atomic_compare_exchange_weak(&temporaries, &temporary->older, temporary))
        ;
    output->temporary = temporary;
    bool can_name_later = access("/proc/self/fd", F_OK) == 0;
    int fd = can_name_later ? open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, permitted(0666, flags)) : -1;
    output->nameless = fd >= 0;
    // NFS and Lustre have no nameless files.
    if (fd < 0)
        fd = open(temporary->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permitted(0666, flags));
    undo_own_mask(fd, 0666, flags);
    return fd;
}

// Replaces *path by what its links lead to, which need not exist. False if that is one of /proc's, as
// /dev/fd/3 is: it stands for an open file, which a rename would take from its owner.
static bool follow_links(char **path)
{
    char target[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < MAX_LINKS && (length = readlink(*path, target, sizeof target)) > 0; i++) {
        int folder_length = (int)(tp_base_name(*path) - *path);
        TP_FREED char *folder = tp_sprintf("%.*s.", folder_length, *path);
        struct statfs system;
        if (statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
            return false;
        char *next = tp_sprintf("%.*s%.*s", *target == '/' ? 0 : folder_length, *path, (int)length, target);
        free(*path);
        *path = next;
    }
    return true;
}

static int open_file(struct tp_output *output, unsigned flags)
{
    struct stat status;
    bool exists = stat(output->path, &status) == 0;
    // Also where the kernel refuses to follow a link, as it does another user's in /tmp.
    if (!exists && errno != ENOENT)
        return -1;
    if (exists && !S_ISREG(status.st_mode))
        return open(output->path, O_WRONLY | O_CLOEXEC);
    if (!(flags & TP_OUTPUT_REPLACES_LINK) && !follow_links(&output->path))
        return open(output->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return create_temporary(output, flags);
}

static bool is_standard_output(const char *path)
{
    return !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

bool tp_is_terminal(const char *path)
{
    if (is_standard_output(path))
        return isatty(STDOUT_FILENO);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISCHR(status.st_mode))
        return false;
    TP_CLOSED int fd = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    return isatty(fd);
}

struct tp_output *tp_output_open(const char *path, unsigned flags)
{
    bool standard = is_standard_output(path);
    TP_FREED char *parent = standard ? NULL : tp_memdup(path, (size_t)(tp_base_name(path) - path));
    if (parent && *parent && !tp_make_folders(parent, flags))
        return NULL;
    struct tp_output *output = tp_alloc(1, sizeof *output);
    output->path = tp_strdup(standard ? "standard output" : path);
    output->fd = standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open_file(output, flags);
    if (output->fd < 0) {
        tp_error("cannot write %s: %s", output->path, strerror(errno));
        tp_output_discard(output);
        return NULL;
    }
    if (flags & TP_OUTPUT_GZIP)
        output->gzip = tp_checked(gzdopen(output->fd, "wb3"));
    tp_buffer_room(&output->buffer, BUFFER_BYTES);
    output->buffer.drain = drain;
    return output;
}

struct tp_buffer *tp_output_buffer(struct tp_output *output)
{
    return &output->buffer;
}

bool tp_output_failed(const struct tp_output *output)
{
    return output->error != 0;
}

static void close_file(struct tp_output *output)
{
    if (output->fd < 0)
        return;
    errno = 0;
    if ((output->gzip ? gzclose(output->gzip) : close(output->fd)) != 0 && !output->error)
        output->error = errno ? errno : EIO;
    output->fd = -1;
    tp_buffer_release(&output->buffer);
}

bool tp_output_finish(struct tp_output *output)
{
    if (output->fd >= 0) {
        drain(&output->buffer);
        TP_FREED char *descriptor = tp_sprintf("/proc/self/fd/%d", output->fd);
        if (output->nameless && !output->error &&
            linkat(AT_FDCWD, descriptor, AT_FDCWD, output->temporary->path, AT_SYMLINK_FOLLOW) != 0)
            output->error = errno;
        close_file(output);
        if (output->error)
            tp_error("cannot write %s: %s", output->path, strerror(output->error));
    }
    return !output->error;
}

bool tp_output_commit(struct tp_output *output)
{
    bool done = tp_output_finish(output);
    if (done && output->temporary) {
        done = rename(output->temporary->path, output->path) == 0;
        output->temporary->exists = !done;
        if (!done)
            tp_error("cannot write %s: %s", output->path, strerror(errno));
    }
    tp_output_discard(output);
    return done;
}

void tp_output_discard(struct tp_output *output)
{
    if (!output)
        return;
    close_file(output);
    if (output->temporary && output->temporary->exists) {
        unlink(output->temporary->path);
        output->temporary->exists = false;
    }
    free(output->path);
    free(output);
}

void tp_output_remove_unfinished(void)
{
    for (const struct temporary *temporary = temporaries; temporary; temporary = temporary->older)
        if (temporary->exists)
            unlink(temporary->path);
}
