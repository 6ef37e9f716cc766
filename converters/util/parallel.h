// Spreads numbered jobs over the cores that the process may use.
#pragma once

#include <stddef.h>

size_t tp_core_count(void);

// Calls work once for each job below job_count, starting them in order, and returns when all are done. Calls
// with the same worker, which is below worker_count, never overlap.
void tp_parallel_for(size_t job_count, size_t worker_count,
                     void (*work)(void *context, size_t job, size_t worker), void *context);
