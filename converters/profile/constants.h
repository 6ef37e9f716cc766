// Keeps the strings among a Triton kernel's constexprs out of summaries: they are literals of its launching
// line.
#pragma once

#include "converters/profile/names.h"

// A constexpr's text, if it has only numbers, truth values, types and functions. Otherwise "..." and two
// bytes of its hash, which let a diff see it change. is_string says that its JSON is a string, so that digits
// in it are no number. A second pass changes nothing.
const char *tp_names_constant(struct tp_names *names, const char *text, bool is_string);
