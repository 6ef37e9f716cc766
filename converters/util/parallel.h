// Spreads numbered jobs over the cores that the process may use.
#pragma once

#include "converters/util/base.h"

// Calls work once for each job below job_count, starting them in order, and returns when all are done.
void tp_parallel_for(size_t job_count, void (*work)(void *context, size_t job), void *context);
