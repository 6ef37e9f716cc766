// One reason for a change, as phrases (see phrase.h).
#pragma once

#include "converters/compare/change.h"
#include "converters/findings/owned_phrase.h"
#include "converters/knowledge/short_names.h"
#include "converters/util/memory.h"

struct tp_diff_finding {
    enum tp_entry entry;
    char *title;
    // The most telling first.
    struct tp_owned_phrases details;
    // Per step, or per unit of work where kernels are judged. NAN for a finding that is no share of the time.
    double before_ns;
    double after_ns;
    // The line to look at, and a phrase that leads to it. Each may be NULL.
    const struct tp_call *line;
    char *place;
    // The kernel that moved most, or SIZE_MAX.
    size_t track;
};

struct tp_diff_findings {
    TP_ARRAY(struct tp_diff_finding) list;
};

// What the parts of an explanation share.
struct tp_explanation {
    const struct tp_workload *workload;
    // Before and after.
    const struct tp_workload_run *runs[2];
    // Of the whole runs, or of the one process that is looked at in each.
    const struct tp_step_profile *profiles[2];
    const struct tp_process_summary *processes[2];
    bool by_step;
    // 1 to explain what got slower, -1 for what got faster.
    double direction;
    // Parts of the change below this are not worth a finding.
    double least_ns;
    struct tp_kernel_set *kernel_names;
    struct tp_diff_findings findings;
};

// Takes the title. The finding's address holds until the next is added.
static inline struct tp_diff_finding *tp_add_finding(struct tp_explanation *explanation, enum tp_entry entry,
                                                     struct tp_buffer *title, double before_ns,
                                                     double after_ns)
{
    struct tp_diff_finding *finding = TP_APPEND(explanation->findings.list);
    *finding = (struct tp_diff_finding){.entry = entry,
                                        .title = tp_buffer_take(title),
                                        .before_ns = before_ns,
                                        .after_ns = after_ns,
                                        .track = SIZE_MAX};
    return finding;
}

// Takes the phrase, unless it is empty.
static inline void tp_add_detail(struct tp_diff_finding *finding, struct tp_buffer *phrase)
{
    tp_add_owned_phrase(&finding->details, phrase);
}
