// Makes the agent's own calls to libc fail, by redirecting its imports before CUDA starts it. Unlike a
// preloaded library, this leaves the program's calls alone and works under the sanitizers.
#include "tests/fake/hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

// The Nth call from now fails.
void fail_allocation(uint64_t nth);
void fail_disk_call(uint64_t nth);
// Until they are set to 0 again: every disk call fails with this errno, or first waits this long.
void disk_error(uint64_t error);
void disk_delay(uint64_t milliseconds);
// Prints how many allocations and disk calls the agent has made, and how many of each kind on this thread.
void print_calls(void);
// This thread, and each that the agent starts afterwards, never finishes ending. It stops where a leak
// checker has forgotten it and glibc has yet to free what it holds, and counts as threads_finished.
void hold_at_end(void);

static _Atomic int64_t allocations_left, disk_calls_left;
static _Atomic uint64_t lasting_error, delay_ms, allocations, disk_calls;
static _Thread_local uint64_t own_allocations, own_disk_calls, own_locks;

void fail_allocation(uint64_t nth)
{
    allocations_left = (int64_t)nth;
}

void fail_disk_call(uint64_t nth)
{
    disk_calls_left = (int64_t)nth;
}

void disk_error(uint64_t error)
{
    lasting_error = error;
}

void disk_delay(uint64_t milliseconds)
{
    delay_ms = milliseconds;
}

void print_calls(void)
{
    printf("allocations %ju\ndisk_calls %ju\nown_allocations %ju\nown_disk_calls %ju\nown_locks %ju\n",
           (uintmax_t)allocations, (uintmax_t)disk_calls, (uintmax_t)own_allocations,
           (uintmax_t)own_disk_calls, (uintmax_t)own_locks);
}

static pthread_key_t hold_key;
static atomic_bool holds_threads;

// A destructor that sets its key again is called again. The sanitizers' own use the last round too.
static void hold_in_last_round(void *round)
{
    if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(hold_key, (void *)((uintptr_t)round + 1));
        return;
    }
    fake_add(FAKE_threads_finished, 1);
    for (;;)
        pause();
}

void hold_at_end(void)
{
    if (!atomic_exchange(&holds_threads, true))
        pthread_key_create(&hold_key, hold_in_last_round);
    pthread_setspecific(hold_key, (void *)1);
}

// The agent's threads take no argument, so that carries their function.
static void *run_and_hold(void *run)
{
    hold_at_end();
    return ((void *(*)(void *))run)(NULL);
}

static bool allocation_fails(void)
{
    own_allocations++;
    atomic_fetch_add_explicit(&allocations, 1, memory_order_relaxed);
    if (atomic_fetch_sub_explicit(&allocations_left, 1, memory_order_relaxed) != 1)
        return false;
    errno = ENOMEM;
    return true;
}

static bool disk_fails(void)
{
    own_disk_calls++;
    atomic_fetch_add_explicit(&disk_calls, 1, memory_order_relaxed);
    for (uint64_t start = fake_now(); (fake_now() - start) / 1000000 < delay_ms;)
        usleep(1000);
    bool chosen = atomic_fetch_sub_explicit(&disk_calls_left, 1, memory_order_relaxed) == 1;
    int error = chosen ? EIO : (int)lasting_error;
    if (error)
        errno = error;
    return error != 0;
}

#define WRAP(type, name, parameters, arguments, fails, failure)                                              \
    static type failing_##name parameters                                                                    \
    {                                                                                                        \
        return (fails) ? (failure) : name arguments;                                                         \
    }

// clang-format off
WRAP(void *, malloc, (size_t size), (size), allocation_fails(), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), allocation_fails(), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), allocation_fails(), NULL)
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size), allocation_fails(), NULL)
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size), allocation_fails(), NULL)
WRAP(char *, strdup, (const char *text), (text), allocation_fails(), NULL)
WRAP(char *, strndup, (const char *text, size_t size), (text, size), allocation_fails(), NULL)
WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset), allocation_fails(), MAP_FAILED)
WRAP(int, pthread_mutex_lock, (pthread_mutex_t *lock), (lock), ++own_locks == 0, EINVAL)
WRAP(int, openat, (int folder, const char *name, int flags, mode_t mode), (folder, name, flags, mode),
     (flags & O_ACCMODE) != O_RDONLY && disk_fails(), -1)
WRAP(int, mkdirat, (int folder, const char *name, mode_t mode), (folder, name, mode), disk_fails(), -1)
WRAP(int, unlinkat, (int folder, const char *name, int flags), (folder, name, flags),
     lasting_error != ENOSPC && disk_fails(), -1)
WRAP(int, renameat, (int from, const char *old, int to, const char *name), (from, old, to, name), disk_fails(), -1)
// clang-format on

static int failing_pthread_create(pthread_t *thread, const pthread_attr_t *options, void *(*run)(void *),
                                  void *data)
{
    if (allocation_fails())
        return EAGAIN;
    return holds_threads && !data ? pthread_create(thread, options, run_and_hold, (void *)run)
                                  : pthread_create(thread, options, run, data);
}

// A write that fails has written half first, as on a disk that fills up.
static ssize_t failing_write(int file, const void *bytes, size_t size)
{
    static _Thread_local int pending_error;
    struct stat status;
    if (file <= STDERR_FILENO || fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return write(file, bytes, size);
    if (pending_error) {
        errno = pending_error;
        pending_error = 0;
        return -1;
    }
    if (!disk_fails())
        return write(file, bytes, size);
    if (size < 2)
        return -1;
    pending_error = errno;
    return write(file, bytes, size / 2);
}

static void *replacement(const char *symbol)
{
#define REPLACE(name)                                                                                        \
    {                                                                                                        \
#name, (void *)failing_##name                                                                        \
    }
    static const struct {
        const char *name;
        void *function;
    } replacements[] = {
        REPLACE(malloc),         REPLACE(calloc),
        REPLACE(realloc),        REPLACE(reallocarray),
        REPLACE(aligned_alloc),  REPLACE(strdup),
        REPLACE(strndup),        REPLACE(mmap),
        REPLACE(pthread_create), REPLACE(pthread_mutex_lock),
        REPLACE(openat),         REPLACE(mkdirat),
        REPLACE(unlinkat),       REPLACE(renameat),
        REPLACE(write),
    };
    for (size_t i = 0; i < sizeof replacements / sizeof *replacements; i++)
        if (strcmp(replacements[i].name, symbol) == 0)
            return replacements[i].function;
    return NULL;
}

static uintptr_t dynamic_value(const struct link_map *library, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = library->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_ptr;
    return 0;
}

static void redirect(const struct link_map *library, Elf64_Sxword table_tag, Elf64_Sxword size_tag)
{
    const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic_value(library, DT_SYMTAB);
    const char *names = (const char *)dynamic_value(library, DT_STRTAB);
    const Elf64_Rela *table = (const Elf64_Rela *)dynamic_value(library, table_tag);
    uintptr_t page = (uintptr_t)getpagesize();
    for (size_t i = 0; symbols && table && i < dynamic_value(library, size_tag) / sizeof *table; i++) {
        void *function = replacement(names + symbols[ELF64_R_SYM(table[i].r_info)].st_name);
        uintptr_t slot = library->l_addr + table[i].r_offset;
        if (function && mprotect((void *)(slot & -page), page, PROT_READ | PROT_WRITE) == 0)
            *(void **)slot = function;
    }
}

__attribute__((constructor)) static void redirect_agent(void)
{
    void *agent = dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
    struct link_map *library = NULL;
    if (!agent || dlinfo(agent, RTLD_DI_LINKMAP, &library) != 0)
        fake_misuse("there is no agent to inject faults into");
    redirect(library, DT_JMPREL, DT_PLTRELSZ);
    redirect(library, DT_RELA, DT_RELASZ);
}
