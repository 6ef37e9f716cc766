// Condenses what was seen of a process's life to the few rows that a summary keeps.
#pragma once

#include "converters/profile/summary.h"

// The rows must add up to life_ns, and the result does so exactly. Its pointers are from names.
struct tp_table tp_condense_job_rows(const struct tp_table *rows, struct tp_names *names, double life_ns);
