// Writes the names in a summary of version 1 as they are written now, so that none looks like a change and no
// literal is passed on.
#pragma once

#include "converters/profile/names.h"

// In place. Returns text.
char *tp_renew_text(char *text);
struct tp_fact tp_renew_fact(struct tp_names *names, struct tp_fact fact);
// For facts whose values are source lines. Accepts NULL.
const struct tp_facts *tp_renew_lines(struct tp_names *names, const struct tp_facts *stored);
