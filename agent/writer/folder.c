#include "agent/writer/folder.h"

#include "agent/core/files.h"
#include "agent/core/identity.h"
#include "agent/core/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

void tp_close(int descriptor)
{
    int saved_errno = errno;
    if (descriptor >= 0)
        close(descriptor);
    errno = saved_errno;
}

// TPAGENT_UMASK replaces the process's own mask. An inherited set-group-id bit stays.
static void set_mode(int descriptor, mode_t mode)
{
    struct stat status;
    mode &= ~tp_settings.umask;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && (status.st_mode & 0777) != mode)
        fchmod(descriptor, mode | (status.st_mode & S_ISGID));
}

static int open_or_make(int parent, const char *name, int flags, bool create)
{
    int folder = openat(parent, name, FOLDER_FLAGS | flags);
    if (folder >= 0 || errno != ENOENT || !create)
        return folder;
    // Hundreds of processes may be doing this at once.
    bool made = mkdirat(parent, name, 0777 & ~tp_settings.umask) == 0;
    if (!made && errno != EEXIST)
        return -1;
    folder = openat(parent, name, FOLDER_FLAGS | flags);
    if (made)
        set_mode(folder, 0777);
    return folder;
}

int tp_folder_open(bool create)
{
    int folder = open_or_make(AT_FDCWD, tp_identity.folder, 0, create);
    if (folder >= 0 || errno != ENOENT || !create)
        return folder;
    char path[PATH_MAX];
    memcpy(path, tp_identity.folder, sizeof path);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int parent = open_or_make(AT_FDCWD, path, 0, true);
        // A parent that we may pass through but not list is no obstacle.
        if (parent < 0 && access(path, F_OK) != 0 && mkdir(path, 0700) != 0)
            return -1;
        tp_close(parent);
        *slash = '/';
    }
    return open_or_make(AT_FDCWD, path, 0, true);
}

int tp_folder_open_inside(int folder, const char *name, bool create)
{
    return folder < 0 ? -1 : open_or_make(folder, name, O_NOFOLLOW, create);
}

int tp_folder_create_file(int folder, const char *name)
{
    int file = folder < 0 ? -1
                          : openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC,
                                   0666 & ~tp_settings.umask);
    set_mode(file, 0666);
    return file;
}

bool tp_folder_put_file(int folder, const char *name, const void *data, size_t size)
{
    char temporary[32];
    snprintf(temporary, sizeof temporary, ".%016" PRIx64 ".tmp", tp_identity.random);
    int file = tp_folder_create_file(folder, temporary);
    if (file < 0)
        return false;
    bool written = tp_write_all(file, data, size);
    written = close(file) == 0 && written && renameat(folder, temporary, folder, name) == 0;
    int saved_errno = errno;
    if (!written)
        unlinkat(folder, temporary, 0);
    errno = saved_errno;
    return written;
}
