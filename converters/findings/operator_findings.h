// The usual ways in which a model loses time in its operators.
#pragma once

#include "converters/query/operator_profile.h"

struct tp_operator_finding {
    // "float32", "misaligned" or "math_attention".
    const char *kind;
    // Of the time of all compute kernels, which overlap aside is the ledger's compute.
    double share;
    // A phrase with the place and the remedy.
    char *text;
};

struct tp_operator_findings {
    // By falling time.
    TP_ARRAY(struct tp_operator_finding) list;
};

struct tp_operator_findings tp_find_operator_findings(const struct tp_operator_profile *profile);
void tp_operator_findings_release(struct tp_operator_findings *findings);
