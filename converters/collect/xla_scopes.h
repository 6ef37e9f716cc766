// JAX's scopes, from the NVTX ranges that XLA opens around each program and each of its instructions.
#pragma once

#include "converters/profile/operators.h"
#include "converters/trace/entries.h"

bool tp_is_xla_range(const char *text);
// The innermost of XLA's ranges around a range, which may be itself. Accepts and may return NULL.
const struct tp_range *tp_xla_range(const struct tp_range *range);
// Sets the phase, module, outer and name of key, if the range lies within one of XLA's.
void tp_describe_xla_range(struct tp_names *names, const struct tp_range *range, struct tp_key *key);
