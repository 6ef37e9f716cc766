// Findings about what differs outside the code. A setting is named only if both runs observed it, and the
// parts of the time that it can lengthen hold enough of the change.
#include "converters/findings/explanation.h"
#include "converters/findings/setting_text.h"

#define LEAST_EXPLAINED (1.0 / 3)

enum {
    MOST_FINDINGS = 2,
    SHOWN_SUSPECTS = 3,
};

// How much longer the slower run takes in each part.
struct growth {
    double entries[TP_ENTRIES];
    double causes[TP_CAUSES];
    double kinds[TP_WORK_KINDS];
};

// Adds nothing unless both runs have such rows.
static void measure_kinds(const struct tp_explanation *explanation, enum tp_breakdown breakdown,
                          unsigned stages, double kinds[TP_WORK_KINDS])
{
    double ns[TP_SIDES][TP_WORK_KINDS] = {0};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        TP_SCOPED(tp_table)
        rows = tp_scaled_rows(explanation->runs[side], NULL, breakdown,
                              TP_BY(outer) | TP_BY(op) | TP_BY(kernel), stages, explanation->unit);
        if (!(rows.steps > 0 && rows.rows.count))
            return;
        TP_EACH(row, rows.rows)
            ns[side][tp_work_kind(row->key.outer, row->key.op, row->key.kernel)] += row->sum.ns;
    }
    for (size_t kind = 0; kind < TP_WORK_KINDS; kind++)
        kinds[kind] = explanation->direction * (ns[TP_AFTER][kind] - ns[TP_BEFORE][kind]);
}

static bool has_ledgers(const struct tp_explanation *explanation)
{
    const struct tp_step_profile *const *profiles = explanation->profiles;
    return profiles[TP_BEFORE] && profiles[TP_BEFORE]->has_ledger && profiles[TP_AFTER]->has_ledger;
}

static struct growth measure_growth(const struct tp_explanation *explanation, double effect_ns)
{
    struct growth growth = {0};
    measure_kinds(explanation, TP_KERNEL_ROWS, explanation->workload->phases, growth.kinds);
    if (!has_ledgers(explanation)) {
        for (size_t kind = 0; kind < TP_WORK_KINDS; kind++)
            growth.entries[TP_ENTRY_COMPUTE] += kind == TP_KIND_COMMUNICATION ? 0 : growth.kinds[kind];
        // What a step lost beside its kernels.
        if (explanation->profiles[TP_BEFORE])
            growth.entries[TP_ENTRY_IDLE] =
                fabs(effect_ns) - growth.entries[TP_ENTRY_COMPUTE] - growth.kinds[TP_KIND_COMMUNICATION];
    }
    // Operators know better: attention without a fused kernel looks like products and softmax.
    measure_kinds(explanation, TP_OPERATOR_ROWS, TP_IN_ANY_STAGE, growth.kinds);
    if (!has_ledgers(explanation))
        return growth;
    for (enum tp_entry entry = 0; entry <= TP_ENTRY_OWN; entry++)
        growth.entries[entry] = tp_growth_ns(explanation, entry);
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        const struct tp_step_profile *profile = explanation->profiles[side];
        double scale = explanation->runs[side]->steps.scale * (side == tp_slower_side(explanation) ? 1 : -1);
        TP_EACH(cost, profile->costs.rows)
            growth.causes[cost->key.cause] += scale * cost->sum.ns;
    }
    return growth;
}

static double growth_of(const struct growth *growth, uint64_t parts)
{
    double ns = 0;
    for (size_t entry = 0; entry < TP_ENTRIES; entry++)
        ns += parts & TP_PART_ENTRY(entry) ? growth->entries[entry] : 0;
    for (size_t cause = 0; cause < TP_CAUSES; cause++)
        ns += parts & TP_PART_CAUSE(cause) ? growth->causes[cause] : 0;
    for (size_t kind = 0; kind < TP_WORK_KINDS; kind++)
        ns += parts & TP_PART_KIND(kind) ? growth->kinds[kind] : 0;
    return ns;
}

static bool slower_run_calls_more(const struct tp_explanation *explanation, const char *name)
{
    double calls[TP_SIDES] = {0};
    for (enum tp_side side = 0; explanation->profiles[TP_BEFORE] && side < TP_SIDES; side++)
        TP_EACH(call, explanation->profiles[side]->calls.rows)
            if (call->key.detail && strcmp(call->key.detail, name) == 0)
                calls[side] += call->sum.count * explanation->runs[side]->steps.scale;
    enum tp_side slow = tp_slower_side(explanation);
    return calls[slow] > 1.5 * calls[!slow];
}

void tp_find_setting_changes(struct tp_explanation *explanation, double effect_ns)
{
    enum tp_side slow = tp_slower_side(explanation);
    struct growth growth;
    bool is_measured = false;
    size_t found = 0;
    // One switch for each back end says the same thing.
    const char *last_effect = NULL;
    struct tp_phrases suspects = {0};
    TP_EACH_IN(rule, tp_setting_rules, tp_setting_rule_count) {
        struct tp_job_setting sides[] = {tp_job_setting(&explanation->runs[TP_BEFORE]->summary, rule),
                                         tp_job_setting(&explanation->runs[TP_AFTER]->summary, rule)};
        if (!sides[slow].value || !sides[!slow].value ||
            !tp_can_be_slower(rule, sides[slow].value, sides[!slow].value))
            continue;
        if (!is_measured)
            growth = measure_growth(explanation, effect_ns);
        is_measured = true;
        if (!(growth_of(&growth, rule->parts) > LEAST_EXPLAINED * fabs(effect_ns)) ||
            (rule->call && !slower_run_calls_more(explanation, rule->call)))
            continue;
        const char *change = tp_setting_change_phrase(rule, sides[TP_BEFORE], sides[TP_AFTER]);
        if (!rule->effect) {
            tp_add_phrase(&suspects, change);
        } else if (!(last_effect && strcmp(last_effect, rule->effect) == 0) && found++ < MOST_FINDINGS) {
            last_effect = rule->effect;
            const char *title = slow == TP_AFTER ? tp_text("%s: %s. %s", change, rule->effect, rule->remedy)
                                                 : tp_text("%s, with which %s.", change, rule->effect);
            tp_add_finding(explanation, TP_ENTRY_IDLE, title, NAN, NAN)->kind = TP_SETTING_FINDING;
        }
    }
    if (found || !suspects.count)
        return;
    size_t hidden = suspects.count - TP_MIN(suspects.count, (size_t)SHOWN_SUSPECTS);
    suspects.count -= hidden;
    const char *title = tp_text("This may be the cause: %s%s.", tp_joined(&suspects, "; "),
                                hidden ? tp_text("; and %zu more", hidden) : "");
    tp_add_finding(explanation, TP_ENTRY_IDLE, title, NAN, NAN)->kind = TP_SETTING_FINDING;
}
