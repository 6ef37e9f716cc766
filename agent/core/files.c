#include "agent/core/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int tp_open_regular(int folder, const char *path, int flags, struct stat *status)
{
    struct stat own;
    status = status ? status : &own;
    int file = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
    if (file >= 0 && (fstat(file, status) != 0 || !S_ISREG(status->st_mode))) {
        close(file);
        return -1;
    }
    return file;
}

bool tp_read_file(int folder, const char *path, int flags, size_t max_size, struct tp_bytes *content)
{
    tp_bytes_clear(content);
    struct stat status;
    int file = tp_open_regular(folder, path, flags, &status);
    if (file < 0)
        return false;
    // Files under /proc report no size, so read to the end whatever it says.
    ssize_t got = (size_t)status.st_size <= max_size ? 1 : -1;
    while (got > 0 && content->size <= max_size && tp_bytes_reserve(content, 4096)) {
        got = read(file, content->data + content->size, content->capacity - content->size - 1);
        content->size += got > 0 ? (size_t)got : 0;
        content->data[content->size] = '\0';
    }
    close(file);
    return got == 0;
}

bool tp_write_all(int file, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(file, (const char *)data + done, size - done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            return false;
    }
    return true;
}
