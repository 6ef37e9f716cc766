#include "converters/render/json_parts.h"

#include "converters/knowledge/naming.h"

void tp_optional_int(struct tp_json *json, const char *key, bool known, int64_t value)
{
    if (known)
        tp_json_int(json, key, value);
    else
        tp_json_null(json, key);
}

void tp_call_json(struct tp_json *json, const char *key, const struct tp_call *call)
{
    call = tp_shown_call(call);
    TP_JSON_OBJECT_IF(json, key, call) {
        tp_json_string(json, "file", call->file);
        if (call->line)
            tp_json_uint(json, "line", call->line);
        tp_json_string(json, "function", call->function);
        if (call->source[0])
            tp_json_string(json, "source", call->source);
    }
}

void tp_place_json(struct tp_json *json, const struct tp_call *stack)
{
    tp_path_json(json, stack, tp_place_of(stack).library);
}

void tp_path_json(struct tp_json *json, const struct tp_call *stack, const struct tp_call *library)
{
    tp_call_json(json, "line", tp_user_call(stack));
    tp_call_json(json, "library", library);
    TP_JSON_ARRAY(json, "stack")
        for (const struct tp_call *call = stack; call; call = call->caller)
            tp_call_json(json, NULL, call);
}

void tp_facts_json(struct tp_json *json, const char *key, const struct tp_facts *facts)
{
    TP_JSON_OBJECT(json, key)
        for (size_t i = 0; facts && i < facts->count; i++)
            tp_json_string(json, facts->items[i].name, facts->items[i].value);
}

void tp_fact_values_json(struct tp_json *json, const char *key, const struct tp_facts *facts)
{
    TP_JSON_ARRAY(json, key)
        for (size_t i = 0; facts && i < facts->count; i++)
            tp_json_string(json, NULL, facts->items[i].value);
}

void tp_differences_json(struct tp_json *json, const char *key, const char *name,
                         struct tp_differences differences)
{
    TP_JSON_ARRAY(json, key)
        TP_EACH(difference, differences)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, name, difference->what);
                tp_json_string(json, "before", difference->before);
                tp_json_string(json, "after", difference->after);
            }
}

void tp_stats_json(struct tp_json *json, const struct tp_stats *stats)
{
    tp_json_uint(json, "count", stats->count);
    tp_json_uint(json, "total_ns", stats->total_ns);
    tp_json_double(json, "mean_ns", tp_stats_mean(stats));
    tp_json_uint(json, "p50_ns", tp_stats_quantile(stats, 0.5));
    tp_json_uint(json, "p99_ns", tp_stats_quantile(stats, 0.99));
    tp_json_uint(json, "min_ns", stats->min_ns);
    tp_json_uint(json, "max_ns", stats->max_ns);
}

void tp_range_json(struct tp_json *json, const char *key, double low, double high)
{
    TP_JSON_ARRAY(json, key) {
        tp_json_double(json, NULL, low);
        tp_json_double(json, NULL, high);
    }
}

void tp_estimate_json(struct tp_json *json, double ns, double error_ns, uint64_t observed_ns)
{
    double low_ns = fmax(ns - error_ns, fmin(observed_ns, ns));
    tp_json_double(json, "total_ns", ns);
    tp_range_json(json, "total_ns_range", round(low_ns), round(ns + error_ns));
}

void tp_identity_json(struct tp_json *json, const struct tp_process_summary *process)
{
    tp_json_string(json, "process", process->header->process);
    tp_json_string(json, "run", process->run);
    tp_optional_int(json, "rank", process->header->rank >= 0, process->header->rank);
    tp_json_string(json, "host", process->header->host);
    tp_json_uint(json, "pid", process->header->pid);
}
