// The loader's list of libraries. Callable from any thread.
#pragma once

#include <link.h>
#include <stdbool.h>

// dl_iterate_phdr, but not during a fork: the child would inherit the list's lock, and hang in its first
// dlopen.
void tp_walk_libraries(int (*visit)(struct dl_phdr_info *object, size_t size, void *argument),
                       void *argument);

// Before the first native stack is read.
void tp_libraries_start(void);

// Describes the library that holds an address, without that lock, whose holder may be waiting for the
// caller's GIL. An address in no library gets no segments. False where only a walk can tell.
bool tp_find_library(const void *address, struct dl_phdr_info *object);

// The file behind a handle from dlopen, or "".
const char *tp_library_path(void *library);

// After a search that may have missed, so that the miss does not show up in the program's next dlerror().
void tp_clear_loader_error(void);

// Call once.
void tp_keep_walks_apart_from_forks(void);
