// What several objects of JSON have in common. Those without a key add members to the open object.
#pragma once

#include "converters/compare/causes.h"
#include "converters/util/json.h"

static inline double tp_ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

// Null unless known.
void tp_optional_int(struct tp_json *json, const char *key, bool known, int64_t value);
// An object with file, line, function and source, or null.
void tp_call_json(struct tp_json *json, const char *key, const struct tp_call *call);
void tp_place_json(struct tp_json *json, const struct tp_call *stack);
// The same for a stack that ends at its line. library may be NULL.
void tp_path_json(struct tp_json *json, const struct tp_call *stack, const struct tp_call *library);
// An object from names to values, and an array of the values alone. facts may be NULL.
void tp_facts_json(struct tp_json *json, const char *key, const struct tp_facts *facts);
void tp_fact_values_json(struct tp_json *json, const char *key, const struct tp_facts *facts);
// An array of objects. name is the key under which each has its `what`.
void tp_differences_json(struct tp_json *json, const char *key, const char *name,
                         struct tp_differences differences);
void tp_stats_json(struct tp_json *json, const struct tp_stats *stats);
void tp_range_json(struct tp_json *json, const char *key, double low, double high);
// A total and its range, which never reaches below what was observed.
void tp_estimate_json(struct tp_json *json, double ns, double error_ns, uint64_t observed_ns);
void tp_identity_json(struct tp_json *json, const struct tp_process_summary *process);
