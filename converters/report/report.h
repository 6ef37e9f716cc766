// What `tpagent report` says about a summary, and its two forms. A report points into its summary.
#pragma once

#include "converters/findings/build_findings.h"
#include "converters/findings/operator_findings.h"
#include "converters/profile/query.h"
#include "converters/query/hangs.h"
#include "converters/query/losses.h"
#include "converters/query/ranks.h"
#include "converters/query/step_profile.h"
#include "converters/render/page.h"
#include "converters/util/json.h"

// Indexed by TransferKind.
extern const char *const tp_transfer_kind_names[TP_TRANSFER_KINDS];

struct tp_report_gap {
    struct tp_gap gap;
    const struct tp_process_summary *process;
};

struct tp_report {
    const struct tp_summary *summary;
    size_t run_count;
    struct tp_step_profile steps;
    struct tp_operator_profile operators;
    struct tp_operator_findings operator_findings;
    struct tp_table kernels;
    struct tp_ranks ranks;
    struct tp_hangs hangs;
    struct tp_loss_totals losses;
    struct tp_findings findings;
    // Summed over processes and GPUs, without gaps. Busy and idle time are unknown with kernels_only.
    struct tp_activity activity;
    bool kernels_only;
    // Other kernels may have run between the selected ones, so there is no idle time, and there are no gaps.
    bool some_kernels;
    // That is so because the recording left kernels out.
    bool filtered;
    // The part of activity.kernel_ns that was warm-up or autotuning.
    uint64_t warm_up_ns;
    TP_ARRAY(struct tp_report_gap) gaps;
    // Some process was recorded in windows, so there are estimates besides the observed figures.
    bool sampled;
    // The time of all kernels that the program is estimated to have run, and the rows of TP_VARIANCE_ROWS.
    double estimated_ns;
    struct tp_table *variances;
    // The selection options that left runs out, or "".
    const char *selection;
};

struct tp_report tp_report_make(const struct tp_summary *summary);
void tp_report_release(struct tp_report *report);
// The caller frees it.
struct tp_kernel_set *tp_report_kernel_names(const struct tp_report *report);

// Half the width of the 95% range around the estimated time of a kernel, or with NULL of all kernels.
double tp_report_error_ns(const struct tp_report *report, const char *kernel);
// The same for a kernel's estimated share, as a fraction of all time. NAN if it is unknown.
double tp_report_share_error(const struct tp_report *report, const struct tp_row *kernel);

// view is an index in tp_views. top is the most rows, or 0 for all. A brief report has no gaps or findings.
void tp_report_text(const struct tp_report *report, int view, size_t top, bool brief, struct tp_page *page);
// Parts of that text: what has stopped or is late, the totals, what was lost or failed, and the kernels worth
// a look.
void tp_report_alarms(const struct tp_report *report, struct tp_page *page);
void tp_report_totals(const struct tp_report *report, struct tp_page *page);
void tp_report_troubles(const struct tp_report *report, struct tp_page *page);
void tp_report_remarks(const struct tp_report *report, struct tp_page *page);
void tp_report_json(const struct tp_report *report, int view, struct tp_json *json);
