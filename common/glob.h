// Name globs with the rules of Python's fnmatch, which tritonparse's allowlist uses: *, ?, [abc], [a-c] and
// [!abc], case-sensitive, with no escapes. Callable from any thread.
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool tp_glob_match(const char *glob, const char *name);

// Also true if name equals one of the globs, or if there are none.
bool tp_any_glob_matches(const char *const *globs, size_t count, const char *name);
