// The mean step by operator, over the processes of a summary, and how far its parts are from the GPU's peak.
// A profile points into its summary. One thread at a time.
#pragma once

#include "converters/knowledge/kinds.h"
#include "converters/profile/operators.h"
#include "converters/query/rates.h"

struct tp_operator_group {
    // The parts that its rows have in common.
    struct tp_key key;
    struct tp_measures sum;
    // By falling time.
    TP_ARRAY(const struct tp_row *) rows;
};

struct tp_operator_groups {
    // By falling time.
    TP_ARRAY(struct tp_operator_group) list;
};

// Figures are for one step of one process where steps is above 0. Otherwise they are sums.
struct tp_operator_profile {
    struct tp_names *names;
    // The first process that counts. Without operators it is NULL, and rows have only a kernel and a stack.
    const struct tp_process_summary *example;
    size_t processes;
    // Summed over those processes.
    double steps;
    // NULL unless their GPUs are of one model, and for the peak of one that has it published.
    const char *gpu_model;
    const struct tp_gpu_peak *peak;
    struct tp_operator_group all;
    // By falling calls.
    struct tp_table regions;
    // The rows that groups point to, each with its work_kind and its derived measures.
    struct tp_table storage;
};

struct tp_operator_profile tp_profile_operators(const struct tp_summary *summary);
void tp_operator_profile_release(struct tp_operator_profile *profile);

// whole may have rows alone, and no sum.
struct tp_operator_groups tp_group_operators(struct tp_names *names, const struct tp_operator_group *whole,
                                             tp_grouping *key_of);
void tp_operator_groups_release(struct tp_operator_groups *groups);

// Whether Inductor generated the row's kernel from the model's operators.
bool tp_is_fused(const struct tp_key *key);
