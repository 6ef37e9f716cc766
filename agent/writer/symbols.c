// Names native frames from the symbol table of their file. Not dladdr: it misses static functions, and scans
// a whole table for each address while holding the loader's lock. Not mmap: a file cut short would kill the
// program.
#include "agent/core/files.h"
#include "agent/writer/locations.h"
#include "proto/hash.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SYMBOLS_PER_READ = 2048,
    MAX_SYMBOL_BYTES = 2048,
};

struct match {
    uint32_t name;
    bool is_global;
};

static bool read_at(int file, void *to, size_t size, uint64_t offset)
{
    return pread(file, to, size, (off_t)offset) == (ssize_t)size;
}

static bool read_section(int file, const Elf64_Ehdr *header, unsigned index, Elf64_Shdr *section)
{
    return index < header->e_shnum &&
           read_at(file, section, sizeof *section, header->e_shoff + index * sizeof *section);
}

// The full table if the file has one, else the exported symbols.
static bool find_tables(int file, uint64_t expected_hash, Elf64_Shdr *symbols, Elf64_Shdr *names)
{
    union {
        Elf64_Ehdr header;
        uint8_t bytes[TP_FILE_HASH_BYTES];
    } start;
    if (!read_at(file, &start, sizeof start, 0) || XXH3_64bits(&start, sizeof start) != expected_hash)
        return false;
    symbols->sh_type = SHT_NULL;
    Elf64_Shdr section;
    for (unsigned i = 0; symbols->sh_type != SHT_SYMTAB && read_section(file, &start.header, i, &section);
         i++)
        if (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM)
            *symbols = section;
    return symbols->sh_type != SHT_NULL && read_section(file, &start.header, symbols->sh_link, names);
}

static void match_symbol(const Elf64_Sym *symbol, struct tp_location_fields *const *locations, size_t count,
                         struct match *matches)
{
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
        return;
    // A return address lies just past its call, so it may equal a function's end but not its start.
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (locations[middle]->frame.position <= symbol->st_value)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && locations[low]->frame.position - symbol->st_value <= symbol->st_size; low++)
        if (!matches[low].is_global)
            matches[low] = (struct match){symbol->st_name, ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL};
}

void tp_find_symbols(const char *path, struct tp_location_fields *const *locations, size_t count)
{
    Elf64_Shdr table;
    Elf64_Shdr names;
    struct match *matches = calloc(count, sizeof *matches);
    int file = matches ? tp_open_regular(AT_FDCWD, path, 0, NULL) : -1;
    if (file < 0 || !find_tables(file, locations[0]->frame.file_hash, &table, &names))
        goto done;

    Elf64_Sym symbols[SYMBOLS_PER_READ];
    for (uint64_t done = 0; done < table.sh_size; done += sizeof symbols) {
        size_t size = tp_min(sizeof symbols, table.sh_size - done);
        if (!read_at(file, symbols, size, table.sh_offset + done))
            goto done;
        for (size_t i = 0; i < size / sizeof *symbols; i++)
            match_symbol(&symbols[i], locations, count, matches);
    }
    for (size_t i = 0; i < count; i++) {
        char name[MAX_SYMBOL_BYTES];
        ssize_t size =
            matches[i].name ? pread(file, name, sizeof name, (off_t)(names.sh_offset + matches[i].name)) : 0;
        if (size > 0)
            locations[i]->detail = strndup(name, (size_t)size);
    }
done:
    if (file >= 0)
        close(file);
    free(matches);
}
