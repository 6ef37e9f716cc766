// Recognises Inductor's generated Python files.
#pragma once

#include "agent/core/base.h"

// Inductor names each after the hash of its content, so such a file never changes.
static inline bool tp_is_generated_by_inductor(const char *path)
{
    enum {
        STEM_LENGTH = 52
    };
    const char *name = tp_base_name(path);
    return name[0] == 'c' && strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == STEM_LENGTH &&
           strcmp(name + STEM_LENGTH, ".py") == 0;
}
