// Turns a segment's stacks into a profile's.
#pragma once

#include "converters/profile/names.h"
#include "converters/trace/entries.h"

// The Python stack if there is one, else the native one. Either may be NULL.
const struct tp_call *tp_describe_stack(struct tp_names *names, const struct tp_stack *python,
                                        const struct tp_stack *native);
