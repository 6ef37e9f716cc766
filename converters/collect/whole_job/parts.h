// Divides a process's life into the parts of a job, and lists its slow steps.
#pragma once

#include "converters/collect/whole_job/evidence.h"
#include "converters/profile/summary.h"

// Settles the evidence. Sets the milestones of result and its last three tables, with pointers from names.
void tp_store_whole_job(struct tp_evidence *evidence, struct tp_names *names,
                        struct tp_process_summary *result);
