// The agent's own parsers. An input of the form NAME=VALUE, one a line, sets variables. Every input is also
// tried as text, as a file of device code, and as the content of well-formed images.
#include "agent/core/files.h"
#include "agent/core/settings.h"
#include "agent/driver/images.h"
#include "common/utf8.h"
#include "tests/fuzz/harness.h"

#include <elf.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_VARIABLES = 16,
};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static char *text_of(const uint8_t *data, size_t size)
{
    char *text = strndup(size ? (const char *)data : "", size);
    require(text);
    return text;
}

static void try_settings(char *lines)
{
    // Not setenv, which keeps every value for ever.
    char *variables[MAX_VARIABLES + 1] = {0};
    for (size_t i = 0; i < MAX_VARIABLES && lines; i++)
        variables[i] = strsep(&lines, "\n");
    char **original = environ;
    environ = variables;
    struct tp_settings settings;
    tp_settings_read(&settings);
    require(tp_settings_want_nvtx() == (!settings.off && (settings.collectors & TP_COLLECT_NVTX)));
    environ = original;

    require(settings.budget >= 0 && settings.budget <= 1 && settings.umask <= 077);
    require(settings.max_disk >= 64 << 10 && settings.collectors < 1U << TP_COLLECTOR_COUNT);
    for (size_t i = 0; i < settings.kernel_globs.count; i++)
        require(*settings.kernel_globs.items[i] && !strchr(settings.kernel_globs.items[i], ','));
    for (size_t i = 0; i < settings.labels.count; i++) {
        const char *key = settings.labels.items[i];
        require(*key && !strchr(key, '='));
    }
    tp_settings_free(&settings);
}

// By the C library's judgement.
static bool is_valid_utf8(char *text)
{
    static iconv_t converter;
    converter = converter ? converter : iconv_open("UTF-16LE", "UTF-8");
    size_t left = strlen(text);
    size_t room = 2 * left + 1;
    char *wide = malloc(room);
    char *out = wide;
    bool valid = iconv(converter, &text, &left, &out, &room) != (size_t)-1;
    free(wide);
    return valid;
}

static void try_text(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size);
    bool was_valid = is_valid_utf8(text);
    size_t length = strlen(text);
    tp_utf8_repair(text);
    require(strlen(text) == length && is_valid_utf8(text));
    require(!length || was_valid == (memcmp(text, data, length) == 0));
    free(text);

    for (size_t i = 0; i + 3 <= size; i++) {
        uint32_t character = 0;
        memcpy(&character, data + i, 3);
        char bytes[TP_MAX_UTF8_BYTES + 1] = "";
        require(tp_utf8_encode(character, bytes) == strlen(bytes));
        require(is_valid_utf8(bytes) == (character < 0xd800 || character > 0xdfff));
    }
}

static void try_file(const uint8_t *data, size_t size)
{
    int file = open("image", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(file >= 0 && tp_write_all(file, data, size) && close(file) == 0);
    struct tp_bytes storage = {0};
    struct tp_image image = tp_image_in_file("image", &storage);
    require(image.data && image.size == size && (!size || memcmp(image.data, data, size) == 0));
    require(!tp_cubin_embeds_ptx(image.data, image.size) || memchr(image.data, '.', image.size));
    tp_bytes_free(&storage);
}

// An exact allocation lets AddressSanitizer see a read past the end.
static void *measured_image(const void *header, size_t header_size, const uint8_t *data, size_t size)
{
    uint8_t *code = malloc(header_size + size);
    require(code);
    memcpy(code, header, header_size);
    if (size)
        memcpy(code + header_size, data, size);
    struct tp_image image = tp_image_in_memory(code);
    require(image.data == code && image.size == header_size + size);
    return code;
}

static void try_images(const uint8_t *data, size_t size)
{
    uint16_t entries = (uint16_t)tp_min(size / sizeof(Elf64_Shdr), UINT16_MAX);
    Elf64_Ehdr cubin = {.e_ident = ELFMAG, .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = entries};
    cubin.e_shoff = sizeof cubin + size - entries * sizeof(Elf64_Shdr);
    free(measured_image(&cubin, sizeof cubin, data, size));

    const uint64_t fat_header[] = {0x00100001ba55ed50, size};
    void *fat_binary = measured_image(fat_header, sizeof fat_header, data, size);
    const uint64_t wrapper[] = {0x1466243b1, (uintptr_t)fat_binary};
    require(tp_image_in_memory(wrapper).size == sizeof fat_header + size);
    free(fat_binary);

    char *ptx = text_of(data, size);
    if (*ptx == '.' || *ptx == '/' || !*ptx)
        require(tp_image_in_memory(ptx).size == strlen(ptx));
    free(ptx);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *lines = text_of(data, size);
    try_settings(lines);
    free(lines);
    try_text(data, size);
    try_file(data, size);
    try_images(data, size);
    return 0;
}
