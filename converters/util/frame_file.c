// Frames are read one after another, by the sizes in their headers. Where one is damaged, the next is found
// by searching for its marker. Any bytes may look like a marker, so each candidate must pass its CRC, and the
// work spent on false ones is capped.
//
// libdeflate inflates them, as it is much faster than the zlib that writes them.
#include "converters/util/frame_file.h"

#include "proto/format_limits.h"
#include "proto/frame.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SEARCH_BYTES = 16 << 10,
    // What a false marker counts for at least, in bytes of work.
    ATTEMPT_COST = 256,
};

bool tp_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static enum tp_file_status refuse(struct tp_frame_file *file, enum tp_file_status status, const char *problem)
{
    snprintf(file->problem, sizeof file->problem, "%s", problem);
    return status;
}

enum tp_file_status tp_frame_file_open(struct tp_frame_file *file, const char *path, const char *magic)
{
    *file = (struct tp_frame_file){.offset = TP_FILE_HEADER_BYTES};
    file->inflater = tp_checked(libdeflate_alloc_decompressor());
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return refuse(file, TP_FILE_UNREADABLE, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return refuse(file, TP_FILE_FOREIGN, "not a regular file");
    file->size = (uint64_t)status.st_size;
    uint8_t header[TP_FILE_HEADER_BYTES];
    size_t size = TP_MIN(file->size, sizeof header);
    if (!tp_read_at(file->fd, header, size, 0))
        return refuse(file, TP_FILE_UNREADABLE, strerror(errno));
    if (size < sizeof header && memcmp(header, magic, TP_MIN(size, TP_MAGIC_BYTES)) == 0)
        return refuse(file, TP_FILE_EMPTY, "the file is empty or cut short");
    if (size < sizeof header || !tp_file_header_read(header, magic, &file->version) || file->version == 0)
        return refuse(file, TP_FILE_FOREIGN, "not a tpagent file");
    uint32_t newest = strcmp(magic, TP_SUMMARY_MAGIC) == 0 ? TP_SUMMARY_VERSION : TP_FORMAT_VERSION;
    if (file->version <= newest)
        return TP_FILE_OK;
    snprintf(file->problem, sizeof file->problem,
             "format version %u is newer than version %u, which this tpagent reads; upgrade tpagent",
             file->version, newest);
    return TP_FILE_UNREADABLE;
}

// On success, moves the file's offsets to that frame.
static enum tp_read_status read_frame_at(struct tp_frame_file *file, uint64_t offset)
{
    uint8_t bytes[TP_FRAME_HEADER_BYTES];
    if (file->size - offset < sizeof bytes)
        return TP_READ_TORN;
    file->wasted += ATTEMPT_COST;
    if (!tp_read_at(file->fd, bytes, sizeof bytes, offset))
        return TP_READ_DAMAGED;
    struct tp_frame_header header;
    enum tp_frame_status status = tp_frame_header_read(bytes, &header);
    if (status != TP_FRAME_OK)
        return status == TP_FRAME_TOO_LARGE ? TP_READ_TOO_LARGE : TP_READ_DAMAGED;
    if (file->size - offset - sizeof bytes < header.deflated_size)
        return TP_READ_TORN;
    file->message.size = 0;
    uint8_t *stream = (uint8_t *)tp_buffer_room(&file->stream, header.deflated_size);
    uint8_t *message = (uint8_t *)tp_buffer_room(&file->message, header.inflated_size);
    if (!tp_read_at(file->fd, stream, header.deflated_size, offset + sizeof bytes))
        return TP_READ_DAMAGED;
    uint32_t crc_of_sizes = libdeflate_crc32(0, bytes + TP_MARKER_BYTES, 2 * sizeof(uint32_t));
    bool is_intact = libdeflate_crc32(crc_of_sizes, stream, header.deflated_size) == header.crc;
    if (!is_intact || libdeflate_zlib_decompress(file->inflater, stream, header.deflated_size, message,
                                                 header.inflated_size, NULL) != LIBDEFLATE_SUCCESS) {
        file->wasted += header.deflated_size + (is_intact ? header.inflated_size : 0);
        return TP_READ_DAMAGED;
    }
    file->wasted -= ATTEMPT_COST;
    file->message.size = header.inflated_size;
    file->frame_offset = offset;
    file->offset = offset + sizeof bytes + header.deflated_size;
    return TP_READ_FRAME;
}

static bool may_search(const struct tp_frame_file *file)
{
    return file->wasted <= 4 * (file->size + TP_MAX_FRAME_BYTES);
}

// Reads the first, or going backward the last, frame that begins in the SEARCH_BYTES from start to end.
static bool search(struct tp_frame_file *file, uint64_t start, uint64_t end, bool backward)
{
    char bytes[SEARCH_BYTES + TP_MARKER_BYTES] = {0};
    size_t count = end - start;
    if (!tp_read_at(file->fd, bytes, TP_MIN(count + TP_MARKER_BYTES, file->size - start), start))
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t at = backward ? count - 1 - i : i;
        if (memcmp(bytes + at, TP_FRAME_MARKER, TP_MARKER_BYTES) == 0 && may_search(file) &&
            read_frame_at(file, start + at) == TP_READ_FRAME)
            return true;
    }
    return false;
}

enum tp_read_status tp_frame_file_next(struct tp_frame_file *file)
{
    static const char *const problems[] = {[TP_READ_DAMAGED] = "a frame is damaged",
                                           [TP_READ_TOO_LARGE] = "a frame exceeds the size limit",
                                           [TP_READ_TORN] = "the last frame is cut short"};
    uint64_t start = file->offset;
    if (start >= file->size)
        return TP_READ_END;
    enum tp_read_status status = read_frame_at(file, start);
    if (status == TP_READ_FRAME)
        return status;
    bool found = false;
    for (uint64_t from = start + 1; from < file->size && !found && may_search(file); from += SEARCH_BYTES)
        found = search(file, from, TP_MIN(from + SEARCH_BYTES, file->size), false);
    file->offset = found ? file->frame_offset : file->size;
    file->frame_offset = start;
    if (status == TP_READ_TORN && found)
        status = TP_READ_DAMAGED;
    snprintf(file->problem, sizeof file->problem, "%s", problems[status]);
    return status;
}

bool tp_frame_file_last(struct tp_frame_file *file, uint64_t limit)
{
    for (uint64_t end = TP_MIN(limit, file->size); end > TP_FILE_HEADER_BYTES && may_search(file);) {
        uint64_t start = end - TP_MIN(end - TP_FILE_HEADER_BYTES, SEARCH_BYTES);
        if (search(file, start, end, true))
            return true;
        end = start;
    }
    return false;
}

void tp_frame_file_close(struct tp_frame_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    libdeflate_free_decompressor(file->inflater);
    tp_buffer_release(&file->message);
    tp_buffer_release(&file->stream);
}
