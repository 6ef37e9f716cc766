// Tells a Python function, as package.module:Class.method, from a glob of NVTX ranges.
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stddef.h>

// Skips Python's names, joined by dots. NULL if there are none.
static inline const char *tp_skip_dotted_name(const char *text)
{
    for (;; text++) {
        const char *start = text;
        while (isalnum((unsigned char)*text) || *text == '_' || (unsigned char)*text >= 0x80)
            text++;
        if (text == start)
            return NULL;
        if (*text != '.')
            return text;
    }
}

static inline bool tp_names_a_function(const char *text)
{
    const char *colon = tp_skip_dotted_name(text);
    const char *end = colon && *colon == ':' ? tp_skip_dotted_name(colon + 1) : NULL;
    return end && !*end;
}
