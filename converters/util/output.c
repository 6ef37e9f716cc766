#include "converters/util/output.h"

#include "converters/util/memory.h"
#include "converters/util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    BUFFER_BYTES = 256 << 10,
};

// Never freed, so that a signal handler can walk the list while other threads work.
struct temporary {
    struct temporary *older;
    atomic_bool exists;
    char path[];
};

static _Atomic(struct temporary *) temporaries;

struct tp_output {
    // First, so that drain can find its output.
    struct tp_buffer buffer;
    char *path;
    // NULL when writing in place.
    struct temporary *temporary;
    int fd;
    gzFile gzip;
    int error;
};

static mode_t permitted(mode_t mode, unsigned flags)
{
    if (flags & TP_OUTPUT_PUBLIC)
        return mode;
    const char *text = getenv("TPAGENT_UMASK");
    bool is_octal = text && *text && !text[strspn(text, "01234567")];
    return mode & ~(is_octal ? (mode_t)strtoul(text, NULL, 8) : 077);
}

bool tp_make_folders(const char *path, unsigned flags)
{
    char *partial = tp_strdup(path);
    size_t length = strlen(path);
    int error = length ? 0 : ENOENT;
    for (size_t end = 1; end <= length && !error; end++) {
        if (path[end] != '/' && path[end])
            continue;
        partial[end] = '\0';
        struct stat status;
        if (mkdir(partial, permitted(0777, flags)) != 0) {
            error = errno == EEXIST ? ENOTDIR : errno;
            if (stat(partial, &status) == 0 && S_ISDIR(status.st_mode))
                error = 0;
        }
        partial[end] = path[end];
    }
    free(partial);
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
    uint64_t random = (uint64_t)getpid();
    if (getrandom(&random, sizeof random, 0) < 0)
        return -1;
    int folder_length = (int)(tp_base_name(output->path) - output->path);
    size_t size = (size_t)folder_length + sizeof ".tpagent-0123456789abcdef.tmp";
    struct temporary *temporary = tp_alloc(1, sizeof *temporary + size);
    snprintf(temporary->path, size, "%.*s.tpagent-%016llx.tmp", folder_length, output->path,
             (unsigned long long)random);
    temporary->exists = true;
    temporary->older = temporaries;
    while (!atomic_compare_exchange_weak(&temporaries, &temporary->older, temporary))
        ;
    output->temporary = temporary;
    return open(temporary->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permitted(0666, flags));
}

static bool make_parent(const char *path, unsigned flags)
{
    char *parent = tp_memdup(path, (size_t)(tp_base_name(path) - path));
    bool made = !*parent || tp_make_folders(parent, flags);
    free(parent);
    return made;
}

static bool is_standard_output(const char *path)
{
    return !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

struct tp_output *tp_output_open(const char *path, unsigned flags)
{
    bool standard = is_standard_output(path);
    if (!standard && !make_parent(path, flags))
        return NULL;
    struct tp_output *output = tp_alloc(1, sizeof *output);
    output->path = tp_strdup(standard ? "standard output" : path);
    struct stat status;
    if (standard)
        output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        output->fd = open(path, O_WRONLY | O_CLOEXEC);
    else
        output->fd = create_temporary(output, flags);
    if (output->fd < 0) {
        tp_error("cannot write %s: %s", output->path, strerror(errno));
        tp_output_discard(output);
        return NULL;
    }
    if (flags & TP_OUTPUT_GZIP && !(output->gzip = gzdopen(output->fd, "wb3")))
        tp_out_of_memory();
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
    tp_buffer_free(&output->buffer);
}

bool tp_output_finish(struct tp_output *output)
{
    if (output->fd >= 0) {
        drain(&output->buffer);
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
        if (done)
            output->temporary->exists = false;
        else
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
