// A run's context as text, for the formats that show each run. The caller frees each char *.
#pragma once

#include "converters/collect/facts.h"

// The site's Python stack, else its native one. NULL if site is, or has neither.
const struct tp_call *tp_site_stack(struct tp_names *names, const struct tp_site *site);

// "OUTER > INNER".
char *tp_describe_range(const struct tp_range *range);

// "NAME=VALUE, NAME=VALUE" for a Triton kernel. NULL where the arguments were not observed by name.
char *tp_describe_arguments(struct tp_names *names, const struct tp_execution *execution);

// Indexed by TransferKind, such as "copy host to device".
extern const char *const tp_transfer_titles[];
// "pinned", "pageable" or NULL.
const char *tp_host_memory_name(Tpagent__HostMemory memory);
