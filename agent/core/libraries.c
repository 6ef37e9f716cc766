#include "agent/core/libraries.h"

#include "agent/core/worker.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

// Counters with deadlines, not a lock: a walk can be waiting for a thread of the program that needs the
// forking one.
#define PATIENCE TP_SECOND
#define PAUSE (TP_MILLISECOND / 20)

static struct {
    atomic_uint walks;
    atomic_uint forks;
} under_way;

void tp_walk_libraries(int (*visit)(struct dl_phdr_info *object, size_t size, void *argument), void *argument)
{
    uint64_t deadline_ns = tp_now() + PATIENCE;
    atomic_fetch_add(&under_way.walks, 1);
    while (atomic_load(&under_way.forks) && tp_now() < deadline_ns) {
        atomic_fetch_sub(&under_way.walks, 1);
        tp_sleep(PAUSE);
        atomic_fetch_add(&under_way.walks, 1);
    }
    dl_iterate_phdr(visit, argument);
    atomic_fetch_sub(&under_way.walks, 1);
}

#if __GLIBC_PREREQ(2, 35)
// NULL on glibc 2.34, as in RHEL 9.
static __typeof__(_dl_find_object) *glibc_find_object;

struct search {
    uintptr_t address;
    struct dl_find_object *found;
};

static int find_unwind_table(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    const struct search *search = argument;
    bool holds_address = false;
    uintptr_t table = 0;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        holds_address |= segment->p_type == PT_LOAD && search->address - start < segment->p_memsz;
        table = segment->p_type == DLFO_EH_SEGMENT_TYPE ? start : table;
    }
    if (holds_address)
        search->found->dlfo_eh_frame = (void *)table; // NOLINT(performance-no-int-to-ptr)
    return holds_address;
}

// libgcc's unwinder links to this one, and needs only the table. Linking glibc's would require 2.35.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((used)) int _dl_find_object(void *address, struct dl_find_object *found)
{
    if (glibc_find_object)
        return glibc_find_object(address, found);
    *found = (struct dl_find_object){0};
    tp_walk_libraries(find_unwind_table, &(struct search){(uintptr_t)address, found});
    return found->dlfo_eh_frame ? 0 : -1;
}
#endif

void tp_libraries_start(void)
{
#if __GLIBC_PREREQ(2, 35)
    glibc_find_object = dlsym(RTLD_DEFAULT, "_dl_find_object");
#endif
}

bool tp_find_library(const void *address, struct dl_phdr_info *object)
{
    *object = (struct dl_phdr_info){0};
#if __GLIBC_PREREQ(2, 35)
    struct dl_find_object found;
    if (!glibc_find_object)
        return false;
    if (glibc_find_object((void *)address, &found) != 0)
        return true;
    object->dlpi_addr = found.dlfo_link_map->l_addr;
    object->dlpi_name = found.dlfo_link_map->l_name;
    const ElfW(Ehdr) *header = found.dlfo_map_start;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0) {
        // A patched library may have its table of segments beyond the first page.
        if (header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > (size_t)getpagesize())
            return false;
        object->dlpi_phdr = (const ElfW(Phdr) *)((const char *)header + header->e_phoff);
        object->dlpi_phnum = header->e_phnum;
        return true;
    }
    // An executable with gaps is found one segment at a time.
    object->dlpi_phdr = (const ElfW(Phdr) *)getauxval(AT_PHDR); // NOLINT(performance-no-int-to-ptr)
    object->dlpi_phnum = (ElfW(Half))getauxval(AT_PHNUM);
    return !object->dlpi_name[0];
#else
    (void)address;
    return false;
#endif
}

const char *tp_library_path(void *library)
{
    struct link_map *map = NULL;
    return dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) == 0 ? map->l_name : "";
}

// glibc frees a message at the call after the one that returned it, or else late in the thread's end, where
// LeakSanitizer would blame the program for it.
void tp_clear_loader_error(void)
{
    dlerror();
    dlerror();
}

static void before_fork(void)
{
    int saved_errno = errno;
    uint64_t deadline_ns = tp_now() + PATIENCE;
    atomic_fetch_add(&under_way.forks, 1);
    while (atomic_load(&under_way.walks) && tp_now() < deadline_ns)
        tp_sleep(PAUSE);
    errno = saved_errno;
}

static void after_fork_in_parent(void)
{
    atomic_fetch_sub(&under_way.forks, 1);
}

static void after_fork_in_child(void)
{
    atomic_store(&under_way.forks, 0);
    atomic_store(&under_way.walks, 0);
}

void tp_keep_walks_apart_from_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
