// The usual ways in which a model loses time in its operators.
#pragma once

#include "converters/findings/finding.h"
#include "converters/query/operator_profile.h"

// By falling share. Their kinds are "float32", "misaligned" and "math_attention".
struct tp_finding_list tp_find_operator_findings(const struct tp_operator_profile *profile);
