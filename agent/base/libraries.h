// The loader's list of libraries. Callable from any thread.
#pragma once

#include <link.h>

// dl_iterate_phdr, but not during a fork: the child would inherit the list's lock, and hang in its first
// dlopen.
void tp_walk_libraries(int (*visit)(struct dl_phdr_info *object, size_t size, void *argument),
                       void *argument);

// Call once.
void tp_keep_walks_apart_from_forks(void);
