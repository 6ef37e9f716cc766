// What `tpagent report` says about a summary, and its two forms. A report points into its summary.
#pragma once

#include "converters/report/findings.h"
#include "converters/report/page.h"
#include "converters/summary/groups.h"
#include "converters/summary/losses.h"
#include "converters/summary/ranks.h"
#include "converters/util/json.h"

enum tp_view {
    TP_VIEW_KERNEL,
    TP_VIEW_STACK,
    TP_VIEW_NVTX,
    TP_VIEW_SHAPE,
    TP_VIEW_GRAPH,
    TP_VIEW_RANK,
    TP_VIEW_PROCESS,
};

// Both are indexed by their enums, and the first ends with NULL.
extern const char *const tp_view_names[];
extern const char *const tp_transfer_kind_names[TP_TRANSFER_KINDS];

struct tp_report_gap {
    struct tp_gap gap;
    const struct tp_process_summary *process;
};

struct tp_report {
    const struct tp_summary *summary;
    enum tp_view view;
    size_t run_count;
    struct tp_groups kernels;
    // For the views by stack, range, shape and graph. By stack, key.stack ends at the user's own line, and
    // key.name is the kernel that took the most time there.
    struct tp_groups rows;
    // For the view by graph, with the keys of rows.
    struct tp_tally replays;
    struct tp_ranks ranks;
    struct tp_loss_totals losses;
    struct tp_findings findings;
    // Summed over processes and GPUs, without gaps. Busy and idle time are unknown with kernels_only.
    struct tp_activity activity;
    bool kernels_only;
    // Other kernels may have run between the selected ones, so there is no idle time, and there are no gaps.
    bool some_kernels;
    // The part of activity.kernel_ns that was warm-up or autotuning.
    uint64_t warm_up_ns;
    TP_ARRAY(struct tp_report_gap) gaps;
    // Some process was recorded in windows, so there are estimates besides the observed figures.
    bool sampled;
    // By a kernel's name, or "" for all: how much its estimated time varies.
    struct tp_map variations;
    // The selection options that left runs out, or "".
    const char *selection;
};

struct tp_report tp_report_make(const struct tp_summary *summary, enum tp_view view);
void tp_report_release(struct tp_report *report);
// The replays of a row of the view by graph, or NULL if their calls were not observed.
const struct tp_stats *tp_report_replays(const struct tp_report *report, const struct tp_group *graph);
// Half the width of the 95% range around the estimated time of a kernel, or with NULL of all kernels.
double tp_report_error_ns(const struct tp_report *report, const char *kernel);
// The same for a kernel's estimated share, as a fraction of all time. NAN if it is unknown.
double tp_report_share_error(const struct tp_report *report, const struct tp_group *kernel);

// top is the most rows to show, or 0 for all. A brief report has no gaps and no findings.
void tp_report_text(const struct tp_report *report, size_t top, bool brief, struct tp_page *page);
void tp_report_view_text(const struct tp_report *report, size_t top, struct tp_page *page);
void tp_report_json(const struct tp_report *report, struct tp_json *json);

// An object with file, line, function and source, or null.
void tp_call_json(struct tp_json *json, const char *key, const struct tp_call *call);
