// The names of the project's environment variables, for telling a user of a mistyped one. Callable from any
// thread.
#pragma once

#include <stdbool.h>

struct tp_complaint {
    char text[200];
};

// True for a NAME or NAME=VALUE that looks like one of ours and is none. It then names the nearest real one.
bool tp_is_unknown_variable(const char *entry, struct tp_complaint *complaint);
