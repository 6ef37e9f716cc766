#include "converters/kernel/addresses.h"

#include <elfutils/libdw.h>
#include <endian.h>
#include <gelf.h>

#include "converters/knowledge/naming.h"

// Every function of a cubin starts at address 0 until it is loaded. The wanted one is moved here.
#define FUNCTION_ADDRESS (UINT64_C(1) << 40)

enum {
    MAX_INLINING = 64,
};

struct tp_origin tp_inlined_origin(struct tp_origin callee, struct tp_origin caller)
{
    bool is_own = callee.file && !strstr(callee.file, "/include/") &&
                  tp_is_user_call(&(struct tp_call){
                      .function = "", .file = callee.file, .source = "", .line = callee.line});
    caller.spot = callee.file ? callee.spot : caller.spot;
    return is_own || !caller.file ? callee : caller;
}

static Elf_Scn *find_section(Elf *elf, const char *wanted, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (name && strcmp(name, wanted) == 0)
            return section;
    }
    return NULL;
}

static bool read_relocation(Elf_Data *data, size_t index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (data->d_type == ELF_T_RELA)
        return gelf_getrela(data, (int)index, relocation);
    if (!gelf_getrel(data, (int)index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

static void relocate(Elf *elf, Elf_Scn *relocations, const char *symbol, Elf_Data *lines)
{
    GElf_Shdr header, symbols_header;
    Elf_Scn *symbols = gelf_getshdr(relocations, &header) ? elf_getscn(elf, header.sh_link) : NULL;
    Elf_Data *data = elf_getdata(relocations, NULL);
    if (!data || !gelf_getshdr(symbols, &symbols_header))
        return;
    GElf_Rela relocation;
    for (size_t i = 0; read_relocation(data, i, &relocation); i++) {
        GElf_Sym target;
        const char *name =
            gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation.r_info), &target)
                ? elf_strptr(elf, symbols_header.sh_link, target.st_name)
                : NULL;
        uint64_t address = htole64(FUNCTION_ADDRESS + (uint64_t)relocation.r_addend);
        if (name && strcmp(name, symbol) == 0 && lines->d_size >= sizeof address &&
            relocation.r_offset <= lines->d_size - sizeof address)
            memcpy((char *)lines->d_buf + relocation.r_offset, &address, sizeof address);
    }
}

// libdw reads only the section called .debug_line, so the table of PTX lines swaps names with it.
static bool prepare(Elf *elf, const char *symbol, enum tp_line_language language)
{
    GElf_Shdr header, other_header;
    Elf_Scn *table = find_section(elf, ".debug_line", &header);
    if (table && language == TP_LINES_OF_PTX) {
        Elf_Scn *other = find_section(elf, ".nv_debug_line_sass", &other_header);
        if (!other)
            return false;
        GElf_Word name = header.sh_name;
        header.sh_name = other_header.sh_name;
        other_header.sh_name = name;
        table = gelf_update_shdr(table, &header) && gelf_update_shdr(other, &other_header) ? other : NULL;
    }
    Elf_Data *lines = elf_getdata(table, NULL);
    if (!lines || !lines->d_buf)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
            header.sh_info == elf_ndxscn(table))
            relocate(elf, section, symbol, lines);
    return true;
}

static struct tp_origin origin_of(struct tp_names *names, Dwarf_Lines *lines, Dwarf_Line *line)
{
    struct tp_origin origin = {0};
    for (size_t depth = 0; line && depth < MAX_INLINING; depth++, line = dwarf_linecontext(lines, line)) {
        const char *file = dwarf_linesrc(line, NULL, NULL);
        int number = 0, column = 0;
        dwarf_linecol(line, &column);
        if (dwarf_lineno(line, &number) == 0 && number > 0)
            origin = tp_inlined_origin(origin, tp_origin_of(tp_names_text(names, file ? file : ""),
                                                            (uint64_t)number, (uint64_t)column));
    }
    return origin;
}

static void add_rows(struct tp_names *names, Dwarf_Lines *lines, size_t count, struct tp_address_table *table)
{
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        Dwarf_Addr address;
        bool is_end;
        if (dwarf_lineaddr(line, &address) == 0 && address >= FUNCTION_ADDRESS &&
            dwarf_lineendsequence(line, &is_end) == 0)
            TP_PUSH(table->rows,
                    (struct tp_address_row){address - FUNCTION_ADDRESS,
                                            is_end ? (struct tp_origin){0} : origin_of(names, lines, line)});
    }
}

struct tp_address_table tp_read_address_table(struct tp_names *names, const char *cubin, size_t size,
                                              const char *symbol, enum tp_line_language language)
{
    struct tp_address_table table = {0};
    char *image = tp_memdup(cubin, size);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(image, size);
    bool is_ready = elf_kind(elf) == ELF_K_ELF && prepare(elf, symbol, language);
    Dwarf *dwarf = is_ready ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_CU *unit = NULL;
    Dwarf_Lines *lines;
    size_t count;
    for (Dwarf_Off offset = 0;
         dwarf && !table.rows.count &&
         dwarf_next_lines(dwarf, offset, &offset, &unit, NULL, NULL, &lines, &count) == 0;)
        add_rows(names, lines, count, &table);
    dwarf_end(dwarf);
    elf_end(elf);
    free(image);
    return table;
}

struct tp_origin tp_origin_at(const struct tp_address_table *table, uint64_t offset)
{
    size_t after;
    TP_FIRST_WHERE(after, table->rows.count, table->rows.items[after].offset > offset);
    return after ? table->rows.items[after - 1].origin : (struct tp_origin){0};
}
