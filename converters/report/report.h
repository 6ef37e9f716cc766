// What `tpagent report` says about a summary. It has several sections, each a file with its text and its
// JSON, and one view. docs/reports.md and docs/ranks.md describe the JSON. A report points into its summary.
#pragma once

#include "converters/findings/profile_findings.h"
#include "converters/query/hangs.h"
#include "converters/query/losses.h"
#include "converters/query/ranks.h"
#include "converters/query/step_kinds.h"
#include "converters/query/whole_job.h"
#include "converters/render/sheet.h"
#include "converters/trace/selection.h"

enum {
    // The text names this many of a kind. JSON has them all.
    TP_NAMED_IN_TEXT = 5,
};

struct tp_report {
    const struct tp_summary *summary;
    size_t run_count;
    struct tp_step_profile steps;
    struct tp_kind_profiles kinds;
    struct tp_whole_job whole_job;
    struct tp_operator_profile operators;
    struct tp_table kernels;
    struct tp_ranks ranks;
    struct tp_hangs hangs;
    struct tp_loss_totals losses;
    struct tp_finding_list findings;
    struct tp_finding_list operator_findings;
    struct tp_build_findings builds;
    // Summed over processes and GPUs, without gaps. Busy and idle time are unknown with kernels_only.
    struct tp_activity activity;
    bool kernels_only;
    // Other kernels may have run between the selected ones, so there is no idle time, and there are no gaps.
    bool some_kernels;
    // That is so because the recording left kernels out.
    bool filtered;
    // Only one kind of step is left, so busy and idle time are unknown beyond its ledger.
    bool one_kind;
    // The part of activity.kernel_ns that was warm-up or autotuning.
    uint64_t warm_up_ns;
    TP_ARRAY(struct tp_report_gap {
        struct tp_gap gap;
        const struct tp_process_summary *process;
    })
    gaps;
    // Some process was recorded in windows, so there are estimates besides the observed figures.
    bool sampled;
    // The time of all kernels that the program is estimated to have run, and its variance.
    double estimated_ns;
    struct tp_measures variation;
    // The selection options that left runs out, or "".
    const char *selection;
};

struct tp_report tp_report_make(const struct tp_summary *summary, const struct tp_selection *selection);
void tp_report_release(struct tp_report *report);
// The caller frees it.
struct tp_kernel_set *tp_report_kernel_names(const struct tp_report *report);

// view is an index in tp_views. top is the most rows, or 0 for all. A brief report has no gaps or remarks.
void tp_report_text(const struct tp_report *report, int view, size_t top, bool brief, struct tp_page *page);
void tp_report_json(const struct tp_report *report, int view, struct tp_json *json);
// Prints the brief report of one run of a trace, or why it cannot.
void tp_print_short_report(const char *trace_folder, const char *run_id, FILE *to);

// Half the width of the range that holds the truth 95 times in 100.
static inline double tp_error_of(double variance)
{
    return 2 * sqrt(variance);
}

// Says how many the text left out, if any.
void tp_write_unnamed(struct tp_page *page, size_t count);

// alarms.c: a job that has stopped, and late ranks.
void tp_report_alarms(const struct tp_report *report, struct tp_page *page);
void tp_alarms_json(const struct tp_report *report, struct tp_json *json);

// steps.c: the step and its ledger. A page that draws the entries itself leaves their line out.
void tp_write_ledger(const struct tp_report *report, bool with_entries, struct tp_page *page);
void tp_write_step_findings(const struct tp_report *report, size_t most, struct tp_page *page);
void tp_ledger_json(const struct tp_report *report, struct tp_json *json);
void tp_steps_json(struct tp_json *json, const struct tp_step_profile *steps,
                   const struct tp_kind_profiles *kinds);
// The members that the main loop and each kind have alike.
void tp_step_figures_json(struct tp_json *json, const struct tp_step_profile *steps);
// Why the report has no ledger, or NULL if it has one.
const char *tp_ledger_absence(const struct tp_report *report);

// kinds.c: the kinds of step, in a line and as a table, and the time without work.
void tp_write_kinds_line(const struct tp_report *report, struct tp_page *page);
void tp_write_kinds_table(const struct tp_report *report, struct tp_page *page);
void tp_kinds_json(struct tp_json *json, const struct tp_kind_profiles *kinds);

// whole_job.c: the job in a line with its worst stall, and its slow steps as a table.
void tp_write_job_line(const struct tp_report *report, struct tp_page *page);
void tp_write_tail(const struct tp_report *report, size_t top, struct tp_page *page);
void tp_whole_job_json(struct tp_json *json, const char *key, const struct tp_whole_job *job);
// Adds slow_steps and dropped_slow_steps.
void tp_tail_json(struct tp_json *json, const struct tp_tail_profile *tail);

// totals.c: all the GPUs' work and state, and as remarks the longest gaps and the kernels worth a look.
void tp_report_totals(const struct tp_report *report, struct tp_page *page);
void tp_report_remarks(const struct tp_report *report, struct tp_page *page);
void tp_totals_json(const struct tp_report *report, struct tp_json *json);

// troubles.c: what was lost or failed.
void tp_report_troubles(const struct tp_report *report, struct tp_page *page);
void tp_troubles_json(const struct tp_report *report, struct tp_json *json);
