// Which of a ledger's causes are the same to a reader, and which of them one change to the program would
// remove. New pointers come from names.
#pragma once

#include "converters/profile/table.h"

// The key with only the paths to its lines, and without the line within a function that was sampled.
struct tp_key tp_cause_identity(struct tp_names *names, struct tp_key key);

// A key that is equal for the causes of one finding, and of one row of TP_SAVING_ROWS.
tp_grouping tp_by_fix;

// These stand for fixes that are no one cause: a framework's code in many small places, and compute kernels
// that take no time, or a little less.
#define TP_FIX_OF_SMALL_PLACES ((struct tp_key){.cause = TP_CAUSE_HOST_CODE, .brief = true})
#define TP_FIX_OF_ALL_COMPUTE ((struct tp_key){.cause = TP_CAUSE_COMPUTE})
#define TP_FIX_OF_SOME_COMPUTE ((struct tp_key){.cause = TP_CAUSE_COMPUTE, .brief = true})
#define TP_SOME_COMPUTE 0.125

// Of the ledger's time. A smaller cost is no finding.
#define TP_NOTABLE_COST 0.01
