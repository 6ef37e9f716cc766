#include "agent/driver/images.h"

#include "agent/core/files.h"

#include <elf.h>
#include <fcntl.h>

#define FAT_BINARY_MAGIC 0xba55ed50
#define WRAPPER_MAGIC 0x466243b1

// How the CUDA runtime passes the code that nvcc embedded.
struct wrapper {
    uint32_t magic;
    uint32_t version;
    const void *fat_binary;
};

struct fat_binary_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t content_size;
};

// Compares no further than a NUL, so a short PTX string is safe.
static bool has_magic(const void *code, uint32_t magic)
{
    return code && strncmp(code, (const char *)&magic, sizeof magic) == 0;
}

static size_t fat_binary_size(const void *code)
{
    struct fat_binary_header header = {0};
    if (has_magic(code, FAT_BINARY_MAGIC))
        memcpy(&header, code, sizeof header);
    return header.header_size + header.content_size;
}

// The two header tables come last in a cubin.
static size_t cubin_size(const void *code)
{
    Elf64_Ehdr header;
    memcpy(&header, code, sizeof header);
    return tp_max(header.e_shoff + (size_t)header.e_shnum * header.e_shentsize,
                  header.e_phoff + (size_t)header.e_phnum * header.e_phentsize);
}

struct tp_image tp_image_in_memory(const void *code)
{
    if (has_magic(code, WRAPPER_MAGIC)) {
        struct wrapper wrapper;
        memcpy(&wrapper, code, sizeof wrapper);
        return (struct tp_image){NULL, fat_binary_size(wrapper.fat_binary)};
    }
    size_t size = has_magic(code, FAT_BINARY_MAGIC) ? fat_binary_size(code)
                  : tp_starts_with(code, ELFMAG)    ? cubin_size(code)
                                                    : strlen(code);
    return (struct tp_image){size <= TP_MAX_IMAGE_BYTES ? code : NULL, size};
}

struct tp_image tp_image_in_file(const char *path, struct tp_bytes *storage)
{
    if (tp_read_file(AT_FDCWD, path, 0, TP_MAX_IMAGE_BYTES, storage))
        return (struct tp_image){storage->data, storage->size};
    struct stat status;
    return (struct tp_image){NULL, stat(path, &status) == 0 ? (size_t)status.st_size : 0};
}

bool tp_cubin_embeds_ptx(const void *cubin, size_t size)
{
    static const char section[] = ".nv_debug_ptx_txt";
    return memmem(cubin, size, section, strlen(section));
}
