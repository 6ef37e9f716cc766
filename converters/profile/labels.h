// The labels of a summary's processes and failures.
#pragma once

#include "converters/profile/summary.h"

// Adds the pairs of "KEY=VALUE,..." to *labels, which may be NULL, replacing those with the same key.
// Returns NULL, or a clause that says what is wrong with the text.
const char *tp_labels_parse(struct tp_names *names, const char *text, const struct tp_facts **labels);

// Gives every process and failure these labels, which may be NULL, and keeps their others. Settles it.
void tp_summary_relabel(struct tp_summary *summary, const struct tp_facts *labels);
