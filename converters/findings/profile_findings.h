// The rules that find something in one profile, for a report. explanation.h has those for a difference.
#pragma once

#include "converters/findings/finding.h"
#include "converters/query/lateness.h"
#include "converters/query/operator_profile.h"

struct tp_spill {
    const char *kernel;
    // Local memory per thread, in the kernel's build that took the most time among those that spill.
    uint64_t bytes;
    uint64_t registers;
    uint64_t total_ns;
};

struct tp_recompilation {
    const char *kernel;
    size_t compilations;
    // Each repeats one fact with all its values, by falling time.
    TP_ARRAY(const struct tp_facts *) differences;
};

// Both by falling time. The texts belong to the summary's names.
struct tp_build_findings {
    TP_ARRAY(struct tp_spill) spills;
    TP_ARRAY(struct tp_recompilation) recompilations;
};

// Kernels worth a look: those that spill registers and take notable time, and those compiled more than once.
// An autotuner's trials are neither.
struct tp_build_findings tp_find_build_findings(const struct tp_summary *summary);
void tp_build_findings_release(struct tp_build_findings *findings);

// The usual ways in which a model loses time in its operators, by falling share. Their kinds are "float32",
// "misaligned" and "math_attention".
struct tp_finding_list tp_find_operator_findings(const struct tp_operator_profile *profile);
// What costs a step, or else the run, a notable part, by falling gain without it. The profile must have a
// ledger.
struct tp_finding_list tp_find_step_findings(struct tp_names *names, const struct tp_step_profile *steps,
                                             const struct tp_finding_list *operator_findings);
// Such as "rank 1 on node7 holds the others for 80 ms a step: host code in next_batch (ranks.py:14)". Its
// kind is "more_work", "slower_kernels", "clock", "shared_gpu", or one of tp_cause_names.
struct tp_finding tp_explain_lateness(struct tp_names *names, const struct tp_member *rank);
