// Name globs with the rules of Python's fnmatch, which tritonparse's allowlist uses: *, ?, [abc], [a-c] and
// [!abc], case-sensitive, with no escapes. Callable from any thread.
#pragma once

#include <stdbool.h>

bool tp_glob_match(const char *glob, const char *name);
