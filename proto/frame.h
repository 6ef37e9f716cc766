// The bytes around the protobuf messages of a segment or summary. All integers are little-endian.
//
//   file:  magic (8) | format version (4) | frame...
//   frame: marker (4) | deflated size (4) | inflated size (4) | CRC-32 (4) | one zlib stream
//
// The CRC covers both sizes and the stream. The marker lets a reader find the next frame after damage.
// Every function here may be called from any thread, on that thread's own arguments.
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// In a trace folder whose "blobs" is another user's, this name followed by the user's id takes its place.
#define TP_USER_BLOBS "blobs."

#define TP_SEGMENT_MAGIC "\x89TPTRACE"
#define TP_SUMMARY_MAGIC "\x89TPSUMRY"
#define TP_FRAME_MARKER "\xf7TPF"

enum {
    // Of segments.
    TP_FORMAT_VERSION = 1,
    TP_SUMMARY_VERSION = 2,
    TP_MAGIC_BYTES = 8,
    TP_FILE_HEADER_BYTES = 12,
    TP_MARKER_BYTES = 4,
    TP_FRAME_HEADER_BYTES = 16,
};

void tp_file_header_write(uint8_t header[TP_FILE_HEADER_BYTES], const char *magic);

// False if the magic differs.
bool tp_file_header_read(const uint8_t header[TP_FILE_HEADER_BYTES], const char *magic, uint32_t *version);

// Bytes that hardly repeat, such as measured times. Searching them for repeats is most of zlib's work.
struct tp_noise {
    size_t offset;
    size_t size;
};

struct tp_packed {
    const uint8_t *data;
    size_t size;
    // Ascending, and apart.
    const struct tp_noise *noise;
    size_t noise_count;
};

// Returns a whole frame that the caller frees, or NULL with errno ENOMEM or EFBIG. level is zlib's.
uint8_t *tp_frame_encode(const ProtobufCMessage *message, int level, size_t *size);
uint8_t *tp_frame_encode_packed(const struct tp_packed *packed, int level, size_t *size);

struct tp_frame_header {
    uint32_t deflated_size;
    uint32_t inflated_size;
    uint32_t crc;
};

enum tp_frame_status {
    TP_FRAME_OK,
    TP_FRAME_NO_MARKER,
    TP_FRAME_TOO_LARGE,
    TP_FRAME_BAD_CRC,
    TP_FRAME_BAD_STREAM,
};

enum tp_frame_status tp_frame_header_read(const uint8_t bytes[TP_FRAME_HEADER_BYTES],
                                          struct tp_frame_header *header);

// Checks the deflated_size bytes at stream, and fills the inflated_size bytes at message.
enum tp_frame_status tp_frame_inflate(const struct tp_frame_header *header, const uint8_t *stream,
                                      uint8_t *message);
