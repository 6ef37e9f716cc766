// PyTorch's switches, read through those of its getters that only return a field. Nothing here throws, warns
// or starts anything. Some switches belong to a thread, and are those of the caller.
#pragma once

#include "agent/core/base.h"

enum {
    TP_TORCH_FLAGS = 17,
    // This version of PyTorch, or this thread, does not tell.
    TP_FLAG_UNKNOWN = -1,
};

struct tp_torch_flag {
    const char *name;
    // PyTorch's default, or TP_FLAG_UNKNOWN if it has none.
    int usual;
    // By value, up to a NULL. Without them, the value is a number.
    const char *const *words;
    // It slows each operator under it, and so matters only if many are.
    bool slows_operators;
};

// Once, before the others, when tp_libtorch_find has succeeded.
void tp_torch_flags_find(void);

const struct tp_torch_flag *tp_torch_flag(size_t index);
int tp_torch_flag_value(size_t index);
