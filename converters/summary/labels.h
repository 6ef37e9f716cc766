// The labels of a summary's processes and failures.
#pragma once

#include "converters/summary/summary.h"

// Adds the pairs of "KEY=VALUE,..." to *labels, which may be NULL, replacing those with the same key.
// False if the text has another form.
bool tp_labels_parse(struct tp_names *names, const char *text, const struct tp_facts **labels);

// Gives every process and failure these labels, which may be NULL, and keeps their others. Settles it.
void tp_summary_relabel(struct tp_summary *summary, const struct tp_facts *labels);
