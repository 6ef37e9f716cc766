// Shortens kernel names so that each is unique among a set, and selects just its kernel in --kernel.
// common/short_names.h has the forms. One thread at a time.
#pragma once

#include "converters/util/base.h"

struct tp_kernel_set;

struct tp_kernel_set *tp_kernel_set_new(void);
// Accepts NULL.
void tp_kernel_set_free(struct tp_kernel_set *set);
// The demangled name must outlive the set. Adding one twice does no harm.
void tp_kernel_set_add(struct tp_kernel_set *set, const char *name);

// At most width bytes, or 20 if that is more, and fit for a terminal. set may be NULL. The caller frees it.
char *tp_unique_kernel_name(struct tp_kernel_set *set, const char *name, size_t width);
// For metrics, whose labels must depend neither on which other kernels ran nor on the release. It has the
// most telling words first, may be longer than width, and leaves control characters to the caller.
char *tp_kernel_label(const char *name, size_t width);
