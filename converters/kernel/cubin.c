// A cubin is an ELF file. With line information it has two DWARF line tables, which lead from an
// instruction's address to a line of source and to a line of the PTX that another section holds. libdw reads
// them once this file has applied their relocations, as a loader would.
#include "converters/kernel/cubin.h"

#include "common/glob.h"
#include "converters/knowledge/gpus.h"
#include "converters/knowledge/naming.h"
#include "converters/util/program.h"

#include <elfutils/libdw.h>
#include <endian.h>
#include <gelf.h>
#include <sys/mman.h>
#include <unistd.h>

// Every function of a cubin starts at address 0 until it is loaded. The wanted one is moved here.
#define FUNCTION_ADDRESS (UINT64_C(1) << 40)

enum {
    NVDISASM_SECONDS = 120,
    MAX_INLINING = 64,
};

// Before any thread starts.
__attribute__((constructor)) static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

// The first one after `section`, which may be NULL, whose name matches the glob.
static Elf_Scn *find_section(Elf *elf, Elf_Scn *section, const char *glob, GElf_Shdr *header)
{
    size_t names;
    if (elf_kind(elf) != ELF_K_ELF || elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    while ((section = elf_nextscn(elf, section))) {
        const char *name = gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (name && tp_glob_match(glob, name))
            return section;
    }
    return NULL;
}

char *tp_cubin_ptx(char *cubin, size_t size)
{
    Elf *elf = elf_memory(cubin, size);
    char *ptx = NULL;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; !ptx && (section = find_section(elf, section, TP_PTX_SECTIONS, &header));)
        if (header.sh_size && header.sh_offset <= size && header.sh_size <= size - header.sh_offset)
            ptx = tp_memdup(cubin + header.sh_offset, header.sh_size);
    elf_end(elf);
    // The section holds each line with a NUL for its newline.
    for (size_t i = 0; ptx && i < header.sh_size; i++)
        if (!ptx[i])
            ptx[i] = '\n';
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
    TP_FREED char *installed = tp_sprintf("%s/bin/nvdisasm", toolkit ? toolkit : "/usr/local/cuda");
    return access(installed, X_OK) == 0 ? tp_strdup(installed) : NULL;
}

static char *function_listing(const char *listing, const char *function)
{
    TP_FREED char *label = tp_sprintf("\n.text.%s:\n", function);
    const char *line = strstr(listing, label);
    if (!line)
        return NULL;
    struct tp_buffer sass = {0};
    tp_buffer_printf(&sass, "Function:%s\n", function);
    for (line += strlen(label); *line;) {
        const char *first = line + strspn(line, " \t");
        if (tp_starts_with(first, ".headerflags") || tp_starts_with(line, "//--------------------- .text."))
            break;
        const char *end = strchrnul(line, '\n');
        const char *last = end;
        while (last > line && (last[-1] == ' ' || last[-1] == '\t'))
            last--;
        tp_buffer_printf(&sass, "%.*s\n", (int)(last - line), line);
        line = end + (*end == '\n');
    }
    tp_buffer_char(&sass, '\n');
    return tp_buffer_take(&sass);
}

char *tp_cubin_sass(const char *nvdisasm, const char *cubin, size_t size, const char *function)
{
    TP_CLOSED int file = memfd_create("cubin", MFD_CLOEXEC);
    const char *arguments[] = {nvdisasm, "-c", "-gp", "-g", "-gi", "/dev/stdin", NULL};
    TP_SCOPED(tp_buffer) listing = {0};
    bool listed = file >= 0 && pwrite(file, cubin, size, 0) == (ssize_t)size &&
                  tp_capture_program(arguments, file, NVDISASM_SECONDS, &listing) == 0;
    return listed ? function_listing(tp_buffer_string(&listing), function) : NULL;
}

struct tp_origin tp_inlined_origin(struct tp_origin callee, struct tp_origin caller)
{
    bool is_own = callee.file && !strstr(callee.file, TP_HEADER_FOLDER) &&
                  tp_is_user_call(&(struct tp_call){
                      .function = "", .file = callee.file, .source = "", .line = callee.line});
    caller.expression = callee.file ? callee.expression : caller.expression;
    return is_own || !caller.file ? callee : caller;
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
static bool prepare(Elf *elf, const char *symbol, bool of_ptx)
{
    GElf_Shdr header, other_header;
    Elf_Scn *table = find_section(elf, NULL, ".debug_line", &header);
    if (table && of_ptx) {
        Elf_Scn *other = find_section(elf, NULL, TP_PTX_LINES_SECTION, &other_header);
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

static void add_row(tp_address_table *table, struct tp_names *names, Dwarf_Lines *lines, Dwarf_Line *line)
{
    Dwarf_Addr address;
    bool is_end;
    if (dwarf_lineaddr(line, &address) || address < FUNCTION_ADDRESS || dwarf_lineendsequence(line, &is_end))
        return;
    struct tp_origin origin = origin_of(names, lines, is_end ? NULL : line);
    TP_PUSH(*table, (struct tp_address_row){address - FUNCTION_ADDRESS, origin});
}

tp_address_table tp_cubin_lines(struct tp_names *names, const char *cubin, size_t size, const char *symbol,
                                bool of_ptx)
{
    TP_FREED char *image = cubin ? tp_memdup(cubin, size) : NULL;
    Elf *elf = elf_memory(image, size);
    Dwarf *dwarf = prepare(elf, symbol, of_ptx) ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    tp_address_table table = {0};
    Dwarf_Off offset = 0;
    Dwarf_CU *unit = NULL;
    Dwarf_Lines *lines;
    size_t count;
    while (dwarf && !table.count &&
           !dwarf_next_lines(dwarf, offset, &offset, &unit, NULL, NULL, &lines, &count))
        for (size_t i = 0; i < count; i++)
            add_row(&table, names, lines, dwarf_onesrcline(lines, i));
    dwarf_end(dwarf);
    elf_end(elf);
    return table;
}

struct tp_origin tp_origin_at(const tp_address_table *table, uint64_t offset)
{
    size_t after;
    TP_FIRST_WHERE(after, table->count, table->items[after].offset > offset);
    return after ? table->items[after - 1].origin : (struct tp_origin){0};
}
