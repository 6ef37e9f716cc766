// Redirects the calls that the program's libraries make, by rewriting their relocation tables.
#pragma once

#include "agent/core/base.h"

struct tp_redirect {
    const char *name;
    void (*replacement)(void);
};

// clang-format off
#define TP_REDIRECT(name, replacement) {name, (void (*)(void))(replacement)}
// clang-format on

struct tp_import_rule {
    // Whether a library is concerned, by its file's name ("" for the program) or that of one that it needs.
    // Either may be NULL. They are asked under the loader's lock.
    bool (*is_file)(const char *name);
    bool (*needs_file)(const char *name);
    // A last check of the library's handle, or NULL.
    bool (*accepts)(void *library);
    // Ends with a NULL name.
    const struct tp_redirect *redirects;
    // For the warning.
    const char *loss;
};

// Covers the libraries loaded by now. Calling it again is harmless. One thread at a time.
void tp_redirect_imports(const struct tp_import_rule *rule);
