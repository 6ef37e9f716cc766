#include "agent/core/imports.h"

#include "agent/core/arch.h"
#include "agent/core/bytes.h"
#include "agent/core/libraries.h"
#include "agent/core/log.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

// NOLINTBEGIN(performance-no-int-to-ptr): ELF tables give addresses as integers.

struct importer {
    uintptr_t base;
    const ElfW(Dyn) * dynamic;
    // The pages that the loader made read-only after relocating them.
    uintptr_t sealed_start;
    uintptr_t sealed_end;
    const struct tp_import_rule *rule;
    // An offset into the list of names.
    size_t name;
};

struct importers {
    const struct tp_import_rule *rule;
    struct tp_bytes list;
    struct tp_bytes names;
};

static uintptr_t dynamic_value(const struct importer *importer, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = importer->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

// The loader has already added the base to these, except in a read-only dynamic section such as the vDSO's.
static const void *dynamic_table(const struct importer *importer, ElfW(Sxword) tag)
{
    uintptr_t address = dynamic_value(importer, tag);
    return (const void *)(address && address < importer->base ? address + importer->base : address);
}

static bool needs_file(const struct importer *importer)
{
    const char *strings = dynamic_table(importer, DT_STRTAB);
    for (const ElfW(Dyn) *entry = importer->dynamic; strings && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED &&
            importer->rule->needs_file(tp_base_name(strings + entry->d_un.d_val)))
            return true;
    return false;
}

static int list_importer(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct importers *found = argument;
    struct importer importer = {.base = object->dlpi_addr, .rule = found->rule, .name = found->names.size};
    uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            importer.dynamic = (const ElfW(Dyn) *)start;
        if (segment->p_type == PT_GNU_RELRO) {
            importer.sealed_start = start & page_mask;
            importer.sealed_end = (start + segment->p_memsz) & page_mask;
        }
    }
    const struct tp_import_rule *rule = found->rule;
    if (importer.dynamic && ((rule->is_file && rule->is_file(tp_base_name(object->dlpi_name))) ||
                             (rule->needs_file && needs_file(&importer)))) {
        tp_bytes_append(&found->list, &importer, sizeof importer);
        tp_bytes_append_text(&found->names, object->dlpi_name);
    }
    return 0;
}

static void overwrite(const struct importer *importer, uintptr_t address, uintptr_t value)
{
    _Atomic uintptr_t *slot = (_Atomic uintptr_t *)address;
    if (tp_load_relaxed(slot) == value)
        return;
    size_t page_size = (size_t)getpagesize();
    void *page = (void *)(address & ~(page_size - 1));
    bool sealed = address >= importer->sealed_start && address < importer->sealed_end;
    if (sealed && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) {
        tp_warn_once("cannot redirect a library's calls (%m): %s", importer->rule->loss);
        return;
    }
    atomic_store(slot, value);
    if (sealed)
        mprotect(page, page_size, PROT_READ);
}

static void redirect_relocations(const struct importer *importer, const ElfW(Rela) * relocations,
                                 size_t first, size_t bytes)
{
    const ElfW(Sym) *symbols = dynamic_table(importer, DT_SYMTAB);
    const char *strings = dynamic_table(importer, DT_STRTAB);
    for (size_t i = first; relocations && symbols && strings && i < bytes / sizeof *relocations; i++) {
        uint64_t type = ELF64_R_TYPE(relocations[i].r_info);
        if (type != TP_RELOCATION_CALL && type != TP_RELOCATION_ADDRESS)
            continue;
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        for (const struct tp_redirect *to = importer->rule->redirects;
             symbol->st_shndx == SHN_UNDEF && to->name; to++)
            if (strings[symbol->st_name] == to->name[0] && strcmp(strings + symbol->st_name, to->name) == 0)
                overwrite(importer, importer->base + relocations[i].r_offset, (uintptr_t)to->replacement);
    }
}

// Opening the library waits for a load in progress, which would overwrite our entries, and keeps it loaded.
static void redirect_library(const struct importer *importer, const char *name)
{
    void *library = dlopen(*name ? name : NULL, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map = NULL;
    if (!library)
        return;
    if (dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) == 0 && map->l_ld == importer->dynamic &&
        (!importer->rule->accepts || importer->rule->accepts(library))) {
        redirect_relocations(importer, dynamic_table(importer, DT_JMPREL), 0,
                             dynamic_value(importer, DT_PLTRELSZ));
        redirect_relocations(importer, dynamic_table(importer, DT_RELA),
                             dynamic_value(importer, DT_RELACOUNT), dynamic_value(importer, DT_RELASZ));
    }
    dlclose(library);
}

// NOLINTEND(performance-no-int-to-ptr)

void tp_redirect_imports(const struct tp_import_rule *rule)
{
    struct importers found = {.rule = rule};
    tp_walk_libraries(list_importer, &found);
    const struct importer *list = (const struct importer *)found.list.data;
    if (found.list.failed || found.names.failed)
        tp_warn_once("out of memory: %s", rule->loss);
    else
        for (size_t i = 0; i < found.list.size / sizeof *list; i++)
            redirect_library(&list[i], (const char *)found.names.data + list[i].name);
    tp_bytes_free(&found.list);
    tp_bytes_free(&found.names);
}
