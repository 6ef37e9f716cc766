// Recognises Inductor's generated Python files.
#pragma once

#include "agent/core/base.h"

enum {
    // With its ".py".
    TP_GENERATED_NAME_LENGTH = 55,
};

// Inductor names each after the hash of its content, so such a file never changes.
static inline bool tp_is_generated_by_inductor(const char *path)
{
    enum {
        STEM_LENGTH = TP_GENERATED_NAME_LENGTH - 3
    };
    const char *name = tp_base_name(path);
    return name[0] == 'c' && strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == STEM_LENGTH &&
           strcmp(name + STEM_LENGTH, ".py") == 0;
}
