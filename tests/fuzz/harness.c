#include "tests/fuzz/harness.h"

#include "converters/commands/cli/cli.h"
#include "converters/util/temporary.h"
#include "proto/frame.h"

#include <endian.h>
#include <stdio.h>
#include <zlib.h>

void tp_fuzz_silence(void)
{
    static bool is_silent;
    if (!is_silent && (!freopen("/dev/null", "w", stdout) || !(stderr = fopen("/dev/null", "w"))))
        abort();
    is_silent = true;
}

static void write_frame(FILE *file, const uint8_t *message, size_t size)
{
    uLongf stream_size = compressBound(size);
    uint8_t *stream = tp_alloc(stream_size, 1);
    if (compress2(stream, &stream_size, message, size, Z_NO_COMPRESSION) != Z_OK)
        abort();
    uint32_t words[3] = {htole32((uint32_t)stream_size), htole32((uint32_t)size)};
    words[2] = htole32((uint32_t)crc32(crc32(0, (const Bytef *)words, 8), stream, (uInt)stream_size));
    fwrite(TP_FRAME_MARKER, 1, TP_MARKER_BYTES, file);
    fwrite(words, 1, sizeof words, file);
    fwrite(stream, 1, stream_size, file);
    free(stream);
}

void tp_fuzz_write_file(const char *path, const char *magic, const uint8_t *data, size_t size)
{
    FILE *file = fopen(path, "w");
    if (!file)
        abort();
    uint8_t header[TP_FILE_HEADER_BYTES];
    tp_file_header_write(header, magic);
    if (size && data[0] & 2 && strcmp(magic, TP_SUMMARY_MAGIC) == 0)
        header[TP_MAGIC_BYTES] = TP_SUMMARY_VERSION;
    fwrite(header, 1, sizeof header, file);
    if (size && data[0] % 2 == 0)
        fwrite(data + 1, 1, size - 1, file);
    for (size_t at = 1; at + 2 <= size && data[0] % 2;) {
        size_t length = TP_MIN(data[at] | (size_t)data[at + 1] << 8, size - at - 2);
        write_frame(file, data + at + 2, length);
        at += 2 + length;
    }
    fclose(file);
}

void tp_fuzz_command(const char *const *arguments)
{
    size_t index = 0;
    while (strcmp(tp_command_names[index], arguments[0]) != 0)
        index++;
    const struct tp_command *command = tp_commands[index];
    struct tp_invocation invocation;
    if (tp_parse_options(command, arguments + 1, &invocation) != TP_EXIT_OK ||
        command->run(&invocation) > TP_EXIT_FAILED)
        abort();
    tp_invocation_release(&invocation);
    tp_free_temporaries();
}
