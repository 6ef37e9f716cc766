// Redirects the calls that other libraries make into our CUPTI, by rewriting their relocation tables.
// Proton and JAX look CUPTI's functions up at run time, so for them the redirect of "dlsym" applies.
#pragma once

#include <stddef.h>

struct tp_redirect {
    const char *name;
    void (*replacement)(void);
};

// Covers the libraries loaded by now. Calling it again is harmless. One thread at a time.
void tp_redirect_cupti_imports(const struct tp_redirect *redirects, size_t count);
