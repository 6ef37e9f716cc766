#include "proto/frame.h"

#include "proto/format_limits.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    // Less is not worth a deflate block of its own.
    MIN_NOISE_BYTES = 1024,
    // What starting and ending such a block can add.
    NOISE_OVERHEAD_BYTES = 32,
};

static void store_u32(uint8_t *to, uint32_t value)
{
    value = htole32(value);
    memcpy(to, &value, sizeof value);
}

static uint32_t load_u32(const uint8_t *from)
{
    uint32_t value;
    memcpy(&value, from, sizeof value);
    return le32toh(value);
}

static uint32_t frame_crc(uint32_t deflated_size, uint32_t inflated_size, const uint8_t *stream)
{
    uint8_t sizes[8];
    store_u32(sizes, deflated_size);
    store_u32(sizes + 4, inflated_size);
    return (uint32_t)crc32(crc32(0, sizes, sizeof sizes), stream, deflated_size);
}

void tp_file_header_write(uint8_t header[TP_FILE_HEADER_BYTES], const char *magic)
{
    memcpy(header, magic, TP_MAGIC_BYTES);
    store_u32(header + TP_MAGIC_BYTES, TP_FORMAT_VERSION);
}

bool tp_file_header_read(const uint8_t header[TP_FILE_HEADER_BYTES], const char *magic, uint32_t *version)
{
    *version = load_u32(header + TP_MAGIC_BYTES);
    return memcmp(header, magic, TP_MAGIC_BYTES) == 0;
}

// Deflates the input up to end, and uses the strategy for what follows.
static bool deflate_until(z_stream *stream, const uint8_t *end, int level, int next_strategy)
{
    stream->avail_in = (uInt)(end - stream->next_in);
    return (!stream->avail_in || deflate(stream, Z_BLOCK) == Z_OK) &&
           deflateParams(stream, level, next_strategy) == Z_OK;
}

// size holds the room at out, and then the size of the stream.
static bool deflate_packed(const struct tp_packed *packed, int level, uint8_t *out, size_t *size)
{
    z_stream stream = {.next_in = packed->data, .next_out = out, .avail_out = (uInt)*size};
    if (deflateInit(&stream, level) != Z_OK)
        return false;
    bool deflated = true;
    for (size_t i = 0; deflated && i < packed->noise_count; i++) {
        const uint8_t *start = packed->data + packed->noise[i].offset;
        if (packed->noise[i].size >= MIN_NOISE_BYTES)
            deflated = deflate_until(&stream, start, level, Z_HUFFMAN_ONLY) &&
                       deflate_until(&stream, start + packed->noise[i].size, level, Z_DEFAULT_STRATEGY);
    }
    stream.avail_in = (uInt)(packed->data + packed->size - stream.next_in);
    deflated = deflated && deflate(&stream, Z_FINISH) == Z_STREAM_END;
    *size = stream.total_out;
    deflateEnd(&stream);
    return deflated;
}

uint8_t *tp_frame_encode_packed(const struct tp_packed *packed, int level, size_t *size)
{
    size_t inflated_size = packed->size;
    size_t deflated_size = compressBound(inflated_size) + packed->noise_count * NOISE_OVERHEAD_BYTES;
    uint8_t *frame = NULL;
    int error = EFBIG;
    if (inflated_size > TP_MAX_INFLATED_BYTES)
        goto fail;
    error = ENOMEM;
    frame = malloc(TP_FRAME_HEADER_BYTES + deflated_size);
    if (!frame)
        goto fail;
    uint8_t *stream = frame + TP_FRAME_HEADER_BYTES;
    if (!deflate_packed(packed, level, stream, &deflated_size))
        goto fail;
    error = EFBIG;
    if (deflated_size > TP_MAX_FRAME_BYTES)
        goto fail;

    static const uint8_t marker[TP_MARKER_BYTES] = TP_FRAME_MARKER;
    memcpy(frame, marker, sizeof marker);
    store_u32(frame + 4, (uint32_t)deflated_size);
    store_u32(frame + 8, (uint32_t)inflated_size);
    store_u32(frame + 12, frame_crc((uint32_t)deflated_size, (uint32_t)inflated_size, stream));
    *size = TP_FRAME_HEADER_BYTES + deflated_size;
    return frame;

fail:
    free(frame);
    errno = error;
    return NULL;
}

uint8_t *tp_frame_encode(const ProtobufCMessage *message, int level, size_t *size)
{
    uint8_t *data = malloc(protobuf_c_message_get_packed_size(message) + 1);
    if (!data)
        return NULL;
    struct tp_packed packed = {.data = data, .size = protobuf_c_message_pack(message, data)};
    uint8_t *frame = tp_frame_encode_packed(&packed, level, size);
    free(data);
    return frame;
}

enum tp_frame_status tp_frame_header_read(const uint8_t bytes[TP_FRAME_HEADER_BYTES],
                                          struct tp_frame_header *header)
{
    if (memcmp(bytes, TP_FRAME_MARKER, TP_MARKER_BYTES) != 0)
        return TP_FRAME_NO_MARKER;
    header->deflated_size = load_u32(bytes + 4);
    header->inflated_size = load_u32(bytes + 8);
    header->crc = load_u32(bytes + 12);
    if (header->deflated_size > TP_MAX_FRAME_BYTES || header->inflated_size > TP_MAX_INFLATED_BYTES)
        return TP_FRAME_TOO_LARGE;
    return TP_FRAME_OK;
}

enum tp_frame_status tp_frame_inflate(const struct tp_frame_header *header, const uint8_t *stream,
                                      uint8_t *message)
{
    if (frame_crc(header->deflated_size, header->inflated_size, stream) != header->crc)
        return TP_FRAME_BAD_CRC;
    uLongf size = header->inflated_size;
    if (uncompress(message, &size, stream, header->deflated_size) != Z_OK || size != header->inflated_size)
        return TP_FRAME_BAD_STREAM;
    return TP_FRAME_OK;
}
