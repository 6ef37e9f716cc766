#include "converters/kernel/cubin.h"

#include "converters/util/memory.h"
#include "converters/util/program.h"
#include "converters/util/text.h"

#include <gelf.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    NVDISASM_SECONDS = 120,
};

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

// The section holds each line with a NUL for its newline.
static char *section_lines(const char *cubin, size_t size, const GElf_Shdr *section)
{
    if (section->sh_offset > size || section->sh_size > size - section->sh_offset || !section->sh_size)
        return NULL;
    char *text = tp_memdup(cubin + section->sh_offset, section->sh_size);
    for (size_t i = 0; i < section->sh_size; i++)
        if (!text[i])
            text[i] = '\n';
    return text;
}

char *tp_cubin_ptx(char *cubin, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    Elf *elf = elf_memory(cubin, size);
    char *ptx = NULL;
    size_t names;
    if (elf_kind(elf) == ELF_K_ELF && elf_getshdrstrndx(elf, &names) == 0) {
        for (Elf_Scn *section = NULL; !ptx && (section = elf_nextscn(elf, section));) {
            GElf_Shdr header;
            const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
            if (name && tp_starts_with(name, ".nv_debug_ptx_txt"))
                ptx = section_lines(cubin, size, &header);
        }
    }
    elf_end(elf);
    return ptx;
}

char *tp_find_nvdisasm(void)
{
    const char *named = getenv("TRITON_NVDISASM_PATH");
    if (named && access(named, X_OK) == 0)
        return tp_strdup(named);
    char *path = tp_find_program("nvdisasm");
    if (path)
        return path;
    const char *toolkit = getenv("CUDA_HOME");
    path = tp_sprintf("%s/bin/nvdisasm", toolkit ? toolkit : "/usr/local/cuda");
    if (access(path, X_OK) == 0)
        return path;
    free(path);
    return NULL;
}

static char *function_listing(const char *listing, const char *function)
{
    char *label = tp_sprintf("\n.text.%s:\n", function);
    const char *line = strstr(listing, label);
    struct tp_buffer sass = {0};
    if (line) {
        line += strlen(label);
        tp_buffer_printf(&sass, "Function:%s\n", function);
    }
    free(label);
    if (!line)
        return NULL;
    while (*line) {
        const char *first = line + strspn(line, " \t");
        if (tp_starts_with(first, ".headerflags") || tp_starts_with(line, "//--------------------- .text."))
            break;
        const char *end = strchrnul(line, '\n');
        const char *last = end;
        while (last > line && (last[-1] == ' ' || last[-1] == '\t'))
            last--;
        tp_buffer_add(&sass, line, (size_t)(last - line));
        tp_buffer_char(&sass, '\n');
        line = end + (*end == '\n');
    }
    tp_buffer_char(&sass, '\n');
    return tp_buffer_take(&sass);
}

char *tp_cubin_sass(const char *nvdisasm, const char *cubin, size_t size, const char *function)
{
    int file = memfd_create("cubin", MFD_CLOEXEC);
    if (file < 0)
        return NULL;
    const char *arguments[] = {nvdisasm, "-c", "-gp", "-g", "-gi", "/dev/stdin", NULL};
    struct tp_buffer listing = {0};
    char *sass = NULL;
    if (pwrite(file, cubin, size, 0) == (ssize_t)size &&
        tp_capture_program(arguments, NULL, file, NVDISASM_SECONDS, &listing) == 0)
        sass = function_listing(tp_buffer_string(&listing), function);
    close(file);
    tp_buffer_release(&listing);
    return sass;
}
