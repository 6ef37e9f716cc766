// What several parts of a report's JSON have in common. Those without a key add members to the open object.
#pragma once

#include "converters/report/report.h"

static inline double tp_ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

// An object with file, line, function and source, or null.
void tp_call_json(struct tp_json *json, const char *key, const struct tp_call *call);
void tp_place_json(struct tp_json *json, const struct tp_call *stack);
void tp_stats_json(struct tp_json *json, const struct tp_stats *stats);
// An object with the figures of the group's companion, or null if it is empty.
void tp_companion_json(struct tp_json *json, const char *key, const struct tp_stats *companion);
void tp_range_json(struct tp_json *json, const char *key, double low, double high);
void tp_total_range_json(struct tp_json *json, double estimate_ns, double error_ns, uint64_t observed_ns);
void tp_identity_json(struct tp_json *json, const struct tp_process_summary *process);
void tp_busy_json(struct tp_json *json, const struct tp_report *report, uint64_t busy_ns, uint64_t idle_ns);
void tp_counts_json(struct tp_json *json, const struct tp_activity *activity,
                    const struct tp_loss_totals *losses);
// A whole object, as an array's element.
void tp_rank_json(struct tp_json *json, const struct tp_report *report, const struct tp_rank *rank);
