// Reads "KEY=VALUE,..." as people type it. Callable from any thread.
#pragma once

#include <stdbool.h>

struct tp_label {
    // For an item that is no label, key is the whole item and value is NULL.
    char *key;
    char *value;
    // Why it may not be what was meant, as a clause, or NULL. An item that is no label always has one.
    const char *fault;
};

// Cuts the next item out of *rest in place, with its value after its key. False at the end.
bool tp_next_label(char **rest, struct tp_label *label);

// Respells in place a key that has a meaning, such as "Workload", as commands look it up.
void tp_respell_label_key(char *key);

// Reads the value of the label "work". "4k" is refused, as it is 4000 to some and 4096 to others.
bool tp_parse_work(const char *text, double *work);
