#include "converters/report/ledger_json.h"

#include "converters/findings/cause_text.h"
#include "converters/knowledge/naming.h"
#include "converters/report/json_parts.h"

void tp_entries_json(struct tp_json *json, const double ns[TP_ENTRIES], bool known)
{
    for (size_t entry = 0; entry < TP_ENTRIES; entry++) {
        char *key = tp_sprintf("%s_ns", tp_entry_names[entry]);
        if (known)
            tp_json_double(json, key, ns[entry]);
        else
            tp_json_null(json, key);
        free(key);
    }
}

static void write_ledger(struct tp_json *json, const struct tp_step_profile *steps)
{
    tp_entries_json(json, steps->ns, steps->has_ledger);
    if (!steps->has_ledger) {
        tp_json_null(json, "idle_by_cause");
        return;
    }
    tp_json_object(json, "idle_by_cause");
    for (enum tp_cause cause = 0; (unsigned)cause < TP_CAUSES; cause++)
        if (tp_entry_of(cause) == TP_ENTRY_IDLE)
            tp_json_double(json, tp_cause_names[cause], tp_profile_cause_ns(steps, cause));
    tp_json_end_object(json);
}

void tp_steps_json(struct tp_json *json, const char *key, const struct tp_step_profile *steps)
{
    if (!steps->has_steps) {
        tp_json_null(json, key);
        return;
    }
    tp_json_object(json, key);
    tp_json_uint(json, "count", steps->count);
    tp_json_string(json, "source", tp_step_source_names[steps->leader->steps.source]);
    tp_json_double(json, "mean_ns", steps->mean_ns);
    tp_json_uint(json, "p50_ns", tp_stats_quantile(&steps->durations, 0.5));
    tp_json_uint(json, "p99_ns", tp_stats_quantile(&steps->durations, 0.99));
    write_ledger(json, steps);
    tp_json_uint(json, "accounted", steps->accounted);
    tp_json_uint(json, "sample", steps->leader->steps.sample);
    tp_json_uint(json, "warm_up", steps->leader->steps.warm_up);
    tp_json_uint(json, "interludes", (steps->outliers.count + steps->gpus - 1) / steps->gpus);
    tp_json_uint(json, "gpus", steps->gpus);
    tp_json_end_object(json);
}

void tp_run_ledger_json(struct tp_json *json, const char *key, const struct tp_step_profile *steps)
{
    if (steps->has_steps || !steps->has_ledger) {
        tp_json_null(json, key);
        return;
    }
    tp_json_object(json, key);
    write_ledger(json, steps);
    tp_json_end_object(json);
}

void tp_cost_json(struct tp_json *json, const struct tp_step_profile *steps, const struct tp_row *charge)
{
    const struct tp_key *blame = &charge->key;
    char *text = tp_cause_text(blame);
    tp_json_object(json, NULL);
    tp_json_string(json, "entry", tp_entry_names[tp_entry_of(blame->cause)]);
    tp_json_string(json, "cause", tp_cause_names[blame->cause]);
    tp_json_string(json, "detail", blame->detail);
    tp_json_bool(json, "inferred", blame->inferred);
    tp_json_string(json, "text", text);
    tp_place_json(json, blame->stack);
    tp_call_json(json, "other_line", tp_user_call(blame->other));
    tp_json_double(json, "ns", charge->sum.ns);
    tp_json_double(json, "count", charge->sum.count);
    tp_json_double(json, "bytes", charge->sum.bytes);
    tp_json_figure(json, "step_share", tp_step_share(steps, charge));
    tp_json_end_object(json);
    free(text);
}
