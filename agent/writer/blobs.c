#include "agent/writer/blobs.h"

#include "agent/core/identity.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/writer/folder.h"
#include "agent/writer/segment.h"
#include "proto/frame.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static const char *write_blob(int folder, int blobs, const char *name, const void *content, size_t size)
{
    const char *failure = NULL;
    uLongf deflated_size = compressBound(size);
    uint8_t *deflated = malloc(deflated_size);
    if (!deflated || compress2(deflated, &deflated_size, content, size, 3) != Z_OK) {
        failure = "the agent ran out of memory";
    } else if (!tp_disk_claim_for_blob(folder, deflated_size)) {
        failure = "blobs had reached half of TPAGENT_MAX_DISK";
    } else if (!tp_folder_put_file(blobs, name, deflated, deflated_size)) {
        tp_disk_return_from_blob(deflated_size);
        failure = "the blob could not be written";
    }
    free(deflated);
    return failure;
}

// In a folder that users share, the first one's blobs are private, or at least closed to new files.
static int open_own_blobs(int folder)
{
    struct stat status;
    char name[32] = "blobs";
    if (folder >= 0 && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid != geteuid())
        snprintf(name, sizeof name, TP_USER_BLOBS "%u", geteuid());
    return tp_folder_open_inside(folder, name, true);
}

const char *tp_blob_store(const void *content, size_t size, char name[TP_CONTENT_HASH_DIGITS + 1])
{
    tp_content_hash(content, size, name);
    int folder = tp_folder_open(true);
    int blobs = open_own_blobs(folder);
    struct stat status;
    const char *failure = NULL;
    if (blobs < 0)
        failure = "the blobs folder could not be opened";
    else if (fstatat(blobs, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        failure = write_blob(folder, blobs, name, content, size);
    tp_add_relaxed(&tp_lost.blobs, failure != NULL);
    // Without the folder itself, the next frame gives the warning.
    if (failure && folder >= 0 && faccessat(folder, ".", W_OK, AT_EACCESS) == 0)
        tp_warn_once("some IR or source is not stored in %s: %s", tp_identity.folder, failure);
    tp_close(blobs);
    tp_close(folder);
    return failure;
}
