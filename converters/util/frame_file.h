// Reads the frames of a segment or summary (proto/frame.h), and finds the next whole frame after damage.
// It prints nothing. One thread at a time.
#pragma once

#include "converters/util/base.h"

enum tp_file_status {
    TP_FILE_OK,
    // Or of a newer format.
    TP_FILE_UNREADABLE,
    // Shorter than its header, as when it has just been created.
    TP_FILE_EMPTY,
    TP_FILE_FOREIGN,
};

enum tp_read_status {
    TP_READ_FRAME,
    // Bytes were skipped: the next call gives the frame after them.
    TP_READ_DAMAGED,
    // The same, for a frame beyond the format's limits.
    TP_READ_TOO_LARGE,
    // The file ends inside a frame. The next call gives TP_READ_END.
    TP_READ_TORN,
    TP_READ_END,
};

struct tp_frame_file {
    int fd;
    // As of opening. The caller may lower it.
    uint64_t size;
    uint32_t version;
    // Where the last frame or damage began, and where the next read starts.
    uint64_t frame_offset;
    uint64_t offset;
    // The last frame's protobuf message.
    struct tp_buffer message;
    // Why opening failed or bytes were skipped, as a phrase such as "not a tpagent file".
    char problem[128];

    struct tp_buffer stream;
    struct libdeflate_decompressor *inflater;
    // Bytes checked in vain, which are capped so that no file takes quadratic time.
    uint64_t wasted;
};

// Never blocks on a pipe or device. Close the file once, whatever the result.
enum tp_file_status tp_frame_file_open(struct tp_frame_file *file, const char *path, const char *magic);
enum tp_read_status tp_frame_file_next(struct tp_frame_file *file);
// Reads the last whole frame that begins before limit. False if there is none.
bool tp_frame_file_last(struct tp_frame_file *file, uint64_t limit);
void tp_frame_file_close(struct tp_frame_file *file);

// False, with errno set, unless all size bytes were read.
bool tp_read_at(int fd, void *data, size_t size, uint64_t offset);
