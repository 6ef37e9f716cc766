#include "tests/fake/cuda/image.h"

#include <elf.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// The records of a cubin's .nv.info.KERNEL section.
enum {
    INFO_FORMAT_SIZED = 4,
    INFO_PARAMETER = 0x17,
    PARAMETER_SIZE_SHIFT = 18,
};

struct info_header {
    uint8_t format, attribute;
    uint16_t size;
};

struct parameter_info {
    uint32_t index;
    uint16_t ordinal, offset;
    uint32_t size_and_flags;
};

static bool starts_with(const void *code, uint32_t magic)
{
    return memcmp(code, &magic, sizeof magic) == 0;
}

// Compiles PTX to a synthetic cubin that holds its text.
static CUresult image_from_ptx(struct image *image, const char *text)
{
    Elf64_Ehdr header = {.e_ident = ELFMAG, .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 1};
    header.e_shoff = sizeof header + strlen(text) + 1;
    image->size = header.e_shoff + header.e_shentsize;
    image->cubin = calloc(1, image->size);
    if (!image->cubin)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memcpy(mempcpy(image->cubin, &header, sizeof header), text, strlen(text) + 1);
    return CUDA_SUCCESS;
}

CUresult image_from_memory(struct image *image, const void *code)
{
    if (!code)
        return CUDA_ERROR_INVALID_VALUE;
    if (starts_with(code, FAKE_WRAPPER_MAGIC))
        code = ((const struct fake_wrapper *)code)->fatbin;
    if (starts_with(code, FAKE_FATBIN_MAGIC))
        code = (const struct fake_fatbin *)code + 1;
    if (memcmp(code, ELFMAG, SELFMAG) != 0)
        return strstr(code, ".version") ? image_from_ptx(image, code) : CUDA_ERROR_INVALID_IMAGE;
    Elf64_Ehdr header;
    memcpy(&header, code, sizeof header);
    size_t sections_end = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
    size_t segments_end = header.e_phoff + (size_t)header.e_phnum * header.e_phentsize;
    image->size = sections_end > segments_end ? sections_end : segments_end;
    image->cubin = malloc(image->size);
    if (!image->cubin)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memcpy(image->cubin, code, image->size);
    return CUDA_SUCCESS;
}

CUresult image_from_file(struct image *image, const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return CUDA_ERROR_FILE_NOT_FOUND;
    struct stat status;
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    void *code = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (code == MAP_FAILED)
        return CUDA_ERROR_INVALID_IMAGE;
    CUresult result = image_from_memory(image, code);
    munmap(code, size);
    return result;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(left, right);
}

// Activity records point to their kernel's name, also after its module is gone.
static const char *intern(const char *name)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *names;
    pthread_mutex_lock(&lock);
    const char **found = tfind(name, &names, compare_names);
    if (!found)
        found = tsearch(strdup(name), &names, compare_names);
    const char *interned = *found;
    pthread_mutex_unlock(&lock);
    return interned;
}

static void set_parameter(CUfunction function, uint32_t ordinal, uint16_t offset, uint32_t size)
{
    if (ordinal >= MAX_PARAMETERS)
        fake_misuse("too many kernel parameters");
    function->parameters[ordinal].offset = offset;
    function->parameters[ordinal].size = (uint16_t)size;
    if (ordinal >= function->parameter_count)
        function->parameter_count = ordinal + 1;
}

static void read_parameters(CUfunction function, const char *at, const char *end)
{
    while (at < end) {
        struct info_header header;
        memcpy(&header, at, sizeof header);
        at += sizeof header;
        if (header.attribute == INFO_PARAMETER) {
            struct parameter_info info;
            memcpy(&info, at, sizeof info);
            set_parameter(function, info.ordinal, info.offset, info.size_and_flags >> PARAMETER_SIZE_SHIFT);
        }
        if (header.format == INFO_FORMAT_SIZED)
            at += header.size;
    }
}

static Elf64_Shdr section_at(const struct image *image, size_t index)
{
    Elf64_Shdr section;
    memcpy(&section, image->cubin + ((Elf64_Ehdr *)image->cubin)->e_shoff + index * sizeof section,
           sizeof section);
    return section;
}

CUresult image_find_kernel(const struct image *image, const char *name, CUfunction function)
{
    static const char prefix[] = ".nv.info.";
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image->cubin;
    function->name = intern(name);
    function->synthetic = header->e_shnum == 1;
    if (function->synthetic) {
        set_parameter(function, 0, 0, sizeof(uint64_t));
        set_parameter(function, 1, sizeof(uint64_t), sizeof(uint32_t));
        return CUDA_SUCCESS;
    }
    const char *titles = image->cubin + section_at(image, header->e_shstrndx).sh_offset;
    for (size_t i = 0; i < header->e_shnum; i++) {
        Elf64_Shdr section = section_at(image, i);
        const char *title = titles + section.sh_name;
        if (strncmp(title, prefix, strlen(prefix)) == 0 && strcmp(title + strlen(prefix), name) == 0) {
            const char *records = image->cubin + section.sh_offset;
            read_parameters(function, records, records + section.sh_size);
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}
