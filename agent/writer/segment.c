#include "agent/writer/segment.h"

#include "agent/core/files.h"
#include "agent/core/identity.h"
#include "agent/core/log.h"
#include "agent/core/settings.h"
#include "agent/writer/folder.h"
#include "proto/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    // Small enough that readers can share a long run's segments among their cores.
    MAX_SEGMENT_BYTES = 16 << 20,
    MIN_SEGMENTS_UNDER_CAP = 8,
};

struct segment {
    uint32_t sequence;
    uint64_t bytes;
    uint64_t runs;
};

static struct {
    struct segment current;
    // Oldest first.
    struct tp_bytes closed;
    uint64_t used_bytes;
    uint64_t blob_bytes;
    uint64_t rotated_runs;
} disk;

static const char *name_of(const struct segment *segment)
{
    static char name[NAME_MAX];
    snprintf(name, sizeof name, "%s.%u.tpt", tp_identity.process, segment->sequence);
    return name;
}

bool tp_segment_is_empty(void)
{
    return disk.current.bytes == 0;
}

uint32_t tp_segment_sequence(void)
{
    return disk.current.sequence;
}

uint64_t tp_segment_rotated_runs(void)
{
    return disk.rotated_runs;
}

bool tp_segment_is_full(void)
{
    return disk.current.bytes >= tp_min(MAX_SEGMENT_BYTES, tp_settings.max_disk / MIN_SEGMENTS_UNDER_CAP);
}

static bool make_room(int folder, size_t size)
{
    struct segment *oldest = (struct segment *)disk.closed.data;
    bool can_fit = disk.blob_bytes + disk.current.bytes + size <= tp_settings.max_disk;
    while (can_fit && disk.used_bytes + size > tp_settings.max_disk && disk.closed.size) {
        if (unlinkat(folder, name_of(oldest), 0) == 0)
            disk.rotated_runs += oldest->runs;
        else if (errno != ENOENT)
            return false;
        disk.used_bytes -= oldest->bytes;
        disk.closed.size -= sizeof *oldest;
        memmove(oldest, oldest + 1, disk.closed.size);
    }
    errno = EDQUOT;
    return disk.used_bytes + size <= tp_settings.max_disk;
}

bool tp_disk_claim_for_blob(int folder, size_t size)
{
    if (disk.blob_bytes + size > tp_settings.max_disk / 2 || !make_room(folder, size))
        return false;
    disk.blob_bytes += size;
    disk.used_bytes += size;
    return true;
}

void tp_disk_return_from_blob(size_t size)
{
    disk.blob_bytes -= size;
    disk.used_bytes -= size;
}

// Someone may have replaced or cut the file since the last frame.
static int reopen(int folder)
{
    struct stat status;
    int file =
        openat(folder, name_of(&disk.current), O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file >= 0 && (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink == 0 ||
                      (uint64_t)status.st_size != disk.current.bytes)) {
        tp_close(file);
        errno = ESTALE;
        return -1;
    }
    return file;
}

static bool write_frame(int folder, const uint8_t *frame, size_t size)
{
    bool is_new = tp_segment_is_empty();
    int file = is_new ? tp_folder_create_file(folder, name_of(&disk.current)) : reopen(folder);
    if (file < 0) {
        disk.current.sequence += is_new && errno == EEXIST;
        return false;
    }
    uint8_t header[TP_FILE_HEADER_BYTES];
    tp_file_header_write(header, TP_SEGMENT_MAGIC);
    bool written = (!is_new || tp_write_all(file, header, sizeof header)) && tp_write_all(file, frame, size);
    int error = errno;
    if (!written && (is_new ? unlinkat(folder, name_of(&disk.current), 0)
                            : ftruncate(file, (off_t)disk.current.bytes)) != 0)
        disk.used_bytes += size;
    close(file);
    errno = error;
    return written;
}

bool tp_segment_append(const uint8_t *frame, size_t size, uint64_t runs)
{
    size_t file_bytes = size + (tp_segment_is_empty() ? TP_FILE_HEADER_BYTES : 0);
    int folder = tp_folder_open(true);
    bool written = folder >= 0 && make_room(folder, file_bytes) && write_frame(folder, frame, size);
    if (!written)
        tp_warn_once("cannot write to %s (%m); recording resumes when it can, and what is lost is counted",
                     tp_identity.folder);
    tp_close(folder);
    if (written) {
        disk.current.bytes += file_bytes;
        disk.current.runs += runs;
        disk.used_bytes += file_bytes;
    }
    return written;
}

void tp_segment_close(void)
{
    if (tp_segment_is_empty())
        return;
    tp_bytes_append(&disk.closed, &disk.current, sizeof disk.current);
    disk.current = (struct segment){.sequence = disk.current.sequence + 1};
}
