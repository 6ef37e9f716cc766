#include "converters/report/settings.h"

#include "converters/findings/setting_text.h"

// Each costly setting takes the host's time, which costs nothing while the GPU has work.
#define LEAST_IDLE_SHARE 0.05

// NULL unless the rule's setting is costly in this job.
static const char *costly_text(const struct tp_report *report, const struct tp_setting_rule *rule)
{
    const struct tp_step_profile *steps = &report->steps;
    if (!rule->is_costly ||
        (steps->has_ledger && steps->ns[TP_ENTRY_IDLE] < LEAST_IDLE_SHARE * steps->total_ns))
        return NULL;
    struct tp_job_setting setting = tp_job_setting(report->summary, rule);
    if (!setting.value || !tp_is_slow_value(rule, setting.value))
        return NULL;
    return tp_plain(tp_text("%s is %s: %s. %s", rule->name, tp_setting_phrase(rule, setting), rule->effect,
                            rule->remedy));
}

void tp_write_costly_settings(const struct tp_report *report, struct tp_page *page)
{
    bool has_any = false;
    TP_EACH_IN(rule, tp_setting_rules, tp_setting_rule_count) {
        const char *text = costly_text(report, rule);
        if (text)
            tp_page_line(page, TP_STYLE_ALERT, "%s", text);
        has_any |= text != NULL;
    }
    if (has_any)
        tp_page_blank(page);
}

static bool is_first_of_its_name(const struct tp_setting_rule *rule)
{
    for (const struct tp_setting_rule *other = tp_setting_rules; other < rule; other++)
        if (strcmp(other->name, rule->name) == 0)
            return false;
    return true;
}

void tp_settings_json(const struct tp_report *report, struct tp_json *json)
{
    TP_JSON_OBJECT(json, "settings")
        TP_EACH_IN(rule, tp_setting_rules, tp_setting_rule_count) {
            struct tp_job_setting setting = tp_job_setting(report->summary, rule);
            if (setting.value && setting.processes == setting.observers && is_first_of_its_name(rule))
                tp_json_string(json, rule->name, setting.value[0] ? setting.value : NULL);
        }
    TP_JSON_ARRAY(json, "costly_settings")
        TP_EACH_IN(rule, tp_setting_rules, tp_setting_rule_count) {
            const char *text = costly_text(report, rule);
            if (!text)
                continue;
            struct tp_job_setting setting = tp_job_setting(report->summary, rule);
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "name", rule->name);
                tp_json_string(json, "value", setting.value);
                tp_json_uint(json, "processes", setting.processes);
                tp_json_string(json, "text", text);
            }
        }
}
